import logging

import pytest
import torch

import tallow
from tallow import _native
from tallow._torch.runner import Runner


class Activity:
    """What Tallow has done, since the last look."""

    def __init__(self):
        self.programs = []
        self._counts = {"runs": 0, "compiles": 0, "checks": 0}

    def add(self, kind):
        self._counts[kind] += 1

    def take(self, kind):
        count, self._counts[kind] = self._counts[kind], 0
        return count


@pytest.fixture(autouse=True)
def activity(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home cache"))
    torch._dynamo.reset()
    tallow.reset()
    seen, run, call_compiler = Activity(), Runner.__call__, _native.call_compiler

    def counted_run(runner, values):
        seen.add("runs")
        seen.programs.append(runner._program)
        return run(runner, values)

    def counted_compile(function, *arguments):
        if function == "private_compile_until":
            seen.add("checks" if b'"_check_only"' in arguments[0] else "compiles")
        return call_compiler(function, *arguments)

    monkeypatch.setattr(Runner, "__call__", counted_run)
    monkeypatch.setattr(_native, "call_compiler", counted_compile)
    return seen


@pytest.fixture
def logged():
    """The messages that Tallow logs, at any level."""
    messages = []
    logger, handler = logging.getLogger("tallow"), logging.Handler()
    handler.emit = lambda record: messages.append(record.getMessage())
    logger.addHandler(handler)
    logger.setLevel(logging.DEBUG)
    yield messages
    logger.removeHandler(handler)
    logger.setLevel(logging.NOTSET)
