"""Kinds of model that on-device runtimes get wrong, and the inputs on which XNNPACK is wrong."""

import math

import pytest
import torch
import torch.nn.functional as F
from torch import nn, randn
from torch.export import Dim

from test.reports import delegated, kernels
from test.support import Function, check

ROWS, COLUMNS = Dim("rows", min=1, max=64), Dim("columns", min=1, max=64)


def channels_last(x):
    return x.contiguous(memory_format=torch.channels_last)


def test_an_argument_that_the_delegate_lacks(tmp_path):
    check(lambda x, y: torch.sub(x, y, alpha=3), (randn(7), randn(7)), tmp_path)


def test_uneven_same_padding(tmp_path):
    check(nn.Conv1d(3, 5, 4, padding="same"), (randn(1, 3, 13),), tmp_path)


def test_strided_inputs(tmp_path):
    calls = [
        (channels_last(randn(1, 3, 4, 4)),),
        (randn(1, 3, 4, 8)[..., ::2],),
        (randn(4).expand(1, 3, 4, 4),),
    ]
    check(lambda x: x * 3, (randn(1, 3, 4, 4),), tmp_path, calls=calls)


def test_ambiguous_strides(tmp_path):
    check(nn.Conv2d(1, 6, 1), (channels_last(randn(1, 1, 6, 9)),), tmp_path)


def test_a_broken_size_constraint(tmp_path):
    check(
        torch.relu,
        (randn(2, 12),),
        tmp_path,
        calls=[(randn(2, 8),), (randn(2, 16),)],
        dynamic_shapes=({1: 2 * Dim("half", min=4, max=8)},),
        refused=[
            (randn(2, 9),),
            (randn(2, 6),),
            (randn(2, 18),),
            (randn(3, 8),),
            (randn(2, 12).double(),),
        ],
    )


def test_negative_padding(tmp_path):
    check(lambda x: F.pad(x, (2, -3, -1, 4), value=0.5), (randn(2, 5, 6),), tmp_path)


def test_a_broadcast_that_raises_the_rank(tmp_path):
    check(torch.mul, (randn(5, 2), randn(1, 5, 1)), tmp_path)


def test_an_input_that_shrinks_into_a_broadcast(tmp_path):
    calls = [(randn(60, 1), randn(1, 1)), (randn(4, 1), randn(1, 3))]
    shapes = ({0: ROWS}, {1: COLUMNS})
    check(
        lambda x, y: (x.abs() + y).neg(),
        (randn(6, 1), randn(1, 5)),
        tmp_path,
        calls=calls,
        dynamic_shapes=shapes,
    )


def test_outputs_that_alias(tmp_path):
    check(
        lambda x: (x, (t := x.transpose(1, 2)).reshape(3, -1), t.sum(1), t, t),
        (randn(3, 4, 6),),
        tmp_path,
    )


def test_omitted_arguments(tmp_path):
    check(lambda x: F.avg_pool2d(F.max_pool2d(x, 2), [3]), (randn(2, 3, 18, 18),), tmp_path)


def test_state_with_initial_values(tmp_path):
    report = check(
        Function(lambda m, x, rows: m.table.index_copy_(0, rows, x).sum(0), table=torch.ones(6, 3)),
        (randn(2, 3), torch.tensor([0, 4])),
        tmp_path,
        calls=[(randn(2, 3), torch.tensor([1, 5]))],
        refused=[(randn(2, 3), torch.tensor([600, 601])), (randn(2, 3), torch.tensor([2, 6]))],
    )
    assert kernels(report) == ["index_put", "sum"]  # in place, with no copy of the state


def test_a_weight_computed_from_constants_is_folded_and_delegated(tmp_path):
    model = nn.utils.parametrizations.weight_norm(nn.Conv1d(32, 32, 9, groups=4))
    report = check(model, (randn(1, 32, 50),), tmp_path)
    assert "convolution" in delegated(report)
    assert set(kernels(report)) <= {"permute"}


def test_writes_through_views(tmp_path):
    def write(x):
        z = x + 1
        earlier = z[1]
        z[:, 1:3].mul_(4)
        z.t()[0] = 7
        z.t().reshape(-1).zero_()  # a copy, so z stays
        z.diagonal().neg_()
        return z, earlier

    check(write, (randn(3, 5),), tmp_path)


@pytest.mark.parametrize("first", [nn.Identity(), nn.Linear(9, 9)])
def test_disjoint_clamps(tmp_path, first):
    check(
        Function(lambda m, x: m.first(x).clamp(0, 1).clamp(2, 3), first=first),
        (randn(9),),
        tmp_path,
    )


@pytest.mark.parametrize("function", [torch.rsqrt, torch.sqrt])
@pytest.mark.parametrize("value", [0.0, 4.0, 3e38, math.inf])
def test_the_edge_of_the_domain(tmp_path, function, value):
    check(function, (torch.full((9,), value),), tmp_path)


@pytest.mark.parametrize(
    "function",
    [
        F.gelu,
        F.silu,
        F.hardswish,
        F.hardsigmoid,
        torch.tanh,
        torch.sigmoid,
        lambda x: F.gelu(x, approximate="tanh"),
        lambda x: x.softmax(0),
    ],
)
def test_activations_of_large_finite_values(tmp_path, function):
    calls = [
        (torch.tensor([sign * size, 1.0]),) for sign in (1, -1) for size in (30, 1e3, 1e10, 1e30)
    ]
    check(function, (randn(2),), tmp_path, calls=calls)


@pytest.mark.parametrize("as_bool", [True, False])
def test_a_fully_masked_attention_row(tmp_path, as_bool):
    mask = torch.ones(4, 4, dtype=torch.bool).tril(-1)
    mask = mask if as_bool else mask.float().log()
    check(
        lambda x, mask: F.scaled_dot_product_attention(x, x, x, mask),
        (randn(1, 2, 4, 8), mask),
        tmp_path,
    )


@pytest.mark.parametrize("function", [torch.maximum, torch.minimum, lambda x, y: x.amax(0) + y])
def test_max_and_min_keep_nan(tmp_path, function):
    check(function, (torch.tensor([math.nan, 1, 2]), torch.tensor([0, math.nan, 3])), tmp_path)


@pytest.mark.parametrize("layer", [nn.MaxPool2d(2), nn.Linear(4, 2), nn.ReLU(), nn.Conv2d(1, 2, 3)])
def test_tallows_own_kernels_keep_nan_and_denormals(tmp_path, layer):
    x = torch.full((1, 1, 4, 4), 1e-40)
    x[..., 0, 0] = math.nan
    check(layer, (x,), tmp_path, ways=["plain", "plain and portable"])


def test_a_split_with_an_unused_part(tmp_path):
    check(lambda x: x.abs().chunk(3, 1)[1] + 1, (randn(4, 6),), tmp_path)


def test_a_strided_transposed_convolution_with_a_very_small_output(tmp_path):
    calls = [(randn(1, 2, height, 1),) for height in (1, 2, 5)]
    check(
        nn.ConvTranspose2d(2, 3, 3, stride=3, padding=1),
        (randn(1, 2, 4, 1),),
        tmp_path,
        calls=calls,
        dynamic_shapes=({2: Dim.AUTO},),
    )


@pytest.mark.parametrize(
    "layer", [nn.MaxPool2d(1), nn.MaxPool2d(2, 3), nn.MaxPool2d(3, 1, 1, 2), nn.ZeroPad2d(0)]
)
def test_windows_that_xnnpack_refuses(tmp_path, layer):
    check(layer, (randn(1, 2, 7, 7),), tmp_path)
