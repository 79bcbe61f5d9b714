"""PyTorch and Tallow side by side."""

from typing import Any

from tallow import _compile, _options
from tallow._comparison import Comparison


def compare(model: Any, example_inputs: Any = None, **options: Any) -> Comparison:
    """Runs an nn.Module or an ExportedProgram in PyTorch and in Tallow, and says where they part.

    The options are those of `tallow.compile`, and `tolerance`. docs/inspect.md has the method.
    """
    names = sorted((*_compile.OPTIONS, "dynamic_shapes", "tolerance"))
    _options.check_names("tallow.compare", options, names)
    from tallow._torch.comparing import compare_model

    return compare_model(model, example_inputs, options)
