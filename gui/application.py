"""Qt's event loop around the main window."""

import gc
import signal
import sys
import traceback
from types import TracebackType

from PyQt6.QtCore import QTimer
from PyQt6.QtWidgets import QApplication

from .state.session import Session
from .window import MainWindow

# The worker needs the GIL for a moment between batches. At Python's usual 5 ms, waiting for it
# behind a paint would take longer than a small network's batch.
_SWITCH_SECONDS = 0.0005


def start(session: Session) -> tuple[QApplication, MainWindow]:
    """Show the window. An error that nothing handles is shown in it, and ends nothing."""
    app = QApplication(["pyconv"])
    app.setStyle("Fusion")
    window = MainWindow(app, session)

    def show(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        traceback.print_exception(kind, error, trace)
        session.tell(f"pyconv hit an error of its own: {kind.__name__}: {error}")

    def close(*_: object) -> None:
        QTimer.singleShot(0, window.discard_and_close)

    sys.excepthook = show
    sys.setswitchinterval(_SWITCH_SECONDS)
    # Only a running event loop can close the window.
    QTimer.singleShot(0, lambda: signal.signal(signal.SIGINT, close))
    window.show()
    gc.freeze()  # keeps the collector's full passes short
    return app, window


def run(session: Session) -> int:
    """Show the window until it closes."""
    app, _window = start(session)
    return app.exec()
