"""Random numbers cannot be PyTorch's own, so their distributions are compared."""

import numpy as np
import pytest
import torch
from torch.export import Dim

import tallow
from test.commands import cli
from test.support import Function, compile_plain, export

COUNT = 20000


def _executor(function, folder, dtype=torch.float32):
    exported = export(Function(function), (torch.zeros(5, dtype=dtype),), ({0: Dim.DYNAMIC},))
    return tallow.Executor(compile_plain(exported, folder))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("draw", [torch.rand_like, torch.randn_like])
def test_distributions_are_those_of_pytorch(draw, dtype, tmp_path):
    x = torch.zeros(COUNT, dtype=dtype)
    ours, theirs = _executor(draw, tmp_path, dtype)(x), draw(x)
    assert ours.dtype == dtype
    assert draw is torch.randn_like or 0 <= ours.min() <= ours.max() < 1
    # A Kolmogorov-Smirnov test, which equal distributions fail once in 10^10 times.
    points = torch.linspace(-3, 3, 601)[:, None]
    assert ((ours <= points).sum(1) - (theirs <= points).sum(1)).abs().max() < 0.035 * COUNT


DRAWS = {
    "uniform": lambda x: x.clone().uniform_(-2, 1),
    "normal": lambda x: torch.normal(x + 1, 0.5),
    "log_normal": lambda x: x.clone().log_normal_(0, 0.5),
    "exponential": lambda x: x.clone().exponential_(2),
    "cauchy": lambda x: x.clone().cauchy_(1, 0.5),
    "geometric": lambda x: x.clone().geometric_(0.4),
    "bernoulli": lambda x: torch.bernoulli(x + 0.3) + 2 * x.clone().bernoulli_(0.8),
    "randint": lambda x: torch.randint_like(x, -2, 3),
    "complex": lambda x: torch.randn(x.shape, dtype=torch.complex64).imag,
    "multinomial": lambda x: torch.multinomial(torch.tensor([1.0, 0, 5, 2]) + x[:, None], 1)[:, 0],
    "with replacement": lambda x: torch.multinomial(torch.tensor([0.0, 1, 5, 0]), x.shape[0], True),
    "without replacement": lambda x: torch.multinomial(
        torch.tensor([1.0, 0, 5, 2]) + x[:, None], 2
    )[:, 1],
    "gumbel_softmax": lambda x: torch.nn.functional.gumbel_softmax(torch.arange(3) + x[:, None])[
        :, 1
    ],
}


@pytest.mark.parametrize("name", DRAWS)
def test_other_distributions(name, tmp_path):
    x = torch.zeros(COUNT)
    program = compile_plain(export(Function(DRAWS[name]), (x,)), tmp_path)
    ours, theirs = tallow.Executor(program)(x), DRAWS[name](x)
    assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
    points = torch.linspace(-3, 3, 601)[:, None]
    assert ((ours <= points).sum(1) - (theirs <= points).sum(1)).abs().max() < 0.035 * COUNT
    assert len(theirs.unique()) > 5 or torch.equal(ours.unique(), theirs.unique())


@pytest.mark.parametrize("weight", [0, -1, torch.nan, torch.inf])
def test_multinomial_refuses_what_is_no_distribution(weight, tmp_path):
    with pytest.raises(tallow.Error, match="multinomial"):
        _executor(lambda x: torch.multinomial(x, 1), tmp_path)(torch.tensor([0.0, weight, 0]))


def test_each_draw_is_new_until_a_reset(tmp_path):
    executor = _executor(lambda x: (torch.rand(x.shape), torch.rand(x.shape)), tmp_path)
    x = torch.zeros(COUNT)
    draws = torch.stack([*executor(x), *executor(x)])
    assert (draws.corrcoef() - torch.eye(4)).abs().max() < 0.04
    executor.reset()
    assert torch.equal(executor(x)[0], draws[0])


def test_each_executor_has_its_own_numbers_unless_it_is_seeded(tmp_path):
    x = torch.zeros(COUNT)
    program = tallow.compile(Function(torch.rand_like), (x,))
    draws = torch.stack([tallow.Executor(program, seed=s)(x) for s in (None, None, 0, 1, -1, 1)])
    assert torch.equal(draws[3], draws[5])
    assert (draws[:5].corrcoef() - torch.eye(5)).abs().max() < 0.04
    assert not torch.equal(draws[2, 1:], draws[3, :-1])
    program.save(tmp_path / "m.tlw")
    np.save(tmp_path / "x.npy", x.numpy())
    cli("run", "m.tlw", "x.npy", "-o", ".", "--seed", 1, cwd=tmp_path)
    assert np.array_equal(np.load(tmp_path / "output_0.npy"), draws[3])


def test_a_permutation(tmp_path):
    order = _executor(lambda x: torch.randperm(x.shape[0]), tmp_path)(torch.zeros(COUNT))
    assert torch.equal(order.sort().values, torch.arange(COUNT))
    assert torch.stack([order, torch.arange(COUNT)]).double().corrcoef()[0, 1].abs() < 0.04


def test_python_decomposes_other_distributions():
    x = torch.full((COUNT,), 0.2)
    drawn = tallow.Executor(tallow.compile(Function(torch.bernoulli), (x,)))(x)
    assert set(drawn.tolist()) == {0, 1} and abs(drawn.mean() - 0.2) < 0.02
