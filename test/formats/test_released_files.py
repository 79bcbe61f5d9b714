"""Files that a release wrote must run for good. Never write these files again."""

from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
from torch import nn

import tallow
from test.reports import delegated, kernels, operators
from test.support import DELEGATES, FUSED_OPERATORS, QUANTIZED_OPERATORS, assert_close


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


class Fusable(nn.Module):
    """Becomes each operator that only the compiler's passes make."""

    def __init__(self):
        super().__init__()
        self.register_buffer("expand", pattern(32, 2, 1, 1))
        self.register_buffer("depthwise", pattern(32, 1, 3, 3) / 3)
        self.register_buffer("project", pattern(16, 32, 1, 1) / 4)
        self.register_buffer("filters", pattern(16, 16, 3, 3) / 8)
        self.register_buffer("matrix", pattern(48, 16) / 4)

    def forward(self, x):
        y = F.conv2d(F.silu(F.conv2d(x, self.expand)), self.depthwise, None, 2, 1, groups=32)
        y = F.conv2d(y.relu(), self.project)
        y = F.group_norm(F.gelu(y + F.conv2d(y, self.filters, padding=1)), 4)
        rows = y[:, :, 0].transpose(1, 2)
        q, k, v = F.linear(rows, self.matrix).tanh().unflatten(-1, (3, 2, 8)).permute(2, 0, 3, 1, 4)
        y = F.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2)
        y = F.rms_norm(F.layer_norm(y + rows, (16,)) + y, (16,))
        return (y * y).sigmoid() - rows


def test_version_1_with_fused_operators():
    program = tallow.load(Path(__file__).with_name("version_1_fused.tlw"))
    assert FUSED_OPERATORS.issubset(kernels(program.report()))
    assert program.report()["winograd_layers"] > 0
    x = pattern(1, 2, 64, 64)
    assert_close(tallow.Executor(program)(x), Fusable()(x))


class Quantizable(nn.Module):
    """In int8, it has each static operator. With int4, it has both forms of dynamic weights."""

    def __init__(self):
        super().__init__()
        self.register_buffer("filters", pattern(16, 16, 3, 3) / 8)
        self.register_buffer("matrix", pattern(12, 16) + 1)
        self.register_buffer("table", pattern(7, 12).exp())

    def forward(self, x, ids):
        y = F.conv2d(x, self.filters, padding=1).relu()
        y = F.max_pool2d((F.conv2d(y, self.filters, padding=1) + y).relu(), 2)
        y = (y * y.mean((2, 3), keepdim=True).sigmoid() + y).mean((2, 3))
        return F.linear(F.linear(y, self.matrix), self.table), F.embedding(ids, self.table)


QUANTIZED_INPUTS = (pattern(1, 16, 16, 16), torch.tensor([6, 1]))


def test_version_1_with_quantized_operators():
    used = set()
    for name, tolerance in {"int8": 0.03, "int8_xnnpack": 0.03, "int4": 0.15, "bf16": 0.02}.items():
        program = tallow.load(Path(__file__).with_name(f"version_1_{name}.tlw"))
        used.update(operators(program.report()))
        assert_close(
            tallow.Executor(program)(*QUANTIZED_INPUTS), Quantizable()(*QUANTIZED_INPUTS), tolerance
        )
    used.update(operators(tallow.load(Path(__file__).with_name("version_3_wide.tlw")).report()))
    assert QUANTIZED_OPERATORS - used == {"round_to_range"}


class Delegable(nn.Module):
    """Becomes each kind of node that an XNNPACK blob has in float32."""

    def __init__(self):
        super().__init__()
        self.register_buffer("filters", pattern(8, 4, 3, 3) / 4)
        self.register_buffer("depthwise", pattern(8, 1, 3, 3))
        self.register_buffer("matrix", pattern(16, 32) / 4)

    def forward(self, x):
        y = F.hardswish(F.conv2d(F.conv2d(x, self.filters).relu(), self.depthwise, groups=8))
        y = F.conv_transpose2d(F.max_pool2d(y, 2), self.filters, stride=2)
        y = F.avg_pool2d(F.pad(F.leaky_relu(y), (1, 0, 0, 1), value=1.0), 2).flatten(2)
        y = F.gelu(F.linear(torch.cat([y, -y.abs()], 2), self.matrix)).tanh()
        y = (y @ y.mT).softmax(-1).tanh() @ y / (y.sigmoid() + 1).clamp(1.2, 1.8)
        return y[:, 1:, 2:].mean(1) - (y * y).sum(2)[:, :1]


@pytest.mark.parametrize(
    ("name", "tolerance"), [("float", 1e-5), ("int8", 0.05), ("dynamic", 0.02)]
)
def test_version_1_all_on_xnnpack(name, tolerance):
    program = tallow.load(Path(__file__).with_name(f"version_1_all_xnnpack_{name}.tlw"))
    x = pattern(2, 4, 10, 10)
    assert_close(tallow.Executor(program)(x), Delegable()(x), tolerance)
    assert len(set(delegated(program.report()))) > 20
