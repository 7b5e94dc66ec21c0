"""Callbacks that write files."""

import csv
import math
import os
import re
from dataclasses import dataclass
from pathlib import Path

from ..core.history import Logs
from ..support.atomic import written_atomically
from ..support.spreadsheet import as_text
from ..support.validation import check_bool
from .base import Callback, Monitor

_PLACEHOLDER = re.compile(r"\{(\w+)(?::([^{}]*))?\}")


def _prepare_folder(path: Path) -> None:
    """Finds out before the first step, and not after an epoch, that a file cannot be written."""
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder; expected the name of a file.")
    path.parent.mkdir(parents=True, exist_ok=True)
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise PermissionError(f"{path} cannot be written. Choose another folder.")


class ModelCheckpoint(Monitor):
    """Saves the model after each epoch or, with `save_best_only`, after each best one.

    `filepath` may hold `{epoch:02d}`, which counts over the model's life from 1, and scores such as
    `{val_loss:.2f}`. A resumed run replaces its best model only with a better one.
    """

    writes_files = True

    def __init__(
        self,
        filepath: str | os.PathLike[str],
        monitor: str = "val_loss",
        *,
        save_best_only: bool = False,
        mode: str = "auto",
    ) -> None:
        super().__init__(monitor, mode=mode)
        self.filepath = os.fspath(filepath)
        self.save_best_only = check_bool("save_best_only", save_best_only)
        if self.filepath.lower().endswith(".onnx"):
            raise ValueError(f"filepath is {self.filepath}, but a checkpoint is a .pyconv file.")

    def on_train_begin(self, logs: Logs) -> None:
        path = Path(self.filepath)
        if not _PLACEHOLDER.search(str(path.parent)):
            _prepare_folder(path)
        if self.model.epoch == 0:
            self.reset()
        elif self.save_best_only and path.is_file():
            self._take_best_from(path)

    def _take_best_from(self, path: Path) -> None:
        from ..formats import describe

        try:
            saved = describe(path)["training"]["history"].get(self.monitor, [])
        except ValueError:
            return  # it is no model, so there is no score to beat
        ours = self.model.history.history.get(self.monitor, [])
        shared = [(a, b) for a, b in zip(saved, ours, strict=False) if not math.isnan(a)]
        if shared and shared[0][0] == shared[0][1]:  # the same run
            self.improved({self.monitor: saved[-1]})

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        if self.save_best_only and not self.improved(logs):
            return
        values = {**logs, "epoch": self.model.epoch}

        def filled(match: re.Match[str]) -> str:
            if match[1] in values:
                return format(values[match[1]], match[2] or "")
            if match[2] is None and not match[1].startswith("val_"):
                return match[0]  # a name that happens to hold braces
            raise ValueError(
                f"filepath holds {match[0]}, but the logs have only {', '.join(values)}. "
                "Name one of those, or give fit some validation data."
            )

        path = Path(_PLACEHOLDER.sub(filled, self.filepath))
        path.parent.mkdir(parents=True, exist_ok=True)
        self.model.save(path)


@dataclass
class CSVLogger(Callback):
    """Writes a row of scores for each epoch. `epoch` counts over the model's life from 0.

    With `append`, it goes on below the rows that the file has. A missing score is an empty cell.
    """

    filename: str | os.PathLike[str]
    separator: str = ","
    append: bool = False

    writes_files = True

    def __post_init__(self) -> None:
        self._path = Path(self.filename)
        check_bool("append", self.append)
        if not isinstance(self.separator, str) or len(self.separator) != 1:
            raise ValueError(f"separator is {self.separator!r}; expected one character.")

    def on_train_begin(self, logs: Logs) -> None:
        _prepare_folder(self._path)
        self._rows: list[list[str]] = []
        self._started = False
        if self.append and self._path.is_file():
            with self._path.open(newline="", encoding="utf-8-sig") as stream:
                self._rows = [row for row in csv.reader(stream, delimiter=self.separator) if row]
            if self._rows and "epoch" not in self._rows[0]:
                raise ValueError(
                    f"{self._path} has no epoch column when split at {self.separator!r}, so no "
                    "log can be appended. Choose another file, or the separator that it uses."
                )

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        cells = {"epoch": str(self.model.epoch - 1)}
        for key, value in sorted(logs.items()):
            cells[as_text(key)] = as_text(value) if isinstance(value, str) else str(value)
        self._rows = rows = self._rows or [[]]
        new = [key for key in cells if key not in rows[0]]
        rows[0] += new
        rows.append([cells.get(key, "") for key in rows[0]])
        if self._started and not new:
            with self._path.open("a", newline="", encoding="utf-8") as stream:
                csv.writer(stream, delimiter=self.separator).writerow(rows[-1])
        else:
            with written_atomically(self._path, "w", newline="", encoding="utf-8") as draft:
                padded = (row + [""] * (len(rows[0]) - len(row)) for row in rows)
                csv.writer(draft, delimiter=self.separator).writerows(padded)
        self._started = True
