"""One layer in the network view: its maps, its vector, or the bars of the answer."""

import numpy as np
from PyQt6.QtCore import QLineF, QRectF
from PyQt6.QtGui import QColor

from ..state.frame import Frame, Maps, Mode
from ..state.scene import is_vector
from . import pictures
from .grid import Grid
from .network_layout import Block
from .numbers import number, percent
from .sketch import LEFT, RIGHT, Sketch

_NUMBERED_CELL = 20


def table_for(sketch: Sketch, frame: Frame) -> list[int]:
    """The colour table of what the frame shows."""
    return sketch.theme.weights if frame.look.mode is Mode.KERNELS else sketch.theme.values


def draw_maps(sketch: Sketch, frame: Frame, block: Block, channels: list[int]) -> None:
    """The block's maps. A layer with nothing to show in this mode has its activations, faded."""
    name = block.node.name
    if block.node is frame.outline.input and frame.look.mode is not Mode.GRADIENTS:
        rect, probe = block.slots[0].rect, frame.look.probe
        image = pictures.thinned(probe.shifted(probe.image), 2 * rect.width() * sketch.sharpness)
        sketch.picture(rect, pictures.photo(image))
        return
    maps = frame.shown.get(name)
    table = table_for(sketch, frame) if maps else sketch.theme.values
    sketch.painter.setOpacity(1 if maps else 0.25)
    maps = maps or frame.activations[name]
    if is_vector(block.node.maps) and len(block.slots) == 1:
        grid = block.slots[0]
        sketch.heat(grid, pictures.folded(maps.values, grid.rows, grid.columns), maps.limit, table)
        sketch.outline(grid.rect)
    else:
        _draw_tiles(sketch, [_grid_for(slot, maps) for slot in block.slots], maps, channels, table)
    sketch.painter.setOpacity(1)
    if name in frame.dead and frame.look.mode is Mode.AFTER:
        sketch.painter.setPen(QColor(sketch.theme.muted))
        for slot, channel in zip(block.slots, channels, strict=True):
            if frame.dead[name][channel]:
                inset = slot.rect.width() * 0.38
                cross = slot.rect.adjusted(inset, inset, -inset, -inset)
                sketch.painter.drawLine(QLineF(cross.topLeft(), cross.bottomRight()))
                sketch.painter.drawLine(QLineF(cross.topRight(), cross.bottomLeft()))


def _grid_for(slot: Grid, maps: Maps) -> Grid:
    """The cells of `maps` in a slot: a kernel has fewer than the map whose place it takes."""
    rows, columns, _ = maps.values.shape
    inset = 0.06 * slot.rect.width()
    same = (rows, columns) == (slot.rows, slot.columns)
    return (
        slot
        if same
        else Grid.within(slot.rect.adjusted(inset, inset, -inset, -inset), rows, columns)
    )


def draw_bars(sketch: Sketch, frame: Frame, block: Block) -> list[tuple[QRectF, int]]:
    """A bar for each class, or for the likeliest. Returns each bar's place and its unit."""
    em, theme, room = sketch.em, sketch.theme, block.room
    scores = np.nan_to_num(frame.activations[block.node.name].values[0, 0], posinf=0, neginf=0)
    chances = block.node.activation in ("softmax", "sigmoid")
    names, one_unit = frame.class_names, len(scores) == 1 and len(frame.class_names) == 2
    if one_unit:
        scores = np.array([1 - scores[0] if chances else -scores[0], scores[0]])
    room = room.adjusted(0, 0, 0, 1.2 * em)
    fitting = max(1, int(room.height() / (1.15 * em)))
    order = range(len(scores)) if len(scores) <= fitting else np.argsort(-scores)[: min(fitting, 8)]
    pitch = min(room.height() / len(order), 2.2 * em)
    top = block.room.center().y() - pitch * len(order) / 2
    top = max(top, room.top())
    full = 1 if chances else max(float(scores.max()), 1e-9)
    size = min(max(pitch / (1.6 * em), 0.85), 1.1)
    places = []
    for place, unit in enumerate(map(int, order)):
        rect = QRectF(room.left(), top + place * pitch + 1, room.width(), pitch - 2)
        best, score = unit == int(scores.argmax()), float(scores[unit])
        sketch.fill(rect, theme.muted, 0.1)
        length = rect.width() * max(score, 0) / full
        sketch.fill(QRectF(rect.left(), rect.top(), length, rect.height()), theme.accent, 0.45)
        value = percent(score) if chances else number(score)
        inner = rect.adjusted(0.3 * em, 0, -0.3 * em, 0)
        sketch.text(
            inner, value, RIGHT, None if best else theme.muted, size, bold=best, role="score"
        )
        inner.setRight(inner.right() - sketch.width(value, size, bold=best) - 0.3 * em)
        sketch.text(
            inner, names[unit], LEFT, size=size, bold=best, role="best" if best else "class"
        )
        places.append((rect, 0 if one_unit else unit))
    return places


def _draw_tiles(
    sketch: Sketch, grids: list[Grid], maps: Maps, channels: list[int], table: list[int]
) -> None:
    first = grids[0]
    if first.cell >= _NUMBERED_CELL and len(grids) <= 16:
        for grid, channel in zip(grids, channels, strict=True):
            sketch.cells(grid, maps.values[..., channel], maps.limit, table)
        return
    # One conversion for the whole layer: with hundreds of maps, one each is far slower.
    side = max(first.rect.width(), first.rect.height()) * sketch.sharpness
    stack = pictures.thinned(maps.values, side)[..., channels].transpose(2, 0, 1)
    _, height, width = stack.shape
    atlas = pictures.indexed(pictures.shades(stack, maps.limit).reshape(-1, width), table)
    for place, grid in enumerate(grids):
        sketch.picture(grid.rect, atlas.copy(0, place * height, width, height))
