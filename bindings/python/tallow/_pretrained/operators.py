"""The two operators that a pretrained model is given. lower_pretrained.cc lowers them."""

import torch
from torch import Tensor

GROUP = 32


def unpack(levels: Tensor, scales: Tensor, depth: int) -> Tensor:
    """The weights that kernels/portable/dynamic_linear.h describes, as floats."""
    if levels.dtype == torch.int8:
        return levels.float() * scales[:, None]
    nibbles = torch.stack([levels % 16, levels // 16], -1).view(*scales.shape, GROUP)
    return ((nibbles.float() - 8) * scales.float()[..., None]).flatten(1)[:, :depth]


@torch.library.custom_op("tallow::integer_linear", mutates_args=())  # type: ignore[untyped-decorator]
def integer_linear(input: Tensor, weight: Tensor, scales: Tensor, bias: Tensor) -> Tensor:
    return torch.nn.functional.linear(input, unpack(weight, scales, input.shape[-1]), bias)


@torch.library.custom_op("tallow::cached_attention", mutates_args=())  # type: ignore[untyped-decorator]
def cached_attention(
    query: Tensor,
    keys: Tensor,
    values: Tensor,
    last_keys: Tensor,
    bias: Tensor | None,
    key_scales: Tensor | None,
    value_scales: Tensor | None,
    window: int,
    may_round: bool,
    scale: float,
    soft_cap: float,
) -> Tensor:
    """As kernels/portable/cached_attention.cc describes it."""
    held = int(last_keys.max()) + 1

    def widened(cache: Tensor, scales: Tensor | None) -> Tensor:
        rows = cache[:, :held].float()
        if scales is not None:
            rows = rows * scales[:, :held].repeat_interleave(GROUP, -1)[..., : rows.shape[-1]]
        return rows.repeat_interleave(query.shape[2] // rows.shape[2], 2)

    scores = torch.einsum("bqhd,bkhd->bhqk", query, widened(keys, key_scales)) * scale
    if soft_cap:
        scores = soft_cap * (scores / soft_cap).tanh()
    if bias is not None:
        scores = scores + bias[..., :held]
    age = last_keys[:, None] - torch.arange(held)
    weights = scores.masked_fill((age < 0) | (age >= (window or held)), -torch.inf).softmax(-1)
    return torch.einsum("bhqk,bkhd->bqhd", weights, widened(values, value_scales)).contiguous()


integer_linear.register_fake(lambda x, weight, *_: x.new_empty(*x.shape[:-1], weight.shape[0]))
cached_attention.register_fake(
    lambda x, keys, values, *_: x.new_empty(*x.shape[:3], values.shape[3])
)
