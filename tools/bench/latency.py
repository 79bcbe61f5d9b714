"""Times Tallow and its peers in turns, after checking each one's output against PyTorch.

Each runtime has a process of its own, which is stopped while it is not its turn, so that no idle
thread pool spins against another.
"""

import multiprocessing
import os
import signal
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np

from tools.bench.files import Files
from tools.bench.runtimes import RUNTIMES, Inputs

TURN_SECONDS = 0.15


def _serve(pipe: Connection, name: str, path: Path, inputs: Inputs, threads: int) -> None:
    run = RUNTIMES[name].load(path, inputs, threads, None)
    pipe.send(np.asarray(run()).copy())
    while pipe.recv():
        run()  # warms the caches and wakes the threads
        times: list[float] = []
        while sum(times) < TURN_SECONDS:
            start = time.perf_counter()
            run()
            times.append(time.perf_counter() - start)
        pipe.send(statistics.median(times) * 1000)


class _Worker:
    def __init__(self, name: str, path: Path, inputs: Inputs, threads: int) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, far_end = context.Pipe()
        self._process = context.Process(target=_serve, args=(far_end, name, path, inputs, threads))
        self._process.start()
        far_end.close()

    def first_output(self) -> np.ndarray:
        output: np.ndarray = self._pipe.recv()
        self._signal(signal.SIGSTOP)
        return output

    def take_turn(self) -> float:
        self._signal(signal.SIGCONT)
        self._pipe.send(True)
        milliseconds: float = self._pipe.recv()
        self._signal(signal.SIGSTOP)
        return milliseconds

    def close(self) -> None:
        self._process.kill()
        self._process.join()

    def _signal(self, number: int) -> None:
        assert self._process.pid is not None
        os.kill(self._process.pid, number)


@dataclass(frozen=True)
class Latency:
    model: str
    threads: int
    times: dict[str, list[float]]  # each turn's milliseconds, for the runtimes that are right
    operations: float  # of the plain algorithms
    peak: float  # one core's GFLOP/s, which takes turns too

    def median(self, name: str) -> float:
        return statistics.median(self.times[name])

    def speedups(self) -> list[float]:
        """The quartiles of the fastest peer's time over Tallow's."""
        fastest = min((name for name in self.times if name != "Tallow"), key=self.median)
        pairs = zip(self.times[fastest], self.times["Tallow"], strict=True)
        return statistics.quantiles([peer / own for peer, own in pairs], n=4)

    def cells(self, runtimes: list[str]) -> list[str]:
        low, middle, high = self.speedups()
        return [
            self.model,
            str(self.threads),
            *(
                f"{self.median(name):.{2 if self.median(name) < 100 else 0}f}"
                if name in self.times
                else ""
                for name in runtimes
            ),
            f"{middle:.2f} ({low:.2f} to {high:.2f})",
            f"{self.operations / self.median('Tallow') / 1e6 / self.peak / self.threads:.0%}",
        ]


def measure(model: str, files: Files, threads: int, rounds: int, peak_program: Path) -> Latency:
    operations = sum(step["operations"] for step in files.bench(threads)["profile"])
    workers: dict[str, _Worker] = {}
    try:
        for name, path in files.paths.items():
            workers[name] = _Worker(name, path, files.inputs, threads)
            try:
                files.check(workers[name].first_output())
            except (ValueError, EOFError) as error:
                message = f"{name} cannot run {model}: {str(error) or 'it crashed'}"
                if name == "Tallow":
                    sys.exit(f"error: {message}")
                print(message, file=sys.stderr)
                workers.pop(name).close()
        times: dict[str, list[float]] = {name: [] for name in workers}
        names = list(workers)
        peaks = []
        for turn in range(rounds):
            peaks.append(float(subprocess.check_output(peak_program)))
            for name in names[turn % len(names) :] + names[: turn % len(names)]:
                times[name].append(workers[name].take_turn())
        return Latency(model, threads, times, operations, statistics.median(peaks))
    finally:
        for worker in workers.values():
            worker.close()
