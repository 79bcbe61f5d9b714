import pytest

from test.random_graphs.generator import Graph
from test.random_graphs.reference import Reference
from test.random_graphs.search import BATCH, SOUND, check_seeds, export, programs_of
from test.reports import kernels


@pytest.mark.parametrize("first", range(0, 10 * BATCH, BATCH))
def test_a_quick_slice(first):
    verdicts = check_seeds(range(first, first + BATCH))
    assert set(verdicts) <= set(SOUND)
    assert verdicts.count("equal") >= BATCH * 3 // 4


def test_the_large_graphs_reach_the_fast_paths():
    graphs = [graph for graph in map(Graph, range(400)) if graph.is_large]
    # Under one graph in a hundred has an image that is large enough for a stack.
    rare = map(Graph, range(400, 2000))
    graphs += [graph for graph in rare if graph.calls[0][0].shape[:2] == (1, 16)]
    report = programs_of(export([g for g in graphs if g.dynamic_axis is None]))[0].report()
    assert report["winograd_layers"] > 0
    assert {"convolution_stack", "fused_convolution", "chain", "resize"} <= set(kernels(report))


def test_a_small_error_is_found():
    graph = Graph(0)
    reference = Reference(graph, graph.calls)
    with pytest.raises(AssertionError, match="differ"):
        reference.check(0, [x + 1e-3 for x in reference.expected[0]])
