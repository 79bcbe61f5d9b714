"""The report's graph, weights and memory, against what the PyTorch model says."""

import re

import pytest
import torch
from torch import nn, randn
from torch.export import Dim

import tallow
from test.cli.samples import diamond
from test.commands import cli
from test.reports import operators_of
from test.support import ALL_ON_XNNPACK, Function


def bytes_of(*modules):
    return sum(4 * weight.numel() for module in modules for weight in module.parameters())


@pytest.mark.parametrize("options", [{"delegate": "none"}, ALL_ON_XNNPACK])
def test_the_graph_and_the_weights(options):
    model = diamond()
    report = tallow.compile(model, (randn(3, 8),), (({0: Dim("n")},),), **options).report()
    entries = operators_of(report)
    assert [entry["id"] for entry in entries] == list(range(6))
    names = [entry["module"] or entry["aten"] for entry in entries]
    assert {
        name: (sorted(names[index] for index in entry["reads"]), entry["shape"])
        for name, entry in zip(names, entries, strict=True)
    } == {
        "first": ([], [3, 32]),
        "left": (["first"], [3, 16]),
        "right": (["first"], [3, 48]),
        "aten.cumsum.default": (["left"], [3, 16]),
        "aten.cat.default": (["aten.cumsum.default", "right"], [3, 64]),
        "last": (["aten.cat.default"], [3, 5]),
    }
    assert report["weights"] == [
        {"module": name, "bytes": bytes_of(model.get_submodule(name))}
        for name in ("right", "left", "last", "first")
    ]


def test_a_stripped_file_keeps_its_graph():
    plain, stripped = (
        operators_of(tallow.compile(diamond(), (randn(3, 8),), strip=x, **ALL_ON_XNNPACK).report())
        for x in (False, True)
    )
    assert all(b.items() < a.items() for a, b in zip(plain, stripped, strict=True))


def test_shared_weights_count_once():
    layer = nn.Linear(16, 16)
    exported = torch.export.export(nn.Sequential(layer, nn.Tanh(), layer), (randn(2, 16),))
    weights = tallow.compile({"a": exported, "b": exported}).report()["weights"]
    assert [entry["bytes"] for entry in weights] == [bytes_of(layer)]


def test_a_fused_operator_names_all_its_layers():
    block = nn.Sequential(
        nn.Conv2d(8, 64, 1), nn.ReLU(), nn.Conv2d(64, 64, 3, 1, 1, groups=64), nn.Conv2d(64, 8, 1)
    )
    report = tallow.compile(nn.Sequential(block), (randn(1, 8, 64, 64),)).report()
    assert report["weights"] == [{"module": "0.{0,2,3}", "bytes": bytes_of(block)}]
    assert "Tallow's own kernel is faster" in operators_of(report)[1]["reason"]


def test_live_bytes():
    def forward(x):
        wide = x.repeat(4).cumsum(0).flip(0)
        return wide[wide > 0].cumsum(0).sum()

    report = tallow.compile(Function(forward), (randn(100),), delegate="none").report()
    live = [step["live_bytes"] for step in report["methods"][0]["instructions"]]
    assert live[:2] == [1600, 3200] and live[-1] is None


def test_the_text(tmp_path):
    tallow.compile(diamond(), (randn(3, 8),)).save(tmp_path / "model.tlw")
    text = cli("inspect", tmp_path / "model.tlw").stdout
    assert re.search(r"weights\n +6.3 kB +58%  right\n +2.1 kB +19%  left\n", text)
    assert re.search(r"1 x cum_sum: XNNPACK has no cum_sum\n +samples.py:\d+\n", text)
    assert re.search(r"arena: at most .* are in use at ", text)
