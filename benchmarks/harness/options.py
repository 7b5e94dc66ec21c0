"""The command line's choices, and the contenders and workloads that follow from them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, TypeVar

from ..engines import ENGINES, PEERS
from .environment import KEEP_MEMORY, install_peers
from .process import BenchmarkError, Launcher
from .results import BASELINE

PYCONV = Launcher("pyconv")


class _Named(Protocol):
    @property
    def name(self) -> str: ...


Named = TypeVar("Named", bound=_Named)


@dataclass(frozen=True)
class Options:
    """What every suite is given. `python -m benchmarks --help` describes each field."""

    peers: Sequence[str]
    python: str | None
    baseline: str | None
    workloads: Sequence[str]
    seconds: float
    rounds: int
    json: Path
    seed: int
    count: int | None
    fashion_mnist: Path
    panels: Sequence[str]
    image: Path

    @property
    def judge_times(self) -> bool:
        """Whether a missed target of speed is a failure."""
        return self.seconds > 0

    def select(self, usual: Sequence[Named], others: Sequence[Named] = ()) -> Sequence[Named]:
        """Return the workloads that were asked for, or else the suite's usual ones."""
        known = {each.name: each for each in (*usual, *others)}
        if unknown := [name for name in self.workloads if name not in known]:
            raise BenchmarkError(f"{unknown[0]!r} is not one of {', '.join(known)}.")
        return [known[name] for name in self.workloads] or usual

    def builds(self) -> list[Launcher]:
        """Return this build of pyconv, and the baseline if there is one."""
        return [PYCONV, Launcher(BASELINE, python=self.baseline)] if self.baseline else [PYCONV]

    def peer(self, name: str, variables: Mapping[str, str] = KEEP_MEMORY) -> Launcher:
        """Return a peer's launcher, installing the peers if need be."""
        python = self.python or install_peers()
        return Launcher(name, name, python, {**ENGINES[name].variables, **variables})

    def contenders(
        self, task: str, among: Sequence[str] = PEERS, variables: Mapping[str, str] = KEEP_MEMORY
    ) -> list[Launcher]:
        """Return the builds, then the chosen peers that race at `task`, with their `variables`."""
        names = (name for name in among if name in self.peers and task in ENGINES[name].tasks)
        return [*self.builds(), *(self.peer(name, variables) for name in names)]

    def referee(self) -> Launcher | None:
        """Return what pyconv's results must match: PyTorch or, without peers, the baseline."""
        if self.peers:
            return self.peer("torch")
        return self.builds()[-1] if self.baseline else None
