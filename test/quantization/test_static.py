"""int8 from calibration data."""

import numpy as np
import pytest
import torch
from torch import nn, randn
from torch.export import Dim

import tallow
from test.commands import cli, cli_error
from test.quantization.support import Network, cosine, images, run_ways
from test.reports import delegated, kernels
from test.support import Function, export

FLOAT_OPERATORS = {"convolution", "fused_convolution", "linear", "add", "multiply", "mean", "chain"}


def test_it_stays_in_int8_from_layer_to_layer():
    model, x = Network().eval(), images(2)
    results = run_ways(model, (x,), quantize="int8", calibration=images(32))
    for _, result in results.values():
        assert cosine(result, model(x)) > 0.999
    used = kernels(results["default"][0].report())
    assert used.count("quantize") == used.count("dequantize") == 1 and not FLOAT_OPERATORS & set(
        used
    )
    assert {"lookup", "quantized_multiply", "quantized_average_pool", "quantized_linear"} <= set(
        used
    )
    assert "quantized_add" not in used  # the convolution adds its residual
    assert delegated(results["all on XNNPACK"][0].report()).count("quantized_convolution") == 4


def test_it_can_take_and_give_int8():
    model, x = Network().eval(), images(1)
    program = tallow.compile(
        model, (x,), quantize="int8", calibration=images(32), int8_io=True, delegate="none"
    )
    (given,), (taken,) = (program.report()["methods"][0][side] for side in ("inputs", "outputs"))
    levels = (x / given["scale"] + given["zero_point"]).round().clamp(-128, 127).to(torch.int8)
    result = tallow.Executor(program)(levels)
    assert result.dtype == torch.int8 and not {"quantize", "dequantize"} & set(
        kernels(program.report())
    )
    assert cosine((result.float() - taken["zero_point"]) * taken["scale"], model(x)) > 0.999
    with pytest.raises(tallow.Error, match="cannot be int8"):
        tallow.compile(model, (x,), int8_io=True)


def test_a_skipped_module_and_other_operators_stay_float():
    model = nn.Sequential(nn.Linear(16, 32), nn.LayerNorm(32), nn.Linear(32, 32), nn.Linear(32, 4))
    exported = export(model, (randn(2, 5, 16),), ({1: Dim("length")},))
    samples = [randn(2, length, 16) for length in range(3, 20)]
    program = tallow.compile(
        exported, quantize="int8", calibration=samples, quantize_skip="2", delegate="none"
    )
    assert [k for k in kernels(program.report()) if "linear" in k] == [
        "quantized_linear",
        "linear",
        "quantized_linear",
    ]
    x = randn(2, 7, 16)
    assert cosine(tallow.Executor(program)(x), model(x)) > 0.999


def test_constant_channels_and_activations():
    model = nn.Sequential(
        nn.Conv2d(4, 6, 1), nn.ReLU(), nn.Conv2d(6, 3, 1), nn.ReLU(), nn.Conv2d(3, 5, 1)
    )
    model[0].weight.data[:2] = torch.tensor([0, 1e-12]).view(2, 1, 1, 1)
    model[0].bias.data[:2] = 0.7
    x = randn(64, 4, 3, 3)
    for part in (model[:2], model):
        if part is model:
            model[2].bias.data.fill_(-100)  # all zeros after it
        for _, result in run_ways(part, (x,), quantize="int8", calibration=x).values():
            assert (result - part(x)).abs().max() < 0.03 * part(x).abs().max()


def test_the_forms_of_calibration_data_agree(tmp_path):
    model = Function(lambda m, x, y: m.layer(x + y), layer=nn.Linear(8, 4))
    x, y = randn(6, 2, 8), randn(6, 2, 8)
    exported = export(model, (x[0], y[0]))
    torch.export.save(exported, tmp_path / "model.pt2")
    np.savez(tmp_path / "stacked.npz", x.numpy(), y.numpy())
    np.savez_compressed(tmp_path / "batch.npz", inputs_1=y.flatten(0, 1), inputs_0=x.flatten(0, 1))
    files = set()
    for data in (
        zip(x, y, strict=True),
        {"inputs_0": x, "inputs_1": y.numpy()},
        tmp_path / "stacked.npz",
    ):
        tallow.compile(exported, quantize="int8", calibration=data).save(tmp_path / "m.tlw")
        files.add((tmp_path / "m.tlw").read_bytes())
    flags = ["--quantize", "int8", "--calibration", "batch.npz"]
    cli("compile", "model.pt2", "-o", "m.tlw", *flags, cwd=tmp_path)
    assert files == {(tmp_path / "m.tlw").read_bytes()}
    methods = tallow.compile(
        {"a": exported, "b": exported},
        quantize="int8",
        calibration={"a": [(x, y)], "b": [(9 * x, y)]},
    )
    assert cosine(tallow.Executor(methods).run("b", 9 * x[0], y[0]), model(9 * x[0], y[0])) > 0.999


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "needs calibration data"),
        ({"calibration": []}, "has no sample"),
        ({"calibration": 3}, "calibration is 3"),
        ({"calibration": randn(4, 9)}, r"is float32 \[4, 9\]\n.*takes float32 \[2, 8\]"),
        ({"calibration": randn(3, 8)}, r"is float32 \[3, 8\]"),
        ({"calibration": randn(2, 8).double()}, "is float64"),
        ({"calibration": torch.full((2, 8), torch.nan)}, "holds NaN"),
        ({"calibration": torch.full((2, 8), 200.0)}, "sample 0 gives NaN or infinity in aten.exp"),
        ({"calibration": "missing.npz"}, "cannot open"),
        ({"calibration": randn(2, 8), "quantize": "int4"}, "would not be used"),
    ],
)
def test_bad_calibration_data(options, message):
    model = Function(lambda m, x: m.layer(x.exp()), layer=nn.Linear(8, 4))
    with pytest.raises(tallow.Error, match=message):
        tallow.compile(model, (randn(2, 8),), **{"quantize": "int8"} | options)


def test_the_command_line_asks_for_it_too(tmp_path):
    torch.export.save(export(nn.Linear(2, 2), (randn(2),)), tmp_path / "model.pt2")
    assert "calibration" in cli_error(
        "compile", tmp_path / "model.pt2", "-o", tmp_path / "m", "--quantize", "int8"
    )
