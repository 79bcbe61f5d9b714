"""Looks for a random graph on which PyTorch, the portable kernels and the fast paths differ.

Run it with `tools/conformance random`.
"""

import argparse
import collections
import contextlib
import copy
import gc
import io
import logging
import multiprocessing
import sys
import tempfile
import warnings
from pathlib import Path
from unittest import mock

import torch
from torch.export import Dim

import tallow
from tallow._torch.storages import with_aliases_as_views
from test.random_graphs.generator import Graph
from test.random_graphs.reference import Reference
from test.support import MAIN_WAYS, assert_stayed, clone, compile_way, runs_in_pytorch
from test.vulkan import lavapipe

# Static graphs go through torch.export together, as it has a large fixed cost.
BATCH = 20
# The second kind needed more than the tolerance, where PyTorch's own answer is no firmer.
SOUND = ("equal", "equal to PyTorch's rounding", "not exportable")


class Together(torch.nn.ModuleList):
    def forward(self, groups):
        return [graph(*group) for graph, group in zip(self, groups, strict=True)]


def export(graphs):
    axis = graphs[0].dynamic_axis
    shapes = None if axis is None else ([[{axis: Dim.AUTO}] * 2],)
    example = [clone(graph.calls[0]) for graph in graphs]
    with (
        contextlib.redirect_stderr(io.StringIO()),
        mock.patch("torch.fx.config.do_not_emit_stack_traces", True),
    ):
        exported = torch.export.export(Together(graphs), (example,), dynamic_shapes=shapes)
    for graph in graphs:
        graph.reset()  # the trace may have written to its state
    return exported


def programs_of(exported):
    # As tallow.compile would, which is slower as it saves once for each way.
    bare = copy.copy(with_aliases_as_views(exported))
    bare._example_inputs = None
    # PyTorch's own test of its serializer, which changes nothing, takes a sixth of the time.
    no_test = mock.patch("torch._export.serde.serialize.canonicalize")
    with tempfile.TemporaryDirectory() as folder, no_test:
        torch.export.save(bare, Path(folder) / "graph.pt2")
        return [compile_way(Path(folder) / "graph.pt2", way) for way in MAIN_WAYS]


def _run(executor, groups):
    groups = [
        copy.deepcopy(group) for group in groups
    ]  # which keeps a tensor that is there twice one
    return [[*outputs, *group] for outputs, group in zip(executor(groups), groups, strict=True)]


def _check_calls(executor, exported, graphs, references, faults):
    for number, groups in enumerate(zip(*(graph.calls for graph in graphs), strict=True)):
        try:
            results = _run(executor, groups)
        except tallow.Error:
            if graphs[0].dynamic_axis is None or runs_in_pytorch(exported, (list(groups),)):
                raise
            if graphs[0].state is not None:
                return  # the later calls would begin from another state
            continue  # export assumed something of the sizes that these break
        for index, actual in enumerate(results):
            try:
                references[index].check(number, actual)
            except AssertionError as error:
                faults.setdefault(index, error)


def _check_edges(executors, graph):
    for number, call in enumerate(graph.edge_calls):
        try:
            reference = Reference(graph, [call])
        except (RuntimeError, IndexError, ValueError, ZeroDivisionError):
            continue  # PyTorch has no answer
        for executor in executors:
            executor.reset()
            try:
                (actual,) = _run(executor, [call])
                reference.check(0, actual)
            except tallow.Error as error:
                if "a fault in Tallow" in str(error):
                    raise
            except AssertionError as error:
                raise AssertionError(f"edge call {number}: {error}") from error


def _compare(exported, graphs):
    executors = [tallow.Executor(program, threads=1) for program in programs_of(exported)]
    references = [Reference(graph, graph.calls) for graph in graphs]
    verdicts = {}
    for way, executor in zip(MAIN_WAYS, executors, strict=True):
        faults = {}
        _check_calls(executor, exported, graphs, references, faults)
        assert_stayed(executor, way)
        for index, fault in faults.items():
            verdicts.setdefault(index, f"seed {graphs[index].seed}, {way}: {fault}")
    _check_edges(executors, graphs[0])
    return [verdicts.get(i, SOUND[own.needed_room]) for i, own in enumerate(references)]


def check(graphs):
    """Gives a verdict for each graph: one of SOUND, or what went wrong."""
    for graph in graphs:
        graph.reset()
    try:
        exported = export(graphs)
    except Exception:
        verdict = SOUND[-1]
    else:
        try:
            return _compare(exported, graphs)
        except (AssertionError, tallow.Error) as error:
            verdict = f"seed {graphs[0].seed}, {len(graphs)} graph(s): {error}"
    if len(graphs) == 1:
        return [verdict]
    halves = check(graphs[: len(graphs) // 2]) + check(graphs[len(graphs) // 2 :])
    return [verdict, *halves[1:]] if verdict not in SOUND and set(halves) <= set(SOUND) else halves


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
    parser.add_argument("--count", type=int, default=50000)
    parser.add_argument("--jobs", type=int)
    arguments = parser.parse_args()
    logging.disable(logging.CRITICAL)
    seeds = range(arguments.first, arguments.first + arguments.count)
    counts = collections.Counter()
    # Tracing makes much garbage, and each full collection would walk all of PyTorch.
    if lavapipe.IS_EVERYWHERE:
        lavapipe.start(scratch := Path(tempfile.mkdtemp(prefix="tallow-vulkan-")))
    else:
        check_seeds(range(BATCH))  # Vulkan, once started, would not outlive the fork
    gc.freeze()
    gc.set_threshold(50_000)
    with multiprocessing.get_context("fork").Pool(arguments.jobs, maxtasksperchild=200) as pool:
        for verdicts in pool.imap_unordered(
            check_seeds, [seeds[i : i + BATCH] for i in range(0, len(seeds), BATCH)]
        ):
            for verdict in verdicts:
                counts[verdict if verdict in SOUND else "different"] += 1
                if verdict not in SOUND:
                    print(verdict, flush=True)
            if counts.total() % 1000 == 0:
                print(dict(counts), flush=True)
    print(", ".join(f"{counts[name]} {name}" for name in (*SOUND, "different")))
    findings = lavapipe.findings(scratch) if lavapipe.IS_EVERYWHERE else ""
    sys.exit(findings or (1 if counts["different"] else 0))


if __name__ == "__main__":
    main()
