"""Loads the compiled kernels."""

import os
from importlib import import_module

# libgomp reads this once, as it loads. By default its idle threads spin for milliseconds, which
# starves any other thread pool in the process; this is long enough to bridge two training steps.
_SPIN = "GOMP_SPINCOUNT"
_ours = _SPIN not in os.environ and "OMP_WAIT_POLICY" not in os.environ
if _ours:
    os.environ[_SPIN] = "10000"
try:
    # By name: import-linter cannot see a compiled module, and would take its package for it.
    core = import_module("pyconv._core")
except ModuleNotFoundError as error:
    raise ImportError(
        f"pyconv's compiled extension is missing beside {__file__}. This is a source folder that "
        "was never built: run `pip install -e .` in it, or start Python in another folder to use "
        "an installed copy."
    ) from error
finally:
    if _ours:
        del os.environ[_SPIN]

__all__ = ["core"]
