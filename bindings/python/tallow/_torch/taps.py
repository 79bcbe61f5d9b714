"""An exported program's modules, and copies of it that give out results from inside."""

import copy
import os
import re
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch.export.graph_signature import OutputKind, OutputSpec, TensorArgument
from torch.fx import Node
from torch.utils import _pytree as pytree

from tallow._torch.graphs import copy_of

# Static int8 makes these part of the layer before them, and rounds only after them.
_FOLDED = {"batch_norm", "clamp", "hardtanh", "relu", "relu6"}


def _calls(node: Node) -> list[tuple[str, str]]:
    """The calls of modules that the node is in, from the outside in, each with its module."""
    stack = node.meta.get("nn_module_stack", {})
    return [
        (call, path)
        for call, (path, _) in stack.items()
        if path and not path.startswith("_empty_nn_module")
    ]


def module_of(node: Node) -> str:
    return calls[-1][1] if (calls := _calls(node)) else ""


def line_of(node: Node) -> str:
    """The innermost line that is not PyTorch's own, or else the innermost."""
    frames = re.findall(r'File "(.*?)", line (\d+)', node.meta.get("stack_trace") or "")
    users = [
        frame for frame in frames if not re.search(r"[/\\]torch[/\\]|<eval_with_key>", frame[0])
    ]
    file, line = (users or frames or [("", "")])[-1]
    return f"{os.path.basename(file)}:{line}" if file else ""


def results(program: Any) -> list[Node]:
    return [
        node
        for node in program.graph.nodes
        if node.op == "call_function" and isinstance(node.meta.get("val"), torch.Tensor)
    ]


def is_at_a_border(node: Node) -> bool:
    return any(user.op == "output" or _calls(user) != _calls(node) for user in node.users)


def modules_left(node: Node) -> Iterator[str]:
    """The modules that have the node's result as one of theirs, from the inside out."""
    for call in reversed(_calls(node)):
        if any(user.op == "output" or call not in _calls(user) for user in node.users):
            yield call[1]


def after_folding(node: Node) -> Node:
    while len(node.users) == 1:
        user = next(iter(node.users))
        if getattr(user.target, "_opname", "").rstrip("_") not in _FOLDED:
            break
        node = user
    return node


def layers(program: Any) -> list[str]:
    """The modules that read a matrix or a filter."""
    inputs = set(program.graph_signature.user_inputs)
    weights = [
        node
        for node in program.graph.find_nodes(op="placeholder")
        if node.name not in inputs and getattr(node.meta.get("val"), "ndim", 0) >= 2
    ]
    readers = [user for x in weights if x.meta["val"].is_floating_point() for user in x.users]
    return list(dict.fromkeys(module_of(user) for user in readers if user.op != "output"))


def tapped(program: Any, taps: Sequence[Node]) -> Any:
    """A copy that returns a tuple of these nodes' results, in place of its own."""
    result = copy_of(program)
    graph, signature = result.graph, result.graph_signature
    by_name = {node.name: node for node in graph.nodes}
    copies = []
    for tap in taps:
        node = by_name[tap.name]
        # At once, as a later operator may write over it.
        with graph.inserting_after(node):
            copies.append(graph.call_function(torch.ops.aten.clone.default, (node,)))
        copies[-1].meta = dict(node.meta)
    output = graph.output_node()
    updates = [
        (spec, node)
        for spec, node in zip(signature.output_specs, output.args[0], strict=True)
        if spec.kind != OutputKind.USER_OUTPUT
    ]
    output.args = ((*(node for _, node in updates), *copies),)
    signature.output_specs = [spec for spec, _ in updates] + [
        OutputSpec(OutputKind.USER_OUTPUT, TensorArgument(node.name), None) for node in copies
    ]
    whole = copy.copy(program.module_call_graph[0])
    whole.signature = copy.copy(whole.signature)
    whole.signature.out_spec = pytree.tree_structure((0,) * len(copies))
    result._module_call_graph = [whole]
    result.graph_module.recompile()
    return result
