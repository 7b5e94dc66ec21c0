"""The main window: it lays out the views, keeps their clock, and owns the worker."""

import gc
from functools import partial
from pathlib import Path

from PyQt6.QtCore import Qt, QTimer
from PyQt6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QKeySequence
from PyQt6.QtWidgets import QApplication, QMainWindow, QMenu, QMessageBox, QTabWidget, QWidget
from pyqtgraph.util.garbage_collector import GarbageCollector

from .appearance import Appearance
from .data_menu import DataMenu, dropped_paths
from .export_menu import ExportMenu
from .file_menu import FileMenu
from .state import edit_actions, open_actions, train_actions
from .state.session import Session
from .state.training import catalogue
from .state.training.config import RunConfig
from .views import controls
from .views.batch import BatchView
from .views.curves import CurvesView
from .views.data import DataView
from .views.file_dialogs import FileDialogs
from .views.image_picker import holds_image
from .views.kernel_lab import KernelLab
from .views.layers import LayersView
from .views.network import NetworkView
from .views.notices import Banner, JobBar
from .views.results import ResultsView
from .views.sliding_window import SlidingWindow
from .views.training_bar import TrainingBar
from .views.view import SessionView
from .worker import Worker

_TICK_MS = 30
_ACROSS, _DOWN = Qt.Orientation.Horizontal, Qt.Orientation.Vertical


class MainWindow(QMainWindow):
    """Shows a session. Closing it ends the session's threads."""

    def __init__(self, app: QApplication, session: Session) -> None:
        super().__init__()
        self.session = session
        # Left to itself, Python's collector may free Qt's objects on the worker's thread.
        self._collector = GarbageCollector(interval=0.5)
        self._worker = Worker(session)
        self._asking = self._may_close = False
        self.menus = {name: QMenu(f"&{name}", self) for name in _MENUS}
        for menu in self.menus.values():
            if bar := self.menuBar():
                bar.addMenu(menu)
        self._appearance = Appearance(app, self, self.menus["View"])

        self.bar = TrainingBar(session, self.menus["Data"], self.menus["Network"])
        self.banner, self.job_bar = Banner(session), JobBar(session)
        self.layers, self.network = LayersView(session), NetworkView(session)
        self.sliding, self.curves = SlidingWindow(session), CurvesView(session)
        top = controls.split("top", _ACROSS, (self.layers, 0), (self.network, 1))
        bottom = controls.split("bottom", _ACROSS, (self.sliding, 63), (self.curves, 37))
        self.tabs = QTabWidget()
        self.tabs.setCornerWidget(self.job_bar)
        self.tabs.addTab(controls.split("main", _DOWN, (top, 52), (bottom, 48)), "Network")
        self.lab = KernelLab(session)
        lab = controls.split("lab", _ACROSS, (self.lab.form, 0), (self.lab, 1))
        self.tabs.addTab(lab, "Kernel lab")
        self.batch = BatchView(session)
        self.tabs.addTab(self.batch, "One batch")
        self.results = ResultsView(session, partial(self.tabs.setCurrentIndex, 0))
        self.tabs.addTab(self.results, "Results")
        self.data = DataView(session)
        self.tabs.addTab(self.data, "Data")
        centre = QWidget()
        centre.setLayout(controls.column(self.bar, self.banner, self.tabs, spacing=2))
        self.setCentralWidget(centre)
        self.dialogs = FileDialogs(self)
        self.files = FileMenu(session, self.menus["File"], self.results, self.dialogs)
        self.data_menu = DataMenu(session, self.menus["Data"], self.data, self.files, self.dialogs)
        self.banner.remedy.clicked.connect(lambda _: self.data_menu.retry())
        self.setAcceptDrops(True)
        self.exports = ExportMenu(session, self.menus["File"], self.tabs, self.dialogs)
        self.menus["File"].addSeparator()
        self._fill_menus()

        self.views = self.findChildren(SessionView)
        self.setWindowTitle("pyconv")
        self.tabs.setFocus()
        self.setMinimumSize(960, 540)  # however large the text, it fits a projector
        self.resize(1280, 720)
        self._appearance.restore_layout()
        self.clock = QTimer(self)
        self.clock.setTimerType(Qt.TimerType.PreciseTimer)
        self.clock.timeout.connect(self._tick)
        self.clock.start(_TICK_MS)

    def closeEvent(self, event: QCloseEvent | None) -> None:
        """Ask about unsaved training, then stop every thread."""
        if event and self.session.unsaved and not self._may_close:
            event.ignore()
            self.session.question = self.discard_and_close
            return
        self.clock.stop()
        self._appearance.save()
        self.hide()
        self._worker.stop()
        self.session.jobs.close()
        self._collector.timer.stop()
        gc.enable()

    def dragEnterEvent(self, event: QDragEnterEvent | None) -> None:
        """Take local files and folders."""
        if event:
            event.setAccepted(bool(dropped_paths(event.mimeData())))

    def dropEvent(self, event: QDropEvent | None) -> None:
        """Open what was dropped."""
        if event and holds_image(event.mimeData()):
            self.tabs.setCurrentIndex(0)
            self.network.picker.take(event.mimeData())
        elif event:
            self.data_menu.take(event.mimeData())

    def discard_and_close(self) -> None:
        """Close without asking."""
        self._may_close = True
        self.close()

    def _tick(self) -> None:
        session = self.session
        session.poll()
        if session.new_data:
            session.new_data = False
            self.tabs.setCurrentWidget(self.data)
        for view in self.views:
            if view.isVisible() or view in (self.banner, self.job_bar):
                view.refresh()
        if (run := session.run) and self.windowTitle() != (
            title := _title(run.config, self.files.path)
        ):
            self.setWindowTitle(title)
        if session.question and not self._asking:
            self._ask()
        self.data_menu.refresh()

    def _ask(self) -> None:
        buttons = QMessageBox.StandardButton
        box = QMessageBox(
            QMessageBox.Icon.Question,
            "Unsaved training",
            "This network has training that is not saved.",
            buttons.Save | buttons.Discard | buttons.Cancel,
            self,
        )
        box.setDefaultButton(buttons.Save)
        box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)

        def answered() -> None:
            action, self.session.question, self._asking = self.session.question, None, False
            answer = box.standardButton(box.clickedButton())
            if action and answer == buttons.Discard:
                action()
            elif action and answer == buttons.Save and self.session.run:
                self.session.run.pause()
                self.session.see(step=None)
                self.files.save(then=action)

        box.finished.connect(answered)
        self._asking = True
        box.open()

    def _fill_menus(self) -> None:
        session, menus, command = self.session, self.menus, controls.command
        command(menus["File"], "&Quit", self.close, "Ctrl+Q")
        command(
            menus["Edit"],
            "&Undo",
            partial(edit_actions.undo, session),
            QKeySequence.StandardKey.Undo,
        )
        for name, load in catalogue.BUILT_IN.items():
            command(menus["Data"], name, partial(open_actions.open_built_in, session, load))
        self.data_menu.add_downloads(menus["Data"])
        groups, self._networks = {"": menus["Network"]}, {}
        for ready in catalogue.READY_MADE:
            if ready.group not in groups:
                groups[ready.group] = QMenu(ready.group, menus["Network"])
                menus["Network"].addMenu(groups[ready.group])
            choose = partial(open_actions.open_ready_made, session, ready)
            self._networks[ready] = command(groups[ready.group], ready.name, choose)
        menus["Network"].aboutToShow.connect(self._offer_networks)
        command(
            menus["Train"], "&Play or pause", partial(train_actions.toggle, session), "Ctrl+Space"
        )
        command(menus["Train"], "One &batch", partial(train_actions.step, session), "Ctrl+.")
        command(menus["Train"], "&Reset", partial(train_actions.reset, session), "Ctrl+R")
        command(menus["Train"], "&Settings…", self.bar.edit_settings)

    def _offer_networks(self) -> None:
        run = self.session.run
        for ready, entry in self._networks.items():
            entry.setEnabled(run is not None and ready.fits(run.config.data))


_MENUS = ("File", "Edit", "Data", "Network", "Train", "View")


def _title(config: RunConfig, file: Path | None) -> str:
    network = file.name if file else config.network.name
    return f"{network} on {config.data.name} – pyconv"
