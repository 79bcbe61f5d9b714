import copy

import torch
from torch import nn

import tallow
from test.vulkan.cases import image


def compiled(model, *inputs, delegate="vulkan", **options):
    return tallow.compile(
        copy.deepcopy(model).eval(), tuple(x.clone() for x in inputs), delegate=delegate, **options
    )


def small_network():
    torch.manual_seed(0)
    layers = [
        nn.Conv2d(3, 64, 3, padding=1),
        nn.ReLU(),
        nn.Conv2d(64, 64, 3, groups=64),
        nn.Hardswish(),
    ]
    layers += [
        nn.Conv2d(64, 64, 1),
        nn.MaxPool2d(2),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(64, 10),
    ]
    return nn.Sequential(*layers).eval().requires_grad_(False), image(1, 3, 16, 16)


class Counter(nn.Module):
    """Its state is replaced in each run."""

    def __init__(self):
        super().__init__()
        self.register_buffer("weight", torch.linspace(-1, 1, 64).view(8, 8))
        self.register_buffer("total", torch.ones(8))

    def forward(self, x):
        y = nn.functional.linear(x, self.weight) + self.total
        self.total.copy_(y.mean(0).tanh())
        return y


class Cache(nn.Module):
    """Its state of 1 MiB is updated in place."""

    def __init__(self):
        super().__init__()
        self.register_buffer("rows", torch.zeros(4096, 64))

    def forward(self, positions, new):
        self.rows.index_copy_(0, positions, new * 2)
        return self.rows.sum(0)
