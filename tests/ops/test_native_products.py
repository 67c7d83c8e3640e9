"""Our own convolution and matrix product, at each instruction set."""

import numpy as np
import pytest
from layerkit import ACTIVATIONS, Case, convolve
from machine import ISA_PARAMS
from modelkit import node, random
from nodekit import Node, Setting
from test_conv import CASES, random_conv


@pytest.fixture(params=ISA_PARAMS, autouse=True)
def isa(request, monkeypatch):
    monkeypatch.setenv("TARN_MAX_ISA", request.param)


@pytest.mark.parametrize("seed", range(CASES))
def test_random_convolutions(seed):
    case, expected = random_conv(seed)
    case.check(expected, "native", threads=1 + seed % 3)


@pytest.mark.parametrize("channels", [7, 16, 45])
def test_depthwise(tarn, channels):
    attributes = {"group": channels, "pads": [1, 2, 1, 0], "strides": [1, 3]}
    x, w = random(2, channels, 9, 11), random(channels, 1, 3, 3, seed=1)
    case = Case([node("Conv", "x w", "c", **attributes)], {"x": x}, {"w": w})
    expected = case.add_random_epilogue(
        np.random.default_rng(channels), convolve(x, w, **attributes)
    )
    case.check(expected, "native", threads=2)
    assert "native:conv:depthwise" in [s["kernel"] for s in case.plan(tarn, "--kernels", "native")]


@pytest.mark.parametrize("seed", range(CASES))
def test_random_depthwise_lines(tarn, seed):
    rng = np.random.default_rng(seed)
    rank, channels = [2, 1, 2, 3][seed % 4], int(rng.integers(16, 50))
    kernel = [*rng.integers(1, 5, rank - 1).tolist(), [3, 5, 7][seed % 3]]
    attributes = {
        "group": channels,
        "strides": rng.integers(1, 3, rank).tolist(),
        "dilations": [*rng.integers(1, 3, rank - 1).tolist(), 1],
        "pads": [int(rng.integers(0, k + 1)) for k in 2 * kernel],
    }
    size = [*rng.integers(7, 10, rank - 1).tolist(), int(rng.integers(7, 45))]
    x, w = random(2, channels, *size, seed=seed), random(channels, 1, *kernel, seed=seed + 1)
    weights = {"w": w} | ({"b": random(channels, seed=2)} if rng.random() < 0.7 else {})
    case = Case([node("Conv", ["x", *weights], "c", **attributes)], {"x": x}, weights)
    expected = convolve(x, w, weights.get("b"), **attributes)
    if rng.random() < 0.7:
        name = rng.choice(list(ACTIVATIONS))
        case.then(name, **ACTIVATIONS[name][0])
        expected = ACTIVATIONS[name][1](expected)
    case.check(expected, threads=1 + seed % 3)
    if seed < 4:
        assert [step["kernel"] for step in case.plan(tarn)] == ["native:conv:depthwise_lines"]


@pytest.mark.parametrize("seed", range(24))
def test_random_small_groups(tarn, seed):
    rng = np.random.default_rng(seed)
    rank, size, groups = 1 + seed % 3, [4, 2, 8, 16][seed % 4], int(rng.integers(2, 24))
    attributes = {
        "group": groups,
        "strides": rng.integers(1, 3, rank).tolist(),
        "dilations": rng.integers(1, 3, rank).tolist(),
        "pads": rng.integers(0, 3, 2 * rank).tolist(),
    }
    x = random(2, size * groups, *rng.integers(5, 10, rank), seed=seed)
    w, b = random(size * groups, size, *rng.integers(1, 4, rank), seed=1), random(size * groups)
    case = Case([node("Conv", "x w b", "c", **attributes)], {"x": x}, {"w": w, "b": b})
    expected = case.add_random_epilogue(rng, convolve(x, w, b, **attributes))
    case.check(expected, threads=1 + seed % 3)
    if size == 4:
        assert "native:conv:small_groups" in [step["kernel"] for step in case.plan(tarn)]


def test_an_infinity_stays_in_its_small_group():
    x, w = random(1, 32, 6, 6), random(32, 4, 1, 1, seed=1)
    x[0, 9, 2, 3] = np.inf
    got = Case([node("Conv", "x w", "c", group=8)], {"x": x}, {"w": w}).run()
    np.testing.assert_allclose(got, convolve(x, w, group=8), atol=1e-5)


@pytest.mark.parametrize("seed", range(CASES))
def test_random_products(seed):
    rng = np.random.default_rng(seed)
    m, k, n = (int(rng.integers(1, top)) for top in rng.permutation([8, 70, 600]))
    constant = rng.random() < 0.5
    if seed % 2:
        a = random(*[(), (3,), (2, 1)][seed % 3], m, k, seed=seed)
        b = random(*[(), (), (3,)][rng.integers(3)], k, n, seed=seed + 1) / np.float32(k**0.5)
        case, expected = Case([node("MatMul", "a b", "c")], {"a": a}), a.astype(float) @ b
    else:
        a, b, bias = random(m, k), random(k, n, seed=seed) / np.float32(k**0.5), random(n, seed=1)
        expected = 0.5 * a.astype(float) @ b + bias
        flip_a, flip_b = rng.integers(2, size=2).tolist()
        a, b = a.T.copy() if flip_a else a, b.T.copy() if flip_b else b
        gemm = node("Gemm", "a b bias", "c", alpha=0.5, transA=flip_a, transB=flip_b)
        case = Case([gemm], {"a": a}, {"bias": bias})
    case.operand("b", b, constant)
    case.check(case.add_random_epilogue(rng, expected), "native", threads=1 + seed % 3)


@pytest.mark.parametrize("constant", [False, True])
@pytest.mark.parametrize("rows", [1, 13])
def test_last_panels_of_every_width(rows, constant):
    """No panel is wider than 64 columns, so each width comes alone and after whole panels."""
    a = random(rows, 19)
    for columns in range(1, 2 * 64 + 1):
        b = random(19, columns, seed=columns)
        case = Node("MatMul", a, b, constants=[1] * constant)
        case.computes(a.astype(float) @ b, atol=1e-5, on=[Setting("native")])


def test_last_panels_of_every_number_of_filters():
    x = random(1, 3, 4, 5)
    for filters in range(1, 2 * 64 + 1):
        w, bias = random(filters, 3, 2, 2, seed=filters), random(filters, seed=1)
        case = Node("Conv", x, w, bias, constants=[1, 2])
        case.computes(convolve(x, w, bias), atol=1e-5, on=[Setting("native")])


def test_a_nan_reaches_only_its_own_windows():
    x, w = random(1, 3, 12), random(5, 3, 3)
    x[0, 1, 6] = np.nan
    y = Node("Conv", x, w, constants=[1], pads=[1, 1]).output(kernels="native", fixed_shapes=True)
    np.testing.assert_allclose(y, convolve(x, w, pads=[1, 1]), atol=1e-5)


@pytest.mark.parametrize("rows", [1, 2, 3, 4, 7, 9, 14])
@pytest.mark.parametrize(("depth", "columns"), [(5, 1), (9, 211), (50_000, 19)])
def test_few_rows_and_deep_panels(rows, depth, columns):
    x, w = random(rows, depth), random(depth, columns, seed=1) / np.float32(depth**0.5)
    case = Case([node("MatMul", "x w", "c")], {"x": x}, {"w": w})
    expected = case.add_random_epilogue(np.random.default_rng(rows), x.astype(float) @ w)
    case.check(expected, "native", threads=1 + rows % 2)


def test_a_deep_convolution():
    x, w = random(1, 9000, 9), random(5, 9000, 5, seed=1) / np.float32(200)
    case = Case([node("Conv", "x w", "c", pads=[2, 2])], {"x": x}, {"w": w})
    expected = case.add_random_epilogue(np.random.default_rng(0), convolve(x, w, pads=[2, 2]))
    case.check(expected, "native")
