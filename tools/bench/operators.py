"""Times single operators beside eager PyTorch, on one thread, at a real size and ten times it."""

import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils import _pytree

import tallow
from tools.bench import operator_cases, special_cases
from tools.bench.operator_cases import Case, Tensors

CASES = operator_cases.CASES | special_cases.CASES
MOST_RATIO = 2
# Tallow's time may grow by this much more than PyTorch's before it counts as faster growth.
MOST_GROWTH = 2
# It may take this many times the bytes of its inputs and results as int64, and some for any size.
MOST_MEMORY = 4
FIXED_BYTES = 16 << 20
TURN_SECONDS = 0.004
COLUMNS = ("Operator", "Type", "Eager ms", "Tallow ms", "Ratio", "At ten times", "Flag")


@dataclass(frozen=True)
class Result:
    name: str
    kind: torch.dtype
    seconds: list[tuple[float, float]]  # PyTorch's and Tallow's, for each size that ran
    failure: str = ""

    @property
    def ratios(self) -> list[float]:
        return [own / eager for eager, own in self.seconds]

    @property
    def flag(self) -> str:
        if self.failure:
            return self.failure
        if self.ratios[-1] > max(MOST_GROWTH * self.ratios[0], 1):
            return "grows faster"
        return "slow" if max(self.ratios) > MOST_RATIO else ""

    def cells(self) -> list[str]:
        figures = [f"{seconds * 1000:.3f}" for pair in self.seconds[:1] for seconds in pair]
        figures += [f"{ratio:.2f}" for ratio in self.ratios]
        kind = str(self.kind).removeprefix("torch.")
        return [self.name, kind, *figures, *[""] * (4 - len(figures)), self.flag]


class _Call(torch.nn.Module):
    def __init__(self, function: Callable[..., object]) -> None:
        super().__init__()
        self.function = function

    def forward(self, *inputs: torch.Tensor) -> list[Any]:
        return list(_pytree.tree_leaves(self.function(*inputs)))


def turn(run: Callable[[], object]) -> float:
    times: list[float] = []
    while sum(times) < TURN_SECONDS:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def _seconds(case: Case, inputs: Tensors, rounds: int) -> tuple[float, float]:
    model = _Call(case.function).eval()
    expected = model(*inputs)
    limit = FIXED_BYTES + MOST_MEMORY * 8 * sum(x.numel() for x in (*inputs, *expected))
    executor = tallow.Executor(tallow.compile(model, inputs), threads=1, memory_limit=limit)
    arrays = [x.numpy() for x in inputs]
    for wanted, array in zip(expected, executor(*arrays), strict=True):
        if case.is_random:
            break
        # The tests hold the tolerances. This only makes sure that the same work is timed.
        share = (1e-2 if wanted.dtype == torch.float16 else 1e-4) * wanted.is_floating_point()
        scale = wanted.double().nan_to_num(0, 0, 0).abs().max().item()
        torch.testing.assert_close(
            torch.from_numpy(array), wanted, rtol=share, atol=share * scale, equal_nan=True
        )
    turns = [
        (turn(lambda: case.function(*inputs)), turn(lambda: executor(*arrays)))
        for _ in range(rounds)
    ]
    eager, own = (statistics.median(times) for times in zip(*turns, strict=True))
    return eager, own


def _measure(name: str, kind: torch.dtype, rounds: int, factors: Sequence[int]) -> Result:
    seconds: list[tuple[float, float]] = []
    for factor in factors:
        torch.manual_seed(0)
        try:
            seconds.append(_seconds(CASES[name], CASES[name].inputs(kind, factor), rounds))
        except tallow.Error as error:
            return Result(name, kind, seconds, str(error).splitlines()[0])
        except AssertionError:
            return Result(name, kind, seconds, "another result")
    return Result(name, kind, seconds)


def sweep(names: Sequence[str], rounds: int, factors: Sequence[int] = (1, 10)) -> Iterator[Result]:
    torch.set_num_threads(1)
    with torch.no_grad():
        for name in special_cases.CASES if list(names) == ["special"] else names or CASES:
            for kind in CASES[name].types:
                yield _measure(name, kind, rounds, factors)
