"""The main window: it lays out the views, keeps their clock, and owns the worker."""

import gc
from functools import partial

from PyQt6.QtCore import Qt, QTimer
from PyQt6.QtGui import QCloseEvent, QKeySequence
from PyQt6.QtWidgets import QApplication, QMainWindow, QMenu, QMessageBox, QTabWidget, QWidget
from pyqtgraph.util.garbage_collector import GarbageCollector

from .appearance import Appearance
from .export_menu import ExportMenu
from .state import catalogue
from .state.run import Plan
from .state.session import Session
from .views import controls
from .views.batch import BatchView
from .views.curves import CurvesView
from .views.file_dialogs import FileDialogs
from .views.kernel_lab import KernelLab
from .views.layers import LayersView
from .views.network import NetworkView
from .views.notices import Banner, JobBar
from .views.results import ResultsView
from .views.sliding_window import SlidingWindow
from .views.training_bar import TrainingBar
from .views.view import View
from .worker import Worker

_TICK_MS = 28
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
        centre = QWidget()
        centre.setLayout(controls.column(self.bar, self.banner, self.tabs, spacing=2))
        self.setCentralWidget(centre)
        self.dialogs = FileDialogs(self)
        self.exports = ExportMenu(session, self.menus["File"], self.tabs, self.dialogs)
        self.menus["File"].addSeparator()
        self._fill_menus()

        self.views = self.findChildren(View)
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

    def discard_and_close(self) -> None:
        """Close without asking."""
        self._may_close = True
        self.close()

    def _tick(self) -> None:
        session = self.session
        session.poll()
        for view in self.views:
            if view.isVisible() or view in (self.banner, self.job_bar):
                view.refresh()
        if (run := session.run) and self.windowTitle() != (title := _title(run.plan)):
            self.setWindowTitle(title)
        if session.question and not self._asking:
            self._ask()

    def _ask(self) -> None:
        buttons = QMessageBox.StandardButton
        box = QMessageBox(
            QMessageBox.Icon.Question,
            "Unsaved training",
            "This network has training that is not saved.",
            buttons.Discard | buttons.Cancel,
            self,
        )
        box.setDefaultButton(buttons.Cancel)
        box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)

        def answered() -> None:
            action, self.session.question, self._asking = self.session.question, None, False
            if action and box.standardButton(box.clickedButton()) == buttons.Discard:
                action()

        box.finished.connect(answered)
        self._asking = True
        box.open()

    def _fill_menus(self) -> None:
        session, menus, command = self.session, self.menus, controls.command
        command(menus["File"], "&Quit", self.close, "Ctrl+Q")
        command(menus["Edit"], "&Undo", session.undo, QKeySequence.StandardKey.Undo)
        for name, load in catalogue.BUILT_IN.items():
            command(menus["Data"], name, partial(session.open_built_in, load))
        self._networks = {
            ready: command(menus["Network"], ready.name, partial(session.open_ready_made, ready))
            for ready in catalogue.READY_MADE
        }
        menus["Network"].aboutToShow.connect(self._offer_networks)
        command(menus["Train"], "&Play or pause", session.toggle, "Ctrl+Space")
        command(menus["Train"], "One &batch", session.step, "Ctrl+.")
        command(menus["Train"], "&Reset", session.reset, "Ctrl+R")
        command(menus["Train"], "&Settings…", self.bar.edit_settings)

    def _offer_networks(self) -> None:
        run = self.session.run
        for ready, entry in self._networks.items():
            entry.setEnabled(run is not None and ready.fits(run.plan.data))


_MENUS = ("File", "Edit", "Data", "Network", "Train", "View")


def _title(plan: Plan) -> str:
    network = plan.network.path.name if plan.network.path else plan.network.name
    return f"{network} on {plan.data.name} – pyconv"
