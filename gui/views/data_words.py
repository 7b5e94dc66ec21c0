"""A data set as the words, columns and thumbnails that the Data tab shows."""

import html
from pathlib import PurePath

import numpy as np

from pyconv.metrics import balanced_weights

from ..drawing import pictures
from ..drawing.answers import row_text
from ..drawing.numbers import number
from ..state.files.reading_fields import reworded
from ..state.inspection.dataset_stats import DatasetStats, SplitStats
from ..state.inspection.results import file_count, file_name, is_tiled
from ..state.training.config import FitSettings
from .class_table import Column
from .gallery import THUMBNAIL, Thumbnail

_COLOURS = {1: "grey", 3: "colour"}
_TOLD_ELSEWHERE = ("Data", "Parts", "Classes", "Tags", "Numbers")


def summary(stats: DatasetStats) -> str:
    """How many images there are, of what kind, and how they are shown."""
    train, validation, (low, high) = stats.data.train, stats.data.validation, stats.span
    shape, depth, white = train.image_shape, train.images.dtype, train.recipe and train.recipe.white
    size, count = "×".join(map(str, shape[:2])), len(train) + len(validation)
    text = f"{count:,} images at {size}"
    if is_tiled(train) or is_tiled(validation):
        files = file_count(train) + file_count(validation)
        text = f"{files:,} images of mixed sizes, as {count:,} tiles of {size}"
    text += f", {_COLOURS.get(shape[-1], f'{shape[-1]} channels')}, "
    text += f"{8 * depth.itemsize}-bit" if depth.kind == "u" else depth.name
    if white and depth == np.uint16 and white < np.iinfo(depth).max:
        text += f" ({white.bit_length()} used)"
    text += f": {len(train):,} to train on, and {len(validation):,} to validate with."
    if copies := validation.left_out:
        text += f" Left out: {copies:,} with a copy or a group among the training images."
    if validation.look_alikes:
        text += " Most of a class looks like one scene, so the scores hold for that scene only."
    if len(shape) == 3 and shape[2] not in _COLOURS:
        shown = "first three, as red, green and blue" if shape[2] > 3 else "first"
        text += f" The network gets every channel; the pictures show the {shown}."
    return (
        text if depth == np.uint8 else f"{text} Black is {number(low)}, and white {number(high)}."
    )


def reading(stats: DatasetStats, muted: str) -> str:
    """How the data was read, as a table in markup."""
    rows = (
        f'<tr><td style="color:{muted}; padding-right:8px; white-space:nowrap">{title}</td>'
        f"<td>{html.escape(reworded(text))}</td></tr>"
        for title, text in stats.reading
        if title not in _TOLD_ELSEWHERE
    )
    return f"<table>{''.join(rows)}</table>"


def has_void(stats: DatasetStats) -> bool:
    """Whether `columns` ends with a row for the void."""
    return bool(stats.train.void or stats.validation.void)


def columns(stats: DatasetStats, settings: FitSettings) -> list[Column]:
    """The size of each class or tag, or the range of each number."""
    task, names, counts = stats.data.task, stats.data.class_names, stats.train.counts
    if task == "numbers" and (values := stats.train.columns) is not None:
        ends = {"lowest": values.min(0), "mean": values.mean(0), "highest": values.max(0)}
        return [
            Column("number", "Click one to sort the images by it", names, str),
            *(Column(t, "Among the training images", v.tolist(), number) for t, v in ends.items()),
        ]
    kind, unit = "tag" if task == "tags" else "class", "Pixels" if task == "masks" else "Images"
    void = has_void(stats)
    train, held = ([*p.counts.tolist(), *[p.void] * void] for p in (stats.train, stats.validation))
    table = [
        Column(kind, f"Click a {kind} to list its images", names + ["void (ignored)"] * void, str),
        Column("training", f"{unit} to train on", train, full=max(train)),
        Column("validation", f"{unit} that are held out", held),
    ]
    if settings.class_weight == "balanced" and settings.limit is None and counts.any():
        weights = balanced_weights(counts).tolist() + [0] * void
        table.append(Column("weight", "What its loss is multiplied by", weights, "{:.2f}".format))
    return table


def listing(stats: DatasetStats, column: int | None, count: int) -> str:
    """The line over the thumbnails."""
    text, task = f"{count:,}", stats.data.task
    if column is not None:
        word = {"tags": "with", "numbers": "from the lowest"}.get(task, "of")
        text += f" {word} “{stats.data.class_names[column]}”"
    if task != "masks":
        return f"{text}, as the network sees them"
    return f"{text}, in grey under their masks" + "; void is striped" * has_void(stats)


def tile(stats: DatasetStats, part: SplitStats, place: int, column: int | None) -> Thumbnail:
    """One image with its label. Of several numbers, only `column` or the first has room."""
    (image, label), names, lines = part.images[place], stats.data.class_names, []
    if stats.data.has_masks:
        label = pictures.thinned(label, THUMBNAIL)
    picture = stats.picture(pictures.thinned(np.atleast_2d(image), THUMBNAIL), label)
    name = hint = file_name(part.images, place)
    if part.classes is not None:
        found = int(part.classes[place])
        lines.append(names[found] if 0 <= found < len(names) else str(found))
    elif part.columns is not None:
        row, task, at = part.columns[place], stats.data.task, column or 0
        some = slice(at, at + 1) if task == "numbers" else slice(None)
        lines.append(row_text(names[some], row[some], task))
        hint = f"{name}: {row_text(names, row, task)}"
    if part.images.names or not lines:
        lines.append(PurePath(name).name)
    return Thumbnail(picture, tuple(lines), hint)
