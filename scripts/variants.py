"""Test the kernels on other processors, with Clang, and under the sanitizers.

Needs Debian on x86-64, and `make wheel` first. Each variant has a folder in build/variants.
"""

import argparse
import os
import shutil
import subprocess
import sys
import zipfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from . import arm_python

ROOT = Path(__file__).parents[1]
# A prime, so that it falls in step with none of the tests' lists of sizes.
EMULATED_SAMPLE = 7
SANITIZE = "-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all"


@dataclass(frozen=True)
class Runner:
    """How to start a Python that runs a variant, and the instruction sets that it should find."""

    emulator: Sequence[str] = ()
    python: str = sys.executable
    variables: Mapping[str, str] = field(default_factory=dict)
    sets: Sequence[str] = ()


def build(folder: Path, **variables: str) -> None:
    """Build the package into folder/lib. A second call compiles only what has changed."""
    command = [sys.executable, "setup.py", "--quiet", "build", f"--build-base={folder}"]
    command.append(f"--build-lib={folder / 'lib'}")
    subprocess.run(command, cwd=ROOT, env={**os.environ, **variables}, check=True)


def older_x86(processor: str, sets: Sequence[str], folder: Path) -> Runner:
    """The repaired wheel itself, on a processor that lacks the wider vectors."""
    shutil.rmtree(folder, ignore_errors=True)
    (wheel,) = (ROOT / "dist").glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder / "lib")
    # That variable would make NumPy's BLAS use instructions that the processor lacks.
    return Runner(["qemu-x86_64", "-U", "OPENBLAS_CORETYPE", "-cpu", processor], sets=sets)


def aarch64(folder: Path) -> Runner:
    """NEON, and as `portable` the branch of simd.h that knows no instruction set."""
    root = folder / "root"
    version = arm_python.unpack(root)
    build(
        folder,
        _PYTHON_HOST_PLATFORM="linux-aarch64",
        CC="aarch64-linux-gnu-gcc",
        CXX="aarch64-linux-gnu-g++",
        LDCXXSHARED="aarch64-linux-gnu-g++ -shared",
        CXXFLAGS=f"-I{root}/usr/include/python{version} -idirafter {root}/usr/include",
    )
    # Apple's and the Raspberry Pi's cores have no SVE, and it is slow to emulate.
    emulator = ["qemu-aarch64", "-U", "OPENBLAS_CORETYPE", "-cpu", "cortex-a72", "-L", str(root)]
    home = {"PYTHONHOME": str(root / "usr")}
    return Runner(emulator, str(root / "usr/bin/python3"), home, ["neon", "portable"])


def clang(folder: Path) -> Runner:
    """Clang, with LLVM's OpenMP runtime."""
    build(folder, CC="clang", CXX="clang++", LDCXXSHARED="clang++ -shared")
    return Runner()


def sanitizers(folder: Path) -> Runner:
    """AddressSanitizer and UBSan. The first finding ends the run."""
    build(folder, CC="gcc", CXX="g++", PYCONV_CXXFLAGS=f"{SANITIZE} -O1 -g1", LDFLAGS=SANITIZE)
    # Python is not built with them. Its lack of the C++ library would break ASan's hook on throw.
    preloaded = [
        subprocess.check_output(["g++", f"-print-file-name={name}"], text=True).strip()
        for name in ("libasan.so", "libstdc++.so")
    ]
    # Python keeps memory at exit on purpose.
    return Runner(variables={"LD_PRELOAD": " ".join(preloaded), "ASAN_OPTIONS": "detect_leaks=0"})


VARIANTS: dict[str, Callable[[Path], Runner]] = {
    "nehalem": partial(older_x86, "Nehalem", ["portable"]),
    "haswell": partial(older_x86, "Haswell,check=off", ["avx2", "portable"]),
    "aarch64": aarch64,
    "clang": clang,
    "sanitizers": sanitizers,
}


def passes(name: str, thorough: bool) -> bool:
    """Prepare a variant, and run the kernel tests on it."""
    print(f"== {name}", flush=True)
    folder = ROOT / "build" / "variants" / name
    runner = VARIANTS[name](folder)
    every = EMULATED_SAMPLE if runner.emulator and not thorough else 1
    command = [*runner.emulator, runner.python, "-P", str(ROOT / "scripts" / "kernel_tests.py")]
    command += [f"--built-in={folder}", f"--every={every}", "--sets", *runner.sets]
    variables = {**os.environ, **runner.variables, "PYTHONPATH": str(folder / "lib")}
    variables["OPENBLAS_NUM_THREADS"] = "1"  # The twin's idle threads would spin.
    return subprocess.run(command, cwd=folder, env=variables, check=False).returncode == 0


def main() -> int:
    """Return 1 if any variant fails."""
    parser = argparse.ArgumentParser(prog="python -m scripts.variants", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(VARIANTS)}; all by default")
    parser.add_argument("--thorough", action="store_true", help="emulate every test case")
    options = parser.parse_args()
    if unknown := set(options.names) - set(VARIANTS):
        parser.error(f"There is no variant {min(unknown)!r}. Choose from {', '.join(VARIANTS)}.")
    failed = [name for name in options.names or VARIANTS if not passes(name, options.thorough)]
    if failed:
        print(f"Failed: {', '.join(failed)}", file=sys.stderr)
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
