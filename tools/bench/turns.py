"""Times Tallow and its peers in turns, after checking each one's output against PyTorch.

Each runtime has a process of its own, which is stopped while it is not its turn, so that no idle
thread pool spins against another.
"""

import multiprocessing
import os
import signal
import statistics
import sys
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any

import numpy as np

TURN_SECONDS = 0.15

Loader = Callable[[], Callable[[], Any]]  # runs in the new process, and gives what is to be timed
Times = dict[str, list[float]]  # each turn's milliseconds, by runtime


def _serve(pipe: Connection, load: Loader) -> None:
    os.dup2(2, 1)  # some peers chatter, and the tables go to standard output
    run = load()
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
    def __init__(self, load: Loader) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, far_end = context.Pipe()
        self._process = context.Process(target=_serve, args=(far_end, load))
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


def take_turns(
    model: str,
    loaders: dict[str, Loader],
    rounds: int,
    check: Callable[[str, np.ndarray], None],
    before_round: Callable[[], None] = lambda: None,
) -> Times:
    """A peer is left out if `check` raises a ValueError on its name and output."""
    workers: dict[str, _Worker] = {}
    try:
        for name, load in loaders.items():
            workers[name] = _Worker(load)
            try:
                check(name, workers[name].first_output())
            except (ValueError, EOFError) as error:
                message = f"{name} cannot run {model}: {str(error) or 'it crashed'}"
                if name.startswith("Tallow"):
                    sys.exit(f"error: {message}")
                print(message, file=sys.stderr)
                workers.pop(name).close()
        times: Times = {name: [] for name in workers}
        names = list(workers)
        for turn in range(rounds):
            before_round()
            for name in names[turn % len(names) :] + names[: turn % len(names)]:
                times[name].append(workers[name].take_turn())
        return times
    finally:
        for worker in workers.values():
            worker.close()


def ratios(times: Times, name: str, base: str) -> list[float]:
    """One runtime's median over another's, between the quartiles of their ratios turn by turn."""
    pairs = zip(times[name], times[base], strict=True)
    low, _, high = statistics.quantiles([a / b for a, b in pairs], n=4)
    return [low, statistics.median(times[name]) / statistics.median(times[base]), high]


def speedups(times: Times, own: str) -> list[float]:
    """The `ratios` of the fastest peer to `own`."""
    peers = (name for name in times if not name.startswith("Tallow"))
    return ratios(times, min(peers, key=lambda name: statistics.median(times[name])), own)


def quartiles_text(quartiles: list[float]) -> str:
    low, middle, high = quartiles
    return f"{middle:.2f} ({low:.2f} to {high:.2f})"


def median_text(times: Times, name: str) -> str:
    if name not in times:
        return ""
    median = statistics.median(times[name])
    return f"{median:.{2 if median < 100 else 0}f}"
