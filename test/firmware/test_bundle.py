"""What `tallow bundle` writes, built for the host."""

import ctypes
import re

import numpy as np
import pytest
import torch
from torch import nn

import tallow
from test.commands import cli, cli_error, output_of
from test.firmware.support import bundle
from test.support import ALL_ON_XNNPACK, ROOT, Function, assert_close

STRICT = ["-Wall", "-Wextra", "-Werror"]


class Built:
    def __init__(self, folder, name="model"):
        sources = (folder / name).glob("*.cc")
        flags = ["-std=c++17", *STRICT, "-fPIC", "-shared", "-Wl,-z,defs"]
        output_of("g++", *flags, *sources, "-o", folder / "lib.so")
        self.library, self.name = ctypes.CDLL(folder / "lib.so"), name
        header = (folder / name / f"{name}.h").read_text()
        self.macros = {k: int(v) for k, v in re.findall(rf"{name.upper()}_(\w+) (\d+)\n", header)}
        self.arena = np.zeros(self.macros["ARENA_BYTES"] + 64, np.uint8)
        self.arena[-64:] = 0x5A

    def init(self, offset=0, missing=0):
        return self(
            "init", self.arena[offset:], ctypes.c_size_t(self.macros["ARENA_BYTES"] - missing)
        )

    def __call__(self, function, *arguments):
        arrays = [a.numpy() if isinstance(a, torch.Tensor) else a for a in arguments]
        pointers = [ctypes.c_void_p(a.ctypes.data) if hasattr(a, "ctypes") else a for a in arrays]
        result = self.library[f"{self.name}_{function}"](*pointers)
        assert (self.arena[-64:] == 0x5A).all()
        return result

    def error(self):
        function = self.library[f"{self.name}_error"]
        function.restype = ctypes.c_char_p
        return function().decode()


def shape_of(tensor):
    return np.array(tensor.shape, np.int32)


def small(folder, name="model", **options):
    model, x = nn.Linear(4, 3).eval(), torch.randn(2, 4)
    bundle(folder, torch.export.export(model, (x,)), name, **options)
    return x, model(x).detach()


def test_wrong_calls_get_errors(tmp_path):
    x, expected = small(tmp_path)
    built, y = Built(tmp_path), torch.zeros(2, 3)
    assert built("run", x, y) == 7 and "model_init" in built.error()
    assert built.init(missing=1) == 6 and "fix:" in built.error()
    assert built("run", x, y) == 7
    assert built.init(offset=4) == 7 and "aligned" in built.error()
    assert built.init() == 0 and built("run", None, y) == 7
    assert built("run", x, None) == built("run", x, y) == 0
    assert_close(y, expected)


def test_damaged_weights_fail_at_init(tmp_path):
    small(tmp_path)
    source = tmp_path / "model/model_model.cc"
    head, numbers, tail = re.split(
        "[{}]", source.read_text().replace('"C" {', '"C" <%', 1), maxsplit=2
    )
    data = bytearray(map(int, numbers.split(",")[:-1]))
    data[int.from_bytes(data[72:80], "little")] ^= 1
    source.write_text(f"{head}{{{','.join(map(str, data))}}}{tail}")
    built = Built(tmp_path)
    assert built.init() == 3 and "checksum of the model's weights" in built.error()


def test_a_seed_and_inputs_that_share_memory(tmp_path):
    model = Function(lambda x, y: x.add_(y) + torch.rand(4))
    bundle(tmp_path, torch.export.export(model, (torch.zeros(4), torch.zeros(4))), "model")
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


def test_methods_share_state_but_keep_nothing_in_the_arena(tmp_path):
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
    bundle(tmp_path, {name: torch.export.export(Total(n), (x,)) for name, n in steps.items()})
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
    small(tmp_path)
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
