"""What compiling on the first call remembers, and `tallow.reset` forgets."""

import warnings
import weakref
from typing import Protocol


class Holder(Protocol):
    def forget(self) -> None: ...


holders: "weakref.WeakSet[Holder]" = weakref.WeakSet()
_warned: set[object] = set()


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
