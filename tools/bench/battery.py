"""The CPU time of a model that runs ten times a second, as on a camera's frames."""

import statistics
import time

import numpy as np

import tallow
from tools.bench.files import Files

COLUMNS = ("Model", "CPU ms, 1 thread", "CPU ms, 2 threads", "Ratio", "Wall time, 2 over 1")
FRAME_SECONDS = 0.1


def measure(files: Files, rounds: int) -> list[str]:
    program = tallow.load(files.paths["Tallow"])
    executors = [tallow.Executor(program, threads) for threads in (1, 2)]

    def frame(executor: tallow.Executor) -> tuple[float, float]:
        cpu, start = time.process_time(), time.perf_counter()
        executor(*files.inputs)
        wall = time.perf_counter() - start
        time.sleep(max(FRAME_SECONDS - wall, FRAME_SECONDS / 2))
        return time.process_time() - cpu, wall

    # The first round packs the weights.
    turns = np.array([[frame(executor) for executor in executors] for _ in range(rounds + 1)][1:])
    milliseconds = np.median(turns[:, :, 0], 0) * 1000
    ratios = [statistics.median(turns[:, 1, kind] / turns[:, 0, kind]) for kind in (0, 1)]
    return [f"{figure:.2f}" for figure in (*milliseconds, *ratios)]
