"""Operators of ai.onnx.ml and ai.onnx.preview.training."""

from statistics import NormalDist

import numpy as np
import pytest
from modelkit import random
from nodekit import Node
from onnx import numpy_helper

ML = "ai.onnx.ml"


@pytest.mark.parametrize("shape", [(5,), (2, 5), (2, 3, 5)])
def test_feature_extraction(shape):
    def extracting(*indices):
        return Node("ArrayFeatureExtractor", random(*shape), np.array(indices), domain=ML)

    extracting(4, 0, 4).matches_onnxruntime(tolerance=0)
    extracting(5).fails("index 5 is out of range")


def test_labels_match_any_nan_and_zero_and_the_last_key_wins():
    x = np.float32([-np.nan, -0.0, 1, 2])
    labels = {
        "keys_floats": [np.nan, 0.0, 1.0, 1.0],
        "values_strings": ["nan", "", "early", "late"],
    }
    expected = np.array(["nan", "", "late", "_Unused"], object)
    Node("LabelEncoder", x, domain=ML, **labels).gives(expected)
    Node("LabelEncoder", np.int64([1]), domain=ML, **labels).fails("is int64")


def forest(**changes):
    """Six trees of three nodes, on three features, with each kind of comparison."""
    rng = np.random.default_rng(0)
    roots = np.arange(0, 18, 3)
    leaves = np.arange(24).reshape(6, 4)
    attributes = {
        "n_targets": 3,
        "tree_roots": roots.tolist(),
        "nodes_modes": numpy_helper.from_array(np.arange(18, dtype=np.uint8) % 6),
        "nodes_featureids": rng.integers(0, 3, 18).tolist(),
        "nodes_splits": numpy_helper.from_array(rng.integers(-1, 2, 18).astype(np.float32)),
        "nodes_trueleafs": [0, 1, 1] * 6,
        "nodes_falseleafs": [0, 1, 1] * 6,
        "nodes_truenodeids": np.column_stack([roots + 1, leaves[:, :2]]).ravel().tolist(),
        "nodes_falsenodeids": np.column_stack([roots + 2, leaves[:, 2:]]).ravel().tolist(),
        "nodes_missing_value_tracks_true": [0, 1, 0, 1, 0, 1] * 3,
        "leaf_targetids": np.repeat([0, 1, 2], 8).tolist(),
        "leaf_weights": numpy_helper.from_array(rng.uniform(0.1, 0.4, 24).astype(np.float32)),
    }
    x = rng.choice(np.float32([-1, 0, 1, np.nan]), (40, 3))
    return Node("TreeEnsemble", x, domain=ML, **(attributes | changes))


@pytest.mark.parametrize("aggregate", range(4))
def test_trees(aggregate):
    forest(aggregate_function=aggregate).matches_onnxruntime(tolerance=1e-6)


def test_tree_transforms():
    """Against formulas, as ONNX Runtime swaps the numbers of SOFTMAX and LOGISTIC."""
    scores = forest().run()[0]
    softmax = np.exp(scores) / np.exp(scores).sum(1, keepdims=True)
    probit = np.vectorize(NormalDist().inv_cdf)(scores.astype(float)).astype(np.float32)
    for transform, expected in [(1, softmax), (2, 1 / (1 + np.exp(-scores))), (4, probit)]:
        forest(post_transform=transform).gives(expected, tolerance=1e-6)
    unused_target = np.pad(softmax, [(0, 0), (0, 1)])
    forest(post_transform=3, n_targets=4).gives(unused_target, tolerance=1e-6)


@pytest.mark.parametrize(
    ("changes", "saying"),
    [
        ({"nodes_trueleafs": [0] * 18, "nodes_truenodeids": [0] * 18}, "a tree has a cycle"),
        ({"nodes_truenodeids": [18] * 18}, "nodes_truenodeids holds 18"),
        ({"nodes_featureids": [3] * 18}, "has 3 features; the trees read 4"),
        ({"n_targets": 2}, "leaf_targetids holds 2"),
        ({"nodes_modes": numpy_helper.from_array(np.full(18, 6, np.uint8))}, "no set for node 0"),
    ],
)
def test_broken_trees_are_refused(changes, saying):
    forest(**changes).fails(saying)


@pytest.mark.parametrize("count", [0, 3])
@pytest.mark.parametrize(
    ("op", "states", "attributes"),
    [
        ("Adagrad", 1, {"decay_factor": 0.1}),
        ("Adam", 2, {"beta": 0.9, "norm_coefficient_post": 0.01}),
        ("Momentum", 1, {"alpha": 0.9, "beta": 0.5, "mode": "standard"}),
        ("Momentum", 1, {"alpha": 0.9, "beta": 0.5, "mode": "nesterov"}),
    ],
)
def test_optimizers_broadcast(op, states, attributes, count):
    inputs = [np.float32(0.1), np.int64(count), random(2, 3), random(3, seed=1)]
    inputs += [np.abs(random(2, 1, seed=2))] * states
    attributes = dict(attributes, domain="ai.onnx.preview.training", norm_coefficient=0.01)
    case = Node(op, *inputs, outputs=1 + states, **attributes)
    case.gives(*(array.astype(np.float32) for array in case.onnx()), tolerance=1e-5)
    Node(op, *inputs, **attributes).fails("each tensor needs")
