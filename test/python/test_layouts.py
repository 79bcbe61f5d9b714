"""Permutes among reshapes, as models have them between images, tokens and windows."""

import random

import pytest
import torch
import torch.nn.functional as F
from torch import nn, randn

from test.reports import operators, operators_of
from test.support import Function, check


def conv(channels, filters, **options):
    return nn.Conv2d(channels, filters, 3, padding=1, **options)


@pytest.mark.parametrize("batch", [1, 2])
def test_images_become_tokens_and_back_for_nothing(batch, tmp_path):
    def forward(module, x):
        images, _, height, width = x.shape
        tokens = module.linear(module.first(x).flatten(2).transpose(1, 2))
        return module.last(tokens.transpose(1, 2).reshape(images, -1, height, width).relu())

    model = Function(forward, first=conv(3, 8), linear=nn.Linear(8, 6), last=conv(6, 4))
    shapes = ({2: torch.export.Dim("height", min=2), 3: torch.export.Dim("width", min=2)},)
    report = check(
        model,
        (randn(batch, 3, 5, 7),),
        tmp_path,
        calls=[(randn(batch, 3, 9, 2),)],
        dynamic_shapes=shapes,
    )
    assert operators(report).count("permute") == 2


@pytest.mark.parametrize("between", ["channels", "pixels"])
def test_a_shuffle_between_convolutions_is_one_permute(between, tmp_path):
    def forward(module, x):
        y = module.first(x)
        if between == "pixels":
            return module.last(F.pixel_shuffle(y, 2).relu())
        return module.last(y.view(1, 2, 8, 6, 5).transpose(1, 2).reshape(y.shape)[:, 2:6])

    report = check(
        Function(forward, first=conv(3, 16), last=conv(4, 4)), (randn(1, 3, 6, 5),), tmp_path
    )
    assert operators(report).count("permute") == 3


def test_a_result_changes_its_layout_before_it_grows(tmp_path):
    model = nn.Sequential(conv(3, 5), nn.Upsample(scale_factor=8, mode="bilinear"))
    last = operators_of(check(model, (randn(1, 3, 6, 5),), tmp_path))[-1]
    assert last["operator"] == "resize"


@pytest.mark.parametrize("seed", range(6))
def test_any_permutes_and_reshapes(seed, tmp_path):
    chance = random.Random(seed)

    def steps():
        for _ in range(4):
            factors = [2, 2, 3, 3, 5, 1, 1]
            chance.shuffle(factors)
            shape = [1] * chance.randint(2, 5)
            for factor in factors:
                shape[chance.randrange(len(shape))] *= factor
            yield shape, chance.sample(range(len(shape)), len(shape)), chance.random() < 0.4

    def follow(x, path):
        for shape, order, computes in path:
            x = x.reshape(shape).permute(order)
            x = x.cumsum(0) * 0.5 if computes else x
        return x

    paths = [list(steps()) for _ in range(40)]
    check(
        lambda x: [follow(x + i, path) for i, path in enumerate(paths)],
        (randn(180),),
        tmp_path,
        ways=["default"],
    )


@pytest.mark.parametrize("batch", [1, 2])
def test_attention_in_shifted_windows(batch, tmp_path):
    def attend(q, k, v, temperature, bias, mask):
        scores = q @ k.transpose(-1, -2) * temperature + bias
        scores = scores.view(batch, 4, 3, 9, 9) + mask[None, :, None]
        return scores.view(-1, 3, 9, 9).softmax(-1) @ v

    inputs = (
        *randn(3, 4 * batch, 3, 9, 5),
        randn(3, 1, 1),
        randn(1, 3, 9, 9),
        (randn(4, 9, 9) > 0) * -100.0,
    )
    assert "softmax" not in operators(check(attend, inputs, tmp_path))


@pytest.mark.parametrize(("side", "taps"), [(6, 1), (7, 9)])
def test_taps_that_meet_only_padding_are_dropped(side, taps, tmp_path):
    layer = nn.Conv2d(16, 16, 3, padding=6, dilation=6, bias=False)
    assert check(layer, (randn(1, 16, side, side),), tmp_path)["bytes"]["constants"] == taps * 1024
