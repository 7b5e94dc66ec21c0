"""The list of layers, with their shapes, and the buttons that edit it."""

from functools import partial

from PyQt6.QtCore import QSignalBlocker, QSize, Qt
from PyQt6.QtGui import QColor
from PyQt6.QtWidgets import QHeaderView, QMenu, QTreeWidget, QTreeWidgetItem

from ..drawing import theme
from ..state import edit_actions
from ..state.inspection.outline import Outline, settings_of, shape_text
from ..state.session import Session
from ..state.training.layer_kinds import KINDS, setting_text
from . import controls
from .layer_form import ask_for_settings
from .view import SessionView

_HEADINGS = {
    "layer": "Double-click a layer to edit it",
    "output": "Height × width × maps",
    "params": "Weights and biases",
    "sees": "The receptive field: how much of the input one pixel of this layer depends on",
}


class LayersView(SessionView):
    """Row 0 is the input, so a layer's row is its place in the stack plus one."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.table = QTreeWidget()
        self.table.setAccessibleName("Layers")
        self.table.setRootIsDecorated(False)
        self.table.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.table.setUniformRowHeights(True)
        self.table.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        heading = _item(list(_HEADINGS))
        for column, hint in enumerate(_HEADINGS.values()):
            heading.setToolTip(column, controls.tip(hint))
        self.table.setHeaderItem(heading)
        if header := self.table.header():
            header.setStretchLastSection(False)
            header.setMinimumSectionSize(10)
            header.setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
            header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.table.currentItemChanged.connect(self._select)
        self.table.itemActivated.connect(self._edit)

        self.kinds = QMenu(self)
        for stem, (title, _) in KINDS.items():
            controls.command(self.kinds, title, partial(self._add, stem))
        button = controls.button
        self.add = button("Add", "Add a layer after the selected one", self.kinds, symbol="add")
        self.remove = button("Remove", "Remove the selected layer", self._remove, symbol="remove")
        self.up = button("Move up", "Run this layer earlier", partial(self._move, -1), symbol="up")
        self.down = button(
            "Move down", "Run this layer later", partial(self._move, 1), symbol="down"
        )
        self.edit = button("Edit", "Change the selected layer’s settings", self._edit)
        self.freeze = button("Freeze", "Stop or let this layer’s weights learn", self._freeze)
        self.undo = button(
            "Undo",
            "Take back the last edit, reset or fork (Ctrl+Z)",
            partial(edit_actions.undo, session),
        )
        self.total = controls.label(style="muted")
        tools = (self.add, self.remove, self.up, self.down, None, self.edit, self.freeze, self.undo)
        header_row = controls.row(controls.label("Layers", "title"), None, self.total)
        self.setLayout(controls.column(header_row, self.table, controls.row(*tools, spacing=2)))
        self._names: list[str] = []
        self._chosen: str | None = None  # may name a layer that could not be built

    def sizeHint(self) -> QSize:
        """Room for the usual names and shapes, at any size of text."""
        return QSize(int(25.2 * self.fontInfo().pixelSize()), super().sizeHint().height())

    def refresh(self) -> None:
        """List the layers again when they change."""
        session, frame = self.session, self.session.frame
        if self.changed("room", self.width(), self.font()):
            self.table.setColumnHidden(2, self.width() < 0.85 * self.sizeHint().width())
        if frame is None or frame.run is not session.run or session.design is None:
            return
        if self.changed("selected", frame.scan.layer):
            self._chosen = frame.scan.layer
        listed = self.changed("layers", frame.outline, id(session.mismatch), theme.of(self))
        if listed:
            self._list(frame.outline)
        if self._chosen not in self._names:
            self._chosen = frame.scan.layer if frame.scan.layer in self._names else self._names[-1]
        busy = session.jobs.running("run")
        if self.changed("tools", self._chosen, busy, session.can_undo) or listed:
            place, stack = self._place, None if busy else session.design.stack
            with QSignalBlocker(self.table):
                self.table.setCurrentItem(self.table.topLevelItem(place + 1))
            editable = stack is not None and place >= 0
            self.add.setEnabled(stack is not None)
            self.edit.setEnabled(editable and bool(stack and settings_of(stack[place])))
            self.remove.setEnabled(editable and len(self._names) > 2)
            self.up.setEnabled(editable and place > 0)
            self.down.setEnabled(editable and place < len(self._names) - 2)
            self.freeze.setEnabled(place >= 0 and not busy)
            self.freeze.setText("Thaw" if self._chosen in session.design.frozen else "Freeze")
            self.undo.setEnabled(session.can_undo)

    @property
    def _place(self) -> int:
        return self._names.index(self._chosen) - 1 if self._chosen in self._names else -1

    def _list(self, outline: Outline) -> None:
        mismatch, design, colours = self.session.mismatch, self.session.design, theme.of(self)
        items = []
        if mismatch:
            shapes = [*map(shape_text, mismatch.dims), "⚠ no fit"]
            items.append(_item([outline.input.name, shape_text(outline.input.dims)]))
            for place, layer in enumerate(mismatch.design.stack or ()):
                items.append(
                    _item([str(layer.name), shapes[place] if place < len(shapes) else "?"])
                )
            for column in range(2):
                items[len(shapes)].setForeground(column, QColor(colours.problem))
                items[len(shapes)].setToolTip(column, controls.tip(mismatch.message))
        else:
            for node in outline.nodes.values():
                field = (
                    "all" if node.field is None else shape_text(node.field[: len({*node.field})])
                )
                count = _count(node.parameters)
                items.append(_item([node.name, shape_text(node.dims), count, field]))
                if node.layer:
                    settings = settings_of(node.layer).items()
                    words = [f"{key} {setting_text(value)}" for key, value in settings if value]
                    hint = ", ".join([f"{node.name}: {type(node.layer).__name__}", *words])
                    items[-1].setToolTip(0, controls.tip(hint))
        self._names = [item.text(0) for item in items]
        for item in items:
            if design and item.text(0) in design.frozen:
                item.setText(0, f"❄ {item.text(0)}")
        with QSignalBlocker(self.table):
            self.table.clear()
            self.table.addTopLevelItems(items)
        frozen = design.frozen if design else ()
        free = sum(node.parameters for node in outline.nodes.values() if node.name not in frozen)
        total = f"{outline.parameters:,} parameters"
        total = total if free == outline.parameters else f"{free:,} of {outline.parameters:,} train"
        self.total.setText("" if mismatch else total)

    def _select(self, item: QTreeWidgetItem | None) -> None:
        if item:
            self._chosen = self._names[self.table.indexOfTopLevelItem(item)]
            if self._place >= 0:
                self.session.see(layer=self._chosen)

    def _add(self, stem: str) -> None:
        if design := self.session.design:
            layer, place = KINDS[stem][1](name=design.free_name(stem)), self._place + 1
            edit_actions.edit(
                self.session, design.spliced(place, place, layer), f"With {layer.name}", layer.name
            )
            if self.session.mismatch:
                self._chosen = layer.name

    def _remove(self) -> None:
        if design := self.session.design:
            edit_actions.edit(
                self.session, design.spliced(self._place, self._place + 1), f"No {self._chosen}"
            )

    def _move(self, by: int) -> None:
        if (design := self.session.design) and design.stack:
            first = min(self._place, self._place + by)
            swapped = design.spliced(first, first + 2, *design.stack[first : first + 2][::-1])
            edit_actions.edit(self.session, swapped, f"Moved {self._chosen}")

    def _freeze(self) -> None:
        if (design := self.session.design) and self._chosen:
            verb = "Thawed" if self._chosen in design.frozen else "Frozen"
            edit_actions.edit(self.session, design.toggled(self._chosen), f"{verb} {self._chosen}")

    def _edit(self) -> None:
        design, place = self.session.design, self._place
        if design and design.stack and self.edit.isEnabled():
            ask_for_settings(
                self,
                design.stack[place],
                lambda new: edit_actions.edit(
                    self.session, design.spliced(place, place + 1, new), f"Edited {new.name}"
                ),
            )


def _count(parameters: int) -> str:
    if parameters >= 1_000_000:
        return f"{parameters / 1e6:.3g}M"
    return f"{parameters:,}" if parameters else ""


def _item(texts: list[str]) -> QTreeWidgetItem:
    item = QTreeWidgetItem(texts)
    for column in range(1, len(texts)):
        item.setTextAlignment(column, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
    return item
