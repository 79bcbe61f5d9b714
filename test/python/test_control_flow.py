"""Branches, loops and scans that hold sizes which depend on data, Python numbers or draws."""

import pytest
import torch
from torch import nn, randn
from torch._higher_order_ops import associative_scan
from torch._higher_order_ops.map import map as over_rows
from torch._higher_order_ops.scan import scan
from torch.export import Dim

import tallow
from test.support import Function, assert_close, check, compile_plain, export

SIGNS = [(torch.tensor(x),) for x in ([1.0, -2, 3, 4], [-1.0, -2, -3, 4], [-1.0] * 4, [9.0] * 4)]


def selects_in_a_branch(x):
    return torch.cond(
        x.sum() > 0, lambda x: x[x > 0].sum() * x, lambda x: x[x < -1].prod() + x, (x,)
    )


def branch_decides_the_size(x):
    return torch.cond(x.sum() > 0, lambda x: x[x > 0] * 2, lambda x: x[:2].clone(), (x,)) + 1


def item_in_a_branch(x):
    def ramp(x):
        count = x.abs().max().long().item()
        torch._check(count >= 0)
        return x * torch.arange(count).sum()

    return torch.cond(x[0] > 0, ramp, lambda x: x * x.max().item(), (x,))


def selects_in_a_loop(x):
    def step(i, x):
        return i + 1, x - x[x > i].sum() / 7

    return torch.while_loop(lambda i, x: i < x.nonzero().shape[0], step, (torch.tensor(0), x))


def loop_carries_an_int(x):
    steps, y = torch.while_loop(
        lambda i, x: x.abs().sum() < 50, lambda i, x: (i + 1, x * 2 + i), (0, x)
    )
    return y * steps


def branch_in_a_loop(x):
    def step(i, x):
        return i + 1, selects_in_a_branch(x - i) / 8

    return torch.while_loop(lambda i, x: i < 3, step, (torch.tensor(0), x))[1][x > 0]


@pytest.mark.parametrize(
    "function",
    [
        selects_in_a_branch,
        branch_decides_the_size,
        item_in_a_branch,
        selects_in_a_loop,
        branch_in_a_loop,
    ],
)
def test_sizes_and_numbers_from_data(function, tmp_path):
    check(function, SIGNS[0], tmp_path, calls=[*SIGNS[1:], *SIGNS])


def test_a_loop_that_carries_an_int():
    executor = tallow.Executor(tallow.compile(Function(loop_carries_an_int), SIGNS[0]))
    for inputs in SIGNS:
        assert_close(executor(*inputs), loop_carries_an_int(*inputs))


@pytest.mark.parametrize("reverse", [False, True])
def test_scan_of_any_length(reverse, tmp_path):
    def forward(module, x):
        def step(held, new):
            hidden = torch.tanh(module.layer(held[0]) + new)
            return (hidden, held[1] + 1), (hidden * held[1], new.sum())

        with torch.no_grad():
            return scan(step, (torch.zeros(4), torch.ones(())), x, reverse=reverse)

    model = Function(forward, layer=nn.Linear(4, 4).requires_grad_(False))
    check(
        model,
        (randn(6, 4),),
        tmp_path,
        calls=[(randn(2, 4),), (randn(90, 4),)],
        dynamic_shapes=({0: Dim.DYNAMIC},),
    )


def test_a_scan_fills_its_result_in_place(tmp_path):
    model = Function(lambda x: scan(lambda held, new: (held + new, held * new), x[0] * 2, x)[1])
    report = compile_plain(export(model, (randn(1000, 64),)), tmp_path).report()
    steps = report["methods"][0]["instructions"]
    loop = steps[steps[-1]["target"] :]
    assert [step["operator"] for step in loop if step.get("shape") == [1000, 64]] == ["index_put"]


def test_a_loop_reads_a_variable_after_it_has_changed_a_part(tmp_path):
    def step(i, a, b):
        changed = a.index_copy(0, i[None], b.sum()[None])
        return i + 1, changed, (changed + a.flip(0)).index_copy(0, i[None], a[:1])

    check(
        lambda a, b: torch.while_loop(lambda i, *_: i < 4, step, (torch.tensor(0), a, b)),
        (randn(4), randn(4)),
        tmp_path,
    )


def test_an_associative_scan():
    model = Function(lambda x: associative_scan(torch.add, x, 0, combine_mode="generic"))
    x = randn(9, 4)
    assert_close(tallow.Executor(tallow.compile(model, (x,)))(x), x.cumsum(0))


def test_map(tmp_path):
    check(
        lambda x, y: over_rows(lambda row, y: row[row > 0].sum() * y, x, y),
        (randn(5, 3), randn(2)),
        tmp_path,
    )


def test_draws_in_blocks_are_each_new(tmp_path):
    def forward(x):
        def step(i, rows):
            noise = torch.cond(i % 2 == 0, torch.rand_like, lambda x: 1 - torch.rand_like(x), (x,))
            return i + 1, rows.index_copy(0, i[None], noise[None])

        first = torch.rand_like(x)
        rows = torch.while_loop(
            lambda i, _: i < 4, step, (torch.tensor(0), torch.zeros(4, len(x)))
        )[1]
        return torch.cat([first[None], rows, torch.rand_like(x)[None]])

    x = torch.zeros(20000)
    executor = tallow.Executor(compile_plain(export(Function(forward), (x,)), tmp_path), seed=1)
    draws = torch.cat([executor(x), executor(x)])
    assert (draws.corrcoef() - torch.eye(12)).abs().max() < 0.04
    assert (draws.mean(1) - 0.5).abs().max() < 0.02


def test_a_loop_that_ends_by_chance(tmp_path):
    def forward(start):
        return torch.while_loop(lambda i: torch.rand(()) < 0.75, lambda i: (i + 1,), (start,))[0]

    start = torch.tensor(0)
    executor = tallow.Executor(compile_plain(export(Function(forward), (start,)), tmp_path), seed=1)
    counts = torch.stack([executor(start) for _ in range(4000)]).double()
    assert counts.mean() == pytest.approx(3, abs=0.3)
    assert (counts == 0).double().mean() == pytest.approx(0.25, abs=0.04)
