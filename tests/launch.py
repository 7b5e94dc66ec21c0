"""Starts real MPI ranks on this machine, with the launcher of the mpich wheel."""

import os
import subprocess
import sys
import sysconfig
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
