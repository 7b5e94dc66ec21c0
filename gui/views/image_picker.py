"""The choice of the image that the network is shown."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from PyQt6.QtWidgets import QToolButton

from ..state.probe import Probe
from ..state.session import Session
from . import controls
from .view import View

_SHIFTS = {"left": (0, -1), "up": (-1, 0), "down": (1, 0), "right": (0, 1)}


def shift_buttons(shift: Callable[[int, int], object]) -> dict[str, QToolButton]:
    """Four arrows that call `shift(down, right)`."""
    buttons = {
        way: controls.button(
            f"Shift {way}",
            f"Move the input one pixel {way}, and watch the output move with it",
            partial(shift, *by),
            symbol=way,
        )
        for way, by in _SHIFTS.items()
    }
    for button in buttons.values():
        button.setAutoRepeat(True)
    return buttons


class ImagePicker(View):
    """Steps through the validation images, and shifts the one in view."""

    def __init__(self, session: Session) -> None:
        super().__init__(session, card=False)
        self.previous = controls.button(
            "Previous image", "The previous validation image", partial(self.turn, -1), symbol="back"
        )
        self.next = controls.button(
            "Next image", "The next validation image", partial(self.turn, 1), symbol="step"
        )
        self.shifts = shift_buttons(self._shift)
        self.setLayout(
            controls.row(
                controls.label("Image ", "title"),
                self.previous,
                self.next,
                controls.label("  shift", "muted"),
                *self.shifts.values(),
                spacing=2,
            )
        )

    def turn(self, by: int) -> None:
        """Show another image of the validation set."""
        if self.session.subject:
            run, look = self.session.subject
            index = 0 if look.probe.index is None else look.probe.index + by
            self.session.see(probe=Probe.from_set(run.plan.data.validation, index))

    def _shift(self, down: int, right: int) -> None:
        if look := self.session.look:
            shift = (look.probe.shift[0] + down, look.probe.shift[1] + right)
            self.session.see(probe=replace(look.probe, shift=shift))
