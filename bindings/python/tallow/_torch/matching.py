"""Applies patterns to a graph, with the matcher of PyTorch's Inductor."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch._decomp import core_aten_decompositions
from torch._guards import detect_fake_mode, tracing
from torch._inductor import pattern_matcher
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode, unset_fake_temporarily
from torch.fx import GraphModule, Node
from torch.utils import _pytree as pytree

from tallow._errors import UNSUPPORTED_MODEL, explain
from tallow._torch import graphs, log
from tallow._torch.pattern import Pattern, text_of

Matcher = Callable[[GraphModule], int]
Table = Mapping[Any, Any]


def rewrite(
    module: GraphModule,
    patterns: Sequence[Pattern],
    decompositions: Table | None = None,
    is_from_dynamo: bool = False,
) -> dict[str, int]:
    """Applies the patterns until none matches, and counts their matches."""
    if not isinstance(module, GraphModule):
        raise explain(
            f"cannot rewrite a {type(module).__name__}",
            "a PatternPass works on a torch.fx.GraphModule",
            "pass torch.export.export(model, inputs).module(), or give the pass to tallow.compile",
        )
    table = dict(decompositions or {})
    # Any other graph may hold the operators of torch.export, of the dispatcher or of Core ATen.
    levels = [(table, False)]
    if not is_from_dynamo:
        levels = [(table, True), *levels, ({**core_aten_decompositions(), **table}, False)]
    counts = dict.fromkeys((pattern.name for pattern in patterns), 0)
    for part in [part for part in module.modules() if isinstance(part, GraphModule)]:
        if any(map(graphs.is_operator, part.graph.nodes)):
            _share_one_fake_mode(part)
            _make_out_of_place(part)
            with unset_fake_temporarily(), tracing(None):  # the examples are real tensors
                matchers = [(p.name, m) for p in patterns for m in _matchers(p, levels)]
        else:
            matchers = [(p.name, functools.partial(_replace_calls, p)) for p in patterns]
        _settle(part, matchers, counts)
    for name, count in counts.items():
        log.info("pattern '%s' matched %d time(s)", name, count)
    return counts


def rewrite_exported(
    program: Any, patterns: Sequence[Pattern], decompositions: Table | None
) -> tuple[Any, dict[str, int]]:
    """Gives a copy of the ExportedProgram, which stays as it is."""
    result = graphs.copy_of(program)
    counts = rewrite(result.graph_module, patterns, decompositions)
    graphs.name_outputs(result)
    return result, counts


def _settle(
    module: GraphModule, matchers: list[tuple[str, Matcher]], counts: dict[str, int]
) -> None:
    limit = 200 + 8 * len(module.graph.nodes)
    seen = {text_of(module)}
    recent: list[list[str]] = []
    while True:
        found = [(name, matcher(module)) for name, matcher in matchers]
        recent.append([name for name, count in found if count])
        if not recent[-1]:
            break
        for name, count in found:
            counts[name] += count
        text = text_of(module)
        if text in seen or max(len(module.graph.nodes), len(seen)) > limit:
            names = sorted({name for names in recent[len(recent) // 2 :] for name in names})
            raise explain(
                f"these patterns never settle: {', '.join(names)}",
                "their replacements match again, or undo each other",
                "change or remove one of them",
                UNSUPPORTED_MODEL,
            )
        seen.add(text)
    module.recompile()


def _matchers(pattern: Pattern, levels: list[tuple[dict[Any, Any], bool]]) -> list[Matcher]:
    """One for each different graph that the pattern gives."""
    examples = dict(zip(pattern.argument_names, pattern.copies(), strict=True))
    numbers = {name: x for name, x in examples.items() if isinstance(x, int | float)}
    matchers: dict[str, Matcher] = {}
    for table, as_export in levels:
        trace = functools.partial(_trace, table, as_export)
        text = text_of(trace(pattern.search, list(examples.values())))
        if text in matchers:
            continue
        matcher = pattern_matcher.PatternMatcherPass()
        pattern_matcher.register_replacement(
            pattern.plain(pattern.search),
            pattern.plain(pattern.replacement),
            [x for name, x in examples.items() if name not in numbers],
            trace,
            matcher,
            functools.partial(_fits, pattern),
            scalar_workaround=numbers,
        )
        matchers[text] = matcher.apply
    return list(matchers.values())


def _trace(table: Table, as_export: bool, function: Any, inputs: Any, **_: Any) -> GraphModule:
    module = graphs.trace(lambda *arguments: function(*arguments), inputs, table, as_export)
    _make_out_of_place(module)
    return module


def _fits(pattern: Pattern, match: Any) -> bool:
    """Whether the replacement, checked only on the examples, gives the right shapes here too."""
    inputs = torch.fx.map_arg([match.kwargs[n] for n in pattern.argument_names], graphs.value_of)
    try:
        with torch.no_grad():
            expected, actual = (
                pytree.tree_leaves(f(*inputs)) for f in (pattern.search, pattern.replacement)
            )
        if all(map(graphs.are_alike, expected, actual)):
            return True
        reason = "it gives other types or shapes"
    except Exception as error:
        reason = str(error)
    log.info("pattern '%s' matches, but its replacement does not fit: %s", pattern.name, reason)
    return False


def _replace_calls(pattern: Pattern, module: GraphModule) -> int:
    """For a graph of Python calls, as from symbolic_trace, which has no types to go by."""
    return len(torch.fx.replace_pattern(module, pattern.search, pattern.replacement))


def _make_out_of_place(module: GraphModule) -> None:
    """Turns `y += x` into `y + x` where nothing else sees y, as no match may cross a write."""
    for node in module.graph.nodes:
        if not graphs.is_operator(node) or not node.target._opname.endswith("_"):
            continue
        packet = getattr(torch.ops.aten, node.target._opname[:-1], None)
        plain = getattr(packet, node.target._overloadname, None)
        if node.target.namespace != "aten" or torch.Tag.pointwise not in getattr(plain, "tags", ()):
            continue
        target, *others = node.args
        result = graphs.value_of(target)
        values = torch.fx.map_arg(others, graphs.value_of)
        if not graphs.is_operator(target) or len(target.users) > 1 or _shares_memory(target):
            continue
        # Out of place, a wider operand would widen the result.
        if all(x.dtype == result.dtype for x in values if isinstance(x, torch.Tensor)):
            node.target = plain


def _shares_memory(node: Node) -> bool:
    if not isinstance(graphs.value_of(node), torch.Tensor):
        return True
    schema = node.target._schema
    storage = graphs.value_of(node).untyped_storage()
    inputs = [x for n in node.all_input_nodes for x in graphs.leaves_of(n)]
    return any(result.alias_info for result in schema.returns) or any(
        isinstance(x, torch.Tensor) and x.untyped_storage() is storage for x in inputs
    )


def _share_one_fake_mode(module: GraphModule) -> None:
    """The matcher needs that, and make_fx on real tensors gives each node a mode of its own."""
    values = [x for node in module.graph.nodes for x in graphs.leaves_of(node)]
    tensors = [x for x in values if isinstance(x, torch.Tensor)]
    if all(isinstance(x, FakeTensor) and x.fake_mode is tensors[0].fake_mode for x in tensors):
        return
    mode = detect_fake_mode() or FakeTensorMode()

    def remake(x: torch.Tensor) -> torch.Tensor:
        if isinstance(x, FakeTensor) and x._has_symbolic_sizes_strides:
            return x
        with mode:
            return torch.empty_strided(x.shape, x.stride(), dtype=x.dtype, device=x.device)

    for node in module.graph.nodes:
        if "val" in node.meta:
            node.meta["val"] = pytree.tree_map_only(torch.Tensor, remake, node.meta["val"])
