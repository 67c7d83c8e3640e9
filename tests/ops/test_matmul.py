import os

import numpy as np
import pytest
from layerkit import Case
from modelkit import node, random

CASES = int(os.environ.get("TARN_RANDOM_CASES", "60"))
SIZES = [1, 1, 2, 7, 16, 33, 70]


def with_ones(rng, shape):
    """A shape that broadcasts to `shape`."""
    return [n if rng.random() < 0.7 else 1 for n in shape[rng.integers(len(shape) + 1) :]]


def check(case, rng, expected):
    expected = case.add_random_epilogue(rng, np.asarray(expected))
    for kernels in ("onednn", "reference"):
        case.check(expected, kernels, threads=int(rng.integers(1, 3)))


@pytest.mark.parametrize("seed", range(CASES))
def test_random_matmuls(seed):
    rng = np.random.default_rng(seed)
    (m, k), n = rng.choice(SIZES, 2), rng.choice([*SIZES, 300])
    batch = rng.integers(1, 4, rng.integers(5)).tolist()
    left = [k] if rng.random() < 0.1 else [*with_ones(rng, batch), m, k]
    right = [k] if rng.random() < 0.1 else [*with_ones(rng, batch), k, n]
    a, b = random(*left, seed=seed) / np.float32(k**0.5), random(*right, seed=seed + 1)
    case = Case([node("MatMul", "a b", "c")])
    constant = rng.choice(["a", "b", "b", "neither"])
    case.operand("a", a, constant == "a")
    case.operand("b", b, constant == "b")
    expected = a.astype(float) @ b
    if rng.random() < 0.5:
        bias = random(*expected.shape[-1:], seed=seed + 2)
        case.then("Add", case.operand("bias", np.asarray(bias), True))
        expected = expected + bias
    check(case, rng, expected)


@pytest.mark.parametrize("seed", range(CASES))
def test_random_gemms(seed):
    rng = np.random.default_rng(seed)
    m, k, n = rng.choice(SIZES, 3)
    alpha, beta = rng.choice([1.0, 1.0, 1.0, -0.5, 0.0], 2).tolist()
    flip_a, flip_b = rng.integers(2, size=2).tolist()
    a, b = random(m, k, seed=seed) / np.float32(k**0.5), random(k, n, seed=seed + 1)
    case = Case(feeds={"a": np.ascontiguousarray(a.T if flip_a else a)})
    inputs = ["a", case.operand("b", np.ascontiguousarray(b.T if flip_b else b), seed % 3)]
    expected = alpha * a.astype(float) @ b
    if rng.random() < 0.8:
        bias = np.asarray(random(*with_ones(rng, [m, n]), seed=seed + 2))
        inputs.append(case.operand("bias", bias, seed % 2))
        expected += beta * bias
    attributes = {"alpha": alpha, "beta": beta, "transA": flip_a, "transB": flip_b}
    case.nodes.append(node("Gemm", inputs, "c", **attributes))
    check(case, rng, expected)


def test_an_empty_sum_is_zero():
    feeds = {"a": random(3, 0), "b": random(0, 4)}
    Case([node("MatMul", "a b", "c")], feeds).check(np.zeros((3, 4)))
    bias = random(4)
    Case([node("Gemm", "a b c", "d")], feeds, {"c": bias}).check(np.tile(bias, (3, 1)))


@pytest.mark.parametrize("dtype", [np.int32, np.int64, np.uint32, np.uint64])
def test_integers_are_exact_and_wrap(dtype):
    rng, limits = np.random.default_rng(0), np.iinfo(dtype)
    shapes = {"a": (9, 5), "b": (5, 260), "c": (9, 1)}
    feeds = {name: rng.integers(limits.min, limits.max, s, dtype) for name, s in shapes.items()}
    got = Case([node("Gemm", "a b c", "d", alpha=3.0, beta=2.0)], feeds).run()
    np.testing.assert_array_equal(got, 3 * (feeds["a"] @ feeds["b"]) + 2 * feeds["c"])


def test_integers_with_a_fractional_scale_are_truncated():
    feeds = {"a": np.array([[3], [-3]], np.int32), "b": np.array([[1, 2]], np.int32)}
    assert Case([node("Gemm", "a b", "c", alpha=0.5)], feeds).run().tolist() == [[1, 3], [-1, -3]]


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float16, 1e-3), (np.float64, 1e-14)])
def test_other_floats(dtype, tolerance):
    a, b = random(2, 9, 40).astype(dtype), random(40, 5, seed=1).astype(dtype)
    case = Case([node("MatMul", "a b", "c")], {"a": a}, {"b": b})
    case.check(a.astype(float) @ b.astype(float), tolerance=tolerance)
