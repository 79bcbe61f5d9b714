"""Notices that tensors have changed since they were compiled in."""

import functools
import operator
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch.optim.optimizer import register_optimizer_step_post_hook

from tallow import _native
from tallow._torch.runner import any_executor

_version = operator.attrgetter("_version")
_form = operator.attrgetter("shape", "dtype")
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


def extent_of(tensor: torch.Tensor) -> tuple[int, int]:
    """Its address, and the bytes from there to the end of its last element."""
    last = sum((size - 1) * step for size, step in zip(tensor.shape, tensor.stride(), strict=True))
    return tensor.data_ptr(), (last + 1) * tensor.element_size() if tensor.numel() else 0


class Contents:
    """Checksums of some extents of memory, which must outlive each call. By their owners' keys."""

    _RUN_BYTES = 1 << 20  # so that threads can share a large tensor

    def __init__(self, extents: Mapping[int, tuple[int, int]], threads: int = 1) -> None:
        runs = [
            (key, start + done, min(self._RUN_BYTES, size - done))
            for key, (start, size) in extents.items()
            for done in range(0, size, self._RUN_BYTES)
        ]
        self._owners = [run[0] for run in runs]
        self._runs = np.array([run[1:] for run in runs], np.uintp)
        self._threads = threads
        self._checksums = self._read()

    def changed(self) -> set[int]:
        if not self._owners:
            return set()
        return {self._owners[i] for i in (self._read() != self._checksums).nonzero()[0]}

    def _read(self) -> Any:
        checksums = np.empty(len(self._owners), np.uint64)
        lender = any_executor(self._threads)
        _native.runtime().tallow_private_checksums(
            lender and lender._handle, self._runs.ctypes.data, len(checksums), checksums.ctypes.data
        )
        return checksums


class Watch:
    """It keeps no tensor alive. `on_loss` is called when the memory of one is freed.

    If it `trusts` that nothing writes behind PyTorch's back, it reads few of the contents.
    """

    def __init__(
        self,
        tensors: Sequence[torch.Tensor],
        trusts: bool,
        threads: int,
        on_loss: Callable[[], None] = lambda: None,
    ) -> None:
        self._trusts = trusts
        if trusts:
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
        read = {i: extent_of(t) for i, t in enumerate(tensors) if not trusts or _changes_unseen(t)}
        self._contents = Contents(read, threads)

    def holds(self, tensors: Sequence[torch.Tensor], places: tuple[int, ...]) -> bool:
        if self.changed:
            return False
        stamps = self._stamps_of(tensors, places)
        if stamps != self._stamps:
            pairs = zip(zip(*stamps, strict=True), zip(*self._stamps, strict=True), strict=True)
            self.changed.update(i for i, (new, old) in enumerate(pairs) if new != old)
        else:
            self.changed.update(self._contents.changed())
        return not self.changed

    def notice(self, written: set[int]) -> None:
        self.changed.update(
            i for i, storage in enumerate(self._storages) if id(storage()) in written
        )

    def _stamps_of(
        self, tensors: Sequence[torch.Tensor], places: tuple[int, ...]
    ) -> list[tuple[Any, ...]]:
        if self._trusts:
            return [places, tuple(map(id, tensors)), tuple(map(self._read_version, tensors))]
        # Assigning to `.data` can give the same memory another meaning.
        return [places, tuple(map(_form, tensors)), tuple(map(torch.Tensor.stride, tensors))]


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
    return is_statistic or bool(tensor.is_inference())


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
