"""int8-dynamic, int4, fp16 and bf16."""

import copy

import pytest
import torch
from torch import nn, randn

import tallow
from test.commands import cli
from test.quantization.support import Network, cosine, images, run_ways
from test.reports import delegated, kernels, operators
from test.support import Function, assert_close, export
from test.torch_compile.support import compiled

# The least cosine to PyTorch's float result, and how much smaller the weights get.
MODES = {
    "int8-dynamic": (0.9995, 3.7),
    "int4": (0.99, 5),
    "fp16": (0.99999, 1.95),
    "bf16": (0.9999, 1.95),
}


def encoder():
    layer = nn.TransformerEncoderLayer(128, 4, 512, activation="gelu", batch_first=True)
    return nn.Sequential(nn.Embedding(200, 128), layer).eval(), (torch.randint(200, (2, 9)),)


@pytest.mark.parametrize("mode", MODES)
def test_close_to_pytorch_and_smaller(mode):
    least, shrinking = MODES[mode]
    model, inputs = encoder()
    full = tallow.compile(model, inputs).report()["bytes"]["constants"]
    results = run_ways(model, inputs, quantize=mode)
    for program, result in results.values():
        assert least < cosine(result, model(*inputs)) and not torch.equal(result, model(*inputs))
        assert full / program.report()["bytes"]["constants"] > shrinking
    if mode.startswith("int"):
        used = kernels(results["default"][0].report())
        assert (used.count("dynamic_linear"), used.count("dequantize")) == (4, 1)
        assert delegated(results["all on XNNPACK"][0].report()).count("dynamic_linear") == 4


def rounded_groups(x, size):
    groups = nn.functional.pad(x, (0, -x.shape[-1] % size)).unflatten(-1, (-1, size))
    scales = groups.abs().amax(-1, keepdim=True).clamp_min(1e-30) / 127
    return ((groups / scales).round() * scales).flatten(-2)[..., : x.shape[-1]]


@pytest.mark.parametrize("width", [1, 31, 64, 100])
def test_int8_dynamic_is_the_arithmetic_that_the_docs_give(width):
    layer, x = nn.Linear(width, 37), randn(5, width)
    layer.weight.data[3] = 0
    x[1] = 0
    expected = rounded_groups(x, 64) @ rounded_groups(layer.weight, width).T + layer.bias
    for _, result in run_ways(
        layer, (x,), ("default", "portable"), quantize="int8-dynamic"
    ).values():
        assert_close(result, expected)


@pytest.mark.parametrize("width", [5, 32, 77])
def test_int4_keeps_weights_that_fit_it(width):
    layer, x = nn.Linear(width, 19), randn(3, width)
    levels = torch.randint(-7, 8, (19, width)).float()
    levels[:, ::32] = -8
    layer.weight.data = levels * 2.0 ** torch.randint(-6, 0, (19, 1))
    layer.weight.data[2] = 0
    for _, result in run_ways(layer, (x,), ("default", "portable"), quantize="int4").values():
        assert_close(result, layer(rounded_groups(x, 32)))


@pytest.mark.parametrize("mode", ["int8-dynamic", "int4"])
def test_nan_stays_within_its_row(mode):
    layer, x = nn.Linear(70, 8), randn(3, 70)
    x[0, 3], x[2, 69] = torch.nan, torch.inf
    for _, result in run_ways(layer, (x,), ("default", "portable"), quantize=mode).values():
        assert result.isnan().all(1).tolist() == [True, False, True] and result[1].isfinite().all()


@pytest.mark.parametrize("mode", ["fp16", "bf16"])
@pytest.mark.parametrize("name", ["network", "lstm", "transposed"])
def test_halves_are_the_rounded_weights(mode, name):
    model, x = {
        "network": (Network(), images(2)),
        "lstm": (nn.LSTM(16, 64), randn(5, 2, 16)),
        "transposed": (nn.ConvTranspose2d(32, 32, 2, 2), randn(1, 32, 5, 5)),
    }[name]
    model.eval().to(torch.float16 if mode == "fp16" else torch.bfloat16).float()
    if name == "network":
        model.stem[1] = nn.Identity()  # folding it would make weights that need rounding again
    full = tallow.compile(model, (x,)).report()["bytes"]["constants"]
    for program, result in run_ways(
        model, (x,), ("default", "plain", "portable"), quantize=mode
    ).values():
        assert_close(
            result, model(x), 1e-2 if mode == "bf16" else 1e-5
        )  # a CPU may round the input
        assert program.report()["bytes"]["constants"] < 0.56 * full


def test_weights_that_a_type_cannot_hold_stay_float():
    layer, x = nn.Linear(8, 8), randn(2, 8)
    layer.weight.data[0, 0] = 1e6
    assert_close(tallow.Executor(tallow.compile(layer, (x,), quantize="fp16"))(x), layer(x))
    layer.weight.data[0, 0] = torch.inf
    assert_close(tallow.Executor(tallow.compile(layer, (x,), quantize="int4"))(x), layer(x))


@pytest.mark.parametrize("mode", MODES)
def test_tied_weights_are_stored_once_for_all_methods(mode):
    table = nn.Embedding(500, 128)
    model = Function(lambda m, ids: m.table(ids).tanh() @ m.table.weight.T, table=table)
    methods = {name: export(model, (torch.arange(n),)) for name, n in (("a", 1), ("b", 7))}
    program = tallow.compile(methods, quantize=mode)
    assert program.report()["bytes"]["constants"] < 1.1 * 500 * 128 * (1 if "int" in mode else 2)
    assert (
        cosine(tallow.Executor(program).run("b", torch.arange(7)), model(torch.arange(7))) > 0.999
    )


def test_modules_are_left_out_by_name(tmp_path):
    model, inputs = encoder()
    torch.export.save(export(model, inputs), tmp_path / "model.pt2")
    flags = ["--quantize", "int4", "--quantize-skip", "*.linear?"]
    cli("compile", "model.pt2", "-o", "m.tlw", *flags, cwd=tmp_path)
    assert operators(tallow.load(tmp_path / "m.tlw").report()).count("dynamic_linear") == 2
    program = tallow.compile(tmp_path / "model.pt2", quantize="int4", quantize_skip=["0", "1"])
    assert_close(tallow.Executor(program)(*inputs), model(*inputs))
    with pytest.raises(tallow.Error, match=r"(?s)no module 'linear1'.*1\.linear1"):
        tallow.compile(tmp_path / "model.pt2", quantize="int4", quantize_skip="linear1")
    with pytest.raises(tallow.Error, match=r"(?s)'int3'.*int8-dynamic"):
        tallow.compile(tmp_path / "model.pt2", quantize="int3")


def test_the_delegate_can_be_limited_to_dynamic_layers():
    model, inputs = encoder()
    program = tallow.compile(
        model, inputs, quantize="int8-dynamic", delegate_options={"only": "dynamic_linear"}
    )
    assert delegated(program.report()) == ["dynamic_linear"] * 4
    assert cosine(tallow.Executor(program)(*inputs), model(*inputs)) > 0.999


def test_in_the_backend_and_compile_forward():
    model, x = nn.Linear(64, 32), randn(4, 64)
    expected = copy.deepcopy(model)
    expected.weight.data = rounded_groups(model.weight, 64)
    with torch.no_grad():
        for fast in (
            compiled(model, quantize="int8-dynamic", cache=False),
            tallow.compile_forward(model, quantize="int8-dynamic"),
        ):
            assert_close(fast(x), expected(rounded_groups(x, 64)))
    with pytest.raises(tallow.Error, match="needs calibration"):
        tallow.compile_forward(model, quantize="int8")


@pytest.mark.parametrize("kernel", [1, 3])
@pytest.mark.parametrize("activation", [nn.ReLU, nn.SiLU])
def test_int8_dynamic_serves_convolutions(kernel, activation):
    def forward(module, x):
        y = module.stem(x)
        return module.second(module.first(y)) + y

    def layer(channels, side):
        return nn.Sequential(nn.Conv2d(channels, 64, side, padding=side // 2), activation())

    model = Function(
        forward, stem=layer(3, 3), first=layer(64, kernel), second=layer(64, kernel)[0]
    )
    # Each image has a scale of its own.
    x = torch.randn(3, 3, 20, 20) * torch.tensor([1, 1000, 0]).view(3, 1, 1, 1)
    for program, result in run_ways(model, (x,), quantize="int8-dynamic").values():
        assert (
            operators(program.report()).count(
                "dynamic_linear" if kernel == 1 else "quantized_convolution"
            )
            == 2
        )
        assert min(map(cosine, result, model(x))) > 0.9995
    x[1, 0, 5, 5] = torch.nan
    result = tallow.Executor(program)(x)
    assert result[1, :, 5, 5].isnan().all() and cosine(result[0], model(x)[0]) > 0.9995


@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU])
def test_int8_dynamic_serves_recurrent_layers(kind):
    model, x = kind(40, 200, 2, bidirectional=True), torch.randn(30, 1, 40)
    floats = 4 * sum(weight.numel() for weight in model.parameters())
    for program, result in run_ways(model, (x,), quantize="int8-dynamic").values():
        assert program.report()["bytes"]["constants"] < 0.27 * floats
        assert cosine(result[0], model(x)[0]) > 0.9995


@pytest.mark.parametrize("mode", ["fp16", "bf16"])
def test_halves_stay_halves_in_memory(mode):
    layers = (
        nn.Conv2d(256, 256, 3, padding=1),
        nn.Conv2d(256, 1024, 1),
        nn.Flatten(2),
        nn.Linear(64, 8192),
    )
    model, x = nn.Sequential(*layers, nn.AdaptiveAvgPool1d(1)), torch.randn(1, 256, 8, 8)
    model[1] = nn.Sequential(layers[1], nn.Conv2d(1024, 8, 1))
    floats = 4 * sum(weight.numel() for weight in model.parameters())
    program = tallow.compile(model, (x,), quantize=mode)
    result = tallow.Executor(program, threads=1, memory_limit=int(0.7 * floats))(x)
    assert cosine(result, model(x)) > 0.9999
