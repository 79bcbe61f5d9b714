"""Runs a model beside its exported graph, where the trace gave cause for doubt."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import torch
from torch.utils import _pytree as pytree

from tallow._errors import UNSUPPORTED_MODEL, explain
from tallow._torch import graphs
from tallow._torch.snapshot import Snapshot, keeping_contents

Call = tuple[tuple[Any, ...], dict[str, Any]]


def refuse_lost_state(
    model: Any, program: Any, example: Call, before: Snapshot, changed: Sequence[str]
) -> None:
    """What the model changes may be a cache or a record, which do no harm, or its memory."""
    varied = pytree.tree_map_only(torch.Tensor, _varied, example)
    agreements = _compare(model, program, [example, varied, example, varied], before)
    if agreements[:1] == [True] and not all(agreements):
        raise explain(
            "the model keeps state that Tallow cannot: " + ", ".join(map(repr, changed[:5])),
            "later calls depend on it, and it is no buffer, or it changes its shape or type",
            "make it a buffer of a fixed shape, or pass it in and return it",
            UNSUPPORTED_MODEL,
        )


def guard_small_sizes(
    model: Any, program: Any, example: Call, before: Snapshot, conditions: Iterable[Any]
) -> None:
    """PyTorch traces as if each size were 2 or more, and records no guard for `if size > 1`. The
    other branch is often only a short cut, so a small size is refused just where results differ."""
    placeholders = program.graph.find_nodes(op="placeholder")
    specs = program.graph_signature.input_specs
    inputs = [n for n, s in zip(placeholders, specs, strict=True) if s.kind.name == "USER_INPUT"]
    values = [graphs.value_of(node) for node in inputs]
    sizes = {
        size.node.expr: (size.node.hint, f"L['flat_args'][{position}].size()[{axis}]")
        for position, node in enumerate(inputs)
        for axis, size in graphs.symbols_in(node)
        if axis is not None
    }
    hints = {symbol: hint for symbol, (hint, _) in sizes.items()}
    for symbol, (hint, reference) in sizes.items():
        least = program.range_constraints[symbol].lower
        for small in range(0 if least == 0 else 1, min(hint, 2) if least <= 2 else 0):
            changed = hints | {symbol: small}
            if all(c.xreplace(changed) == c.xreplace(hints) for c in conditions):
                continue
            leaves, nesting = pytree.tree_flatten(example)
            cut = [_cut(x, value, changed) for x, value in zip(leaves, values, strict=True)]
            if not all(_compare(model, program, [pytree.tree_unflatten(cut, nesting)], before)):
                program._guards_code.append(f"{reference} != {small}")


def _varied(x: torch.Tensor) -> torch.Tensor:
    return x.detach() * 0.75 + 0.125 if x.is_floating_point() else x


def _cut(x: Any, traced: Any, sizes: dict[Any, int]) -> Any:
    if not isinstance(x, torch.Tensor):
        return x
    for axis, size in enumerate(traced.shape):
        if isinstance(size, torch.SymInt) and (wanted := size.node.expr.subs(sizes)).is_Integer:
            x = x.narrow(axis, 0, max(min(int(wanted), x.shape[axis]), 0))
    return x.contiguous()


def _compare(model: Any, program: Any, calls: Sequence[Call], before: Snapshot) -> list[bool]:
    """For each of the calls in turn, as far as the model takes them, whether the two agree."""
    expected = _results(model, model, calls, before)
    graph = program.module(check_guards=False)
    graph.validate_inputs = False
    actual = _results(graph, model, calls[: len(expected)], before)
    return [i < len(actual) and _agree(actual[i], want) for i, want in enumerate(expected)]


def _results(
    function: Callable[..., Any], model: Any, calls: Sequence[Call], before: Snapshot
) -> list[list[Any]]:
    results = []
    with _undone(model, before), torch.no_grad(), contextlib.suppress(Exception):
        for call in calls:
            args, kwargs = pytree.tree_map_only(torch.Tensor, torch.clone, call)
            leaves = pytree.tree_leaves(function(*args, **kwargs))
            numbers = [x for x in leaves if isinstance(x, torch.Tensor | int | float)]
            results.append([torch.as_tensor(x).clone() for x in numbers])
    return results


@contextlib.contextmanager
def _undone(model: Any, before: Snapshot) -> Iterator[None]:
    """Within it the model is as before the trace, and afterwards as it is now."""
    now = Snapshot(model)
    try:
        with keeping_contents(before.tensors), torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            before.restore()
            yield
    finally:
        now.restore()


def _agree(actual: Sequence[torch.Tensor], expected: Sequence[torch.Tensor]) -> bool:
    if [(x.shape, x.dtype) for x in actual] != [(x.shape, x.dtype) for x in expected]:
        return False
    for got, want in zip(actual, expected, strict=True):
        limit = 0.0
        if (want.is_floating_point() or want.is_complex()) and want.numel() > 0:
            share = max(1e-4, 4 * torch.finfo(want.dtype).eps)
            limit = share * float(want.abs().nan_to_num(0, 0, 0).max())
        if not torch.allclose(got, want, 0, limit, equal_nan=True):
            return False
    return True
