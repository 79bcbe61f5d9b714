import json

import pytest
import torch
import torch.nn.functional as functional
from torch import nn, randn
from torch.fx.experimental.proxy_tensor import make_fx

import tallow
from test.commands import cli
from test.support import Function, assert_close, export
from test.torch_compile.support import agree, compiled, in_pytorch, twice

EXAMPLE = (randn(3, 4),)


def pass_of(*rewrites, **options):
    passes = tallow.PatternPass()
    for name, pattern, replacement, *examples in rewrites:
        passes.register(name, pattern, replacement, examples or EXAMPLE, **options)
    return passes


def visible():
    """Its replacement gives other numbers, so that a test sees whether it ran."""
    return pass_of(
        ("swap", lambda x, y: (x + y).sin(), lambda x, y: (x - y).cos(), randn(3), randn(3)),
        ("unused", torch.erf, torch.tanh),
        approximate=True,
    )


def before(x, y):
    z = x * 2
    z += y
    return (z.sin() + x).sin()


def after(x, y):
    return ((x * 2 - y).cos() - x).cos()


def test_in_compile_with_dynamic_shapes(tmp_path):
    rows = {0: torch.export.Dim("rows")}
    exported = export(Function(before), (randn(2, 5), randn(2, 5)), (rows, rows))
    original = exported.graph_module.code
    program = tallow.compile(exported, passes=visible())
    x, y = randn(7, 5), randn(7, 5)
    assert_close(tallow.Executor(program)(x, y), after(x, y))
    assert program.report()["patterns"] == {"swap": 2, "unused": 0}
    assert exported.graph_module.code == original
    program.save(tmp_path / "model.tlw")
    assert (
        json.loads(cli("inspect", tmp_path / "model.tlw", "--json").stdout)["patterns"]["swap"] == 2
    )


@pytest.mark.parametrize("dynamic", [False, True])
def test_in_the_backend(dynamic):
    agree(compiled(before, dynamic, passes=[visible()]), after, randn(2, 5), randn(2, 5))


def test_in_compile_forward(tmp_path):
    inputs = randn(2, 5), randn(2, 5)
    for passes, expected in ((None, before), (visible(), after)):
        agree(tallow.compile_forward(before, cache_dir=tmp_path, passes=passes), expected, *inputs)


GRAPHS = {
    "exported": lambda m, inputs: torch.export.export(m, inputs).module(),
    "core aten": lambda m, inputs: torch.export.export(m, inputs).run_decompositions().module(),
    "make_fx": lambda m, inputs: make_fx(m)(*inputs),
    "symbolic": lambda m, inputs: torch.fx.symbolic_trace(m),
}


class Gated(nn.Module):
    def forward(self, x, w):
        return functional.silu(functional.linear(x, w)) + 1


@pytest.mark.parametrize("kind", GRAPHS)
def test_on_a_graph_module(kind):
    inputs = randn(5, 6), randn(2, 6)
    module = GRAPHS[kind](Gated(), inputs)
    passes = pass_of(
        (
            "gate",
            lambda x, w: functional.silu(functional.linear(x, w)),
            lambda x, w: x @ w.t(),
            *EXAMPLE * 2,
        ),
        approximate=True,
    )
    assert passes(module) == {"gate": 1}
    assert_close(module(*inputs), inputs[0] @ inputs[1].t() + 1)


def test_patterns_get_the_models_decompositions():
    options = {
        "decompositions": {torch.ops.aten.silu.default: lambda x: x * x.sigmoid()},
        "passes": pass_of(("silu", functional.silu, torch.relu), approximate=True),
    }
    model, x = Function(lambda x: x * x.sigmoid() + functional.silu(x + 1)), randn(6)
    expected = x.relu() + (x + 1).relu()
    assert_close(tallow.Executor(tallow.compile(model, (x,), **options))(x), expected)
    assert_close(compiled(model, **options)(x), expected)


def test_numbers_must_match_unless_they_are_arguments():
    model, x = Function(lambda x: (x * 2).sin() + (x * 3).sin()), randn(4)
    fixed = ("two", lambda x: (x * 2).sin(), lambda x: (x + x).sin())
    assert tallow.compile(model, (x,), passes=pass_of(fixed)).report()["patterns"] == {"two": 1}
    free = (
        "any",
        lambda x, k: (x * k).sin(),
        lambda x, k: (x * k - torch.pi / 2).cos(),
        randn(3),
        1.5,
    )
    program = tallow.compile(model, (x,), passes=pass_of(free))
    assert program.report()["patterns"] == {"any": 2}
    assert_close(tallow.Executor(program)(x), model(x))


def test_a_replacement_may_call_a_custom_operator():
    passes, x = pass_of(("twice", lambda x: x + x, twice)), randn(4)
    model = Function(lambda x: (x + x).sin() + x)
    fast = compiled(model, passes=passes)
    agree(fast, model, x)
    assert "tallow_test::twice" in in_pytorch(fast, x)
    with pytest.raises(tallow.Error, match=r"tallow_test\.twice"):  # it has no plugin
        tallow.compile(model, (x,), passes=passes)


def test_a_replacement_that_would_change_the_shape_is_not_applied():
    passes = pass_of(("sum", lambda x: x.sum(0), lambda x: x[0] + x[1] + x[2:3].reshape(4)))
    model, x = Function(lambda x: x.sum(0)), randn(3, 5)
    assert tallow.compile(model, (x,), passes=passes).report()["patterns"] == {"sum": 0}


def test_they_apply_until_none_matches():
    passes = pass_of(
        ("cancel", lambda x: x.neg().neg(), torch.clone),
        ("fold", lambda x: x.abs().relu(), torch.abs),
    )
    module = make_fx(lambda x: x.abs().relu().relu().relu().relu())(randn(3))
    assert passes(module) == {"cancel": 0, "fold": 4}


@pytest.mark.parametrize(
    ("rewrites", "names"),
    [
        (
            [
                ("there", lambda x: x + x, lambda x: x * 2),
                ("back", lambda x: x * 2, lambda x: x + x),
            ],
            "back, there",
        ),
        ([("grow", lambda x: x + x, lambda x: (x + x) * 1)], "grow"),
    ],
)
def test_a_set_that_never_settles_is_named(rewrites, names):
    passes = pass_of(*rewrites, ("once", torch.sin, lambda x: (x - torch.pi / 2).cos()))
    with pytest.raises(tallow.Error, match=f"never settle: {names}\n"):
        tallow.compile(Function(lambda x: (x + x).sin()), (randn(3),), passes=passes)


def test_repeats_and_logging(logged):
    passes = pass_of(
        ("first", lambda x: x + x, lambda x: x * 2),
        ("second", lambda y: y + y, lambda y: 2 * y),
    )
    assert "aten.add.Tensor" in logged[0] and "aten.mul.Tensor" in logged[0]
    assert "'second' is skipped, as it is the same as 'first'" in logged[-1]
    assert passes(make_fx(lambda x: x + x)(randn(2))) == {"first": 1}
    with pytest.raises(tallow.Error, match="a name that no other"):
        passes.register("first", torch.sin, torch.sin, EXAMPLE)


@pytest.mark.parametrize(
    ("pattern", "replacement", "message"),
    [
        (functional.gelu, lambda x: functional.gelu(x, approximate="tanh"), "approximate=True"),
        (torch.sin, lambda x: x.sin().double(), "other types or shapes"),
        (torch.relu, torch.relu_, "writes to one of its inputs"),
        (lambda x: x, torch.clone, "no operator"),
        (lambda x: x + 1, lambda x: x + torch.tensor([1.0]), "holds a tensor"),
        (lambda x, y: x + y, torch.add, "cannot be run"),
    ],
)
def test_refusals(pattern, replacement, message):
    with pytest.raises(tallow.Error, match=message):
        tallow.PatternPass().register("bad", pattern, replacement, EXAMPLE)


def test_a_file_cannot_be_rewritten(tmp_path):
    torch.export.save(export(Function(torch.sin), EXAMPLE), tmp_path / "model.pt2")
    with pytest.raises(tallow.Error, match="passes cannot be applied to a file"):
        tallow.compile(tmp_path / "model.pt2", passes=visible())
