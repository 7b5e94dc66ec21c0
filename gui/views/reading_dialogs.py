"""The form for how data is read, and the questions about data and imported models."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from PyQt6.QtWidgets import (
    QButtonGroup,
    QComboBox,
    QFormLayout,
    QLineEdit,
    QRadioButton,
    QScrollArea,
    QWidget,
)

from pyconv.formats.answers import Answers

from ..state.files import reading_fields as fields
from ..state.files.request import DataQuestion, ModelQuestion, Request
from . import controls
from .file_dialogs import FileDialogs

Opener = Callable[[Request], object]

_WIDTH = 40  # em
_LONGEST_CHOICE = 90  # letters
_MAX_CHOICES = 14  # more of them scroll
_TASKS = {
    "Automatic": None,
    "Classes: one for each image": "classes",
    "Tags: any number for each image": "tags",
    "Numbers: quantities to estimate": "numbers",
    "Masks: a class for each pixel": "masks",
}
_SCALES = {
    "0 to 255, as the files store them": "0-255",
    "0 to 1": "0-1",
    "−1 to 1": "-1-1",
    "ImageNet’s mean and deviation": "imagenet",
}
_OUTPUT_NAMES = "Output names"
_NAMES = "With commas between them, or a text file with one on each line"
# option: its choices or an example, and its tooltip
_READING: dict[str, tuple[dict[str, Any] | str, str]] = {
    "task": (_TASKS, "What there is to learn"),
    "images": ("a sub-folder, or a pattern: *_sat.jpg", "A leading ! takes all but the pattern"),
    "masks": ("a sub-folder, or a pattern: *_mask.png", "Which files are the images’ masks"),
    "label_column": ("a table’s titles: width, height", "“folder” takes the class folders instead"),
    "group_column": ("a table’s title: patient", "Equal values stay on one side of every split"),
    "group": (
        "a regular expression for paths: patient[0-9]+",
        "Files in whose paths it finds the same text stay on one side of every split",
    ),
    "binary": (
        {"Automatic": None, **{words: value for value, words in fields.BINARY.items()}},
        "Whether every mask value but the background is one class",
    ),
    "ignore": (
        "mask values to leave out: 255, #e0e0c0, or none",
        "They are neither trained on nor scored. “none” makes every value a class.",
    ),
    "classes": ("for the mask values, from the lowest", _NAMES),
}


class _Form(QFormLayout):
    """Rows that give options. One that is left as it was gives the very value that it was given."""

    def __init__(self) -> None:
        super().__init__()
        self.setFieldGrowthPolicy(self.FieldGrowthPolicy.AllNonFixedFieldsGrow)

    def choice(
        self, title: str, hint: str, choices: dict[str, Any], value: Any
    ) -> Callable[[], Any]:
        box = controls.choice(title, hint, choices)
        box.setCurrentIndex(list(choices.values()).index(value))
        self.addRow(title, box)
        return lambda: choices[box.currentText()]

    def text(self, name: str, title: str, example: str, hint: str, value: Any) -> Callable[[], Any]:
        box = QLineEdit()
        box.setMaxLength(1 << 24)  # ImageNet's names come close to Qt's own limit
        box.setText(shown := fields.text_of(value))
        box.setAccessibleName(title)
        box.setPlaceholderText(example)
        box.setToolTip(controls.tip(hint))
        row = controls.row(box)
        if name == "classes":
            row.addWidget(controls.button("File…", "Take them from a file", lambda: _browse(box)))
        self.addRow(title, row)
        return lambda: value if box.text() == shown else fields.value_of(name, box.text())

    def model(self, told: Answers) -> Callable[[], Answers]:
        """The rows about an imported model. No scale is proposed, as a guess would look right."""
        hint = "How pixels were scaled in its training. Or type MEAN:STD, for values of 0 to 255."
        scale = controls.choice(fields.TITLES["pixels"], hint, _SCALES)
        scale.setLineEdit(typed := QLineEdit())
        scale.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
        scale.setCompleter(None)
        scale.setCurrentIndex(-1)
        typed.setPlaceholderText("choose one, or type MEAN:STD")
        typed.setText(next((w for w, name in _SCALES.items() if name == told.pixels), told.pixels))
        self.addRow(scale.accessibleName(), scale)
        task = self.choice("Outputs", "What its last layer gives", _TASKS, told.task)
        names = self.text("classes", _OUTPUT_NAMES, "in order: ants, bees", _NAMES, told.classes)

        def answers() -> Answers:
            if not (text := typed.text().strip()):
                raise ValueError("Choose the pixel scale. The model’s source usually names it.")
            return Answers(_SCALES.get(text, text), names(), task())

        return answers

    def remark(self, text: str, style: str = "muted") -> None:
        self.addRow(controls.label(text, style, wrap=True))


def _browse(box: QLineEdit) -> None:
    FileDialogs(box).open_file("Names", "Text (*.txt *.names)", lambda path: box.setText(str(path)))


def _open(parent: QWidget, title: str, form: _Form, accept: Callable[[], object]) -> None:
    controls.dialog(parent, title, form, accept, width=_WIDTH)


def ask_for_reading(parent: QWidget, request: Request, then: Opener) -> None:
    """Every option of reading, filled in from the request, and what was said of its model."""
    form, options = _Form(), {}
    if isinstance(request.source, Path):
        form.remark(request.source.name, "title")
        form.remark("What you leave empty follows from the files.")
        for name, (kind, hint) in _READING.items():
            title, value = fields.TITLES[name], request.reading.get(name)
            if isinstance(kind, str):
                options[name] = form.text(name, title, kind, hint, value)
            else:
                options[name] = form.choice(title, hint, kind, value)
    white = controls.spin("White", "In 16-bit files: 4095 for 12 bits, or 65535", 0, 65535)
    white.setSpecialValueText("Automatic")
    white.setValue(request.white or 0)
    if request.model and options:  # a new network finds it in the data
        form.addRow(white.accessibleName(), white)
    answers = None
    if request.model and request.told.pixels:
        form.remark(request.model.name, "title")
        answers = form.model(request.told)
    start = f"{request.model.name} as it was saved" if request.model else "a new network"
    form.remark(f"OK loads the data afresh, for {start}.")

    def accept() -> None:
        reading = fields.checked({name: value() for name, value in options.items()})
        told = answers() if answers else request.told
        then(replace(request, reading=reading, told=told, white=white.value() or None))

    _open(parent, "How the data is read", form, accept)


def ask_about_model(parent: QWidget, question: ModelQuestion, then: Opener) -> None:
    """The pixel scale and the outputs' names, which the model's file does not hold."""
    form, request = _Form(), question.request
    assert request.model is not None
    form.remark(f"{request.model.name} does not say how it takes pixels.", "title")
    form.remark("On another scale, its answers would be wrong. You are asked only once.")
    answers = form.model(request.told)
    outputs = f"its {question.outputs:,} outputs" if question.outputs > 1 else "its output"
    lone = " For two classes, name both: it stands for the second." * (question.outputs == 1)
    form.remark(f"Name {outputs} to score it.{lone} To train it on other classes, give no names.")
    if problem := str(question):
        form.remark(
            fields.reworded(problem).replace(fields.TITLES["classes"], _OUTPUT_NAMES), "problem"
        )
    _open(parent, "About this model", form, lambda: then(replace(request, told=answers())))


def ask_about_data(parent: QWidget, question: DataQuestion, then: Opener) -> None:
    """One of the readings that fit the data. None is chosen beforehand."""
    form, request = _Form(), question.request
    source = Path(request.source or "")
    text = str(question).replace(repr(str(source)), repr(source.name))
    form.remark(fields.reworded(text), "title")
    group, rows = QButtonGroup(form), controls.column(spacing=8, margin=0)
    for place, words in enumerate([*(words for words, _ in question.choices), "Something else…"]):
        short = words if len(words) <= _LONGEST_CHOICE else f"{words[: _LONGEST_CHOICE - 1]}…"
        button = QRadioButton(controls.literal(short))
        button.setAccessibleName(words)
        button.setToolTip(controls.tip(words) if short != words else "")
        group.addButton(button, place)
        rows.addWidget(button)
    if rows.count() > _MAX_CHOICES:
        area = QScrollArea()
        area.setWidget(controls.panel(rows))
        form.addRow(area)
    else:
        form.addRow(rows)

    def accept() -> None:
        if (place := group.checkedId()) < 0:
            raise ValueError("Choose one of these.")
        if place < len(question.choices):
            then(question.choices[place][1])
        else:
            ask_for_reading(parent, request, then)

    _open(parent, f"A question about {source.name}", form, accept)
