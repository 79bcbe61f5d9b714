"""Frozen weights are never stale, in the backend and in compile_forward alike."""

import collections
import gc
import threading
import weakref

import pytest
import torch
from torch import nn, randn
from torch.distributions import Normal

import tallow
from test.reports import operators
from test.torch_compile.support import agree, compiled, small_cnn

X = randn(2, 3, 8, 8)


def step(optimizer, model):
    for parameter in model.parameters():
        parameter.grad = torch.randn_like(parameter)
    optimizer.step()


class ThroughData(torch.optim.Optimizer):
    def step(self):
        for parameter in self.param_groups[0]["params"]:
            parameter.data.sub_(parameter.grad)


def replace_data_twice(model):
    for _ in range(2):  # the second may get the first one's address
        model[5].weight.data = randn(4, 8)


def train_call(model, call):
    model.train()
    with torch.no_grad():
        call(X * 3 + 1)
    model.eval()


CHANGES = {
    "load_state_dict": lambda m: m.load_state_dict(small_cnn().state_dict()),
    "assigning load": lambda m: m.load_state_dict(small_cnn().state_dict(), assign=True),
    "new parameter": lambda m: setattr(m[5], "weight", nn.Parameter(randn(4, 8))),
    "new data": replace_data_twice,
    "step": lambda m: step(torch.optim.SGD(m.parameters(), 0.1), m),
    "fused step": lambda m: step(torch.optim.Adam(m.parameters(), 0.1, fused=True), m),
    "step through data": lambda m: step(ThroughData(m.parameters(), {}), m),
    "call in training mode": lambda m: train_call(m, m),
    "raw write and reset": lambda m: (m[5].weight.data.mul_(2), tallow.reset()),
}


UNSEEN_CHANGES = {
    "write through data": lambda m: m[0].weight.data.view(-1)[-1].add_(5),
    "write through NumPy": lambda m: m[5].weight.detach().numpy().__imul__(2),
    "write to the storage": lambda m: m[5].bias.untyped_storage().fill_(0),
}


@pytest.mark.parametrize("wrap", [compiled, tallow.compile_forward])
@pytest.mark.parametrize("options", [{}, {"freeze": True}])
def test_each_kind_of_change_is_noticed(wrap, options, activity):
    model = small_cnn()
    fast = wrap(model, **options)
    before, _ = agree(fast, model, X)
    for name, change in (CHANGES | ({} if options else UNSEEN_CHANGES)).items():
        for _ in range(16):  # or the backend would stop freezing
            agree(fast, model, X)
        assert activity.take("compiles") == 1, name
        change(model)
        after, _ = agree(fast, model, X)
        assert not torch.allclose(before, after), name
        before = after


def test_other_strides_over_the_same_memory_are_noticed():
    model, x = nn.Linear(4, 4), randn(2, 4)
    fast = tallow.compile_forward(model)
    agree(fast, model, x)
    model.weight.data = model.weight.data.t()
    agree(fast, model, x)


class Holder(nn.Module):
    def __init__(self, held, read):
        super().__init__()
        self.held, self.read = held, read

    def forward(self, x):
        return x * self.read(self.held)


def in_a_thread_local(tensor):
    local = threading.local()
    local.tensor = tensor
    return local


HOLDERS = {
    "distribution": (lambda t: Normal(t, torch.ones(4), validate_args=False), lambda d: d.loc),
    "bound method": (lambda t: t.add, lambda add: add(1)),
    "UserDict": (lambda t: collections.UserDict(a=t), lambda d: d["a"]),
    "NumPy": (torch.Tensor.numpy, lambda array: float(array[0])),
    "thread local": (in_a_thread_local, lambda local: local.tensor),
}


@pytest.mark.parametrize("name", HOLDERS)
def test_no_cache_serves_another_models_weights(name, tmp_path):
    hold, read = HOLDERS[name]
    for tensor in randn(2, 4).unbind():
        tensor = tensor.clone()
        model = Holder(hold(tensor), read)
        fast = tallow.compile_forward(model, cache_dir=tmp_path)
        for _ in range(2):
            agree(fast, model, randn(4))
            tensor.data.add_(1)


def test_a_compiled_call_in_training_mode_is_noticed():
    model = small_cnn()
    fast = compiled(model)
    before, _ = agree(fast, model, X)
    train_call(model, fast)
    assert not torch.allclose(before, agree(fast, model, X)[0])


def test_another_models_optimizer_changes_nothing(activity):
    model, other = small_cnn(), small_cnn()
    fast = compiled(model, cache=False)
    agree(fast, model, X)
    step(torch.optim.Adam(other.parameters(), fused=True), other)
    agree(fast, model, X)
    assert activity.take("compiles") == 1


def test_weights_are_folded_unless_freeze_is_off(activity):
    model = small_cnn()
    agree(compiled(model), model, X)
    loose = compiled(model, freeze=False)
    agree(loose, model, X)
    frozen, unfrozen = (program.report() for program in activity.programs)
    assert len(frozen["methods"][0]["inputs"]) == 1 < len(unfrozen["methods"][0]["inputs"])
    assert len(operators(frozen)) < len(operators(unfrozen))
    model[5].weight.data.mul_(2)
    agree(loose, model, X)
    assert activity.take("compiles") == 2


def test_modules_of_one_class_keep_their_own_programs(activity):
    models = [small_cnn(), small_cnn()]
    for model in models * 5:
        agree(compiled(model, cache=False), model, X)
    assert activity.take("compiles") == 2


def test_a_weight_that_keeps_changing_becomes_an_input(activity):
    model = small_cnn()
    fast = compiled(model)
    for _ in range(10):
        model[5].bias.detach().add_(1)
        agree(fast, model, X)
    assert activity.take("compiles") == 4
    assert len(activity.programs[-1].report()["methods"][0]["inputs"]) == 2


@pytest.mark.parametrize("wrap", [compiled, tallow.compile_forward])
def test_a_model_made_in_inference_mode(wrap):
    with torch.inference_mode():
        model = small_cnn()
        fast = wrap(model)
        for _ in range(2):
            agree(fast, model, X)
            model[5].weight.mul_(2)


def test_a_program_goes_with_its_weights(activity):
    model = small_cnn()
    fast = compiled(model)
    agree(fast, model, X)
    program = weakref.ref(activity.programs.pop())
    model[5].weight.data = randn(4, 8)
    gc.collect()
    assert program() is None
