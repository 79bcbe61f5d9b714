"""Where PyTorch's own arithmetic decides the answer."""

import math

import pytest
import torch
import torch.nn.functional as F
from torch import randn
from torch.export import Dim

import tallow
from test.support import MAIN_WAYS, Function, check, compile_way, export

ROWS = ({0: Dim.AUTO},)


@pytest.mark.parametrize("mode", ["nearest", "nearest-exact"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_the_nearest_element_in_each_of_pytorchs_kernels(mode, dtype, tmp_path):
    images = [randn(1, 2, 90), randn(1, 2, 20, 30), randn(1, 2, 90, 70), randn(1, 2, 3, 4, 90)]
    images += [randn(1, 90, 70, c).permute(0, 3, 1, 2) for c in (3, 4)]
    images.append(randn(1, 3, 4, 90, 4).permute(0, 4, 1, 2, 3))

    def resize(*images):
        factors = (2.01, 1.01, 0.7, 1.1)
        return [F.interpolate(x, scale_factor=f, mode=mode) for x in images for f in factors]

    check(resize, tuple(x.to(dtype) for x in images), tmp_path, ways=MAIN_WAYS, tolerance=0)


@pytest.mark.parametrize("mode", ["bilinear", "bicubic"])
@pytest.mark.parametrize("way", MAIN_WAYS)
def test_the_smallest_weights_of_resizing_show_beside_an_outlier(mode, way):
    model = Function(lambda x: F.interpolate(x, scale_factor=(1, 2.03), mode=mode))
    x = torch.eye(64)[4:60].reshape(1, 56, 1, 64) * 1e20
    executor = tallow.Executor(compile_way(export(model, (x,)), way))
    torch.testing.assert_close(executor(x), model(x), rtol=1e-5, atol=0)


@pytest.mark.parametrize("size", [(5, 3), (5, 6), (9, 3)])
def test_resizing_an_infinity(size, tmp_path):
    x = randn(1, 2, 5, 3)
    x[0, 0, 2, 1] = math.inf
    check(lambda x: F.interpolate(x, size, mode="bilinear"), (x,), tmp_path)


@pytest.mark.parametrize(
    "function",
    [
        lambda x, n: x[: torch.sym_int(n - n * 0.3)] * 2,
        lambda x, n: x.new_ones(torch.sym_int(n * 0.1 * 7)).cumsum(0),
        lambda x, n: x * torch.sym_int(n / 3 / 10 * 3),
    ],
)
def test_sizes_are_computed_in_floats_step_by_step(function, tmp_path):
    calls = [(randn(n),) for n in range(10, 200, 10)]
    model = lambda x: function(x, x.shape[0])  # noqa: E731
    check(model, (randn(50),), tmp_path, dynamic_shapes=ROWS, calls=calls, ways=MAIN_WAYS[:1])


@pytest.mark.parametrize(
    "test",
    [
        lambda a: a >= 0,
        lambda a: a <= 0,
        lambda a: a == 1,
        lambda a: a != 1,
        lambda a: torch.sym_not(a < 0),
    ],
)
def test_an_item_may_be_nan(test, tmp_path):
    def function(x, y):
        return torch.cond(test(y.item()), lambda a: a + 1, lambda a: a - 1, (x,))

    x = randn(3)
    calls = [(x, torch.tensor(y)) for y in (math.nan, math.inf, -math.inf, 0.0)]
    check(function, (x, torch.tensor(1.0)), tmp_path, calls=calls, ways=MAIN_WAYS[:1])


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_halves_beside_scalars(dtype, tmp_path):
    def function(x, s):
        results = [x * s, s * x, x / s, x + s, x - 0.3337, x * 0.3337, x % 0.3337, x // s]
        # As float32, so that they are compared exactly.
        return [y.float() for y in results]

    x = randn(200).to(dtype)
    calls = [(x * 1e-3, torch.tensor(1e5)), (x * 1e-4, torch.tensor(1e-8))]
    check(function, (x, torch.tensor(0.3337)), tmp_path, calls=calls, tolerance=0)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_autocast_rounds_a_mask(dtype, tmp_path):
    def attend(x, mask):
        with torch.autocast("cpu", torch.bfloat16):
            return F.scaled_dot_product_attention(x, x, x, mask)

    mask = torch.full((6, 6), torch.finfo().min).triu(1)
    mask[:, :2] = torch.finfo().min
    check(attend, (randn(1, 2, 6, 8).to(dtype), mask), tmp_path)


@pytest.mark.parametrize("length", [16, 20, 30, 400])
def test_the_real_bins_of_a_real_signal_have_pytorchs_phase(length, tmp_path):
    def phases(x):
        spectra = torch.fft.rfft(x), torch.fft.fft(x), torch.fft.ihfft(x)
        return [z[:, [0, length // 2]].angle() for z in spectra]

    check(phases, (randn(30, length),), tmp_path, ways=MAIN_WAYS[:1])


def test_a_complex_quotient_at_the_ends_of_the_range(tmp_path):
    def divide(a, b):
        return torch.view_as_real(torch.view_as_complex(a) / torch.view_as_complex(b))

    a, b = randn(8, 2), randn(8, 2)
    check(divide, (a, b), tmp_path, calls=[(a * s, b * s) for s in (1e25, 1e-25)])
