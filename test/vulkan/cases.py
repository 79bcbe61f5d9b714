"""Models that take each shader through its variants, its tails and the ends of its range."""

import math
from dataclasses import dataclass, field

import torch
import torch.nn.functional as F
from torch import nn, randint, randn

from tallow._pretrained.operators import cached_attention
from test.support import Function

INF, NAN = math.inf, math.nan
EDGES = [
    0.0,
    -0.0,
    1,
    -1,
    0.5,
    -0.5,
    2,
    -2,
    3,
    1.5,
    -2.5,
    10,
    1000,
    1e-6,
    -1e-20,
    17,
    -20,
    50,
    88,
    -86,
]
EDGES += [-105, 100.5, 12345.678, -3e7, 1e20, -1e30, INF, -INF, NAN, math.pi, 0.999, 1.001]


@dataclass
class Case:
    function: object  # gives a list of tensors
    inputs: tuple
    members: dict = field(default_factory=dict)
    options: dict = field(default_factory=dict)
    # A share of each result's largest number or, for a list of functions, of each number.
    tolerance: float = 2e-6
    is_per_element: bool = False
    # The optional features that change its shaders.
    features: tuple = ()

    def model(self):
        return Function(self.function, **self.members).eval()


def image(*shape):
    """With a flat region, exact zeros and an outlier."""
    x = randn(shape)
    flat = x.view(-1)
    flat[: len(flat) // 5], flat[len(flat) // 2 :: 7], flat[-3] = 0.37, 0, 40
    return x


def spoilt(*shape):
    x = image(*shape)
    for i, value in enumerate((NAN, INF, -INF)):
        x.view(-1)[x.numel() * (3 * i + 2) // 10] = value
    return x


def layers(*pairs, **details):
    """Each layer on an input of its own."""
    modules, inputs = zip(*pairs, strict=True)
    return Case(
        lambda m, *xs: [layer(x) for layer, x in zip(m.layers, xs, strict=True)],
        inputs,
        {"layers": nn.ModuleList(modules)},
        **details,
    )


def quantized(mode, *pairs, **details):
    case = layers(*pairs, **details)
    case.options = {"quantize": mode} | (
        {"calibration": [case.inputs], "min_cosine": 0} if mode == "int8" else {}
    )
    return case


class Residual(nn.Sequential):
    def forward(self, x):
        return F.silu(super().forward(x) + x)


def functions(names, *inputs, **details):
    def apply(*xs):
        return [(getattr(F, name, None) or getattr(torch, name))(*xs) for name in names.split()]

    return Case(apply, inputs, is_per_element=True, **details)


def numbers():
    return torch.cat([torch.tensor(EDGES), randn(200) * 3, torch.rand(100), (randn(100) * 8).exp()])


def pairs():
    a, b = torch.cartesian_prod(torch.tensor(EDGES), torch.tensor(EDGES)).T
    return torch.cat([a, randn(300) * 9]), torch.cat([b, randn(300) * 3])


def exact_results(a, b):
    return [
        a * b / b,
        (a * a).sqrt(),
        a.abs() ** 3,
        torch.log10(10 ** (b % 8)),
        (2 ** (b % 20)).log2(),
        torch.hypot(a * 3, a * 4),
    ]


def chains(x, y, flags):
    return [
        torch.where((x > y) & flags, (x * y + 1).tanh(), F.leaky_relu(x - 2, 0.3)),
        (x.clamp(-1, 2) * y).half(),
        (x * y[..., :1]).bfloat16().float(),
        (x.nan_to_num(0, 9, -9) * 30).to(torch.int16),
        x[..., 1:] + y[..., :-1],
        F.celu(x, 0.7),
        (x < y) | (x != x),
    ]


def integers(a, b):
    small = b.abs() % 9
    return [
        *(
            a + b,
            a - b,
            a * b,
            a.maximum(b),
            a.minimum(b),
            a == b,
            a != b,
            a < b,
            a <= b,
            a & b,
            a | b,
            a ^ b,
        ),
        *(a << small * 8, a >> small * 8, a.abs(), -a, a.where(a > 0, b)),
        *(
            a // b,
            a.div(b, rounding_mode="trunc"),
            a % b,
            a.fmod(b),
            a.int() // b.int().clamp(min=1),
        ),
        *(
            a.float(),
            a.to(torch.uint8) + 200,
            a.bool(),
            a.float().long(),
            a.cumsum(1),
            a.sum(0),
            a.amax(1),
            small.prod(1),
        ),
    ]


def big_integers():
    a = randint(-(2**62), 2**62, (6, 12)) >> randint(0, 62, (6, 12))
    return a, a.flip(0, 1) >> 9 | 1


def movement(x):
    return [
        x.permute(2, 0, 3, 1).contiguous(),
        x.transpose(0, 1).contiguous(),
        x[:, 1::2, :, 3:].clone(),
        x.flip(1, 3),
        torch.cat([x, x[:, :, :3], x[:, :, 5:6]], 2),
        x[:, :1].expand(-1, 3, -1, -1).clone(),
        F.pad(x, (1, 2, 0, 3), value=1),
        x.slice_scatter(x[:, :2], 1, 1, 5, 2),
        x.as_strided((5, 6), (3, 2), 7).clone(),
        torch.where(x[..., :1] > 0, x, x[:1]),
    ]


def any_movement(x):
    return [
        y
        for kind in (torch.float32, torch.float16, torch.int8, torch.int64)
        for y in movement(x.to(kind))
    ]


def indexing(x, rows, picks, new):
    return [
        x[rows],
        x[:, rows % 6, rows % 5],
        x.half()[:, :, rows % 5],
        x.gather(1, picks),
        x.index_put((rows,), new),
        x.scatter(1, picks, -x[:, :4]),
    ]


def reductions(x, long):
    found = [
        x.sum((1, 2)),
        x.mean(1),
        x.mean(3),
        x.amax(2),
        x.amin(3),
        x.argmax(1),
        x.argmin(3),
        (x / 4 + 1).prod(1),
    ]
    return [
        *found,
        x.cumsum(2),
        (x > 2).any(3),
        (x > -2).all(1),
        long.mean(1),
        long.sum(0),
        long.argmax(1),
        long.amax(),
    ]


def norms(m, x, y, odd):
    return [
        *(x.softmax(-1), x.log_softmax(-1), x.softmax(1), odd.softmax(-1), odd.log_softmax(0)),
        *(m.layer(x), m.layer(x + y), m.rms(x), m.rms(x - y), F.layer_norm(odd, odd.shape[-1:])),
        F.group_norm(x, 3),
    ]


def long_norms(x, images):
    return [
        x.softmax(-1),
        x.log_softmax(-1),
        F.layer_norm(x, x.shape[1:]),
        F.rms_norm(x, x.shape[1:]),
        F.group_norm(images, 2),
    ]


def pools(x, odd, volume):
    return [
        F.max_pool2d(x, 3, 2, 1, ceil_mode=True),
        F.max_pool2d(odd, 2, 1, dilation=2),
        F.avg_pool2d(x, 3, 2, 1, ceil_mode=True),
        F.avg_pool2d(odd, (2, 5), 2, 1, count_include_pad=False),
        F.adaptive_avg_pool2d(x, (4, 3)),
        F.avg_pool3d(volume, 2),
    ]


def resizes(x, odd):
    return [
        F.interpolate(x, scale_factor=2.0),
        F.interpolate(x, (29, 9), mode="bilinear"),
        F.interpolate(odd, (5, 30), mode="bicubic", align_corners=True),
        F.interpolate(odd, (4, 5), mode="bilinear", antialias=True),
        *(F.pad(odd, (2, 3, 1, 0), mode=mode) for mode in ("reflect", "replicate", "circular")),
    ]


def products(a, b, c):
    return [
        a @ b,
        a @ c.mT,
        a[:, :, :3] @ c.mT,
        a[..., :7] @ b[..., :7, :5],
        a[..., :0] @ b[..., :0, :],
    ]


def attention(q, k, v, mask, bias):
    attend = F.scaled_dot_product_attention
    return [
        attend(q, k, v, enable_gqa=True),
        attend(q, k, v, is_causal=True, enable_gqa=True),
        attend(q, k, v, mask, enable_gqa=True),
        attend(q[:, :2, :1, :7], k[..., :7], v[..., :5], bias[:1]),
        (q[:, :2] @ k.mT).masked_fill(~mask, -INF).softmax(-1) @ v,
    ]


def attention_inputs(keys, width):
    mask = torch.rand(19, keys) > 0.3
    mask[4] = False
    value = image(2, 2, keys, width)
    value[1, 1, 7, 2] = NAN
    return randn(2, 4, 19, width), image(2, 2, keys, width) / 4, value, mask, randn(19, keys)


def over_a_cache(q, k, v, last, bias, scales):
    as_bytes = [(x * 20).clamp(-127, 127).to(torch.int8) for x in (k, v)]
    return [
        cached_attention(q, k, v, last, None, None, None, 0, False, 0.2, 0.0),
        cached_attention(
            q[:, :1], k.half(), v.half(), last[-1:], None, None, None, 0, False, 0.2, 0.0
        ),
        cached_attention(q, k, v, last, bias, None, None, 40, False, 0.3, 2.0),
        cached_attention(q, *as_bytes, last, None, scales, scales * 2, 0, False, 0.2, 0.0),
    ]


def cache_inputs():
    keys, values = (image(1, 700, 2, 40) for _ in range(2))
    last = torch.tensor([-1, 0, 5, 127, 128, 400, 650])
    return (
        randn(1, 7, 6, 40),
        keys,
        values,
        last,
        randn(1, 6, 7, 700),
        torch.rand(1, 700, 2, 2) / 20,
    )


def linear_layers():
    return (
        (nn.Linear(96, 72), image(70, 96)),
        (nn.Sequential(nn.Linear(75, 33), nn.GELU()), image(2, 19, 75)),
        (Residual(nn.Linear(64, 64)), image(1, 64)),
        (nn.Linear(1120, 10, bias=False), image(6, 1120)),
        (nn.Linear(37, 5), image(3, 37)),
    )


def convolutions():
    return (
        (nn.Sequential(nn.Conv2d(3, 16, 3, 2, 1), nn.ReLU6()), image(2, 3, 33, 30)),
        (Residual(nn.Conv2d(32, 32, 3, padding=2, dilation=2)), image(1, 32, 12, 13)),
        (nn.Conv2d(16, 40, 1), image(1, 16, 9, 11)),
        (nn.Conv2d(12, 18, (1, 5), groups=3), image(1, 12, 7, 20)),
        (
            nn.Sequential(nn.Conv2d(24, 24, 5, 2, 2, groups=24), nn.Hardswish()),
            image(2, 24, 15, 14),
        ),
        (nn.Conv2d(5, 10, 3, groups=5), image(1, 5, 8, 9)),
    )


def other_convolutions():
    return layers(
        (nn.Conv1d(8, 12, 7, 3), image(1, 8, 2000)),
        (nn.Conv3d(4, 9, 3, (1, 2, 1), 1), image(2, 4, 5, 8, 6)),
        (nn.Conv2d(8, 128, 3, padding=1), image(1, 8, 48, 48)),
        (nn.Conv2d(256, 20, 3), image(1, 256, 5, 5)),
        (nn.ConvTranspose2d(8, 12, 4, 2, 1), image(2, 8, 7, 6)),
        (
            nn.ConvTranspose2d(6, 10, (2, 3), (3, 2), output_padding=1, dilation=2, groups=2),
            image(1, 6, 5, 4),
        ),
        (nn.ConvTranspose2d(8, 8, 3, 2, groups=8), image(1, 8, 6, 6)),
        (nn.Conv2d(8, 8, 3), spoilt(1, 8, 9, 9)),
    )


def mobile_block(scale=1.0):
    block = nn.Sequential(
        nn.Conv2d(32, 64, 1),
        nn.ReLU(),
        nn.Conv2d(64, 64, 3, padding=1, groups=64),
        nn.Conv2d(64, 32, 1),
    )
    return block, image(1, 32, 10, 10) * scale


def int8_network():
    class Network(nn.Module):
        def __init__(self):
            super().__init__()
            self.first, self.second, self.last = (
                nn.Conv2d(3, 8, 3),
                nn.Conv2d(8, 8, 3, padding=1),
                nn.Linear(8, 6),
            )

        def forward(self, x):
            x = F.max_pool2d(self.first(x).relu(), 2)
            x = self.second(x) + x
            x = F.avg_pool2d(x * x.sigmoid() + x, 2)
            return self.last(x.mean((2, 3)))

    return Network(), image(2, 3, 26, 26)


TEAMS = ("subgroups",)
BYTES = ("subgroups", "dot_products")
HALVES = {"tolerance": 3e-3, "features": ("subgroups", "float16", "matrices")}
UNARY = "abs neg sqrt rsqrt exp erf tanh sigmoid silu hardsigmoid hardswish "
UNARY += "ceil floor round trunc elu softplus"
RARE = "acos acosh asin asinh atan atanh cos cosh erfc exp2 expm1 log log10 log1p log2 sin sinh tan"
BINARY = "add sub mul div maximum minimum eq ne lt le "
BINARY += "copysign atan2 hypot pow fmod remainder floor_divide"

CASES = {
    "unary": lambda: functions(UNARY, numbers()),
    "rare": lambda: functions(RARE, numbers(), tolerance=8e-6),
    "binary": lambda: functions(BINARY, *pairs(), tolerance=4e-6),
    "exact": lambda: Case(
        exact_results,
        (randint(-200, 200, (999,)).float(), randint(1, 999, (999,)).float()),
        tolerance=0,
    ),
    "chains": lambda: Case(chains, (spoilt(3, 50, 64), randn(50, 64), torch.rand(3, 1, 64) > 0.5)),
    "integers": lambda: Case(integers, big_integers()),
    "movement": lambda: Case(any_movement, (image(4, 5, 40, 16) * 3,), tolerance=0),
    "indexing": lambda: Case(
        indexing,
        (
            spoilt(900, 6, 5),
            torch.tensor([3, -1, 899, 0, 3, 450]),
            randint(0, 6, (900, 4, 5)),
            randn(6, 6, 5),
        ),
        tolerance=0,
    ),
    "reductions": lambda: Case(
        reductions, (spoilt(3, 37, 21, 12), image(3, 7001) + 5), features=TEAMS
    ),
    "norms": lambda: Case(
        norms,
        (spoilt(2, 6, 9, 200), randn(2, 6, 9, 200), image(37, 35) + 100),
        {"layer": nn.LayerNorm(200), "rms": nn.RMSNorm(200)},
        tolerance=1e-5,
        features=TEAMS,
    ),
    "long_norms": lambda: Case(
        long_norms, (image(2, 20_001), image(1, 8, 70, 70)), tolerance=1e-5, features=TEAMS
    ),
    "pools": lambda: Case(pools, (spoilt(2, 8, 41, 30), image(1, 5, 9, 12), image(1, 4, 4, 6, 6))),
    "resizes": lambda: Case(resizes, (spoilt(1, 8, 40, 30), image(2, 3, 9, 11))),
    "products": lambda: Case(
        products, (image(2, 3, 70, 36), image(1, 3, 36, 45), spoilt(2, 1, 20, 36)), features=TEAMS
    ),
    "linear": lambda: layers(*linear_layers(), features=TEAMS),
    "convolutions": lambda: layers(*convolutions()),
    "other_convolutions": other_convolutions,
    "attention": lambda: Case(attention, attention_inputs(150, 24), tolerance=1e-5, features=TEAMS),
    "wide_attention": lambda: Case(
        attention, attention_inputs(600, 260), tolerance=3e-5, features=TEAMS
    ),
    "wider_attention": lambda: Case(attention, attention_inputs(20, 1030), tolerance=3e-5),
    "cache": lambda: Case(over_a_cache, cache_inputs(), tolerance=1e-5, features=TEAMS),
    "bf16": lambda: quantized("bf16", *linear_layers()[:3], convolutions()[4]),
    "fp16": lambda: quantized("fp16", *linear_layers(), *convolutions(), mobile_block(), **HALVES),
    # Its inputs and the tensors between its layers are beyond float16.
    "fp16_overflow": lambda: quantized("fp16", mobile_block(1e5), **HALVES),
    "int8_dynamic": lambda: quantized(
        "int8-dynamic", *linear_layers(), (nn.Linear(64, 8), spoilt(9, 64)), features=BYTES
    ),
    "int4": lambda: quantized("int4", *linear_layers(), features=BYTES),
    "int8": lambda: quantized(
        "int8", *linear_layers(), *convolutions(), int8_network(), features=BYTES
    ),
}
