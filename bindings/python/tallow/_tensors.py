"""Between NumPy arrays or torch tensors and the C ABI's tensors."""

import ctypes
import struct
import sys
from typing import Any

import numpy as np

from tallow import _native
from tallow._errors import INPUT_TYPE, explain

_BFLOAT16 = _native.TYPES.index("bfloat16")
# NumPy has no bfloat16, so its bits travel as int16.
_DTYPES = [np.dtype("int16" if name == "bfloat16" else name) for name in _native.TYPES]
_CODES = {dtype: code for code, dtype in enumerate(_DTYPES) if code != _BFLOAT16}


_TYPE_STRINGS = [dtype.str for dtype in _DTYPES]
# The fields of a Tensor up to its last size, for each rank. That is quicker than one at a time.
_HEADS = [struct.Struct(f"PNii{rank}q") for rank in range(_native.MAX_RANK + 1)]
_TENSOR_BYTES = ctypes.sizeof(_native.Tensor)


class _Result:
    """Memory from a run, which lives as long as the arrays that view it."""

    def __init__(self, tensor: _native.Tensor) -> None:
        address, capacity, code, rank, *sizes = _HEADS[-1].unpack_from(tensor)
        self._address: int = address
        self._free = _native.runtime().tallow_tensor_free
        self.end: int = address + capacity
        self.__array_interface__ = {
            "version": 3,
            "data": (address, False),
            "shape": tuple(sizes[:rank]),
            "typestr": _TYPE_STRINGS[code],
        }

    def __del__(self) -> None:
        self._free(self._address)


class Inputs:
    """The tensors of one call, with all that their pointers point to."""

    def __init__(self, count: int) -> None:
        self.views = (_native.Tensor * count)()
        self.uses_torch = False
        self._kept: list[object] = []

    def set_plain(self, index: int, value: Any) -> bool:
        """A quicker `set` for an input that is only read, if it is a whole contiguous array."""
        if type(value) is not np.ndarray or not value.flags.carray:
            return False
        if isinstance(value.base, np.ndarray | _Result):
            return False  # it may have spare bytes
        code = _CODES.get(value.dtype)
        if code is None or not 0 < value.ndim <= _native.MAX_RANK or value.size == 0:
            return False
        address = ctypes.addressof(ctypes.c_char.from_buffer(value))
        _HEADS[value.ndim].pack_into(
            self.views, index * _TENSOR_BYTES, address, 0, code, value.ndim, *value.shape
        )
        self._kept.append(value)
        return True

    def set(self, index: int, value: Any, name: str, mutated: bool) -> None:
        torch = sys.modules.get("torch")
        if torch is not None and isinstance(value, torch.Tensor):
            self.uses_torch = True
            if value.dtype == torch.complex64:
                value = torch.view_as_real(value if mutated else value.resolve_conj())
            self._set_torch(index, value, name, mutated)
            return
        if isinstance(value, np.ndarray | np.generic) and value.dtype == np.complex64:
            value = np.asarray(value)[..., None].view(np.float32)
        self._set_numpy(index, value, name, mutated)

    def set_bfloat16(self, index: int, value: Any, name: str) -> None:
        """From float32, rounded to nearest even."""
        floats = np.asarray(value.detach() if self.uses_torch else value, np.float32)
        bits = floats.view(np.uint32).astype(np.uint64)
        rounded = np.where(np.isnan(floats), 0x7FC0, (bits + 0x7FFF + (bits >> 16 & 1)) >> 16)
        self._set_numpy(index, rounded.astype(np.int16), name, False)
        self.views[index].type = _BFLOAT16

    def _set_torch(self, index: int, tensor: Any, name: str, mutated: bool) -> None:
        if tensor.device.type != "cpu" or str(tensor.layout) != "torch.strided" or tensor.is_nested:
            raise explain(
                f"input {name} is not a dense tensor on the CPU",
                "Tallow reads only the CPU's memory",
                "pass tensor.cpu() or tensor.to_dense()",
                INPUT_TYPE,
            )
        if mutated and tensor.is_neg():
            raise explain(
                f"cannot write to input {name}",
                "the model changes this input, and the tensor is a negated view",
                "pass tensor.resolve_neg()",
            )
        tensor = tensor.resolve_neg()
        code = _code_of(str(tensor.dtype).removeprefix("torch."), name)
        storage = tensor.untyped_storage()
        end = storage.data_ptr() + storage.nbytes()
        self._fill(index, tensor, name, code, tensor.data_ptr(), end, tensor.stride())

    def _set_numpy(self, index: int, value: Any, name: str, mutated: bool) -> None:
        if not isinstance(value, np.ndarray | np.generic):
            raise explain(
                f"input {name} is a {type(value).__name__}",
                "the model takes a tensor there",
                "pass a NumPy array or a torch tensor",
                INPUT_TYPE,
            )
        array = np.asarray(value)
        code = _CODES.get(array.dtype)
        if code is None:
            code = _code_of(array.dtype.name, name)
        if not array.dtype.isnative or any(stride % array.itemsize for stride in array.strides):
            array = array.astype(array.dtype.newbyteorder("="), order="C")
        if mutated and (array is not value or not array.flags.writeable):
            raise explain(
                f"cannot write to input {name}",
                "the model changes this input, and the array is read-only or not in native form",
                "pass a plain, writable array",
            )
        owner: Any = array
        while isinstance(owner, np.ndarray) and owner.base is not None:
            owner = owner.base
        end = 0
        if isinstance(owner, _Result):
            end = owner.end
        elif owner is not array and isinstance(owner, np.ndarray):
            end = owner.ctypes.data + owner.nbytes
        strides = tuple(stride // array.itemsize for stride in array.strides)
        self._fill(index, array, name, code, array.ctypes.data, end, strides)

    def _fill(
        self,
        index: int,
        source: Any,
        name: str,
        code: int,
        address: int,
        end: int,
        strides: tuple[int, ...],
    ) -> None:
        rank = len(strides)
        if rank > _native.MAX_RANK:
            raise explain(
                f"input {name} has {rank} dimensions", "Tallow takes at most 8", "reshape it"
            )
        view = self.views[index]
        view.data = address
        view.capacity = max(end - address, 0)
        view.type = code
        view.rank = rank
        view.sizes[:rank] = tuple(source.shape)
        view.strides = (ctypes.c_int64 * rank)(*strides)
        self._kept.append(source)


def _code_of(type_name: str, name: str) -> int:
    if type_name not in _native.TYPES:
        raise explain(
            f"input {name} has type {type_name}",
            "Tallow has no such type",
            "convert it to the type that the model was exported with",
            INPUT_TYPE,
        )
    return _native.TYPES.index(type_name)


def adopt(tensor: _native.Tensor, kind: str, as_torch: bool) -> Any:
    """Takes over the memory of an output."""
    array = np.asarray(_Result(tensor))
    if kind in ("int", "float", "bool"):
        return array.item()
    if kind == "complex":
        array = array.view(np.complex64)[..., 0]
    if as_torch:
        torch = sys.modules["torch"]
        result = torch.from_numpy(array)
        return result.view(torch.bfloat16) if tensor.type == _BFLOAT16 else result
    if tensor.type == _BFLOAT16:
        return np.asarray(array.astype(np.int32) << 16).view(np.float32)
    return array
