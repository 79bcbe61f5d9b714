"""What an app has around a model: names, metadata, state, adapters and memory."""

import copy
import os
from collections import namedtuple

import numpy as np
import pytest
import torch
from torch import nn, randn
from torch.export import Dim

import tallow
from test.commands import cli
from test.support import Function, assert_close


class Memory(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(3, 3)
        self.register_buffer("held", randn(2, 3))
        self.register_buffer("calls", torch.tensor(0))

    def forward(self, x):
        self.calls += 1
        return self.held.copy_(self.layer(self.held) + x) * self.calls


class Adapted(nn.Module):
    def __init__(self, width=64):
        super().__init__()
        self.base = nn.Linear(width, width)
        self.lora_a = nn.Linear(width, 4, bias=False)
        self.lora_b = nn.Linear(4, width, bias=False)

    def forward(self, x):
        return (self.base(x) + self.lora_b(self.lora_a(x)) * 2).relu()


X = randn(2, 3)


@pytest.fixture
def model():
    return Memory().requires_grad_(False)


@pytest.fixture
def program(model):
    return tallow.compile(model, (X,))


def test_state_is_read_and_set_by_name(model, program):
    assert {(s.name, s.type, s.is_mutated) for s in program.states} == {
        ("held", "float32", True),
        ("calls", "int64", True),
    }
    executor = tallow.Executor(program)
    assert_close(executor.get_state("held"), model.held)
    executor(X), model(X)
    assert_close(
        {name: executor.get_state(name) for name in ("held", "calls")}, dict(model.named_buffers())
    )
    executor.set_state("held", model.held.fill_(3).numpy())
    executor.set_state("calls", model.calls.fill_(9))
    assert_close(executor(X), model(X))
    for name, value in (
        ("hold", X),
        ("held", X[0]),
        ("held", X.double()),
        ("layer.weight", X),
        (3, X),
    ):
        with pytest.raises(tallow.Error, match=r"(?s)cause: .*fix: "):
            executor.set_state(name, value)
    assert_close(executor(X), model(X))


def test_a_saved_state_resumes_in_another_executor(model, program, tmp_path):
    executor = tallow.Executor(program)
    executor(X), model(X)
    executor.save_state(tmp_path / "all")
    executor.save_state(tmp_path / "part", ["cal*"])
    assert (tmp_path / "all").stat().st_mode & 0o077 == 0
    again = tallow.Executor(tallow.compile(model, (X,), delegate="none"))
    again(X)
    again.load_state(tmp_path / "all")
    assert_close(again(X), model(X))
    again.load_state(tmp_path / "part")
    model.calls.fill_(1)
    assert_close(again(X), model(X))


def test_random_numbers_resume_too(tmp_path):
    program = tallow.compile(Function(torch.rand_like), (X,))
    first, second = tallow.Executor(program), tallow.Executor(program)
    first(X)
    first.save_state(tmp_path / "state")
    second.load_state(tmp_path / "state")
    assert torch.equal(first(X), second(X))


def test_a_damaged_state_changes_nothing(model, program, tmp_path):
    executor, path = tallow.Executor(program), tmp_path / "state"
    executor.save_state(path)
    sound = path.read_bytes()
    executor(X), model(X)
    flipped = [sound[:at] + bytes([sound[at] ^ 1]) + sound[at + 1 :] for at in range(len(sound))]
    for contents in (*flipped, *(sound[:end] for end in range(len(sound))), sound + b"\0"):
        path.write_bytes(contents)
        with pytest.raises(tallow.Error, match=r"(?s)cause: .*fix: "):
            executor.load_state(path)
    assert_close(executor(X), model(X))


def test_another_models_state_is_refused(program, tmp_path):
    tallow.Executor(tallow.compile(Memory(), (X,))).save_state(tmp_path / "state")
    with pytest.raises(tallow.Error, match="another model"):
        tallow.Executor(program).load_state(tmp_path / "state")
    program.save(tmp_path / "model.tlw")
    with pytest.raises(tallow.Error, match="state"):
        tallow.Executor(program).load_state(tmp_path / "model.tlw")
    with pytest.raises(tallow.Error, match="state"):
        tallow.load(tmp_path / "state")


def test_a_failed_save_keeps_the_old_file(program, tmp_path):
    executor, path = tallow.Executor(program), tmp_path / "state"
    path.write_bytes(b"old")
    with pytest.raises(tallow.Error, match="nothing"):
        executor.save_state(path, ["held", "nothing"])
    assert (os.listdir(tmp_path), path.read_bytes()) == (["state"], b"old")


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"delegate": "none"},
        {"delegate_options": {"prefer": "xnnpack"}},
        {"quantize": "int8-dynamic"},
    ],
)
def test_an_adapter_is_swapped_in_a_live_executor(options, tmp_path):
    first = nn.Sequential(Adapted(), Adapted()).requires_grad_(False)
    second = copy.deepcopy(first)
    for name, weight in second.named_parameters():
        if "lora" in name:
            weight.normal_(0, 0.3)
    x, tolerance = randn(5, 64), 0.02 if "quantize" in options else 1e-5
    options = options | {"replaceable": ["*.lora_*"]}
    tallow.Executor(tallow.compile(second, (x,), **options)).save_state(tmp_path / "second")
    assert (tmp_path / "second").stat().st_size < 4 * 4 * 64 * 4 + 1000
    executor = tallow.Executor(tallow.compile(first, (x,), **options))
    assert_close(executor(x), first(x), tolerance)
    executor.load_state(tmp_path / "second")
    assert_close(executor(x), second(x), tolerance)
    executor.reset()
    assert_close(executor(x), second(x), tolerance)
    for name, weight in first.state_dict().items():
        if "lora" in name:
            executor.set_state(name, weight)
    assert_close(executor(x), first(x), tolerance)


def test_any_weight_can_be_replaceable():
    def make():
        model = nn.Sequential(
            nn.Conv2d(8, 16, 3),
            nn.BatchNorm2d(16),
            nn.ReLU(),
            nn.Conv2d(16, 16, 3, groups=16),
            nn.LayerNorm(8),
            nn.Flatten(1, 2),
            nn.GRU(8, 5),
        )
        model[1].running_var.uniform_(1, 2)
        return model.eval()

    x, other = randn(2, 8, 12, 12), make()
    program = tallow.compile(make(), (x,), replaceable=["*"])
    executor = tallow.Executor(program)
    executor(x)
    for state in program.states:
        executor.set_state(state.name, other.state_dict()[state.name])
    assert_close(executor(x), other(x))
    with pytest.raises(tallow.Error, match=r"no weight has a name like 'lora'"):
        tallow.compile(other, (x,), replaceable=["lora"])


@pytest.mark.parametrize("options", [{}, {"delegate_options": {"prefer": "xnnpack"}}])
def test_trim_makes_room_and_keeps_state(options):
    def forward(module, x):
        return module.layers(x).sum() + module.calls.add_(1)

    model = Function(
        forward,
        layers=nn.Sequential(nn.Linear(8, 512), nn.Tanh(), nn.Linear(512, 1)),
        calls=torch.zeros(()),
    )
    executor = tallow.Executor(
        tallow.compile(model, (randn(2, 8),), (({0: Dim.DYNAMIC},),), **options)
    )
    for rows in (2, 5000, 2, 2, 5000):
        x = randn(rows, 8)
        assert_close(executor(x), model(x), 1e-4)
        executor.trim()


Found = namedtuple("Found", ["boxes", "größe"])
torch.utils._pytree._register_namedtuple(Found, serialized_type_name="test.Found")


def test_results_have_the_models_own_names(tmp_path):
    model = Function(
        lambda x: {"スコア": x + 1, "found": Found(x * 2, x * 3), "a/b": [x * 4, x * 5]}
    )
    program = tallow.compile(model, (X,))
    assert [x.name for x in program.outputs()] == [
        "スコア",
        "found.boxes",
        "found.größe",
        "a/b.0",
        "a/b.1",
    ]
    program.save(tmp_path / "model.tlw")
    np.save(tmp_path / "x.npy", X.numpy())
    cli("run", "model.tlw", "x.npy", "-o", "results", cwd=tmp_path)
    assert sorted(os.listdir(tmp_path / "results")) == [f"output_{i}.npy" for i in range(5)]


def test_metadata(tmp_path):
    metadata = {"labels": "cat\n犬\n", "version": "2", "": "a\0b"}
    assert tallow.compile(nn.ReLU(), (X,), metadata=metadata, strip=True).metadata == metadata
    with pytest.raises(tallow.Error, match="dict of text"):
        tallow.compile(nn.ReLU(), (X,), metadata={"version": 2})
    torch.export.save(torch.export.export(nn.Linear(3, 2), (X,)), tmp_path / "model.pt2")
    cli(
        "compile",
        "model.pt2",
        "-o",
        "model.tlw",
        "--metadata",
        "labels=a=b,犬",
        "--replaceable",
        "bias",
        cwd=tmp_path,
    )
    program = tallow.load(tmp_path / "model.tlw")
    assert (program.metadata, program.methods) == ({"labels": "a=b,犬"}, ["forward"])
    assert [(state.name, state.is_mutated) for state in program.states] == [("bias", False)]


def test_ordinary_npz_files(tmp_path):
    mask = np.zeros((2000, 2000), bool)
    mask[5, 7] = True
    tallow.compile(Function(lambda mask: mask.sum()), (mask,)).save(tmp_path / "model.tlw")
    labels = {"labels": np.array(["cat", "dog"]), "notes": np.array([{}, None])}
    np.savez_compressed(tmp_path / "inputs.npz", inputs_0=mask, **labels)
    cli("run", "model.tlw", "inputs.npz", "-o", ".", cwd=tmp_path)
    assert np.load(tmp_path / "output_0.npy") == 1
