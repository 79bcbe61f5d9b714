"""What `tallow bundle` writes, built for the host."""

import ctypes
import re

import numpy as np
import pytest
import torch
from torch import nn

import tallow
from test.commands import cli, cli_error, output_of
from test.firmware.support import STRICT, Built, bundle, int8_bundle
from test.support import ALL_ON_XNNPACK, ROOT, Function, assert_close

KINDS = pytest.mark.parametrize("flags", [[], ["--updatable"]], ids=["direct", "updatable"])


def shape_of(tensor):
    return np.array(tensor.shape, np.int32)


def small(folder, name="model", **options):
    model, x = nn.Linear(4, 3).eval(), torch.randn(2, 4)
    bundle(folder, torch.export.export(model, (x,)), name, **options)
    return x, model(x).detach()


@KINDS
def test_wrong_calls_get_errors(flags, tmp_path):
    x, expected = small(tmp_path, flags=flags)
    built, y = Built(tmp_path), torch.zeros(2, 3)
    assert built("run", x, y) == 7 and "model_init" in built.error()
    assert built.init(missing=1) == 6 and "fix:" in built.error()
    assert built("run", x, y) == 7
    assert built.init(offset=4) == 7 and "aligned" in built.error()
    assert built.init() == 0 and built("run", None, y) == 7
    assert built("run", x, None) == built("run", x, y) == 0
    assert_close(y, expected)


@KINDS
def test_damaged_weights_fail_at_init(flags, tmp_path):
    small(tmp_path, flags=flags)
    source = tmp_path / "model/model_model.cc"
    head, numbers, tail = re.split(
        "[{}]", source.read_text().replace('"C" {', '"C" <%', 1), maxsplit=2
    )
    data = bytearray(map(int, numbers.split(",")[:-1]))
    data[int.from_bytes(data[72:80], "little") if flags else 50] ^= 1
    source.write_text(f"{head}{{{','.join(map(str, data))}}}{tail}")
    built = Built(tmp_path)
    assert built.init() == 3 and "checksum of the model's weights" in built.error()


@KINDS
def test_a_seed_and_inputs_that_share_memory(flags, tmp_path):
    model = Function(lambda x, y: x.add_(y) + torch.rand(4))
    bundle(tmp_path, torch.export.export(model, (torch.zeros(4), torch.zeros(4))), flags=flags)
    built, x, y, draws = Built(tmp_path), torch.zeros(4), torch.zeros(4), torch.zeros(3, 4)
    assert built.init() == 0
    for seed, result in zip((1, 2, 1), draws, strict=True):
        built("seed", ctypes.c_uint64(seed))
        assert built("run", x, y, result) == 0
    assert torch.equal(draws[0], draws[2]) and not torch.equal(draws[0], draws[1])
    assert built("run", x, x, y) == 7 and "share memory" in built.error()


def test_sizes_that_vary(tmp_path):
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)

        def forward(self, x):
            y = self.layer(x)[0, :, 0]
            return y.sort().values, y[y > y.mean()].sort().values

    model, tokens = Model().eval(), torch.export.Dim("tokens", min=2, max=40)
    bundle(
        tmp_path, torch.export.export(model, (torch.randn(1, 5, 8),), dynamic_shapes=[{1: tokens}])
    )
    built = Built(tmp_path)
    assert built.init() == 0
    assert built.macros["OUTPUT_0_COUNT"] == built.macros["OUTPUT_1_COUNT"] == 40
    outputs, shapes = torch.zeros(2, 40), np.zeros((2, 1), np.int32)
    places = [outputs[0], shapes[0], outputs[1], shapes[1]]
    for count in (3, 40, 2):
        x = torch.randn(1, count, 8)
        assert built("run", x, shape_of(x), *places) == 0, built.error()
        for output, (size,), expected in zip(outputs, shapes, model(x), strict=True):
            assert_close(output[:size], expected.detach())
    x = torch.randn(1, 41, 8)
    assert built("run", x, shape_of(x), *places) == 9 and "outside its range" in built.error()
    assert built("run", x, None, *places) == 9


@KINDS
def test_methods_share_state_but_keep_nothing_in_the_arena(flags, tmp_path):
    class Total(nn.Module):
        def __init__(self, step):
            super().__init__()
            self.step = step
            self.register_buffer("total", torch.ones(3))

        def forward(self, x):
            self.total.add_(self.step * x)
            return self.total.exp()

    x, y = torch.randn(3), torch.zeros(3)
    steps = {"forward": 1, "take back": -2}
    bundle(
        tmp_path,
        {name: torch.export.export(Total(n), (x,)) for name, n in steps.items()},
        flags=flags,
    )
    built = Built(tmp_path)
    assert built.init() == 0
    for method, total in (
        ("run", 1 + x),
        ("run_take_back", 1 - x),
        ("reset", None),
        ("run", 1 + x),
    ):
        built.arena[:-64] = 0xFF
        code = built(method, x, y)
        if total is not None:
            assert code == 0
            assert_close(y, total.exp())


@pytest.mark.parametrize("quantize", ["int8-dynamic", "int4", "bf16"])
def test_weight_modes(quantize, tmp_path):
    model, x = nn.Sequential(nn.Linear(40, 9), nn.SiLU()).eval(), torch.randn(2, 40)
    program = bundle(tmp_path, torch.export.export(model, (x,)), quantize=quantize)
    built, y = Built(tmp_path), torch.zeros(2, 9)
    assert built.init() == built("run", x, y) == 0
    assert_close(y, tallow.Executor(program)(x))
    assert_close(y, model(x).detach(), 0.2)


TWO_MODELS = """
#include <stdio.h>
#include "first.h"
#include "second.h"
static _Alignas(8) char arena[FIRST_ARENA_BYTES + SECOND_ARENA_BYTES];
int main(void) {
  const float x[] = {0.5f};
  const int32_t n[] = {7};
  float y[1];
  int32_t m[1];
  if (first_init(arena, sizeof arena) || second_init(arena, sizeof arena)) return 1;
  if (first_run(x, y) || second_run(n, m)) return 2;
  printf("%g %d", y[0], m[0]);
}
"""


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_two_bundles_link_into_one_program(compiler, tmp_path):
    square = Function(lambda x: x * x)
    bundle(tmp_path, torch.export.export(square, (torch.ones(1),)), "first")
    bundle(tmp_path, torch.export.export(square, (torch.ones(1, dtype=torch.int32),)), "second")
    (tmp_path / "main.c").write_text(TWO_MODELS)
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.16)\nproject(two C CXX)\n"
        "add_subdirectory(first)\nadd_subdirectory(second)\n"
        "add_executable(two main.c)\ntarget_link_libraries(two first second)\n"
    )
    options = [f"-DCMAKE_CXX_COMPILER={compiler}", f"-DCMAKE_CXX_FLAGS={' '.join(STRICT)}"]
    output_of("cmake", "-S", tmp_path, "-B", tmp_path / "build", *options)
    output_of("cmake", "--build", tmp_path / "build")
    assert output_of(tmp_path / "build/two") == "0.25 49"


def test_only_what_the_model_uses_is_written(tmp_path):
    small(tmp_path, flags=["--updatable"])
    text = (tmp_path / "model/model.cc").read_text()
    assert '"linear"' in text and '"softmax"' not in text and '"quantized_linear"' not in text
    assert "Apache" in (tmp_path / "model/THIRD_PARTY_LICENSES.txt").read_text()


def test_names_from_the_model_cannot_become_code(tmp_path):
    exported = torch.export.export(Function(torch.neg), (torch.ones(1),))
    tallow.compile({'*/ #error "x"': exported}, delegate="none").save(tmp_path / "3 é.tlw")
    cli("bundle", tmp_path / "3 é.tlw", "-o", tmp_path / "model_3___")
    assert Built(tmp_path, "model_3___").library.model_3____run_____error__x_


def test_a_bundle_keeps_only_the_base_body(tmp_path):
    # With nothing to fuse, both need the same kernels.
    model, x = nn.Linear(32, 32), torch.randn(2, 32)
    sizes = []
    for name, options in {"aa": ALL_ON_XNNPACK, "bb": {"delegate": "none"}}.items():
        tallow.compile(model, (x,), **options).save(tmp_path / f"{name}.tlw")
        cli("bundle", tmp_path / f"{name}.tlw", "-o", tmp_path / name)
        sizes.append(sum(file.stat().st_size for file in (tmp_path / name).glob("*.cc")))
    assert sizes[0] < 1.05 * sizes[1]
    built, y = Built(tmp_path, "aa"), torch.zeros(2, 32)
    assert built.init() == built("run", x, y) == 0
    assert_close(y, model(x))


def test_refusals(tmp_path):
    model, x, path, folder = (
        nn.Linear(4, 3),
        torch.randn(2, 4),
        tmp_path / "m.tlw",
        tmp_path / "out",
    )
    path.write_bytes((ROOT / "test/formats/version_1_xnnpack.tlw").read_bytes())
    assert "--delegate none" in cli_error("bundle", path, "-o", folder)
    tallow.compile(model, (x,), [{0: torch.export.Dim("n")}], delegate="none").save(path)
    assert "max for every Dim" in cli_error("bundle", path, "-o", folder)
    exported = torch.export.export(model, (x,))
    tallow.compile({"a-b": exported, "A_b": exported}, delegate="none").save(path)
    assert "two methods" in cli_error("bundle", path, "-o", folder)
    tallow.compile(exported, delegate="none").save(path)
    assert "--name" in cli_error("bundle", path, "-o", folder, "--name", "a-b")
    assert not folder.exists()

    cli("bundle", path, "-o", folder)
    cli("bundle", path, "-o", folder)
    (folder / "CMakeLists.txt").write_text("project(mine)\n")
    assert "in the way" in cli_error("bundle", path, "-o", folder)
    assert (folder / "CMakeLists.txt").read_text() == "project(mine)\n"


def test_a_budget(tmp_path):
    small(tmp_path)
    command = ["bundle", tmp_path / "model.tlw", "-o", tmp_path / "out"]
    printed = cli(*command, "--max-flash", "64KiB", "--max-ram", "4KB").stdout
    flash, ram = map(int, re.findall(r"(?:flash|RAM) +(\d+) bytes", printed))
    cli(*command, "--max-flash", flash, "--max-ram", ram)
    command[-1] = tmp_path / "none"
    assert f"{flash} bytes of flash" in cli_error(*command, "--max-flash", flash - 1)
    assert f"{ram} bytes of RAM" in cli_error(*command, "--max-ram", ram - 1)
    assert not command[-1].exists()


def stack():
    layers = [nn.Conv2d(3, 24, 3, padding=1), nn.ReLU(), nn.Conv2d(24, 24, 3, padding=1, groups=24)]
    return nn.Sequential(*layers, nn.ReLU(), nn.Conv2d(24, 4, 3, 4))


def test_inputs_and_outputs_in_the_arena(tmp_path):
    x, expected = int8_bundle(tmp_path, stack(), (1, 3, 40, 40))
    built = Built(tmp_path)
    for function in (built.library.model_input_0, built.library.model_output_0):
        function.restype = ctypes.c_void_p
    assert built.init() == 0 and built.library.model_input_0() is None
    assert built("invoke") == 7 and "ARENA_WITH_IO_BYTES" in built.error()
    size = built.macros["ARENA_WITH_IO_BYTES"]
    assert size < 40 * 40 * 24 / 2  # of one tensor between the layers
    built.arena = np.full(size + 64, 0x5A, np.uint8)
    assert built("init", built.arena, ctypes.c_size_t(size)) == 0
    ctypes.memmove(built.library.model_input_0(), x.ctypes.data, x.nbytes)
    assert built("invoke") == 0
    assert ctypes.string_at(built.library.model_output_0(), expected.nbytes) == expected.tobytes()


@KINDS
def test_the_time_of_each_layer(flags, tmp_path):
    x, expected = int8_bundle(tmp_path, stack(), (1, 3, 40, 40), flags=flags)
    built, times, reports = Built(tmp_path, flags=["-DTALLOW_PROFILE"]), [2**32 - 5], []

    @ctypes.CFUNCTYPE(ctypes.c_uint32)
    def clock():
        times.append((times[-1] + 3) % 2**32)
        return times[-1]

    @ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.c_uint32)
    def report(layer, ticks):
        reports.append((layer.decode().split()[0], ticks))

    assert built.init() == 0
    built("profile", clock, report)
    assert built("run", x, expected) == 0
    assert [name for name, _ in reports].count("quantized_convolution") == 3
    assert all(ticks > 0 for _, ticks in reports)
    assert sum(ticks for _, ticks in reports) == 3 * ((len(times) - 1) // 2)
    built("profile", None, None)
    reports.clear()
    assert built("run", x, expected) == 0 and not reports


def test_nan_cannot_be_quantized(tmp_path):
    x, _ = small(tmp_path, quantize="int8", calibration=list(torch.randn(8, 2, 4)))
    built, y = Built(tmp_path), torch.ones(2, 3)
    x[1, 2] = torch.nan
    assert built.init() == 0 and built("run", x, y) == 11 and "NaN" in built.error()
    assert (y == 1).all()
