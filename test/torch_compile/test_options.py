"""The backend's options, and what it falls back to."""

import warnings

import pytest
import torch
import torch.nn.functional as functional
from torch import nn, randn
from torch._dynamo.exc import BackendCompilerFailed

import tallow
from tallow import _native
from test.torch_compile.support import agree, compiled, in_pytorch, twice


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"treads": 2}, "did you mean 'threads'"),
        ({"device": "npu"}, "no device 'npu'"),
        ({"threads": 0}, "threads is 0"),
        ({"fallback": "egaer"}, "did you mean 'eager'"),
        ({"freeze": "no"}, "freeze is 'no'"),
        ({"schedule": "fastest"}, "no schedule 'fastest'"),
        ({"disabled_ops": ["aten.sine"]}, "none of PyTorch's operators"),
        ({"disabled_ops": ["aten.linear"]}, "aten.addmm for linear"),
        ({"passes": [print]}, "PatternPass"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(BackendCompilerFailed, match=message):
        torch.compile(lambda x: x + 1, backend="tallow", options=options)(randn(2))


def test_options_belong_to_one_compile():
    def model(x):
        return x.sin().cos()

    x = randn(3)
    both = (
        compiled(model, disabled_ops=["aten.sin"]),
        compiled(model, disabled_ops=[torch.ops.aten.cos.default]),
    )
    for fast, kept in [*zip(both, ("sin", "cos"), strict=True)] * 2:
        agree(fast, model, x)
        assert in_pytorch(fast, x) & {"sin", "cos"} == {kept}


@pytest.mark.parametrize(
    "table",
    [
        {torch.ops.tallow_test.twice.default: lambda x: x + x},
        {"tallow_test.twice": lambda x: x + x},
    ],
)
def test_a_users_decomposition(activity, table):
    def model(x):
        return twice(x.sin()).cos()

    agree(compiled(model, decompositions=table), model, randn(3))
    assert activity.take("runs") == 1


def test_a_list_of_decompositions_means_pytorchs_own(activity):
    agree(
        compiled(functional.silu, decompositions=["aten.silu"], disabled_ops="aten.sigmoid"),
        functional.silu,
        randn(3),
    )
    with pytest.raises(
        BackendCompilerFailed, match=r"no decomposition for aten\.convolution_backward"
    ):
        compiled(torch.sin, decompositions=["aten.convolution_backward"])(randn(3))


def test_specialize_makes_static_programs_up_to_its_limit(activity):
    model = nn.Linear(4, 3)
    fast = compiled(model, dynamic=True, specialize=2)
    for rows in (2, 5, 2, 6, 7, 5):
        agree(fast, model, randn(rows, 4))
    shapes = [p.report()["methods"][0]["outputs"][0]["shape"][0] for p in activity.programs]
    assert [size if isinstance(size, int) else None for size in shapes] == [2, 5, 2, None, None, 5]
    assert activity.take("compiles") == 3


@pytest.fixture(params=["no operator fits", "the compiler fails"])
def hopeless(request, monkeypatch):
    """An input for which Tallow cannot compile, and the reason."""
    if request.param == "no operator fits":
        return randn(3, dtype=torch.complex128), "complex128"
    call = _native.call_compiler

    def fail(function, text, *rest):
        internal = tallow.Error("it broke", 16)
        return (internal, {}) if b'"output":' in text else call(function, text, *rest)

    monkeypatch.setattr(_native, "call_compiler", fail)
    return randn(3), "it broke"


@pytest.mark.parametrize("way", ["eager", "inductor", None])
def test_fallback_warns_once(hopeless, way, monkeypatch):
    x, reason = hopeless
    used = []
    monkeypatch.setattr(
        torch._TorchCompileInductorWrapper,
        "__call__",
        lambda _, graph, inputs, **__: used.append(1) or graph,
    )

    def model(x):
        return (x * x).sin()

    fast = torch.compile(model, backend="tallow", options={"fallback": way} if way else None)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for value in (x, x, x[:2].clone()):
            agree(fast, model, value)
    (message,) = (str(w.message) for w in caught if "Tallow" in str(w.message))
    assert reason in message and bool(used) == (way != "eager")


@pytest.mark.full
def test_fallback_to_the_real_inductor(hopeless):
    with pytest.warns(UserWarning, match="to Inductor"):
        agree(compiled(torch.sin, fallback="inductor"), torch.sin, hopeless[0])


def test_fallback_can_be_an_error(hopeless):
    x, reason = hopeless
    with pytest.raises((tallow.Error, BackendCompilerFailed), match=reason):
        compiled(lambda x: x * x)(x)
