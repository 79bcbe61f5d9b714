"""Times other runtimes' files: in Tallow and at home, and beside the same model from PyTorch."""

import tempfile
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import tallow
from tallow._home_runtimes import runtime_of
from tools.bench import turns
from tools.bench.files import Files
from tools.bench.runtimes import RUNTIMES, Inputs, Runner, load_litert

HOME_RUNTIMES = ("ONNX Runtime", "LiteRT", "ExecuTorch")


def _load(path: Path, inputs: Inputs, threads: int) -> Runner:
    program = tallow.load(path)
    executor = tallow.Executor(program, threads=threads)
    if len(program.outputs()) == 1:
        return lambda: executor(*inputs)
    return lambda: executor(*inputs)[0]


def _load_at_home(home: str, path: Path, inputs: Inputs, threads: int) -> Runner:
    if home == "LiteRT":
        return load_litert(path, inputs, threads)
    return RUNTIMES[home].load(path, inputs, threads, None)


def _made_up(port: Any) -> np.ndarray:
    if not all(isinstance(size, int) for size in port.shape):
        raise SystemExit(f"error: '{port.name}' has a free size; put an .npz beside the file")
    numbers = np.random.default_rng(0).random(port.shape)
    return np.asarray(numbers * (100 if np.dtype(port.type).itemsize == 1 else 1), port.type)


def beside_home(
    path: Path, given: Any, threads: list[int], rounds: int
) -> tuple[float, list[turns.Times]]:
    """The error of the worst output, and the times. Without `given`, the inputs are made up."""
    program, home = tallow.compile(path), runtime_of(str(path)).name
    ports = program.inputs()
    inputs = [given[port.name] for port in ports] if isinstance(given, Mapping) else given
    inputs = inputs or [_made_up(port) for port in ports]
    found = tallow.compare(path, inputs)
    with tempfile.TemporaryDirectory() as folder:
        program.save(compiled := Path(folder, "model.tlw"))
        return max(found.outputs.values()), [
            turns.take_turns(
                path.name,
                {
                    "Tallow": partial(_load, compiled, inputs, count),
                    home: partial(_load_at_home, home, path, inputs, count),
                },
                rounds,
                lambda name, output: None,
            )
            for count in threads
        ]


def beside_pytorch(model: str, files: Files, threads: int, rounds: int) -> dict[str, float]:
    """By runtime, the time of what its file compiles to, over that from the .pt2 file."""
    loaders = {"Tallow": partial(_load, files.paths["Tallow"], files.inputs, threads)}
    for name in (name for name in HOME_RUNTIMES if name in files.paths):
        program = tallow.compile(files.paths[name])
        program.save(compiled := files.paths[name].with_suffix(".tlw"))
        ports = program.inputs()
        # LiteRT's converter numbers the inputs in their names, and narrows them.
        order = sorted(port.name for port in ports) if name == "LiteRT" else None
        inputs = [
            files.inputs[order.index(port.name) if order else index].astype(port.type)
            for index, port in enumerate(ports)
        ]
        loaders[f"Tallow from {name}"] = partial(_load, compiled, inputs, threads)
    times = turns.take_turns(model, dict(loaders), rounds, files.check)
    return {
        name.removeprefix("Tallow from "): turns.ratios(times, name, "Tallow")[1] for name in times
    }
