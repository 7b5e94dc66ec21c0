"""One layer in the network view: its maps, its vector, or the bars of the answer."""

import numpy as np
from PyQt6.QtCore import QLineF, QPointF, QRectF
from PyQt6.QtGui import QColor, QPainterPath

from ..state.inspection.frame import Frame, Maps, Mode
from ..state.inspection.scene import is_vector
from . import pictures
from .grid import Grid
from .network_layout import SKIP_LANE, TITLE, Block
from .numbers import number, percent
from .sketch import LEFT, RIGHT, Sketch

_NUMBERED_CELL = 20
_FADED = 0.18


def table_for(sketch: Sketch, frame: Frame) -> list[int]:
    """The colour table of what the frame shows."""
    return sketch.theme.weights if frame.request.mode is Mode.KERNELS else sketch.theme.values


def shows_image(frame: Frame, block: Block) -> bool:
    """Whether the block is the input as it looks, and not its gradient."""
    gradient = frame.request.mode is Mode.GRADIENTS and block.node.name in frame.shown
    return block.node is frame.outline.input and len(block.node.dims) == 3 and not gradient


def draw_maps(sketch: Sketch, frame: Frame, block: Block, channels: list[int]) -> None:
    """The block's maps. A layer with nothing to show in this mode has its activations, faded."""
    name = block.node.name
    if shows_image(frame, block):
        rect, probe = block.slots[0].rect, frame.probe
        image = pictures.thinned(probe.shifted(probe.image), 2 * rect.width() * sketch.sharpness)
        sketch.picture(rect, pictures.photo(image))
        return
    maps, vector = frame.shown.get(name), is_vector(block.node.maps) and len(block.slots) == 1
    if vector and frame.request.mode is Mode.KERNELS:
        maps = None  # maps of one pixel leave no room for their kernels
    table = table_for(sketch, frame) if maps else sketch.theme.values
    sketch.painter.setOpacity(1 if maps else _FADED)
    maps = maps or frame.activations[name]
    if vector:
        grid = block.slots[0]
        sketch.heat(grid, pictures.folded(maps.values, grid.rows, grid.columns), maps.limit, table)
        sketch.outline(grid.rect)
    else:
        _draw_tiles(sketch, [_grid_for(slot, maps) for slot in block.slots], maps, channels, table)
    sketch.painter.setOpacity(1)
    if name in frame.dead and name in frame.shown and frame.request.mode is Mode.AFTER:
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
    em, theme, name = sketch.em, sketch.theme, block.node.name
    answers = frame.activations[name].values[0, 0]
    maps = (
        frame.shown.get(name) if frame.request.mode is not Mode.KERNELS else frame.activations[name]
    )
    scores = answers if maps is None else maps.values[0, 0]
    names, one_unit = frame.class_names, len(scores) < len(frame.class_names)
    probabilities = frame.probabilities is not None and (
        maps is None or maps is frame.activations[name]
    )
    if probabilities and frame.probabilities is not None:
        answers = scores = frame.probabilities
    elif one_unit:
        names = names[1:]
    room = block.room.adjusted(0, 0, 0, 1.2 * em)
    fitting = max(1, int(room.height() / (1.15 * em)))
    order = (
        range(len(scores)) if len(scores) <= fitting else np.argsort(-answers)[: min(fitting, 8)]
    )
    pitch = min(room.height() / len(order), 2.2 * em)
    top = max(block.room.center().y() - pitch * len(order) / 2, room.top())
    lengths = np.abs(np.nan_to_num(scores, posinf=0, neginf=0))
    lengths = lengths if probabilities else lengths / (lengths.max() or 1)
    chosen = np.arange(len(answers)) == answers.argmax()
    if frame.run.task == "tags":
        chosen = answers > (0 if frame.probabilities is None else 0.5)
    elif frame.run.task == "numbers":  # each in its own units, so none is the largest
        chosen[:], lengths = True, lengths * (frame.request.mode is Mode.GRADIENTS)
    size = min(max(pitch / (1.6 * em), 0.85), 1.1 if max(map(len, names)) < 9 else 0.85)
    sketch.painter.setOpacity(1 if maps else _FADED)
    places = []
    for place, unit in enumerate(map(int, order)):
        rect = QRectF(room.left(), top + place * pitch + 1, room.width(), pitch - 2)
        best, score = bool(chosen[unit]), float(scores[unit])
        sketch.fill(rect, theme.muted, 0.1)
        bar = QRectF(rect.left(), rect.top(), rect.width() * float(lengths[unit]), rect.height())
        sketch.fill(
            bar, theme.accent if probabilities else theme.value_ramp[1 if score < 0 else 3], 0.45
        )
        value = percent(score) if probabilities else number(score)
        inner = rect.adjusted(0.3 * em, 0, -0.3 * em, 0)
        ink = None if best else theme.muted
        sketch.text(inner, value, RIGHT, ink, size, bold=best, role="score")
        inner.setRight(inner.right() - sketch.width(value, size, bold=best) - 0.3 * em)
        role = "best" if best else "class"
        sketch.text(inner, names[unit], LEFT, size=size, bold=best, role=role)
        places.append((rect, 0 if one_unit else unit))
    sketch.painter.setOpacity(1)
    return places


def draw_connections(sketch: Sketch, blocks: list[Block], *, adjacent: bool) -> None:
    """Arrows between neighbours, and arches for skips. With `adjacent`, only arrows."""
    em = sketch.em
    places = {block.node.name: place for place, block in enumerate(blocks)}
    for place, block in enumerate(blocks[1:], 1):
        for source in [place - 1] if adjacent else [places[name] for name in block.node.inputs]:
            start, end, y = blocks[source].rect, block.rect, block.room.center().y()
            if source == place - 1:
                middle = (start.right() + end.left()) / 2
                half = min((end.left() - start.right()) / 2 - 3, 0.9 * em)
                sketch.arrow(QPointF(middle - half, y), QPointF(middle + half, y))
                continue
            base = block.room.top() - TITLE * em
            lane = base - em * min(0.35 + (place - source) / 45, SKIP_LANE - 0.15)
            left, right = start.center().x() + 4, end.center().x() - 4
            path = QPainterPath(QPointF(left, base + 2))
            path.quadTo(left, lane, left + em, lane)
            path.lineTo(right - em, lane)
            path.quadTo(right, lane, right, base + 2)
            sketch.stroke(path, sketch.theme.accent, 1.5)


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
