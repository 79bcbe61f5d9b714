import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

import tallow
from test.commands import cli, output_of
from test.support import EXAMPLES, compile_way

BOARD = EXAMPLES / "firmware"
MACHINES = {"cortex-m3": "mps2-an385", "cortex-m4": "mps2-an386", "cortex-m55": "mps3-an547"}


def bundle(folder, source, name="model", **options):
    """Gives the program with the portable kernels, as the host's reference."""
    program = compile_way(source, "plain and portable", **options)
    program.save(folder / f"{name}.tlw")
    cli("bundle", folder / f"{name}.tlw", "-o", folder / name)
    return program


def int8_bundle(folder, model, shape):
    """Gives an input, and the host's output for it."""
    samples = torch.randn(16, *shape)
    exported = torch.export.export(model.eval(), (samples[0],))
    program = bundle(folder, exported, quantize="int8", calibration=list(samples), int8_io=True)
    (port,) = program.report()["methods"][0]["inputs"]
    levels = (samples[0] / port["scale"]).round() + port["zero_point"]
    x = levels.clamp(-128, 127).to(torch.int8).numpy()
    return x, tallow.Executor(program)(x)


@dataclass
class Measures:
    output: np.ndarray
    instructions: int
    flash: int  # all but the model, the input, and the probe's and the board's own code
    model: int
    ram: int  # with the arena, the stack, and an input and an output
    symbols: str


def _size(path):
    text, data, bss = map(int, output_of("arm-none-eabi-size", path).split()[6:9])
    return text + data, data + bss


def on_board(folder, x, like, cpu="cortex-m4", defines=()):
    """Runs the bundle named `model`, built for size and without messages."""
    (folder / "input.inc").write_text(",".join(map(str, x.tobytes())))
    flags = [f"-mcpu={cpu}", "-mthumb", "-Os", "--specs=nano.specs", "-Wno-psabi", *defines]
    flags += [
        "-DTALLOW_NO_MESSAGES",
        f"-DOUTPUT_BYTES={like.nbytes}",
        "-I.",
        "-Imodel",
        f"-I{BOARD}",
    ]
    cpp = ["-std=c++17", "-fno-exceptions", "-fno-rtti", "model/model.cc", "model/model_model.cc"]
    output_of("arm-none-eabi-g++", *flags, "-c", *cpp, cwd=folder)
    c = [Path(__file__).with_name("probe.c"), BOARD / "board.c"]
    output_of("arm-none-eabi-gcc", *flags, "-c", *c, cwd=folder)
    others = ["model_model.o", "probe.o", "board.o"]
    link = ["-nostartfiles", "-T", BOARD / "board.ld", "-Wl,--gc-sections", "-lm", "-o", "image"]
    output_of("arm-none-eabi-gcc", *flags, "model.o", *others, *link, cwd=folder)
    qemu = ["qemu-system-arm", "-machine", MACHINES[cpu], "-nographic", "-semihosting"]
    printed = output_of(
        *qemu,
        *["-icount", "shift=0", "-kernel", folder / "image"],
        stdin=subprocess.DEVNULL,
        stderr=subprocess.STDOUT,
        timeout=300,
    )
    stack, instructions, *output = map(int, printed.splitlines()[-1].split())
    flash, ram = _size(folder / "image")
    return Measures(
        np.array(output, np.uint8).view(like.dtype).reshape(like.shape),
        instructions,
        flash - sum(_size(folder / name)[0] for name in others),
        _size(folder / "model_model.o")[0],
        ram + stack + x.nbytes,
        output_of("arm-none-eabi-nm", "--demangle", folder / "image"),
    )
