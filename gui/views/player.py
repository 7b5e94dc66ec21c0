"""A window canvas with its play, step, scrub and speed controls."""

import time
from collections.abc import Iterator
from dataclasses import replace

from PyQt6.QtGui import QImage
from PyQt6.QtWidgets import QHBoxLayout

from ..drawing.icons import icon
from ..state.inspection.playhead import Playhead
from ..state.inspection.scene import Scene
from ..state.session import Session
from . import controls
from .view import SessionView
from .window_canvas import WindowCanvas

_SPEEDS = 20


class Player(SessionView):
    """The base of the views that slide a window. A subclass lays out `transport` and `canvas`."""

    def __init__(self, session: Session, playhead: Playhead) -> None:
        super().__init__(session)
        self.playhead = playhead
        self.canvas = WindowCanvas(playhead)
        self.play = controls.button(
            "Slide", "Play or pause the window", playhead.toggle, symbol="pause"
        )
        self.back = controls.button(
            "Previous cell", "One cell back", lambda: self._move(-1), symbol="back"
        )
        self.forward = controls.button(
            "Next cell", "One cell on", lambda: self._move(1), symbol="step"
        )
        self.scrub = controls.slider("Position", "Drag the window along", 1, playhead.seek)
        self.speed = controls.slider(
            "Speed", "From one cell a second to one map a second", _SPEEDS, self._set_speed
        )
        self.speed.setMaximumWidth(70)
        controls.show_value(self.speed, round(playhead.pace * _SPEEDS))
        self._clock = time.perf_counter()

    def transport(self) -> QHBoxLayout:
        """The controls, in a row."""
        speed = controls.label(" speed", "muted")
        return controls.row(self.back, self.play, self.forward, self.scrub, speed, self.speed)

    def present(self, scene: Scene) -> None:
        """Show another scene."""
        self.canvas.scene = scene
        self.playhead.resize(*scene.output.shape)
        self.canvas.update()

    def refresh(self) -> None:
        """Move the window on."""
        now, playhead = time.perf_counter(), self.playhead
        playhead.advance(min(now - self._clock, 0.2))
        self._clock = now
        if self.changed(
            "cell", playhead.index, playhead.uncovered, playhead.count, playhead.playing
        ):
            controls.show_value(self.scrub, playhead.index, playhead.count - 1)
            self.canvas.update()
        if self.changed("playing", playhead.playing):
            self.play.setIcon(icon("pause" if playhead.playing else "play"))

    def animation_frames(self, maximum: int) -> Iterator[QImage]:
        """The window's trip over the present scene, in at most `maximum` pictures.

        Each takes a few milliseconds, so draw them between ticks, not all at once.
        """
        playhead = replace(self.playhead, playing=True, pinned=False, hover=None)
        canvas = WindowCanvas(playhead)
        canvas.scene = self.canvas.scene
        canvas.resize(self.canvas.size())
        count = min(maximum, playhead.count)
        for picture in range(count):
            playhead.place = round(picture * (playhead.count - 1) / max(count - 1, 1))
            yield canvas.grab().toImage()

    def _move(self, cells: int) -> None:
        self.playhead.seek(self.playhead.index + cells)

    def _set_speed(self, value: int) -> None:
        self.playhead.pace = value / _SPEEDS
