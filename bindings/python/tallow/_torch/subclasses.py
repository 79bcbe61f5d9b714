"""Weights that are tensor subclasses, such as torchao's quantized ones."""

from typing import Any

import torch
from torch.fx import Node
from torch.utils._python_dispatch import is_traceable_wrapper_subclass

from tallow._torch import graphs

aten = torch.ops.aten


def has_any(program: Any) -> bool:
    return any(
        map(is_traceable_wrapper_subclass, (program.state_dict | program.constants).values())
    )


def mark_integer_weights(unwrapped: Any, original: Any) -> None:
    """torchao converts int8 weights as any model might. Only its own may go to the integer
    kernels, so those get its operator for that."""
    if not hasattr(torch.ops.torchao, "dequantize_affine"):
        return
    graph = unwrapped.graph
    for name, target in unwrapped.graph_signature.inputs_to_parameters.items():
        if target in original.state_dict:
            continue
        [weight] = graph.find_nodes(op="placeholder", target=name)
        if graphs.value_of(weight).dtype != torch.int8:
            continue
        for transpose in [node for node in weight.users if node.target is aten.t.default]:
            for conversion in [
                node for node in transpose.users if node.target is aten._to_copy.default
            ]:
                if graphs.value_of(conversion).is_floating_point():
                    _dequantize_instead(conversion, weight)
    unwrapped.graph_module.recompile()


def _dequantize_instead(conversion: Node, weight: Node) -> None:
    graph, result = conversion.graph, graphs.value_of(conversion)
    filters, depth = graphs.value_of(weight).shape
    with graph.inserting_before(conversion):
        scales = graph.call_function(aten.ones.default, ([filters],), {"dtype": torch.float32})
        arguments = (weight, [1, depth], scales, None, torch.int8, -128, 127, result.dtype)
        floats = graph.call_function(torch.ops.torchao.dequantize_affine.default, arguments)
    scales.meta = conversion.meta | {"val": result.new_empty(filters, dtype=torch.float32)}
    floats.meta = conversion.meta | {"val": result.new_empty(filters, depth)}
    conversion.target, conversion.args, conversion.kwargs = aten.t.default, (floats,), {}
