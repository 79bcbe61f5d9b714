"""Counts the instructions of bundles under QEMU, and prints Markdown tables.

    python -m tools.bench.firmware [--cpus CPU...] [MODEL...]

A model is a .tflite file, such as those of MLPerf Tiny. Without any, it takes some small ones with
random weights. Each result must be that of the portable kernels.
"""

import argparse
import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import tallow
from tools.bench.boards import CPUS, on_board, traced_cycles


def _own_models() -> Iterator[tuple[str, tallow.Program]]:
    import torch

    from tools.bench.tiny_models import TINY_MODELS

    for name, make in TINY_MODELS.items():
        torch.manual_seed(0)
        model, shape = make()
        samples = list(torch.randn(16, *shape))
        for mode in ("int8", "none"):
            options: dict[str, Any] = {"calibration": samples, "int8_io": True, "min_cosine": 0}
            options = options if mode == "int8" else {}
            program = tallow.compile(
                model, (samples[0],), delegate="none", quantize=mode, **options
            )
            yield f"{name}, {mode.replace('none', 'float')}", program


def _measure(program: tallow.Program, folder: Path, arguments: argparse.Namespace) -> list[str]:
    program.save(folder / "model.tlw")
    command = ["tallow", "bundle", str(folder / "model.tlw"), "-o", str(folder / "model")]
    subprocess.run(command + ["--updatable"] * arguments.updatable, check=True, capture_output=True)
    (port,) = program.report()["methods"][0]["inputs"]
    x = np.random.default_rng(0).normal(0, 40 if port["type"] == "int8" else 1, port["shape"])
    x = x.clip(-128, 127).astype(port["type"])
    executor = tallow.Executor(program)
    expected = [np.array(executor(x)) for _ in range(2)][1]
    cells = []
    for cpu in arguments.cpus:
        is_first = cpu == arguments.cpus[0]
        is_traced = is_first and cpu.startswith("cortex-m4") and arguments.cycles
        trace = f"-d in_asm,exec,nochain -D {folder}/trace" if is_traced else ""
        found = on_board(folder, x, expected, cpu, [f"-O{arguments.level}"], trace)
        # A board's C library has an exp of its own.
        np.testing.assert_allclose(found.output, expected, 0 if x.dtype == np.int8 else 1e-6)
        if is_first:
            cells += [f"{size / 1000:.1f}" for size in (found.arena, found.code, found.constants)]
        cells.append(f"{found.instructions / 1e6:.3g}")
        if is_traced:
            with (folder / "trace").open() as lines:
                cells[-1] += f" ({traced_cycles(lines) / 1e6:.3g})"
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", type=Path)
    default = ["cortex-m4f", "cortex-m55", "cortex-m0", "rv32"]
    parser.add_argument("--cpus", nargs="+", choices=CPUS, default=default)
    parser.add_argument("--level", default="2", help="of optimization")
    parser.add_argument("--cycles", action="store_true", help="estimate them, if an M4 comes first")
    parser.add_argument("--updatable", action="store_true")
    arguments = parser.parse_args()
    os.environ["TALLOW_PORTABLE"] = "1"
    programs = [(path.stem, tallow.compile(path, delegate="none")) for path in arguments.models]
    heads = [
        "Model",
        "Arena KB",
        "Code KB",
        "Constants KB",
        *(f"{cpu}, M" for cpu in arguments.cpus),
    ]
    print(f"| {' | '.join(heads)} |\n{'|---' * len(heads)}|")
    for name, program in programs or _own_models():
        with tempfile.TemporaryDirectory() as folder:
            cells = _measure(program, Path(folder), arguments)
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
