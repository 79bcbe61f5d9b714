"""Python's int, float and len turn a dynamic size into a fixed number. These keep it dynamic."""

import builtins
import contextlib
import functools
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any
from unittest import mock

import torch

Namespaces = dict[int, dict[str, Any]]  # the globals of some modules, by their id

_CONVERSIONS = (
    (torch.SymInt, "__int__"),
    (torch.SymInt, "__index__"),
    (torch.SymFloat, "__int__"),
    (torch.SymFloat, "__float__"),
)


def is_models_own(namespace: dict[str, Any]) -> bool:
    return not namespace.get("__name__", "").startswith(("torch.", "tallow."))


@contextlib.contextmanager
def noting_conversions() -> Iterator[Namespaces]:
    """Gives the modules in which one of the three may have fixed a size."""
    found: Namespaces = {}

    def noting(convert: Callable[[Any], Any]) -> Callable[[Any], Any]:
        def note(size: Any) -> Any:
            frame = sys._getframe(1)
            is_named = {"int", "float", "len"} & {*frame.f_code.co_names}
            if is_named and size.node.expr.free_symbols and is_models_own(frame.f_globals):
                found[id(frame.f_globals)] = frame.f_globals
            return convert(size)

        return note

    with contextlib.ExitStack() as stack:
        for kind, name in _CONVERSIONS:
            stack.enter_context(mock.patch.object(kind, name, noting(getattr(kind, name))))
        yield found


class _Conversion(type):
    """Of a class that passes for int or float."""

    plain: type
    symbolic: type
    convert: Callable[[Any], Any]

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        if len(args) == 1 and isinstance(args[0], torch.SymInt | torch.SymFloat):
            return cls.convert(args[0])
        return cls.plain(*args, **kwargs)

    def __instancecheck__(cls, value: Any) -> bool:
        return isinstance(value, (cls.plain, cls.symbolic))


def _length(x: Any) -> Any:
    return x.shape[0] if isinstance(x, torch.Tensor) and x.dim() > 0 else len(x)


def _extreme(plain: Callable[..., Any], of_two: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    def choose(*args: Any, **kwargs: Any) -> Any:
        sizes = args[0] if len(args) == 1 and isinstance(args[0], tuple | list) else args
        if not kwargs and any(isinstance(x, torch.SymInt | torch.SymFloat) for x in sizes):
            return functools.reduce(of_two, sizes)
        return plain(*args, **kwargs)

    return choose


_BUILTINS = {
    "int": _Conversion(
        "int", (int,), {"plain": int, "symbolic": torch.SymInt, "convert": torch.sym_int}
    ),
    "float": _Conversion(
        "float", (float,), {"plain": float, "symbolic": torch.SymFloat, "convert": torch.sym_float}
    ),
    "len": _length,
    "min": _extreme(builtins.min, torch.sym_min),
    "max": _extreme(builtins.max, torch.sym_max),
}


@contextlib.contextmanager
def keeping_dynamic(namespaces: Iterable[dict[str, Any]]) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for namespace in namespaces:
            for name in _BUILTINS.keys() - namespace.keys():
                namespace[name] = _BUILTINS[name]
                stack.callback(namespace.pop, name, None)
        yield
