"""Verify pyconv against PyTorch, race it against its peers, and print the tables.

Run it on Linux, with nothing else running. The first run installs the peers in .benchmark_cache/.
"""

import argparse
import sys
from pathlib import Path

from .engines import PEERS
from .environment import CACHE
from .races import RACES, Options
from .remote import EngineError


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description=__doc__,
        epilog="races:\n" + "\n".join(f"  {name:10}{race.__doc__}" for name, race in RACES.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("races", nargs="*", metavar="RACE", help="default: all")
    add(
        "--peers",
        type=_names,
        default=PEERS,
        help=f"some of {','.join(PEERS)}; or none, which also skips the check against PyTorch",
    )
    add("--workloads", type=_names, default=[], help="such as lenet5,unet,random-0-3")
    add("--python", help="an interpreter that already has the peers")
    add("--seed", type=int, default=0, help="of the random networks (default: %(default)s)")
    add("--count", type=int, default=8, help="of the random networks (default: %(default)s)")
    add("--seconds", type=float, default=0.25, help="of one round (default: %(default)s)")
    add(
        "--fashion-mnist",
        type=Path,
        default=Path("/usr/share/datasets/fashion-mnist"),
        metavar="FOLDER",
        help="with the gzipped IDX files (default: %(default)s)",
    )
    add("--json", type=Path, default=CACHE / "results.json", help="the file that gathers results")
    return parser


def _names(text: str) -> list[str]:
    return [] if text == "none" else text.split(",")


def main() -> int:
    """Run the chosen races. Return 1 if an engine failed or disagreed with PyTorch."""
    parser = _parser()
    arguments = vars(parser.parse_args())
    races, json_path = arguments.pop("races") or list(RACES), arguments.pop("json")
    options = Options(**arguments)
    if options.count < 1:
        parser.error("--count must be at least 1")
    for given, known in (
        (races, list(RACES)),
        (options.peers, list(PEERS)),
        (options.workloads, list(options.known_networks())),
    ):
        if unknown := [name for name in given if name not in known]:
            parser.error(f"{unknown[0]!r} is not one of {', '.join(known)}")
    failed = False
    for race in races:
        try:
            result = RACES[race](options)
        except EngineError as error:
            print(f"The {race} race stopped. {error}", file=sys.stderr)
            failed = True
        else:
            result.show()
            result.save(race, json_path)
            failed |= result.failed
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
