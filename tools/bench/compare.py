"""Times Tallow and its peers in turns, after checking each one's output against PyTorch.

Each runtime has a process of its own, which is stopped while it is not its turn, so that no idle
thread pool spins against another.
"""

import argparse
import multiprocessing
import os
import signal
import statistics
import sys
import time
from importlib.metadata import version
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np

from tools.bench.runtimes import RUNTIMES, Inputs

TOLERANCE = 1e-4  # of the output's largest magnitude
TURN_SECONDS = 0.15


def serve(pipe: Connection, name: str, path: Path, inputs: Inputs, threads: int) -> None:
    run = RUNTIMES[name].load(path, inputs, threads)
    pipe.send(np.asarray(run()).copy())
    while pipe.recv():
        run()  # warms the caches and wakes the threads
        times: list[float] = []
        while len(times) < 3 or sum(times) < TURN_SECONDS:
            start = time.perf_counter()
            run()
            times.append(time.perf_counter() - start)
        pipe.send(statistics.median(times) * 1000)


class Worker:
    def __init__(self, name: str, path: Path, inputs: Inputs, threads: int) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, far_end = context.Pipe()
        self._process = context.Process(target=serve, args=(far_end, name, path, inputs, threads))
        self._process.start()
        far_end.close()
        self.output: np.ndarray = self._pipe.recv()
        self._signal(signal.SIGSTOP)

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


def prepare(model_name: str, cache: Path) -> tuple[dict[str, Path], Inputs, np.ndarray]:
    """Gives each runtime's file, the inputs, and PyTorch's answer."""
    import torch

    from tools.bench.models import MODELS

    torch.manual_seed(0)
    model, inputs = MODELS[model_name]()
    model.eval()
    paths = {}
    for name, runtime in RUNTIMES.items():
        folder = cache / f"{model_name}-{runtime.package}-{version(runtime.package)}"
        paths[name] = folder / f"model{runtime.suffix}"
        if name == "Tallow" or not (folder / "done").exists():
            print(f"==> Converting {model_name} for {name}", file=sys.stderr)
            folder.mkdir(parents=True, exist_ok=True)
            runtime.convert(model, inputs, paths[name])
            (folder / "done").touch()
    with torch.no_grad():
        return paths, [x.numpy() for x in inputs], model(*inputs).numpy()


def measure(
    paths: dict[str, Path], inputs: Inputs, expected: np.ndarray, threads: int, rounds: int
) -> dict[str, list[float]]:
    workers: dict[str, Worker] = {}
    try:
        for name, path in paths.items():
            workers[name] = Worker(name, path, inputs, threads)
            error = np.abs(workers[name].output - expected).max() / np.abs(expected).max()
            if not error <= TOLERANCE:
                sys.exit(f"error: {name} is off by {error:.1e} of the output's scale on {path}")
        times: dict[str, list[float]] = {name: [] for name in workers}
        names = list(workers)
        for turn in range(rounds):
            for name in names[turn % len(names) :] + names[: turn % len(names)]:
                times[name].append(workers[name].take_turn())
        return times
    finally:
        for worker in workers.values():
            worker.close()


def table_row(model: str, threads: int, times: dict[str, list[float]]) -> str:
    medians = {name: statistics.median(values) for name, values in times.items()}
    fastest = min((name for name in times if name != "Tallow"), key=lambda name: medians[name])
    ratios = [own / peer for own, peer in zip(times["Tallow"], times[fastest], strict=True)]
    low, middle, high = statistics.quantiles(ratios, n=4)
    cells = [
        model,
        str(threads),
        *(f"{value:.2f}" for value in medians.values()),
        f"{middle:.2f} ({low:.2f} to {high:.2f})",
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    from tools.bench.models import MODELS

    parser = argparse.ArgumentParser(prog="tools/bench/run", description=__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--rounds", type=int, default=20, help="turns that each runtime gets")
    parser.add_argument("--cache", type=Path, required=True, help=argparse.SUPPRESS)
    arguments = parser.parse_args()

    prepared = {model: prepare(model, arguments.cache) for model in arguments.models}
    print(", ".join(f"{name} {version(runtime.package)}" for name, runtime in RUNTIMES.items()))
    print(
        "\n| Model | Threads", *(f"| {name} ms" for name in RUNTIMES), "| Tallow / fastest peer |"
    )
    print("|---" * (len(RUNTIMES) + 3) + "|")
    for model, (paths, inputs, expected) in prepared.items():
        for threads in arguments.threads:
            print(
                table_row(
                    model,
                    threads,
                    measure(paths, inputs, expected, threads, max(arguments.rounds, 2)),
                ),
                flush=True,
            )


if __name__ == "__main__":
    main()
