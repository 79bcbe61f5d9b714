"""Writes part of an FX graph as the .pt2 file that the compiler reads.

torch.export could do it only by tracing again. Just what the compiler reads is written, so
PyTorch could not load these files.
"""

import json
import math
import os
import zipfile
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import sympy
import torch
from torch.fx import Node
from torch.utils import _pytree as pytree

from tallow._torch import graphs, weights

TYPE_CODES = {
    torch.uint8: 1,
    torch.int8: 2,
    torch.int16: 3,
    torch.int32: 4,
    torch.int64: 5,
    torch.float16: 6,
    torch.float32: 7,
    torch.float64: 8,
    torch.bool: 12,
    torch.bfloat16: 13,
}
_STRIDED = 7
_UNKNOWN_SIZE_HINT = 2
_SCALAR_KINDS = {torch.SymInt: "int", torch.SymFloat: "float", torch.SymBool: "bool", int: "int"}


@dataclass(frozen=True)
class _Hint:
    """An expression of which only the example's value matters."""

    expression: Any


def _expression(value: Any) -> Any:
    return value.node.expr if isinstance(value, graphs.SYMBOLIC) else sympy.sympify(value)


def _meta(dtype: torch.dtype, sizes: Sequence[Any], strides: Sequence[Any]) -> dict[str, Any]:
    return {
        "dtype": TYPE_CODES[dtype],
        "layout": _STRIDED,
        "device": {"type": "cpu"},
        "sizes": [_expression(size) for size in sizes],
        "strides": [_Hint(_expression(stride)) for stride in strides],
        "storage_offset": {"as_int": 0},
    }


def _nesting(tree: Any) -> str:
    return str(pytree.treespec_dumps(pytree.tree_structure(tree)))


class Blueprint:
    """A graph as plain data, from which archives are made for given weights and sizes.

    Each symbol must be the value of an input, or the size of one.
    """

    def __init__(
        self, inputs: Sequence[Node], nodes: Sequence[Node], outputs: Sequence[Node]
    ) -> None:
        self._tensors: dict[str, Any] = {}
        self._scalars: dict[str, dict[str, Any]] = {kind: {} for kind in _SCALAR_KINDS.values()}
        self._hints: dict[Any, int] = {}
        self._ranges: dict[str, Any] = {}
        self.symbols: dict[Any, tuple[int, int | None]] = {}
        """Where each comes from: the input's position, and its dimension unless it is an int."""
        for position, node in enumerate(inputs):
            for dimension, size in graphs.symbols_in(node):
                self._add_symbol(size, position, dimension)
        self._references = {node: self._define(node.name, graphs.value_of(node)) for node in inputs}
        self._inputs = list(self._references.values())
        self._nodes = [self._node(node) for node in nodes if graphs.is_work(node)]
        self.permutations = [self._memory_order(graphs.value_of(node)) for node in outputs]
        """Each output is written permuted by this, so that it can have the strides of PyTorch's."""
        self._outputs = list(map(self._output, outputs, self.permutations))
        self._references.clear()

    def text(self, frozen: Collection[int] = (), sizes: Mapping[Any, int] | None = None) -> str:
        """The graph, with these inputs as weights, and these values for the symbols."""
        fixed = {symbol: sympy.Integer(size) for symbol, size in (sizes or {}).items()}
        roles: list[dict[str, Any]] = [
            {"parameter": {"parameter_name": str(i)}} if i in frozen else {"user_input": {}}
            for i in range(len(self._inputs))
        ]
        nesting = {
            "in_spec": _nesting(((0,) * (len(roles) - len(frozen)), {})),
            "out_spec": _nesting([0] * len(self._outputs)),
        }
        module = {
            "graph": {
                "inputs": self._inputs,
                "nodes": self._nodes,
                "outputs": self._outputs,
                "tensor_values": self._tensors,
                **{f"sym_{kind}_values": table for kind, table in self._scalars.items()},
            },
            "signature": {
                "input_specs": roles,
                "output_specs": [{"user_output": {}}] * len(self._outputs),
            },
            "module_call_graph": [{"fqn": "", "signature": nesting}],
        }
        program = {
            "schema_version": {"major": 8},
            "graph_module": module,
            "range_constraints": {} if fixed else self._ranges,
        }
        return json.dumps(program, default=lambda leaf: self._formula(leaf, fixed))

    def _formula(self, leaf: Any, fixed: Mapping[Any, Any]) -> Any:
        expression = getattr(leaf, "expression", leaf).xreplace(fixed)
        if isinstance(leaf, _Hint):
            return {"as_int": self._hint_of(expression)}
        if isinstance(expression, sympy.Integer):
            return {"as_int": int(expression)}
        hint = {"as_int": self._hints[expression]} if expression in self._hints else None
        return {"as_expr": {"expr_str": sympy.srepr(expression), "hint": hint}}

    def _hint_of(self, expression: Any) -> int:
        symbols = expression.free_symbols
        return int(expression.subs({s: self._hints.get(s, _UNKNOWN_SIZE_HINT) for s in symbols}))

    def _add_symbol(self, size: torch.SymInt, position: int, dimension: int | None) -> None:
        symbol = size.node.expr
        bounds = size.node.shape_env.var_to_range[symbol]
        low, high = (int(b) if abs(b) < 2**62 else None for b in (bounds.lower, bounds.upper))
        self.symbols.setdefault(symbol, (position, dimension))
        self._ranges[str(symbol)] = {"min_val": low, "max_val": high}
        hint = _UNKNOWN_SIZE_HINT if size.node.hint is None else int(size.node.hint)
        self._hints[symbol] = int(min(max(hint, bounds.lower), bounds.upper))

    def _define(self, name: str, value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            self._tensors[name] = _meta(value.dtype, value.shape, value.stride())
            return {"as_tensor": {"name": name}}
        if kind := _SCALAR_KINDS.get(type(value)):
            self._scalars[kind][name] = _expression(value)
            return {f"as_sym_{kind}": {"as_name": name}}
        return self._argument(value)

    def _argument(self, value: Any) -> Any:
        if isinstance(value, Node):
            if value not in self._references:  # arithmetic on sizes, whose formula says it all
                self._references[value] = self._define(value.name, graphs.value_of(value))
            return self._references[value]
        if isinstance(value, list | tuple):
            return {"as_optional_tensors": list(map(self._argument, value))}  # holds any kind
        if isinstance(value, float):
            return {"as_float": value if math.isfinite(value) else str(value)}
        for kind, tag in ((bool, "as_bool"), (int, "as_int"), (str, "as_string")):
            if isinstance(value, kind):
                return {tag: value}
        # Types, devices and layouts show in the results.
        return {"as_none": True} if value is None else {"as_other": str(value)}

    def _node(self, node: Node) -> dict[str, Any]:
        inputs = [{"name": n, "arg": self._argument(x)} for n, x in graphs.arguments_of(node)]
        value = graphs.value_of(node)
        if isinstance(value, list | tuple):
            outputs = [self._define(f"{node.name}.{i}", x) for i, x in enumerate(value)]
            self._references |= {user: outputs[user.args[1]] for user in node.users}
        else:
            outputs = [self._define(node.name, value)]
            self._references[node] = outputs[0]
        modules = [str(path) for path, _ in (node.meta.get("nn_module_stack") or {}).values()]
        metadata = {
            "stack_trace": node.meta.get("stack_trace") or "",
            "nn_module_stack": f",{modules[-1].partition('.')[2] if modules else ''},",
        }
        return {
            "name": node.name,
            "target": str(node.target),
            "inputs": inputs,
            "outputs": outputs,
            "metadata": metadata,
        }

    def _memory_order(self, tensor: Any) -> list[int] | None:
        """From the outermost dimension to the innermost, or None if that is their own order."""
        sizes, strides = (
            [self._hint_of(_expression(x)) for x in xs] for xs in (tensor.shape, tensor.stride())
        )
        order = sorted(range(len(sizes)), key=lambda axis: -strides[axis])
        telling = [axis for axis in order if sizes[axis] > 1]
        return None if telling == sorted(telling) else order

    def _output(self, node: Node, order: list[int] | None) -> Any:
        if order is None:
            return self._references[node]
        value, name = graphs.value_of(node), f"{node.name}.permuted"
        self._tensors[name] = _meta(value.dtype, [value.shape[axis] for axis in order], ())
        result = {"as_tensor": {"name": name}}
        inputs = [
            {"name": "self", "arg": self._references[node]},
            {"name": "dims", "arg": self._argument(order)},
        ]
        self._nodes.append(
            {
                "target": "aten.permute.default",
                "inputs": inputs,
                "outputs": [result],
                "metadata": {},
            }
        )
        return result


def write(folder: str, text: str, frozen: Mapping[int, torch.Tensor]) -> dict[str, Any]:
    """`frozen` has the tensor for each weight of the text. Gives a source for the compiler."""
    path = os.path.join(folder, "graph.pt2")
    config = {}
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("archive_format", "pt2")
        archive.writestr("models/model.json", text)
        for position, tensor in frozen.items():
            archive.writestr(f"data/weights/{position}", weights.bytes_of(tensor))
            strides = [math.prod(tensor.shape[axis + 1 :]) for axis in range(tensor.dim())]
            meta = _meta(tensor.dtype, tensor.shape, strides)
            config[position] = {
                "path_name": str(position),
                "use_pickle": False,
                "tensor_meta": meta,
            }
        for name, entries in (("weights/model_weights", config), ("constants/model_constants", {})):
            text = json.dumps(
                {"config": entries}, default=lambda x: {"as_int": int(getattr(x, "expression", x))}
            )
            archive.writestr(f"data/{name}_config.json", text)
    return {"path": list(os.fsencode(path))}
