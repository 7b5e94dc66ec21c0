"""Race each layer's forward and backward pass, each loss and each optimizer against PyTorch."""

import json
import subprocess
from collections.abc import Sequence

from .environment import Launcher
from .parts import SIZES
from .remote import EngineError
from .results import Result, Row, advantage


def _times(launcher: Launcher, size: str) -> dict[str, float]:
    with launcher.start("parts_worker", size, stdout=subprocess.PIPE) as process:
        output, _ = process.communicate()
    if process.returncode:
        raise EngineError(launcher.log.read_text()[-2000:])
    return dict(json.loads(output))


def race_parts(launchers: Sequence[Launcher]) -> Result:
    """Time every part at every size, in one process for each engine and size."""
    rows = []
    for size in SIZES:
        times = {launcher.engine: _times(launcher, size) for launcher in launchers}
        for part in times["pyconv"]:
            values: dict[str, float | None] = {name: ms[part] for name, ms in times.items()}
            rows.append(Row(f"{part}, {size}", values, advantage(values)))
    return Result("Each part, forward and backward, ms", rows)
