"""The rest of ai.onnx.ml that takes tensors, and what skl2onnx uses of com.microsoft."""

import numpy as np
import pytest
from mlkit import CONTRIB, PLAIN_AND_FAST, check, ml_node
from modelkit import random
from nodekit import session

import tarn

DTYPES = [np.float32, np.float64, np.int32, np.int64]
TRANSFORMS = ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO"]
KERNELS = ["LINEAR", "POLY", "RBF", "SIGMOID"]
WORDS = np.array([["a", "é"], ["", "other"]], object)


def features(dtype=np.float32, shape=(20, 6)):
    return (2 * random(*shape, seed=9)).astype(dtype)


def labels(count, strings):
    if strings:
        return {"classlabels_strings": list("zébra")[:count]}
    return {"classlabels_ints": [4, -2, 9, 0, 1][:count]}


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize(("scores", "classes"), [(1, 2), (2, 2), (5, 5)])
def test_linear_classifier(transform, scores, classes):
    weights = {"coefficients": random(scores * 6), "intercepts": random(scores, seed=1)}
    for index, x in enumerate([*map(features, DTYPES), features(shape=(6,))]):
        attributes = weights | labels(classes, index % 2) | {"post_transform": transform}
        check("LinearClassifier", [x], **attributes, multi_class=index % 2)


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize("targets", [1, 3])
def test_linear_regressor(transform, targets):
    for intercepts in None, random(targets, seed=1):
        weights = {"coefficients": random(targets * 6), "intercepts": intercepts}
        check("LinearRegressor", [features()], **weights, targets=targets, post_transform=transform)


def support(kernel, vectors):
    shape = {"kernel_type": kernel, "kernel_params": [0.1, 0.5, 3.0]}
    return shape | {"support_vectors": random(vectors * 6, seed=2)}


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("classes", [2, 3, 5])
@pytest.mark.parametrize("probabilities", [False, True])
def test_svm_classifier(kernel, classes, probabilities):
    sizes, pairs = [3, 1, 4, 2, 2][:classes], classes * (classes - 1) // 2
    attributes = support(kernel, sum(sizes)) | labels(classes, probabilities)
    attributes |= {"coefficients": random((classes - 1) * sum(sizes)) / 4, "rho": random(pairs) / 4}
    if probabilities:
        attributes |= {"prob_a": -abs(random(pairs, seed=3)), "prob_b": random(pairs, seed=4)}
    for dtype, transform in zip(DTYPES, TRANSFORMS, strict=True):
        attributes |= {"vectors_per_class": sizes, "post_transform": transform}
        check("SVMClassifier", [features(dtype)], **attributes)


def test_svms_without_support_vectors():
    common = {"rho": [0.5], "kernel_params": [0.0, 0.0, 0.0]}
    check("SVMClassifier", [features()], coefficients=random(18), **labels(3, False), **common)
    check("SVMRegressor", [features()], coefficients=random(6), n_supports=0, **common)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("one_class", [0, 1])
def test_svm_regressor(kernel, one_class):
    attributes = support(kernel, 7) | {"coefficients": random(7), "rho": [0.1], "n_supports": 7}
    check("SVMRegressor", [features()], **attributes, one_class=one_class)


@pytest.mark.parametrize("dtype", DTYPES)
def test_preparing_numbers(dtype):
    x = features(dtype)
    x[3] = 0
    for count in 1, 6:
        check("Scaler", [x], 0, offset=random(count), scale=random(count, seed=1))
    for norm in "MAX", "L1", "L2":
        check("Normalizer", [x], norm=norm)
        check("Normalizer", [x[0]], norm=norm)
    check("FeatureVectorizer", [x, x[:, :2], x.reshape(20, 2, 3)], inputdimensions=[4, 3, 6])
    if dtype != np.int32:
        check("OneHotEncoder", [x], cats_int64s=[1, -2, 0])


@pytest.mark.parametrize("count", [1, 6])
def test_imputer(count):
    x = features().round()
    x[::3, ::2] = np.nan
    for missing in np.nan, 1.0, None:
        check("Imputer", [x], 0, imputed_value_floats=random(count), replaced_value_float=missing)
    values = np.arange(count) + 2**60
    check("Imputer", [features(np.int64)], imputed_value_int64s=values, replaced_value_int64=-1)


def test_categories():
    check("OneHotEncoder", [WORDS], cats_strings=["é", "a", ""])
    for x in WORDS, np.array([[1, 7], [-1, 0]]):
        for defaults in {}, {"default_int64": 42, "default_string": "?"}:
            check("LabelEncoder", [x], classes_strings=["é", "a"], **defaults)
            check("CategoryMapper", [x], cats_strings=["é", "a"], cats_int64s=[7, -1], **defaults)
    strict = ml_node("OneHotEncoder", [WORDS], cats_strings=["é", "a", ""], zeros=0)
    strict.fails("element 3 is in no known category")


def test_negative_feature_indices():
    x = features()
    ml_node("ArrayFeatureExtractor", [x, [-1, -6]]).gives(x[:, [5, 0]], on=PLAIN_AND_FAST)
    ml_node("ArrayFeatureExtractor", [x, [-7]]).fails("index -7 is out of range")


@pytest.mark.parametrize("transposed", [0, 1])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_solve(transposed, dtype):
    a = features(dtype, (7, 7)) * (1 - np.eye(7, dtype=dtype))
    for b in random(7, 3).astype(dtype), random(7).astype(dtype):
        expected = np.linalg.solve(np.float64(a.T if transposed else a), b)
        ml_node("Solve", [a, b], CONTRIB, transposed=transposed).computes(
            expected, on=PLAIN_AND_FAST
        )
    ml_node("Solve", [0 * a, b], CONTRIB).fails("singular")
    ml_node("Solve", [a[1:], b], CONTRIB).fails("the matrix")


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("metric", ["sqeuclidean", "euclidean"])
def test_distances(dtype, metric):
    check("CDist", [features(dtype), random(300, 6).astype(dtype)], domain=CONTRIB, metric=metric)


@pytest.mark.parametrize(("seed", "positive"), [(0, 1), (42, 0)])
def test_hashes(seed, positive):
    texts = np.array(["abcdéfghi"[:n] for n in range(10)], object)
    for x in texts, *map(features, DTYPES), np.uint32([0, 2**32 - 1]), np.uint64([2**63]):
        check("MurmurHash3", [x], domain=CONTRIB, seed=seed, positive=positive)


TOKENS = {"domain": CONTRIB, "mark": 0, "mincharnum": 1, "pad_value": "#"}


@pytest.mark.parametrize(
    "how",
    [
        {"tokenexp": "[a-zA-Z0-9_]+"},
        {"tokenexp": r"\b\w\w+\b"},
        {"tokenexp": "a|ab|é+", "mincharnum": 2},
        {"tokenexp": "b*"},
        {"tokenexp": "."},
        {"separators": [""]},
        {"separators": [" ", r"\.", ",|,a"]},
        {"separators": [" +"], "mincharnum": 3},
    ],
)
@pytest.mark.parametrize("mark", [0, 1])
def test_tokenizer(how, mark):
    rng = np.random.default_rng(mark)
    texts = ["".join(rng.choice(list("aabb é.,\n語"), rng.integers(0, 30))) for _ in range(24)]
    for x in np.array(texts, object).reshape(12, 2), np.array(["", ""], object):
        check("Tokenizer", [x], **TOKENS | how | {"mark": mark})


PAIR = support("RBF", 2) | labels(2, False) | {"vectors_per_class": [1, 1]}
PAIR |= {"coefficients": [1.0, -1.0], "rho": [0.0]}


@pytest.mark.parametrize(
    ("op", "attributes", "saying"),
    [
        ("LinearRegressor", {"coefficients": random(5), "targets": 2}, "do not make 2 rows"),
        ("LinearRegressor", {"coefficients": random(6), "intercepts": random(2)}, "intercepts"),
        ("LinearClassifier", {"coefficients": random(6)}, "exactly one of classlabels"),
        ("SVMClassifier", PAIR | {"vectors_per_class": [3, -1]}, "vectors_per_class holds -1"),
        ("SVMClassifier", PAIR | {"coefficients": [1.0]}, "coefficients has rows of 1"),
        ("SVMClassifier", PAIR | {"prob_a": [1.0]}, "prob_b has 0 values"),
        ("SVMClassifier", PAIR | {"kernel_params": [1.0]}, "kernel_params has 1 values"),
        ("SVMRegressor", {"coefficients": [1.0], "rho": [0.0], "n_supports": -1}, "-1 rows"),
        ("Scaler", {"offset": random(2), "scale": random(3)}, "scale has 3 values and offset 2"),
        ("Imputer", {}, "exactly one of imputed"),
        ("Normalizer", {"norm": "L3"}, "L3"),
        ("CategoryMapper", {"cats_strings": ["a"], "cats_int64s": [1, 2]}, "cats_int64s"),
        ("FeatureVectorizer", {"inputdimensions": [1, 2]}, "inputdimensions"),
        ("CastMap", {"map_form": "SPARSE", "max_map": 0}, "max_map is 0"),
        ("ZipMap", {}, "exactly one of classlabels"),
        ("Tokenizer", TOKENS | {"tokenexp": "("}, "a pattern is not valid"),
    ],
)
def test_malformed_attributes_are_refused_at_load(op, attributes, saying):
    with pytest.raises(tarn.Error, match=saying):
        session(ml_node(op, [features()], **attributes).model())


@pytest.mark.parametrize(
    ("op", "attributes", "saying"),
    [
        ("LinearRegressor", {"coefficients": random(5)}, "6 features; the model has 5"),
        ("Scaler", {"offset": random(2), "scale": random(2)}, "2 values, for 6 features"),
        ("ZipMap", {"classlabels_int64s": [1]}, "6 scores, for 1 labels"),
        ("DictVectorizer", {"int64_vocabulary": [1]}, "expected a map"),
    ],
)
def test_inputs_that_do_not_fit_are_refused(op, attributes, saying):
    ml_node(op, [features()], **attributes).fails(saying)
