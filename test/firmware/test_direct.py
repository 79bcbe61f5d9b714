"""Direct bundles give the bits of the portable kernels, on the host and on each board."""

import numpy as np
import pytest
import torch
from torch import nn

from test.commands import cli, output_of
from test.firmware.cases import FLOAT_CASES, LogMel, Recurrent, Streaming, random_network
from test.firmware.support import STRICT, bundle, int8_bundle, is_bare, second_result
from test.support import Function, assert_close, compile_way
from tools.bench.boards import on_board

# The sanitizer knows where the input and the arena end.
HOST = """
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include "model.h"
template <typename Input, typename Output>
int Run(int (*run)(const Input*, Output*)) {
  Input* x = (Input*)malloc(MODEL_INPUT_0_COUNT * sizeof(Input));
  static Output y[MODEL_OUTPUT_0_COUNT];
  void* arena = malloc(MODEL_ARENA_BYTES);
  if (!fread(x, sizeof(Input), MODEL_INPUT_0_COUNT, stdin)) return 1;
  if (model_init(arena, MODEL_ARENA_BYTES) || run(x, y)) return 2;
  memset(arena, 0xff, MODEL_ARENA_BYTES);
  if (run(x, y)) return 3;
  for (size_t i = 0; i < sizeof(y); ++i) printf("%d ", ((unsigned char*)y)[i]);

  free(arena);
  if (model_init(arena = malloc(MODEL_ARENA_WITH_IO_BYTES), MODEL_ARENA_WITH_IO_BYTES)) return 4;
  for (int i = 0; i < 2; ++i) {
    memcpy(model_input_0(), x, MODEL_INPUT_0_COUNT * sizeof(Input));
    if (model_invoke()) return 5;
  }
  const int differs = memcmp(model_output_0(), y, sizeof(y));
  free(arena);
  free(x);
  return differs != 0;
}
int main() { return Run(model_run); }
"""


def on_host(folder, x, like, compiler="g++"):
    (folder / "main.cc").write_text(HOST)
    (folder / "input").write_bytes(x.tobytes())
    flags = ["-std=c++11" if is_bare(folder) else "-std=c++17", *STRICT, "-Imodel"]
    flags += ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    output_of(compiler, *flags, "main.cc", *folder.glob("model/*.cc"), "-o", "app", cwd=folder)
    with (folder / "input").open() as file:
        printed = output_of(folder / "app", stdin=file)
    return np.array(printed.split(), np.uint8).view(like.dtype).reshape(like.shape)


def check(folder, x, expected, cpus):
    assert is_bare(folder) and len(np.unique(expected)) > 2
    np.testing.assert_array_equal(on_host(folder, x, expected), expected)
    for cpu, level in zip(cpus, ["-O2", "-Os", "-O3"], strict=False):
        found = on_board(folder, x, expected, cpu, [level])
        np.testing.assert_array_equal(found.output, expected, cpu)


def float_bundle(folder, model, x):
    return second_result(bundle(folder, torch.export.export(model.eval(), (x,))), x.numpy())


SEEDS = [*range(6), *(pytest.param(seed, marks=pytest.mark.full) for seed in range(6, 60))]


@pytest.mark.parametrize("seed", SEEDS)
def test_integer_networks(seed, tmp_path):
    mode = "int16" if seed % 3 == 2 else "int8"
    x, expected = int8_bundle(tmp_path, *random_network(seed), quantize=mode)
    check(
        tmp_path,
        x,
        expected,
        ["cortex-m4", "cortex-m55", ("cortex-m0", "cortex-m3", "rv32")[seed // 2 % 3]],
    )


@pytest.mark.parametrize("seed", SEEDS[:2] + SEEDS[6:20])
def test_float_networks(seed, tmp_path):
    model, shape = random_network(seed)
    x = torch.randn(shape).relu()
    check(tmp_path, x.numpy(), float_bundle(tmp_path, model, x), ["cortex-m4f", "cortex-m55"])


@pytest.mark.parametrize("quantize", ["none", "int8"])
def test_the_fused_operators_of_a_default_file(quantize, tmp_path):
    model, shape = random_network(3)
    samples = list(torch.randn(8, *shape))
    options = {"calibration": samples, "min_cosine": -1} if quantize == "int8" else {}
    program = compile_way(
        torch.export.export(model, (samples[0],)), "portable", quantize=quantize, **options
    )
    program.save(tmp_path / "model.tlw")
    cli("bundle", tmp_path / "model.tlw", "-o", tmp_path / "model")
    x = samples[0].numpy()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TALLOW_BODY", "base")
        check(tmp_path, x, second_result(program, x), ["cortex-m55"])


@pytest.mark.parametrize("name", FLOAT_CASES)
def test_float_operators(name, tmp_path):
    model, shape = FLOAT_CASES[name]()
    x = 2 * torch.randn(shape)
    if isinstance(model, Function):
        x[0, 0, :6] = torch.tensor([0, -0.0, torch.inf, -torch.inf, 1.5, 2.5])
        x[2, 3, 4] = torch.nan
    check(
        tmp_path,
        x.numpy(),
        float_bundle(tmp_path, model, x),
        [] if name == "functions" else ["cortex-m4f"],
    )


def test_other_operators_take_the_portable_kernels(tmp_path):
    model = nn.Sequential(
        nn.Conv2d(3, 8, 3), nn.GroupNorm(2, 8), nn.Upsample(scale_factor=2), nn.Conv2d(8, 2, 3)
    )
    x = torch.randn(1, 3, 9, 9)
    expected = float_bundle(tmp_path, model, x)
    np.testing.assert_array_equal(on_host(tmp_path, x.numpy(), expected, "clang++"), expected)
    found = on_board(tmp_path, x.numpy(), expected, "cortex-m4f")
    np.testing.assert_array_equal(found.output, expected)
    assert not is_bare(tmp_path) and "Verif" not in found.symbols


def test_a_loop_that_gcc_12_addresses_from_null(tmp_path):
    model = nn.Sequential(nn.Conv2d(11, 5, 1), nn.AvgPool2d(3, 2))
    check(tmp_path, *int8_bundle(tmp_path, model, (1, 11, 12, 12)), ["cortex-m4"])


@pytest.mark.parametrize("gain", [1, 1e-4, 300])
def test_residuals_at_any_scale(gain, tmp_path):
    def forward(module, x):
        return x + module.layer(x)

    model = Function(forward, layer=nn.Conv2d(19, 19, 3, padding=1))
    model.layer.weight.data *= gain
    check(tmp_path, *int8_bundle(tmp_path, model, (1, 19, 9, 7)), ["cortex-m4"])


def test_dead_channels_take_no_flash(tmp_path):
    layers = [nn.Conv2d(8, 64, 1), nn.ReLU(), nn.Conv2d(64, 64, 3, padding=1, groups=64), nn.ReLU()]
    model, sizes = nn.Sequential(*layers, nn.Conv2d(64, 64, 1)), []
    for scale in (1, 1e-8):
        model[0].weight.data[8:] *= scale
        model[0].bias.data[8:] = -model[0].bias.data[8:].abs()
        x, expected = int8_bundle(tmp_path, model, (1, 8, 6, 6))
        found = on_board(tmp_path, x, expected)
        np.testing.assert_array_equal(found.output, expected)
        sizes.append(found.constants)
    assert sizes[1] < sizes[0] / 3


@pytest.mark.parametrize("points", [2, 16, 120, 400, 512])
def test_fourier_transforms(points, tmp_path):
    def transforms(x):
        z = torch.view_as_complex(x)
        return torch.view_as_real(
            torch.cat([torch.fft.fft(z), torch.fft.ifft(z), torch.fft.fft(x[..., 0])])
        )

    x = torch.randn(3, points, 2)
    x[1] = 0.7
    expected = transforms(x.double()).float()
    float_bundle(tmp_path, Function(transforms), x)
    found = torch.from_numpy(on_host(tmp_path, x.numpy(), expected.numpy()))
    assert is_bare(tmp_path) and (found[1::3, 1:] == 0).all()
    for own, wanted in zip(found, expected, strict=True):
        assert_close(own, wanted, 1e-6)


@pytest.mark.parametrize("cpu", ["cortex-m4f", "rv32"])
def test_from_samples_to_log_mel(cpu, tmp_path):
    time = torch.arange(8000)
    x = (9000 * (time**2 / 9000).sin() + 50 * torch.randn(8000)).to(torch.int16)[None]
    x[:, :1000] = 0
    expected = LogMel(512)(x)
    float_bundle(tmp_path, LogMel(512), x)
    found = on_board(tmp_path, x.numpy(), expected.numpy(), cpu)
    assert_close(torch.from_numpy(found.output), expected, 1e-4)
    assert not any(name in found.symbols for name in ("__aeabi_d", "df3", "sinf"))
    assert found.arena < 51 * 512 * 8 / 3  # of all frames' bins


RECURRENT = {
    "LSTM": lambda: (Recurrent(nn.LSTM, num_layers=2), (2, 11, 9)),
    "GRU": lambda: (Recurrent(nn.GRU), (1, 11, 9)),
    "streaming": lambda: (Streaming(), (1, 9, 2)),
}


@pytest.mark.parametrize("name", RECURRENT)
def test_recurrent_layers_need_no_floats(name, tmp_path):
    x, expected = int8_bundle(tmp_path, *RECURRENT[name]())
    check(tmp_path, x, expected, ["cortex-m55", "cortex-m0"])
    found = on_board(tmp_path, x, expected)
    np.testing.assert_array_equal(found.output, expected)
    assert "__aeabi_f" not in found.symbols


def test_a_recurrent_layer_in_both_directions(tmp_path):
    x, expected = int8_bundle(tmp_path, Recurrent(nn.GRU, bidirectional=True), (3, 7, 9))
    check(tmp_path, x, expected, ["cortex-m4"])
