"""Builds the extension. Everything else is declared in pyproject.toml."""

import os
import platform
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext


class InstructionSet(NamedTuple):
    """A namespace of kernels, and the compiler flags that it is built with."""

    name: str
    gnu_flags: tuple[str, ...] = ()
    msvc_flags: tuple[str, ...] = ()


PORTABLE = InstructionSet("portable")
X86 = (
    InstructionSet("avx512", ("-mavx512f", "-mfma"), ("/arch:AVX512",)),
    InstructionSet("avx2", ("-mavx2", "-mfma"), ("/arch:AVX2",)),
    PORTABLE,
)
ARM = (InstructionSet("neon"), PORTABLE)

# GCC on x86 otherwise parks spare pointers in vector registers, at 5% of the micro-kernel's speed.
KEEP_POINTERS_OUT_OF_VECTORS = "-mtune-ctrl=^inter_unit_moves_to_vec,^inter_unit_moves_from_vec"

KERNELS = sorted(path.as_posix() for path in Path("csrc/kernels").glob("*.cpp"))
HEADERS = sorted(path.as_posix() for path in Path("csrc").rglob("*.h"))

APPLE = sys.platform == "darwin"
if APPLE:
    # A universal Python would build for two processors at once, and each has kernels of its own.
    os.environ.setdefault("ARCHFLAGS", f"-arch {platform.machine()}")


class BuildKernels(build_ext):
    """Compiles the kernels once per instruction set, each into its own namespace."""

    def build_extension(self, ext: Extension) -> None:
        """Compiles the kernels in parallel, and links them with the rest."""
        msvc = self.compiler.compiler_type == "msvc"
        if msvc:
            flags, openmp, link = ["/std:c++17", "/O2", "/utf-8"], ["/openmp"], []
        else:
            # Without contraction, only the kernels decide what is fused, and compilers agree.
            flags = ["-std=c++17", "-O3", "-g0", "-fno-wrapv", "-ffp-contract=off"]
            flags += ["-fno-math-errno", "-fvisibility=hidden"]
            openmp = ["-Xpreprocessor", "-fopenmp"] if APPLE else ["-fopenmp"]
            link = ["-lomp"] if APPLE else ["-fopenmp"]

            if self.compiles_with(KEEP_POINTERS_OUT_OF_VECTORS):
                flags.append(KEEP_POINTERS_OUT_OF_VECTORS)
        # These come last, so they can change the level of optimisation, which CXXFLAGS cannot.
        flags += shlex.split(os.environ.get("PYCONV_CXXFLAGS", ""))

        def compile_kernel(source: str, isa: InstructionSet) -> str:
            folder = str(Path(self.build_temp, isa.name))
            (target,) = self.compiler.object_filenames([source], output_dir=folder)
            newest = max(Path(path).stat().st_mtime for path in [source, *HEADERS, __file__])
            if self.force or not Path(target).exists() or Path(target).stat().st_mtime < newest:
                self.compiler.compile(
                    [source],
                    output_dir=folder,
                    macros=[("PYCONV_ISA", isa.name), (f"PYCONV_{isa.name.upper()}", None)],
                    extra_postargs=[*flags, *(isa.msvc_flags if msvc else isa.gnu_flags)],
                )
            return target

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            sets = self.instruction_sets(msvc)
            jobs = [pool.submit(compile_kernel, source, isa) for isa in sets for source in KERNELS]
            ext.extra_objects = [job.result() for job in jobs]
        ext.extra_compile_args = [*flags, *openmp]
        ext.extra_link_args = link
        super().build_extension(ext)

    def compiles_with(self, flag: str) -> bool:
        """Whether the compiler knows a flag."""
        command = [*self.compiler.compiler_so, flag, "-xc++", "-fsyntax-only", os.devnull]
        return subprocess.run(command, capture_output=True, check=False).returncode == 0

    def instruction_sets(self, msvc: bool) -> tuple[InstructionSet, ...]:
        """Those of the platform that is being built for. The portable one needs GCC or SSE2."""
        target = os.environ["ARCHFLAGS"] if APPLE else self.plat_name
        if target.endswith(("x86_64", "amd64")):
            return X86
        if target.endswith(("aarch64", "arm64")):
            return ARM[:1] if msvc else ARM
        return (PORTABLE,)


CORE = Extension(
    "pyconv._core",
    ["pyconv/_core.pyx", "csrc/cpu.cpp", "csrc/program.cpp"],
    depends=[*HEADERS, *KERNELS],
    include_dirs=["csrc"],
    language="c++",
    define_macros=[("Py_LIMITED_API", "0x030B0000")],
    py_limited_api=True,
)

setup(
    ext_modules=cythonize([CORE], build_dir="build"),
    cmdclass={"build_ext": BuildKernels},
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
