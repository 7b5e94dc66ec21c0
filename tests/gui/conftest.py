"""The `user` fixture: the real window, driven by clicks and keys.

pytest-qt fails a test on any error in a slot, and the session raises its threads' errors there.
"""

import os
import threading
import time

os.environ["QT_QPA_PLATFORM"] = "offscreen"

import pytest
from PyQt6.QtCore import QEvent, QMimeData, QPointF, QSettings, Qt, QUrl
from PyQt6.QtGui import QDragEnterEvent, QDropEvent, QMouseEvent
from PyQt6.QtTest import QTest
from PyQt6.QtWidgets import (
    QAbstractButton,
    QApplication,
    QComboBox,
    QDialogButtonBox,
    QWidget,
)

from pyconv_gui.state import open_actions
from pyconv_gui.state.session import Session
from pyconv_gui.state.training import catalogue
from pyconv_gui.window import MainWindow

LEFT, PLAIN = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier


class User:
    """Each action returns once the window has caught up with it."""

    def __init__(self, app, session=None):
        self.session = session or Session()
        self.window = MainWindow(app, self.session)
        self.window.clock.setInterval(2)
        self.window.show()
        self.window.activateWindow()

    def wait_until(self, condition, seconds=60):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, f"Timed out. The banner says {self.notice!r}."
            QTest.qWait(2)

    def settle(self):
        for _ in range(2):  # a view may start work when it sees what came of the action
            self.wait_until(lambda: self.session.settled)
            self.window.clock.timeout.emit()
            QApplication.processEvents()

    @property
    def notice(self):
        return self.session.notice and self.session.notice.text

    @property
    def dialog(self):
        return QApplication.activeModalWidget()

    def open(self, model, images):
        """Look at what the function `model` makes, on a Dataset."""
        data = catalogue.Data.of("test data", images, "None")
        network = catalogue.ModelSource("test network", model, "None")
        open_actions.open_run(self.session, "Opening", lambda job: (data, network))
        self.settle()

    def click(self, widget, place=None):
        assert widget.isVisible()
        assert widget.isEnabled()
        if isinstance(widget, QAbstractButton):
            place = QPointF(8, widget.height() / 2)  # a check box answers only over its text
        QTest.mouseClick(widget, LEFT, PLAIN, place.toPoint())
        self.settle()

    def point(self, widget, place):
        nothing = Qt.MouseButton.NoButton
        move = QMouseEvent(QEvent.Type.MouseMove, place, place, nothing, nothing, PLAIN)
        QApplication.sendEvent(widget, move)
        self.settle()

    def press(self, key, modifier=PLAIN, widget=None):
        self.window.activateWindow()
        QApplication.processEvents()
        QTest.keyClick(widget or self.window, key, modifier)
        self.settle()

    def type(self, widget, text):
        widget.setFocus()
        QTest.keyClick(widget, Qt.Key.Key_A, Qt.KeyboardModifier.ControlModifier)
        QTest.keyClicks(widget, text)
        if isinstance(widget, QComboBox) and not self.dialog:
            QTest.keyClick(widget, Qt.Key.Key_Return)
        self.settle()

    def paste(self, widget, text):
        QApplication.clipboard().setText(text)
        for key in (Qt.Key.Key_A, Qt.Key.Key_V):
            QTest.keyClick(widget, key, Qt.KeyboardModifier.ControlModifier)
        self.settle()

    def pick(self, box, text):
        steps = box.findText(text) - box.currentIndex()
        for _ in range(abs(steps)):
            QTest.keyClick(box, Qt.Key.Key_Down if steps > 0 else Qt.Key.Key_Up)
        assert box.currentText() == text
        self.settle()

    def choose(self, menu, text):
        """Click the entry of a menu (or of the menu bar's, by name) that starts with `text`."""
        menu = self.window.menus.get(menu, menu)
        menu.popup(self.window.pos())
        entry = next(a for a in menu.actions() if a.text().replace("&", "").startswith(text))
        assert entry.isEnabled()
        QTest.mouseClick(menu, LEFT, PLAIN, menu.actionGeometry(entry).center())
        self.settle()

    def tab(self, title):
        bar = self.window.tabs.tabBar()
        index = [bar.tabText(place) for place in range(bar.count())].index(title)
        self.click(bar, QPointF(bar.tabRect(index).center()))

    def select_layer(self, name):
        table = self.window.layers.table
        (item,) = [
            item
            for item in map(table.topLevelItem, range(table.topLevelItemCount()))
            if item.text(0).split()[-1] == name
        ]
        table.scrollToItem(item)
        self.click(table.viewport(), QPointF(table.visualItemRect(item).center()))

    def click_pixel(self, layer, row, column, slot=0):
        canvas = self.window.network.canvas
        block = next(block for block in canvas.blocks if block.node.name == layer)
        self.click(canvas, block.slots[slot].box(row, column).center())

    def click_curve(self, step):
        plot = self.window.curves.loss
        self.wait_until(lambda: plot.viewRange()[0][1] >= self.session.run.step)
        place = plot.getViewBox().mapViewToScene(QPointF(step, 0))
        self.click(plot.viewport(), QPointF(place.x(), plot.height() / 2))

    def layer_rows(self):
        table = self.window.layers.table
        items = map(table.topLevelItem, range(table.topLevelItemCount()))
        return {item.text(0): [item.text(column) for column in (1, 2, 3)] for item in items}

    def field(self, name):
        """The control of the open dialog that has this accessible name."""
        return next(w for w in self.dialog.findChildren(QWidget) if w.accessibleName() == name)

    def answer(self, name):
        """Click a standard button of the open dialog, such as "Ok"."""
        buttons = self.dialog.findChild(QDialogButtonBox)
        self.click(buttons.button(QDialogButtonBox.StandardButton[name]))

    def drop(self, *paths):
        """Drop files or folders on the window."""
        content, place = QMimeData(), QPointF(600, 40)
        content.setUrls([QUrl.fromLocalFile(str(path)) for path in paths])
        how = (Qt.DropAction.CopyAction, content, LEFT, PLAIN)
        for event in (QDragEnterEvent(place.toPoint(), *how), QDropEvent(place, *how)):
            QApplication.sendEvent(self.window, event)
        self.settle()

    def open_cell(self, true, predicted):
        """Click a cell of the confusion matrix."""
        matrix = self.window.results.matrix
        matrix.repaint()
        self.click(matrix, matrix.grid.box(*map(matrix.classes.index, (true, predicted))).center())

    def class_rows(self, table):
        """The text of a table of classes, by class."""
        rows = table.model()
        texts = [
            [rows.index(row, column).data() for column in range(rows.columnCount())]
            for row in range(rows.rowCount())
        ]
        return {name: rest for name, *rest in texts}

    def give_file(self, path):
        """Type a name into the open file dialog, and press Enter."""
        box = self.dialog.findChild(QWidget, "fileNameEdit")
        self.paste(box, str(path))
        QTest.keyClick(box, Qt.Key.Key_Return)
        self.settle()
        return path

    def export_picture(self, title, path):
        self.choose(self.window.exports.pictures, title)
        return self.give_file(path)

    def train(self, steps=None):
        """Play at full pace: for at least so many steps, or until it stops by itself."""
        self.press(Qt.Key.Key_End, widget=self.window.bar.pace)
        start = self.session.run.step
        if not self.session.run.playing:
            self.click(self.window.bar.play)
        run = self.session.run
        self.wait_until(lambda: not run.playing or (steps and run.step >= start + steps))
        run.pause()
        self.settle()

    def texts(self, canvas, role):
        """What a canvas shows in one role."""
        canvas.repaint()
        return [label.text for label in canvas.labels if label.role == role]

    def numbers(self, canvas, role):
        return [float(text.replace("−", "-")) for text in self.texts(canvas, role)]

    def close(self):
        self.window.discard_and_close()
        self.window.deleteLater()
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)


@pytest.fixture
def launch(qapp, qtbot, tmp_path):
    """Opens a window on an empty session; afterwards, checks that no thread is left."""
    QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, str(tmp_path / "ini"))
    qapp.setStyle("Fusion")
    threads, users = set(threading.enumerate()), []

    def start(session=None):
        users.append(User(qapp, session))
        return users[-1]

    yield start
    for each in users:
        each.close()
    assert set(threading.enumerate()) <= threads


@pytest.fixture
def user(launch):
    """The app on its default network and digits, paused at step 0."""
    user = launch()
    open_actions.open_data(user.session, "Loading", lambda job: catalogue.digits())
    user.settle()
    return user
