"""What Python and C++ say that a method takes and gives."""

import pytest
import torch
from torch.export import Dim

import tallow
from test.commands import build, output_of
from test.support import Function, export

PRINTER = """
#include <iostream>
#include "tallow/tallow.hpp"
int main(int, char** argv) {
  const tallow::Program program(argv[1]);
  for (const auto& list : {program.Inputs(), program.Outputs("forward")}) {
    for (const tallow::TensorInfo& info : list) {
      std::cout << info.name << ' ' << (info.type == tallow::Type::kInt64) << info.is_mutated;
      for (const int64_t size : info.shape) std::cout << ' ' << size;
      std::cout << '\\n';
    }
  }
}
"""


@pytest.fixture(scope="module")
def program():
    model = Function(lambda x, count: (x.argmax(1), count.add_(1) * 0.5))
    inputs = (torch.randn(2, 3), torch.tensor(0))
    return tallow.compile(export(model, inputs, ({0: Dim("rows")}, None)))


def test_python(program):
    assert program.inputs() + program.outputs("forward") == [
        ("inputs_0", "float32", (None, 3), 0, 0, False),
        ("inputs_1", "int64", (), 0, 0, True),
        ("output_0", "int64", (None,), 0, 0, False),
        ("output_1", "float32", (), 0, 0, False),
    ]
    with pytest.raises(tallow.Error, match="no method 'decode'"):
        program.inputs("decode")


def test_cpp(program, tmp_path):
    program.save(tmp_path / "model.tlw")
    (tmp_path / "main.cc").write_text(PRINTER)
    app = build(tmp_path / "app", tmp_path / "main.cc", "-ltallow")
    assert output_of(app, tmp_path / "model.tlw").splitlines() == [
        "inputs_0 00 -1 3",
        "inputs_1 11",
        "output_0 10 -1",
        "output_1 00",
    ]
