"""Play, pause, step and reset, the pace, the learning rate, and how far training has come."""

import math
from dataclasses import replace
from functools import partial

from PyQt6.QtCore import Qt
from PyQt6.QtWidgets import QComboBox, QFormLayout, QLineEdit, QMenu

from ..drawing.icons import icon
from ..drawing.numbers import number, percent
from ..state import train_actions
from ..state.session import PACES, Session
from ..state.training.config import OPTIMIZERS
from ..state.training.run import TrainingRun
from . import controls
from .view import SessionView

_RATES = ("0.0001", "0.0003", "0.001", "0.003", "0.01", "0.03", "0.1", "1", "10", "100")
_NAME_LENGTH = 18


class TrainingBar(SessionView):
    """The strip along the top of the window."""

    def __init__(self, session: Session, data: QMenu, networks: QMenu) -> None:
        super().__init__(session, card=False)
        self.data = controls.button("Data ▾", "Choose what to train on", data)
        self.network = controls.button("Network ▾", "Choose a ready-made network", networks)
        self.play = controls.button(
            "Train",
            "Play or pause (Ctrl+Space)",
            partial(train_actions.toggle, session),
            symbol="play",
        )
        self.step = controls.button(
            "Step", "Train one batch (Ctrl+.)", partial(train_actions.step, session), symbol="step"
        )
        self.reset = controls.button(
            "Reset",
            "Start again from untrained weights (Ctrl+R)",
            partial(train_actions.reset, session),
            symbol="reset",
        )
        self.pace = controls.slider("Pace", "Batches a second", len(PACES) - 1, self._set_pace)
        self.pace.setFixedWidth(90)
        self.pace_text = controls.label(style="muted")
        self.rate = controls.choice(
            "Learning rate", "How far each batch moves the weights. Pick or type one.", _RATES
        )
        self.rate.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
        self.rate.activated.connect(self._set_rate)
        self._typed_rate = QLineEdit()
        self.rate.setLineEdit(self._typed_rate)
        self.rate.setCompleter(None)
        self._typed_rate.editingFinished.connect(self._finish_typing)
        self.settings = controls.button(
            "Settings…", "Epochs, batch size, optimizer and number of images", self.edit_settings
        )
        self.status = controls.label(style="title", shrink=True)
        self.status.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self.setLayout(
            controls.row(
                *(self.data, self.network, self.play, self.step, self.reset),
                *(controls.label(" pace", "muted"), self.pace, self.pace_text),
                *(controls.label(" learning rate", "muted"), self.rate, self.settings, self.status),
                spacing=5,
            )
        )

    def refresh(self) -> None:
        """Show the run's state."""
        session, run = self.session, self.session.run
        if self.changed("pace", session.pace, self.font()):
            controls.show_value(self.pace, PACES.index(session.pace))
            self.pace_text.setText(f"{session.pace}/s" if session.pace else "full")
            self.pace_text.setMinimumWidth(self.fontMetrics().horizontalAdvance("100/s"))
        if run is None:
            return
        if self.changed("config", run):
            self.data.setText(f"Data: {_short(run.config.data.name)} ▾")
            self.network.setText(f"Network: {_short(run.config.network.name)} ▾")
        if self.changed("playing", run.playing):
            self.play.setIcon(icon("pause" if run.playing else "play"))
        if self.changed("rate", session.learning_rate):
            self.rate.setCurrentText(f"{session.learning_rate:g}")
        if self.changed("status", text := _status(run), self.status.width(), self.font()):
            fits = self.status.fontMetrics().horizontalAdvance(text) < self.status.width()
            self.status.setText(text if fits else text.replace("validation ", ""))

    def edit_settings(self) -> None:
        """Ask for the settings that need a new run."""
        if (run := self.session.run) is None:
            return
        old, images = run.config.settings, len(run.config.data.train)
        epochs = controls.spin("Epochs", "Passes over the data before it pauses", 1, 100_000)
        batch = controls.spin("Batch size", "Images in each update", 1, 4096)
        limit = controls.spin("Training images", "Use few to watch it overfit", 1, images)
        optimizer = controls.choice(
            "Optimizer", "The rule that turns gradients into updates", OPTIMIZERS
        )
        epochs.setValue(old.epochs)
        batch.setValue(old.batch_size)
        limit.setValue(old.limit or images)
        limit.setSuffix(f" of {images}")
        optimizer.setCurrentText(run.optimizer)
        form = QFormLayout()
        for widget in (epochs, batch, optimizer, limit):
            form.addRow(widget.accessibleName(), widget)
        form.addRow(controls.label("Training goes on from the present weights.", "muted"))

        def accept() -> None:
            train_actions.configure(
                self.session,
                replace(
                    old,
                    epochs=epochs.value(),
                    batch_size=batch.value(),
                    optimizer=optimizer.currentText(),
                    limit=limit.value() if limit.value() < images else None,
                ),
            )

        controls.dialog(self, "Training settings", form, accept)

    def _set_pace(self, value: int) -> None:
        self.session.pace = PACES[value]

    def _finish_typing(self) -> None:
        if self._typed_rate.isModified():
            self._set_rate()

    def _set_rate(self) -> None:
        text = self.rate.currentText()
        try:
            rate = float(text.replace(",", "."))
        except ValueError:
            rate = math.nan
        if not 0 < rate < 1e30:
            self.session.tell(f"The learning rate “{text}” is not a positive number, like 0.001.")
            self.rate.setCurrentText(f"{self.session.learning_rate:g}")
        elif text != f"{self.session.learning_rate:g}":
            train_actions.set_learning_rate(self.session, rate)


def _short(name: str) -> str:
    return controls.literal(name if len(name) <= _NAME_LENGTH else f"{name[: _NAME_LENGTH - 1]}…")


def _status(run: TrainingRun) -> str:
    if run.progress is None:
        return "not trained yet" if run.step == 0 and not run.config.network.learned else "ready"
    text = f"epoch {run.progress.epoch}/{run.progress.epochs}"
    logs = run.curve.epochs[-1].logs if run.curve.epochs else {}
    if "val_iou" in logs:
        return f"{text} · validation IoU {logs['val_iou']:.2f}"
    if "val_auc" in logs:
        return f"{text} · validation AUC {number(logs['val_auc'], 2)}"
    if "val_r2" in logs:  # a mean of errors in different units would say nothing
        error = f"MAE {number(logs['val_mae'], 2)}, " * (run.model.output.dims[-1] == 1)
        return f"{text} · validation {error}R² {number(logs['val_r2'], 2)}"
    if "val_accuracy" in logs:
        return f"{text} · validation {percent(logs['val_accuracy'])}"
    return f"{text} · validation loss {number(logs['val_loss'])}" if "val_loss" in logs else text
