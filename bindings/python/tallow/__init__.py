"""Tallow runs PyTorch models without PyTorch.

program = tallow.compile(model, example_inputs)
program.save("model.tlw")
result = tallow.Executor(tallow.load("model.tlw"))(x)
"""

from tallow._chat import Chat, ChatInfo
from tallow._compare import compare
from tallow._comparison import Comparison
from tallow._compile import compile
from tallow._device import DeviceInfo
from tallow._embedder import Embedder
from tallow._errors import Error
from tallow._executor import Executor
from tallow._holders import reset
from tallow._just_in_time import compile_forward
from tallow._patterns import PatternPass
from tallow._pretrained import compile_pretrained
from tallow._program import Program, TensorInfo, load
from tallow._tokenizer import Tokenizer
from tallow._transcriber import Segment, Transcriber

__all__ = [
    "Chat",
    "ChatInfo",
    "Comparison",
    "DeviceInfo",
    "Embedder",
    "Error",
    "Executor",
    "PatternPass",
    "Program",
    "Segment",
    "TensorInfo",
    "Tokenizer",
    "Transcriber",
    "compare",
    "compile",
    "compile_forward",
    "compile_pretrained",
    "load",
    "reset",
]
