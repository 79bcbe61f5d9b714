"""The public face of compiling on the first call. The work is in _torch, which imports PyTorch."""

import warnings
import weakref
from collections.abc import Callable
from typing import Any, Protocol

from tallow import _native


class Holder(Protocol):
    def forget(self) -> None: ...


holders: "weakref.WeakSet[Holder]" = weakref.WeakSet()
_warned: set[object] = set()


def compile_forward(
    callable: Callable[..., Any],
    mode: str = "static",
    cache_dir: _native.PathLike | None = None,
    **options: Any,
) -> Callable[..., Any]:
    """Wraps a module, a bound method or a function, which is compiled whole on its first call.

    The mode "static" compiles for each shape met, and "replay" once for all shapes. With
    `cache_dir`, a new process need not even trace. docs/torch-compile.md has the rest.
    """
    from tallow._torch.forward import Forward

    return Forward(callable, mode, cache_dir, options)


def reset() -> None:
    """Drops the programs that torch.compile and compile_forward hold in memory.

    Their next calls read the weights afresh. With `freeze=True`, call it after writing to those
    through `.data` or NumPy.
    """
    for holder in list(holders):
        holder.forget()
    _warned.clear()


def warn_once(subject: object, message: str) -> None:
    if subject not in _warned:
        _warned.add(subject)
        warnings.warn(message, stacklevel=2)
