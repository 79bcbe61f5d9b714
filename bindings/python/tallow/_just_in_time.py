"""The public face of compiling on the first call. The work is in _torch, which imports PyTorch."""

from collections.abc import Callable
from typing import Any

from tallow import _native


def compile_forward(
    callable: Callable[..., Any],
    mode: str = "static",
    cache_dir: _native.PathLike | None = None,
    **options: Any,
) -> Callable[..., Any]:
    """Wraps a module, a bound method or a function, which is compiled whole on its first call.

    The mode "static" compiles for each shape met, and "replay" once for all shapes. With
    `cache_dir`, a new process need not even trace. docs/torch-compile.md has the rest.
    """
    from tallow._torch.forward import Forward

    return Forward(callable, mode, cache_dir, options)
