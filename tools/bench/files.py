"""Converts each model for each runtime, once, and keeps the files.

Each conversion has a process of its own, as some converters crash and LiteRT's has its own Python.
"""

import json
import subprocess
import sys
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from tools.bench.runtimes import RUNTIMES, Inputs

TOLERANCE = 1e-4  # of the output's largest magnitude
PEER_TOLERANCE = 1e-2  # so that one whose Winograd or exponential is rougher stays in the race
CONVERSION_SECONDS = 900
_REFERENCE = "arrays.npz"  # PyTorch's result and the inputs, beside Tallow's file


@dataclass(frozen=True)
class Files:
    paths: dict[str, Path]  # of the runtimes whose converter worked
    inputs: Inputs
    expected: np.ndarray

    def bench(self, threads: int) -> Any:
        """What `tallow bench --profile` says."""
        flags = ["--threads", str(threads), "--profile", "--json"]
        return json.loads(
            subprocess.check_output(["tallow", "bench", self.paths["Tallow"], *flags])
        )

    def check(self, runtime: str, output: np.ndarray) -> None:
        check_output(self.expected, runtime, output)


def check_output(expected: np.ndarray, runtime: str, output: np.ndarray) -> None:
    share = np.abs(output.reshape(expected.shape) - expected).max() / np.abs(expected).max()
    if not share <= (TOLERANCE if runtime.startswith("Tallow") else PEER_TOLERANCE):
        raise ValueError(f"its output is off by {share:.1e} of the scale of PyTorch's")


def _convert_once(model: str, runtime: str, path: Path, cache: Path) -> bool:
    """Whether the conversion worked. The converter's messages are in the file `log` beside it.

    For a runtime that starts from ONNX, `model` is the path of that file.
    """
    done, failed = path.with_name("done"), path.with_name("failed")
    if not done.exists() and not failed.exists():
        print(f"==> Converting {model} for {runtime}", file=sys.stderr)
        path.parent.mkdir(parents=True, exist_ok=True)
        python = cache / "bench-litert/bin/python" if runtime == "LiteRT" else sys.executable
        command = [str(python), "-m", "tools.bench.files", model, runtime, str(path)]
        with path.with_name("log").open("w") as log:
            try:
                subprocess.run(
                    command, stdout=log, stderr=log, timeout=CONVERSION_SECONDS, check=True
                )
                done.touch()
            except subprocess.SubprocessError:
                if runtime == "Tallow":
                    sys.exit(f"error: cannot export {model}; see {log.name}")
                failed.touch()
    return done.exists()


def convert(model: str, runtime: str, cache: Path) -> Path | None:
    package, suffix = RUNTIMES[runtime].package, RUNTIMES[runtime].suffix
    # Tallow's folder holds what PyTorch exported.
    maker = "torch" if runtime == "Tallow" else package
    path = cache / "bench-models" / f"{model}-{maker}-{version(maker)}" / f"model{suffix}"
    source = convert(model, "ONNX Runtime", cache) if RUNTIMES[runtime].from_onnx else model
    return path if source and _convert_once(str(source), runtime, path, cache) else None


def prepare(model: str, runtimes: list[str], cache: Path) -> Files:
    import tallow

    paths = {name: path for name in runtimes if (path := convert(model, name, cache))}
    tallow.compile(paths["Tallow"].with_suffix(".pt2")).save(paths["Tallow"])
    expected, *inputs = np.load(paths["Tallow"].with_name(_REFERENCE)).values()
    return Files(paths, inputs, expected)


def _convert(source: str, runtime: str, path: str) -> None:
    if RUNTIMES[runtime].from_onnx:
        RUNTIMES[runtime].convert(source, (), Path(path))
        return
    from tools.bench.models import build

    model, inputs = build(source)
    if runtime == "Tallow":
        arrays = (x.detach().numpy() for x in (model(*inputs), *inputs))
        np.savez(Path(path).with_name(_REFERENCE), *arrays)
    RUNTIMES[runtime].convert(model, inputs, Path(path))


if __name__ == "__main__":
    _convert(*sys.argv[1:])
