"""A form for any layer, made from its settings."""

from collections.abc import Callable

from PyQt6.QtWidgets import QCheckBox, QComboBox, QFormLayout, QLineEdit, QWidget

from pyconv import layers

from ..state.inspection.outline import settings_of
from ..state.training.layer_kinds import CHOICES, setting_text, with_settings
from . import controls


def ask_for_settings(
    parent: QWidget, layer: layers.Layer, then: Callable[[layers.Layer], object]
) -> None:
    """Open the form, and call `then` with the changed layer."""
    form, readers, before = QFormLayout(), {}, {}
    for key, value in settings_of(layer).items():
        widget, readers[key] = _field(key, value)
        before[key] = readers[key]()
        widget.setAccessibleName(key)
        form.addRow(key.replace("_", " ").capitalize(), widget)

    def accept() -> None:
        if typed := {key: read() for key, read in readers.items() if read() != before[key]}:
            then(with_settings(layer, typed))

    controls.dialog(parent, f"Edit {layer.name}", form, accept)


def _field(key: str, value: object) -> tuple[QWidget, Callable[[], str]]:
    if isinstance(value, bool):
        box = QCheckBox()
        box.setChecked(value)
        return box, lambda: str(box.isChecked())
    if key in CHOICES:
        options = QComboBox()
        options.addItems(CHOICES[key])
        options.setEditable(key == "padding")
        options.setCurrentText(setting_text(value))
        return options, options.currentText
    line = QLineEdit(setting_text(value))
    return line, line.text
