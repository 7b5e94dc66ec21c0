"""The cache folder, the peers' virtual environment, and the variables that keep a race fair."""

import os
import subprocess
import venv
from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
_REQUIREMENTS = _PACKAGE / "requirements.txt"
_WITHOUT_DEPENDENCIES = _PACKAGE / "requirements-no-deps.txt"
CACHE = _PACKAGE.parent / ".benchmark_cache"

# PYTHONPATH could put one build of pyconv in front of another.
_UNSET = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "PYTHONPATH")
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


def worker_variables() -> dict[str, str]:
    """Return the environment variables that every worker starts from."""
    inherited = {name: value for name, value in os.environ.items() if name not in _UNSET}
    return {"TORCHINDUCTOR_CACHE_DIR": str(CACHE / "inductor"), **inherited}


def install_peers() -> str:
    """Install the peers in an environment of their own, once, and return its interpreter.

    A symbolic link in its place names an environment that is kept elsewhere, and is used as it is.
    """
    folder = CACHE / "peers"
    python, installed = folder / "bin" / "python", folder / _REQUIREMENTS.name
    wanted = _REQUIREMENTS.read_bytes() + _WITHOUT_DEPENDENCIES.read_bytes()
    current = installed.exists() and installed.read_bytes() == wanted
    if not (current or folder.is_symlink()):
        print(f"Installing the peers in {folder}", flush=True)
        venv.create(folder, with_pip=True)
        install = [str(python), "-m", "pip", "install", "-q"]
        subprocess.run([*install, "-r", _REQUIREMENTS], check=True)
        subprocess.run([*install, "--no-deps", "-r", _WITHOUT_DEPENDENCIES], check=True)
        installed.write_bytes(wanted)
    return str(python)
