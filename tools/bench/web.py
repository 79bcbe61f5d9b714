"""Times the npm package in node, beside the native build held to 128-bit vectors."""

import functools
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from tools.bench.files import Files
from tools.bench.runtimes import RUNTIMES, Inputs, Runner
from tools.bench.turns import Loader, Times, take_turns

NATIVE = "Tallow with SSE2"
WEB = "Tallow in node"


def build() -> Path:
    command = [str(Path(__file__).parents[1] / "cross"), "web", "tallow_web"]
    return Path(subprocess.check_output(command, text=True).strip()) / "package"


def _load_native(path: Path, inputs: Inputs, threads: int) -> Runner:
    os.environ["TALLOW_CPU_DISABLE"] = "avx2"
    return RUNTIMES["Tallow"].load(path, inputs, threads, None)


def _load_web(node: Path, package: Path, path: Path, inputs: Inputs, threads: int) -> Runner:
    with tempfile.TemporaryDirectory() as scratch:
        for i, array in enumerate(inputs):
            array.tofile(f"{scratch}/{i}")
        script = Path(__file__).with_name("web_worker.mjs")
        worker = subprocess.Popen(
            [node, script, package, path, scratch, str(threads)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
        )
        requests, answers = worker.stdin, worker.stdout
        assert requests and answers and answers.read(1)
        result = np.fromfile(f"{scratch}/result", np.float32)

    def run() -> np.ndarray:
        requests.write(b"\n")
        assert answers.read(1)
        return result

    return run


def measure(
    model: str, files: Files, node: Path, package: Path, threads: int, rounds: int
) -> Times:
    arguments = (files.paths["Tallow"], files.inputs, threads)
    loaders: dict[str, Loader] = {
        NATIVE: functools.partial(_load_native, *arguments),
        WEB: functools.partial(_load_web, node, package, *arguments),
    }
    return take_turns(model, loaders, rounds, files.check)
