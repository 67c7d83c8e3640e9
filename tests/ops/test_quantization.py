"""Every quantizing kernel gives exactly what NumPy does, at each instruction set."""

import numpy as np
import pytest
from bytekit import BYTES, integers, saturated, scales
from layerkit import convolve
from modelkit import random
from nodekit import Node, every_kernel


@pytest.mark.parametrize("seed", range(45))
def test_quantize_and_dequantize(seed):
    rng = np.random.default_rng(seed)
    dtype = [*BYTES, *BYTES, np.int16][seed % 5]
    granularity = ["tensor", "axis", "block"][seed % 3]
    shape = rng.choice([0, 2, 3, 5, 19], rng.integers(granularity != "tensor", 4)).tolist()
    axis, block = int(rng.integers(-len(shape), len(shape) or 1)), 2 * (granularity == "block")
    own = [] if granularity == "tensor" else list(shape) if block else [shape[axis]]
    if block:
        own[axis] = -(-shape[axis] // block)

    def spread(values):
        if block:
            return np.take(values, np.arange(shape[axis]) // block, axis)
        return values.reshape([-1] + [1] * (len(shape) - 1 - axis % len(shape))) if own else values

    scale, zero = scales(rng, own, 0.02), integers(rng, dtype, own)
    x = np.asarray(rng.standard_normal(shape), np.float32)
    q = saturated(x / spread(scale), spread(zero))
    back = np.asarray((q.astype(np.float32) - spread(zero)) * spread(scale))
    Node("QuantizeLinear", x, scale, zero, axis=axis, block_size=block, opset=23).gives(q)
    Node("DequantizeLinear", q, scale, zero, axis=axis, block_size=block, opset=23).gives(back)


def test_ties_round_to_even_before_the_zero_point_is_added():
    x = np.float32([0.5, 1.5, 2.5, -0.5, -1.5, 1e30, np.inf, -np.inf, np.nan])
    expected = np.int8([1, 3, 3, 1, -1, 127, 127, -128, -128])
    Node("QuantizeLinear", x, np.float32(1), np.int8(1), opset=10).gives(expected)


@pytest.mark.parametrize(
    "x", [random(3, 37), np.abs(random(5)), -np.abs(random(20)), random(4) * 0]
)
def test_dynamic_quantization(x):
    Node("DynamicQuantizeLinear", x, outputs=3).matches_onnxruntime(tolerance=0)


@pytest.mark.parametrize("seed", range(40))
def test_convolution(seed):
    rng = np.random.default_rng(seed)
    rank = [1, 2, 2, 3][seed % 4]
    group, depth, filters = [(1, 3, 35), (1, 18, 7), (3, 2, 5), (37, 1, 1), (2, 1, 2)][seed % 5]
    kernel, strides, dilations = (rng.integers(1, n, rank).tolist() for n in (4, 3, 3))
    attributes = {"group": group, "strides": strides, "dilations": dilations}
    attributes["pads"] = rng.integers(0, 3, 2 * rank).tolist()
    x_type, w_type, y_type = rng.choice(BYTES, 3)
    x = integers(rng, x_type, [2, group * depth, *rng.integers(5, 12 - 2 * rank, rank)])
    w = integers(rng, w_type, [group * filters, depth, *kernel])
    per_filter = w.shape[:1] if rng.integers(2) else ()
    x_zero, w_zero = integers(rng, x_type), integers(rng, w_type, per_filter)
    down = [-1] + [1] * rank
    sums = convolve(
        x - x_zero.astype(float), w - w_zero.reshape([*down, 1]).astype(float), **attributes
    )
    constants = [[], [1], [1, 3]][seed % 3]
    case = Node("ConvInteger", x, w, x_zero, w_zero, constants=constants, **attributes)
    case.gives(sums.astype(np.int32))

    x_scale, w_scale, y_scale = scales(rng), scales(rng, per_filter), scales(rng, (), 400)
    bias, y_zero = rng.integers(-9999, 9999, len(w), np.int32), integers(rng, y_type)
    scaled = (sums + bias.reshape(down)).astype(np.float32) * (x_scale * w_scale / y_scale).reshape(
        down
    )
    inputs = [x, x_scale, x_zero, w, w_scale, w_zero, y_scale, y_zero, bias]
    case = Node("QLinearConv", *inputs, constants=range(1, 9) if seed % 3 else (), **attributes)
    case.gives(saturated(scaled, y_zero))


@pytest.mark.parametrize("constant", [False, True])
@pytest.mark.parametrize(
    ("a_shape", "b_shape", "a_lines", "b_lines"),
    [
        ((29, 33), (33, 41), (), ()),
        ((2, 3, 5, 8), (8, 70), (), (70,)),
        ((2, 1, 5, 7), (3, 7, 9), (), (1, 9)),
        ((5, 7), (3, 7, 9), (5,), (3, 1, 9)),
        ((2, 5, 7), (7, 5), (2, 5, 1), ()),
        ((7,), (2, 7, 3), (), ()),
        ((2, 4, 7), (7,), (), ()),
        ((7,), (7,), (), ()),
        ((3, 0), (0, 4), (), ()),
        ((0, 3), (3, 4), (), ()),
    ],
)
def test_matrix_product(constant, a_shape, b_shape, a_lines, b_lines):
    rng = np.random.default_rng([constant, *a_shape, *b_shape])
    a_type, b_type, y_type = rng.choice(BYTES, 3)
    a, a_zero = integers(rng, a_type, a_shape), integers(rng, a_type, a_lines)
    b, b_zero = integers(rng, b_type, b_shape), integers(rng, b_type, b_lines)

    def by_row(values):
        return values[:, None] if values.ndim == 1 else values

    sums = np.asarray((a.astype(np.int32) - by_row(a_zero)) @ (b.astype(np.int32) - b_zero))
    constants = [1, 3] if constant else []
    Node("MatMulInteger", a, b, a_zero, b_zero, constants=constants).gives(sums)

    a_scale, b_scale, y_scale = scales(rng, a_lines), scales(rng, b_lines), scales(rng, (), 400)
    y_zero = integers(rng, y_type)
    y = saturated(sums.astype(np.float32) * (by_row(a_scale) * b_scale / y_scale), y_zero)
    inputs = [a, a_scale, a_zero, b, b_scale, b_zero, y_scale, y_zero]
    Node("QLinearMatMul", *inputs, constants=range(1, 8) if constant else ()).gives(y)


def test_extreme_bytes_do_not_saturate_and_sums_wrap():
    for depth in (64, 70000):
        a, b = np.full((1, depth), 255, np.uint8), np.full((depth, 2), 127, np.int8)
        expected = np.full((1, 2), depth * 255 * 127).astype(np.int32)
        Node("MatMulInteger", a, b).gives(expected)


def test_threads_share_a_product():
    rng = np.random.default_rng(0)
    a, b = integers(rng, np.uint8, (50, 900)), integers(rng, np.int8, (900, 100))
    expected = a.astype(np.int32) @ b.astype(np.int32)
    Node("MatMulInteger", a, b, constants=[1]).gives(expected, on=every_kernel(threads=4))


def test_defaults_match_the_peer():
    Node("QuantizeLinear", random(4, 9), np.float32(0.01), opset=23).matches_onnxruntime(
        tolerance=0
    )
    Node("DequantizeLinear", np.int32([-70000, 3]), np.float32(0.1), opset=23).matches_onnxruntime(
        tolerance=0
    )


ONE, U8 = np.float32(1), np.ones((2, 3), np.uint8)


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "saying"),
    [
        ("QuantizeLinear", [random(2, 3), random(2)], {}, r"scale has shape \[2\]; expected \[3\]"),
        ("QuantizeLinear", [random(2, 3), random(2, 3)], {"block_size": 2}, r"expected \[2,2\]"),
        ("QuantizeLinear", [random(2), random(2)], {"axis": 1}, "axis 1"),
        ("DequantizeLinear", [U8, ONE, np.int8(0)], {}, "zero point is int8; expected uint8"),
        ("DequantizeLinear", [U8, ONE, U8], {}, "expected one value"),
        ("MatMulInteger", [U8, U8.T, U8[0]], {}, "one for each row"),
        ("ConvInteger", [U8[None], U8[None], None, U8[0]], {}, "weight's zero point has shape"),
    ],
)
def test_wrong_shapes_and_types_are_refused(op, inputs, attributes, saying):
    Node(op, *inputs, opset=23, **attributes).fails(saying)
