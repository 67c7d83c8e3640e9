"""Passes, layouts, views and reused buffers must not change what a graph computes."""

import numpy as np
import pytest
from graphkit import Graph
from nodekit import session

GRAPHS_PER_CASE = 50


def check(seed):
    g = Graph(seed)
    g.grow(14)
    wanted = list(dict.fromkeys([g.results[-1], g.pick(g.results), g.pick(g.results)]))
    for kernels, threads in (("auto", 2), ("native", 1), ("onednn", 1), ("reference", 1)):
        runner = session(g.model(wanted), kernels, threads)
        feeds = {name: value.copy() for name, value in g.feeds.items()}
        # The second run finds whatever the first one overwrote.
        for _ in range(2):
            for name, got in zip(wanted, runner.run(None, feeds), strict=True):
                expected = g.values[name]
                limit = 1e-4 * max(np.abs(expected).max(), 1)
                what = f"seed {seed}, {kernels} kernels, output {name}"
                np.testing.assert_allclose(got, expected, 0, limit, err_msg=what, strict=True)


@pytest.mark.parametrize("first", range(0, 4 * GRAPHS_PER_CASE, GRAPHS_PER_CASE))
def test_a_graph_gives_what_its_nodes_give_one_by_one(first):
    for seed in range(first, first + GRAPHS_PER_CASE):
        check(seed)
