"""The models of the Java and Swift tests, and PyTorch's results as raw float32."""

import sys

import numpy as np
import timm
import torch
from skimage import data
from torch import nn

import tallow
from test.bindings.frames import to_yuv
from test.commands import output_of
from test.support import EXAMPLES, Function


class Total(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.zeros(2))

    def forward(self, x):
        return self.total.add_(x).clone()


def endless(steps):
    def step(i, x):
        return i + 1, x.sin()

    return torch.while_loop(lambda i, _: i < steps, step, (steps * 0, torch.ones(64)))[1]


def write_camera_files(folder):
    """With a frame of 300 by 450 that needs a quarter turn: Y, and then U and V in turns."""
    output_of(sys.executable, EXAMPLES / "camera/export_model.py", folder)
    luma, chroma = to_yuv(np.rot90(data.chelsea()[:, :450]))
    (folder / "cat.yuv").write_bytes(luma.tobytes() + chroma.tobytes())


def write(folder):
    def save(name, *arguments, **options):
        tallow.compile(*arguments, **options).save(folder / f"{name}.tlw")

    def export(function, *inputs, **options):
        return torch.export.export(Function(function), inputs, **options)

    def record(name, model, x):
        x.numpy().tofile(folder / f"{name}.input")
        model(x).detach().numpy().tofile(folder / f"{name}.output")

    digits = EXAMPLES / "digits/digits.pt2"
    seven = np.loadtxt(EXAMPLES / "digits/seven.txt", np.float32).reshape(1, 1, 8, 8)
    save("digits", digits)
    record("digits", torch.export.load(digits).module(), torch.from_numpy(seven))
    calibration = EXAMPLES / "digits/calibration.npz"
    save("digits_int8", digits, quantize="int8", calibration=calibration, int8_io=True)

    resnet, image = (
        timm.create_model("resnet18.a1_in1k", pretrained=True).eval(),
        torch.randn(1, 3, 96, 96),
    )
    save("resnet", resnet, (image,))
    record("resnet", resnet, image)

    rows = ({0: torch.export.Dim("rows", max=8)},)
    types = (torch.float64, torch.int64, torch.int32, torch.uint8, torch.bool, torch.float16)
    methods = {
        "forward": export(lambda x: (x * 2, x.argmax(1)), torch.ones(3, 2), dynamic_shapes=(rows,)),
        "add": torch.export.export(Total(), (torch.ones(2),)),
        "double": export(lambda x: x.mul_(2).sum(), torch.ones(2)),
        "cast": export(lambda x: [x.to(dtype) for dtype in types], torch.ones(2)),
        "endless": export(endless, torch.tensor(3)),
    }
    save("methods", methods, metadata={"labels": "cat\n犬 😀"})
