"""Runs a bundle on an emulated board, and measures it."""

import os
import re
import subprocess
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

EXAMPLE = Path(__file__).resolve().parents[2] / "examples/firmware"
CPUS = ("cortex-m0", "cortex-m3", "cortex-m4", "cortex-m4f", "cortex-m55", "rv32")


@dataclass
class Measures:
    output: NDArray[Any]  # of the second run
    instructions: int
    code: int  # all that is linked, but for the model's constants, the probe and the board
    constants: int
    arena: int
    ram: int  # with the arena, the state and the stack
    symbols: str


def _output_of(*command: object, **options: Any) -> str:
    words = [str(word) for word in command]
    printed: str = subprocess.check_output(words, text=True, timeout=600, **options)
    return printed


def _emulate(folder: Path, cpu: str, flags: Sequence[str], qemu_flags: str) -> str:
    return _output_of(
        *[EXAMPLE / "emulate", folder, cpu, folder / "model", Path(__file__).with_name("probe.c")],
        *["-DTALLOW_NO_MESSAGES", "-Wall", "-Wextra", "-Werror", *flags],
        env=os.environ | {"QEMU_FLAGS": qemu_flags},
    )


def on_board(
    folder: Path,
    x: NDArray[Any],
    like: NDArray[Any],
    cpu: str = "cortex-m4",
    flags: Sequence[str] = (),
    qemu_flags: str = "",
) -> Measures:
    """Runs the bundle in FOLDER/model twice. It is built for size, or as the flags say."""
    (folder / "input.inc").write_text(",".join(map(str, x.tobytes())))
    flags = [f"-DOUTPUT_BYTES={like.nbytes}", *flags]
    printed = _emulate(folder, cpu, flags, f"-icount shift=0 {qemu_flags}")
    stack, instructions, *output = map(int, printed.splitlines()[-1].split())
    tools = "riscv64-unknown-elf-" if cpu == "rv32" else "arm-none-eabi-"

    def size(name: str) -> NDArray[np.int64]:
        text, data, bss = map(int, _output_of(f"{tools}size", folder / name).split()[6:9])
        return np.array([text + data, data + bss])

    arena = re.findall(r"MODEL_ARENA_BYTES (\d+)", (folder / "model/model.h").read_text())
    constants = size("model_model.o")
    # The linker drops what the probe does not call of the board.
    code, state = size("firmware.elf") - constants - size("probe.o") - [160, 0]
    return Measures(
        np.array(output, np.uint8).view(like.dtype).reshape(like.shape),
        instructions,
        int(code),
        int(constants[0]),
        int(arena[0]),
        int(arena[0]) + int(state) + stack,
        _output_of(f"{tools}nm", "--demangle", folder / "firmware.elf"),
    )


def _words(registers: str) -> int:
    names = re.findall(r"\w+", registers.partition("{")[2])
    return sum(2 if re.fullmatch(r"d\d+", name) else 1 for name in names)


def block_cycles(instructions: Iterable[tuple[str, str]]) -> int:
    """By the timings in the Cortex-M4's manual, with no wait states, and without a taken branch."""
    cycles, has_loaded = 0, False
    for name, operands in instructions:
        is_load = name.startswith(("ldr", "vldr")) and not name.startswith("ldrd")
        if name.startswith(("ldm", "stm", "push", "pop", "vldm", "vstm", "vpush", "vpop")):
            cycles += 1 + _words(operands)
        elif name.startswith(("ldrd", "strd", "vmla", "vmls", "vnml", "vfm", "vfnm")):
            cycles += 3
        elif name.startswith(("vdiv", "vsqrt")):
            cycles += 14
        elif name.startswith(("sdiv", "udiv")):
            cycles += 7  # from 2 to 12
        elif (
            is_load
            or name.startswith("vstr")
            or re.match(r"str.*\[\w+, [a-z]", f"{name} {operands}")
        ):
            cycles += 1 if has_loaded else 2
        else:
            cycles += 2 if name.startswith(("mla", "mls")) else 1
        has_loaded = is_load
    return cycles


def traced_cycles(trace: Iterable[str]) -> int:
    """Of the probe's counted run, from QEMU's log of in_asm,exec,nochain."""
    refill = 2  # of the pipeline after a branch, from 1 to 3
    blocks: dict[str, tuple[int, int, int]] = {}  # cycles, first address, next address
    fresh: list[tuple[int, int, str, str]] = []
    cycles = expected = 0
    for line in trace:
        if line.startswith("0x"):
            found = re.match(r"0x(\w+): +((?:[0-9a-f]{4} ){1,2}) *(\S+) *(.*)", line)
            assert found, line
            fresh.append((int(found[1], 16), len(found[2]) // 5 * 2, found[3], found[4]))
        elif line.startswith("Trace"):
            words = line.split()
            if fresh:
                own = block_cycles((name, operands) for _, _, name, operands in fresh)
                blocks[words[2]], fresh = (own, fresh[0][0], fresh[-1][0] + fresh[-1][1]), []
            if words[-1] == "end_count":
                return cycles
            own, first, end = blocks[words[2]]
            cycles = (
                0 if words[-1] == "begin_count" else cycles + own + refill * (first != expected)
            )
            expected = end
    raise ValueError("the trace ends before the run does")
