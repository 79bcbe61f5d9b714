"""Seeded random graphs of views, in-place writes, broadcasts and layers, with state and changing
shapes, and the inputs to call them with.

A graph is grown by trying steps on real tensors, and keeping those that PyTorch accepts.
"""

import math
import random

import torch

from test.random_graphs.steps import STEPS, constant
from test.support import copy_with_strides

KINDS = ("noise", "flat", "outliers", "not finite")


def make_input(rng, shape, kind):
    x = constant(rng, *shape)
    if x.numel() == 0 or kind == "noise":
        return x
    if kind == "flat":
        if rng.random() < 0.3:
            x.fill_(rng.choice([0, 0.7, 1]))
        for level in (rng.uniform(-2, 2), 0):
            box = [slice(*sorted(rng.sample(range(n + 1), 2))) for n in shape[-2:]]
            x[(..., *box)] = level
        return x
    extremes = (
        [1e4, -1e6, 1e12, 1e20] if kind == "outliers" else [math.nan] * 2 + [math.inf, -math.inf]
    )
    for _ in range(rng.randint(0, 2)):
        x.view(-1)[rng.randrange(x.numel())] = rng.choice(extremes)
    return x


def _shape(rng, is_large):
    if is_large:
        return rng.choices(
            [
                [
                    rng.randint(1, 2),
                    rng.choice([16, 20, 32]),
                    rng.randint(9, 22),
                    rng.randint(9, 22),
                ],
                [1, 16, rng.randint(46, 50), rng.randint(46, 50)],
                [1, rng.randint(250, 280), rng.choice([8, 20])],
                [rng.randint(1, 3), rng.randint(2, 12), rng.randint(30, 100)],
            ],
            [14, 1, 2, 3],
        )[0]
    shape = [rng.randint(1, 6) for _ in range(rng.choice([1, 2, 3, 3, 4, 4]))]
    if rng.random() < 0.4:  # wide enough to fill vectors
        shape[rng.randrange(len(shape))] = rng.randint(7, 40)
    return shape


class Graph(torch.nn.Module):
    """`calls` has the inputs of each run, in order. In a dynamic graph, one size differs between
    them. Each of its `edge_calls` may be refused: a size is tiny, or both inputs are one."""

    def __init__(self, seed):
        super().__init__()
        rng = random.Random(seed)
        self.seed = seed
        self.is_large = rng.random() < 0.15
        shape = _shape(rng, self.is_large)
        self.dynamic_axis = rng.randrange(len(shape)) if rng.random() < 0.1 else None
        narrows = [axis != self.dynamic_axis and rng.random() < 0.2 for axis in range(len(shape))]

        def call(size, kind):
            sizes = [size if axis == self.dynamic_axis else n for axis, n in enumerate(shape)]
            narrow = [1 if narrows[axis] else n for axis, n in enumerate(sizes)]
            return [make_input(rng, sizes, kind), make_input(rng, narrow, kind)]

        self.calls = [call(size, kind) for size, kind in zip((8, 14, 6, 8), KINDS, strict=True)]
        self.edge_calls = []
        if self.dynamic_axis is not None:
            self.edge_calls = [call(size, "noise") for size in (1, 0, 2)]
            if not any(narrows):
                self.edge_calls.append(call(8, "noise")[:1] * 2)
        self._add_state(
            rng, [1 if axis == self.dynamic_axis else n for axis, n in enumerate(shape)]
        )
        self._grow(rng)
        self.reset()

    def _add_state(self, rng, shape):
        self.initial = None
        self.register_buffer("state", None)
        self.part = None  # an attribute that shares the buffer's memory
        if rng.random() < 0.2:
            self.initial = constant(rng, *shape).numpy()
            self.state = torch.tensor(self.initial)
            self.part = self.state[..., -1:] if rng.random() < 0.3 else None

    def reset(self):
        if self.state is not None:
            self.state.copy_(torch.from_numpy(self.initial))

    def _grow(self, rng):
        self.steps = []
        calls = self.calls[:1] if self.dynamic_axis is None else self.calls[:3]
        pools = [[torch.randn_like(x) for x in self.first_tensors(call)] for call in calls]
        for pool in pools if self.part is not None else ():
            pool[3] = pool[2][..., -1:]
        wanted = rng.randint(2, 8)
        for _ in range(wanted * 10):
            if len(self.steps) < wanted:
                self._try_step(rng, pools)
        count = len(pools[0])
        self.outputs = [count - 1, *rng.choices(range(count), k=rng.randint(0, 2))]

    def _try_step(self, rng, pools):
        count = len(pools[0])
        first = count - 1 if rng.random() < 0.5 else rng.randrange(count)
        second = rng.randrange(count)
        try:
            maker = rng.choices(list(STEPS), [w[self.is_large] for w in STEPS.values()])[0]
            function = maker(rng, pools[0][first])
            # On copies with the same strides, as a write may fail only for a later size.
            trials = [function(copy_with_strides(pool[first]), pool[second]) for pool in pools]
        except (RuntimeError, IndexError, ValueError, ZeroDivisionError):
            return
        most = 100_000 if self.is_large else 4000
        if all(0 < x.numel() <= most and x.dim() <= 6 for x in trials):
            for pool in pools:
                pool.append(function(pool[first], pool[second]))
            self.steps.append((function, first, second))

    def first_tensors(self, inputs):
        return [*inputs, *(x for x in (self.state, self.part) if x is not None)]

    def evaluate(self, pool):
        for function, first, second in self.steps:
            pool.append(function(pool[first], pool[second]))
        return [pool[index] for index in self.outputs]

    def forward(self, x, y):
        return self.evaluate(self.first_tensors([x, y]))
