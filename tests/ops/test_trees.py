"""Tree ensembles: against ONNX Runtime, and the packed walk against the plain one."""

import numpy as np
import pytest
from mlkit import PLAIN_AND_FAST, check, ml_node
from nodekit import AUTO, Model, session
from onnx import numpy_helper

import tarn

MODES = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"]
TRANSFORMS = ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO"]
FEATURES = 5
EDGES = [
    -np.inf,
    -3e38,
    -1,
    -1e-45,
    -0.0,
    0.0,
    1e-45,
    0.1,
    1,
    1 + 2**-23,
    1 + 2**-40,
    1e300,
    np.inf,
]


def rows(rng, count, dtype=np.float32):
    x = rng.integers(-3, 4, (count, FEATURES)).astype(dtype)
    if x.dtype.kind == "f":
        x[rng.random(x.shape) < 0.1] = np.nan
    return x


def forest(rng, role, vote, trees=11, depth=5, number=lambda n: n):
    """`vote` gives a leaf of a tree its weights by target. `number` renames the nodes."""
    nodes, votes = [], []

    def grow(tree, first, left):
        at = len(nodes)
        nodes.append((tree, number(at - first), "LEAF", 0, 0.0, 0, 0, 0))
        if left == 0 or rng.random() < 0.15:
            votes.extend((tree, nodes[at][1], *item) for item in vote(tree).items())
        else:
            test = (rng.choice(MODES), rng.integers(FEATURES), rng.integers(-4, 5) / 2)
            links = [grow(tree, first, left - 1) for _ in range(2)]
            nodes[at] = (*nodes[at][:2], *test, *links, rng.integers(2))
        return nodes[at][1]

    for tree in range(trees):
        grow(tree, len(nodes), depth)
    names = "treeids nodeids modes featureids values truenodeids falsenodeids"
    names = [f"nodes_{name}" for name in [*names.split(), "missing_value_tracks_true"]]
    names += [f"{role}_{name}" for name in ("treeids", "nodeids", "ids", "weights")]
    columns = [*zip(*nodes, strict=True), *zip(*votes, strict=True)]
    return {name: np.array(column) for name, column in zip(names, columns, strict=True)}


def weight(rng, lowest=-64):
    """Sums of these are exact, so both runtimes see the same ties."""
    return rng.integers(lowest, 64) / 256


def some_of(rng, targets, lowest=-64):
    return lambda tree: {
        t: weight(rng, lowest) for t in sorted(rng.permutation(targets)[: rng.integers(1, 4)])
    }


@pytest.mark.parametrize("aggregate", ["SUM", "AVERAGE", "MIN", "MAX"])
@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize("targets", [1, 4])
def test_regressor(aggregate, transform, targets):
    rng = np.random.default_rng([targets, len(aggregate), len(transform)])
    for dtype, count, base in (np.float32, 70, None), (np.float64, 3, rng.random(targets)):
        check(
            "TreeEnsembleRegressor",
            [rows(rng, count, dtype)],
            **forest(rng, "target", some_of(rng, targets)),
            n_targets=targets,
            aggregate_function=aggregate,
            post_transform=transform,
            base_values=base,
        )


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32, np.int64])
def test_classifier(transform, dtype):
    rng = np.random.default_rng([len(transform), np.dtype(dtype).num])
    boosted, dense = lambda tree: {tree % 4: weight(rng)}, some_of(rng, 4, 0)
    for vote, trees, extra in [
        (boosted, 12, {"classlabels_int64s": [7, -1, 3, 9], "base_values": [0.5, 0, 0.25, -1]}),
        (dense, 9, {"classlabels_strings": ["d", "a", "é", ""]}),
        (some_of(rng, 4), 1, {"classlabels_int64s": [0, 1, 2, 3]}),
    ]:
        attributes = forest(rng, "class", vote, trees) | extra
        check(
            "TreeEnsembleClassifier", [rows(rng, 40, dtype)], **attributes, post_transform=transform
        )


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize("lowest", [0, -64])
@pytest.mark.parametrize(
    ("voted", "base"), [(0, []), (0, [0.125]), (0, [0.125, 0.25]), (1, []), (1, [0.125])]
)
def test_binary_classifier(transform, lowest, voted, base):
    rng = np.random.default_rng(len(transform) + len(base))
    # No sum is 0, for which ONNX Runtime's SOFTMAX_ZERO gives NaN.
    attributes = forest(rng, "class", lambda tree: {voted: weight(rng, lowest) + 2**-12}, 4)
    attributes |= {"classlabels_int64s": [5, 8], "base_values": base, "post_transform": transform}
    check("TreeEnsembleClassifier", [rows(rng, 50)], **attributes)


def test_double_attributes_and_nodes_in_any_order():
    rng = np.random.default_rng(0)
    attributes = forest(rng, "target", some_of(rng, 2), number=lambda n: n * 37 % 101)
    attributes["base_values"] = np.array([0.1, 0.2])
    for name in "nodes_values", "target_weights", "base_values":
        values = attributes.pop(name) + rng.choice([0, 1e-12])
        attributes[f"{name}_as_tensor"] = numpy_helper.from_array(values)
    x = rows(rng, 60, np.float64) + rng.choice([0, 1e-12], (60, 1))
    check("TreeEnsembleRegressor", [x], opset=3, n_targets=2, **attributes)


def shared_trees(rng, dtype, branches=40):
    """A TreeEnsemble whose paths join, with sets, and splits that float32 cannot hold."""
    leaves, targets = 9, int(rng.choice([1, 3]))
    modes = rng.integers(0, 7, branches).astype(np.uint8)
    sets = [[*rng.choice(EDGES, rng.integers(0, 7)), np.nan] for _ in range((modes == 6).sum())]
    attributes = {
        "nodes_modes": numpy_helper.from_array(modes),
        "nodes_splits": numpy_helper.from_array(rng.choice([*EDGES, np.nan], branches)),
        "membership_values": numpy_helper.from_array(np.concatenate([[], *sets])),
        "nodes_featureids": rng.integers(0, FEATURES, branches),
        "nodes_missing_value_tracks_true": rng.integers(0, 2, branches),
        "leaf_weights": numpy_helper.from_array(rng.standard_normal(leaves).astype(dtype)),
        "leaf_targetids": rng.integers(0, targets, leaves),
        "tree_roots": rng.integers(0, branches, rng.choice([1, 13, 700])),
    }
    for side in "true", "false":
        later = np.arange(branches) + rng.integers(1, 9, branches)
        ends = later >= branches
        attributes[f"nodes_{side}leafs"] = ends.astype(int)
        attributes[f"nodes_{side}nodeids"] = np.where(ends, later % leaves, later)
    return attributes | {
        "n_targets": targets,
        "aggregate_function": int(rng.choice([0, 1, 1, 2, 3])),
    }


@pytest.mark.parametrize("seed", range(30))
@pytest.mark.filterwarnings("ignore:overflow")
def test_every_walk_gives_the_plain_one_s_bits(seed):
    rng = np.random.default_rng(seed)
    dtype = [np.float32, np.float64, np.float16][seed % 3]
    x = rng.choice([*EDGES, np.nan, 0.5, -7], (rng.choice([37, 600]), FEATURES)).astype(dtype)
    trees = ml_node("TreeEnsemble", [x], opset=5, **shared_trees(rng, dtype))
    expected = trees.output(kernels="reference")
    for threads in 1, 2:
        packed = session(trees.model(), threads=threads)
        for count in len(x), 9, 1, 0:
            np.testing.assert_array_equal(packed.run(None, {"x0": x[:count]})[0], expected[:count])


STUMP = {
    "nodes_treeids": [0, 0, 0],
    "nodes_nodeids": [0, 1, 2],
    "nodes_modes": ["BRANCH_LEQ", "LEAF", "LEAF"],
    "nodes_featureids": [0, 0, 0],
    "nodes_values": [0.5, 0.0, 0.0],
    "nodes_truenodeids": [1, 0, 0],
    "nodes_falsenodeids": [2, 0, 0],
    "target_treeids": [0, 0],
    "target_nodeids": [1, 2],
    "target_ids": [0, 0],
    "target_weights": [10.0, 20.0],
    "n_targets": 1,
}
COLUMN = np.float32([[0], [1]])


def test_a_file_that_imports_only_the_ml_domain():
    model = ml_node("TreeEnsembleRegressor", [COLUMN], **STUMP).model()
    del model.opset_import[0]
    Model(model, {"x0": COLUMN}).gives(np.float32([[10], [20]]), on=AUTO)


def test_a_vector_is_a_row_and_scores_may_be_left_out():
    attributes = {k.replace("target", "class"): v for k, v in STUMP.items() if k != "n_targets"}
    attributes |= {"class_ids": [0, 2], "classlabels_int64s": [4, 5, 6]}
    trees = ml_node("TreeEnsembleClassifier", [COLUMN[1]], outputs=1, **attributes)
    trees.gives(np.int64([6]), on=PLAIN_AND_FAST)


def test_trees_too_large_to_pack_are_walked_plainly():
    """A chain that reads 2^16 features, and whose first nodes also lead to its last."""
    count = 2**16
    attributes = {
        "nodes_modes": numpy_helper.from_array(np.zeros(count, np.uint8)),
        "nodes_splits": numpy_helper.from_array(np.zeros(count, np.float32)),
        "nodes_featureids": np.arange(count),
        "nodes_truenodeids": np.r_[1:count, 0],
        "nodes_trueleafs": np.arange(count) // (count - 1),
        "nodes_falsenodeids": np.r_[[count - 1] * (count - 1), 1],
        "nodes_falseleafs": np.arange(count) // (count - 1),
        "leaf_weights": numpy_helper.from_array(np.float32([3, 4])),
    }
    x = np.zeros((2, count), np.float32)
    x[1, [5, -1]] = 1
    attributes |= {"leaf_targetids": [0, 0], "tree_roots": [0], "n_targets": 1}
    ml_node("TreeEnsemble", [x], opset=5, **attributes).gives(np.float32([[3], [4]]), on=AUTO)


def test_probit_is_exact():
    attributes = STUMP | {"target_weights": [0.025, 0.5], "post_transform": "PROBIT"}
    ml_node("TreeEnsembleRegressor", [COLUMN], **attributes).computes([[-1.959964], [0]], on=AUTO)


@pytest.mark.parametrize(
    ("changes", "saying"),
    [
        ({"nodes_truenodeids": [0, 0, 0]}, "a tree has a cycle"),
        ({"nodes_falsenodeids": [3, 0, 0]}, "node 3 of tree 0, which does not exist"),
        ({"nodes_treeids": [0, 0, 1], "nodes_nodeids": [0, 1, 0]}, "node 2 of tree 0"),
        ({"nodes_nodeids": [0, 1, 1]}, "has node 1 twice"),
        ({"nodes_featureids": [-1, 0, 0]}, "nodes_featureids holds -1"),
        ({"nodes_values": [0.5]}, "nodes_values has 1 values"),
        ({"nodes_modes": ["BRANCH", "LEAF", "LEAF"]}, "not a mode"),
        ({"nodes_missing_value_tracks_true": [1]}, "nodes_missing_value_tracks_true"),
        ({"target_treeids": [0, 4]}, "of tree 4"),
        ({"target_ids": [0, 1]}, "target_ids holds 1"),
        ({"target_nodeids": [1]}, "target_nodeids"),
        ({"base_values": [1.0, 2.0]}, "base_values has 2 values"),
    ],
)
def test_malformed_trees_are_refused_at_load(changes, saying):
    with pytest.raises(tarn.Error, match=saying):
        session(ml_node("TreeEnsembleRegressor", [COLUMN], **STUMP | changes).model())
