"""Seeded random graphs of views, in-place writes, broadcasts and layers, on changing shapes.

A graph is grown by trying steps on real tensors of several sizes, and keeping those that PyTorch
accepts for all of them. No step amplifies rounding errors, so a difference is a fault.
"""

import random

import torch
import torch.nn.functional as F

from test.support import copy_with_strides

STEPS = {}


def step(weight=1):
    """Registers a maker. Given the tensor that comes first, it gives a function of two tensors."""

    def register(maker):
        STEPS[maker] = weight
        return maker

    return register


def _axis(rng, x):
    return rng.randrange(-x.dim(), x.dim())


def _constant(rng, *shape):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(rng.getrandbits(31)))


@step(3)
def permute(rng, x):
    order = rng.sample(range(x.dim()), x.dim())
    return lambda x, y: x.permute(order)


@step(3)
def slice_(rng, x):
    axis, ends = (
        _axis(rng, x),
        slice(rng.choice([None, 1, -2]), rng.choice([None, -1, 3]), rng.choice([1, 1, 2])),
    )
    return lambda x, y: x[(slice(None),) * (axis % x.dim()) + (ends,)]


@step(4)
def other_view(rng, x):
    a, b = _axis(rng, x), _axis(rng, x)
    return rng.choice(
        [
            lambda x, y: x.select(a, -1),
            lambda x, y: x.unsqueeze(a),
            lambda x, y: x.flatten(a, b),
            lambda x, y: x.reshape(-1, x.shape[-1]),
            lambda x, y: x.unflatten(a, (2, -1)),
            lambda x, y: x.contiguous(),
            lambda x, y: x.diagonal(0, a, b),
            lambda x, y: x.chunk(2, a)[1],
            lambda x, y: x.unsqueeze(0).expand(2, *x.shape)[1],
            lambda x, y: x.detach(),
        ]
    )


@step(6)
def write(rng, x):
    number = round(rng.uniform(-1.5, 1.5), 2)
    return rng.choice(
        [
            lambda x, y: x.add_(y.clone()),
            lambda x, y: x.sub_(y.clone(), alpha=number),
            lambda x, y: x.mul_(number),
            lambda x, y: x.copy_(y.clone()),
            lambda x, y: x.relu_(),
            lambda x, y: x.tanh_(),
            lambda x, y: x.fill_(number),
            lambda x, y: x.clamp_(number, number + 1),
        ]
    )


@step(5)
def broadcast(rng, x):
    a = _axis(rng, x)
    return rng.choice(
        [
            torch.add,
            torch.sub,
            torch.maximum,
            lambda x, y: x * y.tanh(),
            lambda x, y: x / (y.abs() + 1),
            lambda x, y: x + y.mean(a, keepdim=True),
            lambda x, y: x.unsqueeze(a) - y.sum() / max(y.numel(), 1),
            lambda x, y: torch.cat([x, y], a),
        ]
    )


@step(4)
def unary(rng, x):
    low = round(rng.uniform(-2, 2), 1)
    function = rng.choice(
        [
            F.relu,
            F.gelu,
            F.silu,
            F.hardswish,
            F.hardsigmoid,
            F.leaky_relu,
            torch.sigmoid,
            torch.neg,
            torch.abs,
            torch.sin,
            torch.clone,
            lambda x: x.clamp(low, low + 1),
            lambda x: x.double().mul(low).float(),
            lambda x: F.gelu(x, approximate="tanh"),
        ]
    )
    return lambda x, y: function(x)


@step(3)
def along_axis(rng, x):
    a, keep = _axis(rng, x), rng.random() < 0.5
    pads = [rng.randint(-1, 2) for _ in range(2 * rng.randint(1, min(x.dim(), 2)))]
    return rng.choice(
        [
            lambda x, y: x.mean(a, keepdim=keep),
            lambda x, y: x.sum(a, keepdim=keep) / 4,
            lambda x, y: x.amax(a, keepdim=keep),
            lambda x, y: x.softmax(a),
            lambda x, y: x.flip(a),
            lambda x, y: x.roll(1, a),
            lambda x, y: F.pad(x, pads, value=0.5 * keep),
            lambda x, y: F.layer_norm(x, x.shape[-1:], eps=0.5),
        ]
    )


@step(3)
def product(rng, x):
    width = x.shape[-1]
    weight, bias = _constant(rng, rng.randint(1, 20), width) / width, _constant(rng, 1)
    causal = rng.random() < 0.5
    return rng.choice(
        [
            lambda x, y: F.linear(x, weight),
            lambda x, y: (x @ weight.T + bias).relu(),
            lambda x, y: x.tanh() @ y.mT / 4,
            lambda x, y: F.scaled_dot_product_attention(x.tanh(), y.tanh(), y, is_causal=causal),
        ]
    )


@step(4)
def window(rng, x):
    spatial = rng.choice([1, 2, 2]) if x.dim() == 3 else 2
    channels = x.shape[-1 - spatial]
    groups = rng.choice([1, 1, channels])
    kernel = [rng.randint(1, 3) for _ in range(spatial)]
    stride, padding, dilation = rng.randint(1, 3), rng.randint(0, 1), rng.randint(1, 2)
    ceil, count = rng.random() < 0.3, rng.random() < 0.5
    weight = _constant(rng, groups * rng.randint(1, 3), channels // groups, *kernel) / 4
    inverse, bias = (
        _constant(rng, channels, rng.randint(1, 3), *kernel) / 4,
        _constant(rng, len(weight)),
    )
    convolve, transposed, max_pool, average = (
        getattr(F, f"{name}{spatial}d")
        for name in ("conv", "conv_transpose", "max_pool", "avg_pool")
    )
    return rng.choice(
        [
            lambda x, y: convolve(x, weight, bias, stride, padding, dilation, groups),
            lambda x, y: convolve(x, weight, None, 1, "same", dilation, groups).relu(),
            lambda x, y: transposed(x, inverse, None, stride, padding, int(ceil), groups, dilation),
            lambda x, y: max_pool(x, kernel, stride, padding, ceil_mode=ceil),
            lambda x, y: average(x, kernel, stride, padding, ceil, count),
        ]
    )


def _attention_by_hand(x, y, masked):
    scores = x.tanh() @ y.tanh().mT / 4
    if masked:
        scores = scores.masked_fill(torch.ones_like(scores, dtype=torch.bool).triu(1), -torch.inf)
    return scores.softmax(-1) @ y


@step(3)
def fusable(rng, x):
    """What the compiler merges into one kernel."""
    width, channels = x.shape[-1], x.shape[1]
    square = [_constant(rng, width, width) / width for _ in range(3)]
    taps = _constant(rng, channels, channels, 3, 3) / (4 * channels)
    scale, masked = _constant(rng, width), rng.random() < 0.5
    activation = rng.choice([F.relu, F.silu, F.gelu, torch.tanh])

    def project(x, y):
        heads = (F.linear(x.tanh(), w).unflatten(-1, (-1, 1 + masked)) for w in square)
        return F.scaled_dot_product_attention(*(h.transpose(-2, -3) for h in heads))

    return rng.choice(
        [
            project,
            lambda x, y: _attention_by_hand(x, y, masked),
            lambda x, y: activation(F.linear(x, square[0]) + y),
            lambda x, y: activation(y + F.conv2d(x, taps, padding=1)),
            lambda x, y: x * (x.pow(2).mean(-1, True) + 0.5).rsqrt() * scale,
            lambda x, y: F.layer_norm(x + y, (width,), eps=0.5) * scale + scale,
            lambda x, y: F.group_norm(F.conv2d(x, taps, padding=1) + y, 1 + masked, eps=0.5),
            lambda x, y: F.interpolate(x, scale_factor=2.0, mode="bilinear"),
        ]
    )


class Graph:
    """`calls` has the inputs of each run. In a dynamic graph, one size differs between them."""

    MAX_ELEMENTS = 4000

    def __init__(self, seed):
        rng = random.Random(seed)
        self.seed = seed
        shape = [rng.randint(1, 6) for _ in range(rng.choice([1, 2, 3, 3, 4, 4]))]
        if rng.random() < 0.4:  # wide enough to fill vectors
            shape[rng.randrange(len(shape))] = rng.randint(7, 40)
        self.dynamic_axis = rng.randrange(len(shape)) if rng.random() < 0.25 else None
        narrow = [
            1 if axis != self.dynamic_axis and rng.random() < 0.3 else size
            for axis, size in enumerate(shape)
        ]
        self.calls = []
        for size in (8, 14, 6) if self.dynamic_axis is not None else (None, None):
            shapes = (
                [size if axis == self.dynamic_axis else n for axis, n in enumerate(s)]
                for s in (shape, narrow)
            )
            self.calls.append([_constant(rng, *s) for s in shapes])
        self.steps = []
        pools = [[x.clone() for x in inputs] for inputs in self.calls]
        wanted = rng.randint(3, 10)
        for _ in range(wanted * 10):
            if len(self.steps) < wanted:
                self._try_step(rng, pools)
        count = len(pools[0])
        self.outputs = [count - 1, *rng.choices(range(count), k=rng.randint(0, 3))]

    def _try_step(self, rng, pools):
        count = len(pools[0])
        first = count - 1 if rng.random() < 0.5 else rng.randrange(count)
        second = rng.randrange(count)
        try:
            maker = rng.choices(list(STEPS), list(STEPS.values()))[0]
            function = maker(rng, pools[0][first])
            # On copies with the same strides, as a write may fail only for a later size.
            trials = [function(copy_with_strides(pool[first]), pool[second]) for pool in pools]
        except (RuntimeError, IndexError, ValueError, ZeroDivisionError):
            return
        if all(
            0 < x.numel() <= self.MAX_ELEMENTS and x.dim() <= 6 and x.isfinite().all()
            for x in trials
        ):
            for pool in pools:
                pool.append(function(pool[first], pool[second]))
            self.steps.append((function, first, second))

    def __call__(self, *inputs):
        pool = list(inputs)
        for function, first, second in self.steps:
            pool.append(function(pool[first], pool[second]))
        return [pool[index] for index in self.outputs]
