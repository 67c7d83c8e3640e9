import os

import numpy as np
import pytest
from layerkit import Case, convolve
from machine import ISAS, capped_at
from modelkit import node, random

CASES = int(os.environ.get("TARN_RANDOM_CASES", "40"))
# For each tile, ragged and whole vectors, on both sides of the panels of 32 and 64 filters. The
# small tile saves less, so it is chosen only for wide layers whose vectors are nearly full.
CHANNELS = {"2x2": [77, 93, 96, 125], "4x4": [19, 23, 32, 45, 61]}
FILTERS = {
    "2x2": [30, 31, 32, 57, 61, 63, 64, 87, 93, 96],
    "4x4": [23, 31, 32, 39, 45, 63, 64, 65, 70, 77],
}


def layer(channels, filters, *size, batch=1, **attributes):
    x = random(batch, channels, *size)
    w = random(filters, channels, *[3] * len(size), seed=1) / np.float32(channels**0.5)
    attributes = {"pads": [1] * 2 * len(size), **attributes}
    return Case([node("Conv", "x w", "c", **attributes)], {"x": x}, {"w": w})


def tile_of(tarn, case, kernels="native"):
    """The tile of the layer's Winograd kernel, such as "2x2", or None if it has another."""
    (step,) = (step for step in case.plan(tarn, "--kernels", kernels) if "Conv" in step["op"])
    return step["kernel"].partition("native:winograd_")[2] or None


def draw_for_winograd(tarn, draw, seed, isas):
    """Draws until the plan has the seed's tile at each of `isas`: costs vary with the CPU."""
    rng = np.random.default_rng(seed)
    tile = ["2x2", "4x4"][seed % 2]
    filters = FILTERS[tile][seed // 2 % len(FILTERS[tile])]

    def takes_the_tile(case, isa):
        with capped_at(isa):
            return tile_of(tarn, case) == tile

    for _ in range(50):
        case, *rest = draw(rng, seed, tile, filters)
        if all(takes_the_tile(case, isa) for isa in isas):
            return rng, case, *rest
    pytest.fail(f"no layer of {filters} filters took Winograd's {tile} tile")


def random_images(rng, tile):
    """A batch size and the output's plane. Small tiles win only where large ones are part empty."""
    if tile == "4x4":
        return rng.integers(1, 3), rng.integers(14, 36, 2)
    if rng.random() < 0.5:
        return rng.integers(8, 12), np.array([6, 6])
    return rng.integers(1, 3), rng.permutation([2, rng.integers(90, 130)])


def random_layer(rng, seed, tile, filters):
    rank, channels = 3 if seed % 3 == 0 else 2, rng.choice(CHANNELS[tile])
    taps, stride, dilation = rng.integers(1, 4, 3).tolist()
    pads = rng.choice([0, 1, 1, 1, 2, 7], (2, rank))
    batch, plane = random_images(rng, tile)
    # Padding leaves room for at least one pixel.
    pads[:, -2:] = np.minimum(pads[:, -2:], (plane + 1) // 2)
    depth = max((taps - 1) * dilation + 1 - pads[:, 0].sum(), 1) + rng.integers(3)
    size = [depth, *(plane + 2 - pads[:, -2:].sum(0))][-rank:]
    attributes = {
        "strides": [stride, 1, 1][-rank:],
        "dilations": [dilation, 1, 1][-rank:],
        "pads": pads.ravel().tolist(),
    }
    x = random(batch, channels, *size, seed=seed)
    w = random(filters, channels, *[taps, 3, 3][-rank:], seed=seed + 1)
    w /= np.sqrt(w[0].size)
    case = Case([node("Conv", "x w", "c", **attributes)], {"x": x}, {"w": w})
    bias = random(filters, seed=seed + 2) if seed % 4 else None
    if bias is not None:
        case.nodes[0].input.append(case.operand("bias", bias, seed % 2))
    return case, case.add_random_epilogue(rng, convolve(x, w, bias, **attributes))


@pytest.mark.parametrize("seed", range(CASES))
def test_random_convolutions(tarn, seed):
    _, case, expected = draw_for_winograd(tarn, random_layer, seed, ISAS)
    for isa in ISAS:
        with capped_at(isa):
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
    assert chosen(layer(64, 64, 28, 28, dilations=[1, 2]))
    assert not chosen(layer(64, 64, 28, 28, dilations=[27, 27], pads=[27] * 4))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("seed", range(12))
def test_dilated_layers(tarn, seed):
    rng = np.random.default_rng(seed)
    attributes = {
        "dilations": rng.integers(1, 5, 2).tolist(),
        "pads": rng.integers(0, 6, 4).tolist(),
    }
    case = layer(45, 63, *rng.integers(34, 44, 2), batch=1 + seed % 2, **attributes)
    x = case.feeds["x"]
    x.flat[rng.integers(x.size, size=seed % 3)] = rng.choice(OUTLIERS)
    with capped_at(ISAS[seed // 3 % len(ISAS)]):
        assert tile_of(tarn, case)
        check_each_pixel(case, convolve(x, case.weights["w"], **attributes))


def test_rounding_in_a_wide_layer(tarn):
    case = layer(512, 32, 16, 16)
    assert tile_of(tarn, case)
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
def test_an_outlier_reaches_only_the_windows_that_read_it(tarn, value):
    case = layer(64, 64, 56, 56)
    case.feeds["x"][0, 3, 21, 30] = value
    assert tile_of(tarn, case)
    check_each_pixel(case, convolve(case.feeds["x"], case.weights["w"], pads=[1] * 4))


def random_padded_layer(rng, seed, tile, filters):
    batch, plane = random_images(rng, tile)
    size = [*rng.integers(2, 4, int(seed % 3 == 0)), *plane]
    case = layer(rng.choice(CHANNELS[tile]), filters, *size, batch=batch)
    bias, residual = random(filters, seed=2), random(batch, filters, *size, seed=3)
    case.nodes[0].input.append(case.operand("bias", bias, True))
    case.nodes.insert(0, node("Neg", [case.operand("negated", -residual, False)], "residual"))
    case.then("Add", "residual")
    return case, bias, residual


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("seed", range(CASES))
def test_random_outliers(tarn, monkeypatch, seed):
    # Each set gets both tiles, and other numbers of filters on each round through them.
    isa = ISAS[(seed // 2 + seed // 20) % len(ISAS)]
    monkeypatch.setenv("TARN_MAX_ISA", isa)
    rng, case, bias, residual = draw_for_winograd(tarn, random_padded_layer, seed, [isa])
    x, w = case.feeds["x"], case.weights["w"]
    x.flat[rng.integers(x.size, size=rng.choice([1, 3, 50]))] = rng.choice(OUTLIERS)
    check_each_pixel(case, convolve(x, w, bias, pads=[1] * 2 * (x.ndim - 2)) + residual)


def test_an_outlier_beside_a_channel_of_large_values_and_small_weights(tarn):
    case = layer(64, 64, 28, 28)
    case.feeds["x"][0, 0] *= 1e5
    case.weights["w"][:, 0] /= 1e5
    case.feeds["x"][0, 1, 9, 9] = 1e5
    assert tile_of(tarn, case)
    check_each_pixel(case, convolve(case.feeds["x"], case.weights["w"], pads=[1] * 4))


def test_windows_of_zeros_give_zero(tarn):
    case = layer(64, 64, 28, 28)
    case.feeds["x"][..., 10:] = 0
    assert tile_of(tarn, case, "auto")
    assert not case.run()[..., 11:].any()


def sequence_layer(seed):
    rng = np.random.default_rng(seed)
    taps, dilation = int(rng.choice([3, 5, 6, 9, 11])), int(rng.choice([1, 1, 2, 5]))
    x = random(rng.integers(1, 3), rng.choice([96, 125]), rng.integers(200, 260), seed=seed)
    w = random(rng.choice([125, 128]), x.shape[1], taps, seed=1)
    w /= np.float32(w[0].size ** 0.5)
    attributes = {"pads": rng.integers(0, 12, 2).tolist(), "dilations": [dilation]}
    return rng, Case([node("Conv", "x w", "c", **attributes)], {"x": x}, {"w": w}), attributes


@pytest.mark.parametrize("seed", range(12))
def test_sequences(tarn, seed):
    rng, case, attributes = sequence_layer(seed)
    assert tile_of(tarn, case) == "4"
    plain = convolve(case.feeds["x"], case.weights["w"], **attributes)
    expected = case.add_random_epilogue(rng, plain)
    for isa in ISAS:
        with capped_at(isa):
            case.check(expected, "native", threads=1 + seed % 3)


@pytest.mark.parametrize("outlier", [np.nan, np.inf, 1e20, 65535])
@pytest.mark.parametrize("seed", range(3))
def test_an_outlier_in_a_sequence_spoils_only_what_reads_it(outlier, seed):
    _, case, attributes = sequence_layer(seed)
    clean, marks = case.run("native"), np.zeros_like(case.feeds["x"])
    for position in (0, 77, 122, -1):
        case.feeds["x"][0, 3, position], marks[0, 3, position] = outlier, 1
    reads = convolve(marks, np.ones_like(case.weights["w"]), **attributes) > 0
    got = case.run("native")
    np.testing.assert_allclose(got[~reads], clean[~reads], atol=1e-4)
    if np.isfinite(outlier):
        expected = convolve(case.feeds["x"], case.weights["w"], **attributes)
        np.testing.assert_allclose(got[reads], expected[reads], 1e-3, 1e-2)
    else:
        assert not np.isfinite(got[reads]).any()
