import os
import platform

import numpy as np
import pytest
from layerkit import Case, convolve
from modelkit import node, random

CASES = int(os.environ.get("TARN_RANDOM_CASES", "40"))
ISAS = ["baseline", "avx2", "avx512"] if platform.machine() == "x86_64" else ["baseline"]


def layer(channels, filters, *size, **attributes):
    x = random(1, channels, *size)
    w = random(filters, channels, *[3] * len(size), seed=1) / np.float32(channels**0.5)
    attributes = {"pads": [1] * 2 * len(size), **attributes}
    return Case([node("Conv", "x w", "c", **attributes)], {"x": x}, {"w": w})


@pytest.mark.parametrize("seed", range(CASES))
def test_random_convolutions(monkeypatch, seed):
    rng = np.random.default_rng(seed)
    rank = 3 if seed % 3 == 0 else 2
    channels, filters = rng.choice([1, 5, 8, 16, 19, 32, 45], 2)
    taps, stride, dilation = rng.integers(1, 4, 3).tolist()
    pads = rng.choice([0, 1, 1, 1, 2, 7], (2, rank))
    extent = np.array([(taps - 1) * dilation + 1, 3, 3][-rank:])
    largest = rng.choice([2, 12, 40])
    size = np.maximum(extent - pads.sum(0), 1) + rng.integers([4, largest, largest][-rank:])
    attributes = {
        "strides": [stride, 1, 1][-rank:],
        "dilations": [dilation, 1, 1][-rank:],
        "pads": pads.ravel().tolist(),
    }
    x = random(rng.integers(1, 3), channels, *size, seed=seed)
    w = random(filters, channels, *[taps, 3, 3][-rank:], seed=seed + 1)
    w /= np.sqrt(w[0].size)
    case = Case([node("Conv", "x w", "c", **attributes)], {"x": x}, {"w": w})
    bias = random(filters, seed=seed + 2) if seed % 4 else None
    if bias is not None:
        case.nodes[0].input.append(case.operand("bias", bias, seed % 2))
    expected = case.add_random_epilogue(rng, convolve(x, w, bias, **attributes))
    for isa in ISAS:
        monkeypatch.setenv("TARN_MAX_ISA", isa)
        case.check(expected, "native", threads=1 + seed % 3)


@pytest.mark.parametrize(
    ("shape", "kernel"),
    [((64, 64, 28, 28), "4x4"), ((16, 16, 4, 16, 16), "4x4"), ((256, 256, 4, 6), "2x2")],
)
def test_the_tile_suits_the_image(tarn, shape, kernel):
    (step,) = layer(*shape).plan(tarn, "--kernels", "native")
    assert step["kernel"] == f"native:winograd_{kernel}"


def test_it_is_the_default_only_where_it_applies(tarn):
    def chosen(case, *arguments):
        return "winograd" in case.plan(tarn, *arguments)[0]["kernel"]

    assert chosen(layer(64, 64, 28, 28))
    assert not chosen(layer(64, 64, 28, 28), "--no-winograd")
    assert not chosen(layer(64, 64, 28, 28, strides=[2, 1]))
    assert not chosen(layer(64, 64, 28, 28, dilations=[1, 2]))


def test_rounding_in_a_wide_layer():
    case = layer(512, 32, 16, 16)
    case.check(convolve(case.feeds["x"], case.weights["w"], pads=[1] * 4), "native")


OUTLIERS = [np.nan, np.inf, -np.inf, -3.4e38, 1e20, 65535]


def check_each_pixel(case, expected, **options):
    """Holds each pixel to the size of its own outputs, not to the largest in the image."""
    for kernels, threads in (("auto", 1), ("native", 2)):
        got = case.run(kernels, threads, **options)
        finite = np.abs(expected) < 1e37
        assert not (np.abs(got[~finite]) < 1e36).any()
        certain = ~np.isfinite(expected)
        np.testing.assert_array_equal(got[certain], expected[certain])
        limit = 2e-5 * np.abs(np.where(finite, expected, 1e37)).max(1, keepdims=True)
        assert (np.abs(got - expected) <= limit)[finite].all()


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("value", OUTLIERS)
def test_an_outlier_reaches_only_the_windows_that_read_it(value):
    case = layer(64, 64, 56, 56)
    case.feeds["x"][0, 3, 21, 30] = value
    check_each_pixel(case, convolve(case.feeds["x"], case.weights["w"], pads=[1] * 4))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("seed", range(CASES))
def test_random_outliers(monkeypatch, seed):
    rng = np.random.default_rng(seed)
    monkeypatch.setenv("TARN_MAX_ISA", ISAS[seed // 2 % len(ISAS)])
    size = rng.integers(2, 20, 2 + seed % 2)
    case = layer(*rng.choice([7, 16, 35], 2), *size)
    x, w = case.feeds["x"], case.weights["w"]
    x.flat[rng.integers(x.size, size=rng.choice([1, 3, 50]))] = rng.choice(OUTLIERS)
    bias, residual = random(len(w), seed=2), random(1, len(w), *size, seed=3)
    case.nodes[0].input.append(case.operand("bias", bias, True))
    case.nodes.insert(0, node("Neg", [case.operand("negated", -residual, False)], "residual"))
    case.then("Add", "residual")
    check_each_pixel(case, convolve(x, w, bias, pads=[1] * 2 * len(size)) + residual)


def test_an_outlier_beside_a_channel_of_large_values_and_small_weights():
    case = layer(64, 64, 28, 28)
    case.feeds["x"][0, 0] *= 1e5
    case.weights["w"][:, 0] /= 1e5
    case.feeds["x"][0, 1, 9, 9] = 1e5
    check_each_pixel(case, convolve(case.feeds["x"], case.weights["w"], pads=[1] * 4))


def test_windows_of_zeros_give_zero():
    case = layer(64, 64, 28, 28)
    case.feeds["x"][..., 10:] = 0
    assert not case.run()[..., 11:].any()
