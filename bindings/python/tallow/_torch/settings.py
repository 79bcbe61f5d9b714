"""The options of one torch.compile."""

import functools
from collections.abc import Mapping
from typing import Any

import torch

from tallow import _device, _options
from tallow._decompositions import overloads_of, table_of
from tallow._errors import explain
from tallow._patterns import passes_of
from tallow._torch.cache import DEFAULT_BYTES, Cache, default_folder

_OWNER = "the backend 'tallow'"
_FOR_THE_COMPILER = ("quantize", "schedule")
_OWN = (
    "cache",
    "cache_dir",
    "cache_size",
    "decompositions",
    "device",
    "disabled_ops",
    "fallback",
    "freeze",
    "passes",
    "specialize",
    "threads",
)
_DEFAULT_SHAPES = 8


def threads_of(options: Mapping[str, Any]) -> int:
    threads = options.get("threads")
    return _options.count("threads", torch.get_num_threads() if threads is None else threads, 1)


def device_of(owner: str, options: Mapping[str, Any], default: str) -> str:
    return _options.choose(
        owner, "device", str(options.get("device", default)).lower(), _device.DEVICES
    )


def refuse_calibration(owner: str, options: Mapping[str, Any]) -> None:
    if options.get("quantize") in ("int8", "int16"):
        raise explain(
            f"{owner} cannot quantize with {options['quantize']}",
            "that mode needs calibration data",
            "use int8-dynamic, or tallow.compile with the option calibration",
        )


def trusts_weights(options: Mapping[str, Any]) -> bool:
    """Whether the caller has promised to change weights only in ways that PyTorch sees."""
    return options.get("freeze") is not None and _flag(options, "freeze")


def cache_of(folder: Any, options: Mapping[str, Any]) -> Cache:
    return Cache(folder, _options.count("cache_size", options.get("cache_size", DEFAULT_BYTES), 0))


class Settings:
    def __init__(self, options: Mapping[str, Any]) -> None:
        _options.check_names(_OWNER, options, sorted((*_OWN, *_FOR_THE_COMPILER)))
        self.device = device_of(_OWNER, options, "cpu")
        refuse_calibration(_OWNER, options)
        self.threads = threads_of(options)
        self.decompositions = table_of(options.get("decompositions"))
        self.disabled = _disabled(options.get("disabled_ops") or ())
        self.patterns = passes_of(options.get("passes"))
        self.freezes = options.get("freeze") is None or _flag(options, "freeze")
        self.trusts = trusts_weights(options)
        self.fallback = _options.choose(
            _OWNER, "fallback", options.get("fallback", "inductor"), ["inductor", "eager", "error"]
        )
        shapes = options.get("specialize", False)
        shapes = shapes * _DEFAULT_SHAPES if isinstance(shapes, bool) else shapes
        self.static_shapes = _options.count("specialize", shapes, 0)
        folder = options.get("cache_dir") or default_folder()
        self.cache = cache_of(folder if _flag(options, "cache") else None, options)
        self.request = _options.request_for(
            {name: options[name] for name in _FOR_THE_COMPILER if name in options}
            | ({} if self.device == "cpu" else {"delegate": "vulkan"})
        )


def _flag(options: Mapping[str, Any], name: str) -> bool:
    value = options.get(name, True)
    if value not in (True, False):
        raise explain(f"the option {name} is {value!r:.60}", "it is a bool", "pass True or False")
    return bool(value)


def _disabled(option: Any) -> set[Any]:
    disabled = set()
    for entry in option if isinstance(option, list | tuple | set | frozenset) else [option]:
        overloads = overloads_of("disabled_ops", entry)
        if all(map(_is_never_seen, overloads)):
            raise explain(
                f"cannot keep {entry} in PyTorch",
                "PyTorch writes it as other operators before a backend sees it",
                "name those, such as aten.addmm for linear and aten.convolution for conv2d",
            )
        disabled.update(overloads)
    return disabled


def _is_never_seen(overload: Any) -> bool:
    """Graphs reach a backend without writes and without the operators that are only shorthand."""
    name = overload.name()
    if overload._schema.is_mutable or not torch._C._dispatch_has_kernel(name):
        return True
    has_kernel = functools.partial(torch._C._dispatch_has_kernel_for_dispatch_key, name)
    return bool(has_kernel("CompositeImplicitAutograd") and not has_kernel("CPU"))
