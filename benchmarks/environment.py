"""Where each engine runs: its interpreter, its variables, and the machine."""

import os
import platform
import subprocess
import sys
import time
import venv
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[1]
CACHE = ROOT / ".benchmark_cache"

_REQUIREMENTS = Path(__file__).with_name("requirements.txt")
_UNSET = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
# Without these, glibc returns every large tensor to the system and faults it in again.
KEEP_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": "8000000000"}
HOLD_TO_AVX2 = {
    "PYCONV_ISA": "avx2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
    # torch.compile would take code for wider vectors from its usual cache, and compute nonsense.
    "TORCHINDUCTOR_CACHE_DIR": str(CACHE / "inductor-avx2"),
}


@dataclass(frozen=True)
class Launcher:
    """Starts a module of this package for one engine."""

    engine: str
    python: str = sys.executable
    variables: Mapping[str, str] = field(default_factory=dict)

    @property
    def log(self) -> Path:
        """Where the engine's own output goes."""
        return CACHE / f"{self.engine}.log"

    def start(self, module: str, *arguments: object, **options: Any) -> subprocess.Popen[bytes]:
        """Run `python -m benchmarks.<module> <engine> <arguments>`."""
        variables = {name: value for name, value in os.environ.items() if name not in _UNSET}
        variables.setdefault("TORCHINDUCTOR_CACHE_DIR", str(CACHE / "inductor"))
        variables["KERAS_BACKEND"] = "jax" if self.engine == "jax" else "tensorflow"
        command = [self.python, "-m", f"benchmarks.{module}", self.engine, *map(str, arguments)]
        CACHE.mkdir(exist_ok=True)
        with self.log.open("w") as log:
            return subprocess.Popen(
                command,
                cwd=ROOT,
                env={**variables, **self.variables},
                **{"stdout": log, "stderr": log, **options},
            )


def install_peers() -> str:
    """Install the peers in an environment of their own, once, and return its interpreter."""
    folder = CACHE / "peers"
    python, installed = folder / "bin" / "python", folder / _REQUIREMENTS.name
    if not installed.exists() or installed.read_bytes() != _REQUIREMENTS.read_bytes():
        print(f"Installing the peers in {folder}", flush=True)
        venv.create(folder, with_pip=True)
        subprocess.run([python, "-m", "pip", "install", "-q", "-r", _REQUIREMENTS], check=True)
        installed.write_bytes(_REQUIREMENTS.read_bytes())
    return str(python)


def proc_field(file: str, name: str) -> str:
    """Return a `name: value` entry of one of Linux's /proc files, or "" if it has none."""
    entries = (line.partition(":") for line in Path("/proc", file).read_text().splitlines())
    return next((value.strip() for key, _, value in entries if key.strip() == name), "")


def peak_megabytes() -> float:
    """Return the most memory that this process has held."""
    # getrusage would include the memory of the process that started this one.
    return int(proc_field("self/status", "VmHWM").split()[0]) * 1024 / 1e6


def others_cpu_seconds() -> float:
    """Read a clock that runs while other processes compute on this one's cores."""
    cores = {f"cpu{core}" for core in os.sched_getaffinity(0)}
    lines = map(str.split, Path("/proc/stat").read_text().splitlines())
    # The first three columns are user, nice and system time.
    ticks = sum(sum(map(int, columns[:3])) for name, *columns in lines if name in cores)
    return ticks / os.sysconf("SC_CLK_TCK") - time.process_time()


def describe_machine() -> str:
    """Name the processor, the cores that the race may use, and Python."""
    processor = proc_field("cpuinfo", "model name") or platform.machine()
    return f"{processor}, {len(os.sched_getaffinity(0))} cores, Python {platform.python_version()}"
