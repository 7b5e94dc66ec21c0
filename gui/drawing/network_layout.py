"""Where each layer's maps go in the network view."""

import math
import re
from dataclasses import dataclass

import numpy as np
from PyQt6.QtCore import QRectF

from ..state.inspection.outline import LayerInfo, Outline
from ..state.inspection.scene import is_vector
from . import pictures
from .grid import Grid

GUTTER = 3
TITLE = 2.5  # em, over each block
SKIP_LANE = 1.3  # em, over the titles
FOOT = 2.5  # em, under it
_ABBREVIATIONS = {
    "max_pooling2d": "max_pool",
    "average_pooling2d": "avg_pool",
    "max_unpooling2d": "unpool",
    "batch_normalization": "bnorm",
    "layer_normalization": "lnorm",
    "group_normalization": "gnorm",
    "normalization": "norm",
    "depthwise_conv2d": "dw_conv",
    "separable_conv2d": "sep_conv",
    "conv2d_transpose": "transp",
    "up_sampling2d": "upsample",
    "concatenate": "concat",
    "layer": "l",
    "block": "b",
}
# A published network's stage and block, which would fill the title before the layer is named.
_IN_A_BLOCK = re.compile(r"^(?:stages|blocks)_(\d+)_(?:blocks_)?(\d+)_(?:(?:se_)?conv_|mlp_)?")


@dataclass(frozen=True)
class Block:
    """One layer's column. `slots` are the places of its maps; a vector is folded into one."""

    node: LayerInfo
    room: QRectF
    slots: tuple[Grid, ...]
    bars: bool = False  # the network's answer, as a bar for each class

    @property
    def rect(self) -> QRectF:
        """What the maps cover."""
        rect = self.room if self.bars else self.slots[0].rect
        for slot in self.slots:
            rect = rect.united(slot.rect)
        return rect

    def channels(self, selected: int | None) -> list[int]:
        """The map in each slot: the first few, and the selected one."""
        shown = list(range(len(self.slots)))
        if shown and selected is not None and len(shown) <= selected < self.node.maps[2]:
            shown[-1] = selected
        return shown


def min_widths(outline: Outline, em: float) -> list[float]:
    """The width that each column needs, with the gap to the next."""
    return [(_min_ems(node, outline) + 1.3) * em for node in outline.nodes.values()]


def abbreviated(name: str) -> str:
    """A layer's name, for a column too narrow for all of it."""
    name = _IN_A_BLOCK.sub(r"\1.\2 ", name)
    for long, short in _ABBREVIATIONS.items():
        name = name.replace(long, short)
    return name


def overview(outline: Outline, room: QRectF, minimums: list[float], em: float) -> list[Block]:
    """A column for every layer. Spare width goes to those that have more maps to show."""
    nodes = list(outline.nodes.values())
    # Level the columns of maps first, so that the same channels line up from layer to layer.
    width_weights = [_width_weight(node, outline) for node in nodes]
    levels = np.arange(0, room.width() + 1, 0.5)[:, None]
    candidates = np.maximum(minimums, levels * width_weights)
    widths = candidates[max(int(np.searchsorted(candidates.sum(axis=1), room.width())) - 1, 0)]
    blocks, left = [], room.left()
    for node, width in zip(nodes, widths.tolist(), strict=True):
        column = QRectF(left, room.top(), width, room.height())
        left = column.right()
        margin = max(0.65 * em, 0.07 * width)
        inner = column.adjusted(margin, TITLE * em, -margin, -FOOT * em)
        if node is outline.output and node.maps[:2] == (1, 1):
            blocks.append(Block(node, inner, (), bars=True))
        elif is_vector(node.maps):
            shape = pictures.fold(node.maps[2], 0.8 * inner.width() / max(inner.height(), 1))
            blocks.append(Block(node, inner, (Grid.within(inner, *shape, 1.4 * em),)))
        else:
            count = 1 if node is outline.input else _few(node, inner, em)
            blocks.append(Block(node, inner, _slots(node, inner, count)))
    return blocks


def close_up(outline: Outline, node: LayerInfo, room: QRectF, em: float) -> list[Block]:
    """The input, and every map of one layer."""
    inner = room.adjusted(0.65 * em, TITLE * em, -0.65 * em, -FOOT * em)
    side = min(inner.height(), inner.width() / 5)
    first = QRectF(inner.left(), inner.top(), side, inner.height())
    rest = inner.adjusted(side + 2 * em, 0, 0, 0)
    return [
        Block(outline.input, first, _slots(outline.input, first, 1)),
        Block(node, rest, _slots(node, rest, node.maps[2])),
    ]


def _width_weight(node: LayerInfo, outline: Outline) -> float:
    if node.maps[:2] == (1, 1):
        return 1.1 if node is outline.output else 0.45
    return (
        1 if node.maps[2] > 1 or node is outline.output else 0.9 if node is outline.input else 0.7
    )


def _min_ems(node: LayerInfo, outline: Outline) -> float:
    if node is outline.output and node.maps[:2] == (1, 1):
        return 8 if node.maps[2] <= 10 else 13  # many classes have long names
    return 5.2 if node is outline.input else 2.6 if is_vector(node.maps) else 4.9


def _few(node: LayerInfo, room: QRectF, em: float) -> int:
    height, width, channels = node.maps
    across = max(1, int(room.width() / max(3.3 * em, room.height() / 8)))
    side = (room.width() + GUTTER) / across * min(height / width, 1.5)
    return min(channels, across * max(1, int(room.height() / side + 0.3)))


def _slots(node: LayerInfo, room: QRectF, count: int) -> tuple[Grid, ...]:
    """`count` maps, as large as they can be, in the middle of `room`."""
    height, width, _ = node.maps

    def cell(across: int) -> float:
        wide = (room.width() + GUTTER) / across - GUTTER
        tall = (room.height() + GUTTER) / math.ceil(count / across) - GUTTER
        return max(min(wide / width, tall / height), 0.01)

    across = max(
        range(1, count + 1), key=lambda each: cell(each) * (1.1 - 0.1 * bool(count % each))
    )
    size = cell(across)
    pitch_x, pitch_y = int(size * width) + GUTTER, int(size * height) + GUTTER
    size = max(min((pitch_x - GUTTER) / width, (pitch_y - GUTTER) / height), 0.01)
    left = round(room.center().x() - (across * pitch_x - GUTTER) / 2)
    top = round(room.center().y() - (math.ceil(count / across) * pitch_y - GUTTER) / 2)
    return tuple(
        Grid(left + slot % across * pitch_x, top + slot // across * pitch_y, size, height, width)
        for slot in range(count)
    )
