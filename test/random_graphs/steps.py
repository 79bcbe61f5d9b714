"""The steps of which random graphs are made."""

import torch
import torch.nn.functional as F

STEPS = {}


def step(weight=1, on_large=None):
    """Registers a maker. Given the tensor that comes first, it gives a function of two tensors."""

    def register(maker):
        STEPS[maker] = (weight, weight if on_large is None else on_large)
        return maker

    return register


def _axis(rng, x):
    return rng.randrange(-x.dim(), x.dim())


def constant(rng, *shape):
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
            lambda x, y: x.squeeze(a),
            lambda x, y: x.squeeze(),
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
    weight, bias = constant(rng, rng.randint(1, 20), width) / width, constant(rng, 1)
    causal = rng.random() < 0.5
    return rng.choice(
        [
            lambda x, y: F.linear(x, weight),
            lambda x, y: (x @ weight.T + bias).relu(),
            lambda x, y: x.tanh() @ y.mT / 4,
            lambda x, y: F.scaled_dot_product_attention(x.tanh(), y.tanh(), y, is_causal=causal),
        ]
    )


@step(4, 6)
def window(rng, x):
    spatial = rng.choice([1, 2, 2]) if x.dim() == 3 else 2
    channels = x.shape[-1 - spatial]
    groups = rng.choice([1, 1, channels])
    kernel = [rng.randint(1, 3) for _ in range(spatial)]
    stride, padding, dilation = rng.randint(1, 3), rng.randint(0, 1), rng.randint(1, 2)
    ceil, count = rng.random() < 0.3, rng.random() < 0.5
    weight = constant(rng, groups * rng.randint(1, 3), channels // groups, *kernel) / 4
    inverse, bias = (
        constant(rng, channels, rng.randint(1, 3), *kernel) / 4,
        constant(rng, len(weight)),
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


def _attention_by_hand(x, y, masked, fill):
    scores = x.tanh() @ y.tanh().mT / 4
    if masked:
        scores = scores.masked_fill(torch.ones_like(scores, dtype=torch.bool).triu(1), fill)
    return scores.softmax(-1) @ y


@step(3, 10)
def fusable(rng, x):
    """What the compiler merges into one kernel."""
    width, channels = x.shape[-1], x.shape[1]
    if max(width, channels) > 100:
        raise ValueError
    square = [constant(rng, width, width) / width for _ in range(3)]
    taps = constant(rng, channels, channels, 3, 3) / (4 * channels)
    scale, masked = constant(rng, width), rng.random() < 0.5
    activation = rng.choice([F.relu, F.silu, F.gelu, torch.tanh])
    fill = rng.choice([-torch.inf, -1e9, -1e4, 0.0])

    def project(x, y):
        heads = (F.linear(x.tanh(), w).unflatten(-1, (-1, 1 + masked)) for w in square)
        return F.scaled_dot_product_attention(*(h.transpose(-2, -3) for h in heads))

    return rng.choice(
        [
            project,
            lambda x, y: _attention_by_hand(x, y, masked, fill),
            lambda x, y: _attention_by_hand(x, y, True, fill).nan_to_num(),
            lambda x, y: activation(F.linear(x, square[0]) + y),
            lambda x, y: activation(y + F.conv2d(x, taps, padding=1)),
            lambda x, y: x * (x.pow(2).mean(-1, True) + 0.5).rsqrt() * scale,
            lambda x, y: F.layer_norm(x + y, (width,), eps=0.5) * scale + scale,
            lambda x, y: F.group_norm(F.conv2d(x, taps, padding=1) + y, 1 + masked, eps=0.5),
            lambda x, y: F.interpolate(x, scale_factor=2.0, mode="bilinear"),
        ]
    )


@step(2, 4)
def exact(rng, x):
    """What turns noise into a wrong answer."""
    a = _axis(rng, x)
    return rng.choice(
        [
            lambda x, y: (x == 0).float(),
            lambda x, y: x.sign(),
            lambda x, y: torch.where(x > 0, y, 1.0),
            lambda x, y: x.abs().sqrt(),
            lambda x, y: (y / x.abs().clamp(min=1e-9)).tanh(),
            lambda x, y: (x.std(a, correction=0, keepdim=True) == 0).float(),
            lambda x, y: (20 * x).softmax(a).clamp(min=2e-38).log() / 20,
        ]
    )


@step(2)
def halves(rng, x):
    half, number = rng.choice([torch.float16, torch.bfloat16]), rng.choice([0.3337, 1e-3, 1e5])
    function = rng.choice(
        [
            lambda x, y: x * number,
            lambda x, y: x + number,
            lambda x, y: x * (y.amax().tanh() * number),
            lambda x, y: x / (y.amax().abs() + number),
            lambda x, y: y.amax() - x,
            lambda x, y: x + y.to(half),
            lambda x, y: F.silu(x),
            lambda x, y: x.relu().clamp(max=2),
        ]
    )
    return lambda x, y: function(x.to(half), y).float()


@step(1, 16)
def image(rng, x):
    """What has a fast path of its own, on images that are large enough."""
    _, channels, height, width = x.shape
    if channels > 100:
        raise ValueError
    dense = constant(rng, rng.choice([channels, 20, 32]), channels, 3, 3) / (3 * channels**0.5)
    bias = constant(rng, len(dense)) if rng.random() < 0.5 else None
    wide = 4 * channels if height * width > 1500 else channels
    grow, shrink = constant(rng, wide, channels, 1, 1) / 4, constant(rng, channels, wide, 1, 1) / 8
    depthwise, up = constant(rng, wide, 1, 3, 3) / 3, constant(rng, channels, 8, 2, 2) / 4
    padding, factor = rng.randint(0, 1), rng.choice([0.6, 1.01, 2.0, 2.03])
    mode = rng.choice(["nearest", "nearest-exact", "bilinear", "bicubic"])
    pooled = rng.choice([1, 2, 3])

    def bottleneck(x, y):
        inner = F.conv2d(F.relu6(F.conv2d(x, grow)), depthwise, padding=1, groups=wide)
        return F.conv2d(F.relu6(inner), shrink)

    if wide > channels:
        return bottleneck
    return rng.choice(
        [
            lambda x, y: F.conv2d(x, dense, bias, padding=padding),
            lambda x, y: F.conv2d(x, dense, bias, padding=1).relu(),
            lambda x, y: F.conv2d(x, dense, bias, padding=1).add_(y),
            bottleneck,
            lambda x, y: F.conv_transpose2d(x, up, stride=2),
            lambda x, y: F.interpolate(x, scale_factor=factor, mode=mode),
            lambda x, y: F.adaptive_avg_pool2d(F.conv2d(x, grow).relu(), pooled),
        ]
    )


@step(0, 1)
def recurrent(rng, x):
    (batch, length, width), cells = x.shape, rng.choice([8, 20])
    if length > 12:
        raise ValueError
    weights = [constant(rng, 3 * cells, n) / 4 for n in (width, cells)]

    def run(x, y):
        start = x.new_zeros(1, batch, cells)
        return torch.gru(x, start, weights, False, 1, 0.0, False, False, True)[0]

    return run
