"""Notices that tensors have changed since they were compiled in, without reading them all."""

import ctypes
import functools
import operator
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch.optim.optimizer import register_optimizer_step_post_hook

from tallow import _native

_version = operator.attrgetter("_version")
_watches: "weakref.WeakSet[Watch]" = weakref.WeakSet()


def is_plain(tensor: torch.Tensor) -> bool:
    """Whether its elements lie in the CPU's memory, where its strides say."""
    return (
        type(tensor).__torch_dispatch__ is torch.Tensor.__torch_dispatch__
        and tensor.device.type == "cpu"
        and tensor.layout == torch.strided
        and not (tensor.is_nested or tensor.is_quantized or torch.nn.parameter.is_lazy(tensor))
    )


def bytes_of(tensor: torch.Tensor) -> memoryview:
    flat = tensor.detach().resolve_conj().resolve_neg().reshape(-1)
    if flat.stride(0) != 1:
        flat = flat.clone(memory_format=torch.contiguous_format)
    return memoryview(flat.view(torch.uint8).numpy())


def hash_of(tensor: torch.Tensor) -> bytes:
    elements = np.frombuffer(bytes_of(tensor), np.uint8)
    return _native.quick_hash(elements.ctypes.data, elements.size)


def addresses(tensors: Sequence[torch.Tensor]) -> tuple[int, ...]:
    return tuple(map(torch.Tensor.data_ptr, tensors))


class Watch:
    """It keeps no tensor alive. `on_loss` is called when the memory of one is freed."""

    def __init__(
        self, tensors: Sequence[torch.Tensor], on_loss: Callable[[], None] = lambda: None
    ) -> None:
        _watch_optimizers()
        _watches.add(self)
        self.changed: set[int] = set()
        """The positions of the tensors that are known to have changed."""
        # Freed memory may come back for a new tensor, with the same address and version.
        self._storages = [
            weakref.ref(
                tensor.untyped_storage(), functools.partial(_lose, self.changed, i, on_loss)
            )
            for i, tensor in enumerate(tensors)
        ]
        self._read_version = _version_if_any if any(t.is_inference() for t in tensors) else _version
        self._stamps = self._stamps_of(tensors, addresses(tensors))
        self._memory = {i: _memory_of(t) for i, t in enumerate(tensors) if _changes_unseen(t)}
        self._contents = b"".join(self._memory.values())

    def holds(self, tensors: Sequence[torch.Tensor], places: tuple[int, ...]) -> bool:
        if self.changed:
            return False
        stamps = self._stamps_of(tensors, places)
        if stamps != self._stamps:
            pairs = zip(zip(*stamps, strict=True), zip(*self._stamps, strict=True), strict=True)
            self.changed.update(i for i, (new, old) in enumerate(pairs) if new != old)
        elif b"".join(self._memory.values()) != self._contents:
            start = 0
            for position, memory in self._memory.items():
                if not self._contents.startswith(memory, start):
                    self.changed.add(position)
                start += len(memory)
        return not self.changed

    def notice(self, written: set[int]) -> None:
        self.changed.update(
            i for i, storage in enumerate(self._storages) if id(storage()) in written
        )

    def _stamps_of(
        self, tensors: Sequence[torch.Tensor], places: tuple[int, ...]
    ) -> list[tuple[int, ...]]:
        return [places, tuple(map(id, tensors)), tuple(map(self._read_version, tensors))]


def _lose(changed: set[int], position: int, on_loss: Callable[[], None], _: object) -> None:
    changed.add(position)
    on_loss()


def _version_if_any(tensor: torch.Tensor) -> int:
    return 0 if tensor.is_inference() else int(tensor._version)


def _changes_unseen(tensor: torch.Tensor) -> bool:
    """The norms update their statistics behind the version's back, and tensors that were made in
    inference mode have no version."""
    may_be_statistic = tensor.dim() == 1 and tensor.is_floating_point() and not tensor.requires_grad
    is_statistic = may_be_statistic and not isinstance(tensor, torch.nn.Parameter)
    return tensor.numel() > 0 and (is_statistic or tensor.is_inference())


def _memory_of(tensor: torch.Tensor) -> Any:
    last = sum((size - 1) * step for size, step in zip(tensor.shape, tensor.stride(), strict=True))
    return (ctypes.c_char * ((last + 1) * tensor.element_size())).from_address(tensor.data_ptr())


@functools.cache
def _watch_optimizers() -> None:
    register_optimizer_step_post_hook(_after_step)


def _after_step(optimizer: Any, *_: object) -> None:
    """Fused optimizers leave the versions as they were. A compiled step does change them."""
    if torch.compiler.is_compiling():
        return
    if watches := [watch for watch in _watches if not watch.changed]:
        parameters = (p for group in optimizer.param_groups for p in group["params"])
        written = {id(p.untyped_storage()) for p in parameters if is_plain(p)}
        for watch in watches:
            watch.notice(written)
