"""Each operator's case, as a bundle on the host."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.utils import _pytree as pytree

import tallow
from test.commands import cli
from test.firmware.support import Built
from test.python.test_operators import CASES
from test.support import Function, clone, compile_way, export

pytestmark = pytest.mark.full


def bytes_of(value):
    tensor = torch.as_tensor(value).detach().resolve_conj().contiguous()
    return tensor.reshape(-1).view(torch.uint8).numpy().copy()


@pytest.mark.parametrize("name", CASES)
def test_it_gives_the_portable_kernels_result(name, tmp_path):
    model, example = CASES[name]()
    model = model.eval() if isinstance(model, nn.Module) else Function(model)
    program = compile_way(export(model, example), "plain and portable")
    program.save(tmp_path / "model.tlw")
    try:
        kind = cli("bundle", tmp_path / "model.tlw", "-o", tmp_path / "model").stdout
    except AssertionError as error:
        assert "without an upper bound" in str(error)
        return
    built = Built(tmp_path)
    assert built.init() == 0
    if "straight calls" not in kind:
        return
    expected = pytree.tree_leaves(tallow.Executor(program, seed=0)(*clone(example)))
    expected = [torch.as_tensor(x) for x in expected if x is not None]
    inputs = [bytes_of(x) for x in pytree.tree_leaves(example) if isinstance(x, torch.Tensor)]
    outputs = [np.zeros_like(bytes_of(x)) for x in expected]
    assert built("run", *inputs, *outputs) == 0, built.error()
    tolerance = 1e-5 if "FftPass" in (tmp_path / "model/model.cc").read_text() else 0
    for own, wanted in zip(outputs, expected, strict=True):
        if wanted.numel() > 0:
            found = torch.from_numpy(own).view(wanted.dtype).reshape(wanted.shape)
            torch.testing.assert_close(
                found, wanted, rtol=tolerance, atol=tolerance, equal_nan=True
            )
