"""torch.compile(model, backend="tallow"), which PyTorch finds through the package's entry point."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._dynamo.backends.common import aot_autograd
from torch._guards import TracingContext
from torch.fx import Graph, GraphModule, Node

from tallow._errors import UNSUPPORTED_MODEL, Error, explain
from tallow._torch import graphs, log, support
from tallow._torch.fallback import fall_back
from tallow._torch.partition import partition
from tallow._torch.piece import Piece
from tallow._torch.settings import Settings


def backend(
    module: GraphModule, example_inputs: Sequence[Any], options: Any = None, mode: Any = None
) -> Any:
    if mode is not None:
        raise explain(
            f"the backend 'tallow' has no mode '{mode}'",
            "modes are Inductor's",
            "leave it out, and pass options={...}",
        )
    settings = Settings(options or {})
    for_training = functools.partial(_compile, settings, False)
    return aot_autograd(
        fw_compiler=for_training,
        bw_compiler=for_training,
        inference_compiler=functools.partial(_compile, settings, True),
        decompositions=settings.decompositions,
    )(module, example_inputs)


def _compile(settings: Settings, is_inference: bool, module: GraphModule, _: object) -> Any:
    if settings.patterns:
        from tallow._torch.matching import rewrite

        rewrite(module, settings.patterns, settings.decompositions, is_from_dynamo=True)
    constants = set(module.graph.find_nodes(op="get_attr"))
    if is_inference and settings.freezes:
        constants |= _weights(module.graph)
    try:
        kept = support.lower(module.graph, settings)
        _require_work(module.graph, kept)
    except Error as error:
        module.recompile()
        return _boxed(fall_back(module, error, settings.fallback))
    for text in sorted({f"{node.target}: {why}" for node, why in kept.items()}):
        log.info("PyTorch runs %s", text)
    result = partition(module, kept, lambda part: Piece(part, constants, settings))
    calls = len(result.graph.find_nodes(op="call_module"))
    log.info("the graph has %d call(s) of Tallow and %d of PyTorch", calls, len(kept))
    return _boxed(result.forward)


def _weights(graph: Graph) -> set[Node]:
    """The parameters and buffers that the graph does not change."""
    facts = TracingContext.get().fw_metadata
    inputs = graph.find_nodes(op="placeholder")
    inputs = inputs[len(inputs) - len(facts.input_info) :]  # tokens for side effects come first
    return {
        inputs[index]
        for index in facts.static_input_indices
        if not facts.input_info[index].mutates_data
        and isinstance(graphs.value_of(inputs[index]), torch.Tensor)
        and not graphs.symbols_needed([inputs[index]])
    }


def _require_work(graph: Graph, kept: support.Reasons) -> None:
    work = (node for node in graph.nodes if graphs.is_work(node) and not graphs.is_view(node))
    faults = {f"{node.target}: {why}" for node, why in kept.items() if why not in support.BY_DESIGN}
    if faults and all(node in kept for node in work):
        raise explain(
            "Tallow can run none of its operators",
            "\n         ".join(sorted(faults)),
            "use other operators or types here, or choose another fallback",
            UNSUPPORTED_MODEL,
        )


def _boxed(function: Callable[..., Any]) -> Callable[[list[Any]], Any]:
    def call(args: list[Any]) -> Any:
        return function(*args)

    call.__dict__["_boxed_call"] = True
    return call
