"""Stands in, during a trace, for those parts of PyTorch that torch.export cannot follow."""

import contextlib
import functools
import math
import operator
import sys
from collections.abc import Iterator
from typing import Any
from unittest import mock

import torch
from torch._decomp import decomposition_table
from torch._subclasses.fake_tensor import is_fake
from torch.fx.experimental.proxy_tensor import get_proxy_mode
from torch.fx.experimental.symbolic_shapes import cast_symbool_to_symint_guardless

_RECURRENT = ("lstm", "gru", "rnn_tanh", "rnn_relu")
_SWITCHES = ("observer_enabled", "fake_quant_enabled", "static_enabled", "learning_enabled")
_OBSERVERS = ("torch.ao.quantization.observer", "torchao.quantization.pt2e.observer")


@contextlib.contextmanager
def for_export(model: torch.nn.Module) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        stack.enter_context(recurrent_layers_of_any_length())
        for module in model.modules():
            _fix_switches(module, stack)
        for observers in filter(None, map(sys.modules.get, _OBSERVERS)):
            # It asks whether an observer has seen data, which one that is being called has.
            stack.enter_context(
                mock.patch.object(observers, "check_min_max_valid", lambda *_: True)
            )
            stack.enter_context(
                mock.patch.object(observers.MovingAverageMinMaxObserver, "forward", _observe)
            )
        if "torchvision" in sys.modules:
            from tallow._torch import vision

            vision.stand_in(stack)
        yield


@contextlib.contextmanager
def recurrent_layers_of_any_length() -> Iterator[None]:
    """PyTorch steps through time to find their shapes, which fixes its length."""
    key = torch._C.DispatchKey.CompositeImplicitAutograd
    with contextlib.ExitStack() as stack:
        for name in _RECURRENT:
            layer = getattr(torch.ops.aten, name).input
            original = layer.py_kernels.get(key) or functools.partial(layer._op_dk, key)
            shapes = functools.partial(_recurrent_results, original)
            stack.callback(layer._dispatch_cache.clear)
            stack.enter_context(
                mock.patch.dict(
                    layer.py_kernels,
                    {
                        k: shapes
                        for k in (key, torch._C.DispatchKey.Autograd)
                        if k is key or k in layer.py_kernels
                    },
                )
            )
            stack.enter_context(mock.patch.dict(decomposition_table, {layer: shapes}))
            layer._dispatch_cache.clear()
        yield


def _recurrent_results(original: Any, x: torch.Tensor, hidden: Any, *rest: Any) -> Any:
    if not is_fake(x) or get_proxy_mode() is not None:  # more than shapes are wanted
        return original(x, hidden, *rest)
    *_, bidirectional, batch_first = rest
    states = [hidden] if isinstance(hidden, torch.Tensor) else hidden
    steps = x.transpose(0, 1) if batch_first else x
    output = x.new_empty((*steps.shape[:2], states[0].shape[2] * (2 if bidirectional else 1)))
    finals = (state.new_empty(state.shape) for state in states)
    return output.transpose(0, 1) if batch_first else output, *finals


def _fix_switches(module: torch.nn.Module, stack: contextlib.ExitStack) -> None:
    """A fake quantizer branches on some of its buffers. The fused ones only pass them on."""
    if "fake_quant_enabled" not in module._buffers or any(
        "Fused" in kind.__name__ for kind in type(module).__mro__
    ):
        return
    switches = {
        name: module.get_buffer(name).tolist() for name in module._buffers.keys() & _SWITCHES
    }

    def restore(*_: object) -> None:
        for name in switches:
            vars(module).pop(name, None)

    stack.enter_context(module.register_forward_pre_hook(lambda *_: vars(module).update(switches)))
    stack.enter_context(module.register_forward_hook(restore, always_call=True))


def _observe(observer: Any, x: torch.Tensor) -> torch.Tensor:
    """The original branches on whether this is the first call."""
    is_first = observer.min_val.isinf() & observer.max_val.isinf()
    for bound, seen in zip(
        (observer.min_val, observer.max_val), torch.aminmax(x.detach()), strict=True
    ):
        bound.copy_(
            torch.where(is_first, seen, bound + observer.averaging_constant * (seen - bound))
        )
    return x


@contextlib.contextmanager
def saving_all() -> Iterator[None]:
    """torch.export.save lacks some of what torch.export.export records."""
    from torch._export.serde import serialize

    further = {
        math.ceil,
        math.floor,
        round,
        operator.abs,
        operator.not_,
        torch.sym_sum,
        cast_symbool_to_symint_guardless,
    }
    serializer = serialize.GraphModuleSerializer
    write_inputs = serializer.serialize_hoo_inputs

    def spread_mixed_lists(self: Any, args: Any, kwargs: Any) -> Any:
        """A loop may carry ints beside tensors. The compiler reads those by position."""

        def is_mixed(x: Any) -> bool:
            return (
                isinstance(x, list | tuple)
                and len(
                    {isinstance(getattr(item, "meta", {}).get("val"), torch.Tensor) for item in x}
                )
                > 1
            )

        spread = [item for x in args for item in (x if is_mixed(x) else [x])]
        return write_inputs(self, spread, kwargs)

    with (
        mock.patch.object(serialize, "_SYM_OPS", serialize._SYM_OPS | further),
        mock.patch.object(serializer, "serialize_hoo_inputs", spread_mixed_lists),
    ):
        yield
