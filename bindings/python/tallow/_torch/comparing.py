"""Runs a model in PyTorch and in Tallow, and finds the first result on which they disagree."""

import bisect
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch
from torch.fx import Node
from torch.utils import _pytree as pytree

from tallow import _options
from tallow._comparison import Comparison, Place, tolerance_of
from tallow._compile import Compilation, compile_with, prepared
from tallow._errors import explain, pytorch_step
from tallow._executor import Executor
from tallow._program import Program
from tallow._sources import example_call
from tallow._torch import graphs, sensitivity, taps
from tallow._torch.exporting import export


def error_between(actual: Any, expected: Any) -> float:
    actual, expected = torch.as_tensor(actual), torch.as_tensor(expected).detach().cpu()
    if actual.shape != expected.shape:
        return math.inf
    differs = actual != expected
    if not (expected.is_floating_point() or expected.is_complex()):
        return float(differs.sum()) / max(int(expected.numel()), 1)
    differs &= ~(actual.isnan() & expected.isnan())
    wide = torch.promote_types(expected.dtype, torch.float64)
    difference = (actual.to(wide) - expected.to(wide)).where(differs, 0).norm()
    scale = expected.to(wide).where(expected.isfinite(), 0).norm()
    return float((difference / (scale or 1)).nan_to_num(math.inf, math.inf))


def _cloned(tree: Any) -> Any:
    return pytree.tree_map_only(torch.Tensor, lambda x: x.detach().clone(), tree)


def _numbers_in(outputs: Any) -> Iterator[tuple[str, Any]]:
    for path, leaf in pytree.tree_leaves_with_path(outputs):
        if isinstance(leaf, torch.Tensor | int | float):
            yield f"output{pytree.keystr(path)}", leaf


class _Bench:
    """Each run starts from the same inputs and state, and leaves the caller's as they were."""

    def __init__(self, exported: Any, call: Any, options: Mapping[str, Any]) -> None:
        self.exported = exported
        self.call = call
        self.options = options

    def in_tallow(self, program: Program) -> Any:
        args, kwargs = pytree.tree_map_only(torch.Tensor, torch.Tensor.cpu, _cloned(self.call))
        return Executor(program)(*args, **kwargs)

    def in_pytorch(self, model: Any) -> Any:
        with pytorch_step("run", "check the example inputs"), torch.no_grad():
            if isinstance(model, torch.nn.Module):
                state = _cloned(dict(model.named_buffers()))
                return torch.func.functional_call(model, state, *_cloned(self.call))
            flat = model.graph_module(*_cloned(model._graph_module_flat_inputs(*self.call)))
        spec = model.call_spec.out_spec
        return pytree.tree_unflatten(flat[len(flat) - spec.num_leaves :], spec)

    def errors_at(self, nodes: Sequence[Node], request: dict[str, Any]) -> dict[Node, float]:
        if not nodes:
            return {}
        program = taps.tapped(self.exported, nodes)
        # The request has the calibration data by now.
        options = {**self.options, "calibration": None}
        actual = self.in_tallow(compile_with(request, options, program))
        expected = self.in_pytorch(program)
        return dict(zip(nodes, map(error_between, actual, expected), strict=True))


def _exported(model: Any, call: Any, dynamic_shapes: Any) -> Any:
    if isinstance(model, torch.nn.Module):
        return export(model, call[0], call[1], dynamic_shapes)
    if isinstance(model, torch.export.ExportedProgram):
        return model
    raise explain(
        f"cannot compare a {type(model).__name__}",
        "PyTorch must run it too, so it must be an nn.Module or an ExportedProgram",
        "pass the model, one method at a time, or torch.export.load(path)",
    )


def _tolerance(given: Any, exported: Any, is_quantized: bool) -> float:
    is_rough = is_quantized or any(
        node.meta["val"].dtype in (torch.float16, torch.bfloat16)
        or getattr(node.target, "namespace", "") == "quantized_decomposed"
        for node in taps.results(exported)
    )
    return tolerance_of(given, is_rough)


def _locate(bench: _Bench, request: dict[str, Any], found: Comparison) -> None:
    """Fills in the modules' errors and the first place."""
    results = taps.results(bench.exported)
    shown = {
        x: taps.after_folding(x) if request["quantize"] in ("int8", "int16") else x for x in results
    }
    borders = list(filter(taps.is_at_a_border, results))
    watched = sorted({shown[node] for node in borders})
    errors = bench.errors_at(watched, request)
    for node in borders:
        for module in taps.modules_left(node):
            found.modules[module] = max(found.modules.pop(module, 0.0), errors[shown[node]])

    def parts_alone(node: Node) -> bool:
        errors.update(bench.errors_at([node], request))
        return errors[node] > found.tolerance

    first = next((node for node in watched if errors[node] > found.tolerance), None)
    if first is None and found.error > found.tolerance:
        # A result that is given out cannot be fused away, and the fault may lie in a fusion.
        index = bisect.bisect_left(watched, True, key=parts_alone)
        first = watched[index] if index < len(watched) else None
    if first is None:
        return
    previous = [node for node in watched if node < first][-1:]
    inside = [x for x in results if x < first and shown[x] is x and all(y < x for y in previous)]
    errors.update(bench.errors_at(inside, request))
    first = next(node for node in [*inside, first] if errors[node] > found.tolerance)
    operator = graphs.source_of(first).target
    found.first = Place(taps.module_of(first), str(operator), taps.line_of(first), errors[first])


def compare_model(model: Any, example_inputs: Any, options: Mapping[str, Any]) -> Comparison:
    request = _options.request_for({**options, "int8_io": False})
    is_quantized = request["quantize"] != "none"
    call = example_call(example_inputs, options.get("kwargs"))
    exported = _exported(model, call, options.get("dynamic_shapes"))
    tolerance = _tolerance(options.get("tolerance"), exported, is_quantized)
    bench = _Bench(exported, call, options)
    expected = dict(_numbers_in(bench.in_pytorch(model)))

    def output_errors(compilation: Compilation, skipped: list[str]) -> dict[str, float]:
        program = compilation.compile(quantize_skip=request["quantize_skip"] + skipped)
        actual = [leaf for _, leaf in _numbers_in(bench.in_tallow(program))]
        if len(actual) != len(expected):
            return dict.fromkeys(expected, math.inf)
        return dict(zip(expected, map(error_between, actual, expected.values()), strict=True))

    with prepared(request, options, exported) as compilation:
        found = Comparison(tolerance, output_errors(compilation, []))
        _locate(bench, compilation.request, found)
        if not is_quantized:
            return found

        def trial(skipped: list[str]) -> float:
            return max(output_errors(compilation, skipped).values(), default=0.0)

        layers = taps.layers(compilation.sources[0].program)
        found.harm = sensitivity.rank(layers, request["quantize_skip"], trial)
        skipped, found.error_with_skip = sensitivity.suggest(list(found.harm), found.error, trial)
        found.quantize_skip = request["quantize_skip"] + skipped
    return found
