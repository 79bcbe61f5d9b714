"""The fast paths on inputs like real ones: flat regions, exact zeros, outliers and NaN."""

import copy
import math

import pytest
import torch
import torch.nn.functional as F
from torch import nn, randn
from torch.export import Dim

import tallow
from test.reports import delegated, operators
from test.support import (
    ALL_ON_XNNPACK,
    MAIN_WAYS,
    Function,
    assert_close,
    check,
    compile_way,
    export,
)

NOT_FINITE = (math.nan, math.inf, -math.inf)


def spoilt(x, value, at=None):
    x = x.clone()
    x[tuple(size // 2 for size in x.shape) if at is None else at] = value
    return x


def after_pointwise(layer):
    return nn.Sequential(nn.Conv2d(8, 8, 1), layer), (1, 8, 7, 7)


LAYERS = {
    "narrow linear": (nn.Sequential(nn.Linear(20, 64), nn.ReLU(), nn.Linear(64, 3)), (6, 20)),
    "classifier": (nn.Sequential(nn.Linear(8, 2), nn.Softmax(-1)), (5, 8)),
    "narrow convolution": (nn.Sequential(nn.Conv2d(8, 2, 3), nn.ReLU6()), (1, 8, 7, 7)),
    "depthwise of 6 taps": (nn.Conv2d(8, 8, (2, 3), groups=8), (1, 8, 7, 7)),
    "depthwise of 49 taps": (nn.Conv2d(8, 8, 7, padding=3, groups=8), (1, 8, 12, 12)),
    "scale by channel": (nn.Conv2d(8, 8, 1, groups=8), (1, 8, 3, 3)),
    "transposed": (nn.ConvTranspose2d(8, 4, 3, 2, groups=2), (1, 8, 5, 5)),
    **{
        str(layer): after_pointwise(layer)
        for layer in (
            nn.MaxPool2d(2),
            nn.MaxPool2d(4),
            nn.AvgPool2d(2),
            nn.AvgPool2d(4, 2, 1, count_include_pad=False),
            nn.Hardtanh(),
            nn.Sigmoid(),
            nn.Tanh(),
            nn.LeakyReLU(),
        )
    },
}


@pytest.mark.parametrize("name", LAYERS)
def test_nan_and_infinity_come_out_where_pytorch_has_them(name, tmp_path):
    model, shape = LAYERS[name]
    x = randn(shape)
    check(model, (x,), tmp_path, calls=[(spoilt(x, value),) for value in NOT_FINITE])


def test_a_weight_of_zero_does_not_hide_nan(tmp_path):
    layer = nn.Linear(7, 2)
    layer.weight.data[:, 4:] = 0
    check(layer, (spoilt(randn(5, 7), math.nan, (2, 6)),), tmp_path)


def test_a_dynamic_layer_on_xnnpack_keeps_nan():
    x = spoilt(randn(3, 64), math.nan)
    program = tallow.compile(nn.Linear(64, 8), (x,), quantize="int8-dynamic", **ALL_ON_XNNPACK)
    assert delegated(program.report()) == ["dynamic_linear"]
    assert tallow.Executor(program)(x).isnan().all(1).tolist() == [False, True, False]


def uses_winograd(report):
    return report["winograd_layers"] > 0


@pytest.mark.parametrize("value", [1e6, 1e20, 3e37, *NOT_FINITE])
@pytest.mark.parametrize("side", [6, 30])  # for tiles of 2 and of 4
def test_winograd_keeps_an_extreme_pixel_to_its_window(value, side):
    layer = nn.Conv2d(48, 48, 3, padding=1)
    layer.weight.data[..., 2, :] = 0  # as in a causal model
    model, x = Function(lambda m, x: m.layer(x).add_(x), layer=layer), randn(4, 48, side, side)
    program = tallow.compile(model, (x,))
    assert uses_winograd(program.report())
    x = spoilt(x, value)
    for threads in (1, 2):
        actual = tallow.Executor(program, threads)(x)
        torch.testing.assert_close(actual, model(x), rtol=1e-4, atol=1e-4, equal_nan=True)


def test_winograd_gives_exact_zeros_on_an_empty_region():
    model, x = nn.Conv2d(32, 32, 3, padding=1, bias=False), randn(1, 32, 30, 30)
    x[..., 7:21, 10:] = 0
    program = tallow.compile(model, (x,))
    assert uses_winograd(program.report())
    assert torch.equal(tallow.Executor(program)(x) == 0, model(x) == 0)


@pytest.mark.parametrize(
    "decide",
    [
        lambda y: y == F.max_pool2d(y, 3, 1, 1),
        lambda y: y.relu().mean(1).sqrt(),
        lambda y: 1 / y.flip(1),
        lambda y: (y * 2).floor(),
        lambda y: y.flatten(2).argmax(2),
        lambda y: y.int(),
    ],
)
def test_winograd_stays_away_from_decisions(decide):
    layers = {name: nn.Conv2d(32, 32, 3, padding=1) for name in ("first", "second")}
    x = randn(1, 32, 30, 30)
    direct = Function(lambda m, x: decide(m.first(x) + x), **layers)
    assert not uses_winograd(tallow.compile(direct, (x,)).report())
    mixed = Function(lambda m, x: decide(m.second(m.first(x).relu())), **layers)
    assert uses_winograd(tallow.compile(mixed, (x,)).report())


def test_counts_of_neighbours_are_exact(tmp_path):
    ones = torch.ones(32, 32, 3, 3)
    mask = (randn(1, 32, 30, 30) > -2).float()
    check(lambda x: F.conv2d(F.conv2d(x, ones), ones), (mask,), tmp_path, tolerance=0)


def page(channels, height, width):
    """Mostly one colour, with a picture on it and a dark first pixel."""
    sheet = torch.full((1, channels, height, width), 0.7)
    sheet[..., 100:110, 100:110].uniform_()
    sheet[..., 0, 0] = 0
    return sheet


SUMS = {
    "global pool": nn.AdaptiveAvgPool2d(1),
    "uneven pool": nn.AdaptiveAvgPool2d((1, 7)),
    "wide pool": nn.AvgPool2d(1080),
    "group norm": nn.GroupNorm(1, 2),
    "instance norm": nn.InstanceNorm2d(2),
    "sum": Function(lambda x: x.sum((2, 3))),
    "deviation": Function(lambda x: x.std((2, 3))),
    "weighted sum": Function(lambda x: x.flatten(2)[:, :1] @ x.flatten(2).mT.clone()),
}


@pytest.mark.parametrize("name", SUMS)
def test_long_sums_keep_their_digits(name):
    model, x = nn.Sequential(nn.Conv2d(2, 2, 1), SUMS[name]).eval(), page(2, 2160, 3840)
    model[0].weight.data, model[0].bias.data = torch.eye(2)[..., None, None], torch.zeros(2)
    exported = export(model, (x,))
    with torch.no_grad():  # in float32, PyTorch's own pooling is off by a percent
        expected = copy.deepcopy(model).double()(x.double()).float()
    for way in MAIN_WAYS:
        assert_close(tallow.Executor(compile_way(exported, way))(x), expected, 2e-5)


def test_a_sum_that_grows_too_long_for_xnnpack(tmp_path):
    model = nn.Sequential(nn.Conv2d(8, 32, 1), nn.AdaptiveAvgPool2d(1))
    shapes = ({2: Dim.DYNAMIC, 3: Dim.DYNAMIC},)
    calls = [(page(8, 500, 500),), (randn(1, 8, 4, 5),)]
    report = check(model, (randn(1, 8, 5, 6),), tmp_path, calls=calls, dynamic_shapes=shapes)
    assert "mean" in delegated(report)


def test_equal_elements_have_no_deviation(tmp_path):
    x = torch.full((3, 1001), 0.7)
    check(lambda x: (x.var(1) == 0, x.std(1) == 0), (x,), tmp_path)
    check(lambda x: x.std(1), (randn(3, 50) * 1e25,), tmp_path, calls=[(randn(3, 50) * 1e-25,)])


def test_softmax_keeps_its_tail(tmp_path):
    model = Function(lambda m, x: F.linear(x, m.scale).softmax(-1).log(), scale=100 * torch.eye(40))
    check(model, (torch.linspace(0, 0.92, 40)[None],), tmp_path)


@pytest.mark.parametrize("fill", [-math.inf, -1e9, -1e4])
@pytest.mark.parametrize("queries", [1, 6])
def test_a_fill_replaces_a_score(fill, queries, tmp_path):
    def attend(q, k, v, hidden, bias):
        return ((q @ k.mT).masked_fill(hidden, fill) / 2 + bias).softmax(-1) @ v

    q, k, v = randn(2, queries, 8), randn(2, 20, 8), randn(2, 20, 8)
    rest = (v, (torch.arange(20) >= 15).expand(2, 1, 20).clone(), randn(queries, 20))
    calls = [(q, spoilt(k, value, (1, 17)), *rest) for value in (*NOT_FINITE, 1e30)]
    calls.append((q.abs(), -1e12 * (1 + k.abs()), *rest))  # real scores below the fill
    assert "softmax" not in operators(check(attend, (q, k, *rest), tmp_path, calls=calls))


@pytest.mark.parametrize("shape", [(2, 30, 8), (1, 2, 30, 8)])
def test_a_causal_mask_hides_no_more_than_in_pytorch(shape, tmp_path):
    q, k, v = (randn(shape) for _ in range(3))
    calls = [(q, k, spoilt(v, math.nan)), (q, k, spoilt(v, math.inf)), (q, spoilt(k, math.nan), v)]
    check(
        lambda *x: F.scaled_dot_product_attention(*x, is_causal=True),
        (q, k, v),
        tmp_path,
        calls=calls,
    )
