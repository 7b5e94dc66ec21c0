"""The program of a worker process. It calls the functions that `process.py` sends it.

It is run by its path, and imports the benchmarks without putting the repository on `sys.path`.
There, the repository's pyconv would shadow the build that the interpreter has installed.
"""

import importlib.util
import pickle
import sys
import time
import traceback
from multiprocessing.connection import Connection
from pathlib import Path


def _import_benchmarks() -> None:
    file = Path(__file__).parents[1] / "__init__.py"
    spec = importlib.util.spec_from_file_location("benchmarks", file)
    assert spec
    sys.modules["benchmarks"] = importlib.util.module_from_spec(spec)


def _wait_until_idle() -> None:
    """Thread pools spin after their last job, which would slow the next engine's round."""
    nap = 0.02
    for _ in range(250):
        before = time.process_time()
        time.sleep(nap)
        if time.process_time() - before < nap / 20:
            return
    raise RuntimeError("This engine's threads keep running between rounds.")


def _serve(connection: Connection) -> None:
    """Answer each call with `(result, traceback)`, until the harness hangs up."""
    while True:
        try:
            request = connection.recv_bytes()
        except EOFError:
            return
        try:
            result = pickle.loads(request)()
            _wait_until_idle()
            connection.send((result, None))
        except Exception:  # noqa: BLE001 - The harness reports it.
            connection.send((None, traceback.format_exc()))


def _call_once(request: Path, reply: Path) -> None:
    """Write the result, unless it is None: of several MPI ranks, only one may answer."""
    if (result := pickle.loads(request.read_bytes())()) is not None:
        reply.write_bytes(pickle.dumps(result))


# Also in the children that multiprocessing spawns, which import this file under another name.
_import_benchmarks()

if __name__ == "__main__":
    match sys.argv[1:]:
        case ["serve", descriptor]:
            _serve(Connection(int(descriptor)))
        case ["once", request, reply]:
            _call_once(Path(request), Path(reply))
