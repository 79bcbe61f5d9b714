"""The operators around a network: detection, algebra, statistics, draws and special functions."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import linalg, special
from torchvision import ops

from tools.bench.operator_cases import Case, Maker, Tensors, boxes_and_scores, shaped, with_input

_MATRIX = (-400, 1024)
_one = shaped(_MATRIX)
_fractions = shaped(_MATRIX, least=0.005)


def _case(function: Callable[..., object], inputs: Maker = _one, is_random: bool = False) -> Case:
    return Case(function, inputs, (torch.float32,), is_random)


def _definite(count: int, size: int) -> Maker:
    def make(_: torch.dtype, factor: int) -> Tensors:
        x = torch.randn(count * factor, size, size) / size**0.5
        return (x @ x.mT / 4 + 0.8 * torch.eye(size),)

    return make


def _regions(channels: int) -> Maker:
    def make(kind: torch.dtype, factor: int) -> Tensors:
        boxes = boxes_and_scores(kind, factor)[0][: 100 * factor]
        return torch.randn(1, channels, 50, 50), F.pad(boxes, (1, 0))

    return make


def _of_pairs(function: Callable[..., torch.Tensor]) -> Callable[..., torch.Tensor]:
    return lambda *pairs: torch.view_as_real(function(*map(torch.view_as_complex, pairs)))


def _resized(mode: str, antialias: bool) -> Case:
    return Case(
        lambda x: F.interpolate(x, scale_factor=0.3, mode=mode, antialias=antialias),
        shaped((1, 3, -720, 1280)),
        (torch.uint8,),
    )


_ALGEBRA: dict[str, Callable[..., object]] = {
    "inv": linalg.inv,
    "solve": lambda a: linalg.solve(a, a[..., :2] + 1),
    "det": linalg.det,
    "cholesky": linalg.cholesky,
    "solve_triangular": lambda a: linalg.solve_triangular(a, a, upper=True),
    "qr": linalg.qr,
    "matrix_exp": linalg.matrix_exp,
    "svdvals": linalg.svdvals,
    "eigvalsh": linalg.eigvalsh,
    "pinv": linalg.pinv,
}
_SPECIAL = (
    "bessel_j0 bessel_y1 erfcx i0e i1e log_ndtr modified_bessel_k0 ndtri scaled_modified_bessel_k1"
)
_PAIRS = (-400, 512, 2)

CASES: dict[str, Case] = {
    **{
        f"{name}_of_{size}": _case(function, _definite(count, size))
        for name, function in _ALGEBRA.items()
        for count, size in ((1000, 4), (8, 32), (1, 128))
    },
    **{name: _case(getattr(special, name), _fractions) for name in _SPECIAL.split()},
    "polygamma": _case(lambda x: special.polygamma(2, x), _fractions),
    "trigamma": _case(lambda x: special.polygamma(1, x), _fractions),
    "gammainc": _case(lambda x: special.gammainc(x * 9, x * 5), _fractions),
    "zeta": _case(lambda x: special.zeta(x + 1.5, x + 1), _fractions),
    "chebyshev": _case(lambda x: special.chebyshev_polynomial_t(x, 5), _fractions),
    "logaddexp": _case(torch.logaddexp, shaped(_MATRIX, _MATRIX)),
    "nextafter": _case(torch.nextafter, shaped(_MATRIX, _MATRIX)),
    "frexp": _case(torch.frexp),
    "cummax": _case(lambda x: x.cummax(1)),
    "logcumsumexp": _case(lambda x: x.logcumsumexp(1)),
    "histc": _case(lambda x: torch.histc(x, 100, -4, 4)),
    "histogram": _case(lambda x: torch.histogram(x, 64, range=(-4.0, 4.0))),
    "bincount": Case(lambda x: x.flatten().bincount(), _one, (torch.int64,)),
    "unique": Case(lambda x: x.unique(return_counts=True), _one, (torch.float32, torch.int64)),
    "mode": Case(lambda x: x.mode(1).values, _one, (torch.int64,)),
    "quantile": _case(lambda x: x.quantile(0.9, 1)),
    "multinomial": _case(
        lambda x: torch.multinomial(x, 1), shaped((-1, 50_000), least=0.005), True
    ),
    "multinomial_of_many": _case(lambda x: torch.multinomial(x, 10), _fractions, True),
    "bernoulli": _case(torch.bernoulli, _fractions, True),
    "normal": _case(lambda x: torch.normal(x, 2.0), _one, True),
    "exponential": _case(lambda x: x.clone().exponential_(), _one, True),
    "randint": _case(lambda x: torch.randint_like(x, 100), _one, True),
    "cross_entropy": _case(F.cross_entropy, with_input(_one, lambda x: x.argmin(1))),
    "bce_with_logits": _case(F.binary_cross_entropy_with_logits, with_input(_one, torch.rand_like)),
    "smooth_l1_loss": _case(F.smooth_l1_loss, shaped(_MATRIX, _MATRIX)),
    "cosine_similarity": _case(F.cosine_similarity, shaped(_MATRIX, _MATRIX)),
    "fake_quantize": _case(lambda x: torch.fake_quantize_per_tensor_affine(x, 0.02, 3, 0, 255)),
    "max_unpool": _case(
        lambda x: F.max_unpool2d(*F.max_pool2d(x, 2, return_indices=True), 2),
        shaped((1, 64, -80, 80)),
    ),
    "affine_grid": _case(
        lambda x: F.affine_grid(x, [x.shape[0], 1, 224, 224], False), shaped((-1, 2, 3))
    ),
    "rnn": _case(torch.nn.RNN(128, 256).eval(), shaped((-50, 1, 128))),
    "lstm_cell": _case(torch.nn.LSTMCell(128, 256), shaped((-1, 128))),
    "gru_cell": _case(torch.nn.GRUCell(128, 256), shaped((-1, 128))),
    "complex_product": _case(_of_pairs(torch.mul), shaped(_PAIRS, _PAIRS)),
    "complex_sum": _case(_of_pairs(torch.add), shaped(_PAIRS, _PAIRS)),
    "complex_quotient": _case(_of_pairs(torch.div), shaped(_PAIRS, _PAIRS)),
    "complex_exp": _case(_of_pairs(torch.exp), shaped(_PAIRS)),
    "complex_log": _case(_of_pairs(torch.log), shaped(_PAIRS)),
    "complex_tanh": _case(_of_pairs(torch.tanh), shaped(_PAIRS)),
    "complex_matmul": _case(_of_pairs(torch.matmul), shaped((-128, 256, 2), (256, 256, 2))),
    "bilinear_bytes": _resized("bilinear", False),
    "antialiased_bytes": _resized("bicubic", True),
    "roi_align": _case(lambda x, r: ops.roi_align(x, r, 7, 1 / 16, 2), _regions(256)),
    "roi_pool": _case(lambda x, r: ops.roi_pool(x, r, 7, 1 / 16), _regions(256)),
    "ps_roi_align": _case(lambda x, r: ops.ps_roi_align(x, r, 7, 1 / 16, 2), _regions(490)),
    "batched_nms": _case(
        lambda boxes, scores, classes: ops.batched_nms(boxes, scores, classes, 0.5),
        with_input(
            lambda kind, factor: (
                boxes_and_scores(kind, factor)[0],
                torch.randperm(1000 * factor).float(),
            ),
            lambda _, scores: scores.long() % 20,
        ),
    ),
    "deform_conv2d": _case(
        lambda *inputs: ops.deform_conv2d(*inputs, padding=1),
        shaped((1, 64, -40, 40), (1, 18, -40, 40), (64, 64, 3, 3)),
    ),
}
