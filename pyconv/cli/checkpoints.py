"""The two files of a run: its model, and the checkpoint from which it resumes."""

import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from ..callbacks import Callback, Logs
from .claims import FileInUseError, claimed
from .options import names_folder

_SUFFIX, _LAST = ".pyconv", ".last.pyconv"


@dataclass
class Checkpoints(Callback):
    """Saves after every epoch. No score chooses among epochs, since that would flatter it."""

    stem: Path
    save_at_start: bool = False
    saved: bool = False  # an epoch, so `last` is this run's and not one that it replaces

    writes_files = True

    @property
    def final(self) -> Path:
        """The file that a run leaves when it ends or is stopped."""
        return Path(f"{self.stem}{_SUFFIX}")

    @property
    def last(self) -> Path:
        """The file of the latest epoch."""
        return Path(f"{self.stem}{_LAST}")

    @property
    def latest(self) -> Path | None:
        """The file to resume from, if there is one."""
        return next((path for path in (self.last, self.final) if path.exists()), None)

    def on_train_begin(self, logs: Logs) -> None:
        """Makes this the newest run on its data, which a bare --resume goes on with."""
        if self.save_at_start:
            self.model.save(self.last)

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        """Saves the checkpoint."""
        self.model.save(self.last)
        self.saved = True


def _numbered(stem: Path, number: int) -> Path:
    return stem if number == 1 else Path(f"{stem}-{number}")


def _name_of(source: str) -> str:
    path = Path(source).expanduser().resolve()
    return (path.name if path.is_dir() else path.name.partition(".")[0]) or "model"


def _newest_run(stem: Path) -> Checkpoints:
    pattern = re.compile(rf"({re.escape(stem.name)}(-\d+)?){re.escape(_LAST)}")
    files = stem.parent.iterdir() if stem.parent.is_dir() else ()
    runs = [(f.stat().st_mtime_ns, match[1]) for f in files if (match := pattern.fullmatch(f.name))]
    return Checkpoints(stem.with_name(max(runs)[1]) if runs else stem)


@contextmanager
def checkpoints_for(
    source: str, out: str | None, resume: bool, overwrite: bool
) -> Iterator[Checkpoints]:
    """Where a run saves. No other command can write there until the block ends.

    `out` is a file or a folder; by default the data gives the name.
    """
    if resume and overwrite:
        raise ValueError("--resume goes on with a run, and --overwrite replaces it. Give one.")
    path = Path(out or ".").expanduser()
    if path.suffix.lower() == ".onnx":
        raise ValueError(f"--out is {out}, but train writes .pyconv. `pyconv export` makes ONNX.")
    if in_folder := names_folder(out or "."):
        stem = path / _name_of(source)
        run = _newest_run(stem) if resume else Checkpoints(stem)
    else:
        run = Checkpoints(Path(str(path).removesuffix(_LAST).removesuffix(_SUFFIX)))
    folder = run.stem.parent
    if resume and not folder.is_dir():
        raise _nothing_to_resume(run)
    folder.mkdir(parents=True, exist_ok=True)
    if not os.access(folder, os.W_OK):
        raise PermissionError(f"{folder.resolve()} cannot be written. Give another --out.")
    with ExitStack() as claims:
        if in_folder and not (resume or overwrite):
            run = _claim_free_name(run.stem, claims)
        else:
            claims.enter_context(claimed(run.final, run.last))
        if resume and not run.latest:
            raise _nothing_to_resume(run)
        if run.latest and not (resume or overwrite):
            raise FileExistsError(
                f"{run.final if run.final.exists() else run.last} exists. Go on with it by "
                "--resume, replace it by --overwrite, or name another file with --out."
            )
        yield run


def _claim_free_name(stem: Path, claims: ExitStack) -> Checkpoints:
    """The first numbered name that has no files and no run. Its claim joins `claims`."""
    numbers = count(1)
    while True:
        run = Checkpoints(_numbered(stem, next(numbers)), save_at_start=True)
        if run.latest:  # even a brief claim could turn away a --resume of it
            continue
        with suppress(FileInUseError), ExitStack() as attempt:
            attempt.enter_context(claimed(run.final, run.last))
            if not run.latest:
                claims.push(attempt.pop_all())
                return run


def _nothing_to_resume(run: Checkpoints) -> FileNotFoundError:
    return FileNotFoundError(
        f"There is no {run.last} to resume from. Give the run's --out, or leave --resume out."
    )
