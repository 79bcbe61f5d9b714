"""Models that reach each path of the kernels and the planner of direct bundles."""

import random

import torch
import torch.nn.functional as F
from torch import nn

from test.support import Function


def random_layer(draw, channels):
    kind = draw.choice(["dense", "dense", "pointwise", "depthwise", "depthwise", "grouped", "pool"])
    kernel = (draw.choice([1, 2, 3, 3, 5]), draw.choice([1, 3, 3, 4]))
    stride, padding = (draw.choice([1, 1, 1, 2]), draw.choice([1, 1, 2])), [k // 2 for k in kernel]
    if kind == "pool":
        pools = [nn.MaxPool2d(kernel, stride, padding, ceil_mode=draw.random() < 0.5)]
        pools += [nn.AvgPool2d(kernel, stride, padding, draw.random() < 0.5, draw.random() < 0.5)]
        return draw.choice(pools), channels
    filters = draw.choice([1, 3, 4, 8, 13, 16, 18, 35])
    if kind == "pointwise":
        return nn.Conv2d(
            channels, filters, 1, draw.choice([1, 1, 2]), draw.choice([0, 0, 1])
        ), filters
    groups = {"dense": 1, "depthwise": channels}.get(kind) or max(
        g for g in (1, 2, 3) if channels % g == 0
    )
    filters = channels * draw.choice([1, 1, 1, 2]) if kind == "depthwise" else filters * groups
    dilation = draw.choice([1, 1, 2])
    padding = [p * dilation + draw.choice([0, 0, 1]) for p in padding]
    return nn.Conv2d(channels, filters, kernel, stride, padding, dilation, groups), filters


class Branches(nn.Module):
    def __init__(self, draw, channels):
        super().__init__()
        self.inner = nn.Conv2d(channels, channels, 3, padding=1, groups=draw.choice([1, channels]))
        self.join = draw.choice(
            [torch.add, torch.add, torch.mul, lambda a, b: torch.cat([a, b], 1)]
        )
        self.channels = self.join(*torch.zeros(2, 1, channels)).shape[1]

    def forward(self, x):
        return self.join(x, self.inner(x))


def random_network(seed):
    """Some of its filters are dead, or nearly, but not all."""
    draw = random.Random(seed)
    torch.manual_seed(seed)
    channels = draw.choice([1, 3, 5, 8])
    shape = (draw.choice([1, 1, 1, 2]), channels, draw.randint(9, 40), draw.randint(3, 24))
    layers = [nn.Conv2d(channels, channels := draw.choice([7, 12, 16]), 3, padding=1)]
    for _ in range(7):
        layer, channels = random_layer(draw, channels)
        if isinstance(layer, nn.Conv2d):
            layer.weight.data *= 2
            layer.weight.data[draw.randrange(5) + 1 :: 4] *= draw.choice([1, 1e-3, 1e-7, 0])
        layers += [layer, draw.choice([nn.ReLU(), nn.ReLU6(), nn.Hardswish(), nn.Identity()])]
        if draw.random() < 0.3 and channels < 30:
            layers.append(Branches(draw, channels))
            channels = layers[-1].channels
    model = nn.Sequential(*layers).eval()
    return (model, shape) if model(torch.randn(shape)).std() > 0 else random_network(seed + 1000)


def _flat(*results):
    return torch.cat([result.flatten().float() for result in results])


def _arithmetic(x):
    a, b = x[0], x[1, :, :1]
    results = [a + b, a - 2, a * b, a / 3, a.maximum(b), a.minimum(b), a.abs().sqrt(), -a, a.ceil()]
    results += [
        a.floor(),
        a.round(),
        a.abs().rsqrt(),
        F.hardswish(a),
        F.hardsigmoid(a),
        a.clamp(0, 1),
    ]
    results += [F.leaky_relu(a), x.sum(1), x.mean((1, 2)), x.amax(2), x.amin(0), x.argmax(1)]
    return _flat(*results, F.prelu(x, torch.tensor([0.3])))


def _functions(x):
    y = x.abs() + 0.5
    results = [x.cos(), x.sin(), x.tanh(), x.exp(), y.log(), y.log10(), y.log1p(), y.log2(), y**1.7]
    results += [F.gelu(x), F.gelu(x, approximate="tanh"), x.sigmoid(), F.silu(x), F.elu(x, 0.7)]
    return _flat(*results, F.softplus(x, 2), x.softmax(-1), x.hypot(y), x.atan2(y))


def _movements(x):
    results = [
        x.permute(2, 0, 1),
        x[:, 1::2, 3:],
        x.flip(1),
        x[:1].expand(3, -1, -1),
        x.unfold(2, 4, 3),
    ]
    results += [F.pad(x, (1, 2, 0, 3), value=7), torch.cat([x, 2 * x], 2), x.roll(2, 1)]
    results += [F.pad(x, (3, 2), mode) for mode in ("reflect", "replicate", "circular")]
    return _flat(*results, x.slice_scatter(x[:, :2] + 1, 1, 3, 5))


def _deep_linear():
    return nn.Sequential(nn.Linear(4133, 19), nn.ReLU(), nn.Linear(19, 40), nn.Linear(40, 3))


# With the shape of the input. A board's C library may round these functions otherwise.
FLOAT_CASES = {
    "arithmetic": lambda: (Function(_arithmetic), (3, 9, 40)),
    "functions": lambda: (Function(_functions), (3, 9, 40)),
    "movements": lambda: (Function(_movements), (6, 9, 40)),
    "deep linear": lambda: (_deep_linear(), (2, 4133)),
    "depthwise first": lambda: (nn.Conv2d(5, 5, (1, 3), groups=5), (1, 5, 1, 9)),
}


class LogMel(nn.Module):
    def __init__(self, points):
        super().__init__()
        self.points = points
        bins, centres = (
            torch.arange(points // 2 + 1)[:, None],
            torch.linspace(2, points / 2 - 9, 20),
        )
        self.register_buffer("bank", (1 - (bins - centres).abs() / 9).clamp(min=0))
        self.register_buffer("window", torch.hann_window(points))

    def forward(self, samples):
        bins = torch.stft(
            samples / 32768, self.points, 160, window=self.window, return_complex=True
        )
        return torch.log(bins.abs().square().transpose(1, 2) @ self.bank + 1e-6)


class Recurrent(nn.Module):
    def __init__(self, kind, **options):
        super().__init__()
        self.first = nn.Linear(9, 14)
        self.layers = kind(14, 21, batch_first=True, **options)
        self.last = nn.Linear(21 * (1 + self.layers.bidirectional), 8)

    def forward(self, x):
        return self.last(self.layers(self.first(x).relu())[0])


class Streaming(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Conv1d(9, 16, 3), nn.Conv1d(16, 16, 5, groups=16)
        self.cell = nn.LSTM(16, 12, batch_first=True)
        self.last = nn.Linear(12, 8)
        self.register_buffer("inputs", torch.zeros(1, 9, 2))
        self.register_buffer("between", torch.full((1, 16, 4), 0.25))
        self.register_buffer("hidden", torch.zeros(1, 1, 12))
        self.register_buffer("cells", torch.zeros(1, 1, 12))

    def forward(self, x):
        x = torch.cat([self.inputs, x], 2)
        y = torch.cat([self.between, self.first(x).relu()], 2)
        self.inputs.copy_(x[:, :, -2:])
        self.between.copy_(y[:, :, -4:])
        steps, (hidden, cells) = self.cell(
            self.second(y).transpose(1, 2), (self.hidden, self.cells)
        )
        self.hidden.copy_(hidden)
        self.cells.copy_(cells)
        return self.last(steps)
