"""What the compiler makes of a model, besides getting its answer right."""

import torch
import torch.nn.functional as F
from torch import nn, randn

from test.reports import delegated, instructions, operators
from test.support import Function, check, compile_plain, export


def batch_norm(kind, channels):
    layer = kind(channels)
    for tensor in (layer.weight, layer.bias, layer.running_mean, layer.running_var):
        nn.init.uniform_(tensor, 0.5, 2)
    return layer


def test_batch_norm_activation_and_padding_fuse_into_a_convolution(tmp_path):
    model = nn.Sequential(
        nn.ZeroPad2d((0, 1, 2, 0)),
        nn.Conv2d(3, 8, 3),
        batch_norm(nn.BatchNorm2d, 8),
        nn.ReLU6(inplace=True),
    )
    assert operators(check(model, (randn(2, 3, 9, 9),), tmp_path)) == [
        "permute",
        "convolution",
        "permute",
    ]


def test_batch_norm_and_activation_fuse_into_a_linear_layer(tmp_path):
    model = nn.Sequential(nn.Linear(5, 8, bias=False), batch_norm(nn.BatchNorm1d, 8), nn.ReLU())
    assert delegated(check(model, (randn(2, 5),), tmp_path)) == ["linear"]


def test_a_result_that_is_read_twice_is_not_fused(tmp_path):
    model = Function(lambda m, x: ((y := m.layer(x)).relu(), y * 2), layer=nn.Linear(4, 4))
    assert delegated(check(model, (randn(2, 4),), tmp_path)) == ["linear", "clamp", "multiply"]


def test_matmul_and_addmm_become_linear(tmp_path):
    model = Function(
        lambda m, x: torch.addmm(m.bias, x, m.weight) @ m.weight.t(),
        weight=randn(4, 6),
        bias=randn(6),
    )
    assert delegated(check(model, (randn(3, 4),), tmp_path)) == ["linear", "linear"]


def test_constants_fold_and_repeats_and_dead_code_go(tmp_path):
    def forward(module, x):
        x.cumprod(0)
        return x.cumsum(0) + x.cumsum(0) * module.scale.exp().flip(0)

    report = check(Function(forward, scale=randn(4)), (randn(4),), tmp_path)
    assert operators(report) == ["cum_sum", "chain"]


def test_layout_does_not_flip_at_partition_boundaries(tmp_path):
    def forward(module, x):
        for _ in range(3):
            y = module.conv(x).sin()
            x = x + torch.cat([y[:, 2:], F.interpolate(y[:, :2, ::2], y.shape[2:])], 1) * y.mean(
                (2, 3), True
            )
        return x

    report = check(
        Function(forward, conv=nn.Conv2d(4, 4, 3, padding=1)), (randn(1, 4, 6, 6),), tmp_path
    )
    assert len(instructions(report, "delegate")) >= 3
    assert operators(report).count("permute") == 2


def test_equal_weights_are_stored_once(tmp_path):
    model = nn.Sequential(nn.Embedding(500, 64), nn.Linear(64, 500, bias=False))
    model[1].weight = model[0].weight
    assert check(model, (torch.tensor([1, 2]),), tmp_path)["bytes"]["constants"] == 500 * 64 * 4


def test_the_same_model_gives_the_same_bytes_with_no_folder_names(tmp_path):
    exported = export(nn.TransformerEncoderLayer(8, 2, 16).eval(), (randn(3, 2, 8),))
    for name in ("a.tlw", "b.tlw"):
        compile_plain(exported, tmp_path).save(tmp_path / name)
    assert (tmp_path / "a.tlw").read_bytes() == (tmp_path / "b.tlw").read_bytes()
    assert b"site-packages" not in (tmp_path / "a.tlw").read_bytes()
