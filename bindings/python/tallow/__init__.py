"""Tallow runs PyTorch models without PyTorch.

program = tallow.compile(model, example_inputs)
program.save("model.tlw")
result = tallow.Executor(tallow.load("model.tlw"))(x)
"""

from tallow._compile import compile
from tallow._errors import Error
from tallow._executor import Executor
from tallow._just_in_time import compile_forward, reset
from tallow._patterns import PatternPass
from tallow._program import Program, load

__all__ = [
    "Error",
    "Executor",
    "PatternPass",
    "Program",
    "compile",
    "compile_forward",
    "load",
    "reset",
]
