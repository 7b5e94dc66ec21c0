"""A table with a row for each class, and a bar behind the numbers of one column."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from PyQt6.QtCore import QAbstractTableModel, QModelIndex, QRectF, QSize, Qt
from PyQt6.QtGui import QColor, QImage, QPainter
from PyQt6.QtWidgets import (
    QHeaderView,
    QSizePolicy,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTreeView,
)

from ..drawing import pictures, theme
from ..state.inspection.overlays import class_colour, plain, striped
from . import controls

_Role = Qt.ItemDataRole
_ROOT = QModelIndex()
_MAX_ROWS = 12
_SHORT_NAME = 14  # letters; longer names take the room of the bars


class Column(NamedTuple):
    """A value for each class, and how to write one. A value of `full` fills its cell with a bar."""

    title: str
    hint: str
    values: Sequence[Any]
    text: Callable[[Any], str] = "{:,}".format
    full: float | None = None


class _Rows(QAbstractTableModel):
    def __init__(self) -> None:
        super().__init__()
        self.columns: Sequence[Column] = ()
        self.clear_class: int | None = None
        self.void_row = False

    def rowCount(self, parent: QModelIndex = _ROOT) -> int:
        return 0 if parent.isValid() or not self.columns else len(self.columns[0].values)

    def columnCount(self, parent: QModelIndex = _ROOT) -> int:
        return len(self.columns)

    def data(self, index: QModelIndex, role: int = _Role.DisplayRole) -> Any:
        column, first = self.columns[index.column()], index.column() == 0
        if role == _Role.DisplayRole:
            value = column.values[index.row()]
            return column.text(value) if value == value else "–"
        if role == _Role.ToolTipRole and first:
            return controls.tip(column.values[index.row()])
        if role == _Role.DecorationRole and first and self.clear_class is not None:
            if self.void_row and index.row() == self.rowCount() - 1:
                return _void_swatch()
            clear = index.row() == self.clear_class
            return QColor(0, 0, 0, 0) if clear else QColor(*class_colour(index.row()))
        return _alignment(first) if role == _Role.TextAlignmentRole else None

    def headerData(
        self, section: int, orientation: Qt.Orientation, role: int = _Role.DisplayRole
    ) -> Any:
        if role in (_Role.DisplayRole, _Role.ToolTipRole) and section < len(self.columns):
            column = self.columns[section]
            return column.title if role == _Role.DisplayRole else controls.tip(column.hint)
        return _alignment(section == 0) if role == _Role.TextAlignmentRole else None


def _void_swatch() -> QImage:
    square = np.zeros((16, 16), np.uint8)
    return pictures.photo(striped(plain(square + 200, (0, 255)), square, 0))


def _alignment(left: bool) -> Qt.AlignmentFlag:
    flags = Qt.AlignmentFlag
    return (flags.AlignLeft if left else flags.AlignRight) | flags.AlignVCenter


class _Bars(QStyledItemDelegate):
    def __init__(self, table: "ClassTable") -> None:
        super().__init__(table)
        self._table = table

    def paint(
        self, painter: QPainter | None, option: QStyleOptionViewItem, index: QModelIndex
    ) -> None:
        column = self._table.rows.columns[index.column()]
        if painter and column.full and (share := column.values[index.row()] / column.full) > 0:
            bar, tint = (
                QRectF(option.rect).adjusted(6, 2, 0, -2),
                QColor(theme.of(self._table).accent),
            )
            bar.setWidth(bar.width() * min(share, 1))
            tint.setAlphaF(0.28)
            painter.fillRect(bar, tint)
        super().paint(painter, option, index)


class ClassTable(QTreeView):
    """A click on a row calls `chosen(class number)`."""

    def __init__(self, chosen: Callable[[int], object]) -> None:
        super().__init__()
        self.rows = _Rows()
        self.setModel(self.rows)
        self.setItemDelegate(_Bars(self))
        self.setRootIsDecorated(False)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Maximum)
        self.setUniformRowHeights(True)
        self.setFrameShape(QTreeView.Shape.NoFrame)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.clicked.connect(lambda index: chosen(index.row()))
        self.activated.connect(lambda index: chosen(index.row()))

    def present(
        self, columns: Sequence[Column], clear_class: int | None = None, *, void_row: bool = False
    ) -> None:
        """The first column has the names. With `clear_class`, the others show their mask colour.

        With `void_row`, the last row is not a class but the void.
        """
        rows = self.rows
        same = columns and (len(columns[0].values), len(columns)) == (
            rows.rowCount(),
            rows.columnCount(),
        )
        if not same:  # otherwise the selection and the scrolling stay
            rows.beginResetModel()
        rows.columns, rows.clear_class, rows.void_row = columns, clear_class, void_row
        if not same:
            rows.endResetModel()
        header, metrics = self.header(), self.fontMetrics()
        if header and columns:
            header.setStretchLastSection(False)
            short_names = max(map(len, columns[0].values), default=0) <= _SHORT_NAME
            for place, column in enumerate(columns):
                modes = QHeaderView.ResizeMode
                grows = place == 0 or (column.full is not None and short_names)
                header.setSectionResizeMode(place, modes.Stretch if grows else modes.Fixed)
                if not grows:
                    texts = (column.title, *(column.text(x) for x in column.values if x == x))
                    header.resizeSection(place, max(map(metrics.horizontalAdvance, texts)) + 14)
            header.headerDataChanged(Qt.Orientation.Horizontal, 0, len(columns) - 1)
        if viewport := self.viewport():
            viewport.update()
        self.updateGeometry()

    def sizeHint(self) -> QSize:
        """As tall as its rows, up to a dozen."""
        header, count = self.header(), min(self.rows.rowCount(), _MAX_ROWS)
        rows = count * self.sizeHintForRow(0) if count else 0
        return QSize(
            super().sizeHint().width(), rows + (header.sizeHint().height() if header else 0) + 4
        )

    def minimumSizeHint(self) -> QSize:
        """It scrolls if it must."""
        return super().minimumSizeHint().boundedTo(self.sizeHint())

    def mark(self, number: int | None) -> None:
        """Select one class's row, or none."""
        if number is None:
            self.clearSelection()
        else:
            self.setCurrentIndex(self.rows.index(number, 0))
