"""What Tallow itself costs: the time to compile, and the time between two kernels."""

import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import to_edge_transform_and_lower
from torch import nn

import tallow
from tools.bench.files import Files


def _seconds(function: Callable[[], object], runs: int) -> float:
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def compile_seconds(files: Files) -> tuple[float, float]:
    """Tallow's and ExecuTorch's, from one exported program. Only Tallow's includes the files."""
    source = files.paths["Tallow"].with_suffix(".pt2")
    exported = torch.export.load(source)

    def lower() -> object:
        edge = to_edge_transform_and_lower(exported, partitioner=[XnnpackPartitioner()])
        return edge.to_executorch().buffer

    return _seconds(lambda: tallow.compile(source), 3), _seconds(lower, 1)


class _Block(nn.Module):
    """Alternates between kernels and the delegate, which is the hard case for a partitioner."""

    def __init__(self) -> None:
        super().__init__()
        self.linear = nn.Linear(32, 32)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x + self.linear(x.cumsum(-1)).relu().softmax(-1)


def deep_compile_seconds(blocks: int) -> float:
    """A block has five nodes."""
    model = nn.Sequential(*(_Block() for _ in range(blocks)))
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "model.pt2")
        torch.export.save(torch.export.export(model, (torch.randn(4, 32),)), source)
        return _seconds(lambda: tallow.compile(source), 5)


class _Chain(nn.Module):
    def __init__(self, length: int) -> None:
        super().__init__()
        self.length = length

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        for _ in range(self.length):
            x = -x
        return x


def instruction_nanoseconds() -> float:
    """What one more instruction adds to a run. Its kernel negates one integer."""

    x = torch.ones(1, dtype=torch.int64)
    programs = [tallow.compile(_Chain(length), (x,)) for length in (10, 4010)]
    few, many = (len(program.report()["methods"][0]["instructions"]) for program in programs)
    short, long = (tallow.Executor(program, threads=1) for program in programs)
    # In turns, as a call from Python varies by more than the instructions take.
    extras = [_seconds(lambda: long(x), 11) - _seconds(lambda: short(x), 11) for _ in range(301)]
    return statistics.median(extras) / (many - few) * 1e9
