"""PyTorch's results for a graph, and how far its own rounding could move each element."""

import contextlib
import copy
import math

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.overrides import TorchFunctionMode
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode

TOLERANCE = 1e-4
NOISE = 2.0**-19  # about what a long float32 sum loses
NOISY_RUNS = 12
# Of the largest change that those runs show.
MARGIN = 4
HALVES = (torch.float16, torch.bfloat16)


def results(graph, calls, mode=None):
    """For each call in turn: the outputs, and then the inputs as it leaves them."""
    graph.reset()
    found = []
    held = copy.deepcopy(graph.first_tensors([]))
    if isinstance(mode, _InFloat64) and held:
        held[0] = held[0].double()
        held[1:] = [held[0][..., -1:]] * len(held[1:])
    for call in calls:
        with mode or contextlib.nullcontext():
            own = {id(x): x * 1 for x in call}
            inputs = [own[id(x)] for x in call]
            outputs = graph.evaluate([*inputs, *held])
        found.append([x.clone() for x in (*outputs, *inputs)])
    return found


def _apart(a, b):
    """The distance, which is 0 between equal infinities and between NaNs."""
    a, b = a.double(), b.double()
    distance = (a - b).abs().nan_to_num(math.inf, math.inf)
    return distance.masked_fill((a == b) | (a.isnan() & b.isnan()), 0)


class _Noisy(TorchDispatchMode):
    """Changes the last digits of each result. Zeros, infinities and NaN stay as they are."""

    def __init__(self, seed):
        super().__init__()
        self.generator = torch.Generator().manual_seed(seed)

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        is_new = not any(x.alias_info for x in function._schema.returns)
        is_unary = is_new and len(args) == 1 and torch.Tag.pointwise in function.tags
        if is_unary and args[0].dtype in HALVES:
            # It is computed in float32, whose last digits decide a near tie.
            wide = self.__torch_dispatch__(function, types, (args[0].float(),), kwargs)
            return wide.to(args[0].dtype) if wide.is_floating_point() else wide
        result = function(*args, **(kwargs or {}))
        first = result[0] if isinstance(result, tuple) else result
        if is_new and isinstance(first, torch.Tensor) and first.dtype == torch.float32:
            first.mul_(1 + NOISE * torch.randn(first.shape, generator=self.generator))
        return result


class _InFloat64(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        def widen(x):
            if isinstance(x, torch.Tensor) and x.dtype == torch.float32:
                return x.double()
            return torch.float64 if x is torch.float32 else x

        args, kwargs = pytree.tree_map(widen, (args, kwargs or {}))
        return (torch.Tensor.double if function is torch.Tensor.float else function)(
            *args, **kwargs
        )


class _PlainKernels(TorchFunctionMode):
    """PyTorch's fused attention loses some NaN that its plain one keeps. Its fused layer norm makes
    NaN of an overflow only at some lengths and positions, which depend on the CPU's vectors."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        if function is torch.nn.functional.layer_norm:
            return torch._refs.native_layer_norm(*args, **kwargs)[0]
        with sdpa_kernel(SDPBackend.MATH):
            return function(*args, **(kwargs or {}))


class Reference:
    """An element must be within TOLERANCE, with NaN and infinity where PyTorch has them. It has
    more room only where PyTorch's own answer moves by that much with its rounding or its kernel."""

    def __init__(self, graph, calls):
        self.expected = results(graph, calls)
        self.needed_room = False
        self._graph, self._calls = graph, calls
        self._room = None

    def check(self, number, actual):
        for index, (got, want) in enumerate(zip(actual, self.expected[number], strict=True)):
            place = f"call {number}, result {index}"
            assert got.shape == want.shape, f"{place}: {got.shape} is not {want.shape}"
            is_close = torch.isclose(got, want, TOLERANCE, TOLERANCE, equal_nan=True)
            if is_close.all():
                continue
            self.needed_room = True
            wrong = ~is_close & (_apart(got, want) > self._rooms()[number][index])
            assert not wrong.any(), (
                f"{place}: {int(wrong.sum())} of {wrong.numel()} differ, "
                f"such as {got[wrong][0]} for {want[wrong][0]}"
            )

    def _rooms(self):
        if self._room is None:
            self._room = pytree.tree_map(lambda x: torch.zeros(x.shape).double(), self.expected)
            for mode in (_InFloat64(), _PlainKernels(), *map(_Noisy, range(NOISY_RUNS))):
                self._room = pytree.tree_map(
                    lambda room, other, want: room.maximum(MARGIN * _apart(other, want)),
                    self._room,
                    results(self._graph, self._calls, mode),
                    self.expected,
                )
        return self._room
