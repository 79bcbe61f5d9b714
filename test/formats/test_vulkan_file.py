"""A file with a body for the GPU. Running this module writes it, which a release does once."""

from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.export import Dim

import tallow
from test.formats.test_version_2_files import waves
from test.support import Function, assert_close
from test.vulkan import lavapipe

PATH = Path(__file__).with_name("version_3_vulkan.tlw")


def model():
    def forward(m, x):
        rows = m.norm(F.max_pool2d(m.convolution(x).relu(), 2).flatten(2).mT)[:, None]
        return m.total.add_(m.head(F.scaled_dot_product_attention(rows, rows, rows).mean(2))) * 2

    layers = {"convolution": nn.Conv2d(3, 8, 3), "norm": nn.LayerNorm(8), "head": nn.Linear(8, 4)}
    made = Function(forward, **layers, total=torch.zeros(1, 1, 4))
    for i, weight in enumerate(made.parameters()):
        weight.data = waves(weight.shape, 0.7 + i / 9) / 2
    return made.eval()


@pytest.mark.parametrize("device", ["cpu", "gpu"])
@torch.no_grad()
def test_a_stored_file_runs_on_each_device(device, vulkan_findings, monkeypatch):
    monkeypatch.setenv("TALLOW_VULKAN_DEVICE", lavapipe.NAME)
    executor, reference = tallow.Executor(tallow.load(PATH), device=device), model()
    for height in (6, 13):
        x = waves((1, 3, height, 8), 0.3)
        assert_close(executor(x), reference(x))
    assert (executor.device.kind, vulkan_findings()) == (device, "")


if __name__ == "__main__":
    example, shapes = (waves((1, 3, 8, 8), 0.3),), (({2: Dim.AUTO},),)
    exported = torch.export.export(model(), example, dynamic_shapes=shapes)
    tallow.compile(exported, delegate="vulkan", strip=True).save(PATH)
