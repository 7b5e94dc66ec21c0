"""Labels and answers in a few words, whatever the task."""

from collections.abc import Iterable, Sequence

from ..state.inspection.frame import Frame
from .numbers import number, percent


def tags_text(names: Sequence[str], values: Iterable[float]) -> str:
    """The tags whose labels or probabilities say yes."""
    found = [name for name, value in zip(names, values, strict=False) if value > 0.5]
    return ", ".join(found) or "no tags"


def row_text(names: Sequence[str], values: Iterable[float], task: str) -> str:
    """One image's tags, or its numbers by name."""
    if task == "tags":
        return tags_text(names, values)
    return ", ".join(
        f"{name} {number(float(x), 2)}" for name, x in zip(names, values, strict=False)
    )


def caption_of(frame: Frame) -> str:
    """What the image in view is."""
    probe, data = frame.probe, frame.run.config.data
    if probe.label is not None and data.task in ("tags", "numbers"):
        return row_text(data.class_names, probe.label.ravel(), data.task)
    if probe.label is not None and (void := (probe.label == data.train.ignore_class).mean()):
        return f"{void:.0%} void"
    if probe.class_index is None:
        return probe.caption
    return f"label: {data.class_names[probe.class_index]}"


def answer_of(frame: Frame) -> str:
    """What the network says of it, if that can be put in words."""
    output, task, chances = frame.outline.output, frame.run.task, frame.probabilities
    if task == "numbers" and output.maps[:2] == (1, 1):
        return row_text(frame.class_names, frame.activations[output.name].values[0, 0], task)
    if chances is None:
        return ""
    if task == "tags":
        return tags_text(frame.class_names, chances)
    return f"{frame.class_names[chances.argmax()]}, {percent(chances.max())}"
