"""Bundles on boards, under QEMU. With -rP, pytest prints the figures."""

import re
import wave

import numpy as np
import pytest
import torch
from torch import nn

import tallow
from test.commands import cli, output_of
from test.firmware.support import bundle, int8_bundle
from test.support import EXAMPLES, Function, assert_close
from tools.bench.boards import CPUS, EXAMPLE, block_cycles, on_board
from tools.bench.tiny_models import TINY_MODELS

KB = 1000
NO_DSP = ["-DTALLOW_NO_DSP"]
UPDATABLE = {"flags": ["--updatable"]}


def ds_cnn():
    """The small keyword spotter of MLPerf Tiny, on 49 frames of 10 features."""

    def layer(*arguments, **options):
        return [nn.Conv2d(*arguments, **options), nn.BatchNorm2d(64), nn.ReLU()]

    layers = layer(1, 64, (10, 4), stride=2, padding=(5, 1))
    for _ in range(4):
        layers += layer(64, 64, 3, padding=1, groups=64) + layer(64, 64, 1)
    model = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, 12))
    for _ in range(30):  # settles the norms, so that the input reaches the output
        model(torch.randn(4, 1, 49, 10))
    return model


@pytest.mark.parametrize("cpu", CPUS)
def test_the_example_gives_the_hosts_scores(cpu, tmp_path, monkeypatch):
    scores, digit = output_of(EXAMPLE / "run", tmp_path, cpu).splitlines()
    monkeypatch.setenv("TALLOW_PORTABLE", "1")
    program = tallow.load(tmp_path / "digits.tlw")
    (port,) = program.report()["methods"][0]["inputs"]
    pixels = np.loadtxt(EXAMPLES / "digits/seven.txt", np.float32).reshape(1, 1, 8, 8)
    levels = np.floor(pixels / np.float32(port["scale"]) + 0.5) + port["zero_point"]
    expected = tallow.Executor(program)(levels.clip(max=127).astype(np.int8))
    assert scores.split()[1:] == [str(score) for score in expected[0]] and digit == "digit 7"


@pytest.mark.parametrize("cpu", ["cortex-m4f", "rv32"])
def test_the_wake_word_is_heard_where_it_ends(cpu, tmp_path):
    heard, done = output_of(EXAMPLES / "wake_word/run", tmp_path, cpu).splitlines()
    assert done == "done" and abs(int(heard.split()[3]) - 1440) <= 120


def test_wav_files_as_recorders_save_them(tmp_path):
    def listen(contents):
        (tmp_path / "own file.wav").write_bytes(contents)
        command = '"$0" "$1" cortex-m4f "$1/own file.wav" || true'
        return output_of("bash", "-c", command, EXAMPLES / "wake_word/run", tmp_path)

    plain = (EXAMPLES / "wake_word/speech.wav").read_bytes()
    # With a tag of odd length, and without a length for the samples.
    assert "heard" in listen(plain[:36] + b"LIST\5\0\0\0INFO!\0data\xff\xff\xff\xff" + plain[44:])
    with wave.open(str(tmp_path / "stereo.wav"), "wb") as file:
        file.setparams((2, 2, 44100, 0, "NONE", ""))
    assert "one channel of 16 bits at 16 kHz" in listen((tmp_path / "stereo.wav").read_bytes())


def test_the_core_fits_its_budget(tmp_path):
    x = torch.arange(-4, 4, dtype=torch.int8)
    bundle(tmp_path, torch.export.export(Function(torch.clone), (x,)), **UPDATABLE)
    found = on_board(tmp_path, x.numpy(), x.numpy())
    print(f"core: {found.code} bytes of code")
    assert found.output.tolist() == x.tolist() and found.code <= 20 * KB


UNWANTED = r"malloc|_sbrk|operator new|__cxa_|_Unwind|abort|printf|Softmax|__aeabi_d|expf"


def test_a_keyword_spotter_fits_its_budgets(tmp_path):
    x, expected = int8_bundle(tmp_path, ds_cnn(), (1, 1, 49, 10))
    assert len(np.unique(expected)) > 6
    for cpu, flags, code, instructions in [
        ("cortex-m4", ["-O2"], 12 * KB, 4.8e6),
        ("cortex-m4", ["-O0"], 24 * KB, 12e6),
        ("cortex-m4", NO_DSP, 12 * KB, 12e6),
        ("cortex-m55", ["-O2"], 12 * KB, 1.6e6),
        ("cortex-m0", [], 12 * KB, 22e6),
        ("rv32", [], 12 * KB, 13e6),
    ]:
        found = on_board(tmp_path, x, expected, cpu, flags)
        print(f"{cpu} {flags}: {found.code} bytes of code, {found.instructions} instructions")
        assert found.output.tolist() == expected.tolist() and not re.findall(
            UNWANTED, found.symbols
        )
        assert (
            found.code <= code and 0 < found.instructions <= instructions and found.arena <= 10 * KB
        )


def test_an_updatable_keyword_spotter_fits_its_budget(tmp_path):
    x, expected = int8_bundle(tmp_path, ds_cnn(), (1, 1, 49, 10), **UPDATABLE)
    found = on_board(tmp_path, x, expected)
    plain = on_board(tmp_path, x, expected, flags=NO_DSP)
    print(f"DS-CNN: {found.code} bytes of code, {found.constants} of model, {found.ram} of RAM")
    print(f"{found.instructions} instructions, and {plain.instructions} without DSP")
    assert found.output.tolist() == plain.output.tolist() == expected.tolist()
    assert found.code <= 40 * KB and found.ram <= 32 * KB
    assert 0 < found.instructions <= 10.5e6 and found.instructions < plain.instructions <= 18e6
    assert not re.findall(UNWANTED, found.symbols)


@pytest.mark.parametrize("is_real", [True, False])
def test_a_fourier_transform_of_512_points(is_real, tmp_path):
    def transform(x):
        return torch.view_as_real(
            torch.fft.rfft(x) if is_real else torch.fft.fft(torch.view_as_complex(x))
        )

    x = torch.randn(512) if is_real else torch.randn(512, 2)
    bundle(tmp_path, torch.export.export(Function(transform), (x,)))
    found = on_board(tmp_path, x.numpy(), transform(x).numpy(), "cortex-m4f", ["-O2"])
    print(f"{found.instructions} instructions")
    assert_close(torch.from_numpy(found.output), transform(x))
    assert 0 < found.instructions <= 30_000


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("LeNet", {}),
        ("inverted residuals", {}),
        ("1-D gestures", {"quantize": "int16"}),
        ("LeNet", UPDATABLE),
    ],
)
def test_the_printed_sizes_are_near_and_not_below_the_real_ones(name, options, tmp_path):
    x, expected = int8_bundle(tmp_path, *TINY_MODELS[name](), **options)
    printed = cli(
        "bundle", tmp_path / "model.tlw", "-o", tmp_path / "model", *options.get("flags", [])
    )
    _, constants, code, ram, arena = map(int, re.findall(r"\d+", printed.stdout)[:5])
    found = on_board(tmp_path, x, expected)
    print(f"code {found.code}, printed {code}; RAM {found.ram}, printed {ram}")
    assert found.output.tolist() == expected.tolist()
    assert (found.constants, found.arena) == (constants, arena)
    assert found.code <= code <= 1.6 * found.code and found.ram <= ram <= 1.6 * found.ram


def test_cycles_follow_the_manual():
    loads = [("ldr", "r0, [r1]"), ("ldr", "r1, [r2]")]  # its own example
    assert block_cycles(loads) == 3
    assert (
        block_cycles([("ldm.w", "r0!, {r4, r5, r6}"), ("ldrd", "r0, r1, [r2]"), ("smlad", "")]) == 8
    )


@pytest.mark.parametrize(
    ("layer", "shape", "most", "most_plain"),
    [
        (nn.Conv2d(16, 32, 3, padding=1), (1, 16, 12, 12), 830e3, 1670e3),
        (nn.Conv2d(3, 16, 3, stride=2), (1, 3, 24, 24), 141e3, 230e3),
        (nn.Conv2d(32, 32, 3, padding=1, groups=32), (1, 32, 12, 12), 255e3, 500e3),
        (nn.Linear(256, 64), (1, 256), 25e3, 135e3),
    ],
    ids=["convolution", "first convolution", "depthwise", "linear"],
)
@pytest.mark.parametrize("cpu", ["cortex-m4", pytest.param("cortex-m55", marks=pytest.mark.full)])
def test_each_layer_fits_its_budget_with_dsp_and_without(
    layer, shape, most, most_plain, cpu, tmp_path
):
    x, expected = int8_bundle(tmp_path, layer, shape)
    found = on_board(tmp_path, x, expected, cpu)
    plain = on_board(tmp_path, x, expected, cpu, flags=NO_DSP)
    print(f"{found.instructions} instructions, and {plain.instructions} without DSP")
    assert found.output.tolist() == plain.output.tolist() == expected.tolist()
    assert 0 < found.instructions <= most < plain.instructions <= most_plain


def test_floats_on_a_core_without_them(tmp_path):
    model = nn.Sequential(nn.Linear(8, 16), nn.GELU(), nn.LayerNorm(16), nn.Softmax(-1)).eval()
    x = torch.randn(3, 8)
    expected = model(x).detach()
    bundle(tmp_path, torch.export.export(model, (x,)))
    found = on_board(tmp_path, x.numpy(), expected.numpy(), "cortex-m3")
    assert_close(torch.from_numpy(found.output), expected)
    assert "tanh" not in found.symbols  # which a fused layer could have too


def test_an_updatable_float_transform_links_no_doubles(tmp_path):
    model, x = Function(lambda x: torch.view_as_real(torch.fft.rfft(x))), torch.randn(60)
    bundle(tmp_path, torch.export.export(model, (x,)), **UPDATABLE)
    found = on_board(tmp_path, x.numpy(), model(x).numpy(), "cortex-m4f")
    assert_close(torch.from_numpy(found.output), model(x))
    assert "__aeabi_d" not in found.symbols
