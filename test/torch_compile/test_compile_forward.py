import copy
import functools
import types

import pytest
import torch
from torch import nn, randn

import tallow
from test.commands import finish, start_python
from test.support import Function, assert_close
from test.torch_compile.support import agree, small_cnn, twice

SETTINGS = types.SimpleNamespace(shift=1.0)


class Scaled(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer, self.scale, self.steps = nn.Linear(4, 3), 2.0, [torch.sin]

    def forward(self, x, extra=None, *, negate=False):
        y = functools.reduce(lambda y, step: step(y), self.steps, self.layer(x)) * self.scale
        y = y + SETTINGS.shift + (0 if extra is None else extra["add"])
        return {"y": -y if negate else y, "rows": [y[0]]}

    def other(self, x):
        return self.layer(x).relu()


def test_it_takes_a_module_a_method_or_a_function(activity):
    model, x = Scaled(), randn(2, 4)
    for plain in (
        model,
        model.other,
        lambda x: model.other(x) + x[:, :3],
        functools.partial(model, negate=True),
        torch.sin,
    ):
        fast = tallow.compile_forward(plain)
        assert activity.take("compiles") == 0
        for _ in range(2):
            agree(fast, plain, x)
        assert (activity.take("compiles"), activity.take("runs")) == (1, 2)


def test_arguments_that_are_nested_repeated_or_no_tensors():
    model, x = Scaled(), randn(2, 4)
    fast = tallow.compile_forward(model)
    for negate in (False, True, False):
        extra = {"add": randn(3)}
        assert_close(fast(x, extra, negate=negate), model(x, extra, negate=negate))
    subtract = tallow.compile_forward(torch.sub)
    for y in (x, x + 1):
        assert_close(subtract(x, y), x - y)


@pytest.mark.parametrize(("mode", "compiles"), [("static", 3), ("replay", 1)])
def test_each_shape_keeps_its_plan(activity, monkeypatch, mode, compiles):
    executors, open_executor = [], tallow.Executor._open
    monkeypatch.setattr(
        tallow.Executor, "_open", lambda *a, **k: executors.append(open_executor(*a, **k))
    )
    model = small_cnn()
    fast = tallow.compile_forward(model, mode)
    for shape in ((1, 3, 8, 9), (4, 3, 12, 12), (2, 3, 7, 20)) * 3:
        agree(fast, model, randn(shape))
    assert (activity.take("compiles"), len(executors)) == (compiles, 3)


@pytest.mark.parametrize("first", [1, 2, 9])
def test_replay_compiles_again_for_shapes_that_take_another_branch(first):
    def model(x, y):
        return (x.sin() if x.shape[0] == 1 else x.cos() if x.shape[0] > 4 else x.exp()) + y

    fast = tallow.compile_forward(model, "replay")
    for rows in (first, 1, 3, 8, 2):
        for other in (rows, 1):
            agree(fast, model, randn(rows, 3), randn(other, 3))


def test_the_models_own_buffers_hold_its_state(activity, tmp_path):
    def step(module, x):
        module.calls = module.calls + 1
        return module.total.add_(x.sum(0)) * module.calls + x.mul_(2)

    model = Function(step, total=torch.zeros(3), calls=torch.zeros(()))
    reference = copy.deepcopy(model)
    for _ in range(2):
        fast = tallow.compile_forward(model, "replay", tmp_path)
        for rows in (2, 5, 2):
            agree(fast, reference, randn(rows, 3))
            assert_close(model.state_dict(), reference.state_dict())
        for module in (model, reference):
            module.total.zero_()
    assert activity.take("compiles") == 1


def test_changed_attributes_and_globals_are_noticed(activity, monkeypatch):
    model, x = Scaled(), randn(2, 4)
    fast = tallow.compile_forward(model)
    changes = (
        lambda: None,
        lambda: setattr(model, "scale", 3.0),
        lambda: model.steps.append(torch.exp),
        lambda: monkeypatch.setattr(SETTINGS, "shift", 5.0),
        lambda: monkeypatch.setitem(globals(), "SETTINGS", types.SimpleNamespace(shift=7.0)),
        lambda: model.layer.register_forward_hook(lambda module, inputs, y: y / 2),
    )
    for change in changes:
        change()
        for _ in range(2):
            agree(fast, model, x)
        assert activity.take("compiles") == 1


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: x + 1 if x.sum() > 0 else x, "cannot export"),
        (lambda x: twice(x) + 1, "tallow_test.twice"),
    ],
)
def test_it_is_the_whole_graph_or_an_error(function, message):
    with pytest.raises(tallow.Error, match=message):
        tallow.compile_forward(function)(randn(3))


def test_bad_calls():
    for call, message in (
        (lambda: tallow.compile_forward(torch.sin, "replai"), "did you mean 'replay'"),
        (lambda: tallow.compile_forward(torch.sin, thread=1), "did you mean 'threads'"),
        (lambda: tallow.compile_forward(3), "cannot be called"),
        (lambda: tallow.compile_forward(torch.sin)(object()), "argument of type object"),
    ):
        with pytest.raises(tallow.Error, match=message):
            call()


def test_a_new_process_skips_tracing_unless_something_has_changed(tmp_path):
    (tmp_path / "model.py").write_text(
        "import torch\n"
        "class Model(torch.nn.Linear):\n"
        "    def forward(self, x):\n"
        "        import helper\n"
        "        return helper.finish(super().forward(x)) * self.scale\n"
    )
    script = """
        import sys, torch, tallow
        from model import Model
        export, traces = torch.export.export, []
        torch.export.export = lambda *a, **k: traces.append(1) or export(*a, **k)
        for case in sys.argv[1:]:
            seed, scale, rows = map(int, case.split())
            torch.manual_seed(seed)
            model, x = Model(4, 3), torch.randn(rows, 4)
            model.scale = scale
            fast = tallow.compile_forward(model, "replay", "cache")
            torch.testing.assert_close(fast(x), model(x))
            print(len(traces), end=" ")
        print("torch._dynamo" in sys.modules)"""

    def run(*cases):
        return finish(start_python(script, *cases, cwd=tmp_path))

    (tmp_path / "helper.py").write_text("finish = lambda y: y.sin()")
    assert run("0 2 5") == "1 True"
    assert run("0 2 5", "0 2 7") == "0 0 False"
    assert run("1 2 5", "0 3 5") == "1 2 True"
    (tmp_path / "helper.py").write_text("finish = lambda y: y.cos() + 1")
    assert run("0 2 5") == "1 True"
