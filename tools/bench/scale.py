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


class _History(nn.Module):
    """All the layers' results live until the end."""

    def __init__(self, count: int) -> None:
        super().__init__()
        self.layer = nn.Linear(WIDTH, WIDTH)
        self.count = count

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.stack([x := self.layer(x).tanh() for _ in range(self.count)])


# From a factor to a model, its width, and the number of methods that are made of it.
JOBS: dict[str, Callable[[int], tuple[nn.Module, int, int]]] = {
    "nodes": lambda factor: (_layers(1500 * factor), WIDTH, 1),
    "live tensors": lambda factor: (_History(500 * factor), WIDTH, 1),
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


def calibration_memory() -> Iterator[tuple[int, float]]:
    """The peak resident MB of a compile, by the number of samples."""
    model = nn.Sequential(nn.Conv2d(3, 8, 3, 4), nn.ReLU(), nn.Conv2d(8, 8, 3))
    with tempfile.TemporaryDirectory() as temporary:
        folder, x = Path(temporary), torch.randn(1, 3, 224, 224)
        torch.export.save(torch.export.export(model, (x,)), folder / "model.pt2")
        for count in (100, 1000):
            np.savez(folder / "samples.npz", torch.randn(count, *x.shape).numpy())
            flags = ["--quantize", "int8", "--calibration", folder / "samples.npz"]
            command = [
                "tallow",
                "compile",
                folder / "model.pt2",
                "-o",
                folder / "model.tlw",
                *flags,
            ]
            # A child's peak starts at its parent's, so a small program starts it.
            timed = subprocess.run(
                ["/usr/bin/time", "-f", "%M", *map(str, command)], capture_output=True, check=True
            )
            yield count, int(timed.stderr.split()[-1]) * 1024 / 1e6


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
