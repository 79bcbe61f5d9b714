"""The models and files that the tests of the `tallow` program share."""

import zipfile

import torch
from torch import nn

from test.support import Function


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(3, 40)

    def forward(self, x, offset):
        return self.layer(x).cumsum(1) + offset, x.argmax(1)


def rezip(path, change=lambda name, data: (name, data)):
    with (
        zipfile.ZipFile("model.pt2") as source,
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as target,
    ):
        for name in source.namelist():
            target.writestr(*change(name, source.read(name)))


def diamond():
    def forward(self, x):
        y = self.first(x)
        return self.last(torch.cat([self.left(y).cumsum(1), self.right(y)], 1))

    sizes = {"first": (8, 32), "left": (32, 16), "right": (32, 48), "last": (64, 5)}
    return Function(forward, **{name: nn.Linear(*size) for name, size in sizes.items()})
