"""PyTorch's operators, and its ways to write them as others. Each function needs PyTorch."""

import functools
from collections.abc import Mapping
from typing import Any

from tallow._errors import explain


def operator_named(name: str) -> Any:
    """An overload, as in aten.add.Tensor, or all of them, as in aten.add. None if there is none."""
    import torch

    operator: Any = torch.ops
    for part in name.removeprefix("torch.ops.").replace("::", ".").split("."):
        operator = getattr(operator, part, None)
    is_operator = isinstance(operator, torch._ops.OpOverload | torch._ops.OpOverloadPacket)
    return operator if is_operator else None


def overloads_of(option: str, entry: Any) -> list[Any]:
    """Of an operator that a user has given, or named."""
    operator = operator_named(str(entry)) or operator_named(f"aten.{entry}")
    if operator is None:
        raise explain(
            f"{entry!r:.60} in {option} is none of PyTorch's operators",
            "the name is misspelt, or the library that defines it is not imported",
            'write it as "aten.add", "aten.add.Tensor" or torch.ops.aten.add',
        )
    if not hasattr(operator, "overloads"):
        return [operator]
    return [getattr(operator, overload) for overload in operator.overloads()]


def is_kept_whole(operator: Any) -> bool:
    """PyTorch's decompositions round integer interpolation otherwise than its kernels do, and would
    hide that a model was left in training mode."""
    return any(part in str(operator) for part in ("upsample_", "dropout", "rrelu"))


@functools.cache
def _into_core_aten() -> Any:
    import torch

    return torch.export.default_decompositions()


def decomposition_of(operator: Any) -> Any:
    """PyTorch's own, into Core ATen if it has one. None if it has none."""
    from torch._decomp import decomposition_table

    if operator in _into_core_aten():
        return _into_core_aten()[operator]
    return decomposition_table.get(operator)


def table_of(option: Any) -> dict[Any, Any]:
    """The option `decompositions`: functions by operator, or operators for PyTorch's functions."""
    if not option:
        return {}
    if not isinstance(option, Mapping | list | tuple | set | frozenset):
        option = [option]
    table: dict[Any, Any] = {}
    for entry in option:
        overloads = overloads_of("decompositions", entry)
        found = {
            overload: option[entry] if isinstance(option, Mapping) else decomposition_of(overload)
            for overload in overloads
        }
        if not any(map(callable, found.values())):
            raise explain(
                f"there is no decomposition for {entry}",
                "PyTorch has none, or what was given for it is no function",
                "pass a dict with a function for it",
            )
        table |= {overload: function for overload, function in found.items() if function}
    return table
