"""An ONNX file and its arrays, read within a budget that follows the size of the file."""

from functools import cached_property
from pathlib import Path
from typing import Any

import onnx
from google.protobuf.message import DecodeError
from numpy.typing import NDArray

from ..limits import (
    MAX_FILE_BYTES,
    MAX_ONNX_BYTES,
    MAX_ONNX_FIELDS,
    ONNX_GROWTH,
    ONNX_SPARE_BYTES,
    check_limit,
    checked_size,
)
from .metadata import is_ours
from .wire import count_fields

_T = onnx.TensorProto
FLOAT_TYPES = {_T.FLOAT16, _T.FLOAT, _T.DOUBLE}
PLAIN_TYPES = FLOAT_TYPES | {_T.BOOL, _T.UINT8, _T.INT8, _T.UINT16, _T.INT16, _T.INT32, _T.INT64}


def type_name(code: int) -> str:
    """ONNX's name for an element type."""
    return str(_T.DataType.Name(code) if code in _T.DataType.values() else code)


class Stored:
    """The parsed file. All that is made from it must first be paid for with `spend`."""

    def __init__(self, path: Path) -> None:
        self._folder = path.absolute().parent.resolve()
        self._sizes = {path: checked_size(path, MAX_ONNX_BYTES)}
        self.spent = 0
        content = path.read_bytes()
        try:
            fields = count_fields(content, MAX_ONNX_FIELDS)
            check_limit(f"The least number of fields in {path}", fields, MAX_ONNX_FIELDS)
            self.proto = onnx.load_model_from_string(content)
        except (DecodeError, EOFError):
            self.proto = onnx.ModelProto()
        if not (self.proto.HasField("graph") and self.proto.opset_import):
            raise ValueError(
                f"{path} is cut short, or is not an ONNX model: its {self._sizes[path]:,} bytes "
                "hold no whole graph. Export, copy or download it again."
            )

    @cached_property
    def is_ours(self) -> bool:
        """Whether pyconv exported it."""
        return is_ours(self.proto)

    def spend(self, size: int) -> None:
        """Allows so many more bytes to be allocated, or refuses."""
        self.spent += max(0, size)
        most = ONNX_SPARE_BYTES + ONNX_GROWTH * sum(self._sizes.values())
        check_limit("The memory in bytes that a file of this size asks for", self.spent, most)

    def array(self, tensor: onnx.TensorProto) -> NDArray[Any]:
        """The values of a tensor, wherever they are stored."""
        if tensor.data_type not in PLAIN_TYPES:
            raise ValueError(f"{tensor.name!r} has the type {type_name(tensor.data_type)}.")
        if tensor.data_location == _T.EXTERNAL:
            content = self._external({entry.key: entry.value for entry in tensor.external_data})
            tensor = _T(dims=tensor.dims, data_type=tensor.data_type, raw_data=content)
        return onnx.numpy_helper.to_array(tensor)

    def _external(self, place: dict[str, str]) -> bytes:
        location = place.get("location", "")
        path = (self._folder / location).resolve()
        if not path.is_relative_to(self._folder):
            raise ValueError(f"Its external data, {location!r}, is outside the model's folder.")
        try:
            self._sizes[path] = size = checked_size(path, MAX_FILE_BYTES)
        except OSError as error:
            raise ValueError(
                f"Its weights are in {location!r}, which must lie beside it: {error.strerror}."
            ) from None
        check_limit("Its size in bytes", sum(self._sizes.values()), MAX_FILE_BYTES)
        offset = int(place.get("offset", 0))
        length = int(place.get("length", size - offset))
        if min(offset, length) < 0 or offset + length > size:
            raise ValueError(f"Its external data, {location!r}, is cut short.")
        self.spend(length)
        with path.open("rb") as stream:
            stream.seek(offset)
            return stream.read(length)
