"""What the compiler merges for Tallow's own kernels, and the patterns that it recognises."""

import math

import pytest
import torch
import torch.nn.functional as F
from torch import nn, randn
from torch.export import Dim

from test.reports import delegated, instructions, kernels, operators
from test.support import Function, check, compile_plain, export


def without_permutes(report):
    return [name for name in operators(report) if name != "permute"]


@pytest.mark.parametrize(
    "activation", [F.relu, F.gelu, F.hardswish, torch.tanh, lambda x: x * x.sigmoid()]
)
def test_a_residual_and_an_activation_join_a_layer(activation, tmp_path):
    layers = {
        "fused_convolution": nn.Conv2d(6, 6, 3, padding=1, bias=False),
        "fused_linear": nn.Linear(9, 9),
    }
    for name, layer in layers.items():
        model = Function(lambda m, x: activation(x + m.layer(x)), layer=layer)
        assert without_permutes(check(model, (randn(2, 6, 4, 9),), tmp_path)) == [name]


def test_a_residual_is_added_in_place_unless_the_layer_reads_it(tmp_path):
    def forward(module, x):
        y = x.sin()
        y = y + module.a(y)
        return (y + module.b(y.cos())).sin()

    model = Function(forward, a=nn.Linear(64, 64), b=nn.Linear(64, 64))
    report = check(model, (randn(20, 64),), tmp_path)
    assert kernels(report) == ["sin", "fused_linear", "cos", "fused_linear", "sin"]
    assert report["methods"][0]["peak_live_bytes"] == 2 * 20 * 64 * 4


def test_elementwise_operators_form_a_chain(tmp_path):
    def forward(x, y, z):
        inner = (x * y).tanh() + z
        return 0.5 * inner * (1 + torch.erf(inner / math.sqrt(2))).clamp(0.1, 1.9)

    report = check(forward, (randn(3, 1, 70), randn(3, 5, 70), randn(5, 1)), tmp_path)
    assert operators(report) == ["chain"]


def test_a_long_chain_is_cut(tmp_path):
    def forward(x, *others):
        for other in others * 3:
            x = (x + other).tanh()
        return x

    assert set(operators(check(forward, tuple(randn(12, 40)), tmp_path))) == {"chain"}


def test_winograd_costs_memory_that_size_saves(tmp_path):
    model = nn.Sequential(nn.Conv2d(48, 40, 3, padding=1), nn.ReLU())
    example = (randn(1, 48, 30, 30),)
    report = check(
        model,
        example,
        tmp_path,
        calls=[(randn(1, 48, 5, 43),)],
        dynamic_shapes=({2: Dim.AUTO, 3: Dim.AUTO},),
    )
    assert report["bytes"]["winograd_extra"] == 48 * 40 * (36 - 9) * 4
    small = compile_plain(export(model, example), tmp_path, optimize="size")
    assert small.report()["winograd_layers"] == 0


def test_winograd_on_a_small_image_adds_no_weights(tmp_path):
    report = check(nn.Conv2d(128, 128, 3, padding=1), (randn(1, 128, 14, 14),), tmp_path)
    assert (report["winograd_layers"], report["bytes"]["winograd_extra"]) == (1, 0)


@pytest.mark.parametrize(("channels", "side"), [(3, 64), (256, 3)])
def test_winograd_is_not_used_on_few_channels_or_pixels(channels, side, tmp_path):
    exported = export(nn.Conv2d(channels, 64, 3, padding=1), (randn(1, channels, side, side),))
    assert compile_plain(exported, tmp_path).report()["winograd_layers"] == 0


def test_the_wide_tensors_of_an_inverted_residual_block_never_exist(tmp_path):
    block = nn.Sequential(
        nn.Conv2d(8, 48, 1),
        nn.SiLU(),
        nn.Conv2d(48, 48, 3, padding=1, groups=48, bias=False),
        nn.ReLU6(),
        nn.Conv2d(48, 8, 1),
    )
    report = check(
        Function(lambda m, x: x + m.block(x), block=block),
        (randn(2, 8, 60, 60),),
        tmp_path,
        calls=[(randn(2, 8, 3, 9),)],
        dynamic_shapes=({2: Dim.AUTO, 3: Dim.AUTO},),
    )
    assert without_permutes(report) == ["convolution_stack"]


class Attention(nn.Module):
    """Projects, and leaves the rest to a function of query, key, value and mask."""

    def __init__(self, attend):
        super().__init__()
        self.attend = attend
        self.projections = nn.ModuleList(nn.Linear(12, 12, bias=i != 1) for i in range(3))

    def forward(self, x, keep):
        heads = (f(x).unflatten(-1, (3, 4)).transpose(1, 2) for f in self.projections)
        return self.attend(*heads, keep).transpose(1, 2).flatten(2)


ATTENTIONS = {
    "whole": lambda q, k, v, keep: F.scaled_dot_product_attention(q * 0.3, k, v, keep),
    "plain": lambda q, k, v, keep: (q @ k.mT / 2).softmax(-1) @ v,
    "scaled query": lambda q, k, v, keep: ((q * 0.7) @ k.mT).softmax(-1) @ v,
    "added": lambda q, k, v, keep: ((q @ k.mT + keep.float().log()) * 0.5).softmax(-1) @ v,
    "infinite": lambda q, k, v, keep: (q @ k.mT).masked_fill(~keep, -math.inf).softmax(-1) @ v,
    "finite": lambda q, k, v, keep: torch.where(keep, q @ k.mT * 9, -1e9).softmax(-1) @ v,
}


@pytest.mark.parametrize("name", ATTENTIONS)
def test_attention_becomes_one_projection_and_one_kernel(name, tmp_path):
    def inputs(length):
        keep = torch.rand(2, 1, length, length) < 0.7
        keep[0, 0, 1] = False  # each form has its own answer for such a row
        return randn(2, length, 12), keep

    length = Dim("length", max=99)
    report = check(
        Attention(ATTENTIONS[name]),
        inputs(7),
        tmp_path,
        calls=[inputs(2), inputs(40)],
        dynamic_shapes=({1: length}, {2: length, 3: length}),
    )
    found = operators(report)
    assert found.count("linear") == found.count("strided_attention") == 1
    assert not {"permute", "slice", "matmul", "softmax"} & set(found)


def test_a_mild_fill_keeps_its_weight(tmp_path):
    model = Attention(lambda q, k, v, keep: (q @ k.mT).masked_fill(keep, -2).softmax(-1) @ v)
    check(model, (randn(2, 5, 12), randn(5, 5) > 0), tmp_path)


def test_attention_reads_a_joint_projection_in_place(tmp_path):
    def forward(module, x):
        q, k, v = module.qkv(x).unflatten(-1, (3, 2, 4)).permute(2, 0, 3, 1, 4)
        return F.scaled_dot_product_attention(q[:, :, 1:], k, v)

    report = check(Function(forward, qkv=nn.Linear(6, 24)), (randn(2, 5, 6),), tmp_path)
    assert operators(report) == ["strided_attention", "linear"]


def layer_norm(m, x):
    distance = x - x.mean(-1, keepdim=True)
    return m.w * distance / (distance.pow(2).mean(-1, keepdim=True) + 1e-3).sqrt() + m.b


NORMS = {
    "layer_norm": [
        layer_norm,
        lambda m, x: (x - x.mean(-1, True)) * (x.var(-1, False, True) + 1e-3).rsqrt() * m.w,
    ],
    "rms_norm": [lambda m, x: m.w * (x * (x.pow(2).mean(-1, True) + 1e-3).rsqrt())],
    "add_layer_norm": [lambda m, x: F.layer_norm(x + x.flip(0), (20,), m.w, m.b)],
    "add_rms_norm": [lambda m, x: F.rms_norm(x + x.flip(0), (20,))],
}


@pytest.mark.parametrize(("name", "norm"), [(name, f) for name in NORMS for f in NORMS[name]])
def test_norms_become_one_kernel(name, norm, tmp_path):
    report = check(Function(norm, w=randn(20), b=randn(20)), (randn(3, 4, 20),), tmp_path)
    assert [found for found in operators(report) if found != "slice"] == [name]


def test_an_unbiased_variance_is_not_taken_for_a_norm(tmp_path):
    def forward(x):
        return (x - x.mean(-1, True)) / (x.var(-1, keepdim=True) + 1e-3).sqrt()

    assert "layer_norm" not in operators(check(forward, (randn(3, 5),), tmp_path))


def test_group_norm_stays_channels_last(tmp_path):
    model = nn.Sequential(nn.Conv2d(3, 12, 3), nn.GroupNorm(4, 12), nn.SiLU(), nn.Conv2d(12, 5, 1))
    nn.init.normal_(model[1].weight)
    found = operators(check(model, (randn(2, 3, 7, 8),), tmp_path))
    assert "group_norm" in found and found.count("permute") == 2


def test_a_permute_before_a_linear_layer_goes_into_its_weight(tmp_path):
    model = nn.Sequential(nn.Conv2d(3, 4, 3), nn.Flatten(), nn.Linear(4 * 3 * 5, 7))
    assert operators(check(model, (randn(2, 3, 5, 7),), tmp_path)).count("permute") == 1


@pytest.mark.parametrize(
    ("layer", "shape", "reason"),
    [
        (nn.Linear(300, 300), (2, 300), "outgrow the cache"),
        (nn.Linear(64, 16), (500, 64), "narrow outputs"),
        (nn.Conv2d(64, 64, 3, groups=64), (1, 64, 30, 30), "for each executor"),
        (nn.Conv2d(3, 32, 3), (1, 3, 30, 30), "few channels"),
        (nn.ConvTranspose2d(8, 8, 4, 2), (1, 8, 5, 5), "transposed"),
    ],
)
def test_slow_spots_of_xnnpack_are_avoided_with_a_reason(layer, shape, reason, tmp_path):
    report = check(layer, (randn(shape),), tmp_path)
    assert delegated(report) == []
    assert any(reason in step["reason"] for step in instructions(report, "kernel"))
