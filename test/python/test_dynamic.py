"""Sizes that change, state, several methods and control flow."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn, randn
from torch.export import Dim

import tallow
from test.reports import delegated, instructions
from test.support import Function, assert_close, check, compile_plain, export


def test_several_symbols_with_no_upper_bound(tmp_path):
    model = nn.Sequential(
        nn.Conv2d(3, 4, 3, 2),
        nn.MaxPool2d(2, ceil_mode=True),
        nn.Upsample(scale_factor=1.5),
        nn.Flatten(),
    )
    calls = [(randn(1, 3, 100, 37),), (randn(5, 3, 12, 13),)]
    report = check(
        model,
        (randn(2, 3, 20, 24),),
        tmp_path,
        calls=calls,
        dynamic_shapes=({0: Dim.AUTO, 2: Dim.AUTO, 3: Dim.AUTO},),
    )
    assert report["methods"][0]["max_arena_bytes"] is None


def test_derived_and_tied_sizes(tmp_path):
    n = Dim("n", min=3, max=20)
    check(
        lambda x, y: (x[1:] + y) / x.shape[0] ** 0.5,
        (randn(6), randn(5)),
        tmp_path,
        calls=[(randn(21), randn(20))],
        dynamic_shapes=({0: n + 1}, {0: n}),
        refused=[(randn(6), randn(6)), (randn(22), randn(21)), (randn(3), randn(2))],
    )


def test_a_batch_may_be_one_or_empty(tmp_path):
    check(
        nn.Sequential(nn.Linear(3, 4), nn.Softmax(0)),
        (randn(4, 3),),
        tmp_path,
        calls=[(randn(1, 3),), (randn(0, 3),), (randn(3, 3),)],
        dynamic_shapes=({0: Dim("batch")},),
    )


@pytest.mark.parametrize("strict", [False, True])
def test_a_guard_names_the_input(tmp_path, strict):
    class Model(nn.Module):
        def forward(self, batch):
            return batch["Pixels"] * 2 if batch["Pixels"].shape[0] % 3 == 0 else batch["Pixels"]

    exported = export(Model(), ({"Pixels": randn(6)},), ({"Pixels": {0: Dim.AUTO}},), strict=strict)
    executor = tallow.Executor(compile_plain(exported, tmp_path))
    assert_close(executor({"Pixels": torch.ones(9)}), torch.full((9,), 2.0))
    with pytest.raises(tallow.Error, match=r"(?i)pixels.*% 3"):
        executor({"Pixels": randn(7)})


def test_sizes_that_depend_on_data(tmp_path):
    def forward(module, x):
        chosen = module.layer(x[x[:, 0] > 0])
        return chosen, chosen[chosen > 0].sum(), x.nonzero(), chosen.shape[0]

    calls = [(randn(9, 3).abs(),), (-randn(9, 3).abs(),), (randn(9, 3).relu(),)]
    report = check(Function(forward, layer=nn.Linear(3, 4)), (randn(9, 3),), tmp_path, calls=calls)
    assert "linear" in delegated(report)


def test_item_with_a_check(tmp_path):
    def forward(x, count, scale):
        n = count.item()
        torch._check(n >= 1)
        torch._check(n <= 4)
        return x[:n] * scale.item() + torch.arange(n), x[n]

    def call(n):
        return randn(6), torch.tensor(n), randn(())

    check(forward, call(2), tmp_path, calls=[call(4), call(1)], refused=[call(5), call(0)])


def test_python_numbers_as_inputs(tmp_path):
    check(
        lambda x, n, scale: (x.repeat(n) * scale, n + 1),
        (randn(3), 4, 2.5),
        tmp_path,
        calls=[(randn(3), 7, 2.5)],
        dynamic_shapes=(None, Dim.DYNAMIC, None),
        refused=[(randn(3), 4, 3.5), (randn(3), 4.5, 2.5), (randn(3), -1, 2.5)],
    )


def test_bad_data_is_an_error(tmp_path):
    good = (torch.tensor([1, 2]), torch.tensor([3, 1]))
    refused = [
        (torch.tensor([1, 4]), good[1]),
        (torch.tensor([-1, 1]), good[1]),
        (good[0], torch.tensor([1, 0])),
    ]
    check(
        Function(lambda m, i, d: (m.table(i), i // d), table=nn.Embedding(4, 2)),
        good,
        tmp_path,
        refused=refused,
    )


class Counter(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.tensor([10.0, 20.0]))
        self.register_buffer("previous", torch.zeros(2))

    def forward(self, x):
        before = self.previous.clone()
        self.previous.copy_(self.total)
        self.total.add_(x + before)
        return self.total.clone(), before


@pytest.mark.parametrize("functional", [False, True])
def test_state_is_kept_per_executor_and_can_be_reset(tmp_path, functional):
    exported = export(Counter(), (randn(2),))
    program = compile_plain(exported.run_decompositions({}) if functional else exported, tmp_path)
    executor, x = tallow.Executor(program), randn(2)
    for _ in range(2):
        reference = Counter()
        for _ in range(3):
            assert_close(executor(x), reference(x))
        assert_close(tallow.Executor(program)(x), Counter()(x))
        executor.reset()


def test_buffers_that_swap(tmp_path):
    def swap(module, x):
        old = module.a.clone()
        module.a.copy_(module.b)
        module.b.copy_(old)
        return x + module.a

    check(Function(swap, a=randn(3), b=randn(3)), (randn(3),), tmp_path, calls=[(randn(3),)] * 2)


def test_mutated_inputs_are_written_back(tmp_path):
    calls = [(randn(4, 3).t(), randn(4)), (randn(3, 8)[:, ::2], randn(4))]
    check(
        lambda x, y: x[1:].mul_(y).sum() + y.relu_(), (randn(3, 4), randn(4)), tmp_path, calls=calls
    )


def test_methods_share_weights_and_the_buffers_that_have_one_name():
    members = {"layer": nn.Linear(64, 64, bias=False), "memory": torch.ones(64)}
    write = Function(lambda m, x: m.memory.add_(m.layer(x).sum(0)).sum(), **members)
    read = Function(lambda m, x: m.layer(x) * m.memory, **members)
    program = tallow.compile(
        {
            "write": export(write, (randn(2, 64),), ({0: Dim("n")},)),
            "read": export(read, (randn(64),)),
        }
    )
    assert program.report()["bytes"]["constants"] == (64 * 64 + 64) * 4
    executor = tallow.Executor(program)
    with torch.no_grad():
        for rows in (1, 50, 3):  # the arena grows under the other method
            x = randn(rows, 64)
            assert_close(executor.run("read", x[0]), read(x[0]))
            assert_close(executor.run("write", x), write(x), 1e-4)


def test_nested_control_flow_with_delegation_inside(tmp_path):
    def forward(module, x, limit):
        def body(i, a, b):
            new = torch.cond(
                i % 2 == 0, lambda v: module.layer(v).clamp(-1, 1), lambda v: v.sin() + x, (a,)
            )
            return i + 1, b.clone(), new

        _, a, b = torch.while_loop(
            lambda i, a, b: i < limit, body, (torch.tensor(0), x.abs(), x.neg())
        )
        return torch.cond(x.sum() > 0, lambda: a * 2, lambda: F.gelu(b))

    calls = [
        (randn(rows, 4) + shift, torch.tensor(n))
        for rows, shift, n in ((2, 5, 0), (7, -5, 5), (3, 5, 4))
    ]
    model = Function(forward, layer=nn.Linear(4, 4).requires_grad_(False))
    report = check(
        model,
        (randn(3, 4), torch.tensor(3)),
        tmp_path,
        calls=calls,
        dynamic_shapes=({0: Dim.AUTO}, None),
    )
    assert "linear" in delegated(report)
    assert instructions(report, "jump")
