"""Which pixels of the image, and of each earlier layer, can reach one pixel of a layer."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from .. import layers
from ..core.layer import known
from .places import indices, layer_name

if TYPE_CHECKING:
    from ..core.network import Network

Dims = tuple[int, ...]
Span = tuple[int, int]  # first and last index along one axis
Box = tuple[Span, Span]
Reach = Callable[[int, Span], Span]  # (axis, span of a layer's output) -> span of its input

# Sizes do not depend on the image's, so a model that takes any image is measured at this one.
_FREE_SIDE = 256


class Region(NamedTuple):
    """A rectangle of pixels. It is empty for a pixel that sees only padding."""

    top: int
    left: int
    height: int
    width: int


class ReceptiveFields:
    """The receptive fields of a model at one image size, as bounding rectangles.

    It keeps shapes only, so it stays valid, and waits for no lock, while the model trains.
    """

    def __init__(self, model: Network, input_dims: Dims | None = None) -> None:
        if input_dims is None:
            input_dims = tuple(side or _FREE_SIDE for side in model.graph[0].dims)
        self._dims = {name: known(dims) for name, dims in model.dims_for(input_dims).items()}
        self._input = model.graph[0].name
        self._steps = {
            tensor.name: (
                [source.name for source in tensor.inputs],
                _reach(tensor.layer, self._dims[tensor.inputs[0].name], self._dims),
            )
            for tensor in reversed(model.graph[1:])
        }

    def size(self, layer: str) -> tuple[int, int] | None:
        """Height and width that a pixel far from the border sees; None means the whole image."""
        dims = self._dims_of(layer)
        if len(dims) < 3:
            return None
        rows, columns = self._trace(layer, dims[0] // 2, dims[1] // 2, clip=False)[self._input]
        return rows[1] - rows[0] + 1, columns[1] - columns[0] + 1

    def centre(self, layer: str, row: int, column: int) -> tuple[float, float]:
        """The middle of what one pixel of `layer` sees, padding included, as a row and column."""
        self._dims_of(layer)
        rows, columns = self._trace(layer, row, column, clip=False)[self._input]
        return sum(rows) / 2, sum(columns) / 2

    def region(self, layer: str, row: int, column: int) -> Region:
        """The part of the image that one pixel of `layer` sees."""
        return self.regions(layer, row, column).get(self._input, Region(0, 0, 0, 0))

    def regions(self, layer: str, row: int, column: int) -> dict[str, Region]:
        """The part that the pixel sees of every map on its way, by layer name."""
        height, width = _sides(self._dims_of(layer))
        row, column = indices(row=row, column=column)
        if not (0 <= row < height and 0 <= column < width):
            raise ValueError(
                f"Pixel ({row}, {column}) is outside {layer}, which is {height}×{width}. "
                "Rows and columns count from 0."
            )
        return {
            name: Region(rows[0], columns[0], rows[1] - rows[0] + 1, columns[1] - columns[0] + 1)
            for name, (rows, columns) in self._trace(layer, row, column, clip=True).items()
            if len(self._dims[name]) == 3
        }

    def _dims_of(self, layer: str) -> Dims:
        return self._dims[layer_name(layer, self._dims)]

    def _trace(self, layer: str, row: int, column: int, *, clip: bool) -> dict[str, Box]:
        boxes: dict[str, Box] = {layer: ((row, row), (column, column))}
        for name, (sources, reach) in self._steps.items():
            if name not in boxes:
                continue
            box = (reach(0, boxes[name][0]), reach(1, boxes[name][1]))
            if clip:
                height, width = _sides(self._dims[sources[0]])
                box = (_clipped(box[0], height), _clipped(box[1], width))
                if any(first > last for first, last in box):
                    continue
            for source in sources:
                found = boxes.get(source, box)
                boxes[source] = (_joined(found[0], box[0]), _joined(found[1], box[1]))
        return boxes


def receptive_field(
    model: Network, layer: str, row: int = 0, column: int = 0, *, input_dims: Dims | None = None
) -> Region:
    """The part of the image that pixel (`row`, `column`) of the named layer depends on.

    A model that takes images of any size needs `input_dims`, as (height, width, channels).

    >>> receptive_field(models.convnet((60, 60, 3), 2), "conv2d_1", 1, 0)
    Region(top=2, left=0, height=8, width=8)
    """
    if input_dims is None and None in model.graph[0].dims:
        raise ValueError(
            "This model takes images of any size. Pass input_dims=(height, width, channels)."
        )
    return ReceptiveFields(model, input_dims).region(layer, row, column)


def _sides(dims: Dims) -> tuple[int, int]:
    return (dims[0], dims[1]) if len(dims) == 3 else (1, 1)


def _clipped(span: Span, side: int) -> Span:
    return max(span[0], 0), min(span[1], side - 1)


def _joined(a: Span, b: Span) -> Span:
    return min(a[0], b[0]), max(a[1], b[1])


def _reach(layer: layers.Layer | None, source: Dims, dims: dict[str, Dims]) -> Reach:
    match layer:
        case layers.Conv2DTranspose():
            return _window_reach(layer, source, transposed=True)
        case layers.Sliding():
            return _window_reach(layer, source, transposed=False)
        case layers.MaxUnpooling2D():
            return _window_reach(layer.pool_layer, dims[str(layer.name)], transposed=True)
        case layers.UpSampling2D():
            return _upsampling_reach(layer)
        case layers.ZeroPadding2D() | layers.Cropping2D():
            return _shifted([-layer.margins(axis)[0] for axis in (0, 1)])
        case layers.Flatten() | layers.GlobalAveragePooling2D() | layers.GlobalMaxPooling2D():
            return lambda axis, span: (0, _sides(source)[axis] - 1)
    return lambda axis, span: span


def _shifted(offsets: list[int]) -> Reach:
    return lambda axis, span: (span[0] + offsets[axis], span[1] + offsets[axis])


def _window_reach(layer: layers.Sliding, input_dims: Dims, *, transposed: bool) -> Reach:
    g = layer.geometry(input_dims)
    axes = (
        (g.stride_h, g.top, (g.kernel_h - 1) * g.dilation_h),
        (g.stride_w, g.left, (g.kernel_w - 1) * g.dilation_w),
    )

    def reach(axis: int, span: Span) -> Span:
        stride, padding, extent = axes[axis]
        if transposed:  # the windows that cover the span
            return -((extent - span[0] - padding) // stride), (span[1] + padding) // stride
        return span[0] * stride - padding, span[1] * stride - padding + extent

    return reach


def _upsampling_reach(layer: layers.UpSampling2D) -> Reach:
    def reach(axis: int, span: Span) -> Span:
        size = layer.length(axis, 1)
        if layer.interpolation == "nearest":
            return span[0] // size, span[1] // size
        # Output pixel i lies at (2i + 1 - size) / 2·size, between two pixels of the input.
        return (2 * span[0] + 1 - size) // (2 * size), -((size - 2 * span[1] - 1) // (2 * size))

    return reach
