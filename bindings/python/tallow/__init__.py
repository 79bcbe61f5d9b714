"""Tallow runs PyTorch models without PyTorch.

program = tallow.compile(model, example_inputs)
program.save("model.tlw")
result = tallow.Executor(tallow.load("model.tlw"))(x)
"""

from tallow._comparison import Comparison, compare
from tallow._compile import compile
from tallow._errors import Error
from tallow._executor import Executor
from tallow._just_in_time import compile_forward, reset
from tallow._patterns import PatternPass
from tallow._program import Program, TensorInfo, load

__all__ = [
    "Comparison",
    "Error",
    "Executor",
    "PatternPass",
    "Program",
    "TensorInfo",
    "compare",
    "compile",
    "compile_forward",
    "load",
    "reset",
]
