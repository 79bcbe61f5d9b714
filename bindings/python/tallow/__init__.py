"""Tallow runs PyTorch models without PyTorch.

program = tallow.compile(model, example_inputs)
program.save("model.tlw")
result = tallow.Executor(tallow.load("model.tlw"))(x)
"""

from tallow._compare import compare
from tallow._comparison import Comparison
from tallow._compile import compile
from tallow._errors import Error
from tallow._executor import Executor
from tallow._holders import reset
from tallow._just_in_time import compile_forward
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
