"""Finds the nodes that Tallow cannot run, and decomposes them where that helps."""

import tempfile
from typing import Any

import torch
from torch._guards import detect_fake_mode
from torch._subclasses import FakeTensor
from torch.fx import Graph, Node
from torch.utils import _pytree as pytree

from tallow import _native
from tallow._compile import call_compiler
from tallow._decompositions import decomposition_of, is_kept_whole
from tallow._torch import archive, graphs, log
from tallow._torch.settings import Settings

DISABLED = "it is in disabled_ops"
RANDOM = "it draws from PyTorch's random numbers"
COLLECTIVE = "it is a collective operator"
BY_DESIGN = (DISABLED, RANDOM, COLLECTIVE)
_DEEPEST_DECOMPOSITION = 6

Reasons = dict[Node, str]
Sources = dict[Any, Node]


def lower(graph: Graph, settings: Settings) -> Reasons:
    """Gives the operators that stay in PyTorch, each with the reason."""
    return _lower(graph, settings, graphs.symbol_sources(graph), 0)


def _lower(graph: Graph, settings: Settings, sources: Sources, depth: int) -> Reasons:
    _drop_empty_results(graph)
    operators = [node for node in graph.nodes if graphs.is_work(node)]
    reasons = {node: why for node in operators if (why := _why_not(node, settings, sources))}
    refused = _ask_compiler(graph, set(operators) - set(reasons), settings, sources)
    for node, why in refused.items():
        if depth == _DEEPEST_DECOMPOSITION or not _decompose(node, settings, sources, depth):
            reasons[node] = why
    return reasons


def _why_not(node: Node, settings: Settings, sources: Sources) -> str:
    if not graphs.is_operator(node):
        return "it is a higher-order operator"
    if node.target in settings.disabled:
        return DISABLED
    if "c10d" in node.target.namespace:
        return COLLECTIVE
    arguments = dict(graphs.arguments_of(node))
    is_attention = "attention" in node.target._opname and not arguments.get("dropout_p")
    if torch.Tag.nondeterministic_seeded in node.target.tags and not is_attention:
        return RANDOM
    results = graphs.leaves_of(node)
    if (
        graphs.makes_symbol(node)
        or not results
        or not all(isinstance(x, torch.Tensor) for x in results)
    ):
        return "it gives a number, or a size that depends on data"
    if node.target._schema.is_mutable:
        return "it writes to a tensor"
    if node.target._opname.startswith("as_strided"):
        base: Any = node.args[0]
        if base.op != "call_function" or graphs.is_view(base):
            return "it reads the memory around a view or an input"
    read = graphs.ancestors([node], lambda other: other is node or graphs.is_size(other))
    if (
        not graphs.symbols_needed(x for n in read for x in (n, *n.all_input_nodes))
        <= sources.keys()
    ):
        return "it reads a number that depends on data"
    operands = torch.fx.map_arg(list(arguments.values()), lambda n: graphs.value_of(n))
    return next(filter(None, map(_why_not_value, pytree.tree_leaves((operands, results)))), "")


def _why_not_value(value: Any) -> str:
    if isinstance(value, complex) or (isinstance(value, int) and not -(2**63) <= value < 2**63):
        return f"it takes the number {value}"
    if not isinstance(value, torch.Tensor):
        return ""
    if value.device.type != "cpu":
        return f"it has a tensor on the device {value.device}"
    if type(value) is not FakeTensor or value.layout != torch.strided or value.is_nested:
        return "it has a tensor that is not plain and dense"
    if value.dtype not in archive.TYPE_CODES:
        return f"it has a tensor of type {value.dtype}"
    return "it has a tensor of over 8 dimensions" if value.dim() > _native.MAX_RANK else ""


def _ask_compiler(
    graph: Graph, candidates: set[Node], settings: Settings, sources: Sources
) -> Reasons:
    work = {node for node in graph.nodes if graphs.source_of(node) in candidates}
    if not work:
        return {}
    nodes = graphs.ancestors(work, lambda node: node in work or graphs.is_size(node))
    inputs = graphs.inputs_of(nodes, sources)
    outputs = [n for n in nodes if n in work and not work.issuperset(n.users)]
    text = archive.Blueprint(inputs, nodes, outputs).text()
    key = settings.cache.key(["support", text, str(settings.request)])
    refused = settings.cache.find_note(key)
    if refused is None:
        with tempfile.TemporaryDirectory(prefix="tallow-") as folder:
            source = archive.write(folder, text, {})
            error, reply = call_compiler(settings.request | {"_check_only": True}, [source])
        refused = reply.get("_nodes", {})
        if error and not refused:
            raise error
        settings.cache.keep_note(key, refused)
    return {node: refused[node.name] for node in nodes if node.name in refused}


def _decompose(node: Node, settings: Settings, sources: Sources, depth: int) -> bool:
    """Only if Tallow can run all that comes of it, as PyTorch is quicker on the whole."""
    decomposition = None if is_kept_whole(node.target) else decomposition_of(node.target)
    if decomposition is None:
        return False
    operands = node.all_input_nodes

    def apply(*values: Any) -> Any:
        given = dict(zip(operands, values, strict=True))
        args, kwargs = torch.fx.map_arg((node.args, node.kwargs), given.__getitem__)
        return decomposition(*args, **kwargs)

    try:
        with detect_fake_mode(graphs.leaves_of(node)):
            graph = graphs.trace(apply, list(map(graphs.value_of, operands))).graph
        if graph.find_nodes(op="get_attr") or _lower(graph, settings, sources, depth + 1):
            return False
    except Exception as error:
        log.debug("cannot decompose %s: %s", node.target, error)
        return False
    return _inline(node, graph)


def _inline(node: Node, graph: Graph) -> bool:
    is_several = isinstance(graphs.value_of(node), list | tuple)
    positions = {user: user.args[1] for user in node.users} if is_several else {node: 0}
    results = pytree.tree_leaves(graph.output_node().args)
    for old, position in positions.items():
        new = results[position] if position < len(results) else None
        if new is None or not graphs.are_alike(graphs.value_of(old), graphs.value_of(new)):
            return False
    copies = dict(zip(graph.find_nodes(op="placeholder"), node.all_input_nodes, strict=True))
    place = {key: node.meta[key] for key in ("stack_trace", "nn_module_stack") if key in node.meta}
    with node.graph.inserting_before(node):
        for inner in graph.nodes:
            if inner.op == "call_function":
                copies[inner] = node.graph.node_copy(inner, copies.__getitem__)
                copies[inner].meta |= place
        for old, position in positions.items():
            new = copies[results[position]]
            if not graphs.is_view(node):
                # It keeps the strides that later nodes count on, and costs Tallow nothing.
                new = node.graph.call_function(torch.ops.aten.clone.default, (new,))
                new.meta = dict(old.meta)
            old.replace_all_uses_with(new)
    for old in dict.fromkeys([*positions, node]):
        node.graph.erase_node(old)
    return True


def _drop_empty_results(graph: Graph) -> None:
    """Backward operators give None for the gradients that nobody needs."""
    for node in graph.nodes:
        if graphs.is_item(node) and graphs.is_operator(node.args[0]) and not graphs.leaves_of(node):
            for user in list(node.users):
                user.args, user.kwargs = torch.fx.map_arg(
                    (user.args, user.kwargs), lambda n, empty=node: None if n is empty else n
                )
            graph.erase_node(node)
