"""The processes that train one model together: usually one, or the ranks of an MPI job."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from numpy.typing import NDArray

from ..core.trainable import TrainableNetwork
from ..engine.threads import choose_threads, thread_count, usable_processors
from .step import DivergenceError

Value = TypeVar("Value")


class Team:
    """One process, alone. Every member of a team makes the same calls in the same order."""

    rank, size = 0, 1

    def shard(self, count: int) -> slice:
        """This member's part of that many samples. It may be empty."""
        return slice(-(-count * self.rank // self.size), -(-count * (self.rank + 1) // self.size))

    def add_up(self, values: NDArray[Any]) -> None:
        """Replaces the values with their sums over the members."""

    def gather_arrays(self, values: NDArray[Any], gathered: NDArray[Any]) -> None:
        """Fills `gathered` with each member's values, by rank."""
        gathered[...] = values

    def gather(self, value: Value) -> list[Value]:
        """Each member's value, by rank."""
        return [value]

    def follow_first(self, model: TrainableNetwork) -> None:
        """Gives the model the weights and the optimizer's state of rank 0."""

    @contextmanager
    def preparing(self) -> Iterator[None]:
        """A block with no communication. If it fails for one member, it raises for all."""
        yield

    @contextmanager
    def working(self) -> Iterator[None]:
        """A block in which the others wait for this member, so an error has to end them too."""
        yield


class Ranks(Team):
    """The ranks of an mpi4py communicator. Those on one host divide its processors."""

    def __init__(self, comm: Any) -> None:
        from mpi4py import MPI

        self._comm, self._in_place = comm, MPI.IN_PLACE
        self.rank, self.size = comm.rank, comm.size
        host = comm.Split_type(MPI.COMM_TYPE_SHARED)
        divide_processors(host.allgather)
        host.Free()
        if not isinstance(sys.excepthook, _AbortHook):
            sys.excepthook = _AbortHook(sys.excepthook, MPI.COMM_WORLD)

    def add_up(self, values: NDArray[Any]) -> None:
        self._comm.Allreduce(self._in_place, values)

    def gather_arrays(self, values: NDArray[Any], gathered: NDArray[Any]) -> None:
        self._comm.Allgather(values, gathered)

    def gather(self, value: Value) -> list[Value]:
        return list(self._comm.allgather(value))

    def follow_first(self, model: TrainableNetwork) -> None:
        with model.lock:
            state = model.training_state()
            for weight in (weight for layer in model.layers for weight in layer.state):
                values = weight.value.copy()
                self._comm.Bcast(values)
                weight.assign(values)
            for array in (*state.slots(), state.counters):
                self._comm.Bcast(array)
            model.seed = self._comm.bcast(model.seed)

    @contextmanager
    def preparing(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.gather(str(error))
            raise
        for rank, message in enumerate(self.gather(None)):
            if message is not None:
                raise ValueError(f"Rank {rank} cannot start. {message}")

    @contextmanager
    def working(self) -> Iterator[None]:
        try:
            yield
        except DivergenceError:
            raise  # on every rank, at the same step
        except (Exception, KeyboardInterrupt, SystemExit) as error:  # noqa: BLE001
            sys.excepthook(type(error), error, error.__traceback__)
            _abort(self._comm)


def _abort(comm: Any) -> None:
    time.sleep(0.5)  # the launcher drops any output that it has not passed on by the abort
    comm.Abort(1)
    os._exit(1)  # MPICH's Abort can return before the launcher's signal arrives


class _AbortHook:
    """Ends the job after an uncaught error. Else this rank would wait for the rest to exit."""

    def __init__(self, report: Callable[..., Any], world: Any) -> None:
        self._report, self._world = report, world

    def __call__(self, *error: Any) -> None:
        try:
            self._report(*error)
            sys.stdout.flush()
        finally:
            _abort(self._world)


def divide_processors(gather_on_host: Callable[[set[int]], list[set[int]]]) -> None:
    """Lowers this rank's threads to its share of the processors that others use too."""
    # Threads that outnumber the processors spin against each other, and a step takes 40× as long.
    mine = usable_processors()
    sharers = sum(bool(mine & theirs) for theirs in gather_on_host(mine))
    wanted = thread_count()
    choose_threads(None)
    # OMP_NUM_THREADS counts for each rank, but a container's quota for all of them together.
    available = len(mine) if os.environ.get("OMP_NUM_THREADS") else thread_count()
    choose_threads(max(1, min(wanted, available // sharers)))


def team_of(comm: Any) -> Team:
    """The team of an mpi4py communicator, or of None."""
    if comm is not None and not hasattr(comm, "Allreduce"):
        raise TypeError(f"comm is {comm!r}; expected a communicator such as mpi4py.MPI.COMM_WORLD.")
    return Team() if comm is None or comm.size == 1 else Ranks(comm)
