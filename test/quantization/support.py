import torch
from torch import nn

import tallow
from test.support import compile_way, export


def cosine(actual, expected):
    return torch.cosine_similarity(actual.flatten().double(), expected.flatten().double(), 0).item()


def run_ways(model, inputs, ways=("default", "all on XNNPACK", "plain and portable"), **options):
    """Each way's program and result."""
    exported = export(model, inputs) if isinstance(model, nn.Module) else model
    programs = {way: compile_way(exported, way, **options) for way in ways}
    return {way: (p, tallow.Executor(p, threads=2)(*inputs)) for way, p in programs.items()}


class Network(nn.Module):
    """Has a residual, a depthwise layer, a gate, a concatenation, pooling and a table."""

    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 32, 3, 2, 1), nn.BatchNorm2d(32), nn.ReLU())
        self.wide = nn.Conv2d(32, 32, 3, padding=1)
        self.depthwise = nn.Conv2d(32, 32, 3, padding=1, groups=32)
        self.gate = nn.Conv2d(32, 32, 1)
        self.head = nn.Linear(64, 10)

    def forward(self, x):
        x = torch.max_pool2d(self.stem(x), 3, 2, 1)
        x = (self.wide(x) + x).relu()
        y = nn.functional.hardswish(self.depthwise(x))
        y = y * self.gate(nn.functional.adaptive_avg_pool2d(y, 1)).sigmoid()
        joined = nn.functional.avg_pool2d(torch.cat([x, y], 1), 2)
        return self.head(nn.functional.adaptive_avg_pool2d(joined, 1).flatten(1))


def images(count):
    return torch.randn(count, 3, 48, 48) * torch.rand(count, 3, 1, 1) + torch.randn(count, 3, 1, 1)
