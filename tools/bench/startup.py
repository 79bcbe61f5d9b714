"""Start-up time and private memory, each in a new process, with the runtime's own cache warm."""

import importlib
import itertools
import multiprocessing
import re
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from tools.bench.files import Files
from tools.bench.runtimes import RUNTIMES, Inputs

STEADY_RUNS = 5


def private_megabytes() -> float:
    """Memory that no file backs, so that the system can neither share nor drop it."""
    found = re.search(r"RssAnon:\s*(\d+) kB", Path("/proc/self/status").read_text())
    assert found is not None
    return int(found[1]) * 1024 / 1e6


def _start(
    name: str, path: Path, inputs: Inputs, threads: int, cache: Path | None
) -> tuple[float, ...]:
    for module in RUNTIMES[name].modules:
        importlib.import_module(module)
    memory = private_megabytes()
    marks = [time.perf_counter()]
    run = RUNTIMES[name].load(path, inputs, threads, cache)
    for _ in range(1 + STEADY_RUNS):
        run()
        marks.append(time.perf_counter())
    first, *steady = (after - before for before, after in itertools.pairwise(marks))
    return first * 1000, (first - statistics.median(steady)) * 1000, private_megabytes() - memory


def measure(files: Files, threads: int, rounds: int) -> dict[str, list[float]]:
    """Each runtime's median milliseconds to the first result and of start-up, and megabytes."""
    context = multiprocessing.get_context("spawn")
    samples: dict[str, list[tuple[float, ...]]] = {}
    # Beside the models, as the usual temporary folder may be in memory.
    with tempfile.TemporaryDirectory(dir=files.paths["Tallow"].parent) as folder:
        entries = [(name, name, Path(folder, name)) for name in files.paths]
        for _, _, cache in entries:
            cache.mkdir()
        for _ in range(1 + rounds):
            for label, name, given in [("Tallow, no cache", "Tallow", None), *entries]:
                with ProcessPoolExecutor(1, context) as process:
                    job = process.submit(
                        _start, name, files.paths[name], files.inputs, threads, given
                    )
                    if job.exception() is None:
                        samples.setdefault(label, []).append(job.result())
    # The first round filled the caches.
    return {
        label: [statistics.median(figures) for figures in zip(*rest, strict=True)]
        for label, (_, *rest) in samples.items()
    }
