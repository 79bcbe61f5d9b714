"""One part of a graph at run time: the programs for the weights and shapes that it meets."""

import collections
import itertools
import os
import tempfile
import threading
from collections.abc import Callable, Collection, Sequence
from typing import Any

import torch
from torch.fx import GraphModule, Node

from tallow._compile import call_compiler
from tallow._errors import Error
from tallow._holders import holders
from tallow._program import Program, load_temporary
from tallow._torch import archive, log, weights
from tallow._torch.fallback import fall_back
from tallow._torch.partition import Part
from tallow._torch.runner import Runner
from tallow._torch.settings import Settings

# A weight that changes this often, each time within so few calls, becomes an ordinary input.
_RESTLESS_CHANGES = 3
_RESTLESS_CALLS = 16


class _Variant:
    """The programs for one set of weights. PyTorch gives all modules of a class the same graph."""

    def __init__(self, tensors: Sequence[torch.Tensor], settings: Settings) -> None:
        self.runners: dict[tuple[int, ...], Runner] = {}  # by the symbols' values, or () for any
        self.watch = weights.Watch(tensors, settings.trusts, settings.threads, self.runners.clear)
        self.calls = 0


class _Frozen:
    """Which inputs are compiled in, and the variants for those, by the tensors' addresses."""

    def __init__(self, mask: list[bool]) -> None:
        self.mask = mask
        self.others = [not is_frozen for is_frozen in mask]
        self.positions = list(itertools.compress(itertools.count(), mask))
        self.variants: dict[tuple[int, ...], _Variant] = {}


class Piece(torch.nn.Module):
    def __init__(self, part: Part, constants: Collection[Node], settings: Settings) -> None:
        super().__init__()
        self._blueprint = archive.Blueprint(part.inputs, part.nodes, part.outputs)
        self._graph = part.as_graph()
        self._settings = settings
        self._may_freeze = [node in constants for node in part.inputs]
        self._orders = [
            (index, [order.index(axis) for axis in range(len(order))])
            for index, order in enumerate(self._blueprint.permutations)
            if order is not None
        ]
        self._lock = threading.RLock()
        self.forget()
        holders.add(self)

    def forget(self) -> None:
        self._frozen = _Frozen(self._may_freeze)
        self._changes: collections.Counter[int] = collections.Counter()
        self._fallback: list[Callable[..., Any]] = []  # in a list, lest it become a submodule

    def __call__(self, *args: Any) -> Any:
        if self._fallback:
            return self._fallback[0](*args)
        frozen = self._frozen
        tensors = list(itertools.compress(args, frozen.mask))
        addresses = weights.addresses(tensors)
        variant = frozen.variants.get(addresses)
        if variant is None or not variant.watch.holds(tensors, addresses):
            frozen, variant = self._renew(args)
        variant.calls += 1
        sizes = self._sizes(args) if self._settings.static_shapes else ()
        runner = variant.runners.get(sizes) or self._runner(frozen, variant, sizes, args)
        if runner is None:
            return self._fallback[0](*args)
        results = runner(list(itertools.compress(args, frozen.others)))
        for index, order in self._orders:
            # Detached, so that autograd does not take it for a view.
            results[index] = results[index].permute(order).detach()
        return results

    def _sizes(self, args: Sequence[Any]) -> tuple[int, ...]:
        places = self._blueprint.symbols.values()
        return tuple(args[i] if axis is None else args[i].shape[axis] for i, axis in places)

    def _renew(self, args: Sequence[Any]) -> tuple[_Frozen, _Variant]:
        with self._lock:
            frozen = self._frozen
            for addresses, variant in list(frozen.variants.items()):
                if changed := list(variant.watch.changed):
                    log.info("%d weight(s) have changed", len(changed))
                    del frozen.variants[addresses]
                    if variant.calls < _RESTLESS_CALLS:
                        self._changes.update(frozen.positions[i] for i in changed)
            mask = [
                is_frozen and self._changes[i] < _RESTLESS_CHANGES
                for i, is_frozen in enumerate(frozen.mask)
            ]
            if mask != frozen.mask:
                log.info("%d weight(s) become inputs", sum(frozen.mask) - sum(mask))
                frozen = self._frozen = _Frozen(mask)
            tensors = list(itertools.compress(args, mask))
            addresses = weights.addresses(tensors)
            known = frozen.variants.get(addresses)
            # One that another mask or thread has left here has not been looked at yet.
            if known is None or not known.watch.holds(tensors, addresses):
                known = frozen.variants[addresses] = _Variant(tensors, self._settings)
            return frozen, known

    def _runner(
        self, frozen: _Frozen, variant: _Variant, sizes: tuple[int, ...], args: Sequence[Any]
    ) -> Runner | None:
        with self._lock:
            if (
                sizes not in variant.runners
                and len(variant.runners) >= self._settings.static_shapes
            ):
                sizes = ()
            if sizes not in variant.runners:
                try:
                    program = self._compile({i: args[i] for i in frozen.positions}, sizes)
                except Error as error:
                    module = GraphModule({}, self._graph)
                    self._fallback = [fall_back(module, error, self._settings.fallback)]
                    return None
                variant.runners[sizes] = Runner(
                    program, self._settings.threads, self._settings.device
                )
            return variant.runners[sizes]

    def _compile(self, frozen: dict[int, torch.Tensor], sizes: tuple[int, ...]) -> Program:
        text = self._blueprint.text(frozen, dict(zip(self._blueprint.symbols, sizes, strict=False)))
        cache, request = self._settings.cache, self._settings.request
        key = cache.key(
            itertools.chain([text, str(request)], map(weights.hash_of, frozen.values()))
        )
        if program := cache.find_program(key):
            return program
        log.info("compiling for %s, with %d weight(s) frozen", sizes or "all shapes", len(frozen))
        with tempfile.TemporaryDirectory(prefix="tallow-") as folder:
            output = os.path.join(folder, "graph.tlw")
            source = archive.write(folder, text, frozen)
            error, _ = call_compiler(request | {"output": list(os.fsencode(output))}, [source])
            if error:
                raise error
            program = load_temporary(output)
        cache.keep_program(key, program)
        return program
