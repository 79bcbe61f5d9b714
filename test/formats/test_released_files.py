"""Files that a release wrote must run for good. Never write these files again."""

from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
from torch import nn

import tallow
from test.support import DELEGATES, assert_close


def pattern(*shape):
    return torch.arange(float(torch.Size(shape).numel())).sin().reshape(shape)


class Everything(nn.Module):
    """Has a dynamic batch, state, a branch, a size that depends on data, and wide constants."""

    def __init__(self):
        super().__init__()
        self.register_buffer("filters", pattern(4, 2, 3, 3))
        self.register_buffer("matrix", pattern(5, 4))
        self.register_buffer("total", pattern(5))

    def forward(self, x):
        features = F.max_pool2d(F.conv2d(x, self.filters, padding=1).relu(), 2).mean((2, 3))
        y = F.layer_norm(F.linear(features, self.matrix), (5,))
        self.total.add_(y.sum(0))
        y = torch.cond(x.sum() > 0, torch.sin, torch.tanh, (y,))
        return {"kept": y[y > 0], "total": self.total[torch.tensor([4, 0])]}


@pytest.mark.parametrize("delegate", DELEGATES)
def test_version_1(delegate):
    program = tallow.load(Path(__file__).with_name(f"version_1_{delegate}.tlw"))
    assert program.report()["format_version"] == 1
    executor, model = tallow.Executor(program), Everything()
    for x in (pattern(3, 2, 6, 6) + 0.2, pattern(1, 2, 6, 6) - 0.2):
        assert_close(executor(x), model(x))
