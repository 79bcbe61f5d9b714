"""Cuts a graph into phases that alternate between PyTorch (even) and Tallow (odd).

Each node goes into the first phase of its kind that its inputs allow. Views and arithmetic on sizes
float: they are made again on whichever side reads them, so that no view is copied across the
boundary, and results share memory as PyTorch's do.
"""

import operator
from collections.abc import Callable, Collection
from dataclasses import dataclass

import torch
from torch.fx import Graph, GraphModule, Node

from tallow._torch import graphs


@dataclass(frozen=True)
class Part:
    """What one call of Tallow does."""

    inputs: list[Node]
    nodes: list[Node]
    outputs: list[Node]

    def as_graph(self) -> Graph:
        graph = Graph()
        copies = {node: graph.placeholder(node.name) for node in self.inputs}
        for node in self.nodes:
            copies[node] = graph.node_copy(node, copies.__getitem__)
        graph.output([copies[node] for node in self.outputs])
        for node in graph.nodes:
            node.meta = {}  # the fake tensors would outlive the compile
        return graph


def partition(
    module: GraphModule, kept: Collection[Node], build: Callable[[Part], torch.nn.Module]
) -> GraphModule:
    """Gives a module that runs the `kept` operators itself, and calls what `build` makes."""
    *nodes, output = module.graph.nodes
    floating = {
        node
        for node in nodes
        if graphs.source_of(node) not in kept and (graphs.is_view(node) or graphs.is_size(node))
    }
    phases = _assign_phases(nodes, kept, floating)
    parts = _collect_parts(module.graph, phases, floating)
    attributes = {
        node.target: operator.attrgetter(node.target)(module)
        for node in module.graph.find_nodes(op="get_attr")
    }
    graph = Graph()
    copies: dict[Node, Node] = {}

    def copy_of(node: Node) -> Node:
        for missing in graphs.ancestors([node], lambda other: other not in copies):
            copies[missing] = graph.node_copy(missing, copies.__getitem__)
            copies[missing].meta = {}
            if missing.target is torch.ops.aten.view.default:
                # A pattern's replacement may have other strides than the view counted on.
                copies[missing].target = torch.ops.aten.reshape.default
        return copies[node]

    for phase, members in sorted(phases.items()):
        if phase % 2 == 0:
            for node in members:
                copy_of(node)
        elif (part := parts[phase]).outputs:
            name = f"tallow_{phase // 2}"
            attributes[name] = build(part)
            call = graph.call_module(name, tuple(map(copy_of, part.inputs)))
            for index, node in enumerate(part.outputs):
                copies[node] = graph.call_function(operator.getitem, (call, index))
    graph.output(torch.fx.map_arg(output.args[0], copy_of))
    return GraphModule(attributes, graph)


def _assign_phases(
    nodes: list[Node], kept: Collection[Node], floating: set[Node]
) -> dict[int, list[Node]]:
    phases: dict[int, list[Node]] = {}
    phase_of: dict[Node, int] = {}
    latest_effect = 0
    for node in nodes:
        phase = max((phase_of[source] for source in node.all_input_nodes), default=0)
        if node in kept:
            phase += phase % 2
            if _may_have_effects(node):
                latest_effect = phase = max(phase, latest_effect)
        elif graphs.is_work(node) and node not in floating:
            phase += 1 - phase % 2
        phase_of[node] = phase
        if node not in floating:
            phases.setdefault(phase, []).append(node)
    return phases


def _may_have_effects(node: Node) -> bool:
    """These keep their order, so that a seed gives PyTorch's numbers and no collective hangs."""
    return (
        not graphs.is_operator(node)
        or node.target.namespace != "aten"
        or torch.Tag.nondeterministic_seeded in node.target.tags
        or node.is_impure()
    )


def _collect_parts(
    graph: Graph, phases: dict[int, list[Node]], floating: set[Node]
) -> dict[int, Part]:
    sources = graphs.symbol_sources(graph)
    parts = {}
    wanted = list(graph.output_node().all_input_nodes)
    for phase, members in phases.items():
        if phase % 2 == 0:
            wanted += [source for node in members for source in node.all_input_nodes]
            continue
        nodes = graphs.ancestors(members, floating.union(members).__contains__)
        parts[phase] = Part(graphs.inputs_of(nodes, sources), nodes, [])
        wanted += parts[phase].inputs
    views = graphs.ancestors(wanted, floating.__contains__)
    needed = {*wanted, *(source for node in views for source in node.all_input_nodes)}
    for phase, part in parts.items():
        part.outputs.extend(node for node in phases[phase] if node in needed)
    return parts
