"""Graphs that torchao has quantized. The expected results are those of its converted module."""

import pytest
import torch
from torch import nn, randn
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e
from torchao.quantization.pt2e.quantizer import x86_inductor_quantizer as x86
from torchao.testing.pt2e import _xnnpack_quantizer as xnnpack

import tallow
from test.quantization.support import Network, cosine, images, run_ways
from test.reports import delegated, kernels, operators
from test.support import Function, assert_close, export

FLOAT_LAYERS = {"convolution", "fused_convolution", "linear", "fused_linear"}
quantized = torch.ops.quantized_decomposed


def for_xnnpack(**options):
    return xnnpack.XNNPACKQuantizer().set_global(
        xnnpack.get_symmetric_quantization_config(**options)
    )


def for_x86(**options):
    return x86.X86InductorQuantizer().set_global(
        x86.get_default_x86_inductor_quantization_config(**options)
    )


def convert(model, x, quantizer, **options):
    prepared = prepare_pt2e(export(model.eval(), (x,)).module(), quantizer)
    prepared(x)
    converted = convert_pt2e(prepared, **options)
    return export(converted, (x,)), converted(x)


STATIC = {
    "per channel": lambda: for_xnnpack(is_per_channel=True),
    "per tensor": for_xnnpack,
    "uint8": for_x86,
}


@pytest.mark.parametrize("name", STATIC)
def test_static(name):
    x = images(4)
    exported, expected = convert(Network(), x, STATIC[name](), fold_quantize=name != "per tensor")
    for program, result in run_ways(exported, (x,)).values():
        assert not FLOAT_LAYERS & set(operators(program.report()))
        assert (result - expected).abs().max() <= 2.1 * (expected.max() - expected.min()) / 255


def test_pooling_views_and_concatenation_need_no_floats():
    def forward(m, x):
        a = m.first(x).relu()
        joined = torch.cat([torch.max_pool2d(a + m.second(a), 2), torch.max_pool2d(a, 2)], 1)
        return m.last(nn.functional.adaptive_avg_pool2d(joined, 1).permute(0, 2, 3, 1).flatten(1))

    model = Function(
        forward, first=nn.Conv2d(3, 8, 3), second=nn.Conv2d(8, 8, 1), last=nn.Linear(16, 5)
    )
    x = images(3)
    exported, expected = convert(model, x, for_xnnpack(is_per_channel=True))
    program = tallow.compile(exported)
    used = kernels(program.report())
    assert used.count("quantize") == used.count("dequantize") == 1 and "quantized_add" in used
    assert (tallow.Executor(program)(x) - expected).abs().max() <= 1.1 * (
        expected.max() - expected.min()
    ) / 255
    with pytest.raises(tallow.Error, match="quantized already"):
        tallow.compile(exported, quantize="int8", calibration=x)


@pytest.mark.parametrize(
    "quantizer",
    [lambda: for_xnnpack(is_per_channel=True, is_dynamic=True), lambda: for_x86(is_dynamic=True)],
)
def test_dynamic(quantizer):
    model, x = nn.Sequential(nn.Linear(70, 33), nn.ReLU(), nn.Linear(33, 9)), randn(2, 5, 70) + 1
    exported, expected = convert(model, x, quantizer())
    for program, result in run_ways(exported, (x,), ("default", "portable")).values():
        assert kernels(program.report()).count("dynamic_linear") == 2
        assert_close(result, expected, 1e-4)
    program = tallow.compile(exported, delegate_options={"only": "dynamic_linear"})
    assert delegated(program.report()) == ["dynamic_linear"] * 2
    assert cosine(tallow.Executor(program)(x), expected) > 0.999  # XNNPACK rounds row by row


def test_the_operators_on_their_own():
    def forward(x, levels):
        scale, zero = quantized.choose_qparams.tensor(x, -128, 127, 1e-6, torch.int8)
        own = quantized.quantize_per_tensor.tensor(x, scale, zero, -128, 127, torch.int8)
        scales, zeros = torch.tensor([0.1, 0.2, 0.3]), torch.tensor([1, 0, -5])
        return (
            own,
            zero,
            quantized.dequantize_per_tensor.tensor(own, scale, zero, -128, 127, torch.int8),
            quantized.quantize_per_tensor(x, 0.01, 100, 0, 255, torch.uint8),
            quantized.quantize_per_tensor(x, 0.001, 3, -32768, 32767, torch.int16),
            quantized.quantize_per_channel(x, scales, zeros, 0, -8, 7, torch.int8),
            quantized.dequantize_per_tensor(levels, 0.5, 200, 0, 255, torch.uint8),
        )

    inputs = randn(3, 40), torch.arange(256).to(torch.uint8)
    for program, result in run_ways(Function(forward), inputs).values():
        assert "round_to_range" in kernels(program.report())
        assert_close(result, forward(*inputs))
