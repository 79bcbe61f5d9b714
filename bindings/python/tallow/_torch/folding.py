"""Computes in PyTorch what Tallow lacks, where that depends on nothing but weights."""

from collections.abc import Callable, Collection
from typing import Any

import torch
from torch.export.graph_signature import InputKind, InputSpec, TensorArgument
from torch.fx import Node
from torch.fx.node import map_arg

from tallow._torch import graphs, storages


def written_weights(program: Any) -> set[str]:
    written = storages.written_inputs(program.graph_module)
    signature = program.graph_signature
    in_place = {name for node, name, _ in storages.lifted_tensors(program) if node in written}
    return in_place | {
        *signature.buffers_to_mutate.values(),
        *signature.parameters_to_mutate.values(),
    }


def folded(program: Any, refused: Collection[str], may_change: Callable[[str], bool]) -> Any:
    """The program with the results of these operators as constants. None if none can be."""
    result = graphs.copy_of(program)
    graph = result.graph
    values: dict[Node, Any] = {
        node: x for node, name, x in storages.lifted_tensors(result) if not may_change(name)
    }
    fixed, written = set(values), storages.written_inputs(result.graph_module)
    for node in graph.nodes:
        is_pure = graphs.is_item(node) or (graphs.is_operator(node) and not node.is_impure())
        if (
            is_pure
            and node not in written
            and fixed.issuperset(node.all_input_nodes)
            and not graphs.symbols_needed([node])
        ):
            fixed.add(node)
    ends = [
        node
        for node in sorted(fixed)
        if str(graphs.source_of(node).target) in refused
        and isinstance(graphs.value_of(node), torch.Tensor)
    ]
    if not ends:
        return None
    with torch.no_grad():
        for node in graphs.ancestors(ends, lambda node: node not in values):
            args, kwargs = map_arg((node.args, node.kwargs), values.__getitem__)
            values[node] = node.target(*args, **kwargs)
    result._constants = dict(program.constants)
    sources = dict.fromkeys(map(graphs.source_of, ends))
    for node in ends:
        _lift(result, node, values[node])
    for source in sources.keys() - set(ends):
        graph.erase_node(source)
    graphs.name_outputs(result)
    result.graph_module.recompile()
    return result


def _lift(program: Any, node: Node, value: torch.Tensor) -> None:
    with program.graph.inserting_before(next(iter(program.graph.nodes))):
        constant = program.graph.placeholder(f"c_{node.name}")
    constant.meta["val"] = graphs.value_of(node)
    node.replace_all_uses_with(constant)
    program.graph.erase_node(node)
    program.constants[constant.name] = value.detach().clone()
    spec = InputSpec(InputKind.CONSTANT_TENSOR, TensorArgument(constant.name), constant.name)
    program.graph_signature.input_specs.insert(0, spec)
