"""The choice between the CPU and a GPU."""

import ctypes
from collections.abc import Callable
from typing import Any, NamedTuple

from tallow import _native, _options

# In the order of their numbers in the C ABI.
DEVICES = ("auto", "cpu", "gpu")


class DeviceInfo(NamedTuple):
    """What a model runs on: its kind is "cpu" or "gpu"."""

    kind: str
    name: str
    reason: str


DeviceInfo.__module__ = "tallow"


def number_of(owner: str, device: Any) -> int:
    return DEVICES.index(_options.choose(owner, "device", device, DEVICES))


def describe(function: Callable[..., Any], handle: ctypes.c_void_p) -> DeviceInfo:
    info = _native.DeviceInfo()
    _native.check(function(handle, ctypes.byref(info)))
    name, reason = (text.decode(errors="replace") for text in (info.name, info.reason))
    return DeviceInfo(DEVICES[info.device], name, reason)
