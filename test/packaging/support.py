import functools
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import nn

import tallow
from test.commands import output_of
from test.support import ALL_ON_XNNPACK, ROOT, assert_close

RUN_MODEL = Path(__file__).with_name("run_model.c")
# The compiler's prefix, CMake's name for the processor, and how its programs are run.
TARGETS = {
    "host": ("", None, []),
    "aarch64": ("aarch64-linux-gnu-", "aarch64", ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"]),
    "armv7": (
        "arm-linux-gnueabihf-",
        "armv7-a",
        ["qemu-arm", "-cpu", "cortex-a7", "-L", "/usr/arm-linux-gnueabihf"],
    ),
}


def in_environment(script):
    """Runs a line of bash with the helpers of tools/environment.sh."""
    return output_of("bash", "-ec", f"source '{ROOT}/tools/environment.sh'; {script}").strip()


def llvm_tools():
    return in_environment('conda_environment llvm llvm-tools=22.1.2; echo "$cache/llvm/bin"')


def package(kind, folder, *flags):
    output_of(ROOT / "tools/package", kind, folder, *flags)
    return folder


def cross(platform, *targets):
    return Path(output_of(ROOT / "tools/cross", platform, *targets).strip())


def cmake(source, build, *options, targets=()):
    output_of("cmake", "-S", source, "-B", build, *options)
    wanted = ["--target", *targets] if targets else []
    output_of("cmake", "--build", build, "--parallel", str(os.cpu_count()), *wanted)
    return build


def exported_symbols(library):
    lines = output_of("readelf", "--dyn-syms", "--wide", library).splitlines()
    rows = (line.split() for line in lines)
    return {
        r[7] for r in rows if len(r) > 7 and r[4] in ("GLOBAL", "WEAK", "UNIQUE") and r[6] != "UND"
    }


class Mixed(nn.Module):
    """A little of each kind of layer."""

    def __init__(self):
        super().__init__()
        self.convolutions = nn.Sequential(
            nn.Conv2d(3, 32, 3, padding=1),
            nn.ReLU(),
            nn.Conv2d(32, 32, 3, padding=1),
            nn.Hardswish(),
            nn.Conv2d(32, 32, 3, stride=2, groups=32),
            nn.Conv2d(32, 64, 1),
            nn.MaxPool2d(2),
        )
        self.positions = nn.Embedding(30, 64)
        self.encoder = nn.TransformerEncoderLayer(64, 4, 96, activation="gelu", batch_first=True)
        self.lstm = nn.LSTM(64, 20, batch_first=True)

    def forward(self, image, positions):
        tokens = self.convolutions(image).flatten(2).mT + self.positions(positions)
        return self.lstm(self.encoder(tokens))[0]


@dataclass
class Case:
    path: Path
    inputs: tuple
    expected: torch.Tensor
    tolerance: float

    def check(self, *command, run=output_of):
        """The command is a build of run_model.c."""
        folder = self.path.parent
        for i, tensor in enumerate(self.inputs):
            tensor.numpy().tofile(folder / f"input_{i}")
        (folder / "output_0").unlink(missing_ok=True)
        run(*command, self.path, folder)
        actual = torch.from_numpy(np.fromfile(folder / "output_0", np.float32))
        assert_close(actual.reshape(self.expected.shape), self.expected, self.tolerance)


# The options, and how far from PyTorch's float32 the result may lie.
KINDS = {
    "default": ({}, 1e-5),
    "xnnpack": (ALL_ON_XNNPACK, 1e-5),
    "fp16": ({"quantize": "fp16"}, 0.01),
    "bf16": ({"quantize": "bf16"}, 0.02),
    "int8-dynamic": ({"quantize": "int8-dynamic"}, 0.03),
    "int8": ({"quantize": "int8"}, 0.08),
    "int8 on xnnpack": ({"quantize": "int8", **ALL_ON_XNNPACK}, 0.08),
    "int4": ({"quantize": "int4"}, 0.25),
    "int4 on xnnpack": ({"quantize": "int4", **ALL_ON_XNNPACK}, 0.25),
}


@functools.cache
def _exported():
    inputs = (torch.randn(1, 3, 21, 21), torch.arange(25)[None])
    model = Mixed().eval()
    return torch.export.export(model, inputs), inputs, model(*inputs).detach()


def case(kind, folder):
    """A file that this machine has compiled."""
    exported, inputs, expected = _exported()
    options, tolerance = KINDS[kind]
    calibration = [inputs] if options.get("quantize") == "int8" else None
    tallow.compile(exported, calibration=calibration, **options).save(folder / f"{kind}.tlw")
    return Case(folder / f"{kind}.tlw", inputs, expected, tolerance)
