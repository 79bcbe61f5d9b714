"""Activations of 16 bits, integer recurrent layers and integer state, against PyTorch."""

import copy
import warnings

import numpy as np
import pytest
import torch
from torch import nn

import tallow
from test.firmware.cases import LogMel, Recurrent, Streaming
from test.reports import kernels


def compiled(model, samples, quantize="int8", **options):
    options = {"delegate": "none", "calibration": list(samples)} | options
    return tallow.compile(copy.deepcopy(model).eval(), (samples[0],), quantize=quantize, **options)


@torch.no_grad()
def error_of(program, model, inputs):
    executor, model = tallow.Executor(program), copy.deepcopy(model)
    found, expected = (torch.stack([run(x).clone() for x in inputs]) for run in (executor, model))
    return float((found - expected).norm() / expected.norm())


def with_levels(model):
    """Its weights lose nothing in int8, which leaves the error of the activations."""
    for weight in model.parameters():
        if weight.dim() > 1:
            step = weight.data.abs().amax(tuple(range(1, weight.dim())), keepdim=True) / 127
            weight.data = (weight.data / step).round() * step
    return model


def test_int16_is_far_more_exact_than_int8():
    layers = [nn.Conv1d(4, 24, 5), nn.ReLU(), nn.Conv1d(24, 24, 3, groups=24), nn.Conv1d(24, 9, 3)]
    model = with_levels(nn.Sequential(*layers, nn.Tanh(), nn.Flatten(), nn.Linear(9 * 32, 20)))
    samples = torch.randn(40, 1, 4, 40)
    wide = compiled(model, samples[:30], "int16")
    assert {"wide_convolution", "wide_linear", "rescale"} <= set(kernels(wide.report()))
    assert (
        error_of(wide, model, samples[30:])
        < 3e-4
        < 3e-3
        < error_of(compiled(model, samples[:30]), model, samples[30:])
    )


def test_a_sum_of_the_largest_levels_cannot_overflow():
    model = nn.Linear(3000, 8, bias=False)
    model.weight.data = model.weight.data.sign() * 0.01
    samples = torch.randn(8, 1, 3000).clamp(-1, 1)
    worst = 2 * model.weight.data[:1].sign()
    assert error_of(compiled(model, samples, "int16"), model, [worst]) < 1e-3


def test_firmware_gets_16_bits_where_8_are_too_few():
    model = with_levels(
        nn.Sequential(nn.Linear(16, 32), nn.Linear(32, 16), nn.ReLU(), nn.Linear(16, 16))
    )
    # One channel is far larger than those that matter.
    model[0].bias.data[0], model[1].weight.data[:, 0] = 300, 0
    model = nn.Sequential(model[0], nn.LeakyReLU(0.5), *model[1:])
    samples = torch.randn(40, 4, 16)
    with warnings.catch_warnings(action="ignore"):
        program, default = compiled(model, samples), compiled(model, samples, delegate="xnnpack")
    assert {"wide_linear", "quantized_linear"} <= set(kernels(program.report()))
    assert "linear" not in kernels(program.report()) and "wide_linear" not in kernels(
        default.report()
    )
    assert error_of(program, model, torch.randn(8, 4, 16)) < 0.03


@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU])
def test_recurrent_layers_keep_to_pytorch_over_a_long_sequence(kind):
    model = with_levels(Recurrent(kind, num_layers=2, bidirectional=True))
    samples = 3 * torch.randn(12, 2, 300, 9)
    samples[:, :, 100:200] = 0
    program = compiled(model, samples[:8], "int16")
    assert f"quantized_{kind.__name__.lower()}" in kernels(program.report())
    assert error_of(program, model, samples[8:]) < 1e-3
    assert error_of(compiled(model, samples[:8]), model, samples[8:]) < 0.03


def test_a_hidden_state_beyond_1_stays_in_float():
    class Started(nn.Module):
        def __init__(self):
            super().__init__()
            self.gru = nn.GRU(8, 8)

        def forward(self, x):
            return self.gru(x, 5 * x[:1])[0]

    model, samples = Started(), torch.randn(16, 6, 2, 8)
    program = compiled(model, samples)
    assert "gru" in kernels(program.report()) and error_of(program, model, samples) < 0.03


def test_the_state_of_a_stream_is_kept_as_integers():
    model, samples = Streaming(), torch.randn(300, 1, 9, 2)
    program = compiled(model, samples[:100])
    executor = tallow.Executor(program)
    types = [
        np.asarray(executor.get_state(name)).dtype
        for name in ("inputs", "between", "hidden", "cells")
    ]
    assert types == [np.int8, np.int8, np.int16, np.int32]
    assert error_of(program, model, samples[100:]) < 0.03


@pytest.mark.parametrize("quantize", ["int8", "int16"])
def test_a_mel_bank_stays_in_float_though_the_samples_are_all_loud(quantize):
    samples = 3000 * torch.randn(8, 1, 1600)
    with pytest.warns(UserWarning, match="logarithm"):
        program = compiled(LogMel(256), samples, quantize)
    assert error_of(program, LogMel(256), samples / 1000) < 1e-4
