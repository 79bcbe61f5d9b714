"""Mixtures of experts as two plain layers.

Each token goes through all experts, and the router's weights pick among the results.
"""

from typing import Any

import torch
from torch import Tensor, nn


def _linear(weight: Tensor) -> nn.Linear:
    layer = nn.Linear(weight.shape[1], weight.shape[0], bias=False, device="meta")
    layer.weight = nn.Parameter(weight.contiguous(), requires_grad=False)
    return layer


class AllExperts(nn.Module):
    def __init__(self, experts: Any) -> None:
        super().__init__()
        self.count = experts.num_experts
        self.up = _linear(experts._parameters.pop("gate_up_proj").data.flatten(0, 1))
        self.down = _linear(experts._parameters.pop("down_proj").data.transpose(0, 1).flatten(1))
        self.original = experts  # for its activation

    def forward(self, hidden_states: Tensor, top_k_index: Tensor, top_k_weights: Tensor) -> Tensor:
        is_chosen = top_k_index[..., None] == torch.arange(self.count)
        shares = (is_chosen * top_k_weights[..., None]).sum(1)
        inner = self.original._apply_gate(self.up(hidden_states).unflatten(1, (self.count, -1)))
        return self.down((inner * shares[..., None]).flatten(1))


def replace_experts(model: Any) -> None:
    for parent in list(model.modules()):
        for name, part in parent.named_children():
            if [getattr(part, x, None) for x in ("has_gate", "has_bias", "is_transposed")] == [
                True,
                False,
                False,
            ]:
                setattr(parent, name, AllExperts(part))
