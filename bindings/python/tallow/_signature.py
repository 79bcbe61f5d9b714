"""Between a model's nested arguments and results and the flat lists of the C ABI."""

import collections
import ctypes
import json
import operator
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from tallow import _native, _tensors
from tallow._errors import explain

_TUPLE, _LIST, _NAMED_TUPLE = "builtins.tuple", "builtins.list", "collections.namedtuple"


def _registered_with_torch(name: str) -> tuple[type, Any] | None:
    """The class and its pytree functions, if torch is loaded and knows them."""
    pytree = sys.modules.get("torch.utils._pytree")
    kind = pytree.SERIALIZED_TYPE_TO_PYTHON_TYPE.get(name) if pytree else None
    return (kind, pytree.SUPPORTED_NODES[kind]) if pytree and kind else None


class _Tree:
    """One level of nesting, as PyTorch's pytrees record it."""

    def __init__(self, spec: dict[str, Any], named_tuples: dict[str, Any]) -> None:
        self.kind: str | None = spec["type"]
        self.children = [_Tree(child, named_tuples) for child in spec["children_spec"]]
        self.context: Any = spec["context"]
        self.keys: list[Any] | None = None
        self.tuple_class: Callable[..., Any] = lambda *items: items
        if self.kind == _NAMED_TUPLE:
            fields = named_tuples.get(self.context, {}).get("field_names")
            if fields:
                self.tuple_class = collections.namedtuple("Result", fields, rename=True)  # type: ignore[misc]
        elif isinstance(self.context, str) and self.context.startswith("["):
            self.context = keys = json.loads(self.context)
            if keys and isinstance(
                keys[0], list
            ):  # a dataclass also lists its fields that are None
                keys = keys[0]
            self.keys = keys if len(keys) == len(self.children) else None

    def flatten(self, value: Any, path: str) -> Iterator[tuple[Any, str]]:
        if self.kind is None:
            yield value, path
            return
        for child, (key, item) in zip(self.children, self._items(value, path), strict=True):
            yield from child.flatten(item, f"{path}[{key!r}]")

    def _items(self, value: Any, path: str) -> list[tuple[Any, Any]]:
        if self.keys is not None:
            if isinstance(value, Mapping) and set(value) == set(self.keys):
                return [(key, value[key]) for key in self.keys]
            if all(hasattr(value, key) for key in ("__dataclass_fields__", *self.keys)):
                return [(key, getattr(value, key)) for key in self.keys]
        registered = _registered_with_torch(self.kind or "")
        if registered and type(value) is registered[0] and not isinstance(value, Mapping):
            value = registered[1].flatten_fn(value)[0]
        if isinstance(value, tuple | list) and len(value) == len(self.children):
            return list(enumerate(value))
        wanted = f"the keys {self.keys}" if self.keys is not None else f"{len(self.children)} items"
        raise explain(
            f"input {path} is not nested as the model needs",
            f"it was exported with {wanted} there",
            "nest the inputs as the example inputs were",
        )

    def unflatten(self, leaves: Iterator[Any]) -> Any:
        if self.kind is None:
            return next(leaves)
        items = [child.unflatten(leaves) for child in self.children]
        if self.kind == _LIST:
            return items
        if self.kind in (_TUPLE, _NAMED_TUPLE):
            return self.tuple_class(*items)
        if self.keys is None:
            return tuple(items)
        if registered := _registered_with_torch(self.kind):
            return registered[1].unflatten_fn(items, self.context)
        return dict(zip(self.keys, items, strict=True))


class Signature:
    def __init__(
        self, method: bytes, description: dict[str, Any], mutated: list[bool], output_count: int
    ) -> None:
        self.method = method
        self.output_count = output_count
        positional, keywords = _Tree(
            description["input_tree"], description["named_tuples"]
        ).children
        self._output_tree = _Tree(description["output_tree"], description["named_tuples"])
        self._input_leaves: list[dict[str, Any]] = description["inputs"]
        self._output_leaves: list[dict[str, Any]] = description["outputs"]
        # The description is untrusted. It must not get a read-only array written to, or an output
        # freed twice.
        self._mutated = {index: mutated[index] for index in _indices(self._input_leaves)}
        if _indices(self._output_leaves) != list(range(output_count)):
            raise ValueError("each output must appear once")
        self._trees = positional.children + keywords.children
        count = len(positional.children)
        names = (description["argument_names"] or [])[:count]
        self._names = (
            names + [f"argument {i}" for i in range(len(names), count)] + (keywords.keys or [])
        )

        # Most models take a few tensors, and such calls go a shorter way.
        self._is_flat = (
            all(tree.kind is None for tree in self._trees)
            and len(self._trees) == len(self._input_leaves)
            and all(
                leaf.get("index") == index and leaf["kind"] != "int" and not mutated[index]
                for index, leaf in enumerate(self._input_leaves)
            )
        )

        self._gives_one_tensor = self._output_tree.kind is None and self._output_leaves == [
            {"kind": "tensor", "index": 0}
        ]

    def pack(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> _tensors.Inputs:
        if self._is_flat and not kwargs and len(args) == len(self._names):
            inputs = _tensors.Inputs(len(args))
            for index, value in enumerate(args):
                if not inputs.set_plain(index, value):
                    inputs.set(index, value, f"'{self._names[index]}'", False)
            return inputs

        named = self._names[len(args) :]
        if len(args) > len(self._names) or set(kwargs) != set(named):
            raise explain(
                f"method '{self.method.decode()}' was given {len(args)} positional argument(s) and "
                f"the keywords {sorted(kwargs)}",
                "a model takes the inputs that it was exported with",
                f"pass these, in order or by name: {', '.join(self._names)}",
            )
        values = [*args, *(kwargs[name] for name in named)]
        flat = [
            pair
            for tree, value, name in zip(self._trees, values, self._names, strict=True)
            for pair in tree.flatten(value, f"'{name}'")
        ]
        inputs = _tensors.Inputs(len(self._mutated))
        for leaf, (value, path) in zip(self._input_leaves, flat, strict=True):
            if "index" not in leaf:
                _check_literal(_literal(leaf), value, path)
            else:
                tensor = _integer(value, path) if leaf["kind"] == "int" else value
                inputs.set(leaf["index"], tensor, path, self._mutated[leaf["index"]])
        return inputs

    def unpack(self, outputs: "ctypes.Array[_native.Tensor]", inputs: _tensors.Inputs) -> Any:
        if self._gives_one_tensor:
            return _tensors.adopt(outputs[0], "tensor", inputs.uses_torch)
        leaves = [
            _tensors.adopt(outputs[leaf["index"]], leaf["kind"], inputs.uses_torch)
            if "index" in leaf
            else _literal(leaf)
            for leaf in self._output_leaves
        ]
        return self._output_tree.unflatten(iter(leaves))


def _indices(leaves: list[dict[str, Any]]) -> list[int]:
    return sorted(leaf["index"] for leaf in leaves if "index" in leaf)


def _literal(leaf: dict[str, Any]) -> Any:
    return float(leaf["value"]) if leaf["kind"] == "special_float" else leaf["value"]


def _check_literal(expected: Any, value: Any, path: str) -> None:
    is_plain = value is None or isinstance(value, int | float | str | np.generic)
    if not is_plain or not (value == expected or (value != value and expected != expected)):
        raise explain(
            f"input {path} is {value!r:.60}, but the model needs {expected!r}",
            "torch.export fixes the arguments that are not tensors",
            "export with this value, pass a tensor, or mark an int with Dim.DYNAMIC",
        )


def _integer(value: Any, path: str) -> Any:
    try:
        return np.array(operator.index(value), np.int64)
    except (TypeError, OverflowError) as error:
        raise explain(
            f"input {path} is {value!r:.60}", "the model takes an int there", "pass an int"
        ) from error
