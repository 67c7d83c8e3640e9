"""8-bit products are exact, whichever way the sizes and the values send them."""

import numpy as np
import pytest
from bytekit import BYTES, integers, saturated, scales
from layerkit import convolve
from machine import FEATURES, ISAS, capped_at, needs_onednn
from nodekit import EVERY_DOT, Node

KINDS = ["uniform", "extreme", "rectified", "centred", "steady"]
UNDOTTED = f"{ISAS[-1]}-nodot"


def as_type(signed, dtype):
    """Numbers from -128 to 127, at the same place in the type's range."""
    return (np.clip(np.rint(signed), -128, 127) + 128 * (dtype == np.uint8)).astype(dtype)


def operands(rng, kind, x_shape, w_shape):
    """Beside the hardest values, those of real layers: mostly small, with a few at the limits."""
    x_type, w_type = rng.choice(BYTES, 2)
    if kind == "uniform":
        return integers(rng, x_type, x_shape), integers(rng, w_type, w_shape)
    x, w = rng.standard_normal(x_shape), rng.standard_normal(w_shape)
    if kind == "extreme":
        return as_type(np.sign(x + 1) * 999, x_type), as_type(np.sign(w - 1) * 999, w_type)
    x, w = x * rng.choice([4, 15, 40]), w * rng.choice([3, 15, 36])
    for values in (x, w):
        values[rng.random(values.shape) < rng.choice([0, 0.0005, 0.01])] *= 50
    if kind == "steady":  # products of one sign, which 16-bit sums bear the least
        w = np.abs(w) * rng.choice([-1, 1])
    return as_type(x if kind == "centred" else np.abs(x) - 128, x_type), as_type(w, w_type)


def middle(dtype):
    return np.asarray(128 * (dtype == np.uint8), dtype)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("rows", [1, 3, 11, 17, 49, 260])
def test_matrix_products(kind, rows):
    rng = np.random.default_rng([KINDS.index(kind), rows])
    for depth, columns in (3, 130), (28, 24), (100, 5), (192, 70), (517, 48):
        a, b = operands(rng, kind, (rows, depth), (depth, columns))
        a_zero = integers(rng, a.dtype)
        b_zero = integers(rng, b.dtype, columns) if rng.integers(2) else middle(b.dtype)
        sums = (a.astype(np.int32) - a_zero) @ (b.astype(np.int32) - b_zero)
        Node("MatMulInteger", a, b, a_zero, b_zero, constants=[1, 3]).gives(sums, on=EVERY_DOT)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("most", [16, 64, 128, 129, 255])
def test_sums_on_either_side_of_the_16_bit_limit(sign, most):
    """A run of equal weights, in a column of small ones, just fits in 16 bits or just does not."""
    a = np.tile(np.uint8([[0], [most]]), (20, 512))
    b = np.ones((512, 64), np.int8)
    for column in range(0, 64, 2):
        run = 2 ** (1 + column // 16)
        weight = 32768 // (most * run) + column // 2 % 4 - 2
        b[8 * column : 8 * column + 2 * run, column] = np.clip(sign * weight, -128, 127)
    expected = a.astype(np.int32) @ b.astype(np.int32)
    Node("MatMulInteger", a, b, constants=[1]).gives(expected, on=EVERY_DOT)


LAYERS = {
    "first": ((2, 3, 19, 21), (24, 3, 7, 7), {"strides": [2, 2], "pads": [3, 3, 3, 3]}),
    "pointwise": ((1, 64, 9, 9), (70, 64, 1, 1), {}),
    "strided": ((1, 64, 15, 15), (40, 64, 3, 3), {"strides": [2, 2], "pads": [1, 1, 0, 0]}),
    "grouped": ((1, 48, 9, 7), (30, 16, 1, 1), {"group": 3}),
    "dilated_1d": ((2, 20, 70), (33, 20, 5), {"dilations": [3], "pads": [6, 6]}),
    "winograd": ((2, 76, 15, 23), (42, 76, 3, 3), {"pads": [1, 1, 1, 1]}),
    "winograd_blocks": ((1, 32, 46, 41), (64, 32, 3, 3), {"pads": [0, 2, 3, 0]}),
    "depthwise": ((2, 72, 40, 33), (72, 1, 3, 3), {"group": 72, "pads": [1, 1, 1, 1]}),
    "depthwise_strided": ((1, 130, 15, 16), (130, 1, 5, 5), {"group": 130, "strides": [2, 2]}),
    "depthwise_1d": ((1, 65, 2500), (65, 1, 4), {"group": 65, "dilations": [2], "pads": [5, 1]}),
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("layer", LAYERS)
def test_convolutions(kind, layer):
    rng = np.random.default_rng([KINDS.index(kind), len(layer)])
    x_shape, w_shape, attributes = LAYERS[layer]
    x, w = operands(rng, kind, x_shape, w_shape)
    x_zero, w_zero = (
        integers(rng, x.dtype),
        as_type(rng.normal(0, rng.choice([0, 20]), len(w)), w.dtype),
    )
    down = [-1] + [1] * (x.ndim - 2)
    sums = convolve(
        x - x_zero.astype(float), w - w_zero.reshape([*down, 1]).astype(float), **attributes
    )
    case = Node("ConvInteger", x, w, x_zero, w_zero, constants=[1, 3], **attributes)
    case.gives(sums.astype(np.int32), on=EVERY_DOT)

    x_scale, w_scale, y_scale = scales(rng), scales(rng, len(w)), scales(rng, (), sums.std() / 99)
    bias, y_zero = rng.integers(-9999, 9999, len(w), np.int32), integers(rng, rng.choice(BYTES))
    scale = (x_scale * w_scale / y_scale).reshape(down)
    expected = saturated((sums + bias.reshape(down)).astype(np.float32) * scale, y_zero)
    inputs = [x, x_scale, x_zero, w, w_scale, w_zero, y_scale, y_zero, bias]
    Node("QLinearConv", *inputs, constants=range(1, 9), **attributes).gives(expected, on=EVERY_DOT)


def kernel_of(program, case, *arguments):
    with capped_at(UNDOTTED):
        (step,) = case.plan(program, *arguments)
    return step["kernel"]


@pytest.mark.parametrize("layer", [name for name in LAYERS if name.startswith(("wino", "depth"))])
def test_the_special_kernels_are_reached(tarn, layer):
    x_shape, w_shape, attributes = LAYERS[layer]
    x, w = np.ones(x_shape, np.uint8), np.ones(w_shape, np.int8)
    case = Node("ConvInteger", x, w, constants=[1], **attributes)
    assert kernel_of(tarn, case) == "native:bytes:" + layer.split("_")[0]


@pytest.mark.parametrize("weight", [127, -128])
@pytest.mark.parametrize(("channels", "fits"), [(112, True), (116, False)])
def test_winograd_is_used_only_while_its_sums_fit(tarn, weight, channels, fits):
    x, w = (
        np.full((1, channels, 18, 18), 255, np.uint8),
        np.full((32, channels, 3, 3), weight, "i1"),
    )
    case = Node("ConvInteger", x, w, constants=[1])
    case.gives(np.full((1, 32, 16, 16), 9 * channels * 255 * weight, np.int32), on=EVERY_DOT)
    assert ("winograd" in kernel_of(tarn, case)) == fits


def test_winograd_transforms_fit_in_16_bits():
    """Every pattern of signs along an axis, at the largest size."""
    signs = np.arange(64)[:, None] >> np.arange(6) & 1
    x = np.uint8(255 * (signs[:, None, :] == signs[:, :, None]))
    w = np.int8(np.where(signs[:32, None, :3] == signs[:32, :3, None], -128, 127))
    x, w = np.tile(x, (1, 1, 5, 5)), np.repeat(w[:, None], 64, 1)
    w[:, 16:] = 0
    for x_zero, w_zero in (0, 0), (255, 0), (0, 99), (0, 100), (255, -99):
        expected = convolve(x - float(x_zero), w - float(w_zero)).astype(np.int32)
        case = Node("ConvInteger", x, w, np.uint8(x_zero), np.int8(w_zero), constants=[1, 3])
        case.gives(expected, on=EVERY_DOT)


@needs_onednn
@pytest.mark.skipif("avx512-vnni" not in FEATURES, reason="this CPU lacks AVX-512's VNNI")
def test_onednn_makes_the_sums_when_it_is_asked_to(tarn):
    rng = np.random.default_rng(0)
    a, b = integers(rng, np.int8, (1100, 128)), integers(rng, np.int8, (128, 70))
    zeros = integers(rng, np.int8), integers(rng, np.int8, 70)
    case = Node("MatMulInteger", a, b, *zeros, constants=[1])
    case.gives((a.astype(np.int32) - zeros[0]) @ (b.astype(np.int32) - zeros[1]), on=EVERY_DOT)
    (step,) = case.plan(tarn, "--kernels", "onednn")
    assert step["kernel"].startswith("onednn:")
