"""Shows a training run in the terminal."""

import time
from collections.abc import Iterable, Iterator

from ..core.history import Logs
from ..support.terminal import progress_bar
from .loop import Progress

_SECONDS_BETWEEN_UPDATES = 0.1


def format_logs(logs: Logs) -> str:
    """Scores on one line."""
    return "  ".join(
        f"{key} {value:.4{'f' if 1e-3 <= abs(value) < 1e4 else 'g'}}" for key, value in logs.items()
    )


def displayed(records: Iterable[Progress], with_bar: bool) -> Iterator[Progress]:
    """The records, with a line for each epoch and, in a terminal, a bar for the one under way."""
    bar = progress_bar()
    bar.disable |= not with_bar
    with bar:
        task = bar.add_task("", total=None, note="")
        started, updated = time.perf_counter(), 0.0
        for record in records:
            if record.note:
                bar.console.print(record.note, soft_wrap=True)
            now = time.perf_counter()
            if record.ends_epoch or now > updated + _SECONDS_BETWEEN_UPDATES:
                title, scores = f"Epoch {record.epoch}/{record.epochs}", format_logs(record.logs)
                updated = now
                if record.ends_epoch:
                    bar.console.print(f"{title}  {now - started:.1f} s  {scores}", soft_wrap=True)
                    bar.reset(task)
                    started = now
                else:
                    bar.update(
                        task,
                        description=title,
                        total=record.batches,
                        completed=record.batch,
                        note=scores,
                    )
            yield record
