"""Measure the app against its targets. It takes about a minute, and needs a display.

Without one, use `xvfb-run -a -s "-screen 0 1280x720x24"`. No other benchmark imports the app.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from PyQt6.QtCore import QEvent, QEventLoop, QObject, Qt, QTimer

import pyconv
from pyconv_gui import application
from pyconv_gui.state import open_actions, train_actions
from pyconv_gui.state.inspection.frame import Mode
from pyconv_gui.state.session import Session
from pyconv_gui.state.training import catalogue
from pyconv_gui.window import MainWindow

from ..harness.machine import resident_megabytes
from ..harness.options import PYCONV, Options
from ..harness.process import BenchmarkError
from ..harness.results import Result, Row, Target
from ..harness.timing import time_call

# The real command, which leaves as soon as it has drawn the maps of a network.
_FIRST_FRAME = """
import os
from pyconv_gui.command import main
from pyconv_gui.views.network_canvas import NetworkCanvas

def paint(canvas, event, paint=NetworkCanvas.paintEvent):
    paint(canvas, event)
    if canvas.frame:
        os._exit(0)

NetworkCanvas.paintEvent = paint
main([])
"""
_ROUNDS, _ROUND_SECONDS, _MEMORY_SECONDS = 3, 2.5, 20


class Watch(QObject):
    """Runs the event loop, counts new pictures of the network, and times the longest pause."""

    def __init__(self, window: MainWindow) -> None:
        super().__init__()
        self.window, self.session = window, window.session
        self.frames, self.longest_pause = 0, 0.0
        self._last_frame: object = None
        window.network.canvas.installEventFilter(self)

    def eventFilter(self, watched: QObject | None, event: QEvent | None) -> bool:  # noqa: N802
        """Count a paint if it shows newer weights than the last."""
        frame = self.window.network.canvas.frame
        if event and event.type() == QEvent.Type.Paint and frame is not self._last_frame:
            self.frames, self._last_frame = self.frames + 1, frame
        return False

    @property
    def run(self) -> Any:
        """The session's run."""
        assert self.session.run
        return self.session.run

    def until(self, done: Callable[[], bool]) -> None:
        """Let the app run until `done`."""
        loop, pulse, last = QEventLoop(), QTimer(), time.perf_counter()

        def beat() -> None:
            nonlocal last
            now = time.perf_counter()
            self.longest_pause, last = max(self.longest_pause, now - last), now
            if done():
                loop.quit()

        pulse.setTimerType(Qt.TimerType.PreciseTimer)
        pulse.timeout.connect(beat)
        pulse.start(10)
        loop.exec()
        pulse.stop()

    def wait(self, seconds: float) -> None:
        """Let the app run for a while."""
        end = time.perf_counter() + seconds
        self.until(lambda: time.perf_counter() >= end)

    def do(self, action: Callable[[], object]) -> None:
        """Act from inside the event loop, as a click does, and wait until the result is drawn."""
        QTimer.singleShot(0, action)
        self.wait(0.03)
        self.until(lambda: self.session.settled)
        self.wait(0.1)

    def open_endless(self, load: Callable[[], catalogue.Data]) -> None:
        """Open built-in data, paused, at full pace and with more epochs than will ever pass."""
        self.session.untouched, self.session.pace = True, None
        self.do(lambda: open_actions.open_data(self.session, "", lambda job: load()))
        self.do(
            lambda: train_actions.configure(
                self.session, replace(self.run.config.settings, epochs=100_000)
            )
        )


def first_frame() -> float:
    """Seconds from starting the process to the first picture of the network."""
    command = partial(subprocess.run, [sys.executable, "-c", _FIRST_FRAME], check=True, timeout=60)
    return statistics.median(time_call(command) for _ in range(_ROUNDS))


def training_rgb60(watch: Watch) -> tuple[float, float]:
    """Frames a second at full pace, and the share of `fit`'s throughput, in alternating rounds."""
    watch.open_endless(catalogue.two_shapes)
    run = watch.run
    model, data = run.plan.initial_model(), run.plan.data
    arguments = {**run.config.settings.fit_arguments(data), "verbose": 0}
    model.fit(data.train, **{**arguments, "epochs": 1})
    rates, shares = [], []
    for _ in range(_ROUNDS):
        run.playing = True
        watch.wait(0.3)
        start, step, watch.frames = time.perf_counter(), run.step, 0
        watch.wait(_ROUND_SECONDS)
        seconds = time.perf_counter() - start
        in_app = (run.step - step) / seconds
        rates.append(watch.frames / seconds)
        watch.do(run.pause)
        start, step = time.perf_counter(), model.step
        model.fit(data.train, **{**arguments, "epochs": 5})
        shares.append(in_app / ((model.step - step) / (time.perf_counter() - start)))
    return statistics.median(rates), statistics.median(shares)


def memory_growth(watch: Watch) -> tuple[float, int]:
    """Megabytes gained in the second half of a long run, and the batches in that half."""
    watch.open_endless(catalogue.digits)
    watch.run.playing = True
    marks = []
    for _ in range(2):
        step, peak = watch.run.step, 0.0
        for _ in range(_MEMORY_SECONDS):
            watch.wait(0.5)
            peak = max(peak, resident_megabytes())
        marks.append(peak)
    return marks[1] - marks[0], watch.run.step - step


def exploring_vgg16(watch: Watch) -> None:
    """Open VGG-16 at 224×224, look at it in every way, and train a batch."""
    session, canvas = watch.session, watch.window.network.canvas
    data = catalogue.Data.of("shapes", pyconv.data.shapes(10, size=224), "")
    network = catalogue.ModelSource("VGG-16", lambda: pyconv.models.vgg16((224, 224, 3), 3), "")
    session.untouched = True
    watch.do(lambda: open_actions.open_run(session, "Opening", lambda job: (data, network)))
    assert session.frame
    names = list(session.frame.outline.nodes)
    for name in (names[2], names[3], names[-8], names[-2]):
        watch.do(lambda name=name: session.see(layer=name))  # type: ignore[misc]
        if name != names[-2]:
            watch.do(lambda name=name: setattr(canvas, "opened", name))  # type: ignore[misc]
    canvas.opened = None
    for mode in reversed(Mode):
        watch.do(lambda mode=mode: session.see(mode=mode))  # type: ignore[misc]
    watch.do(lambda: train_actions.step(session))


def app(options: Options) -> Iterator[Result]:
    """Give each figure beside its target."""
    if not any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"))):
        raise BenchmarkError("It needs a display. Without one, run it under xvfb-run.")
    # A folder of its own, so that it neither uses nor changes the user's layout.
    with tempfile.TemporaryDirectory() as folder:
        rows = PYCONV.with_variables(XDG_CONFIG_HOME=folder).run(_measure)
    yield Result("app", "The app", rows)


def _measure() -> list[Row]:
    start = first_frame()
    _app, window = application.start(Session())
    watch = Watch(window)
    watch.wait(0.5)
    watch.longest_pause = 0
    rate, share = training_rgb60(watch)
    pause, watch.longest_pause = watch.longest_pause, 0
    growth, batches = memory_growth(watch)
    watch.longest_pause = 0
    exploring_vgg16(watch)
    deep = watch.longest_pause
    window.discard_and_close()
    figures = (
        ("First frame, s", start, "at most 1.5", start <= 1.5),
        ("New frames a second while rgb60 trains at full pace", rate, "at least 30", rate >= 30),
        ("Throughput, % of fit's", 100 * share, "at least 60", share >= 0.6),
        ("Longest pause with rgb60, ms", 1e3 * pause, "at most 100", pause <= 0.1),
        ("Longest pause with VGG-16, ms", 1e3 * deep, "at most 100", deep <= 0.1),
        (f"Growth of peak memory over {batches:,} batches, MB", growth, "under 20", growth < 20),
    )
    return [
        Row(name, {"measured": value}, target=Target(text, met))
        for name, value, text, met in figures
    ]
