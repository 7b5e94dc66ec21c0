"""The race's end of a worker process."""

import multiprocessing
from typing import Any

from .environment import Launcher


class EngineError(Exception):
    """An engine failed, or gave a wrong result."""


class Remote:
    """A running worker. Sending and receiving are apart, so that engines can compile together."""

    def __init__(self, launcher: Launcher) -> None:
        self._launcher = launcher
        self._start()

    def send(self, command: str, *arguments: object) -> None:
        """Start one of `Worker`'s methods, in a new process if the last one died."""
        if self._process.poll() is not None:
            self.close()
            self._start()
        self._connection.send((command, arguments))

    def receive(self) -> Any:
        """Wait for the result of the last command."""
        try:
            result, failure = self._connection.recv()
        except (EOFError, ConnectionError):
            status = self._process.wait()
            failure = f"It ended with status {status}.\n{self._launcher.log.read_text()[-2000:]}"
        if failure:
            raise EngineError(failure)
        return result

    def call(self, command: str, *arguments: object) -> Any:
        """Run a command and return its result."""
        self.send(command, *arguments)
        return self.receive()

    def close(self) -> None:
        """End the process."""
        self._process.terminate()
        self._process.wait()
        self._connection.close()

    def _start(self) -> None:
        self._connection, theirs = multiprocessing.Pipe()
        with theirs:
            descriptor = theirs.fileno()
            self._process = self._launcher.start("worker", descriptor, pass_fds=[descriptor])
