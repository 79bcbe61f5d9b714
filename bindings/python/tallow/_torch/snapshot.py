"""Remembers what a model holds, to tell what a call changes and to undo that."""

import collections
import contextlib
import sys
import types
from collections.abc import Iterable, Iterator
from typing import Any

import torch

from tallow._torch.weights import is_plain

_CONTAINERS = (dict, list, collections.deque)
_FOREIGN = {"torch", *sys.stdlib_module_names}


class Snapshot:
    """Of the attributes, lists and dicts that can be reached from a module."""

    def __init__(self, model: torch.nn.Module) -> None:
        self.tensors: list[torch.Tensor] = []
        """Those that are no parameters."""
        self._copies: list[tuple[str, Any, Any]] = []
        seen = set()
        waiting: list[tuple[str, Any]] = [("", model)]
        while waiting:
            name, value = waiting.pop()
            if id(value) in seen:
                continue
            seen.add(id(value))
            if isinstance(value, torch.Tensor):
                if is_plain(value) and not isinstance(value, torch.nn.Parameter):
                    self.tensors.append(value)
            elif isinstance(value, dict):
                self._copies.append((name, value, dict(value)))
                waiting += [(_join(name, key), x) for key, x in value.items() if _may_hold(key, x)]
            elif isinstance(value, (*_CONTAINERS, tuple)):
                if not isinstance(value, tuple):
                    self._copies.append((name, value, list(value)))
                waiting += [(name, x) for x in value if _may_hold("", x)]
            elif _is_models_own(value):
                waiting.append((name, vars(value)))

    def changes(self) -> list[str]:
        """The names of what holds other objects now."""
        names = []
        for name, container, old in self._copies:
            if isinstance(old, dict):
                keys = [
                    k for k in {**old, **container} if container.get(k, ...) is not old.get(k, ...)
                ]
                names += [_join(name, key) for key in keys if not _is_pytorchs(key)]
            elif [*map(id, container)] != [*map(id, old)]:
                names.append(name)
        return names

    def restore(self) -> None:
        for _, container, old in self._copies:
            if isinstance(old, dict):
                for key in container.keys() - old.keys():
                    del container[key]
                for key, value in old.items():
                    if container.get(key, ...) is not value:
                        container[key] = value
            elif [*map(id, container)] != [*map(id, old)]:
                container.clear()
                container.extend(old)


@contextlib.contextmanager
def keeping_contents(tensors: Iterable[torch.Tensor]) -> Iterator[None]:
    """Undoes the writes to these tensors."""
    storages = {x.untyped_storage().data_ptr(): x.untyped_storage() for x in tensors}
    memory = [(storage, storage.clone()) for storage in storages.values()]
    try:
        yield
    finally:
        for storage, saved in memory:
            if not torch.equal(_bytes(storage), _bytes(saved)):
                storage.copy_(saved)


def _bytes(storage: Any) -> torch.Tensor:
    return torch.empty(0, dtype=torch.uint8, device="cpu").set_(storage)


def _join(name: str, key: Any) -> str:
    return name if key in ("_modules", "_buffers", "_parameters") else f"{name}.{key}".lstrip(".")


def _is_pytorchs(key: Any) -> bool:
    return isinstance(key, str) and key.startswith(("_flat_weight", "_forward_", "_backward_"))


def _may_hold(key: Any, value: Any) -> bool:
    return not isinstance(value, str | int | float | None) and not _is_pytorchs(key)


def _is_models_own(value: Any) -> bool:
    if isinstance(value, torch.nn.Module | types.SimpleNamespace):
        return True
    package = str(type(value).__module__).partition(".")[0]
    return package not in _FOREIGN and isinstance(getattr(value, "__dict__", None), dict)
