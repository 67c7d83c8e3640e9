"""Steps of a random graph that quantise, and compute on quantised numbers."""

import numpy as np
from modelkit import element_type
from onnx import TensorProto, helper
from steps_layers import IMAGES, filter_bank

BYTES = ["u1", "i1"]


def codes(g, shape, dtype):
    """Integers over the type's whole range, which is where products saturate."""
    limits = np.iinfo(dtype)
    return np.asarray(g.rng.integers(limits.min, limits.max + 1, shape), dtype)


def scales(g, shape, around, dtype="f4"):
    """Powers of two make exact ties, and tenths make near ones."""
    values = around * g.rng.uniform(0.5, 2, shape)
    tidy = g.pick([values, values, 2 ** np.round(np.log2(values)), np.ceil(values * 100) / 100])
    return np.asarray(tidy, dtype)


def zero_points(g, shape, dtype):
    middle = np.full(shape, (np.iinfo(dtype).max + np.iinfo(dtype).min + 1) // 2, dtype)
    return g.pick([middle, codes(g, shape, dtype)])


def granularity(g, shape):
    """The shape of the scales for a tensor, and the attributes that go with it."""
    if g.opset < 13 or not shape or g.chance():
        return [], {}
    axis = g.signed(g.rng.integers(len(shape)), len(shape))
    if g.opset < 21 or g.chance():
        return [shape[axis]], {"axis": axis}
    blocks, size = list(shape), g.pick([2, 4, 16])
    blocks[axis] = -(-shape[axis] // size)
    return blocks, {"axis": axis, "block_size": size}


def quantise(g):
    x = g.operand("f", types=["f4"] * 5 + ["f2"])
    dtype = g.pick(BYTES + ["u2", "i2"] * (g.opset >= 21 and g.chance()))
    shape, settings = granularity(g, g.shape(x))
    scale = g.given(scales(g, shape, 0.03, g.dtype(x)))
    zero = g.given(zero_points(g, shape, dtype)) if g.chance(0.8) else None
    output_dtype = None if zero else g.maybe(element_type(dtype))
    y = g.add("QuantizeLinear", x, scale, zero, output_dtype=output_dtype, **settings)
    if g.chance(0.8):
        g.add("DequantizeLinear", y, scale, zero, **settings)


def dequantise(g):
    x = g.operand(types=[*BYTES, "i4"])
    shape, settings = granularity(g, g.shape(x))
    zero = g.maybe(g.given(zero_points(g, shape, g.dtype(x)))) if g.dtype(x) != "i4" else None
    scale = g.given(scales(g, shape, 0.02, g.pick(["f4"] * 5 + ["f2"])))
    g.add("DequantizeLinear", x, scale, zero, **settings)


def multiply_by_quantised_weights(g):
    x = g.operand("f", range(2, 5), ["f4"])
    shape = [g.shape(x)[-1], *g.lengths(1)]
    narrow = [TensorProto.INT4, TensorProto.UINT4, TensorProto.FLOAT8E4M3FN, TensorProto.FLOAT8E5M2]
    dtype = helper.tensor_dtype_to_np_dtype(g.pick(narrow)) if g.opset >= 21 else np.int8
    scale_shape, settings = granularity(g, shape)
    weights = g.constant(g.rng.integers(0, 16, shape).astype(dtype))
    weights = g.then("DequantizeLinear", weights, g.given(scales(g, scale_shape, 0.02)), **settings)
    g.add("MatMul", x, weights)


def quantised_operand(g, ranks):
    """Bytes with their scale and zero point, made from floats in one of the usual ways."""
    way = g.pick(["dynamic", "static", "given"] if g.opset >= 11 else ["static", "given"])
    if way == "dynamic":
        g.add("DynamicQuantizeLinear", g.operand("f", ranks, ["f4"]), outputs=3)
        return g.nodes[-1].outputs
    x = g.operand("f", ranks, ["f4"] if way == "static" else BYTES)
    dtype = g.pick(BYTES) if way == "static" else g.dtype(x)
    scale, zero = g.given(scales(g, [], 0.03)), g.given(zero_points(g, [], dtype))
    return g.add("QuantizeLinear", x, scale, zero) if way == "static" else x, scale, zero


def product(g, op, x, shape, filters, depth, **settings):
    """`op` is the form that gives integer sums, or the one that quantises them again."""
    x, x_scale, x_zero = x
    dtype, each = g.pick(BYTES), g.pick([[], [filters]])
    w, w_scale = g.given(codes(g, shape, dtype)), g.given(scales(g, each, 0.01))
    w_zero = g.given(zero_points(g, each, dtype))
    if op.endswith("Integer"):
        sums = g.add(op, x, w, g.maybe(x_zero, x_zero), g.maybe(w_zero), **settings)
        g.add("Mul", g.add("Cast", sums, to=TensorProto.FLOAT), g.given(scales(g, [], 1e-4)))
        return
    y_scale = g.given(scales(g, [], 2 * float(g.values[x_scale]) * depth**0.5))
    y_zero = g.given(zero_points(g, [], g.dtype(x)))
    bias = g.maybe(np.int32(g.integers(-3000, 3000, filters)))
    y = g.add(op, x, x_scale, x_zero, w, w_scale, w_zero, y_scale, y_zero, B=bias, **settings)
    if g.chance(0.7):
        g.add("DequantizeLinear", y, y_scale, y_zero)


def convolve_bytes(g):
    x = quantised_operand(g, IMAGES)
    shape, settings = filter_bank(g, x[0])
    op = g.pick(["QLinearConv", "ConvInteger"])
    product(g, op, x, shape, shape[0], np.prod(shape[1:]), **settings)


def multiply_bytes(g):
    x = quantised_operand(g, range(2, 5))
    *batch, _, depth = g.shape(x[0])
    shape = [*g.pick([[], [], g.narrowed(batch)]), depth, *g.lengths(1)]
    product(g, g.pick(["QLinearMatMul", "MatMulInteger"]), x, shape, shape[-1], depth)


STEPS = [*[quantise, convolve_bytes, multiply_bytes] * 5, dequantise, multiply_by_quantised_weights]
