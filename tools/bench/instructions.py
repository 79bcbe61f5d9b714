"""Counts the instructions of a steady run on 64-bit Arm under QEMU, which cannot time."""

import os
import re
import subprocess
import tempfile
import warnings
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import tallow
from tools.bench.files import Files

ROOT = Path(__file__).resolve().parents[2]
CPUS = {"A53": "cortex-a53", "A76": "cortex-a76", "i8mm": "max,sve=off,sme=off,pauth=off"}
# Each column's mode and CPU. Float16 is over Tallow's float32, and the others over XNNPACK.
COLUMNS = {
    "fp32": (None, "A76"),
    "fp16 over fp32": ("fp16", "A76"),
    **{f"{mode} {cpu}": (mode, cpu) for mode in ("int8", "int4") for cpu in CPUS},
}
_MATRIX_PRODUCT = re.compile(r"gemm|^tlw_(sums|groups)_|MultiplyTiles")
_ARITHMETIC = re.compile(r" *(\w+):\t\w{8} \t(fmla|sdot|smmla|bfmmla|sm(lal|ull)2?|sadalp)\t")
_NOP = bytes.fromhex("1f2003d5")


def build_for_arm(target: str) -> Path:
    return _build(target, "--config=aarch64")


def _build(*target: str) -> Path:
    def bazel(*arguments: str) -> str:
        command = [str(ROOT / "tools/bazel"), *arguments, "--symlink_prefix=/"]
        return subprocess.check_output(command, text=True).strip()

    bazel("build", *target)
    return Path(bazel("info", "execution_root")) / bazel("cquery", "--output=files", *target)


def disassemble(program: Path) -> dict[str, tuple[int, list[str]]]:
    """Each function's lines, and what to add to an address for its place in the file."""
    text = subprocess.check_output(["aarch64-linux-gnu-objdump", "-dF", program], text=True)
    functions = re.findall(r"^(\w+) <(.+)> \(File Offset: (\w+)\):\n((?:.+\n)+)", text, re.M)
    return {
        name: (int(offset, 16) - int(address, 16), body.splitlines())
        for address, name, offset, body in functions
    }


def _without_products(program: Path) -> bytearray:
    """The program with a `nop` for each product in a GEMM, where QEMU spends most time."""
    image = bytearray(program.read_bytes())
    for name, (shift, lines) in disassemble(program).items():
        for line in lines if _MATRIX_PRODUCT.search(name) else ():
            if found := _ARITHMETIC.match(line):
                at = int(found[1], 16) + shift
                image[at : at + 4] = _NOP
    return image


class Emulator:
    def __init__(self, computes: bool) -> None:
        """Unless it `computes`, the results are wrong, and the count comes many times sooner."""
        self._plugin = _build("//tools/bench:count_instructions.so")
        self._folder = tempfile.TemporaryDirectory()
        built = build_for_arm("//tools/cli:tallow-run-with-symbols")
        self._program = Path(self._folder.name) / "tallow-run"
        self._program.write_bytes(built.read_bytes() if computes else _without_products(built))
        self._program.chmod(0o700)

    def count(self, model: Path, inputs: Path, cpu: str, body: str = "") -> Counter[str]:
        """By function."""
        qemu = ["qemu-aarch64", "-cpu", CPUS[cpu], "-plugin", str(self._plugin)]
        printed = subprocess.check_output(
            [*qemu, self._program, "bench", model, inputs, "--threads", "1"],
            env=os.environ | {"TALLOW_BODY": body},
            text=True,
        )
        return Counter({name: int(total) for total, name in map(str.split, printed.splitlines())})

    def measure(self, files: Files) -> dict[str, float]:
        """Each column's ratio, but for 4 bits in a model that is not mostly linear layers."""
        folder = Path(self._folder.name)
        np.savez(folder / "inputs.npz", *files.inputs)
        warnings.filterwarnings("ignore", "(?s).*stays in float")
        jobs = {}
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            for mode in (None, "fp16", "int8", "int4"):
                for prefer in ("fastest", "xnnpack")[: 1 if mode == "fp16" else 2]:
                    program = tallow.compile(
                        files.paths["Tallow"].with_name("model.pt2"),
                        quantize=mode,
                        delegate_options={"prefer": prefer} if prefer == "xnnpack" else {},
                        **{"calibration": [files.inputs], "min_cosine": -1}
                        if mode == "int8"
                        else {},
                    )
                    path = folder / f"{mode}-{prefer}.tlw"
                    program.save(path)
                    if (
                        mode == "int4"
                        and 2 * path.stat().st_size > files.paths["Tallow"].stat().st_size
                    ):
                        break
                    for cpu in (cpu for own, cpu in COLUMNS.values() if own == mode):
                        jobs[mode, cpu, prefer] = pool.submit(
                            self.count, path, folder / "inputs.npz", cpu
                        )
        totals = {key: job.result().total() for key, job in jobs.items()}
        totals["fp16", "A76", "xnnpack"] = totals[None, "A76", "fastest"]
        return {
            name: totals[mode, cpu, "fastest"] / totals[mode, cpu, "xnnpack"]
            for name, (mode, cpu) in COLUMNS.items()
            if (mode, cpu, "fastest") in totals
        }
