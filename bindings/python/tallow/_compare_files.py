"""Runs a file in its own runtime and in Tallow, and finds the first node where they part."""

import json
import math
import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from tallow import _options
from tallow._comparison import Comparison, Place, tolerance_of
from tallow._compile import prepared
from tallow._errors import explain
from tallow._executor import Executor
from tallow._home_runtimes import Inputs, running, runtime_of
from tallow._program import Program

_INTEGER_OPERATORS = ("quantize", "dynamic_linear", "round_to_range")


def error_between(actual: np.ndarray, expected: np.ndarray) -> float:
    if actual.shape != expected.shape and not actual.size == expected.size == 1:
        return math.inf
    is_level = expected.dtype.itemsize <= 2 and expected.dtype.kind in "iu"
    if expected.dtype.kind != "f" and not is_level:
        return float(np.mean(actual != expected)) if expected.size else 0.0
    ours, theirs = actual.astype(np.float64), expected.astype(np.float64)
    same = (ours == theirs) | (np.isnan(ours) & np.isnan(theirs))
    with np.errstate(invalid="ignore"):
        difference = np.linalg.norm(np.where(same, 0, ours - theirs))
    scale = np.linalg.norm(np.where(np.isfinite(theirs), theirs, 0))
    if is_level:  # whose zero point may lie anywhere
        scale = math.sqrt(expected.size) * 2 ** (8 * expected.dtype.itemsize - 2)
    return float(np.nan_to_num(difference / (scale or 1), nan=math.inf, posinf=math.inf))


def _inputs_for(program: Program, method: str, given: Any) -> Inputs:
    names = [port.name for port in program.inputs(method)]
    if not isinstance(given, Mapping):
        values = () if given is None else given if isinstance(given, tuple | list) else (given,)
        given = dict(zip(names, values, strict=False)) if len(values) == len(names) else {}
    if set(given) != set(names):
        raise explain(
            "the inputs to compare on do not match the model's",
            f"it takes these: {', '.join(names)}",
            "pass an array for each, in that order or in a dict by name",
        )
    return {name: np.asarray(given[name], order="C") for name in names}


def _results(program: Program, method: str, inputs: Inputs) -> dict[str, np.ndarray]:
    results = Executor(program).run(method, *inputs.values())
    names = [port.name for port in program.outputs(method)]
    return dict(zip(names, [results] if len(names) == 1 else results, strict=True))


def _is_quantized(program: Program) -> bool:
    steps = [step for method in program.report()["methods"] for step in method["instructions"]]
    names = [node.get("operator", "") for step in steps for node in step.get("nodes", [step])]
    return any(part in name for name in names for part in _INTEGER_OPERATORS)


def compare_file(path: Any, example_inputs: Any, options: Mapping[str, Any]) -> Comparison:
    with prepared(_options.request_for(options), options, path) as compilation:
        program = compilation.compile()
        tapped = compilation.compile(_taps=True)
    methods = program.methods
    method = options.get("method", "forward" if "forward" in methods else methods[0])
    _options.choose("the model", "method", method, methods)
    inputs = _inputs_for(program, method, example_inputs)
    outputs = _results(program, method, inputs)
    # A tap's name holds the key of its tensor, and its node's name, operator and place.
    taps = [
        (*json.loads(name), array)
        for name, array in list(_results(tapped, method, inputs).items())[len(outputs) :]
    ]
    path = os.fsdecode(path)
    runtime = runtime_of(path)
    with running(runtime):
        home = runtime.run(path, method, inputs, [key for key, *_ in taps])
    expected = home.outputs
    if not isinstance(expected, Mapping):
        expected = dict(zip(outputs, expected, strict=True))
    is_rough = options.get("quantize") or _is_quantized(program)
    found = Comparison(
        tolerance_of(options.get("tolerance"), bool(is_rough)),
        {name: error_between(array, expected[name]) for name, array in outputs.items()},
        runtime.name,
    )
    for key, node, operator, source, array in (tap for tap in taps if tap[0] in home.taps):
        error = error_between(array, home.taps[key])
        found.modules[node] = max(found.modules.get(node, 0.0), error)
        if found.first is None and error > found.tolerance:
            found.first = Place(node, operator, source, error)
    return found
