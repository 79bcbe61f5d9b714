"""The kernels of attention over a cache, against PyTorch's own attention."""

import pytest
import torch
import torch.nn.functional as F

import tallow
from tallow._pretrained.operators import cached_attention
from test.support import Function, assert_close, compile_way, export

CAPACITY = 700


def attend(query, keys, values, last_keys, bias, key_scales, value_scales, window, cap):
    scales = (key_scales, value_scales) if keys.dtype == torch.int8 else (None, None)
    return cached_attention(
        query, keys, values, last_keys, bias if window else None, *scales, window, False, 0.2, cap
    )


def reference(query, keys, values, last_keys, bias, key_scales, value_scales, window, cap):
    if keys.dtype == torch.int8:
        keys, values = (
            x * s.repeat_interleave(32, -1)[..., : x.shape[-1]]
            for x, s in ((keys, key_scales), (values, value_scales))
        )
    query, keys, values = (x.double().nan_to_num().transpose(1, 2) for x in (query, keys, values))
    age = last_keys[:, None] - torch.arange(CAPACITY)
    mask = torch.where(
        (age >= 0) & (age < (window or CAPACITY)), bias.double() if window else 0.0, -torch.inf
    ).double()
    if cap:
        scores = query @ keys.repeat_interleave(query.shape[1] // keys.shape[1], 1).mT * 0.2
        mask = mask + cap * (scores / cap).tanh() - scores
    return (
        F.scaled_dot_product_attention(query, keys, values, mask, scale=0.2, enable_gqa=True)
        .transpose(1, 2)
        .float()
    )


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.int8], ids=str)
@pytest.mark.parametrize(
    ("heads", "shared", "width", "value_width", "window", "cap"),
    [
        (9, 3, 64, 64, 0, 0.0),
        (7, 1, 80, 48, 300, 0.0),
        (4, 4, 16, 128, 5, 3.0),
        (8, 2, 20, 40, 0, 30.0),
    ],
)
def test_it_is_pytorchs_attention(
    dtype, heads, shared, width, value_width, window, cap, monkeypatch
):
    def inputs(rows, first):
        caches = [torch.randn(1, CAPACITY, shared, w) for w in (width, value_width)]
        caches[0][:, 0] *= 8  # as the first token's often is
        caches = [
            (x * 30).clamp(-127, 127).to(dtype) if dtype == torch.int8 else x.to(dtype)
            for x in caches
        ]
        for cache in caches if dtype.is_floating_point else ():
            cache[:, first + rows :] = torch.nan
        scales = (torch.rand(1, CAPACITY, shared, -(-w // 32)) / 20 for w in (width, value_width))
        bias = torch.randn(1, heads, rows, CAPACITY)
        return (
            torch.randn(1, rows, heads, width),
            *caches,
            torch.arange(first, first + rows),
            bias,
            *scales,
        )

    rows = torch.export.Dim("rows", min=1, max=400)
    shapes = ({1: rows}, None, None, {0: rows}, {2: rows}, None, None)
    exported = export(Function(lambda *x: attend(*x, window, cap)), inputs(3, 0), shapes)
    for way in ("default", "plain and portable"):
        executor = tallow.Executor(compile_way(exported, way), threads=2)
        for count, first in (
            (1, 0),
            (1, 126),
            (2, 127),
            (1, 699),
            (6, 380),
            (7, 0),
            (50, 650),
            (300, 230),
        ):
            given = inputs(count, first)
            assert_close(executor(*given), reference(*given, window, cap), 2e-5)


def test_nan_that_a_query_sees_is_not_lost():
    def inputs(rows):
        keys = torch.randn(1, CAPACITY, 1, 16)
        keys[0, 200, 0, 3] = torch.nan
        return (
            torch.randn(1, rows, 2, 16),
            keys,
            torch.randn_like(keys),
            torch.arange(400, 400 + rows),
        )

    for rows in (1, 9):
        function = Function(lambda *x: cached_attention(*x, None, None, None, 0, False, 1.0, 0.0))
        assert tallow.Executor(tallow.compile(function, inputs(rows)))(*inputs(rows)).isnan().all()
