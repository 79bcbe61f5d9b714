"""Looks for a random graph on which PyTorch, the portable kernels and the fast paths differ.

Run it with `tools/conformance random`.
"""

import argparse
import collections
import contextlib
import io
import logging
import multiprocessing
import sys
import tempfile
import warnings
from pathlib import Path

import torch
from torch.export import Dim

import tallow
from test.random_graphs.generator import Graph
from test.support import MAIN_WAYS, Function, clone, compile_way, runs_in_pytorch

# Static graphs go through torch.export together, as it has a large fixed cost.
BATCH = 20


def _export(graphs):
    module = Function(
        lambda *groups: [graph(*group) for graph, group in zip(graphs, groups, strict=True)]
    )
    axis = graphs[0].dynamic_axis
    shapes = None if axis is None else (([{axis: Dim.AUTO}] * 2,),)
    with contextlib.redirect_stderr(io.StringIO()):
        return module, torch.export.export(
            module, tuple(clone(graph.calls[0]) for graph in graphs), dynamic_shapes=shapes
        )


def _compare(module, exported, graphs):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "graph.pt2"
        torch.export.save(exported, path)
        executors = [tallow.Executor(compile_way(path, way), threads=1) for way in MAIN_WAYS]
    for inputs in zip(*(graph.calls for graph in graphs), strict=True):
        theirs = clone(inputs)
        expected = module(*theirs)
        for executor in executors:
            ours = clone(inputs)
            try:
                actual = executor(*ours)
            except tallow.Error:
                if runs_in_pytorch(exported, inputs):
                    raise
                continue  # export assumed something of the sizes that these break
            torch.testing.assert_close((actual, ours), (expected, theirs), rtol=1e-4, atol=1e-4)


def check(graphs):
    """Gives a verdict for each graph: "equal", "not exportable", or what went wrong."""
    try:
        module, exported = _export(graphs)
    except Exception:
        verdict = "not exportable"
    else:
        try:
            _compare(module, exported, graphs)
            return ["equal"] * len(graphs)
        except (AssertionError, tallow.Error) as error:
            verdict = f"seed {graphs[0].seed}, {len(graphs)} graph(s): {error}"
    if len(graphs) == 1:
        return [verdict]
    singles = [check([graph])[0] for graph in graphs]
    return (
        [verdict, *singles[1:]]
        if set(singles) == {"equal"} and verdict != "not exportable"
        else singles
    )


def check_seeds(seeds):
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    graphs = [Graph(seed) for seed in seeds]
    static = [graph for graph in graphs if graph.dynamic_axis is None]
    groups = [[graph] for graph in graphs if graph.dynamic_axis is not None] + (
        [static] if static else []
    )
    return [verdict for group in groups for verdict in check(group)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--count", type=int, default=20000)
    parser.add_argument("--jobs", type=int)
    arguments = parser.parse_args()
    logging.disable(logging.CRITICAL)
    seeds = range(arguments.first, arguments.first + arguments.count)
    counts = collections.Counter()
    with multiprocessing.get_context("fork").Pool(arguments.jobs) as pool:
        for verdicts in pool.imap_unordered(
            check_seeds, [seeds[i : i + BATCH] for i in range(0, len(seeds), BATCH)]
        ):
            for verdict in verdicts:
                is_known = verdict in ("equal", "not exportable")
                counts[verdict if is_known else "different"] += 1
                if not is_known:
                    print(verdict, flush=True)
            if counts.total() % 1000 == 0:
                print(dict(counts), flush=True)
    print(", ".join(f"{counts[name]} {name}" for name in ("equal", "different", "not exportable")))
    sys.exit(1 if counts["different"] else 0)


if __name__ == "__main__":
    main()
