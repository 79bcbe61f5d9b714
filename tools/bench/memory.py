"""Tallow's working memory, beside the least that the model's plain graph needs."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import tallow
from tools.bench.files import Files
from tools.bench.startup import private_megabytes


def _second_executor_megabytes(files: Files, threads: int) -> float:
    program = tallow.load(files.paths["Tallow"])
    first = tallow.Executor(program, threads)
    first(*files.inputs)
    before = private_megabytes()
    second = tallow.Executor(program, threads)
    second(*files.inputs)
    return private_megabytes() - before


def measure(files: Files, threads: int) -> tuple[float, float, float]:
    """In megabytes: the peak of live tensors, the working memory, and a second executor."""
    plain = tallow.compile(files.paths["Tallow"].with_suffix(".pt2"), delegate="none")
    live = plain.report()["methods"][0]["peak_live_bytes"]
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        second = process.submit(_second_executor_megabytes, files, threads).result()
    return live / 1e6, files.bench(threads)["working_bytes"] / 1e6, second
