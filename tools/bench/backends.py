"""Times the torch.compile backend beside others, and compile_forward's first call."""

import functools
import gc
import multiprocessing
import statistics
import tempfile
import time
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from tools.bench import turns
from tools.bench.files import check_output
from tools.bench.runtimes import Runner

# The least that any backend can take: Dynamo checks its guards, and calls a ready executor.
FLOOR = "Tallow Executor behind Dynamo"
WAYS = ("Tallow Executor", FLOOR, "Tallow backend", "Eager", "Inductor", "OpenVINO backend")
RATIOS = ("Dynamo over Executor", "Backend over Executor", "Speed-up")
# By default the backend compares the weights' contents, and with freeze=False they are inputs.
FREEZING = {"Tallow backend": True, "Tallow, default": None, "Tallow, freeze=False": False}
FREEZING_COLUMNS = ("freeze=True ms", "Default over it", "freeze=False over it")
WARM_STARTS = 3


def _load(way: str, name: str, threads: int) -> Runner:
    import torch

    from tools.bench.models import build

    torch.set_num_threads(threads)
    torch.set_grad_enabled(False)
    model, inputs = build(name)
    run: Any = model
    if way in ("Tallow Executor", FLOOR):
        import tallow

        run = executor = tallow.Executor(tallow.compile(model, inputs), threads)
        if way == FLOOR:
            run = torch.compile(
                model, backend=lambda *_: lambda *_: (executor(*inputs),), fullgraph=True
            )
    elif way in FREEZING:
        options = {"cache": False, "fallback": "error", "freeze": FREEZING[way]}
        run = torch.compile(model, backend="tallow", options=options)
    elif way == "Inductor":
        torch._inductor.config.freezing = True
        run = torch.compile(model)
    elif way == "OpenVINO backend":
        import openvino.torch  # noqa: F401

        config = {
            "INFERENCE_PRECISION_HINT": "f32",
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_NUM_THREADS": threads,
        }
        run = torch.compile(model, backend="openvino", options={"config": config})
    return lambda: run(*inputs)


def _time(ways: Iterable[str], name: str, threads: int, rounds: int) -> turns.Times:
    expected = _load("Eager", name, threads)().numpy()
    loaders: dict[str, turns.Loader] = {
        way: functools.partial(_load, way, name, threads) for way in ways
    }
    return turns.take_turns(name, loaders, rounds, functools.partial(check_output, expected))


def measure_freezing(name: str, threads: int, rounds: int) -> list[str]:
    times = _time(FREEZING, name, threads, rounds)
    frozen, *others = FREEZING
    ratios = (turns.quartiles_text(turns.ratios(times, way, frozen)) for way in others)
    return [name, str(threads), turns.median_text(times, frozen), *ratios]


def measure(name: str, threads: int, rounds: int) -> list[str]:
    times = _time(WAYS, name, threads, rounds)
    return [
        name,
        str(threads),
        *(turns.median_text(times, way) for way in WAYS),
        turns.quartiles_text(turns.ratios(times, FLOOR, "Tallow Executor")),
        turns.quartiles_text(turns.ratios(times, "Tallow backend", "Tallow Executor")),
        turns.quartiles_text(turns.speedups(times, "Tallow backend")),
    ]


def _first_result(name: str, cache: str) -> float:
    import tallow
    from tools.bench.models import build

    model, inputs = build(name)
    gc.collect()  # or the collection that loading the model has made due would be timed
    start = time.perf_counter()
    result = tallow.compile_forward(model, cache_dir=cache)(*inputs)
    seconds = time.perf_counter() - start
    check_output(model(*inputs).detach().numpy(), "Tallow", result.numpy())
    return seconds


def first_result_seconds(name: str, parent: Path) -> tuple[float, float]:
    """With an empty cache and with a warm one, each in a new process."""
    seconds = []
    with tempfile.TemporaryDirectory(dir=parent) as cache:
        for _ in range(1 + WARM_STARTS):
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                seconds.append(process.submit(_first_result, name, cache).result())
    return seconds[0], statistics.median(seconds[1:])
