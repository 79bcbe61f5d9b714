"""The package's modules import each other one way only."""

import ast
import graphlib
from pathlib import Path

import tallow


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom):
            yield from (node.module, *(f"{node.module}.{alias.name}" for alias in node.names))
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def test_no_imports_run_in_a_circle_not_even_lazy_ones():
    root = Path(tallow.__file__).parent
    graph = {
        ".".join(path.relative_to(root.parent).with_suffix("").parts): set(imports_of(path))
        for path in root.rglob("*.py")
    }
    order = list(graphlib.TopologicalSorter(graph).static_order())
    assert order.index("tallow._torch.forward") < order.index("tallow._just_in_time")
