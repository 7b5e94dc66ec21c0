"""The picture of the network: a few maps of each layer, or all the maps of one."""

from typing import NamedTuple

from PyQt6.QtCore import QPointF, QRectF, Qt

from ..drawing import network_layout
from ..drawing.answers import caption_of
from ..drawing.canvas import Canvas
from ..drawing.network_blocks import draw_bars, draw_connections, draw_maps, shows_image, table_for
from ..drawing.network_layout import SKIP_LANE, TITLE, Block
from ..drawing.numbers import number
from ..drawing.sketch import SMALL, Label, Sketch, above, below
from ..state.inspection.frame import Frame, Mode
from ..state.inspection.outline import LayerInfo, shape_text
from ..state.inspection.scene import is_vector
from ..state.session import Session


class Pixel(NamedTuple):
    """One value of one layer."""

    layer: str
    row: int
    column: int
    channel: int


class NetworkCanvas(Canvas):
    """Clicking a pixel sends it to the sliding window; clicking "all" opens the layer's grid."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.frame: Frame | None = None
        self.opened: str | None = None  # the layer whose every map is in view
        self.hover: Pixel | None = None
        self.blocks: list[Block] = []
        self.links: dict[str, QRectF] = {}  # where to click to open or close a layer
        self._bars: list[tuple[QRectF, int]] = []
        self._laid_out: tuple[object, ...] = ()
        self.setMinimumHeight(150)

    def draw(self, sketch: Sketch, room: QRectF) -> None:
        """Draw the blocks that are in view, and what joins them."""
        frame = self.frame
        if frame is None:
            return
        self._lay_out(sketch, frame, room)
        draw_connections(sketch, self.blocks, adjacent=self.opened is not None)
        for block in self.blocks:
            if block.room.adjusted(-sketch.em, 0, sketch.em, 0).intersects(self.exposed):
                self._draw_block(sketch, frame, block)
        self._draw_field(sketch, frame)

    @property
    def selected(self) -> str:
        """The layer whose name stands out."""
        return self.frame.scan.layer if self.frame else ""

    @property
    def focus(self) -> Pixel | None:
        """The pixel under the pointer, or else the one in the sliding window."""
        if self.frame is None or (self.hover and self.hover.layer in self.frame.outline.nodes):
            return self.hover
        node = self.frame.outline.nodes[self.frame.scan.layer]
        (row, column), (height, width, depth) = self.session.playhead.cell, node.maps
        if is_vector(node.maps):
            return Pixel(node.name, 0, 0, min(column, depth - 1))
        channel = min(self.session.channel, depth - 1)
        return Pixel(node.name, min(row, height - 1), min(column, width - 1), channel)

    def describe(self) -> str:
        """The value under the pointer, in words."""
        frame, pixel = self.frame, self.hover
        if frame is None or pixel is None or pixel.layer not in frame.outline.nodes:
            return ""
        node = frame.outline.nodes[pixel.layer]
        kernels = frame.request.mode is Mode.KERNELS
        maps = frame.activations[node.name] if kernels else frame.shown.get(node.name)
        if maps is None or not _holds(node, pixel):
            return ""
        value = number(float(maps.values[pixel.row, pixel.column, pixel.channel]))
        place = f"row {pixel.row}, column {pixel.column}"
        if node is frame.outline.input and len(node.dims) > 1:
            return f"input, {place}: {', '.join(map(number, maps.values[pixel[1:3]].tolist()))}"
        if len(node.dims) == 1:
            return f"{node.name}, unit {pixel.channel}: {value}"
        if kernels:
            return f"{node.name}, filter {pixel.channel}. Click to see its other slices at work."
        field = frame.outline.fields.region(node.name, pixel.row, pixel.column)
        dead = node.name in frame.dead and frame.dead[node.name][pixel.channel]
        return (
            f"{node.name}, map {pixel.channel}, {place}: {value}. "
            f"It sees {field.height}×{field.width} pixels of the input."
            + (" This map is dead: all zero for this image." if dead else "")
        )

    def point(self, place: QPointF | None) -> None:
        """Find the pixel under the pointer."""
        self.hover = None if place is None else self._pixel_at(place)
        on_link = place is not None and any(link.contains(place) for link in self.links.values())
        self.setCursor(Qt.CursorShape.PointingHandCursor if on_link else Qt.CursorShape.ArrowCursor)

    def press(self, place: QPointF) -> None:
        """Select a pixel, or open or close a layer's grid."""
        if self.toggle_grid(place):
            if self.opened:
                self.session.see(layer=self.opened)
            return
        pixel = self._pixel_at(place)
        if pixel and self.frame and pixel.layer != self.frame.outline.input.name:
            self.session.select(self.frame.outline.nodes[pixel.layer], *pixel[1:])

    def toggle_grid(self, place: QPointF) -> bool:
        """Open or close a layer's grid if its link is at `place`, and say whether it was."""
        names = [name for name, link in self.links.items() if link.contains(place)]
        if names:
            self.opened = None if self.opened else names[0]
            self.update()
        return bool(names)

    def _lay_out(self, sketch: Sketch, frame: Frame, room: QRectF) -> None:
        outline, em = frame.outline, sketch.em
        if self.opened not in outline.nodes:
            self.opened = None
        if self._laid_out == (key := (outline, room, em, self.opened)):
            return
        self._laid_out, self._bars, self.links = key, [], {}
        if self.opened:
            self.setMinimumWidth(1)
            self.blocks = network_layout.close_up(outline, outline.nodes[self.opened], room, em)
            return
        min_widths = network_layout.min_widths(outline, em)
        self.setMinimumWidth(int(sum(min_widths)))
        if any(len(node.inputs) > 1 for node in outline.nodes.values()):
            room = room.adjusted(0, SKIP_LANE * em, 0, 0)
        self.blocks = network_layout.overview(outline, room, min_widths, em)

    def _channels(self, block: Block) -> list[int]:
        selected = self.selected == block.node.name
        spatial = not is_vector(block.node.maps)
        return block.channels(self.session.channel if selected and spatial else None)

    def _draw_block(self, sketch: Sketch, frame: Frame, block: Block) -> None:
        node, em, theme = block.node, sketch.em, sketch.theme
        selected = node.name == self.selected
        title = above(block.room, TITLE * em, 0.6 * em)
        line = QRectF(title.left(), title.top(), title.width(), 1.15 * em)
        fits = sketch.width(node.name, SMALL) < line.width() - 0.3 * em
        name = node.name if fits else network_layout.abbreviated(node.name)
        sketch.text(line, name, colour=theme.marker if selected else None, size=SMALL)
        sketch.note(line.translated(0, 1.1 * em), shape_text(node.dims))
        if block.bars:
            self._bars = draw_bars(sketch, frame, block)
            return
        draw_maps(sketch, frame, block, self._channels(block))
        foot = below(block.room, 1.4 * em, 0.6 * em)
        if shows_image(frame, block):
            caption = below(block.rect, 1.5 * em, (foot.width() - block.rect.width()) / 2)
            sketch.note(caption, caption_of(frame))
        elif maps := frame.shown.get(node.name):
            sketch.legend(
                foot.adjusted(0.3 * em, 0, -0.3 * em, 0), maps.limit, table_for(sketch, frame)
            )
        more = len(block.slots) < node.maps[2] and not is_vector(node.maps)
        if node is not frame.outline.input and (more or self.opened):
            link = self.links[node.name] = below(foot, 1.1 * em)
            text = "← back to all layers" if self.opened else f"all {node.maps[2]} →"
            sketch.text(link, text, colour=theme.accent, size=SMALL)

    def _draw_field(self, sketch: Sketch, frame: Frame) -> None:
        """Mark the pixel in focus, and what it sees of each map on its way."""
        pixel = self.focus
        if pixel is None or not _holds(frame.outline.nodes[pixel.layer], pixel):
            return
        regions = frame.outline.fields.regions(pixel.layer, pixel.row, pixel.column)
        kernels = frame.request.mode is Mode.KERNELS
        for block in self.blocks:
            node, channels = block.node, self._channels(block)
            if node.name == pixel.layer and block.bars:
                for rect, unit in self._bars:
                    if unit == pixel.channel:
                        sketch.outline(rect, sketch.theme.marker)
            elif node.name == pixel.layer and is_vector(node.maps) and len(block.slots) == 1:
                sketch.mark(block.slots[0].box(*divmod(pixel.channel, block.slots[0].columns)))
            elif node.name == pixel.layer and pixel.channel in channels:
                slot = block.slots[channels.index(pixel.channel)]
                sketch.outline(slot.rect, sketch.theme.marker)
                if not kernels:
                    sketch.mark(slot.box(pixel.row, pixel.column))
            elif node is frame.outline.input and node.name in regions:
                region = block.slots[0].box(*regions[node.name])
                sketch.mark(region)
                sketch.labels.append(Label("field", shape_text(regions[node.name][2:]), region))
            elif node.name in regions and node.name != pixel.layer and not kernels:
                whole = (
                    regions[node.name][2:] == node.maps[:2]
                    or frame.outline.nodes[pixel.layer].field is None
                )
                for slot in () if whole else block.slots:
                    sketch.outline(slot.box(*regions[node.name]), sketch.theme.marker)

    def _pixel_at(self, place: QPointF) -> Pixel | None:
        for block in self.blocks:
            name = block.node.name
            if block.bars:
                units = [unit for rect, unit in self._bars if rect.contains(place)]
                return Pixel(name, 0, 0, units[0]) if units else None
            for slot, channel in zip(block.slots, self._channels(block), strict=True):
                if cell := slot.cell_at(place):
                    if is_vector(block.node.maps) and len(block.slots) == 1:
                        unit = cell[0] * slot.columns + cell[1]
                        return Pixel(name, 0, 0, unit) if unit < block.node.maps[2] else None
                    return Pixel(name, *cell, channel)
        return None


def _holds(node: LayerInfo, pixel: Pixel) -> bool:
    return all(index < side for index, side in zip(pixel[1:], node.maps, strict=True))
