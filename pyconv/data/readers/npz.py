"""NumPy archives with Keras's keys (x_train), MedMNIST's (train_images), or plain ones (x, y)."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...support.validation import format_shape
from ..dataset import Dataset
from .listing import in_natural_order, splits_to_read
from .split_names import SPLIT_NAMES

_ROLES = {
    **dict.fromkeys(("x", "images", "image", "imgs", "data", "arr0"), "images"),
    **dict.fromkeys(("y", "labels", "label", "masks", "targets", "target", "arr1"), "labels"),
}
_KEYS = {
    **{word: ("train", role) for word, role in _ROLES.items()},
    **{
        key: (split, role)
        for word, role in _ROLES.items()
        for name, split in SPLIT_NAMES.items()
        for key in (word + name, name + word)
    },
}


def load_npz(path: Path, split: str) -> Dataset:
    """Load one part of an archive. Arrays of objects are refused: unpickling them runs code."""
    keys: dict[tuple[str, str], str] = {}
    present = list(_read(path, None))
    for key in present:
        meaning = _KEYS.get(key.lower().replace("_", "").replace("-", ""))
        if meaning and keys.setdefault(meaning, key) != key:
            raise ValueError(
                f"In {str(path)!r}, the {meaning[1]} may be {keys[meaning]!r} or {key!r}. Keep one."
            )
    parts = [part for part, role in keys if role == "images" and (part, "labels") in keys]
    if not parts:
        raise ValueError(
            f"{str(path)!r} has the arrays {present[:20]}; expected x_train and y_train, "
            "train_images and train_labels, or images and labels."
        )
    wanted = splits_to_read(parts, split, path)
    arrays = _read(path, ["class_names", *(keys[key] for key in keys if key[0] in wanted)])
    names = [*map(str, _texts(arrays["class_names"]).flat)] if "class_names" in arrays else None
    if (own := arrays[keys[split, "labels"]]).dtype.kind in "SU":
        names = names or in_natural_order(set(map(str, _texts(own).flat)))
    data = None
    for part in reversed(wanted):
        images, labels = (arrays[keys[part, role]] for role in ("images", "labels"))
        try:
            data = Dataset(
                _flat(images), _classes(labels, names), class_names=names, validation=data
            )
        except (TypeError, ValueError) as error:
            raise ValueError(f"The {part} part of {str(path)!r} cannot be used. {error}") from error
    assert data is not None
    return data


def _read(path: Path, keys: list[str] | None) -> dict[str, Any]:
    """The arrays with these keys; for None, all the keys and no array."""
    with path.open("rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                if keys is None:
                    return dict.fromkeys(archive.files)
                return {key: np.asarray(archive[key]) for key in keys if key in archive.files}
        except Exception as error:  # zipfile, zlib and NumPy's header parser each have their own.
            raise ValueError(
                f"{str(path)!r} is not a whole .npz file of plain arrays: {error}. "
                "Copy it again, or save it again with numpy.savez."
            ) from error


def _texts(array: NDArray[Any]) -> NDArray[np.str_]:
    return np.strings.decode(array, "utf-8") if array.dtype.kind == "S" else array.astype(np.str_)


def _flat(images: NDArray[Any]) -> NDArray[Any]:
    is_cube = images.ndim == 4 and len(set(images.shape[1:])) == 1 and images.shape[1] > 4
    if is_cube or images.ndim == 5:
        raise ValueError(
            f"It holds volumes of {format_shape(images.shape[1:])}, and pyconv learns from 2-D "
            "images. Save slices of them as (samples, height, width)."
        )
    return _channels_last(images)


def _channels_last(images: NDArray[Any]) -> NDArray[Any]:
    if images.ndim == 4 and images.shape[1] in (1, 3) and min(images.shape[2:]) > 4:
        return np.ascontiguousarray(images.transpose(0, 2, 3, 1))
    return images


def _classes(labels: NDArray[Any], names: list[str] | None) -> NDArray[Any]:
    labels = _channels_last(labels)
    if labels.ndim in (2, 4) and labels.shape[-1] == 1:
        labels = labels[..., 0]
    if labels.dtype.kind not in "SU":
        return labels
    numbers = {name: number for number, name in enumerate(names or ())}
    texts = list(map(str, _texts(labels).flat))
    if unknown := set(texts) - set(numbers):
        raise ValueError(f"Its label {min(unknown)!r} is not among the classes {names}.")
    return np.array([numbers[text] for text in texts], np.int32).reshape(labels.shape)
