"""Bundles on Cortex-M, under QEMU. With -rP, pytest prints the figures that the docs give."""

import re

import numpy as np
import pytest
import torch
from torch import nn

import tallow
from test.commands import output_of
from test.firmware.support import BOARD, MACHINES, bundle, int8_bundle, on_board
from test.support import EXAMPLES, Function, assert_close

KB = 1000
NO_DSP = ["-DTALLOW_NO_DSP"]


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


@pytest.mark.parametrize("cpu", MACHINES)
def test_the_example_gives_the_hosts_scores(cpu, tmp_path, monkeypatch):
    scores, digit = output_of(BOARD / "run", tmp_path, cpu).splitlines()
    monkeypatch.setenv("TALLOW_PORTABLE", "1")
    program = tallow.load(tmp_path / "digits.tlw")
    (port,) = program.report()["methods"][0]["inputs"]
    pixels = np.loadtxt(EXAMPLES / "digits/seven.txt", np.float32).reshape(1, 1, 8, 8)
    levels = np.floor(pixels / np.float32(port["scale"]) + 0.5) + port["zero_point"]
    expected = tallow.Executor(program)(levels.clip(max=127).astype(np.int8))
    assert scores.split()[1:] == [str(score) for score in expected[0]] and digit == "digit 7"


def test_the_core_fits_its_budget(tmp_path):
    x = torch.arange(-4, 4, dtype=torch.int8)
    bundle(tmp_path, torch.export.export(Function(torch.clone), (x,)))
    found = on_board(tmp_path, x.numpy(), x.numpy())
    print(f"core: {found.flash} bytes of flash")
    assert found.output.tolist() == x.tolist() and found.flash <= 20 * KB


def test_a_keyword_spotter_fits_its_budget(tmp_path):
    x, expected = int8_bundle(tmp_path, ds_cnn(), (1, 1, 49, 10))
    found = on_board(tmp_path, x, expected)
    plain = on_board(tmp_path, x, expected, defines=NO_DSP)
    print(f"DS-CNN: {found.flash} bytes of flash, {found.model} of model, {found.ram} of RAM")
    print(f"{found.instructions} instructions, and {plain.instructions} without DSP")
    assert found.output.tolist() == plain.output.tolist() == expected.tolist()
    assert len(np.unique(expected)) > 6
    assert found.flash <= 40 * KB and found.ram <= 32 * KB
    unwanted = r"malloc|_sbrk|operator new|__cxa_|_Unwind|abort|printf|Softmax|__aeabi_d|expf"
    assert not re.findall(unwanted, found.symbols)


@pytest.mark.parametrize(
    ("layer", "shape"),
    [
        (nn.Conv2d(16, 32, 3, padding=1), (1, 16, 12, 12)),
        (nn.Conv2d(3, 16, 3, stride=2), (1, 3, 24, 24)),
        (nn.Conv2d(32, 32, 3, padding=1, groups=32), (1, 32, 12, 12)),
        (nn.Linear(256, 64), (1, 256)),
    ],
    ids=["convolution", "first convolution", "depthwise", "linear"],
)
@pytest.mark.parametrize("cpu", ["cortex-m4", pytest.param("cortex-m55", marks=pytest.mark.full)])
def test_dsp_instructions_at_least_halve_the_count(layer, shape, cpu, tmp_path):
    x, expected = int8_bundle(tmp_path, layer, shape)
    found = on_board(tmp_path, x, expected, cpu)
    plain = on_board(tmp_path, x, expected, cpu, NO_DSP)
    print(f"{found.instructions} instructions, and {plain.instructions} without DSP")
    assert found.output.tolist() == plain.output.tolist() == expected.tolist()
    assert 0 < 2 * found.instructions <= plain.instructions


def test_floats_on_a_core_without_them(tmp_path):
    model = nn.Sequential(nn.Linear(8, 16), nn.GELU(), nn.LayerNorm(16), nn.Softmax(-1)).eval()
    x = torch.randn(3, 8)
    expected = model(x).detach()
    bundle(tmp_path, torch.export.export(model, (x,)))
    found = on_board(tmp_path, x.numpy(), expected.numpy(), "cortex-m3")
    assert_close(torch.from_numpy(found.output), expected)
    assert "tanh" not in found.symbols  # which a fused layer could have too
