"""Draw pyconv's speed-ups from the file of results."""

from collections.abc import Iterator
from typing import Any

import matplotlib.pyplot as plt

from ..engines import PEERS
from ..harness.options import Options
from ..harness.process import BenchmarkError
from ..harness.results import Result, read_results

_OURS, _THEIRS = "#0072b2", "#b4b9bf"


def _draw(axes: Any, race: dict[str, Any]) -> None:
    """Draw one race: for each workload, pyconv's speed above that of its fastest peer."""
    rows = [row for row in race["rows"] if row["ratio"]]
    for position, row in enumerate(rows):
        peers = {name: ms for name, ms in row["values"].items() if name in PEERS and ms}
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


def chart(options: Options) -> Iterator[Result]:
    """Write the chart, with one panel for each race. It measures nothing, so it has no table."""
    results = read_results(options.json)
    if not options.panels:
        raise BenchmarkError("--panels must name a race.")
    for name in options.panels:
        rows = results[name]["rows"] if name in results else []
        if not any(row["ratio"] and row["values"].keys() & PEERS for row in rows):
            raise BenchmarkError(
                f"{options.json} has no {name} race against a peer; run one first."
            )
    races = [results[name] for name in options.panels]
    heights = [0.5 * len(race["rows"]) + 0.5 for race in races]
    figure, panels = plt.subplots(
        len(races),
        squeeze=False,
        height_ratios=heights,
        figsize=(8, sum(heights) + 0.5),
        layout="constrained",
    )
    for axes, race in zip(panels.flat, races, strict=True):
        _draw(axes, race)
    figure.supxlabel(f"Speed, as a multiple of the fastest peer's ({races[0]['machine']})", size=9)
    figure.savefig(options.image, dpi=130)
    print(f"Wrote {options.image}")
    return iter(())
