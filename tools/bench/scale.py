"""How time and memory grow with the model, and with the number of runs."""

import resource
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import torch
from torch import nn

import tallow
from tools.bench.startup import private_megabytes

WIDTH = 32


def _layers(count: int, width: int = WIDTH) -> nn.Module:
    kinds = (lambda: nn.Linear(width, width), nn.Tanh, lambda: nn.Softmax(-1))
    return nn.Sequential(*(kinds[i % 3]() for i in range(count)))


# From a factor to a model, its width, and the number of methods that are made of it.
JOBS: dict[str, Callable[[int], tuple[nn.Module, int, int]]] = {
    "nodes": lambda factor: (_layers(1500 * factor), WIDTH, 1),
    "methods": lambda factor: (_layers(30), WIDTH, 50 * factor),
    "weights": lambda factor: (_layers(6 * factor, 2048), 2048, 1),
}


def _cost(*arguments: object) -> tuple[float, float]:
    """The least seconds of three runs, and the least cap on private MB that works, within 5%."""

    def run(cap: int) -> bool:
        def limit() -> None:
            resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))

        command = ["tallow", *map(str, arguments)]
        return subprocess.run(command, preexec_fn=limit, capture_output=True).returncode == 0

    low, high = 1 << 18, 1 << 32
    times = []
    for _ in range(3):
        start = time.perf_counter()
        if not run(high):
            raise RuntimeError(f"tallow {arguments[0]} failed")
        times.append(time.perf_counter() - start)
    while high > 1.05 * low:
        middle = int((low * high) ** 0.5)
        low, high = (low, middle) if run(middle) else (middle, high)
    return min(times), high / 1e6


def growth() -> Iterator[list[str]]:
    for name, job in JOBS.items():
        costs = []
        for factor in (1, 10):
            model, width, methods = job(factor)
            with tempfile.TemporaryDirectory() as temporary:
                folder, x = Path(temporary), torch.randn(4, width)
                torch.export.save(torch.export.export(model, (x,)), folder / "model.pt2")
                np.save(folder / "x.npy", x.numpy())
                sources = [f"m{i}={folder / 'model.pt2'}" for i in range(methods)]
                path, flags = folder / "model.tlw", ["--method", "m0", "--threads", 1]
                compiling = _cost("compile", *sources, "-o", path)
                costs.append(compiling + _cost("run", path, folder / "x.npy", "-o", folder, *flags))
        yield [name, *(f"{few:.3g} to {many:.3g}" for few, many in zip(*costs, strict=True))]


def memory_over_runs() -> Iterator[tuple[int, float]]:
    """From Python, with other rows in each run, and with XNNPACK and Tallow's kernels both."""
    model = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.LayerNorm(WIDTH), nn.Linear(WIDTH, WIDTH))
    shapes, specs = ({0: torch.export.Dim("rows")},), {"prefer": "xnnpack"}
    program = tallow.compile(model, (torch.randn(4, WIDTH),), shapes, delegate_options=specs)
    executor, x = tallow.Executor(program, threads=2), np.ones((200, WIDTH), np.float32)
    start = private_megabytes()
    for run in range(1, 1_000_001):
        executor(x[: run * 37 % len(x)])
        if run in (1000, 10_000, 100_000, 1_000_000):
            yield run, private_megabytes() - start
