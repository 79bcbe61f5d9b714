import ctypes
import re

import numpy as np
import torch

import tallow
from test.commands import cli, output_of
from test.support import compile_way

STRICT = ["-Wall", "-Wextra", "-Werror"]


def bundle(folder, source, name="model", flags=(), **options):
    """Gives the program with the portable kernels, as the host's reference."""
    program = compile_way(source, "plain and portable", **options)
    program.save(folder / f"{name}.tlw")
    cli("bundle", folder / f"{name}.tlw", "-o", folder / name, *flags)
    return program


def second_result(program, x):
    """As the probe on a board gives it."""
    executor = tallow.Executor(program)
    executor(x)
    return np.ascontiguousarray(executor(x))


def int8_bundle(folder, model, shape, quantize="int8", **options):
    """Gives an input, and the host's output for it."""
    samples = torch.randn(16, *shape)
    exported = torch.export.export(model.eval(), (samples[0],))
    options |= {"calibration": list(samples), "int8_io": True, "min_cosine": -1}
    program = bundle(folder, exported, quantize=quantize, **options)
    (port,) = program.report()["methods"][0]["inputs"]
    levels = (1.5 * samples[0] / port["scale"]).round() + port["zero_point"]
    x = levels.clamp(-128, 127).to(torch.int8).numpy()
    return x, second_result(program, x)


def is_bare(folder):
    return "namespace tallow " not in (folder / "model/model.cc").read_text()


class Built:
    def __init__(self, folder, name="model", flags=(), within=None):
        sources = (folder / (within or name)).glob("*.cc")
        flags = ["-std=c++17", *STRICT, "-fPIC", "-shared", "-Wl,-z,defs", *flags]
        output_of("g++", *flags, *sources, "-o", folder / "lib.so")
        self.library, self.name = ctypes.CDLL(folder / "lib.so"), name
        header = (folder / (within or name) / f"{name}.h").read_text()
        self.macros = {k: int(v) for k, v in re.findall(rf"{name.upper()}_(\w+) (\d+)\n", header)}
        self.arena = np.zeros(self.macros["ARENA_BYTES"] + 64, np.uint8)
        self.arena[-64:] = 0x5A

    def init(self, offset=0, missing=0):
        return self(
            "init", self.arena[offset:], ctypes.c_size_t(self.macros["ARENA_BYTES"] - missing)
        )

    def __call__(self, function, *arguments):
        arrays = [a.numpy() if isinstance(a, torch.Tensor) else a for a in arguments]
        pointers = [ctypes.c_void_p(a.ctypes.data) if hasattr(a, "ctypes") else a for a in arrays]
        result = self.library[f"{self.name}_{function}"](*pointers)
        assert (self.arena[-64:] == 0x5A).all()
        return result

    def error(self):
        function = self.library[f"{self.name}_error"]
        function.restype = ctypes.c_char_p
        return function().decode()
