"""Operators on text, tables of features, sequences and subgraphs."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from onnx import numpy_helper, parser

from bench.operators.use import BOOL, F32, F64, I64, ML, TEXT, Drawn, Use, fed, indices, sequence

ml = partial(Use, domain=ML)
WORDS = [f"word{i}" for i in range(1000)]
STATE = (64, 64)


def _numbers(count: int) -> list[float]:
    return [float(x) for x in np.random.default_rng(count).uniform(-1, 1, count)]


def _text() -> Iterator[Use]:
    for count in (100, 20000):
        x = fed((count,), TEXT)
        yield Use("StringConcat", x, x)
        yield Use("StringSplit", x, delimiter="o", outputs=2)
        yield Use("RegexFullMatch", x, pattern="w[a-z]+[0-4]*")
        yield Use(
            "StringNormalizer", x, case_change_action="UPPER", stopwords=WORDS[:50], locale="C"
        )
        yield ml("CategoryMapper", x, cats_strings=WORDS, cats_int64s=range(1000), default_int64=-1)
        yield ml("LabelEncoder", x, keys_strings=WORDS, values_int64s=range(1000))
        yield ml(
            "LabelEncoder",
            fed((count,), I64),
            keys_int64s=range(1000),
            values_floats=_numbers(1000),
        )
        yield ml("OneHotEncoder", Drawn((count,), TEXT, 0, 20), cats_strings=WORDS[:20])
        yield ml("OneHotEncoder", indices((count,), 20), cats_int64s=range(20))
    grams: dict[str, Any] = {"min_gram_length": 1, "max_gram_length": 2, "max_skip_count": 0}
    grams |= {"mode": "TF", "ngram_counts": [0, 500], "ngram_indexes": range(750)}
    yield Use("TfIdfVectorizer", fed((100, 200), TEXT), pool_strings=WORDS, **grams)
    yield Use("TfIdfVectorizer", indices((100, 200), 1000), pool_int64s=range(1000), **grams)


def _trees(rows: Drawn) -> Iterator[Use]:
    """100 full trees of depth 6, in the old form and the new."""
    nodes, branches = np.tile(np.arange(127), 100), np.tile(np.arange(63), 100)
    trees, is_leaf = np.repeat(np.arange(100), 127), nodes >= 63
    old: dict[str, Any] = {
        "nodes_treeids": trees,
        "nodes_nodeids": nodes,
        "nodes_featureids": (nodes * 7 + trees) % rows.shape[1],
        "nodes_values": _numbers(len(nodes)),
        "nodes_modes": np.where(is_leaf, "LEAF", "BRANCH_LEQ").tolist(),
        "nodes_truenodeids": (2 * nodes + 1) * ~is_leaf,
        "nodes_falsenodeids": (2 * nodes + 2) * ~is_leaf,
    }
    leaves = {"treeids": trees[is_leaf], "nodeids": nodes[is_leaf], "weights": _numbers(6400)}
    targets: dict[str, Any] = {
        f"target_{key}": x for key, x in (leaves | {"ids": [0] * 6400}).items()
    }
    yield ml("TreeEnsembleRegressor", rows, n_targets=1, **old, **targets)
    classes: dict[str, Any] = {
        f"class_{key}": x for key, x in (leaves | {"ids": trees[is_leaf] % 4}).items()
    }
    yield ml(
        "TreeEnsembleClassifier", rows, classlabels_int64s=range(4), outputs=2, **old, **classes
    )
    tree, last = np.repeat(np.arange(100), 63), branches >= 31
    left = np.where(last, 64 * tree + 2 * (branches - 31), 63 * tree + 2 * branches + 1)
    new: dict[str, Any] = {
        "tree_roots": range(0, 6300, 63),
        "nodes_featureids": (branches * 7 + tree) % rows.shape[1],
        "nodes_splits": numpy_helper.from_array(np.array(_numbers(6300), F32)),
        "nodes_modes": numpy_helper.from_array(np.zeros(6300, np.uint8)),
        "nodes_truenodeids": left,
        "nodes_falsenodeids": left + 1,
        "nodes_trueleafs": 1 * last,
        "nodes_falseleafs": 1 * last,
        "leaf_targetids": [0] * 6400,
        "leaf_weights": numpy_helper.from_array(np.array(_numbers(6400), F32)),
    }
    yield ml("TreeEnsemble", rows, n_targets=1, **new)


def _features(count: int) -> Iterator[Use]:
    x, each = fed((count, 100)), _numbers(100)
    yield ml("ArrayFeatureExtractor", x, list(range(0, 100, 3)))
    yield ml("Binarizer", x)
    yield ml("FeatureVectorizer", x, x, inputdimensions=[100, 100])
    yield ml("Imputer", x, imputed_value_floats=each, replaced_value_float=float("nan"))
    yield ml("Normalizer", x, norm="L2")
    for dtype in (F32, F64):
        yield ml("Scaler", fed(x.shape, dtype), offset=each, scale=each)
    yield ml("LinearRegressor", x, coefficients=each, intercepts=[1.0])
    labels: dict[str, Any] = {"classlabels_ints": range(10), "outputs": 2}
    linear: dict[str, Any] = {"coefficients": _numbers(1000), "intercepts": _numbers(10)}
    yield ml("LinearClassifier", x, post_transform="SOFTMAX", **labels, **linear)
    svm: dict[str, Any] = {"kernel_type": "RBF", "kernel_params": [0.005, 0.0, 3.0]}
    svm["support_vectors"] = _numbers(50000)
    yield ml("SVMRegressor", x, n_supports=500, coefficients=_numbers(500), rho=[0.5], **svm)
    pairs: dict[str, Any] = {"coefficients": _numbers(4500), "rho": _numbers(45)}
    yield ml("SVMClassifier", x, vectors_per_class=[50] * 10, **pairs, **labels, **svm)
    yield ml("ZipMap", fed((count, 10)), classlabels_int64s=range(10))
    yield from _trees(x)


def _maps() -> Iterator[Use]:
    for count in (10, 1000):
        named = Drawn((count,), then=lambda x: dict(zip(WORDS, x.tolist(), strict=False)))
        yield ml("DictVectorizer", named, string_vocabulary=WORDS)
        yield ml("CastMap", Drawn((count,), then=lambda x: dict(enumerate(x.tolist()))))


def _sequences(length: int) -> Iterator[Use]:
    items, x = sequence(length, STATE), fed(STATE)
    yield from (Use(op, items) for op in ("SequenceLength", "SequenceErase"))
    yield Use("SequenceAt", items, 1)
    yield Use("SequenceInsert", items, x)
    yield Use("SequenceConstruct", *[x] * length, note=str(length))
    yield Use("ConcatFromSequence", items, axis=0)
    yield Use("SplitToSequence", fed((length, *STATE)))
    yield Use(
        "SequenceMap",
        items,
        body=parser.parse_graph("g (float[64,64] a) => (float[64,64] b) {b = Relu(a)}"),
    )
    loop = """g (int64 i, bool go, float[64,64] a) => (bool more, float[64,64] b) {
        more = Identity(go)
        b = Neg(a)
    }"""
    yield Use("Loop", length, True, x, body=parser.parse_graph(loop), note=f"{length} trips")
    scan = """g (float[64] sum, float[64] row) => (float[64] next, float[64] each) {
        next = Add(sum, row)
        each = Neg(next)
    }"""
    rows = fed((length, 64))
    yield Use("Scan", fed((64,)), rows, body=parser.parse_graph(scan), num_scan_inputs=1, outputs=2)


def uses() -> Iterator[Use]:
    yield from (*_text(), *_features(1), *_features(1000), *_maps())
    yield from (*_sequences(4), *_sequences(100))
    branch = parser.parse_graph("g () => (bool b) {b = Not(x0)}")
    yield Use("If", fed((), BOOL), then_branch=branch, else_branch=branch)
    yield Use("SequenceEmpty")
    yield from (
        Use(op, fed(STATE)) for op in ("Optional", "OptionalGetElement", "OptionalHasElement")
    )
