from collections.abc import Iterable, Sequence
from typing import Any

from numpy.typing import NDArray

def instruction_sets() -> list[str]: ...
def instruction_set() -> str: ...
def use_instruction_set(name: str) -> None: ...
def lanes(name: str) -> int: ...
def kernel_fields(name: str) -> str: ...
def openmp_threads() -> int: ...
def bound_processors() -> list[int]: ...

class LockSet:
    def __init__(self, locks: Iterable[Any]) -> None: ...
    def __enter__(self) -> None: ...
    def __exit__(self, kind: object, error: object, trace: object) -> None: ...

class Workspace:
    def __init__(self, arena: NDArray[Any], threads: NDArray[Any]) -> None: ...

class Program:
    def __init__(
        self,
        instruction_set: str,
        batch: int,
        source_sizes: Sequence[int],
        arena_floats: int,
        local_floats: int,
    ) -> None: ...
    def add_call(
        self, kernel: str, arguments: Sequence[int], bindings: Iterable[Sequence[int]]
    ) -> None: ...
    def add_stage(self, jobs: Iterable[Sequence[Any]], chained: bool) -> None: ...
    @property
    def thread_floats(self) -> int: ...
    def run(
        self,
        workspace: Workspace,
        begin: int,
        end: int,
        threads: int,
        images: NDArray[Any] | None = None,
        targets: NDArray[Any] | None = None,
        samples: NDArray[Any] | None = None,
        weights: NDArray[Any] | None = None,
        step: int = 1,
        seed: int = 0,
        learning_rate: float = 0,
        loss_scale: float = 1,
        share: float = 1,
        first_sample: int = 0,
        seconds: NDArray[Any] | None = None,
    ) -> None: ...
