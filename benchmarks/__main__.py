"""Verify pyconv against PyTorch, race it against its peers, and print the tables.

Run it on Linux, with nothing else running. The first run installs the peers in .benchmark_cache/.
"""

import argparse
import shutil
import sys
from pathlib import Path

from .engines import PEERS
from .harness.environment import CACHE
from .harness.options import Options
from .harness.process import BenchmarkError
from .harness.report import print_result
from .suites import SUITES


def _parser() -> argparse.ArgumentParser:
    lines = (f"{' *'[suite.default]} {name:22}{suite.summary}" for name, suite in SUITES.items())
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description=__doc__,
        epilog="suites:\n" + "\n".join(lines),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", help="default: those marked * below")
    add(
        "--peers",
        type=_names,
        help=f"some of {','.join(PEERS)}; or none, which also skips the check against PyTorch "
        "(default: all, or none with --baseline)",
    )
    add("--python", type=_interpreter, help="an interpreter that already has the peers")
    add(
        "--baseline",
        type=_interpreter,
        metavar="PYTHON",
        help="an interpreter with another build of pyconv, to race against this one",
    )
    add("--workloads", type=_names, default=[], help="such as lenet5,unet,random-0-3")
    add(
        "--seconds",
        type=float,
        default=0.25,
        help="of one round of steps; with 0, no time is judged (default: %(default)s)",
    )
    add("--rounds", type=_positive, default=3, help="of which the best counts (default: 3)")
    add("--json", type=Path, default=CACHE / "results.json", help="the file that gathers results")

    add = parser.add_argument_group("options of some suites").add_argument
    add("--seed", type=int, default=0, help="random, cost-model: what to draw from (default: 0)")
    add("--count", type=_positive, help="random, cost-model: how many networks or layers")
    add(
        "--fashion-mnist",
        type=Path,
        default=Path("/usr/share/datasets/fashion-mnist"),
        metavar="FOLDER",
        help="script, accuracy: the gzipped IDX files (default: %(default)s)",
    )
    add("--panels", type=_names, default=["train"], help="chart: what to draw (default: train)")
    add("--image", type=Path, default=CACHE / "speed.png", help="chart: the file to write")
    return parser


def _names(text: str) -> list[str]:
    return [] if text == "none" else text.split(",")


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive integer")
    return int(text)


def _interpreter(text: str) -> str:
    if not (path := shutil.which(text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not an executable")
    # Resolving the link would lead out of its virtual environment.
    return str(Path(path).absolute())


def _run(name: str, options: Options) -> bool:
    """Print and save each of a suite's tables as it comes. Return whether all went well."""
    passed = True
    try:
        for result in SUITES[name].load()(options):
            print_result(result)
            result.save(options.json)
            passed &= not result.failed(options.judge_times)
    except (BenchmarkError, ImportError) as error:
        print(f"The {name} suite stopped. {error}", file=sys.stderr)
        return False
    return passed


def main() -> int:
    """Run the chosen suites. Return 1 if an engine failed, disagreed, or missed a target."""
    parser = _parser()
    arguments = vars(parser.parse_intermixed_args())
    suites = arguments.pop("suites") or [name for name, suite in SUITES.items() if suite.default]
    if arguments["peers"] is None:
        arguments["peers"] = [] if arguments["baseline"] else PEERS
    options = Options(**arguments)
    for given, known in ((suites, list(SUITES)), (options.peers, list(PEERS))):
        if unknown := [name for name in given if name not in known]:
            parser.error(f"{unknown[0]!r} is not one of {', '.join(known)}")
    passed = [_run(name, options) for name in suites]
    return int(not all(passed))


if __name__ == "__main__":
    sys.exit(main())
