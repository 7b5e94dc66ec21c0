"""Which pixels of the image, and of each earlier layer, can reach one pixel of a layer."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.layer import INPUT, known
from ..core.lowering import LoneNodes
from ..core.network import Network
from ..engine.shapes import Plane
from ..engine.steps import (
    GlobalAveragePool,
    GlobalMaxPool,
    GroupNorm,
    Resample,
    Reshape,
    Step,
    ancestors,
)
from .places import indices, layer_name

Dims = tuple[int, ...]
Span = tuple[int, int]  # first and last index along one axis
Box = tuple[Span, Span]

# Sizes do not depend on the image's, so a model that takes any image is measured at this one.
_FREE_SIDE = 256
_SEE_ALL = (GlobalAveragePool, GlobalMaxPool, GroupNorm)


class Region(NamedTuple):
    """A rectangle of pixels. It is empty for a pixel that sees only padding."""

    top: int
    left: int
    height: int
    width: int


class ReceptiveFields:
    """The receptive fields of a model at one image size, as bounding rectangles.

    It reads shapes only, so it stays valid, and waits for no lock, while the model trains.
    """

    def __init__(self, model: Network, input_dims: Dims | None = None) -> None:
        if input_dims is None:
            input_dims = tuple(side or _FREE_SIDE for side in model.nodes[0].dims)
        self._dims = {name: known(dims) for name, dims in model.dims_for(input_dims).items()}
        self._nodes, self._alone = model.nodes, LoneNodes(self._dims)

    def size(self, layer: str) -> tuple[int, int] | None:
        """Height and width that a pixel far from the border sees; None means the whole image."""
        dims = self._dims_of(layer)
        if len(dims) < 2:
            return None
        boxes = self._trace(layer, *(side // 2 for side in _sides(dims)), clip=False)
        outputs = (self._alone[node].output for node in self._nodes if node.name in boxes)
        if any(isinstance(step, _SEE_ALL) for step in outputs):
            return None
        rows, columns = boxes[INPUT]
        return rows[1] - rows[0] + 1, columns[1] - columns[0] + 1

    def centre(self, layer: str, row: int, column: int) -> tuple[float, float]:
        """Where one pixel of `layer` lies in the image, as a row and column.

        That is the middle of what it sees, padding included, but for what every pixel sees alike,
        such as the mean behind a gate. It is NaN along an axis where nothing else is left.
        """
        self._dims_of(layer)
        middles = self._own_spans(layer, row, column).mean(axis=1)
        return float(middles[0]), float(middles[1])

    def centres(self, layer: str) -> list[NDArray[np.float64]]:
        """The `centre` of each row and column of a layer; NaN where it sees far-apart places."""
        sides = _sides(self._dims_of(layer))
        steps = (step for node in self._nodes for step in ancestors([self._alone[node].output]))
        if not any(type(step) is Resample for step in steps):  # then they are evenly spaced
            ends = self.centre(layer, 0, 0), self.centre(layer, sides[0] - 1, sides[1] - 1)
            return list(map(np.linspace, *ends, sides))
        places = ((min(i, sides[0] - 1), min(i, sides[1] - 1)) for i in range(max(sides)))
        boxes = np.array([self._own_spans(layer, *place) for place in places])
        lengths = np.ptp(boxes, axis=2) + 1
        middles = np.where(lengths > 2 * np.median(lengths, axis=0), np.nan, boxes.mean(axis=2))
        return [middles[:side, axis] for axis, side in enumerate(sides)]

    def has_places(self, layer: str) -> bool:
        """Whether its pixels have a `centre` along each axis that holds more than one."""
        sides = np.array(_sides(self._dims_of(layer)))
        return not np.isnan(self._own_spans(layer, 0, 0)[sides > 1]).any()

    def _own_spans(self, layer: str, row: int, column: int) -> NDArray[np.float64]:
        """The rows and the columns of the image that set this pixel apart from the others."""
        boxes = (self._trace(layer, row, column, clip=False, along=a).get(INPUT) for a in (0, 1))
        return np.array([box[a] if box else (np.nan, np.nan) for a, box in enumerate(boxes)], float)

    def region(self, layer: str, row: int, column: int) -> Region:
        """The part of the image that one pixel of `layer` sees."""
        return self.regions(layer, row, column).get(INPUT, Region(0, 0, 0, 0))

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
            if len(self._dims[name]) > 1
        }

    def _dims_of(self, layer: str) -> Dims:
        return self._dims[layer_name(layer, self._dims)]

    def _trace(
        self, layer: str, row: int, column: int, *, clip: bool, along: int | None = None
    ) -> dict[str, Box]:
        """What a pixel reads of each layer; with `along`, by paths that keep that axis's places."""
        boxes: dict[str, Box] = {layer: ((row, row), (column, column))}
        for node in reversed(self._nodes):
            if node.name in boxes:
                inputs, output = self._alone[node]
                reached = _through(output, boxes[node.name], clip, along)
                for source, step in zip(node.inputs, inputs, strict=True):
                    if step in reached:
                        boxes[source.name] = _joined(reached[step], boxes.get(source.name))
        return boxes


def _keeps_places(step: Step, x: Step, axis: int) -> bool:
    """Whether a place in the step's output, along the axis, stands for a place in x."""
    if isinstance(step, Reshape):
        return step.plane[: axis + 1] == x.plane[: axis + 1]
    return step.plane[axis] > 1 or x.plane[axis] == 1


def _through(output: Step, box: Box, clip: bool, along: int | None) -> dict[Step, Box]:
    """What a box of one step reads of each step before it."""
    boxes = {output: box}
    for step in reversed(ancestors([output])):
        for x in step.inputs if step in boxes else ():
            rows, columns = (step.reach_in(x, axis, boxes[step][axis]) for axis in (0, 1))
            if along is not None and not _keeps_places(step, x, along):
                continue
            if along is not None and isinstance(step, GroupNorm | Reshape):
                rows, columns = boxes[step]
            if clip:
                rows, columns = _clipped(rows, x.plane.height), _clipped(columns, x.plane.width)
            if not clip or (rows[0] <= rows[1] and columns[0] <= columns[1]):
                boxes[x] = _joined((rows, columns), boxes.get(x))
    return boxes


def receptive_field(
    model: Network, layer: str, row: int = 0, column: int = 0, *, input_dims: Dims | None = None
) -> Region:
    """The part of the image that pixel (`row`, `column`) of the named layer depends on.

    A model that takes images of any size needs `input_dims`, as (height, width, channels).

    >>> receptive_field(models.convnet((60, 60, 3), 2), "conv2d_1", 1, 0)
    Region(top=2, left=0, height=8, width=8)
    """
    if input_dims is None and None in model.nodes[0].dims:
        raise ValueError(
            "This model takes images of any size. Pass input_dims=(height, width, channels)."
        )
    return ReceptiveFields(model, input_dims).region(layer, row, column)


def _sides(dims: Dims) -> tuple[int, int]:
    return Plane.of(dims)[:2]


def _clipped(span: Span, side: int) -> Span:
    return max(span[0], 0), min(span[1], side - 1)


def _joined(box: Box, other: Box | None) -> Box:
    rows, columns = (
        (min(a[0], b[0]), max(a[1], b[1])) for a, b in zip(box, other or box, strict=True)
    )
    return rows, columns
