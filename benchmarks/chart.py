"""Draw pyconv's speed-ups from a file of results. Needs matplotlib.

python -m benchmarks.chart .benchmark_cache/results.json docs/images/speed.png
"""

import argparse
import json
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt

_OURS, _THEIRS = "#0072b2", "#b4b9bf"


def draw(axes: Any, race: dict[str, Any]) -> None:
    """Draw one race: for each workload, pyconv's speed above that of its fastest peer."""
    rows = [row for row in race["rows"] if row["ratio"]]
    for position, row in enumerate(rows):
        peers = {name: ms for name, ms in row["values"].items() if name != "pyconv" and ms}
        fastest = min(peers, key=peers.__getitem__)
        ours = f"{row['ratio']:.1f}×  pyconv, {row['values']['pyconv']:.3g} ms"
        for offset, speed, colour, label in (
            (-0.2, row["ratio"], _OURS, ours),
            (0.2, 1, _THEIRS, f"{fastest}, {peers[fastest]:.3g} ms"),
        ):
            bar = axes.barh(position + offset, speed, 0.38, color=colour)
            axes.bar_label(bar, [label], padding=4, fontsize=8)
    axes.set_yticks(range(len(rows)), [row["name"] for row in rows])
    axes.set_ylim(len(rows) - 0.5, -0.5)
    axes.margins(x=0.3)
    axes.set_title(race["title"].removesuffix(", ms"), loc="left", fontweight="bold")
    axes.spines[["top", "right"]].set_visible(False)


def main() -> None:
    """Write the chart, with one panel for each race."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("image", type=Path)
    parser.add_argument("--races", nargs="+", default=["train"], help="races against the peers")
    arguments = parser.parse_args()
    results = json.loads(arguments.results.read_bytes())
    for name in arguments.races:
        if name not in results or not any(row["ratio"] for row in results[name]["rows"]):
            parser.error(f"{arguments.results} has no {name} race against a peer; run one first")
    races = [results[name] for name in arguments.races]
    heights = [0.5 * len(race["rows"]) + 0.5 for race in races]
    figure, panels = plt.subplots(
        len(races),
        squeeze=False,
        height_ratios=heights,
        figsize=(8, sum(heights) + 0.5),
        layout="constrained",
    )
    for axes, race in zip(panels.flat, races, strict=True):
        draw(axes, race)
    figure.supxlabel(f"Speed, as a multiple of the fastest peer's ({races[0]['machine']})", size=9)
    figure.savefig(arguments.image, dpi=130)


if __name__ == "__main__":
    main()
