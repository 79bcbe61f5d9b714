"""What the tests of other runtimes' files share."""

import numpy as np
import torch

import tallow
from test.support import MAIN_WAYS, assert_close, compile_way


def normal(*shape, scale=1.0):
    """With some exact zeros."""
    return (torch.randn(shape) * (torch.rand(shape) > 0.1) * scale).numpy()


def integers(low, high, *shape, dtype=np.int64):
    return torch.randint(low, high, shape).numpy().astype(dtype)


def as_list(results):
    return list(results) if isinstance(results, tuple | list) else [results]


def assert_same(actual, expected, tolerance=1e-5, levels=0):
    for got, want in zip(as_list(actual), as_list(expected), strict=True):
        got, want = np.asarray(got), np.asarray(want)
        if levels and want.dtype.kind in "iu":
            assert (got.dtype, got.shape) == (want.dtype, want.shape)
            assert np.abs(got.astype(int) - want).max() <= levels
        else:
            assert_close(torch.tensor(got), torch.tensor(want), tolerance)


def check_file(path, calls, expected, tolerance=1e-5, levels=0, ways=MAIN_WAYS, **options):
    """Makes the calls in order, in each way. Gives the first way's program."""
    programs = [compile_way(path, way, **options) for way in ways]
    for program in programs:
        executor = tallow.Executor(program, threads=2)
        for inputs, results in zip(calls, expected, strict=True):
            assert_same(executor(*inputs), results, tolerance, levels)
    return programs[0]
