"""What happens to a graph that Tallow cannot compile."""

from collections.abc import Callable
from typing import Any

import torch
from torch.fx import GraphModule

from tallow._errors import BAD_CALL, Error
from tallow._holders import warn_once


def fall_back(module: GraphModule, reason: Error, way: str) -> Callable[..., Any]:
    if way == "error" or reason.code == BAD_CALL:  # a wrong option is no reason to fall back
        raise reason
    engine = "Inductor" if way == "inductor" else "eager PyTorch"
    warn_once((way, str(reason)), f"Tallow leaves a graph to {engine}: {reason}")
    runs: Callable[..., Any] = module.forward
    return torch.compile(runs, backend="inductor") if way == "inductor" else runs
