"""Operators at sizes on which a careless algorithm runs out of memory or time."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import randn

import tallow
from test.reports import kernels
from test.support import Function, assert_close, check, compile_plain, export


def run_within(megabytes, function, inputs, folder):
    program = compile_plain(export(Function(function), inputs), folder)
    return tallow.Executor(program, threads=2, memory_limit=megabytes << 20)(*inputs)


@pytest.mark.parametrize("dtype", [torch.float32, torch.int64], ids=str)
def test_searching_builds_no_pairs(dtype, tmp_path):
    def search(bounds, x):
        return torch.searchsorted(bounds, x), torch.isin(x, bounds)

    inputs = (
        (randn(100_000) * 9000).round().sort().values.to(dtype),
        (randn(100_000) * 9000).round().to(dtype),
    )
    assert_close(run_within(16, search, inputs, tmp_path), search(*inputs))


def test_searching_with_nan_a_sorter_and_no_bounds(tmp_path):
    def search(bounds, x, shuffled):
        return (
            torch.searchsorted(bounds, x),
            torch.searchsorted(bounds, x, right=True),
            torch.searchsorted(shuffled, x, sorter=shuffled.argsort()),
            torch.searchsorted(bounds[:0], x),
            torch.isin(x, bounds),
            torch.isin(x, bounds[:0], invert=True),
        )

    bounds = torch.tensor([-torch.inf, -1, 0, 0, 2, torch.nan, torch.nan, torch.nan, torch.nan])
    x = torch.tensor([-torch.inf, -1, -0.0, 1, 2, 3, torch.inf, torch.nan])
    check(search, (bounds, x, randn(30)), tmp_path)


def test_distances_build_no_differences_and_keep_their_digits(tmp_path):
    a = randn(1500, 256) + 1000
    b = a.flip(0) + randn(1500, 256) / 100
    expected = torch.cdist(
        a.double(), b.double(), compute_mode="donot_use_mm_for_euclid_dist"
    ).float()
    torch.testing.assert_close(
        run_within(32, torch.cdist, (a, b), tmp_path), expected, rtol=1e-5, atol=0
    )


@pytest.mark.parametrize("length", [44_101, 2 * 10_007, 48_000])
def test_long_transforms(length, tmp_path):
    def spectra(x):
        bins = torch.fft.rfft(x)
        return torch.view_as_real(bins), torch.fft.irfft(bins, length), bins.imag[..., 0] == 0

    check(spectra, (randn(2, length),), tmp_path)


@pytest.mark.parametrize("mode", ["reflect", "replicate", "circular"])
def test_padding_by_the_edges_keeps_the_layout(mode, tmp_path):
    layers = (torch.nn.Conv2d(8, 8, (3, 5), padding=(1, 2), padding_mode=mode) for _ in range(2))
    shapes = ({2: torch.export.Dim("rows", min=4), 3: torch.export.Dim("columns", min=4)},)
    report = check(
        torch.nn.Sequential(*layers),
        (randn(2, 8, 9, 7),),
        tmp_path,
        calls=[(randn(2, 8, 4, 30),)],
        dynamic_shapes=shapes,
    )
    assert kernels(report).count("permute") <= 2


def test_bytes_and_bools_are_not_widened(tmp_path):
    def mix(a, b, mask):
        return (
            a + b,
            a - 200,
            -a * b,
            a.clamp(10, 240),
            (a >> 3) ^ (b << 1),
            (a < b) & mask | (a == 7),
            a.amax(1, keepdim=True),
            mask.any(1),
            mask + mask,
        )

    images = torch.randint(0, 256, (2, 5, 300), dtype=torch.uint8)
    assert "cast" not in kernels(check(mix, (*images, randn(5, 300) > 2.5), tmp_path))


def test_casts_comparisons_and_choices_join_a_chain(tmp_path):
    def prepare(frame, slope):
        x = (frame.float() / 255 - 0.4) * 4
        return torch.where((x > 0) & (x < 2), x.log1p(), x * slope).half()

    frame = torch.randint(0, 256, (40, 50, 3), dtype=torch.uint8)
    assert set(kernels(check(prepare, (frame, randn(3)), tmp_path, tolerance=1e-3))) == {"chain"}


@pytest.mark.parametrize("dtype", [torch.float32, torch.uint8], ids=str)
def test_a_camera_frame_shrinks(dtype, tmp_path):
    modes = [
        "nearest",
        "nearest-exact",
        *(["bilinear", "bicubic"] if dtype == torch.float32 else []),
    ]
    frame = torch.randint(0, 256, (1, 3, 720, 1280)).to(dtype)
    check(lambda x: [F.interpolate(x, (224, 224), mode=mode) for mode in modes], (frame,), tmp_path)


def test_thousands_of_tensors_that_live_together_take_no_more_than_their_sizes(tmp_path):
    def history(x):
        rows = []
        for step in range(600):
            x = x.cumsum(1).tanh()
            rows.append(x.repeat(1 + step % 3, 1))
        return torch.cat(rows)

    x = randn(1, 16)
    assert_close(run_within(1, history, (x,), tmp_path), history(x), 1e-4)


@pytest.mark.parametrize("limit", [None, 1 << 27])
@pytest.mark.parametrize("is_result", [False, True])
def test_an_allocation_that_fails_names_its_operator(limit, is_result, tmp_path):
    class Pairs(torch.nn.Module):
        def forward(self, x):
            table = torch.outer(x.sin(), x)
            return table if is_result else table.sum(0)

    pairs = Pairs()
    shapes = ({0: torch.export.Dim("count")},)
    program = compile_plain(export(pairs, (randn(8),), shapes), tmp_path)
    executor = tallow.Executor(program, memory_limit=limit)
    with pytest.raises(
        tallow.Error, match=r"(?s)fix: .*at: +aten.outer.* test_large_operands.py:\d+"
    ):
        executor(np.ones(4_000_000, np.float32))
    assert_close(executor(torch.zeros(3)), pairs(torch.zeros(3)))
