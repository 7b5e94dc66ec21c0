"""The File menu's exports: pictures, the animation, tables, the script and ONNX."""

import threading
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from PyQt6.QtCore import QTimer
from PyQt6.QtGui import QImage
from PyQt6.QtWidgets import QMenu, QTabWidget, QWidget

from pyconv.support.atomic import written_atomically

from .drawing import figures
from .drawing.portable_svg import portable
from .state.files import tables
from .state.files.script import script_of
from .state.jobs import BackgroundJob
from .state.session import Session
from .views import controls
from .views.file_dialogs import FileDialogs
from .views.player import Player
from .views.view import SessionView

_PICTURES = {"png": "PNG picture", "svg": "SVG drawing"}
_MAX_FRAMES = 120
_ANIMATION_BYTES = 400 << 20


class ExportMenu:
    """Adds the entries. Each asks for a name, writes in the background, and says when it has."""

    def __init__(self, session: Session, menu: QMenu, tabs: QTabWidget, ask: FileDialogs) -> None:
        self._session, self._tabs, self._ask = session, tabs, ask
        self.pictures = QMenu("Export &picture", menu)
        self.pictures.aboutToShow.connect(self._offer_pictures)
        menu.addMenu(self.pictures)
        self._animation = controls.command(
            menu, "Export &animation as GIF…", self._export_write_animation
        )
        self._of_run = [
            controls.command(menu, "Export &curves as CSV…", self._export_curves),
            controls.command(menu, "Export Python sc&ript…", self._export_script),
            controls.command(menu, "Export ONN&X…", self._export_onnx),
        ]
        menu.aboutToShow.connect(self._offer)

    def _views(self) -> Iterable[SessionView]:
        return (view for view in self._tabs.findChildren(SessionView) if view.isVisible())

    def _player(self) -> Player | None:
        players = (view for view in self._views() if isinstance(view, Player))
        return next((player for player in players if player.canvas.scene), None)

    def _offer(self) -> None:
        self._animation.setEnabled(self._player() is not None)
        for entry in self._of_run:
            entry.setEnabled(self._session.run is not None)

    def _offer_pictures(self) -> None:
        self.pictures.clear()
        found = {title: each for view in self._views() for title, each in view.figures().items()}
        if page := self._tabs.currentWidget():
            found["The whole tab"] = page
        for title, widget in found.items():
            controls.command(self.pictures, f"{title}…", partial(self._export, title, widget))

    def _start(self, path: Path, write: Callable[[BackgroundJob], object]) -> BackgroundJob:
        session = self._session
        return session.jobs.start(
            f"Writing {path.name}", write, lambda _: session.tell(f"Wrote {path}.", problem=False)
        )

    def _export(self, title: str, widget: QWidget) -> None:
        def write(path: Path) -> None:
            if path.suffix.lower() == ".svg":
                drawing, family = figures.svg(widget, title), widget.fontInfo().family()
                self._start(path, lambda job: _write(path, portable(drawing, family)))
            elif path.suffix.lower() == ".png":
                image = figures.picture(widget)
                self._start(path, lambda job: _write(path, figures.png(image)))
            else:
                self._session.tell(f"{path.name} ends in neither .png nor .svg. Choose one.")

        self._ask.save(f"Export: {title}", title, _PICTURES, write)

    def _export_write_animation(self) -> None:
        if player := self._player():
            kinds = {"gif": "GIF animation"}
            self._ask.save(
                "Export animation", "window", kinds, partial(self._write_animation, player)
            )

    def _write_animation(self, player: Player, path: Path) -> None:
        """Only this thread may draw, so it draws a frame between ticks; the job waits for them."""
        size = player.canvas.size() * player.canvas.devicePixelRatio()
        maximum = max(2, min(_MAX_FRAMES, _ANIMATION_BYTES // (4 * size.width() * size.height())))
        count, pending = min(maximum, player.playhead.count), player.animation_frames(maximum)
        drawn = threading.Event()
        frames: list[QImage] = []

        def write(job: BackgroundJob) -> None:
            while not drawn.wait(0.05):
                job.report(len(frames), 2 * count)
            _write(
                path, figures.gif(frames, lambda done, total: job.report(total + done, 2 * total))
            )

        def draw() -> None:
            frame = None if job.cancelled else next(pending, None)
            if frame is not None:
                frames.append(frame)
                return
            clock.stop()
            clock.deleteLater()
            drawn.set()

        job, clock = self._start(path, write), QTimer(player)
        clock.timeout.connect(draw)
        clock.start(1)

    def _export_curves(self) -> None:
        def write(path: Path) -> None:
            if run := self._session.run:
                rows = tables.curve_rows((*self._session.earlier, run.curve))
                self._start(path, lambda job: tables.write_csv(path, rows))

        self._ask.save("Export curves", "curves", {"csv": "CSV table"}, write)

    def _export_script(self) -> None:
        def write(path: Path) -> None:
            if run := self._session.run:
                step = run.step if self._session.rewound is None else self._session.rewound
                self._start(path, lambda job: _write(path, script_of(run, step).encode()))

        self._ask.save("Export Python script", "train", {"py": "Python script"}, write)

    def _export_onnx(self) -> None:
        def write(path: Path) -> None:
            self._session.with_model(
                f"Writing {path.name}",
                lambda model, job: model.export(path),
                lambda _: self._session.tell(f"Wrote {path}.", problem=False),
            )

        if run := self._session.run:
            self._ask.save("Export ONNX", run.config.data.name, {"onnx": "ONNX model"}, write)


def _write(path: Path, content: bytes) -> None:
    with written_atomically(path) as stream:
        stream.write(content)
