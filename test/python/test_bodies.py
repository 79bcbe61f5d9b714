"""A method's bodies: which there are, which one runs, and what they share."""

import json

import numpy as np
import pytest
import torch
from torch import nn

import tallow
from test.commands import cli, cli_error, finish, start_python
from test.reports import delegated, kernels
from test.support import ALL_ON_XNNPACK, Function, assert_close


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Conv2d(32, 32, 1), nn.Conv2d(32, 32, 3, padding=1)
        self.head = nn.Linear(32, 512)

    def forward(self, x):
        return self.head((x + self.second(self.first(x).relu())).relu().mean((2, 3)))


@pytest.fixture
def model():
    return Residual().eval()


@pytest.fixture
def x():
    return torch.randn(2, 32, 8, 8).relu()


def names(program):
    return [body["name"] for body in program.report()["methods"][0]["bodies"]]


def on_each_body(program, monkeypatch, *inputs):
    results = {}
    for name in names(program):
        monkeypatch.setenv("TALLOW_BODY", name)
        assert program.report()["methods"][0]["body"] == name
        results[name] = tallow.Executor(program)(*inputs)
    monkeypatch.delenv("TALLOW_BODY")
    return results


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, ["avx2", "base"]),
        (ALL_ON_XNNPACK, ["xnnpack", "base"]),
        ({"delegate": "none"}, ["base"]),
    ],
)
def test_each_body_gives_pytorchs_answer(model, x, options, expected, monkeypatch):
    program = tallow.compile(model, (x,), **options)
    assert names(program) == expected
    for result in on_each_body(program, monkeypatch, x).values():
        assert_close(result, model(x))


def test_static_int8_runs_on_tallows_kernels_everywhere(model, x, monkeypatch):
    program = tallow.compile(model, (x,), quantize="int8", calibration=[x])
    assert names(program)[-1] == "base" and set(names(program)) <= {"avx2", "base"}
    for result in on_each_body(program, monkeypatch, x).values():
        assert_close(result, model(x), 0.03)
    assert kernels(program.report()).count("quantized_convolution") == 2


@pytest.mark.parametrize("quantize", [None, "int8", "int8-dynamic", "int4", "bf16", "fp16"])
@pytest.mark.parametrize("options", [{}, ALL_ON_XNNPACK])
def test_the_bodies_share_their_weights(model, x, quantize, options):
    modes = {"quantize": quantize} | ({"calibration": [x]} if quantize == "int8" else {})
    alone = tallow.compile(model, (x,), delegate="none", **modes).report()["bytes"]["constants"]
    together = tallow.compile(model, (x,), **options, **modes).report()["bytes"]["constants"]
    assert together <= alone + 4096


def test_fp16_on_arm_goes_to_xnnpack_only_for_a_mobile_network(model, x, monkeypatch):
    def mobile(activation):
        layers = nn.Conv2d(32, 64, 1), activation, nn.Conv2d(64, 64, 3, groups=64)
        return nn.Sequential(*layers, nn.Conv2d(64, 8, 1))

    for own, body in ((model, "fp16"), (mobile(nn.GELU()), "fp16"), (mobile(nn.ReLU()), "xnnpack")):
        program = tallow.compile(own, (x,), quantize="fp16")
        assert names(program) == [body, "base"]
        for result in on_each_body(program, monkeypatch, x).values():
            assert_close(result, own(x), 5e-3)


@pytest.mark.parametrize("body", ["amx", "avx512_bf16", "bf16"])
def test_bfloat16_stays_so_from_layer_to_layer(body, monkeypatch):
    convolutions = [nn.Conv2d(48, 64, 1), nn.SiLU(), nn.Conv2d(64, 41, 3, 2, bias=False), nn.ReLU()]
    model = nn.Sequential(
        *convolutions, nn.Conv2d(41, 8, 1), nn.Flatten(), nn.Linear(72, 70), nn.Linear(70, 5)
    )
    model = model.bfloat16().float().eval()
    x = torch.randn(2, 48, 8, 8).relu()
    program = tallow.compile(model, (x,), quantize="bf16")
    monkeypatch.setenv("TALLOW_BODY", body)
    names = kernels(program.report())
    assert names.count("half_convolution") == 3 and names.count("half_linear") == 2
    for layer in model:
        if isinstance(layer, nn.Conv2d | nn.Linear):
            layer.register_forward_pre_hook(lambda _, inputs: inputs[0].bfloat16().float())
    assert_close(tallow.Executor(program)(x), model(x), 1e-3)


@pytest.mark.parametrize("quantize", ["int4", "int8-dynamic"])
def test_xnnpack_scales_the_last_row_of_any_tile(quantize, monkeypatch):
    model, x = nn.Linear(256, 64, bias=False), torch.randn(33, 256) * torch.arange(1, 34)[:, None]
    shapes = ({0: torch.export.Dim("rows")},)
    program = tallow.compile(
        model, (x,), dynamic_shapes=shapes, quantize=quantize, **ALL_ON_XNNPACK
    )
    assert delegated(program.report()) == ["dynamic_linear"]
    monkeypatch.setenv("TALLOW_BODY", "xnnpack")
    for rows in range(1, 34):
        assert_close(tallow.Executor(program, 1)(x[:rows]), model(x[:rows]), 0.15)


def test_the_bodies_agree_on_4_bit_weights(monkeypatch):
    model, x = nn.Linear(256, 64), torch.randn(3, 256)
    program = tallow.compile(model, (x,), quantize="int4", **ALL_ON_XNNPACK)
    assert delegated(program.report()) == ["dynamic_linear"]
    results = on_each_body(program, monkeypatch, x)
    assert_close(results["xnnpack"], results["base"], 0.02)
    assert_close(results["xnnpack"], model(x), 0.15)


def test_each_body_keeps_state_and_follows_sizes(monkeypatch):
    def step(self, x):
        self.total.add_(self.layer(x).sum(0))
        return self.total * 1

    model = Function(step, layer=nn.Linear(32, 32).requires_grad_(False), total=torch.zeros(32))
    program = tallow.compile(model, (torch.ones(2, 32),), [({0: torch.export.Dim("n")},)])
    assert len(names(program)) == 2
    for name in names(program):
        monkeypatch.setenv("TALLOW_BODY", name)
        executor = tallow.Executor(program)
        model.total.zero_()
        for rows in (2, 7, 3):
            x = torch.randn(rows, 32)
            assert_close(executor(x), model(x))


def test_a_body_that_is_not_there_is_refused_with_those_that_are(model, x, monkeypatch):
    program = tallow.compile(model, (x,))
    monkeypatch.setenv("TALLOW_BODY", "gpu")
    with pytest.raises(tallow.Error, match=r"(?s)no body 'gpu'.*choose from: avx2 base"):
        tallow.Executor(program)


def test_a_file_states_its_oldest_reader(model, x):
    assert tallow.compile(model, (x,)).report()["format_version"] == 2
    assert tallow.compile(model, (x,), delegate="none").report()["format_version"] == 1


@pytest.fixture
def folder(model, x, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tallow.compile(model, (x,)).save("model.tlw")
    np.save("x.npy", x)
    return tmp_path


@pytest.mark.usefixtures("folder")
def test_inspect_shows_each_body_and_bench_times_it():
    text = cli("inspect", "model.tlw").stdout
    assert "body avx2, for avx2" in text and "body base, for any CPU" in text
    assert text.count("this machine's choice") == 1
    found = json.loads(cli("bench", "model.tlw", "--json").stdout)
    assert [body["name"] for body in found["bodies"]] == ["avx2", "base"]
    assert all(body["median_ms"] > 0 for body in found["bodies"])
    assert cli("bench", "model.tlw").stdout.count("the one that runs here") == 1


def test_a_masked_cpu_takes_another_body_and_packs_anew(folder, model, x, monkeypatch):
    first = json.loads(cli("bench", "model.tlw", "--json", "--cache-dir", "cache").stdout)
    if first["body"] != "avx2":
        pytest.skip("this CPU has no AVX2 to mask")
    before = [file.read_bytes() for file in (folder / "cache").iterdir()]
    monkeypatch.setenv("TALLOW_CPU_DISABLE", "avx2")
    cli("run", "model.tlw", "x.npy", "-o", ".", "--cache-dir", "cache")
    assert_close(np.load("output_0.npy"), model(x))
    assert any(file.read_bytes() not in before for file in (folder / "cache").iterdir())
    script = "import tallow; print(tallow.load('model.tlw').report()['methods'][0]['body'])"
    assert finish(start_python(script)) == "base"

    monkeypatch.setenv("TALLOW_CPU_DISABLE", "avx3")
    assert "avx3" in cli_error("run", "model.tlw", "x.npy", "-o", ".")
