"""Small facts about FX graphs, and how to make one."""

import copy
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import torch
from torch._dispatch.python import enable_python_dispatcher
from torch.fx import Graph, GraphModule, Node
from torch.fx.experimental.proxy_tensor import make_fx
from torch.fx.experimental.symbolic_shapes import statically_known_true, sym_eq
from torch.utils import _pytree as pytree

SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)


def value_of(node: Node) -> Any:
    return node.meta.get("val")


def leaves_of(node: Node) -> list[Any]:
    return [leaf for leaf in pytree.tree_leaves(value_of(node)) if leaf is not None]


def is_operator(node: Node) -> bool:
    return isinstance(node.target, torch._ops.OpOverload)


def is_item(node: Node) -> bool:
    """Whether it picks one of an operator's several results."""
    return node.target is operator.getitem


def source_of(node: Node) -> Any:
    return node.args[0] if is_item(node) else node


def is_view(node: Node) -> bool:
    source = source_of(node)
    return is_operator(source) and bool(source.target.is_view)


def is_scalar(node: Node) -> bool:
    return isinstance(value_of(node), (*SYMBOLIC, int, float))


def makes_symbol(node: Node) -> bool:
    """Whether a size or a number that it gives depends on data."""
    return bool(source_of(node).meta.get("unbacked_bindings"))


def is_size(node: Node) -> bool:
    """Whether it is arithmetic on sizes, which Tallow does from formulas."""
    if node.op != "call_function" or is_item(node) or not is_scalar(node) or makes_symbol(node):
        return False
    if is_operator(node):
        return bool(node.target._opname.startswith("sym_"))
    return not isinstance(node.target, torch._ops.HigherOrderOperator)


def is_work(node: Node) -> bool:
    return node.op == "call_function" and not is_item(node) and not is_size(node)


def ancestors(nodes: Iterable[Node], follows: Callable[[Node], bool]) -> list[Node]:
    """These nodes and all that they read, as far as `follows` holds, in the graph's order."""
    found = set()
    waiting = list(nodes)
    while waiting:
        node = waiting.pop()
        if node not in found and follows(node):
            found.add(node)
            waiting += node.all_input_nodes
    return sorted(found)


def arguments_of(node: Node) -> Iterator[tuple[str, Any]]:
    """Those of an operator, by their names in its schema."""
    names = [argument.name for argument in node.target._schema.arguments]
    yield from zip(names, node.args, strict=False)
    yield from ((name, node.kwargs[name]) for name in names if name in node.kwargs)


def are_alike(a: Any, b: Any) -> bool:
    """Whether two results are tensors of one type and shape, whatever the inputs are."""
    if not isinstance(a, torch.Tensor) or not isinstance(b, torch.Tensor):
        return False
    return a.dtype == b.dtype and bool(statically_known_true(sym_eq(a.shape, b.shape)))


def trace(
    function: Callable[..., Any],
    inputs: Sequence[Any],
    decompositions: Mapping[Any, Any] | None = None,
    as_export: bool = False,
) -> GraphModule:
    """Gives the operators that torch.compile would see, or those that torch.export would."""
    tracer = make_fx(function, dict(decompositions or {}), pre_dispatch=as_export)
    with torch.no_grad(), enable_python_dispatcher():
        module = tracer(*inputs)
    module.graph.eliminate_dead_code()
    return module


def symbols_in(node: Node) -> Iterator[tuple[int | None, torch.SymInt]]:
    """The symbols that can be read off its result: its sizes by dimension, or the int itself."""
    value = value_of(node)
    sizes: Any = enumerate(value.shape) if isinstance(value, torch.Tensor) else [(None, value)]
    for dimension, size in sizes:
        if isinstance(size, torch.SymInt) and size.node.expr.is_Symbol:
            yield dimension, size


def symbols_needed(nodes: Iterable[Node]) -> set[Any]:
    """Those in the sizes and numbers that the nodes give."""
    values = [x for node in nodes for x in leaves_of(node)]
    sizes = [s for x in values for s in (x.shape if isinstance(x, torch.Tensor) else [x])]
    return {s for size in sizes if isinstance(size, SYMBOLIC) for s in size.node.expr.free_symbols}


def symbol_sources(graph: Graph) -> dict[Any, Node]:
    """The first input or operator from whose result each symbol can be read."""
    nodes = [node for node in graph.nodes if node.op == "placeholder" or makes_symbol(node)]
    return {size.node.expr: node for node in reversed(nodes) for _, size in symbols_in(node)}


def inputs_of(nodes: Sequence[Node], sources: Mapping[Any, Node]) -> list[Node]:
    """What these nodes read from others, and what else it takes to know all their sizes."""
    inside = set(nodes)
    read = dict.fromkeys(source for node in nodes for source in node.all_input_nodes)
    inputs = [node for node in read if node not in inside]
    needed = symbols_needed(nodes)
    while True:
        known = {size.node.expr for node in inputs for _, size in symbols_in(node)}
        missing = (needed | symbols_needed(inputs)) - known
        if not missing:
            return inputs
        inputs.append(sources[min(missing, key=str)])


def copy_of(program: Any) -> Any:
    """An ExportedProgram with the same weights, whose graph and signature can be changed."""
    result = copy.copy(program)
    result._graph_module = copy.deepcopy(program.graph_module)
    result._graph_signature = copy.deepcopy(program.graph_signature)
    for copied, original in zip(result.graph.nodes, program.graph.nodes, strict=True):
        copied.name = original.name
    return result


def name_outputs(program: Any) -> None:
    """Brings an ExportedProgram's signature up to date with the nodes that its graph returns."""
    outputs = program.graph.output_node().args[0]
    for spec, output in zip(program.graph_signature.output_specs, outputs, strict=True):
        if isinstance(output, Node):
            spec.arg = type(spec.arg)(output.name)
