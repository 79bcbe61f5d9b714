"""The forms in which exporters write attention, norms and padding become one operator again."""

import math

import pytest
import torch
import torch.nn.functional as F
from torch import randn

from test.reports import operators
from test.support import Function, check

GUARDS = {
    "LiteRT": lambda scores: scores.softmax(-1),
    "ONNX": lambda scores: torch.where((p := scores.softmax(-1)).isnan(), 0, p),
    "ExecuTorch": lambda scores: torch.where(
        (scores == -math.inf).logical_not().any(-1, keepdim=True).logical_not(),
        torch.full_like(scores, 0),
        scores.softmax(-1),
    ),
}


@pytest.mark.parametrize("exporter", GUARDS)
@pytest.mark.parametrize("merges_batch", [False, True])
def test_attention(tmp_path, exporter, merges_batch):
    def product(a, b):
        if not merges_batch:
            return a @ b
        return torch.bmm(a.flatten(0, 1), b.flatten(0, 1)).unflatten(0, a.shape[:2])

    def forward(q, k, v, mask):
        scores = product(q * 0.5, k.transpose(2, 3) * 0.5) + mask
        return product(GUARDS[exporter](scores), v)

    def inputs(operand=3, number=0.0):
        made = [randn(2, 3, 5, 8), randn(2, 3, 7, 8), randn(2, 3, 7, 4), randn(2, 1, 5, 7)]
        made[3][0, 0, 2] = made[3][1, 0, :, 4:] = -math.inf
        made[operand][0, 0, 1, 1] = number
        return made

    calls = [inputs(operand, x) for operand in range(4) for x in (math.nan, math.inf)]
    found = operators(check(Function(forward), inputs(), tmp_path, calls=calls))
    assert "softmax" not in found and "attention" in " ".join(found)


@pytest.mark.parametrize("is_affine", [False, True])
def test_layer_norm(tmp_path, is_affine):
    def forward(self, x):
        mean = x.mean(-1)
        variance = ((x - mean[..., None]) * (x - mean[..., None])).mean(-1)
        factor = (variance + 1e-5).rsqrt()
        if is_affine:
            factor = factor[..., None] * self.weight
            return x * factor + (self.bias - mean[..., None] * factor)
        return x * factor[..., None] + (0 - mean * factor)[..., None]

    model = Function(forward, weight=randn(16), bias=randn(16))
    assert operators(check(model, (randn(2, 5, 16) + 1,), tmp_path)) == ["layer_norm"]


@pytest.mark.parametrize(("fill", "width"), [(-math.inf, 1), (0, 1), (-math.inf, 3)])
def test_padding_before_a_max_pool(tmp_path, fill, width):
    def forward(x):
        return F.max_pool2d(F.pad(x, (width, 0, 1, 1), value=fill), 3, 2)

    found = operators(check(forward, (randn(1, 4, 9, 8) - 2,), tmp_path))
    assert ("pad" not in found) == (fill < 0 and width < 3)
