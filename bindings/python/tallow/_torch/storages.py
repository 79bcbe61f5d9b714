"""What torch.export.save loses of a program's tensors: their flags, and which share memory."""

import collections
import operator
from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch.fx import GraphModule, Node
from torch.utils import _pytree as pytree

from tallow._errors import UNSUPPORTED_MODEL, explain
from tallow._torch import graphs
from tallow._torch.weights import extent_of, is_plain


def resolved(tensors: Mapping[str, Any]) -> dict[str, Any]:
    """A tensor may be conjugated or negated by a flag, and only its memory is saved."""

    def resolve(x: Any) -> Any:
        if not isinstance(x, torch.Tensor) or not (x.is_conj() or x.is_neg()):
            return x
        plain = x.detach().resolve_conj().resolve_neg()
        return torch.nn.Parameter(plain, False) if isinstance(x, torch.nn.Parameter) else plain

    return {name: resolve(x) for name, x in tensors.items()}


def identities(program: Any) -> dict[str, str]:
    """By a weight's name, a text that is the same for one tensor in all programs."""
    return {
        name: f"at {x.data_ptr()} {x.dtype} {x.shape} {x.stride()} {x.is_conj()} {x.is_neg()}"
        for _, name, x in lifted_tensors(program)
    }


def stand_ins_for_merged_examples(program: Any) -> Any:
    """Small example inputs that show the compiler if one tensor was given twice. Otherwise None."""
    tensors = [x for x in pytree.tree_leaves(program.example_inputs) if isinstance(x, torch.Tensor)]
    small = {id(x): torch.zeros(1) for x in tensors}
    return (tuple(small[id(x)] for x in tensors), {}) if len(small) < len(tensors) else None


def with_aliases_as_views(program: Any) -> Any:
    """If the graph writes to a tensor that shares memory with another, both become views of one."""
    lifted = list(lifted_tensors(program))
    by_storage = collections.defaultdict(list)
    for node, name, tensor in lifted:
        by_storage[tensor.untyped_storage().data_ptr()].append((node, name, tensor))
    groups = [group for group in by_storage.values() if len(group) > 1]
    if not groups:
        return program
    updated = set(program.graph_signature.buffers_to_mutate.values())
    written = written_inputs(program.graph_module) | {
        node for node, name, _ in lifted if name in updated
    }
    result = program
    for group in groups:
        used = [member for member in group if member[0].users or member[0] in written]
        tangled = [
            (node, name, x)
            for node, name, x in used
            if any(n is not node and written & {n, node} and _overlap(x, y) for n, _, y in used)
        ]
        if not tangled:
            continue
        base = next((m for m in group if all(_covers(m[2], x) for _, _, x in tangled)), None)
        if base is None or any(name in updated for _, name, _ in tangled):
            if len({(x.data_ptr(), x.shape, x.stride(), x.dtype) for _, _, x in tangled}) == 1:
                continue  # tied, which the file shows
            raise explain(
                f"the model writes to '{tangled[0][1]}' or '{tangled[1][1]}', which share memory",
                "torch.export records them as unrelated tensors",
                "keep one buffer, and take its views in forward",
                UNSUPPORTED_MODEL,
            )
        if result is program:
            result = graphs.copy_of(program)
        for node, _, x in tangled:
            if node is not base[0]:
                _replace_by_view(result.graph_module, node.name, x, base[0].name, base[2])
        graphs.name_outputs(result)
    return result


def lifted_tensors(program: Any) -> Iterator[tuple[Node, str, torch.Tensor]]:
    """The placeholder, name and tensor of each weight that has elements in the CPU's memory."""
    tensors = program.state_dict | program.constants
    placeholders = program.graph.find_nodes(op="placeholder")
    for node, spec in zip(placeholders, program.graph_signature.input_specs, strict=True):
        tensor = tensors.get(spec.target)
        if isinstance(tensor, torch.Tensor) and is_plain(tensor) and tensor.numel() > 0:
            yield node, spec.target, tensor


def _overlap(a: torch.Tensor, b: torch.Tensor) -> bool:
    return bool(max(a.data_ptr(), b.data_ptr()) < min(sum(extent_of(a)), sum(extent_of(b))))


def _covers(base: torch.Tensor, part: torch.Tensor) -> bool:
    is_alike = (base.dtype, base.is_conj(), base.is_neg()) == (
        part.dtype,
        part.is_conj(),
        part.is_neg(),
    )
    holds = base.data_ptr() <= part.data_ptr() and sum(extent_of(part)) <= sum(extent_of(base))
    return bool(is_alike and holds and base.is_contiguous())


def written_inputs(module: GraphModule) -> set[Node]:
    """The inputs that the graph may write to, directly or through a view."""
    targets: list[Any] = []
    for node in module.graph.nodes:
        if graphs.is_operator(node) and node.target._schema.is_mutable:
            infos = {
                argument.name: argument.alias_info for argument in node.target._schema.arguments
            }
            targets += [
                x for name, x in graphs.arguments_of(node) if infos[name] and infos[name].is_write
            ]
        elif any(
            n.op == "get_attr" and _has_writes(operator.attrgetter(n.target)(module))
            for n in node.all_input_nodes
        ):
            targets += node.all_input_nodes
    roots = set()
    for node in pytree.tree_leaves(targets):
        while isinstance(node, Node) and _may_alias(node):
            node = node.args[0]
        if isinstance(node, Node):
            roots.add(node)
    return roots


def _has_writes(block: Any) -> bool:
    return isinstance(block, GraphModule) and bool(written_inputs(block))


def _may_alias(node: Node) -> bool:
    if graphs.is_operator(node):
        return any(result.alias_info for result in node.target._schema.returns)
    return graphs.is_item(node)


def _replace_by_view(
    module: GraphModule, name: str, tensor: torch.Tensor, base_name: str, base: torch.Tensor
) -> None:
    inputs = {node.name: node for node in module.graph.find_nodes(op="placeholder")}
    first = next(node for node in module.graph.nodes if node.op != "placeholder")
    whole = graphs.value_of(inputs[base_name])
    offset = whole.storage_offset() + tensor.storage_offset() - base.storage_offset()
    layout = (list(tensor.shape), list(tensor.stride()), offset)
    with module.graph.inserting_before(first):
        view = module.graph.call_function(
            torch.ops.aten.as_strided.default, (inputs[base_name], *layout)
        )
    view.meta = {"val": whole.as_strided(*layout)}
    inputs[name].replace_all_uses_with(view)
    module.recompile()
