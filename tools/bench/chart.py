"""Draws how much faster Tallow is than the fastest peer."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from tools.bench.latency import Latency


def draw(results: list[Latency], path: Path) -> None:
    models = list(dict.fromkeys(result.model for result in results))
    counts = sorted({result.threads for result in results})
    height = 0.8 / len(counts)
    figure = Figure(figsize=(7, 1 + 0.4 * len(models)), layout="constrained")
    axes = figure.subplots()
    for index, threads in enumerate(counts):
        rows = [result for result in results if result.threads == threads]
        speedups = [row.speedups()[1] for row in rows]
        # The bars start at 1, so that a loss points the other way.
        bars = axes.barh(
            [models.index(row.model) - 0.4 + (index + 0.5) * height for row in rows],
            [speedup - 1 for speedup in speedups],
            height,
            left=1,
            label=f"{threads} thread{'s' * (threads > 1)}",
        )
        axes.bar_label(bars, [f"{speedup:.2f}" for speedup in speedups], padding=2, fontsize=8)
    axes.axvline(1, color="black", linewidth=1)
    axes.set_yticks(range(len(models)), models)
    axes.use_sticky_edges = False
    axes.margins(x=0.1, y=0.02)
    axes.invert_yaxis()
    axes.set_xlabel("The fastest peer's time over Tallow's. Below 1, Tallow loses.")
    axes.legend()
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "tallow"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})
