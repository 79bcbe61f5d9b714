import numpy as np
import pytest
import torch
from torch import randn
from torch.export import Dim

from test.cli.samples import Model
from test.commands import cli
from test.support import export


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    model, path = Model(), tmp_path_factory.mktemp("saved") / "model.pt2"
    torch.export.save(
        export(model, (randn(4, 3), torch.tensor(1)), ({0: Dim("n", max=9)}, None)), path
    )
    return model, path.read_bytes()


@pytest.fixture
def expected(saved, tmp_path, monkeypatch):
    """Works in a folder with model.pt2, model.tlw, x.npy and offset.npy. Gives PyTorch's answer."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model.pt2").write_bytes(saved[1])
    cli("compile", "model.pt2", "-o", "model.tlw")
    x = randn(5, 3)
    np.save("x.npy", x.numpy())
    np.save("offset.npy", np.int64(2))
    return saved[0](x, 2)
