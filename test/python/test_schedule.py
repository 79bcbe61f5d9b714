"""The order of operators changes the arena, and never the results."""

import copy

import pytest
import torch
from torch import randn

import tallow
from test.commands import cli
from test.reports import kernels
from test.support import Function, assert_close, export

NAMES = ("dfs", "bfs", "rdfs", "stable-rdfs", "memory")


def arena(program):
    return program.report()["methods"][0]["max_arena_bytes"]


def test_each_order(tmp_path):
    def model(x):
        a = x.sin()
        b = x.cos()
        c = b.exp()
        d = a.tanh()
        e = x.erf()
        return (e + c) * d

    torch.export.save(export(Function(model), (randn(8),)), tmp_path / "model.pt2")
    expected = {
        "dfs": "sin tanh cos exp erf add multiply",
        "bfs": "sin cos erf tanh exp add multiply",
        "rdfs": "erf cos exp add sin tanh multiply",
        "stable-rdfs": "sin cos exp tanh erf add multiply",
    }
    for name, order in expected.items():
        flags = ["--schedule", name, "--delegate", "none"]
        cli("compile", "model.pt2", "-o", "m.tlw", *flags, cwd=tmp_path)
        assert kernels(tallow.load(tmp_path / "m.tlw").report()) == order.split()
    with pytest.raises(tallow.Error, match=r"(?s)no schedule 'best'.*stable-rdfs"):
        tallow.compile(tmp_path / "model.pt2", schedule="best")


def wide(module, x):
    spread = [(x + i).repeat(16, 1) for i in range(5)]
    return sum(part.amax(0) for part in spread)


def stateful(module, x):
    old = module.total * 2
    module.total.add_(x.sum(0))
    picked = x[x > 0].repeat(8).cumsum(0)
    chosen = torch.cond(x.sum() > 0, lambda y: y.sin() + y.cos().exp(), lambda y: y * 2, (x,))
    return old + module.total, picked, chosen


@pytest.mark.parametrize("function", [wide, stateful])
@pytest.mark.parametrize("delegate", ["none", "xnnpack"])
def test_all_agree_and_memory_is_smallest(function, delegate):
    model, x = Function(function, total=randn(32)), randn(4, 32)
    exported = export(copy.deepcopy(model), (x,))
    programs = {name: tallow.compile(exported, schedule=name, delegate=delegate) for name in NAMES}
    results = [tallow.Executor(program)(x) for program in programs.values()]
    assert_close(results[0], model(x))
    for result in results[1:]:
        torch.testing.assert_close(result, results[0], rtol=0, atol=0)
    assert arena(programs["memory"]) == arena(tallow.compile(exported, delegate=delegate))
    assert arena(programs["memory"]) <= min(map(arena, programs.values()))
    if function is wide and delegate == "none":
        assert 3 * arena(programs["memory"]) < arena(programs["stable-rdfs"])
