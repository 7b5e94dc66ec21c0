"""Call functions in worker processes, each with its own interpreter and variables.

A function travels by its name. So it must be at the top level of a module that the worker can
import, and a module that the peers use must import pyconv only inside its functions.
"""

import multiprocessing
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, ParamSpec, Self, TypeVar, cast

from .environment import CACHE, worker_variables

P = ParamSpec("P")
T = TypeVar("T")

_WORKER = Path(__file__).with_name("worker.py")


class BenchmarkError(Exception):
    """A measurement could not be made: something is missing, failed, or gave a wrong result."""


@dataclass(frozen=True)
class Launcher:
    """How to start the workers of one contender. `name` heads its column."""

    name: str
    engine: str = "pyconv"
    python: str = sys.executable
    variables: Mapping[str, str] = field(default_factory=dict)
    prefix: Sequence[str] = ()
    """A command that starts the interpreter, such as mpiexec."""

    def with_variables(self, **variables: str) -> Self:
        """Return a launcher that also sets these environment variables."""
        return replace(self, variables={**self.variables, **variables})

    def run(self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Call a function in a new process, and wait until that has ended."""
        with tempfile.TemporaryDirectory() as folder:
            request, reply = Path(folder, "request"), Path(folder, "reply")
            request.write_bytes(pickle.dumps(partial(function, *args, **kwargs)))
            with self.start("once", str(request), str(reply)) as process:
                if process.wait():
                    raise BenchmarkError(self.describe_exit(process.returncode))
            return cast("T", pickle.loads(reply.read_bytes()) if reply.exists() else None)

    def start(self, *arguments: str, pass_fds: Sequence[int] = ()) -> subprocess.Popen[bytes]:
        """Start `worker.py`, with its output going to a log."""
        CACHE.mkdir(exist_ok=True)
        # Unlike the flag -P, the variable also keeps the repository off the path of its children.
        variables = {**worker_variables(), "PYTHONSAFEPATH": "1", **self.variables}
        command = [*self.prefix, self.python, str(_WORKER), *arguments]
        with self._log.open("w") as log:
            try:
                return subprocess.Popen(
                    command, env=variables, stdout=log, stderr=log, pass_fds=pass_fds
                )
            except OSError as error:
                raise BenchmarkError(f"{self.name} did not start: {error}") from error

    def describe_exit(self, status: int) -> str:
        """Give the status and the last output of a worker that died."""
        output = self._log.read_text(errors="replace")[-2000:]
        return f"{self.name} ended with status {status}.\n{output}"

    @property
    def _log(self) -> Path:
        return CACHE / f"{self.name}.log"


class Remote:
    """A worker that stays. Sending and receiving are apart, so that engines can compile together.

    It answers only once its threads are idle.
    """

    def __init__(self, launcher: Launcher) -> None:
        self.launcher = launcher
        self._start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()

    def send(self, function: Callable[P, object], *args: P.args, **kwargs: P.kwargs) -> None:
        """Start a call, in a new process if the last one died."""
        if self._process.poll() is not None:
            self._stop()
            self._start()
        self._connection.send(partial(function, *args, **kwargs))

    def receive(self) -> Any:
        """Wait for the result of the last call."""
        try:
            result, failure = self._connection.recv()
        except (EOFError, ConnectionError):
            failure = self.launcher.describe_exit(self._process.wait())
        if failure:
            raise BenchmarkError(failure)
        return result

    def call(self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Call a function in the worker, and return its result."""
        self.send(function, *args, **kwargs)
        return cast("T", self.receive())

    def _start(self) -> None:
        self._connection, theirs = multiprocessing.Pipe()
        with theirs:
            descriptor = theirs.fileno()
            self._process = self.launcher.start("serve", str(descriptor), pass_fds=[descriptor])

    def _stop(self) -> None:
        self._process.terminate()
        self._process.wait()
        self._connection.close()
