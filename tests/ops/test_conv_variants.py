"""ConvTranspose, Col2Im, DeformConv and CausalConvWithState."""

import numpy as np
import pytest
from nodekit import ROUNDING, Node, every_kernel
from samples import integers, normal, pick


def random_transpose(rng):
    axes, group = pick(rng, 1, 2, 2, 3), pick(rng, 1, 1, 1, 2, 3)
    channels, filters = group * pick(rng, 1, 3, 8), pick(rng, 1, 4, 9, 17)
    strides = integers(rng, 1, 3, axes)
    inputs = [
        normal(rng, pick(rng, 1, 2), channels, *integers(rng, 3, 5, axes)),
        normal(rng, channels, filters, *integers(rng, 1, 4, axes)),
        pick(rng, None, normal(rng, filters * group)),
    ]
    return inputs, {
        "group": group,
        "strides": strides,
        "dilations": integers(rng, 1, 2, axes),
        "pads": integers(rng, 0, 1, 2 * axes),
        "output_padding": [int(rng.integers(stride)) for stride in strides],
    }


def test_conv_transpose_matches_onnxruntime():
    rng = np.random.default_rng(1)
    for _ in range(60):
        inputs, attributes = random_transpose(rng)
        case = Node("ConvTranspose", *inputs, constants=pick(rng, [], [1], [1]), **attributes)
        expected = case.onnxruntime()
        pick(rng, lambda c: c, Node.after_conv)(case).gives(*expected, tolerance=ROUNDING)


@pytest.mark.parametrize("auto_pad", ["NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"])
@pytest.mark.parametrize("given", [{}, {"output_shape": [8, 10]}])
def test_conv_transpose_automatic_padding(auto_pad, given):
    rng = np.random.default_rng(2)
    x, w = normal(rng, 1, 2, 4, 5), normal(rng, 2, 4, 3, 5)
    case = Node("ConvTranspose", x, w, constants=[1], strides=[2, 2], auto_pad=auto_pad, **given)
    case.matches_onnxruntime()


@pytest.mark.parametrize("dtype, tolerance", [("f2", 2e-3), ("f4", 2e-5), ("f8", 1e-12)])
def test_conv_transpose_types_and_threads(dtype, tolerance):
    rng = np.random.default_rng(3)
    x, w = normal(rng, 1, 3, 40, 41, dtype=dtype), normal(rng, 3, 8, 2, 2, dtype=dtype)
    expected = np.einsum("nchw,cmij->nmhiwj", x.astype("f8"), w).reshape(1, 8, 80, 82)
    case = Node("ConvTranspose", x, w, constants=[1], strides=[2, 2])
    case.gives(expected.astype(dtype), tolerance=tolerance, on=every_kernel(threads=2))


def test_conv_transpose_without_channels_gives_the_bias():
    x, w, bias = (np.ones(shape, np.float32) for shape in [(1, 0, 3), (0, 4, 2), 4])
    Node("ConvTranspose", x, w, bias, constants=[1]).gives(np.ones((1, 4, 4), np.float32))


def test_col2im_matches_numpy():
    rng = np.random.default_rng(4)
    for _ in range(25):
        axes = pick(rng, 1, 2, 3)
        image, block = np.array(integers(rng, 5, 8, axes)), np.array(integers(rng, 1, 3, axes))
        strides, dilations = integers(rng, 1, 3, axes), integers(rng, 1, 2, axes)
        pads = integers(rng, 0, 2, 2 * axes)
        blocks = (image + pads[:axes] + pads[axes:] - (block - 1) * dilations - 1) // strides + 1
        x = rng.integers(-99, 99, (2, 3 * block.prod(), blocks.prod()))
        attributes = {"strides": strides, "dilations": dilations, "pads": pads}
        padded = np.zeros((2, 3, *(image + pads[:axes] + pads[axes:])), np.int64)
        for tap in np.ndindex(*block):
            starts = np.multiply(tap, dilations)
            reached = map(slice, starts, starts + blocks * strides, strides)
            padded[(..., *reached)] += x.reshape(2, 3, *block, *blocks)[
                (slice(None), slice(None), *tap)
            ]
        expected = padded[(..., *map(slice, pads[:axes], pads[:axes] + image))]
        dtype = pick(rng, "f4", "f8", "i4")
        Node("Col2Im", x.astype(dtype), image, block, **attributes).gives(expected.astype(dtype))


def test_deform_conv_matches_onnx():
    rng = np.random.default_rng(5)
    for group, offset_group, masked in [(1, 1, False), (2, 1, True), (1, 2, True), (2, 4, False)]:
        inputs = [
            normal(rng, 2, 4, 4, 4),
            normal(rng, 2, 4 // group, 2, 2),
            normal(rng, 2, offset_group * 8, 2, 3) * 2,
            normal(rng, 2),
            normal(rng, 2, offset_group * 4, 2, 3) if masked else None,
        ]
        attributes = {"strides": [2, 1], "dilations": [1, 2], "pads": [1, 0, 0, 1]}
        case = Node("DeformConv", *inputs, group=group, offset_group=offset_group, **attributes)
        case.matches_onnx()


@pytest.mark.parametrize("axes", [1, 3])
def test_deform_conv_without_offsets_is_conv(axes):
    rng = np.random.default_rng(6)
    x, w = normal(rng, 2, 3, *[5] * axes), normal(rng, 4, 3, *[2] * axes)
    offset = np.zeros((2, axes * 2**axes, *[4] * axes), np.float32)
    Node("DeformConv", x, w, offset).gives(*Node("Conv", x, w).onnxruntime(), tolerance=ROUNDING)
    for far in [1e30, -np.inf, np.nan]:
        Node("DeformConv", x, w, offset + far).gives(np.zeros((2, 4, *[4] * axes), np.float32))


@pytest.mark.parametrize("length, taps", [(7, 4), (1, 4), (5, 1)])
def test_causal_conv_matches_onnx(length, taps):
    rng = np.random.default_rng(7)
    x, w = normal(rng, 2, 3, length), normal(rng, 3, 1, taps)
    for rest, activation in [([], "none"), ([normal(rng, 3), normal(rng, 2, 3, taps - 1)], "silu")]:
        case = Node("CausalConvWithState", x, w, *rest, outputs=2, opset=27, activation=activation)
        case.matches_onnx()


@pytest.mark.parametrize(
    "op, shapes, attributes, saying",
    [
        ("ConvTranspose", [(1, 2, 3), (3, 2, 2)], {}, "does not fit"),
        ("ConvTranspose", [(1, 2, 3), (2, 2, 2), (3,)], {}, "the bias"),
        ("ConvTranspose", [(1, 2, 3), (2, 2, 2)], {"pads": [3, 3]}, "negative"),
        ("ConvTranspose", [(1, 2, 3), (2, 2, 2)], {"output_padding": [1]}, "output_padding"),
        ("ConvTranspose", [(1, 2, 3), (2, 2, 2)], {"output_shape": [4, 4]}, "output_shape"),
        ("ConvTranspose", [(1, 2, 9), (2, 2, 2)], {"strides": [2**60]}, "overflow"),
        ("DeformConv", [(1, 2, 3), (2, 2, 2), (1, 3, 2)], {}, "offset has shape"),
        ("DeformConv", [(1, 2, 3), (2, 2, 2), (1, 6, 2)], {"offset_group": 3}, "offset_group"),
        ("CausalConvWithState", [(1, 2, 3), (3, 1, 2)], {}, "the weight"),
        ("CausalConvWithState", [(1, 2, 3), (2, 1, 2), (2,), (1, 2, 2)], {}, "past_state"),
    ],
)
def test_bad_shapes(op, shapes, attributes, saying):
    Node(op, *(np.ones(s, np.float32) for s in shapes), opset=27, **attributes).fails(saying)


def test_col2im_checks_the_number_of_blocks():
    Node("Col2Im", np.ones((1, 2, 5), np.float32), [5], [2]).fails("does not fit")
