"""Tallow's Vulkan delegate beside ncnn's, both in float16, and what each shader achieves."""

import json
import subprocess
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import tallow
from tools.bench import turns
from tools.bench.files import Files
from tools.bench.runtimes import Inputs, Runner, load_ncnn

COLUMNS = ("Model", "Dispatches", "MB moved", "Tallow ms", "ncnn ms", "Speed-up")
SHADER_COLUMNS = ("Shader", "Share of the time", "GFLOP/s", "GB/s", "Share of peak")
# Of the norm of PyTorch's float32 result, for both runtimes.
TOLERANCE = 5e-2


@dataclass(frozen=True)
class Result:
    model: str
    device: str
    steps: list[dict[str, Any]]  # those of the profile that ran on the GPU
    times: turns.Times

    def speedups(self) -> list[float]:
        return turns.speedups(self.times, "Tallow") if "ncnn" in self.times else []

    def cells(self) -> list[str]:
        return [
            self.model,
            str(sum(step["dispatches"] for step in self.steps)),
            f"{sum(step['bytes'] for step in self.steps) / 1e6:.1f}",
            *(turns.median_text(self.times, name) for name in ("Tallow", "ncnn")),
            turns.quartiles_text(self.speedups()) if self.speedups() else "",
        ]


def _load(path: Path, inputs: Inputs, threads: int) -> Runner:
    executor = tallow.Executor(tallow.load(path), threads, device="gpu")
    return lambda: executor(*inputs)


def measure(model: str, files: Files, threads: int, rounds: int) -> Result:
    """With no rounds, it only profiles."""

    def check(_: str, output: np.ndarray) -> None:
        error = output.reshape(files.expected.shape) - files.expected
        if not (share := np.linalg.norm(error) / np.linalg.norm(files.expected)) <= TOLERANCE:
            raise ValueError(f"its output is off by {share:.1e} of the norm of PyTorch's")

    source = files.paths["Tallow"].with_suffix(".pt2")
    path = source.with_name("gpu.tlw")
    tallow.compile(source, delegate="vulkan,none", quantize="fp16").save(path)
    command = ["tallow", "bench", str(path), "--device", "gpu", "--profile", "--json"]
    report = json.loads(subprocess.check_output(command))
    device = report["device"]["name"]
    loaders: dict[str, turns.Loader] = {"Tallow": partial(_load, path, files.inputs, threads)}
    if "ncnn" in files.paths:
        peer = files.paths["ncnn"]
        loaders["ncnn"] = partial(load_ncnn, peer, files.inputs, threads, None, device)
    times = turns.take_turns(model, loaders, max(rounds, 2), check) if rounds else {}
    path.unlink()
    return Result(model, device, [s for s in report["profile"] if s.get("dispatches")], times)


def shaders(results: list[Result], peak: list[float] | None) -> Iterator[list[str]]:
    """A shader's share of peak is that of arithmetic or of bandwidth, whichever is larger."""
    sums: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(3))
    for step in (step for result in results for step in result.steps):
        sums[step["shader"]] += (step["ms"], step["operations"], step["bytes"])
    total = sum(own[0] for own in sums.values())
    for name, own in sorted(sums.items(), key=lambda entry: -entry[1][0]):
        rates = own[1:] / own[0] / 1e6
        share = f"{max(rates / np.array(peak)):.0%}" if peak else ""
        yield [name, f"{own[0] / total:.1%}", *(f"{rate:.1f}" for rate in rates), share]
