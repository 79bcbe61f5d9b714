"""One table of models, each compiled from a plain .pt2 file and compared with PyTorch.

Between them they must use each of Tallow's operators.
"""

import re

import pytest
import torch
import torch.nn.functional as F
import torchvision
from torch import nn, randn

from tallow._torch import vision  # noqa: F401 (gives box_iou_rotated a shape, for torch.export)
from test.reports import kernels
from test.support import (
    FUSED_OPERATORS,
    HALF_OPERATORS,
    PRETRAINED_OPERATORS,
    QUANTIZED_OPERATORS,
    ROOT,
    TYPE_NAMES,
    Function,
    check,
    compile_plain,
    export,
)

aten = torch.ops.aten


def ints(*shape, high=5):
    return torch.randint(1, high, shape)


def apply_all(names, *inputs):
    return (lambda *xs: [getattr(torch, name)(*xs) for name in names.split()]), inputs


def resize(x):
    modes = {3: ["linear"], 4: ["bilinear", "bicubic"], 5: ["trilinear"]}[x.dim()]
    options = [{"mode": mode} for mode in ("nearest", "nearest-exact", "area")]
    options += [{"mode": mode, "align_corners": align} for mode in modes for align in (True, False)]
    options += [{"mode": mode, "antialias": True} for mode in modes if x.dim() == 4]
    return [
        F.interpolate(x, **size, **option)
        for option in options
        for size in ({"size": 3}, {"scale_factor": 1.7})
    ]


def sample_grid(x, grid):
    return [
        F.grid_sample(x, grid, mode, padding, align)
        for mode in ("bilinear", "nearest", "bicubic")[: 7 - x.dim()]
        for padding in ("zeros", "border", "reflection")
        for align in (True, False)
    ]


def special_functions(share, x):
    s = torch.special
    names = "i0e i1e erfcx log_ndtr bessel_j0 bessel_j1 bessel_y0 "
    names += "modified_bessel_k0 modified_bessel_k1 scaled_modified_bessel_k0 spherical_bessel_j0"
    results = [getattr(s, name)(x) for name in names.split()]
    return (
        *results,
        s.bessel_y1(x),
        s.ndtri(share),
        s.ndtri(share**19),
        s.ndtri(share.double()),
        s.gammainc(x, x.flip(0)),
        s.gammaincc(x, x),
        s.zeta(x + 1.5, share + 1),
        s.polygamma(2, x),
    )


def counting(x, n):
    return (
        torch.histc(x, 7),
        torch.histc(x, 4, -1, 3),
        torch.bincount(n, n / 3, minlength=3),
        torch.unique(x, return_inverse=True, return_counts=True),
        torch.unique(x[:, :2] > 0, dim=0, return_inverse=True, return_counts=True),
        torch.unique_consecutive(n, return_counts=True),
        *x.mode(1),
        x.quantile(0.3, 0),
    )


def elimination(a, b):
    linalg = torch.linalg
    return (
        linalg.inv(a),
        linalg.solve(a, b),
        *linalg.slogdet(a),
        linalg.det(a / 9),
        linalg.cholesky(a @ a.mT),
        linalg.matrix_exp(a / 9),
        *linalg.lu(b),
    )


def orthogonal_factors(a):
    linalg = torch.linalg
    return (
        *linalg.qr(a),
        linalg.svdvals(a),
        linalg.pinv(a),
        linalg.pinv(a.mT),
        linalg.eigvalsh(a[:, : a.shape[2]]),
    )


def regions(x, boxes):
    ops = torchvision.ops
    return (
        *(
            ops.roi_align(x, boxes, (3, 2), 0.5, samples, aligned)
            for samples in (-1, 2)
            for aligned in (False, True)
        ),
        ops.roi_pool(x, boxes, (3, 2), 0.5),
        ops.ps_roi_align(x, boxes, (3, 2), 0.5),
        ops.ps_roi_pool(x, boxes, (3, 2), 0.5),
    )


def spectra(x):
    window = torch.hann_window(12)
    frames = torch.stft(x, 16, 4, 12, window, return_complex=True)
    filtered = torch.fft.irfft(torch.fft.rfft(x, 45) * torch.fft.rfft(x.flip(1), 45))
    return (
        frames[..., :-1].abs() ** 2,
        torch.istft(frames, 16, 4, 12, window),
        filtered,
        torch.view_as_real(torch.fft.rfft2(x, norm="ortho")),
    )


def checked(x):
    torch._assert_async((x == x).all())
    return x + x.nonzero().shape[0]


def boxes():
    corners = torch.rand(30, 2) * 5
    return torch.cat([corners, corners + 1 + torch.rand(30, 2) * 3], 1), torch.rand(30)


def padded(x):
    return [
        F.pad(x, (2, 1, 0, 3), mode) for mode in ("constant", "reflect", "replicate", "circular")
    ]


def attend(module, x):
    padding = torch.arange(5) >= torch.tensor([[5], [3]])
    return module.layer(x, x, x, key_padding_mask=padding), module.layer(
        x, x, x, need_weights=False
    )[0]


def core_forms(x, w):
    return (
        aten.native_layer_norm(x, [4], w, None, 1e-5),
        aten.native_group_norm(x, None, None, 2, 4, 16, 2, 1e-5),
        aten._native_batch_norm_legit.no_stats(x, w, w, True, 0.1, 1e-5),
        aten._native_batch_norm_legit_no_training(x, w, w, w, w.abs(), 0.1, 1e-5)[0],
        aten.native_dropout(x, 0.5, False)[0],
        aten._cdist_forward(x, x, 3.0, 0),
        aten._pdist_forward(x[0, 0]),
        aten._fft_c2r(aten._fft_r2c(x, [2, 3], 1, True), [2, 3], 2, 4),
        aten.col2im(F.unfold(x, 2, padding=1), [4, 4], [2, 2], [1, 1], [1, 1], [1, 1]),
        aten._embedding_bag(x[0, 0], torch.tensor([0, 3, 1]), torch.tensor([0, 2]), False, 1)[0],
        x.clone().resize_(3, 5),
        x.as_strided((3, 3), (2, 5), 1),
        torch.atan2(w, w.exp(), out=torch.empty(4)),
        x.masked_scatter(x > 0, x.flip(0)),
    )


CASES = {
    "unary": lambda: apply_all(
        "abs neg acos asin asinh atan atanh cos cosh sin sinh tan tanh erf erfc exp exp2 expm1 "
        "lgamma digamma erfinv i0 "
        "log log10 log1p log2 rsqrt sqrt sigmoid relu reciprocal sign isnan isinf",
        torch.rand(3, 7) * 0.8 + 0.1,
    ),
    "bessel": lambda: (torch.special.i1, (torch.tensor([-30.0, -0.5, 0, 1e-9, 2, 9]),)),
    "rounding": lambda: apply_all(
        "ceil floor round trunc acosh", torch.tensor([-2.5, -0.2, 0.5, 1.5, 7.9])
    ),
    "activations": lambda: (
        lambda x: [
            f(x)
            for f in (
                F.elu,
                F.gelu,
                F.hardsigmoid,
                F.hardswish,
                F.leaky_relu,
                F.silu,
                F.softplus,
                F.mish,
                F.glu,
                nn.GELU("tanh").forward,
                lambda x: F.prelu(x, x[0]),
            )
        ],
        (randn(3, 8) * 3,),
    ),
    "binary": lambda: apply_all(
        "add sub mul div floor_divide fmod remainder atan2 copysign hypot maximum minimum eq ne "
        "lt le gt ge ",
        randn(3, 1, 4),
        randn(5, 1),
    ),
    "integer": lambda: apply_all(
        "bitwise_and bitwise_or bitwise_xor bitwise_left_shift bitwise_right_shift pow "
        "floor_divide fmod remainder matmul ",
        ints(4, 4, high=9) - 5,
        ints(4),
    ),
    "reductions": lambda: (
        lambda x: [
            f(x, 1)
            for f in (
                torch.sum,
                torch.mean,
                torch.prod,
                torch.amax,
                torch.amin,
                torch.argmax,
                torch.argmin,
                torch.cumsum,
                torch.cumprod,
                torch.softmax,
                torch.log_softmax,
                torch.var,
            )
        ],
        (randn(3, 5, 2),),
    ),
    "order": lambda: (
        lambda x: [*x.sort(0, descending=True), *x.topk(2), *x.median(1)],
        (randn(5, 6),),
    ),
    "indexing": lambda: (
        lambda x, i: (
            x[i, :, i[0]],
            x.gather(1, i[None]),
            x.scatter_add(2, i[None], x),
            x.index_add(0, i[0], x[:3]),
            torch.where(x > 0, x, 2),
        ),
        (randn(5, 5, 5), ints(2, 3)),
    ),
    "movement": lambda: (
        lambda x: (
            x.repeat(2, 1),
            x.t(),
            x[:, ::2],
            torch.cat([x, x], 1),
            x.unfold(1, 2, 1),
            x.slice_scatter(x[:1], 0, 1, 2),
            x.view(torch.int32),
            x,
        ),
        (randn(3, 4),),
    ),
    "large_arange": lambda: (lambda x: torch.arange(100000) + x, (ints(1),)),
    "data_dependent": lambda: (checked, (randn(6).relu(),)),
    "padding": lambda: (padded, (randn(1, 2, 5, 5),)),
    "conv3d": lambda: (nn.Conv3d(4, 6, (1, 3, 2), 2, 1, groups=2), (randn(2, 4, 5, 6, 7),)),
    "conv_transpose": lambda: (nn.ConvTranspose2d(4, 6, 3, 2, 1, 1, 2), (randn(2, 4, 5, 6),)),
    "conv_transpose3d": lambda: (nn.ConvTranspose3d(2, 3, 2, 2), (randn(1, 2, 3, 3, 3),)),
    "pooling": lambda: (
        lambda x: (
            F.max_pool2d(x, 3, 2, 1, return_indices=True),
            F.avg_pool2d(x, 3, 2, 1, True),
            F.adaptive_avg_pool2d(x, (3, 4)),
        ),
        (randn(2, 3, 8, 7),),
    ),
    "norms": lambda: (
        nn.Sequential(
            nn.GroupNorm(2, 4),
            nn.InstanceNorm2d(4, affine=True),
            nn.RMSNorm(5),
            nn.LayerNorm((3, 5)),
        ),
        (randn(2, 4, 3, 5),),
    ),
    "resize_1d": lambda: (resize, (randn(2, 2, 7),)),
    "resize_2d": lambda: (resize, (randn(1, 2, 7, 9),)),
    "resize_3d": lambda: (resize, (randn(1, 2, 4, 5, 6),)),
    "grid_sample_2d": lambda: (sample_grid, (randn(2, 3, 5, 6), randn(2, 4, 3, 2))),
    "grid_sample_3d": lambda: (sample_grid, (randn(1, 2, 4, 5, 3), randn(1, 2, 3, 2, 3))),
    "einsum": lambda: (
        lambda a, b: (torch.einsum("...ij,jk,kk->...ki", a, b, b), torch.einsum("bij,ji", a, b)),
        (randn(2, 4, 4), randn(4, 4)),
    ),
    "lstm": lambda: (
        nn.LSTM(5, 6, 2, batch_first=True, bidirectional=True, proj_size=3),
        (randn(2, 7, 5),),
    ),
    "gru": lambda: (
        nn.GRU(5, 6, 2, bias=False, bidirectional=True),
        (randn(7, 2, 5), randn(4, 2, 6)),
    ),
    "multihead_attention": lambda: (
        Function(attend, layer=nn.MultiheadAttention(8, 2, batch_first=True)),
        (randn(2, 5, 8),),
    ),
    "transformer": lambda: (
        nn.Transformer(8, 2, 1, 1, 16, batch_first=True),
        (randn(2, 5, 8), randn(2, 3, 8)),
    ),
    "spectra": lambda: (spectra, (randn(2, 40),)),
    "nms": lambda: (lambda b, s: torchvision.ops.nms(b, s, 0.3), boxes()),
    "core_forms": lambda: (core_forms, (randn(2, 4, 4, 4), randn(4))),
    "rank_0": lambda: (
        lambda x: (x + 1, x.sum(), x.softmax(0), x.max(0)[1], x.reshape(1, 1)),
        (randn(()),),
    ),
    "rank_8": lambda: (
        lambda x: (x.permute(7, 1, 5, 3, 0, 2, 6, 4) * 2).sum(3),
        (randn(2, 1, 2, 3, 1, 2, 2, 2),),
    ),
    "searching": lambda: (
        lambda bounds, x: (
            torch.searchsorted(bounds, x),
            torch.bucketize(x, bounds[0], right=True),
        ),
        (randn(2, 9).round().sort().values, randn(2, 20).round()),
    ),
    "distances": lambda: (
        lambda a, b: [torch.cdist(a, b, p) for p in (0, 0.5, 1, 2, 3, torch.inf)],
        (randn(2, 1, 5, 7).round(), randn(3, 6, 7).round()),
    ),
    "special functions": lambda: (
        special_functions,
        (torch.linspace(0.01, 0.99, 50), torch.logspace(-2, 1.5, 50)),
    ),
    "polynomials": lambda: (
        lambda x, n: [
            getattr(torch.special, name)(x, n)
            for name in dir(torch.special)
            if "polynomial" in name
        ],
        (torch.linspace(-1.2, 1.2, 25)[:, None], torch.arange(7)),
    ),
    "bits of floats": lambda: (
        lambda x: (
            *torch.frexp(x[2:]),
            torch.nextafter(x[:-1, None], x[:-1]).view(torch.int32),
        ),
        (torch.tensor([0, -0.0, 1, -1.5, 3e38, 1e-30, torch.inf, torch.nan]),),
    ),
    "complex products": lambda: (
        torch.mul,
        (randn(3, 37, dtype=torch.complex64), randn(37, dtype=torch.complex64)),
    ),
    "running": lambda: (
        lambda x: (*x.cummax(1), *x.cummin(0), x.logcumsumexp(1)),
        (
            randn(5, 40)
            .round()
            .index_put((torch.tensor(2), torch.tensor(30)), torch.tensor(torch.nan)),
        ),
    ),
    "counting": lambda: (counting, (randn(6, 11).mul(2).round(), ints(50, high=9))),
    "elimination": lambda: (elimination, (randn(2, 37, 37) + 9 * torch.eye(37), randn(37, 21))),
    "small orthogonal factors": lambda: (orthogonal_factors, (randn(2, 6, 3),)),
    "orthogonal factors": lambda: (orthogonal_factors, (randn(2, 19, 11),)),
    "plain recurrent": lambda: (
        Function(
            lambda m, x: (m.a(x), m.b(x)),
            a=nn.RNN(4, 19, 2, bidirectional=True),
            b=nn.RNN(4, 3, nonlinearity="relu", batch_first=True),
        ),
        (randn(6, 2, 4),),
    ),
    "cells": lambda: (
        Function(
            lambda m, x: [cell(x, cell(x)) for cell in m.cells],
            cells=nn.ModuleList(
                [
                    nn.LSTMCell(4, 5),
                    nn.GRUCell(4, 5, bias=False),
                    nn.RNNCell(4, 5),
                    nn.RNNCell(4, 5, nonlinearity="relu"),
                ]
            ),
        ),
        (randn(3, 4),),
    ),
    "resizing bytes": lambda: (
        lambda x: [
            F.interpolate(x, size, mode=mode, antialias=smooth)
            for size in ((12, 17), (45, 40), (30, 91))
            for mode in ("bilinear", "bicubic")
            for smooth in (False, True)
        ],
        (torch.randint(0, 256, (2, 3, 30, 40), dtype=torch.uint8),),
    ),
    "regions": lambda: (
        regions,
        (
            randn(2, 12, 9, 11),
            torch.tensor(
                [[0, 1.5, 2, 9, 12], [1, -9, 0, 40, 4.5], [1, 3, 3, 3.2, 3.1], [0, 50, 50, 60, 60]]
            ),
        ),
    ),
    "deformable convolution": lambda: (
        lambda x, offset, weight, bias, mask: (
            torchvision.ops.deform_conv2d(x, offset, weight, bias, (2, 1), (1, 0), (1, 2), mask),
            torchvision.ops.deform_conv2d(x, offset.round(), weight, None, (2, 1), (1, 0), (1, 2)),
        ),
        (
            randn(2, 6, 7, 8),
            3 * randn(2, 36, 4, 6),
            randn(4, 3, 3, 2),
            randn(4),
            torch.rand(2, 18, 4, 6),
        ),
    ),
    "rotated boxes": lambda: (
        lambda a, b: torch.ops.torchvision.box_iou_rotated(a, b),
        tuple(torch.rand(count, 5) * torch.tensor([9, 9, 8, 5, 360]) for count in (20, 30)),
    ),
    "fake quantizers": lambda: (
        lambda x, scales, zeros: (
            torch.fake_quantize_per_tensor_affine(x, 0.03, 5, -128, 127),
            torch.fake_quantize_per_tensor_affine(x, scales[0], zeros[0], 0, 15),
            torch.fake_quantize_per_channel_affine(x, scales, zeros, 1, 0, 255),
            torch._fake_quantize_learnable_per_tensor_affine(
                x, scales[:1], zeros[:1] + 0.3, 0, 255
            ),
        ),
        (3 * randn(50, 4), torch.rand(4) / 9 + 0.01, ints(4, high=12).int()),
    ),
    "empty": lambda: (
        lambda x, w: (x + 1, x.sum(1), x @ w, torch.cat([x, x], 1), x.t().softmax(1)),
        (randn(3, 0), randn(0, 2)),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_matches_pytorch(name, tmp_path):
    check(*CASES[name](), tmp_path)


def test_each_operator_has_a_case(tmp_path):
    used = {"reshape"}  # in most cases, as a view
    # Other files have the cases of these.
    used |= FUSED_OPERATORS | HALF_OPERATORS | PRETRAINED_OPERATORS | QUANTIZED_OPERATORS
    for make in CASES.values():
        model, example = make()
        model = model.eval() if isinstance(model, nn.Module) else Function(model)
        used.update(
            kernels(compile_plain(export(model, example), tmp_path, delegate="none").report())
        )
    rows = re.findall(
        r"^TALLOW_OPERATOR\((\w+)\)", (ROOT / "kernels/operators.def").read_text(), re.M
    )
    assert {row.lower() for row in rows} == {name.replace("_", "") for name in used}


TYPES = [getattr(torch, name) for name in TYPE_NAMES]


@pytest.mark.parametrize("dtype", TYPES, ids=str)
def test_promotion(dtype, tmp_path):
    def mix(x, *others):
        results = [x + 3, x * 1.5, x / 2, x > 0.5, x == 100, x.sum()]
        for y in others:
            results += [x * y, x < y, x + y[0], torch.cat([x, y]), x.to(y.dtype)]
        return results

    values = torch.tensor([0, 1, 2.5, 100, 127])
    check(mix, (values.to(dtype), *(values.flip(0).to(other) for other in TYPES)), tmp_path)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_every_half_converts_exactly(dtype, tmp_path):
    halves = torch.arange(-(2**15), 2**15, dtype=torch.int16).view(dtype)
    between = (halves.float()[:-1] + halves.float()[1:]) / 2

    def bits(x):
        return torch.where(x != x, 0, x.view(torch.int16 if x.dtype == dtype else torch.int32))

    check(
        lambda x, y: (bits(x.float()), bits(y.to(dtype)), bits((y * 1.0001).to(dtype))),
        (halves, between),
        tmp_path,
        ways=["plain"],
    )


def test_autocast(tmp_path):
    def forward(module, x):
        with torch.autocast("cpu", torch.bfloat16):
            return module.layer(x).float().exp()

    check(Function(forward, layer=nn.Linear(8, 8)), (randn(4, 8),), tmp_path)
