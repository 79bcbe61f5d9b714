"""tallow.compare. Each fault is planted, so its place is known."""

import copy
import inspect
import math

import pytest
import torch
import torch.nn.functional as F
from torch import nn, randn

import tallow
from test.support import Function, assert_close


class Gate(nn.Module):
    def forward(self, x):
        y = x.cos()
        y = torch.erf(y)  # the fault
        return y * x


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(inplace=True))
        self.block = nn.Sequential(nn.Conv2d(8, 8, 1), Gate())
        self.head = nn.Linear(8, 4)

    def forward(self, x):
        logits = self.head(self.block(self.stem(x)).mean((2, 3)))
        return {"logits": logits, "best": logits.argmax(1)}


NET_MODULES = ["stem.0", "stem.1", "stem.2", "stem", "block.0", "block.1", "block", "head"]


def relative_error(actual, expected):
    return ((actual - expected).norm() / expected.norm()).item()


def wrong_pattern(pattern, replacement):
    passes = tallow.PatternPass()
    passes.register("wrong", pattern, replacement, (randn(4, 8),), approximate=True)
    return passes


@pytest.mark.parametrize("form", ["module", "exported", "decomposed"])
def test_a_sound_model(form):
    model, x = Net().eval(), randn(2, 3, 8, 8)
    if form != "module":
        model = torch.export.export(model, (x,))
    found = tallow.compare(model.run_decompositions() if form == "decomposed" else model, (x,))
    assert list(found.modules) == NET_MODULES
    assert list(found.outputs) == ["output['logits']", "output['best']"]
    assert max(*found.modules.values(), found.error) < 1e-5
    assert (found.first, found.harm, found.quantize_skip) == (None, {}, [])
    assert "The outputs agree" in str(found) and "block.1" in str(found)


def test_it_names_the_module_and_the_line():
    model, x = Net().eval(), randn(2, 3, 8, 8)
    found = tallow.compare(model, (x,), decompositions={torch.ops.aten.erf.default: torch.tanh})
    line = inspect.getsourcelines(Gate.forward)[1] + 2
    assert found.first[:3] == ("block.1", "aten.erf.default", f"test_compare.py:{line}")
    assert [name for name, error in found.modules.items() if error > 1e-4] == NET_MODULES[5:]
    before = model.block[0](model.stem(x))
    expected = relative_error(before.cos().tanh() * before, model.block[1](before))
    assert found.modules["block.1"] == pytest.approx(expected, rel=1e-3)
    assert "first part in block.1" in str(found)
    options = {"decompositions": {torch.ops.aten.erf.default: torch.tanh}, "tolerance": 0.5}
    assert tallow.compare(model, (x,), **options).first is None


def test_a_fault_between_modules_is_not_blamed_on_the_next():
    model = Function(lambda self, x: self.b(self.a(x).erf()), a=nn.Tanh(), b=nn.Linear(8, 8))
    passes = wrong_pattern(lambda x: x.erf(), lambda x: x.sin())
    assert tallow.compare(model, (randn(4, 8),), passes=passes).first[:2] == (
        "",
        "aten.erf.default",
    )


def test_a_fault_that_only_appears_when_modules_are_fused():
    model = nn.Sequential(nn.Linear(8, 8), nn.Tanh(), nn.Sigmoid(), nn.Linear(8, 8), nn.ELU())
    passes = wrong_pattern(lambda x: x.tanh().sigmoid(), lambda x: x.sigmoid())
    found = tallow.compare(model, (randn(4, 8) * 3,), passes=passes)
    assert found.error > 1e-3 and found.first.module == "2"


def test_what_export_misses():
    model = Function(lambda x: x.sin() + (0 if torch.compiler.is_exporting() else 1))
    found = tallow.compare(model, (randn(4),))
    assert found.error > 0.1 and found.first is None
    assert "torch.export did not capture" in str(found)


@pytest.mark.parametrize("is_exported", [False, True])
def test_state_and_inputs_stay_as_they_were(is_exported):
    def forward(self, x, scale):
        self.total.add_(x.mul_(scale))
        return self.layer(self.total)

    model, x = Function(forward, total=torch.ones(4), layer=nn.Linear(4, 2)), randn(4)
    before = copy.deepcopy((model.state_dict(), x))
    given = torch.export.export(model, (x, 2.0)) if is_exported else model
    found = tallow.compare(given, (x, 2.0))
    assert found.error < 1e-6 and found.modules["layer"] < 1e-6
    assert_close((model.state_dict(), x), before, 0)


def test_a_transformer_with_keywords_and_dynamic_shapes():
    layer = nn.TransformerEncoderLayer(16, 2, 32, batch_first=True).eval()
    found = tallow.compare(
        layer,
        (randn(2, 5, 16),),
        kwargs={"src_key_padding_mask": torch.arange(10).view(2, 5) % 5 > 3},
        dynamic_shapes=dict.fromkeys(["src", "src_key_padding_mask"], (None, torch.export.Dim.AUTO))
        | {"src": {1: torch.export.Dim.AUTO}},
    )
    assert {"self_attn", "norm1", "linear2"} < set(found.modules)
    assert found.first is None and found.error < 1e-5


def test_infinity_and_nan():
    x = torch.tensor([-1.0, 0.0, 2.0])
    assert tallow.compare(Function(torch.log), (x,)).error < 1e-6
    wrong = {torch.ops.aten.log.default: lambda y: y.abs().log2()}
    assert tallow.compare(Function(torch.log), (x,), decompositions=wrong).error == math.inf


def fragile_model(size):
    """The third layer's weights have large columns, which only ever meet zeros."""
    layers = [nn.Linear(64, 64) for _ in range(5)]
    with torch.no_grad():
        layers[1].weight[::32] = layers[1].bias[::32] = 0
        layers[2].weight[:, ::32] = size
    return nn.Sequential(
        *(
            part
            for layer in layers
            for part in (
                layer,
                nn.LayerNorm(64, bias=False) if layer is not layers[1] else nn.ReLU(),
            )
        )
    )


# With larger ones, the compiler would keep the layer in float by itself.
@pytest.mark.parametrize(("mode", "size"), [("int8-dynamic", 20), ("int4", 1.6), ("int8", 2.2)])
def test_it_finds_the_layer_that_quantizing_harms(mode, size):
    model, x = fragile_model(size), randn(16, 64)
    samples = [randn(16, 64) for _ in range(8)] if mode == "int8" else None
    found = tallow.compare(model, (x,), quantize=mode, calibration=samples and iter(samples))
    assert sorted(found.harm) == ["0", "2", "4", "6", "8"] and next(iter(found.harm)) == "4"
    assert found.quantize_skip == ["4"] and "quantize_skip=['4']" in str(found)
    if mode != "int4":
        assert found.first.module == "4"
    for skipped, claimed in (([], found.error), (["4"], found.error_with_skip)):
        program = tallow.compile(
            model, (x,), quantize=mode, calibration=samples, quantize_skip=skipped
        )
        assert relative_error(tallow.Executor(program)(x), model(x)) == pytest.approx(
            claimed, rel=1e-3
        )
    assert found.error_with_skip < found.error / 3


def test_even_harm_gives_no_advice_and_skipped_layers_are_not_ranked():
    model = nn.Sequential(*(nn.Linear(64, 64, bias=False) for _ in range(12)))
    found = tallow.compare(model, (randn(32, 64),), quantize="int8-dynamic", quantize_skip=["1*"])
    assert set(found.harm) == set("023456789")
    assert (found.quantize_skip, found.error_with_skip) == (["1*"], None)


def test_a_folded_batch_norm_stays_folded_in_int8():
    x = randn(4, 3, 8, 8)
    found = tallow.compare(Net().eval(), (x,), quantize="int8", calibration=[x], int8_io=True)
    assert list(found.modules) == NET_MODULES
    assert 0 < found.modules["stem.0"] == found.modules["stem"] < 0.05


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("model.pt2", {}, "torch.export.load"),
        (nn.ReLU(), {"tolerance": "tight"}, "tolerance is 'tight'"),
        (nn.ReLU(), {"quantise": "int4"}, "did you mean 'quantize'"),
        (nn.Linear(3, 3), {}, "PyTorch cannot export"),
        (Function(lambda x: F.linear(x, torch.linalg.eigh(x)[1])), {}, "linalg_eigh"),
    ],
)
def test_errors(model, options, message):
    with pytest.raises(tallow.Error, match=message):
        tallow.compare(model, (randn(2, 2),), **options)
