"""The models behind the files in `released`. With them, those files use every operator, and every
number that an operator's attributes can hold. Nothing here is random, and none of it may change."""

from typing import NamedTuple

import torch
import torch.ao.quantization.fx._decomposed
import torch.nn.functional as F
import torchvision
from torch import nn

from test.support import TYPE_NAMES, Function


class Released(NamedTuple):
    model: nn.Module
    inputs: tuple
    delegate: str = "none"


def pattern(*shape):
    return torch.arange(float(torch.Size(shape).numel())).mul(1.7).sin().reshape(shape)


def with_pattern(module):
    for parameter in module.parameters():
        parameter.data = pattern(*parameter.shape) / 2
    return module.eval()


def each(names, *inputs):
    return [getattr(torch, name)(*inputs) for name in names.split()]


def unary(x):
    plain = (
        "abs acos asin asinh atan atanh cos cosh erf erfc exp exp2 expm1 lgamma log log10 log1p "
        "log2 neg rsqrt sigmoid sin sinh sqrt tan tanh i0 digamma erfinv"
    )
    y = x * 9 - 4
    activations = (F.gelu, F.hardsigmoid, F.hardswish, F.silu, nn.GELU("tanh").forward)
    return (
        *each(plain, x),
        *each("ceil floor round trunc", y),
        *(activation(y) for activation in activations),
        torch.acosh(x + 1),
        torch.special.i1(y),
        y.clamp(-1, 2),
        torch.ops.aten.elu(y, 0.5, 2, 0.25),
        F.leaky_relu(y, 0.3),
        F.softplus(y, 2, 3),
    )


def binary(a, b, i, j):
    names = "add sub mul div floor_divide fmod remainder atan2 copysign hypot maximum minimum"
    bits = "bitwise_and bitwise_or bitwise_xor bitwise_left_shift bitwise_right_shift pow"
    return (
        *each(names, a, b),
        *each(bits + " eq ne lt le", i, j),
        torch.where(a > b, a, b),
        *((i + 9).to(getattr(torch, name)) for name in TYPE_NAMES),
    )


def movement(x):
    return (
        x,
        x.unfold(2, 2, 2)[1:],
        x.view(torch.int32),
        torch.cat([x, x[:, :1]], 1),
        x[:, :1].expand(2, 3, 5),
        F.pad(x, (1, 2, 0, 3), value=0.5),
        x.permute(1, 2, 0),
        x[:, :, 1::3],
        x.flip(1),
        x.slice_scatter(x[:, :2] * 2, 1, 0, 4, 2),
    )


def indexing(x, index):
    torch._assert_async((x == x).all())
    found = x[0].relu().nonzero()
    return (
        x.gather(1, index),
        x[:, index[0] - 2],
        x.index_select(1, index[1]),
        x.index_put((index[0, :2] - 2,), x[:2] * 2),
        x.index_put((index[1],), x[:3], accumulate=True),
        x.scatter(1, index[:1], x * 2),
        *(x.scatter_reduce(1, index, x * 2, how) for how in ("sum", "prod", "amax", "amin")),
        found,
        torch.arange(found.shape[0]) + found.shape[0],
    )


def reductions(x):
    along = "sum mean prod amax amin argmax argmin cumsum cumprod softmax log_softmax argsort"
    return (
        *each(along, x, 1),
        x.sum((0, 1)),
        *x.topk(2, 0),
        F.layer_norm(x, (5,), x[0, 0], x[1, 1], 0.1),
        F.rms_norm(x, (5,), x[0, 0], 0.2),
        torch.view_as_real(torch.fft.fft(x, dim=1)),
        torch.view_as_real(torch.fft.ifft(torch.fft.fft(x, dim=1) * 2, dim=0)),
    )


def layers(x, filters, matrix):
    window = {"stride": (2, 1), "padding": (1, 2), "dilation": (1, 2), "groups": 2}
    return (
        F.conv2d(x, filters, matrix[0, :4], **window).clamp(-0.5, 1),
        F.conv3d(x[:, :2, None], filters[:, :, None], stride=(1, 1, 2)),
        F.conv_transpose2d(x, filters, output_padding=(1, 0), **window),
        *F.max_pool2d(x, (3, 2), (2, 1), (1, 0), (1, 2), return_indices=True),
        F.avg_pool2d(x, 3, 2, 1, ceil_mode=True),
        F.avg_pool2d(x, 3, 2, 1, count_include_pad=False),
        F.avg_pool2d(x, 2, divisor_override=3),
        F.adaptive_avg_pool2d(x, (4, 3)),
        F.linear(x, matrix, matrix[:, 0]).relu(),
        x @ x.mT,
        x @ matrix.repeat(3, 1)[:7],
    )


def resampling(x, grid):
    ways = [{"mode": "nearest"}, {"mode": "nearest-exact"}]
    for mode in ("bilinear", "bicubic"):
        ways += [{"mode": mode} | way for way in ({}, {"align_corners": True}, {"antialias": True})]
    return (
        *(F.interpolate(x, size=(3, 11), **way) for way in ways),
        F.interpolate(x, scale_factor=1.7, mode="bilinear"),
        *(
            F.grid_sample(x, grid, mode, border, border == "border")
            for mode in ("bilinear", "nearest", "bicubic")
            for border in ("zeros", "border", "reflection")
        ),
    )


def attention(q, k, v, positions):
    attend = F.scaled_dot_product_attention
    rows_first = [x.transpose(1, 2) for x in (q, k, v)]
    hidden = torch.where(positions[:, None] > 0, 0.0, -torch.inf).expand(4, 4)
    return (
        attend(q, k, v, is_causal=True),
        attend(q, k, v, k[0, 0] > 0, scale=0.3),
        attend(q, k, v, torch.arange(4) <= positions[:, None]),
        attend(rows_first[0], k, v),
        attend(q, rows_first[1], v),
        attend(q, k, rows_first[2]),
        attend(q, k, v).transpose(1, 2),
        attend(q, k, v, hidden),
        (q @ k.mT + hidden).softmax(-1) @ v,
    )


def sequences(module, x, boxes):
    return module.lstm(x), module.gru(x), torchvision.ops.nms(boxes, boxes.sum(1).sin(), 0.3)


def round_to_range(x):
    ops = torch.ops.quantized_decomposed
    scale, zero_point = ops.choose_qparams.tensor(x, -128, 127, 0.01, torch.int8)
    levels = ops.quantize_per_tensor.tensor(x, scale, zero_point, -128, 127, torch.int8)
    return ops.dequantize_per_tensor.tensor(levels, scale, zero_point, -128, 127, torch.int8)


def chains(x, y):
    """One chain for each ElementOp."""
    pairs = (torch.add, torch.sub, torch.mul, torch.div, torch.maximum, torch.minimum)
    steps = [lambda z, pair=pair: pair(z, y) for pair in pairs]
    steps += [lambda z: z.clamp(-0.5, 1), lambda z: F.leaky_relu(z, 0.3), torch.abs, torch.neg]
    steps += [torch.sqrt, torch.rsqrt, torch.exp, torch.erf, torch.tanh, torch.sigmoid, F.silu]
    steps += [F.gelu, nn.GELU("tanh").forward, F.hardsigmoid, F.hardswish]
    return [step(x * (3 + i / 16)) for i, step in enumerate(steps)]


def _models():
    image = pattern(2, 4, 6, 7)
    integers = torch.tensor([[-3], [0], [2], [7]]), torch.tensor([1, 2, 3])
    corners = pattern(12, 2) * 2
    recurrent = {
        "lstm": with_pattern(nn.LSTM(3, 4, bidirectional=True, proj_size=2)),
        "gru": with_pattern(nn.GRU(3, 4, bidirectional=True)),
    }
    heads = pattern(3, 1, 4, 4, 4).unbind()
    return {
        "unary": Released(Function(unary), (pattern(3, 7) * 0.4 + 0.5,)),
        "binary": Released(
            Function(binary), (pattern(3, 1) * 4 + 0.1, pattern(5) + 0.2, *integers)
        ),
        "movement": Released(Function(movement), (pattern(2, 4, 5),)),
        "indexing": Released(
            Function(indexing), (pattern(4, 5), torch.tensor([[3, 0, 1], [2, 2, 0]]))
        ),
        "reductions": Released(Function(reductions), (pattern(3, 4, 5),)),
        "layers": Released(Function(layers), (image, pattern(4, 2, 3, 2), pattern(3, 7))),
        "resampling": Released(Function(resampling), (image, pattern(2, 3, 4, 2) * 1.4)),
        "attention": Released(
            Function(attention), (*(x.clone() for x in heads), torch.tensor([0, 3, 1, 2]))
        ),
        "sequences": Released(
            Function(sequences, **recurrent),
            (pattern(5, 2, 3), torch.cat([corners, corners + 2 + corners.flip(0) / 4], 1)),
        ),
        "round_to_range": Released(Function(round_to_range), (pattern(40) + 0.3,)),
        "chains": Released(Function(chains), (pattern(40) + 0.01, pattern(41)[1:]), "xnnpack"),
    }


MODELS = _models()

# What released/bundle_caller.c calls.
LEVELS = with_pattern(nn.Linear(4, 3))
METHODS = {"forward": torch.cos, "twice": lambda x: torch.cat([x, x])}


def stateful():
    return Function(lambda self, x: self.total.add_(x) * 2, total=pattern(4))
