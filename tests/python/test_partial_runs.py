"""A run computes only what the outputs that it asks for need."""

import itertools

import numpy as np
import pytest
from modelkit import make_model, node, port, random
from numpy.testing import assert_allclose, assert_array_equal

import tarn

X = random(4, 3)


def open_model(nodes, inputs, outputs):
    model = make_model(nodes, inputs, [port(name) for name in outputs.split()])
    return tarn.InferenceSession(model.SerializeToString())


@pytest.mark.parametrize("later_segment", [False, True])
def test_a_node_that_would_fail_is_not_run(later_segment):
    nodes = [node("Neg", "x", "negated"), node("Gather", "source at", "picked")]
    nodes.append(node("Unique" if later_segment else "Abs", "negated", "source"))
    session = open_model(nodes, [port("x"), port("at", [1], np.int64)], "negated picked")
    feeds = {"x": X, "at": np.int64([99])}
    for _ in range(2):
        assert_array_equal(session.run(["negated"], feeds)[0], -X)
        with pytest.raises(tarn.Error, match="99"):
            session.run(None, feeds)


def test_a_node_that_cannot_take_the_shape_is_not_planned():
    nodes = [node("Neg", "x", "negated"), node("MatMul", "x x", "square")]
    session = open_model(nodes, [port("x")], "negated square")
    assert_array_equal(session.run(["negated"], {"x": X})[0], -X)
    with pytest.raises(tarn.Error, match="MatMul"):
        session.run(["square"], {"x": X})


def test_every_choice_of_outputs_across_segments():
    nodes = [
        node("Relu", "x", "a"),
        node("Split", "a", "top bottom", num_outputs=2),
        node("Unique", "top", "distinct"),
        node("Shape", "distinct", "size"),
        node("ConstantOfShape", "size", "zeros"),
        node("Add", "distinct zeros", "b"),
        node("Exp", "bottom", "c"),
        node("Mul", "a x", "d"),
    ]
    a = np.maximum(X, 0)
    expected = {"a": a, "b": np.unique(a[:2]), "c": np.exp(a[2:]), "d": a * X, "x": X}
    session = open_model(nodes, [port("x")], " ".join(expected))
    for count in range(1, len(expected) + 1):
        for names in itertools.combinations(expected, count):
            for name, got in zip(names, session.run(list(names), {"x": X}), strict=True):
                assert_allclose(got, expected[name], rtol=1e-6, err_msg=f"{name} of {names}")
