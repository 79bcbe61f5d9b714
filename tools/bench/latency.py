"""Times Tallow and its peers on the files that each has converted."""

import functools
import statistics
import subprocess
from dataclasses import dataclass
from pathlib import Path

from tools.bench.files import Files
from tools.bench.runtimes import RUNTIMES
from tools.bench.turns import Loader, Times, median_text, quartiles_text, speedups, take_turns


@dataclass(frozen=True)
class Latency:
    model: str
    threads: int
    times: Times  # each turn's milliseconds, for the runtimes that are right
    operations: float  # of the plain algorithms
    peak: float  # one core's GFLOP/s, which takes turns too

    def median(self, name: str) -> float:
        return statistics.median(self.times[name])

    def speedups(self) -> list[float]:
        """The fastest peer's time over Tallow's, between its quartiles."""
        return speedups(self.times, "Tallow")

    def cells(self, runtimes: list[str]) -> list[str]:
        return [
            self.model,
            str(self.threads),
            *(median_text(self.times, name) for name in runtimes),
            quartiles_text(self.speedups()),
            f"{self.operations / self.median('Tallow') / 1e6 / self.peak / self.threads:.0%}",
        ]


def measure(model: str, files: Files, threads: int, rounds: int, peak_program: Path) -> Latency:
    operations = sum(step["operations"] for step in files.bench(threads)["profile"])
    loaders: dict[str, Loader] = {
        name: functools.partial(RUNTIMES[name].load, path, files.inputs, threads, None)
        for name, path in files.paths.items()
    }
    peaks: list[float] = []
    times = take_turns(
        model,
        loaders,
        rounds,
        files.check,
        lambda: peaks.append(float(subprocess.check_output(peak_program))),
    )
    return Latency(model, threads, times, operations, statistics.median(peaks))
