"""Run the kernel tests in this very process, since a child would escape an emulator.

First it makes sure that the build and the instruction sets are the ones that were meant.
"""

import argparse
import os
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from pyconv.engine.extension import core

TESTS = Path(__file__).parents[1] / "tests"
TOPICS = [
    "kernels",
    "kernel_edges",
    "grouped_kernels",
    "lone_kernels",
    "warp",
    "fingerprint",
    "losses",
    "optimizers",
    "plans",
    "checking",
]
# For each test. Only a hang takes this long, even under an emulator.
TIMEOUT_SECONDS = 1800


@dataclass(eq=False)
class Sample:
    """A pytest plugin that keeps the first of each test's cases, and every nth after it."""

    every: int

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        """Thin out the cases."""
        cases: dict[str, list[pytest.Item]] = {}
        for item in items:
            cases.setdefault(item.nodeid.partition("[")[0], []).append(item)
        items[:] = [item for group in cases.values() for item in group[:: self.every]]


def main() -> int:
    """Return pytest's exit code."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--built-in", type=Path, default=sys.prefix, help="where the extension is")
    parser.add_argument("--sets", nargs="*", help="the instruction sets that it should offer")
    parser.add_argument("--every", type=int, default=1, help="run one case in so many")
    options = parser.parse_args()
    extension, sets = Path(core.__file__), list(core.instruction_sets())
    print(f"{extension} offers {', '.join(sets)}", flush=True)
    if not extension.is_relative_to(options.built_in):
        sys.exit(f"Expected the extension in {options.built_in}.")
    if options.sets and sets != options.sets:
        sys.exit(f"Expected the instruction sets {', '.join(options.sets)}.")
    topics = TOPICS if options.every > 1 else [*TOPICS, "random_networks"]
    # A sanitizer reports on the real standard error. The project's settings need pytest-qt.
    arguments = ["--quiet", "--capture=sys", "--disable-plugin-autoload", "-p", "no:cacheprovider"]
    arguments += [f"--config-file={os.devnull}", f"--rootdir={TESTS}", "-Werror"]
    arguments += ["-p", "pytest_timeout", f"--timeout={TIMEOUT_SECONDS}", "--timeout-method=thread"]
    files = [str(TESTS / f"test_{topic}.py") for topic in topics]
    return pytest.main([*arguments, *files], plugins=[Sample(options.every)])


if __name__ == "__main__":
    sys.exit(main())
