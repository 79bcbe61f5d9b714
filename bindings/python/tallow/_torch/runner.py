"""Runs a program on a flat list of torch tensors and ints, from any thread."""

import logging
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np

from tallow import _tensors
from tallow._executor import Executor
from tallow._program import Program
from tallow._torch import log

# A model may become many programs. With a pool each, the idle ones would spin against the busy one.
_by_thread_count: "dict[int, weakref.WeakSet[Executor]]" = {}


def any_executor(threads: int) -> Executor | None:
    """One whose pool has this many threads."""
    return next(iter(_by_thread_count.setdefault(threads, weakref.WeakSet()).copy()), None)


def _has_gpu_body(program: Program) -> bool:
    return any(body["name"] == "vulkan" for body in program._inspect(False)["methods"][0]["bodies"])


class Runner:
    def __init__(self, program: Program, threads: int, device: str) -> None:
        self._program = program
        self._threads = threads
        # A piece with nothing for a GPU has no body for one, which is no fault of the device.
        self._device = "cpu" if device == "gpu" and not _has_gpu_body(program) else device
        self._is_reported = device == "cpu"
        self._idle: list[Executor] = []

    def __call__(self, values: Sequence[Any]) -> Any:
        inputs = _tensors.Inputs(len(values))
        inputs.uses_torch = True
        for index, value in enumerate(values):
            tensor = np.array(value, np.int64) if isinstance(value, int) else value
            inputs.set(index, tensor, str(index), False)
        try:
            executor = self._idle.pop()
        except IndexError:
            executor = self._new_executor()
        try:
            results = executor._call(executor._signature("forward"), inputs)
            if not self._is_reported and log.isEnabledFor(logging.INFO):
                self._is_reported = True
                log.info("a program runs on %s, as %s", *executor.device[1:])
            return results
        finally:
            self._idle.append(executor)

    def _new_executor(self) -> Executor:
        executor = Executor.__new__(Executor)
        executor._open(
            self._program, self._threads, any_executor(self._threads), device=self._device
        )
        _by_thread_count[self._threads].add(executor)
        return executor
