"""Exports any callable, for compile_forward."""

from collections.abc import Callable, Mapping
from typing import Any, TypedDict

import torch
from torch.utils import _pytree as pytree

from tallow._compile import compile_with
from tallow._errors import UNSUPPORTED_MODEL, Error, explain
from tallow._program import Program
from tallow._torch.exporting import export
from tallow._torch.guards import Survey
from tallow._torch.storages import lifted_tensors


class Terms(TypedDict):
    """What it takes to call a program, apart from the program."""

    written: list[int]  # positions among the survey's tensors
    # Inputs and dimensions. A program lets these be 1, where the trace may have gone another way.
    above_one: list[list[int]]


class _Flat(torch.nn.Module):
    """Takes only the tensors, and owns the modules that the function reaches."""

    def __init__(self, call: Callable[..., Any], modules: list[torch.nn.Module]) -> None:
        super().__init__()
        self.call = call
        inner = {id(child) for module in modules for child in module.children()}
        for index, module in enumerate(m for m in modules if id(m) not in inner):
            self.add_module(f"model{index or ''}", module)

    def forward(self, *inputs: torch.Tensor) -> Any:
        return self.call(*inputs)


def trace_and_compile(
    function: Callable[..., Any],
    survey: Survey,
    leaves: list[Any],
    nesting: Any,
    is_dynamic: bool,
    request: dict[str, Any],
    options: Mapping[str, Any],
) -> tuple[Program, Terms, list[torch.Tensor]]:
    """The program takes the tensors among the leaves, and then those that the model writes to.

    Also gives the tensors that are compiled in and that the survey has not found.
    """

    def call(*inputs: torch.Tensor) -> Any:
        given = iter(inputs)
        values = [next(given) if isinstance(leaf, torch.Tensor) else leaf for leaf in leaves]
        args, kwargs = pytree.tree_unflatten(values, nesting)
        return function(*args, **kwargs)

    model = _Flat(call, survey.modules)
    with torch.inference_mode(any(x.is_inference() for x in survey.tensors)), torch.no_grad():
        # Copies, or a tensor that is passed twice would count as one input.
        examples = tuple(x.detach().clone() for x in leaves if isinstance(x, torch.Tensor))
        exported = (
            _export_dynamic(model, examples) if is_dynamic else export(model, examples, None, None)
        )
    program = compile_with(request | {"_state_as_inputs": True}, options, exported)
    names = [x["name"] for x in program.report()["methods"][0]["inputs"][len(examples) :]]
    lifted = exported.state_dict | exported.constants
    written = [_position_of(name, lifted[name], survey) for name in names]
    return (
        program,
        {"written": written, "above_one": _sizes_above_one(exported)},
        _strays(exported, survey),
    )


def _strays(exported: Any, survey: Survey) -> list[torch.Tensor]:
    known = {tensor.untyped_storage().data_ptr() for tensor in survey.tensors}
    made_in_trace = (torch.ops.aten.lift_fresh_copy.default,)
    return [
        tensor
        for node, _, tensor in lifted_tensors(exported)
        if tensor.untyped_storage().data_ptr() not in known
        and not all(user.target in made_in_trace for user in node.users)
    ]


def _sizes_above_one(exported: Any) -> list[list[int]]:
    inputs = exported.graph.find_nodes(op="placeholder")
    inputs = [node for node in inputs if node.name in exported.graph_signature.user_inputs]
    return [
        [position, axis]
        for position, node in enumerate(inputs)
        for axis, size in enumerate(node.meta["val"].shape)
        if isinstance(size, torch.SymInt)
        and size.node.shape_env.bound_sympy(size.node.expr).lower > 1
    ]


def _export_dynamic(model: _Flat, examples: tuple[torch.Tensor, ...]) -> Any:
    from torch.fx.experimental import _config

    shapes = (tuple([torch.export.Dim.AUTO] * x.dim() for x in examples),) if examples else None
    try:
        # Otherwise a size of 1, such as the first batch's, would be fixed.
        with _config.patch(backed_size_oblivious=True):
            return export(model, examples, None, shapes)
    except Error:
        return export(model, examples, None, shapes)


def _position_of(name: str, tensor: torch.Tensor, survey: Survey) -> int:
    for position, candidate in enumerate(survey.tensors):
        if candidate.dtype == tensor.dtype and candidate.is_set_to(tensor):
            return position
    raise explain(
        f"the model writes to '{name}', which cannot be found from the callable",
        "it is neither an attribute, nor in a closure or a global of your own code",
        "make it a buffer of the module, or pass it as an argument",
        UNSUPPORTED_MODEL,
    )
