"""One call or more for each operator, at a size that models meet."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
import torch.nn.functional as F
import torchvision

Tensors = tuple[torch.Tensor, ...]
# Given the element type, and the factor by which to grow.
Maker = Callable[[torch.dtype, int], Tensors]

TYPES = (torch.float32, torch.float16, torch.int64, torch.uint8, torch.bool)
_FLOATS = TYPES[:2]
_NUMBERS = TYPES[:4]
_WHOLE = TYPES[2:]


@dataclass(frozen=True)
class Case:
    function: Callable[..., object]
    inputs: Maker
    types: tuple[torch.dtype, ...] = TYPES
    is_random: bool = False


def random(kind: torch.dtype, *shape: int, least: float | None = None) -> torch.Tensor:
    if not kind.is_floating_point:
        return torch.randint(int(least is not None), 2 if kind == torch.bool else 100, shape).to(
            kind
        )
    return (torch.randn(shape) if least is None else torch.rand(shape) * 0.99 + least).to(kind)


def shaped(*shapes: tuple[int, ...], least: float | None = None) -> Maker:
    """A negative size grows."""
    return lambda kind, factor: tuple(
        random(kind, *(-size * factor if size < 0 else size for size in shape), least=least)
        for shape in shapes
    )


def with_input(maker: Maker, more: Callable[..., torch.Tensor]) -> Maker:
    """One more input, made from the others."""
    return lambda kind, factor: (*(first := maker(kind, factor)), more(*first))


def boxes_and_scores(kind: torch.dtype, factor: int) -> Tensors:
    corners = torch.rand(1000 * factor, 2) * 600
    sides = torch.rand_like(corners) * 100 + 10
    return torch.cat([corners, corners + sides], 1).to(kind), torch.rand(len(corners)).to(kind)


def _sorted_and_values(kind: torch.dtype, factor: int) -> Tensors:
    return random(kind, 10_000 * factor).sort().values, random(kind, 100_000 * factor)


def _recurrent(layer: type[torch.nn.RNNBase]) -> Case:
    return Case(layer(128, 256).eval(), shaped((-50, 1, 128)), TYPES[:1])


_MATRIX = (-400, 1024)
_IMAGE = (1, 64, -80, 80)
_one = shaped(_MATRIX)
_two = shaped(_MATRIX, _MATRIX)
_fractions = shaped(_MATRIX, least=0.005)
_positive_pair = shaped(_MATRIX, _MATRIX, least=0.25)
_image = shaped(_IMAGE)
_frame = shaped((1, 3, -720, 1280))
_masked = with_input(_one, lambda x: torch.rand(x.shape) < 0.5)
_rows = with_input(_one, lambda x: torch.randperm(len(x)))
_columns = with_input(_one, lambda x: torch.rand(x.shape).argsort(1))

_MAPS = (
    "asinh atan ceil cos cosh erf erfc exp exp2 expm1 floor i0 round sigmoid sin sinh tan tanh "
    "trunc"
)
_MAPS_OF_FRACTIONS = (
    "acos asin atanh digamma erfinv lgamma log log10 log1p log2 reciprocal rsqrt sqrt"
)
_ACTIVATIONS = "elu gelu hardsigmoid hardswish leaky_relu logsigmoid mish silu softplus"

CASES: dict[str, Case] = {
    **{name: Case(getattr(torch, name), _one, _FLOATS) for name in _MAPS.split()},
    **{
        name: Case(getattr(torch, name), _fractions, _FLOATS) for name in _MAPS_OF_FRACTIONS.split()
    },
    **{name: Case(getattr(F, name), _one, _FLOATS) for name in _ACTIVATIONS.split()},
    "acosh": Case(torch.acosh, shaped(_MATRIX, least=1), _FLOATS),
    "i1": Case(torch.special.i1, _one, _FLOATS),
    "gelu_tanh": Case(lambda x: F.gelu(x, approximate="tanh"), _one, _FLOATS),
    "prelu": Case(F.prelu, shaped(_IMAGE, (64,)), _FLOATS),
    "nan_to_num": Case(torch.nan_to_num, _one, _FLOATS),
    "isnan": Case(torch.isnan, _one, _FLOATS),
    **{name: Case(getattr(torch, name), _one, _NUMBERS) for name in ("abs", "neg", "relu", "sign")},
    "clamp": Case(lambda x: x.clamp(1, 50), _one, _NUMBERS),
    **{
        name: Case(getattr(torch, name), _two)
        for name in ("add", "mul", "maximum", "minimum", "eq", "ne", "lt", "le", "logical_and")
    },
    "sub": Case(torch.sub, _two, _NUMBERS),
    "add_row": Case(torch.add, shaped(_MATRIX, (1024,))),
    "mul_column": Case(torch.mul, shaped(_MATRIX, (-400, 1))),
    "mul_channels_last": Case(torch.mul, shaped((-360, 360, 3), (3,))),
    "greater_than_number": Case(lambda x: x > 1, _one, _NUMBERS),
    **{
        name: Case(getattr(torch, name), _positive_pair, _NUMBERS)
        for name in ("div", "floor_divide", "fmod", "remainder", "pow")
    },
    **{name: Case(getattr(torch, name), _two, _FLOATS) for name in ("atan2", "copysign", "hypot")},
    "lerp": Case(lambda a, b: torch.lerp(a, b, 0.3), _two, _FLOATS),
    **{
        name: Case(getattr(torch, name), _two, _WHOLE)
        for name in ("bitwise_and", "bitwise_or", "bitwise_xor")
    },
    "bitwise_not": Case(torch.bitwise_not, _one, _WHOLE),
    "shift_left": Case(lambda x: x << 2, _one, _WHOLE[:2]),
    "shift_right": Case(lambda x: x >> 2, _one, _WHOLE[:2]),
    "where": Case(
        lambda a, b, mask: a.where(mask, b),
        with_input(_two, lambda a, _: torch.rand(a.shape) < 0.5),
    ),
    "masked_fill": Case(lambda x, mask: x.masked_fill(mask, 1), _masked),
    "to_float32": Case(lambda x: x.float(), _one, TYPES[1:]),
    "to_float16": Case(lambda x: x.half(), _one, (TYPES[0], *_WHOLE)),
    "to_int64": Case(lambda x: x.long(), _one, (*_FLOATS, *TYPES[3:])),
    "to_uint8": Case(lambda x: x.byte(), _fractions, TYPES[:3]),
    "to_bool": Case(lambda x: x.bool(), _one, _NUMBERS),
    "clone": Case(torch.clone, _one),
    "transpose": Case(lambda x: x.t().contiguous(), _one),
    "to_channels_last": Case(lambda x: x.permute(0, 2, 3, 1).contiguous(), _frame),
    "to_planes": Case(lambda x: x.permute(2, 0, 1).contiguous(), shaped((-720, 1280, 3))),
    "expand": Case(lambda x: x.expand(-1, 1024).contiguous(), shaped((-400, 1))),
    "repeat": Case(lambda x: x.repeat(2, 2), _one),
    "repeat_interleave": Case(lambda x: x.repeat_interleave(2, 1), _one),
    "slice": Case(lambda x: x[:, 100:900].contiguous(), _one),
    "slice_with_step": Case(lambda x: x[:, ::2].contiguous(), _one),
    "slice_scatter": Case(lambda x, y: x.slice_scatter(y, 1, 0, 512), shaped(_MATRIX, (-400, 512))),
    "flip": Case(lambda x: x.flip(1), _one),
    "roll": Case(lambda x: x.roll(3, 1), _one),
    "cat": Case(lambda a, b: torch.cat([a, b], 1), _two),
    "stack_last": Case(lambda a, b: torch.stack([a, b], 2), _two),
    "unfold": Case(lambda x: x.unfold(1, 16, 8).contiguous(), _one),
    "im2col": Case(lambda x: F.unfold(x, 3), _image, _FLOATS),
    "pixel_shuffle": Case(lambda x: F.pixel_shuffle(x, 2), _image),
    "tril": Case(torch.tril, _one),
    "pad": Case(lambda x: F.pad(x, (2, 2, 2, 2)), _image),
    **{
        f"pad_{mode}": Case(lambda x, mode=mode: F.pad(x, (2, 2, 2, 2), mode), _image, _NUMBERS)
        for mode in ("reflect", "replicate", "circular")
    },
    "index_rows": Case(lambda x, rows: x[rows], _rows),
    "index_columns": Case(
        lambda x, at: x.index_select(1, at), with_input(_one, lambda _: torch.randperm(1024))
    ),
    "index_put": Case(lambda x, rows: x.index_put((rows,), x), _rows),
    "index_add": Case(lambda x, rows: x.index_add(0, rows, x), _rows, _NUMBERS),
    "gather": Case(lambda x, at: x.gather(1, at), _columns),
    "scatter": Case(lambda x, at: x.scatter(1, at, x), _columns),
    "scatter_add": Case(lambda x, at: x.scatter_add(1, at, x), _columns, _NUMBERS),
    "one_hot": Case(lambda x: F.one_hot(x, 100), shaped((-4000,)), TYPES[2:3]),
    "nonzero": Case(torch.nonzero, _one),
    "masked_select": Case(torch.masked_select, _masked),
    "searchsorted": Case(torch.searchsorted, _sorted_and_values, _NUMBERS),
    "isin": Case(lambda a, b: torch.isin(b, a), _sorted_and_values, _NUMBERS),
    **{
        f"{name}_{place}": Case(lambda x, name=name, dim=dim: getattr(x, name)(dim), _one, types)
        for name, types in (
            ("sum", TYPES),
            ("amax", TYPES),
            ("argmax", _NUMBERS),
            ("cumsum", TYPES),
            ("mean", _FLOATS),
            ("softmax", _FLOATS),
        )
        for place, dim in (("rows", 1), ("columns", 0))
    },
    "sum": Case(torch.sum, _one),
    "amin": Case(torch.amin, _one),
    "argmin": Case(torch.argmin, _one, _NUMBERS),
    "max_with_index": Case(lambda x: x.max(1), _one),
    "any": Case(lambda x: x.any(1), _one),
    "all": Case(lambda x: x.all(1), _one),
    "prod": Case(lambda x: x.prod(1), shaped((-25_600, 16), least=0.5), _NUMBERS),
    "cumprod": Case(lambda x: x.cumprod(1), shaped((-25_600, 16), least=0.5), _NUMBERS),
    **{
        name: Case(lambda x, name=name: getattr(x, name)(dim=1), _one, _FLOATS)
        for name in ("var", "std", "norm", "logsumexp", "log_softmax")
    },
    "sort_rows": Case(lambda x: x.sort(stable=True), _one),
    "sort": Case(lambda x: x.sort(stable=True), shaped((-100_000,))),
    "topk": Case(lambda x: x.topk(10).values, _one, _NUMBERS),
    "kthvalue": Case(lambda x: x.kthvalue(300).values, _one, _NUMBERS),
    "median_rows": Case(lambda x: x.median(1).values, _one, _NUMBERS),
    "median": Case(torch.median, _one, _NUMBERS),
    "layer_norm": Case(lambda x: F.layer_norm(x, (1024,)), _one, _FLOATS),
    "rms_norm": Case(lambda x: F.rms_norm(x, (1024,)), _one, _FLOATS),
    "group_norm": Case(lambda x: F.group_norm(x, 8), _image, _FLOATS),
    "instance_norm": Case(F.instance_norm, _image, _FLOATS),
    "batch_norm": Case(torch.nn.BatchNorm2d(64).eval(), _image, TYPES[:1]),
    "linear": Case(torch.nn.Linear(512, 512), shaped((-64, 512)), TYPES[:1]),
    "matmul": Case(torch.matmul, shaped((-64, 256), (256, 256)), _NUMBERS),
    "matrix_vector": Case(torch.mv, shaped(_MATRIX, (1024,)), TYPES[:3]),
    "vector_matrix": Case(torch.matmul, shaped((1024,), (1024, -400)), TYPES[:3]),
    "small_matmuls": Case(torch.matmul, shaped((-10_000, 4, 4), (-10_000, 4, 4)), TYPES[:3]),
    "cdist": Case(torch.cdist, shaped((-500, 128), (1000, 128)), TYPES[:1]),
    "cdist_1": Case(lambda a, b: torch.cdist(a, b, 1), shaped((-100, 128), (500, 128)), TYPES[:1]),
    "pdist": Case(torch.pdist, lambda kind, n: (random(kind, int(300 * n**0.5), 128),), TYPES[:1]),
    "conv1d": Case(torch.nn.Conv1d(64, 64, 5), shaped((1, 64, -2000)), TYPES[:1]),
    "depthwise_conv1d": Case(
        torch.nn.Conv1d(256, 256, 31, groups=256), shaped((1, 256, -500)), TYPES[:1]
    ),
    "conv2d": Case(torch.nn.Conv2d(64, 64, 3), _image, TYPES[:1]),
    "conv3d": Case(torch.nn.Conv3d(16, 16, 3), shaped((1, 16, -8, 32, 32)), TYPES[:1]),
    "blur": Case(torch.nn.Conv2d(3, 3, 5, groups=3), shaped((1, 3, -240, 320)), TYPES[:1]),
    "conv_transpose2d": Case(torch.nn.ConvTranspose2d(64, 16, 4, 2), _image, TYPES[:1]),
    "attention": Case(F.scaled_dot_product_attention, shaped(*[(-1, 4, 256, 64)] * 3), _FLOATS),
    "lstm": _recurrent(torch.nn.LSTM),
    "gru": _recurrent(torch.nn.GRU),
    "max_pool": Case(lambda x: F.max_pool2d(x, 3, 2), _image, _NUMBERS),
    "max_pool_with_index": Case(lambda x: F.max_pool2d(x, 2, return_indices=True), _image, _FLOATS),
    "wide_max_pool": Case(lambda x: F.max_pool2d(x, 15, 1, 7), shaped((1, 1, -120, 160)), _FLOATS),
    "wide_max_pool1d": Case(lambda x: F.max_pool1d(x, 101, 1), shaped((1, 1, -50_000)), TYPES[:1]),
    "avg_pool": Case(lambda x: F.avg_pool2d(x, 2), _image, _FLOATS),
    "wide_avg_pool": Case(lambda x: F.avg_pool2d(x, 15, 1, 7), shaped((1, 1, -120, 160)), _FLOATS),
    "adaptive_avg_pool": Case(lambda x: F.adaptive_avg_pool2d(x, 7), _image, _FLOATS),
    **{
        f"{mode}_{name}": Case(
            lambda x, mode=mode, scale=scale: F.interpolate(x, scale_factor=scale, mode=mode),
            inputs,
            (*_FLOATS, torch.uint8) if mode == "nearest" else _FLOATS,
        )
        for mode in ("nearest", "bilinear", "bicubic")
        for name, scale, inputs in (("up", 2.0, _image), ("frame", 0.3, _frame))
    },
    "antialiased_frame": Case(
        lambda x: F.interpolate(x, scale_factor=0.3, mode="bilinear", antialias=True),
        _frame,
        TYPES[:1],
    ),
    "grid_sample": Case(
        lambda x, grid: F.grid_sample(x, grid, align_corners=False),
        shaped((1, 32, 80, 80), (1, -80, 80, 2)),
        TYPES[:1],
    ),
    "rfft": Case(lambda x: torch.view_as_real(torch.fft.rfft(x)), _one, TYPES[:1]),
    "rfft_of_400": Case(
        lambda x: torch.view_as_real(torch.fft.rfft(x)), shaped((-1000, 400)), TYPES[:1]
    ),
    # 44,101 and 441,011 are primes.
    "fft_of_a_prime": Case(
        lambda x: torch.view_as_real(torch.fft.fft(x)),
        lambda kind, factor: (random(kind, 44_101 if factor == 1 else 441_011),),
        TYPES[:1],
    ),
    "fft2": Case(
        lambda x: torch.view_as_real(torch.fft.fft2(x)), shaped((-4, 256, 256)), TYPES[:1]
    ),
    "nms": Case(
        lambda boxes, scores: torchvision.ops.nms(boxes, scores, 0.5), boxes_and_scores, TYPES[:1]
    ),
}
