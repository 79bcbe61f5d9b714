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

MODELS = (
    "mobilenet_v2",
    "mobilenet_v3_small",
    "efficientnet_b0",
    "resnet18",
    "resnet50",
    "convnext_tiny",
    "vit_b16",
    "minilm_16",
    "minilm_128",
    "whisper_encoder",
    "lstm",
)
TOLERANCE = 1e-4  # of the output's largest magnitude
CONVERSION_SECONDS = 900
_REFERENCE = "PyTorch"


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

    def check(self, output: np.ndarray) -> None:
        check_output(self.expected, output)


def check_output(expected: np.ndarray, output: np.ndarray) -> None:
    share = np.abs(output.reshape(expected.shape) - expected).max() / np.abs(expected).max()
    if not share <= TOLERANCE:
        raise ValueError(f"its output is off by {share:.1e} of the scale of PyTorch's")


def _convert_once(model: str, runtime: str, path: Path, cache: Path) -> bool:
    """Whether the conversion worked. The converter's messages are in the file `log` beside it."""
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
                if runtime in (_REFERENCE, "Tallow"):
                    sys.exit(f"error: cannot export {model}; see {log.name}")
                failed.touch()
    return done.exists()


def prepare(model: str, runtimes: list[str], cache: Path) -> Files:
    import tallow

    def folder(package: str) -> Path:
        return cache / "bench-models" / f"{model}-{package}-{version(package)}"

    reference = folder("torch") / "arrays.npz"
    _convert_once(model, _REFERENCE, reference, cache)
    paths = {}
    for name in runtimes:
        path = folder(RUNTIMES[name].package) / f"model{RUNTIMES[name].suffix}"
        if _convert_once(model, name, path, cache):
            paths[name] = path
    tallow.compile(paths["Tallow"].with_suffix(".pt2")).save(paths["Tallow"])
    expected, *inputs = np.load(reference).values()
    return Files(paths, inputs, expected)


def _convert(model_name: str, runtime: str, path: str) -> None:
    from tools.bench.models import build

    model, inputs = build(model_name)
    if runtime == _REFERENCE:
        np.savez(path, model(*inputs).detach().numpy(), *(x.numpy() for x in inputs))
    else:
        RUNTIMES[runtime].convert(model, inputs, Path(path))


if __name__ == "__main__":
    _convert(*sys.argv[1:])
