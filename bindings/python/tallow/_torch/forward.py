"""What tallow.compile_forward gives: a callable that traces and compiles when it must."""

import contextlib
import functools
import itertools
import os
import threading
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import torch
from torch.utils import _pytree as pytree

from tallow import _options
from tallow._errors import INPUT_SHAPE, Error, explain
from tallow._holders import holders, warn_once
from tallow._patterns import passes_of
from tallow._program import Program
from tallow._torch import guards, log, weights
from tallow._torch.cache import digest
from tallow._torch.runner import Runner
from tallow._torch.settings import (
    cache_of,
    device_of,
    refuse_calibration,
    threads_of,
    trusts_weights,
)
from tallow._torch.tracing import Terms, trace_and_compile

_OWNER = "tallow.compile_forward"
_MOST_PLANS = 64
_CHANGES_BEFORE_WARNING = 8
_LITERALS = (type(None), bool, int, float, str, torch.dtype, torch.device)


class _Compiled:
    """A program, and the model's tensors as it needs them."""

    def __init__(
        self,
        program: Program,
        terms: Terms,
        tensors: list[torch.Tensor],
        watch: Callable[[list[torch.Tensor]], weights.Watch],
    ) -> None:
        written = terms["written"]
        self.program = program
        self.above_one = terms["above_one"]
        self.state = [tensors[position] for position in written]
        self.weights = [t for position, t in enumerate(tensors) if position not in written]
        self.watch = watch(self.weights)
        self.mutated = [tensor.is_mutated for tensor in program.inputs()]

    def holds(self) -> bool:
        return self.watch.holds(self.weights, weights.addresses(self.weights))

    def run(self, runner: Runner, inputs: list[torch.Tensor]) -> Any:
        inputs = inputs + self.state
        results = runner(inputs)
        for tensor in itertools.compress(inputs, self.mutated):
            if not tensor.is_inference():
                torch.autograd.graph.increment_version(tensor)
        return results


class Forward:
    def __init__(
        self, function: Any, mode: str, cache_dir: Any, options: Mapping[str, Any]
    ) -> None:
        if not callable(function):
            raise explain(
                f"cannot compile a {type(function).__name__}",
                "it cannot be called",
                "pass a module, a bound method or a function",
            )
        _options.check_names(
            _OWNER,
            options,
            (*_options.COMPILER_OPTIONS, "cache_size", "device", "freeze", "threads"),
        )
        self._is_dynamic = _options.choose(_OWNER, "mode", mode, ["static", "replay"]) == "replay"
        refuse_calibration(_OWNER, options)
        self._function: Callable[..., Any] = function
        self._device = device_of(_OWNER, options, "auto")
        self._options = dict(options)
        if "device" in options and self._device != "cpu":
            self._options.setdefault("delegate", "vulkan")
        self._request = _options.request_for(self._options)
        self._patterns = passes_of(options.get("passes"))
        self._threads = threads_of(options)
        self._watch = functools.partial(
            weights.Watch, trusts=trusts_weights(options), threads=self._threads
        )
        self._cache = cache_of(cache_dir, options)
        self._lock = threading.RLock()
        self._changes = 0
        self.forget()
        holders.add(self)

    def forget(self) -> None:
        self._survey: guards.Survey | None = None
        self._programs: dict[str, list[_Compiled]] = {}  # by the kind of call
        self._plans: dict[Any, tuple[_Compiled, Runner]] = {}  # by that and the shapes

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        leaves, nesting = pytree.tree_flatten((args, dict(sorted(kwargs.items()))))
        inputs = [leaf for leaf in leaves if isinstance(leaf, torch.Tensor)]
        modes = (torch.get_default_dtype(), _autocast_type())
        kind = str((nesting, modes, [self._describe(leaf) for leaf in leaves]))
        key = (kind, *(tensor.shape for tensor in inputs))
        with self._lock:
            found = self._current_survey()
            plan = self._plans.pop(key, None)
            if plan is None or not plan[0].holds():
                return self._first_call(found, key, leaves, nesting, inputs)
            self._plans[key] = plan  # now the last to be dropped
        return plan[0].run(plan[1], inputs)

    def _describe(self, leaf: Any) -> Any:
        if isinstance(leaf, torch.Tensor):
            return leaf.dtype, leaf.dim() if self._is_dynamic else leaf.shape
        if not isinstance(leaf, _LITERALS):
            raise explain(
                f"cannot compile for an argument of type {type(leaf).__name__}",
                "only torch tensors, plain values and containers of them can be told apart",
                "pass its tensors and numbers, or register its class with torch.utils._pytree",
            )
        return leaf

    def _current_survey(self) -> guards.Survey:
        old = self._survey
        if old is not None and old.is_current():
            return old
        rewrites = [(p.name, p.text, p.search, p.replacement) for p in self._patterns]
        new = guards.Survey((self._function, rewrites, self._options.get("decompositions")))
        if old is not None and (
            old.fingerprint != new.fingerprint or [*map(id, old.tensors)] != [*map(id, new.tensors)]
        ):
            self._note_change()
        self._survey = new
        return new

    def _note_change(self) -> None:
        log.info("the model has changed")
        self._programs, self._plans = {}, {}
        self._changes += 1
        if self._changes == _CHANGES_BEFORE_WARNING:
            warn_once(
                id(self),
                f"{_OWNER} has compiled {self._changes} times, as the model's weights or "
                "attributes keep changing. Pass what changes as an argument.",
            )

    def _first_call(
        self, found: guards.Survey, key: Any, leaves: list[Any], nesting: Any, inputs: list[Any]
    ) -> Any:
        """With these shapes. The programs' own guards say whether one of them serves."""
        kind = key[0]
        if not all(compiled.holds() for compiled in self._programs.get(kind, ())):
            self._note_change()
            found = self._current_survey_anew()
        known = self._programs.setdefault(kind, [])
        for compiled in itertools.chain(list(known), self._cached(found, kind, known)):
            if any(inputs[position].shape[axis] < 2 for position, axis in compiled.above_one):
                continue
            try:
                return self._adopt(compiled, key, inputs)
            except Error as error:
                if error.code != INPUT_SHAPE:
                    raise
        log.info("tracing and compiling for %s", key[1:])
        program, terms, strays = trace_and_compile(
            self._function, found, leaves, nesting, self._is_dynamic, self._request, self._options
        )
        found.catch_up()
        if not strays:  # a later process could not tell whether it has the same ones
            self._keep(found, kind, len(known), program, terms)
        compiled = _Compiled(program, terms, found.tensors + strays, self._watch)
        results = self._adopt(compiled, key, inputs)
        known.append(compiled)
        return results

    def _current_survey_anew(self) -> guards.Survey:
        """A tensor may have taken another type or shape in place, as by model.half()."""
        self._survey = None
        return self._current_survey()

    def _adopt(self, compiled: _Compiled, key: Any, inputs: list[torch.Tensor]) -> Any:
        runner = Runner(compiled.program, self._threads, self._device)
        results = compiled.run(runner, inputs)
        if len(self._plans) == _MOST_PLANS:
            del self._plans[next(iter(self._plans))]
        self._plans[key] = compiled, runner
        return results

    def _note_key(self, found: guards.Survey, kind: str, number: int) -> str:
        plugins = (_contents(path) for path in self._plugins())
        facts = [found.fingerprint, kind, str(number), str(self._request)]
        return self._cache.key(itertools.chain(facts, plugins))

    def _program_key(self, found: guards.Survey, note_key: str, note: Any) -> str:
        frozen = (t for position, t in enumerate(found.tensors) if position not in note["written"])
        return self._cache.key(itertools.chain([note_key, str(note)], map(weights.hash_of, frozen)))

    def _plugins(self) -> list[bytes]:
        return [bytes(path) for path in self._request["plugins"]]

    def _cached(
        self, found: guards.Survey, kind: str, known: list[_Compiled]
    ) -> Iterator[_Compiled]:
        """Adds the cache's further programs for this kind of call to the known ones."""
        while True:
            key = self._note_key(found, kind, len(known))
            note = self._cache.find_note(key)
            if note is None or not guards.are_unchanged(note["sources"]):
                return
            program = self._cache.find_program(self._program_key(found, key, note), self._plugins())
            if program is None:
                return
            known.append(_Compiled(program, note, found.tensors, self._watch))
            yield known[-1]

    def _keep(
        self, found: guards.Survey, kind: str, number: int, program: Program, terms: Terms
    ) -> None:
        if key := self._note_key(found, kind, number):
            note = {"sources": guards.source_files(), **terms}
            self._cache.keep_program(self._program_key(found, key, note), program)
            self._cache.keep_note(key, note)


def _autocast_type() -> Any:
    return torch.is_autocast_enabled("cpu") and torch.get_autocast_dtype("cpu")


def _contents(path: bytes) -> str:
    with contextlib.suppress(OSError):  # the compiler will say what is wrong
        return digest([Path(os.fsdecode(path)).read_bytes()])
    return ""
