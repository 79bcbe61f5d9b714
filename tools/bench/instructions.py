"""Counts the instructions of a steady run on 64-bit Arm under QEMU, which cannot time."""

import os
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

import tallow
from tools.bench.models import build

ROOT = Path(__file__).resolve().parents[2]
# The compile specs, and whether the SIMD kernels are off.
WAYS = {"With SIMD kernels": ({}, False), "Without": ({"prefer": "xnnpack"}, True)}


def _build(*target: str) -> Path:
    def bazel(*arguments: str) -> str:
        command = [str(ROOT / "tools/bazel"), *arguments, "--symlink_prefix=/"]
        return subprocess.check_output(command, text=True).strip()

    bazel("build", *target)
    return Path(bazel("info", "execution_root")) / bazel("cquery", "--output=files", *target)


class Emulator:
    def __init__(self) -> None:
        self._plugin = _build("//tools/bench:count_instructions.so")
        self._program = _build("//tools/cli:tallow", "--config=aarch64")

    def count(self, model: Path, cpu: str, portable: bool) -> Counter[str]:
        """By function."""
        qemu = ["qemu-aarch64", "-cpu", cpu, "-L", "/usr/aarch64-linux-gnu"]
        printed = subprocess.check_output(
            [*qemu, "-plugin", self._plugin, self._program, "bench", model, "--threads", "1"],
            env=os.environ
            | {"TALLOW_PORTABLE": str(int(portable)), "TALLOW_BODY": "" if portable else "base"},
            text=True,
        )
        return Counter({name: int(total) for total, name in map(str.split, printed.splitlines())})

    def measure(self, name: str, quantize: str | None, cpus: list[str]) -> list[list[Counter[str]]]:
        """For each of the ways, and each CPU."""
        model, inputs = build(name)
        options = {
            "quantize": quantize or "none",
            "calibration": [inputs] if quantize == "int8" else None,
        }
        counts = []
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "model.tlw"
            for specs, portable in WAYS.values():
                tallow.compile(model, inputs, delegate_options=specs, **options).save(path)
                counts.append([self.count(path, cpu, portable) for cpu in cpus])
        return counts
