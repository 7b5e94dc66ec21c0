"""The settings of the kernel lab."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

import numpy as np
from PyQt6.QtWidgets import QCheckBox, QFrame, QGridLayout, QMenu

from ..state.kernel_lab import lessons, matrix_text
from ..state.kernel_lab.experiment import (
    AVERAGE,
    CONVOLUTION,
    MAX,
    MAX_KERNEL_SIDE,
    OPERATIONS,
    PADDINGS,
    Experiment,
    Floats,
    resized,
)
from . import controls
from .image_picker import shift_buttons
from .matrix_box import MatrixBox


class LabForm(QFrame):
    """Calls `edited` whenever the user changes anything."""

    def __init__(self, edited: Callable[[], object]) -> None:
        super().__init__()
        self.setObjectName("card")
        self._edited = edited
        self.lesson = controls.choice(
            "Lesson", "A ready example", lessons.LESSONS, self.load_lesson
        )
        self.image, self.kernel = MatrixBox("Input", edited), MatrixBox("Kernel", edited)
        self.inputs, self.kernels = QMenu(self), QMenu(self)
        for name, make in lessons.INPUTS.items():
            controls.command(self.inputs, name, partial(self._put, self.image, make))
        for name, text in lessons.KERNELS.items():
            controls.command(self.kernels, name, partial(self._pick_kernel, text))
        self.shifts = shift_buttons(self._shift)

        spin = controls.spin
        self.operation = controls.choice("Operation", "What the window does", OPERATIONS, edited)
        self.side = spin("Size", "The window’s side", 1, MAX_KERNEL_SIDE, self._resize)
        self.stride = spin("Stride", "How far the window moves each time", 1, 5, edited)
        self.padding = controls.choice(
            "Padding",
            "The border round the input. Same keeps the size; full lets the window "
            "start with one cell on the input.",
            PADDINGS,
            edited,
        )
        self.dilation = spin("Dilation", "The distance between the kernel’s cells", 1, 4, edited)
        self.layers = spin("Layers", "Apply it this many times in a row", 1, 5, edited)
        self.flip, self.reads = QCheckBox("Flip kernel"), QCheckBox("Count reads")
        self.flip.setToolTip(
            controls.tip("True convolution turns the kernel round; a layer does not")
        )
        self.reads.setToolTip(controls.tip("Show how many windows read each input cell"))
        self.flip.clicked.connect(lambda _: edited())

        grid = QGridLayout()
        grid.addWidget(controls.label("Operation", "muted"), 0, 0)
        grid.addWidget(self.operation, 0, 1, 1, 3)
        for place, box in enumerate(
            (self.side, self.stride, self.padding, self.dilation, self.layers)
        ):
            grid.addWidget(
                controls.label(box.accessibleName(), "muted"), 1 + place // 2, place % 2 * 2
            )
            grid.addWidget(box, 1 + place // 2, place % 2 * 2 + 1)
        grid.addWidget(self.flip, 4, 0, 1, 2)
        grid.addWidget(self.reads, 4, 2, 1, 2)
        inputs = controls.button("Examples ▾", "Ready inputs", self.inputs)
        kernels = controls.button("Presets ▾", "Well-known kernels", self.kernels)
        layout = controls.column(
            controls.label("Lesson", "title"),
            self.lesson,
            controls.row(
                controls.label("Input", "title"), None, *self.shifts.values(), inputs, spacing=1
            ),
            self.image,
            controls.row(controls.label("Kernel", "title"), None, kernels),
            self.kernel,
            grid,
            spacing=6,
            margin=10,
        )
        layout.setStretchFactor(self.image, 3)
        layout.setStretchFactor(self.kernel, 2)
        self.setLayout(layout)
        self.lessons_loaded = 0

    def experiment(self) -> Experiment:
        """What the form says; a ValueError says what is wrong with it."""
        experiment = Experiment(
            self.image.values(),
            self.kernel.values(),
            self.operation.currentText(),
            self.stride.value(),
            self.padding.currentText(),
            self.dilation.value(),
            self.flip.isChecked(),
            self.layers.value(),
        )
        controls.show_value(self.side, max(experiment.kernel.shape[:2]))
        for widget in (self.kernel, self.dilation, self.flip):
            widget.setEnabled(not experiment.pools)
        return experiment

    def load_lesson(self) -> None:
        """Fill the form with the chosen lesson."""
        experiment = lessons.LESSONS[self.lesson.currentText()].make()
        self.image.show_values(experiment.image)
        self.kernel.show_values(experiment.kernel)
        self.operation.setCurrentText(experiment.operation)
        self.padding.setCurrentText(experiment.padding)
        self.flip.setChecked(experiment.flip)
        controls.show_value(self.stride, experiment.stride)
        controls.show_value(self.dilation, experiment.dilation)
        controls.show_value(self.layers, experiment.depth)
        self.lessons_loaded += 1
        self._edited()

    def _put(self, box: MatrixBox, make: Callable[[], Floats]) -> None:
        with suppress(ValueError):  # there is no matrix to change, which `edited` reports
            box.show_values(make())
        self._edited()

    def _pick_kernel(self, text: str) -> None:
        if self.operation.currentText() in (MAX, AVERAGE):
            self.operation.setCurrentText(CONVOLUTION)
        self._put(self.kernel, lambda: matrix_text.parse(text))

    def _resize(self) -> None:
        self._put(self.kernel, lambda: resized(self.kernel.values(), self.side.value()))

    def _shift(self, down: int, right: int) -> None:
        self._put(self.image, lambda: np.roll(self.image.values(), (down, right), (0, 1)))
