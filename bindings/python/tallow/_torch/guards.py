"""Finds all that a callable's trace could depend on, without tracing it."""

import array
import collections
import enum
import functools
import gc
import operator
import os
import sys
import sysconfig
import types
import weakref
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch

from tallow import _native
from tallow._torch import weights
from tallow._torch.cache import digest

_VALUES = (type(None), int, float, complex, str, bytes, range, slice, enum.Enum, np.generic)
_WRAPPERS = (
    staticmethod,
    classmethod,
    property,
    functools.partial,
    types.MethodType,
    types.BuiltinMethodType,
    types.CellType,
    types.MappingProxyType,
)
# Loggers, operators and the like are full of caches and locks that no trace depends on.
_OPAQUE_MODULES = (
    "_",
    "asyncio.",
    "concurrent.",
    "importlib.",
    "io.",
    "logging.",
    "multiprocessing.",
    "re.",
    "threading.",
    "torch._",
    "torch.backends.",
    "torch.fx.",
    "torch.library.",
    "torch.utils.",
    "typing.",
)
_STANDARD_LIBRARY = sysconfig.get_path("stdlib")


def _is_installed(path: str | None) -> bool:
    """Libraries are known by their files. The user's own code is also followed to what it names."""
    if path is None or path.startswith((_STANDARD_LIBRARY, "<frozen")):
        return True
    return "site-packages" in path or "dist-packages" in path


def _is_users(module: Any) -> bool:
    members = getattr(module, "__dict__", {})
    return members.get("__name__") == "__main__" or not _is_installed(members.get("__file__"))


def _is_opaque(kind: type) -> bool:
    is_users = _is_users(sys.modules.get(kind.__module__))
    return not is_users and f"{kind.__module__}.".startswith(_OPAQUE_MODULES)


class Survey:
    """Walks attributes, containers, closures, and the globals and classes of the user's code."""

    def __init__(self, root: Any) -> None:
        self.tensors: list[torch.Tensor] = []
        self.modules: list[torch.nn.Module] = []
        self._containers: list[Any] = []
        self._slots: list[tuple[Mapping[str, Any], str]] = []
        self._facts: list[Any] = []
        self._arrays: list[Any] = []
        self._storages: dict[int, int] = {}
        seen: dict[int, tuple[int, Any]] = {}
        waiting = collections.deque([root])
        while waiting:
            value = waiting.popleft()
            if isinstance(value, _VALUES):
                self._facts.append(repr(value))
            elif isinstance(value, tuple):  # equal ones may or may not be one object
                self._facts.append(f"{type(value).__name__} of {len(value)}")
                waiting.extend(value)
                if type(value) is not tuple:
                    waiting.append(type(value))
            elif id(value) in seen:
                self._facts.append(f"number {seen[id(value)][0]}")
            else:
                seen[id(value)] = (len(seen), value)
                members = list(self._members(value))
                self._facts.append(f"{type(value).__qualname__} of {len(members)}")
                waiting.extend(members)
        self.fingerprint = digest(self._facts)
        """Of all but the tensors' contents. It is the same in every process."""
        self._facts.clear()
        self._root = root
        self._array_contents = self._read_arrays()
        self._remembered = self._look()

    def catch_up(self) -> None:
        """After a trace, which leaves copies of some containers and may fill caches."""
        now = Survey(self._root)
        self._containers, self._slots = now._containers, now._slots
        self._remembered = now._remembered
        self._arrays, self._array_contents = now._arrays, now._array_contents

    def is_current(self) -> bool:
        """Quick: whether each place holds the same object, and each array the same numbers."""
        now = self._look()
        is_same = len(now) == len(self._remembered) and all(
            map(operator.is_, now, self._remembered)
        )
        return is_same and self._read_arrays() == self._array_contents

    def _read_arrays(self) -> list[bytes]:
        flat = map(np.ascontiguousarray, self._arrays)
        return [_native.quick_hash(x.ctypes.data, x.nbytes) for x in flat]

    def _look(self) -> list[Any]:
        held = gc.get_referents(*self._containers)
        held.extend(namespace.get(name) for namespace, name in self._slots)
        return held

    def _members(self, value: Any) -> Iterator[Any]:
        if isinstance(value, torch.Tensor):
            self._add_tensor(value)
            yield from ((name, x) for name, x in vars(value).items() if not name.startswith("_"))
        elif isinstance(value, np.ndarray | array.array | bytearray | memoryview):
            self._arrays.append(value)
            self._facts += [
                f"{np.asarray(value).dtype} {np.shape(value)}",
                np.asarray(value).tobytes(),
            ]
        elif isinstance(value, weakref.ref):
            yield value()
        elif isinstance(value, dict | list | collections.deque | set | frozenset):
            self._containers.append(value)
            is_set = isinstance(value, set | frozenset)
            items: Iterable[Any] = dict.items(value) if isinstance(value, dict) else value
            yield from sorted(items, key=repr) if is_set else items
            if _is_users(sys.modules.get(type(value).__module__)):
                yield from self._object_members(value)
        elif isinstance(value, types.FunctionType):
            yield from self._function_members(value)
        elif isinstance(value, types.CodeType):
            yield from (value.co_code, value.co_names, value.co_argcount, value.co_consts)
        elif isinstance(value, type):
            yield from (value.__module__, value.__qualname__)
            if _is_users(sys.modules.get(value.__module__)):
                names = [name for name in vars(value) if name not in ("_abc_impl", "__slotnames__")]
                yield from (value.__bases__, *self._named(vars(value), names))
        elif isinstance(value, types.ModuleType):
            yield value.__name__
        elif isinstance(value, _WRAPPERS):
            self._containers.append(value)
            yield from (getattr(value, "__qualname__", ""), *gc.get_referents(value))
        else:
            yield from self._object_members(value)

    def _add_tensor(self, tensor: torch.Tensor) -> None:
        if weights.is_plain(tensor):
            self.tensors.append(tensor)
            storage = self._storages.setdefault(id(tensor.untyped_storage()), len(self._storages))
            layout = (tensor.dtype, tensor.shape, tensor.stride(), tensor.storage_offset(), storage)
            self._facts.append(str(layout))

    def _named(self, namespace: Mapping[str, Any], names: Iterable[str]) -> Iterator[Any]:
        for name in names:
            if name in namespace:
                self._slots.append((namespace, name))
                yield name, namespace[name]

    def _function_members(self, function: types.FunctionType) -> Iterator[Any]:
        yield from (function.__module__, function.__qualname__, function.__closure__)
        if _is_installed(function.__code__.co_filename):
            return
        yield from (function.__code__, function.__defaults__, function.__kwdefaults__)
        names = sorted(_names_in(function.__code__))
        namespaces = [function.__globals__]
        for namespace in namespaces:  # as in settings.limits.SCALE
            for name, value in self._named(namespace, names):
                yield name, value
                is_module = isinstance(value, types.ModuleType) and _is_users(value)
                if is_module and all(vars(value) is not known for known in namespaces):
                    namespaces.append(vars(value))

    def _object_members(self, value: Any) -> Iterator[Any]:
        kind = type(value)
        yield kind
        if isinstance(value, torch.nn.Module):
            self.modules.append(value)
        elif hasattr(kind, "__wrapped__") or "__wrapped__" in getattr(value, "__dict__", ()):
            yield value.__wrapped__
            if not _is_users(sys.modules.get(kind.__module__)):
                return
        elif _is_opaque(kind) or not (hasattr(value, "__dict__") or hasattr(kind, "__slots__")):
            text = repr(value)
            yield "" if " at 0x" in text else text
            return
        yield getattr(value, "__dict__", None)
        slots = [
            s
            for c in kind.__mro__
            for s in vars(c).values()
            if isinstance(s, types.MemberDescriptorType)
        ]
        if slots:
            self._containers.append(value)
            yield from (getattr(value, slot.__name__, None) for slot in slots)


def _names_in(code: types.CodeType) -> set[str]:
    inner = (_names_in(c) for c in code.co_consts if isinstance(c, types.CodeType))
    return set(code.co_names).union(*inner)


def source_files() -> list[list[str]]:
    """The files of all modules that are loaded, with a stamp of each. A trace may have run any."""
    files = (
        getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values())
    )
    return [[path, _stamp(path)] for path in sorted({f for f in files if isinstance(f, str)})]


def are_unchanged(files: list[list[str]]) -> bool:
    return all(_stamp(path) == stamp for path, stamp in files)


def _stamp(path: str) -> str:
    try:
        if _is_installed(path):
            status = os.stat(path)
            return f"{status.st_size} {status.st_mtime_ns}"
        return digest([Path(path).read_bytes()])
    except OSError:
        return ""
