"""Starts real processes: MPI ranks, with the launcher of the mpich wheel, and the commands."""

import os
import signal
import subprocess
import sys
import sysconfig
import tempfile
import tomllib
from pathlib import Path


def on_ranks(count, *arguments, **options):
    launcher = Path(sysconfig.get_path("scripts"), "mpiexec")
    environment = {name: value for name, value in os.environ.items() if name != "OMP_NUM_THREADS"}
    return subprocess.run(
        [launcher, "-n", str(count), sys.executable, *arguments],
        capture_output=True,
        text=True,
        check=False,
        timeout=120,
        env=environment,
        **options,
    )


def console_script(name, folder):
    """Writes the program that pip would make of an entry of [project.scripts]."""
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))
    module, function = project["project"]["scripts"][name].split(":")
    script = Path(folder, name)
    script.write_text(f"import sys\nfrom {module} import {function}\nsys.exit({function}())\n")
    return script


_INTERRUPTING_HOOK = """
import os, sys

class Dying:
    def __del__(self):
        interrupt()

def interrupt():
    os.kill(os.getpid(), 2)
    for _ in range(1000):  # Python runs handlers between instructions
        pass

class Finder:
    def find_spec(self, name, path=None, target=None):
        if name != {module!r}:
            return None
        sys.meta_path.remove(self)
        if {how!r} == "dropped":
            Dying()
            return None
        try:
            interrupt()
        except KeyboardInterrupt:
            if {how!r} == "raised":
                raise
        raise ImportError("initialization failed")

sys.meta_path.insert(0, Finder())
"""


def interrupted_at(module, arguments, folder, how="raised", sigint=signal.SIG_DFL):
    """Runs Python in `folder`, with Ctrl-C as it starts to import `module`.

    A KeyboardInterrupt is "raised" as it is, "converted" as extensions do, or "dropped" by a
    finalizer.
    """
    with tempfile.TemporaryDirectory() as hooks:
        hook = _INTERRUPTING_HOOK.format(module=module, how=how)
        Path(hooks, "sitecustomize.py").write_text(hook)
        path = os.pathsep.join(filter(None, [hooks, os.environ.get("PYTHONPATH")]))
        # A child inherits an ignored SIGINT, as from a shell that ran the tests with `&`.
        before = signal.signal(signal.SIGINT, sigint)
        try:
            return subprocess.run(
                [sys.executable, *arguments],
                capture_output=True,
                text=True,
                check=False,
                timeout=120,
                cwd=folder,
                env=os.environ | {"PYTHONPATH": path},
            )
        finally:
            signal.signal(signal.SIGINT, before)
