"""One rewrite, checked as it is registered."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.fx import GraphModule
from torch.utils import _pytree as pytree

from tallow._errors import Error, explain
from tallow._torch import graphs, log


class Pattern:
    def __init__(
        self,
        name: str,
        search: Callable[..., Any],
        replacement: Callable[..., Any],
        examples: Sequence[Any],
        approximate: bool,
    ) -> None:
        self.name = name
        self.search = search
        self.replacement = replacement
        self.examples = [examples] if isinstance(examples, torch.Tensor) else examples
        try:
            self.argument_names = [f"argument_{i}" for i in range(len(self.examples))]
            expected, actual = (pytree.tree_leaves(self._run(f)) for f in (search, replacement))
            searched, replacing = (
                graphs.trace(self.plain(f), self.copies(), as_export=True)
                for f in (search, replacement)
            )
        except Error:
            raise
        except Exception as error:
            raise self._refuse(
                f"it cannot be run and traced: {type(error).__name__}: {error}",
                "give two functions of PyTorch operators, and an example for each argument",
            ) from error
        self._check_graphs(searched, replacing)
        self._check_results(expected, actual, approximate)
        self.text, self.replacement_text = text_of(searched), text_of(replacing)
        log.debug("pattern '%s':\n%s\nbecomes:\n%s", name, self.text, self.replacement_text)

    def copies(self) -> list[Any]:
        """Of the examples, which a function might change."""
        return list(pytree.tree_map_only(torch.Tensor, lambda x: x.detach().clone(), self.examples))

    def plain(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """With one named argument for each example, as PyTorch's matcher needs."""

        def call(*arguments: Any) -> Any:
            return function(*arguments)

        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        parameters = [inspect.Parameter(name, kind) for name in self.argument_names]
        call.__dict__["__signature__"] = inspect.Signature(parameters)
        return call

    def _run(self, function: Callable[..., Any]) -> Any:
        inputs = self.copies()
        with torch.no_grad(), torch.random.fork_rng(devices=[]):
            results = function(*inputs)
        if any(x._version for x in inputs if isinstance(x, torch.Tensor) and not x.is_inference()):
            raise self._refuse("it writes to one of its inputs", "return a new tensor instead")
        return results

    def _check_graphs(self, searched: GraphModule, replacing: GraphModule) -> None:
        if any(node.op == "get_attr" for m in (searched, replacing) for node in m.graph.nodes):
            raise self._refuse(
                "it holds a tensor that is not one of its arguments",
                "pass that tensor as an argument, or use a Python number",
            )
        results = searched.graph.output_node().all_input_nodes
        if not results or any(node.op == "placeholder" for node in results):
            raise self._refuse("it has no operator to look for", "compute each of its results")
        inputs = searched.graph.find_nodes(op="placeholder")
        if any(
            not node.users and graphs.value_of(node) is not None and not graphs.is_scalar(node)
            for node in inputs
        ):
            raise self._refuse("it ignores one of its tensors", "leave that argument out")

    def _check_results(self, expected: list[Any], actual: list[Any], approximate: bool) -> None:
        if len(expected) != len(actual) or not all(map(graphs.are_alike, expected, actual)):
            raise self._refuse(
                "the replacement gives other types or shapes than the pattern",
                "make both give the same tensors",
            )
        for want, got in zip(expected, actual, strict=True):
            limit = 0.0
            if want.numel() and (want.is_floating_point() or want.is_complex()):
                # Two ways to the same result round differently, in proportion to its scale.
                scale = want.abs().nan_to_num(0, 0, 0).max().item()
                limit = max(1e-5, 4 * torch.finfo(want.dtype).eps) * scale
            if not approximate and not torch.allclose(got, want, 0, limit, equal_nan=True):
                error = (got.to(torch.cdouble) - want.to(torch.cdouble)).abs().max().item()
                raise self._refuse(
                    f"the replacement differs from it by {error:.3g} on the example inputs",
                    "correct the replacement, or pass approximate=True if that is meant",
                )

    def _refuse(self, cause: str, fix: str) -> Error:
        return explain(f"cannot register the pattern '{self.name}'", cause, fix)


def text_of(module: GraphModule) -> str:
    """The same for graphs that differ only in their names."""
    names = {node: f"%{index}" for index, node in enumerate(module.graph.nodes)}
    lines = []
    for node, name in names.items():
        arguments = torch.fx.map_arg((node.args, node.kwargs), names.__getitem__)
        lines.append(
            f"  {name} = {'input' if node.op == 'placeholder' else node.target} {arguments}"
        )
    return "\n".join(lines)
