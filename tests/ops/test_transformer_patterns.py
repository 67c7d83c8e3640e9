"""The rewrites that exported transformers get."""

import itertools

import numpy as np
import pytest
from layerkit import Case
from modelkit import node, random


def layer_norm(axis=-1, exponent=2):
    x, scale, bias = random(2, 9, 9), random(9, seed=1), random(9, seed=2)
    nodes = [
        node("ReduceMean", "x axes", "mean"),
        node("Sub", "x mean", "d"),
        node("Pow", "d exponent", "square"),
        node("ReduceMean", "square axes", "variance"),
        node("Add", "variance epsilon", "sum"),
        node("Sqrt", "sum", "root"),
        node("Div", "d root", "normal"),
        node("Mul", "scale normal", "scaled"),
        node("Add", "scaled bias", "result"),
    ]
    weights = {"axes": np.int64([axis]), "scale": scale, "bias": bias}
    weights |= {"exponent": np.array(exponent, np.float32), "epsilon": np.array(0.25, np.float32)}
    d = x - x.mean(axis, keepdims=True)
    expected = d / np.sqrt((d**exponent).mean(axis, keepdims=True) + 0.25) * scale + bias
    return Case(nodes, {"x": x}, weights), expected


@pytest.mark.parametrize(("change", "steps"), [({}, 1), ({"axis": 1}, 6), ({"exponent": 4}, 6)])
def test_only_a_true_layer_norm_becomes_one_step(tarn, change, steps):
    case, expected = layer_norm(**change)
    case.check(expected)
    assert len(case.plan(tarn)) == steps


def attention_scores(order_a, order_b, shape_b=(2, 3, 7, 6)):
    a, b = random(2, 3, 5, 7), random(*shape_b, seed=1)
    feeds = {
        "a": a.transpose(np.argsort(order_a)).copy(),
        "b": b.transpose(np.argsort(order_b)).copy(),
    }
    nodes = [
        node("Transpose", "a", "ta", perm=order_a),
        node("Transpose", "b", "tb", perm=order_b),
        node("Mul", "three tb", "sb"),
        node("MatMul", "ta sb", "product"),
        node("Div", "product three", "once"),
    ]
    return Case(nodes, feeds, {"three": np.float32([3])}), a.astype(float) @ b


@pytest.mark.parametrize("kernels", ["onednn", "native", "reference"])
def test_every_transpose_of_either_operand(kernels):
    for order in itertools.permutations(range(4)):
        for case, expected in (
            attention_scores(order, (0, 2, 3, 1)),
            attention_scores((0, 2, 1, 3), order, (2, 1, 7, 6)),
            attention_scores(order, (1, 0), (7, 6)),
        ):
            case.check(expected, kernels)


def test_attention_scores_are_one_step(tarn):
    case, _ = attention_scores((0, 2, 1, 3), (0, 2, 3, 1))
    assert [step["op"] for step in case.plan(tarn)] == ["MatMul+Div"]


def test_a_constant_divided_by_the_product_is_no_factor():
    case, product = attention_scores((0, 2, 1, 3), (0, 2, 3, 1))
    case.nodes[-1] = node("Div", "three product", "result")
    np.testing.assert_allclose(case.run(), 1 / product, rtol=1e-3)
