"""Files with several bodies. Running this module writes them, which a release does once."""

from pathlib import Path

import pytest
import torch
from torch import nn

import tallow
from test.support import assert_close

BODIES = {"float": ["avx2", "base"], "int8": ["arm64", "base"]}


def waves(shape, step):
    return torch.sin(torch.arange(torch.Size(shape).numel()) * step).reshape(shape)


def case():
    model = nn.Sequential(nn.Conv2d(8, 32, 1), nn.ReLU(), nn.Flatten(), nn.Linear(128, 32)).eval()
    for index, weight in enumerate(model.parameters()):
        weight.data = waves(weight.shape, 0.7 + index) / 4
    return model, waves((1, 8, 2, 2), 0.3)


def path_of(name):
    return Path(__file__).with_name(f"version_2_{name}.tlw")


@pytest.mark.parametrize(("name", "body"), [(n, b) for n, all_ in BODIES.items() for b in all_])
def test_each_body_of_a_stored_file_runs(name, body, monkeypatch):
    model, x = case()
    monkeypatch.setenv("TALLOW_BODY", body)
    result = tallow.Executor(tallow.load(path_of(name)))(x)
    assert_close(result, model(x), 0.05 if name == "int8" else 1e-5)


if __name__ == "__main__":
    model, x = case()
    tallow.compile(model, (x,), strip=True).save(path_of("float"))
    tallow.compile(model, (x,), quantize="int8", calibration=[x]).save(path_of("int8"))
