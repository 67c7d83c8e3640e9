"""Random valid uses of ONNX Runtime's quantised operators, for the tests and the fuzzers' seeds.

Each function takes a NumPy generator, and gives a Use.
"""

from typing import NamedTuple

import ml_dtypes
import numpy as np

F32 = np.float32


class Use(NamedTuple):
    op: str
    inputs: list
    attributes: dict
    outputs: int = 1


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def maybe(rng, value):
    return pick(rng, value, None)


def reals(rng, *shape, dtype=F32):
    return rng.standard_normal(shape).astype(dtype)


def codes(rng, dtype, *shape):
    limits = ml_dtypes.iinfo(dtype)
    return rng.integers(limits.min, limits.max + 1, shape).astype(dtype)


def scales(rng, *shape, about=0.02, dtype=F32):
    return np.asarray(about * rng.uniform(0.5, 1.5, shape), dtype)


def zero_points(rng, dtype, *shape):
    return np.asarray(rng.integers(-9, 10, shape) + 128 * (dtype == np.uint8), dtype)


def byte_type(rng):
    return pick(rng, np.uint8, np.int8)


def grid(rng, dtype, about=0.02, optional=False):
    """A scale and a zero point."""
    zero = zero_points(rng, dtype)
    return [scales(rng, about=about), maybe(rng, zero) if optional else zero]


def operand(rng, dtype, *shape, optional=False):
    return [codes(rng, dtype, *shape), *grid(rng, dtype, optional=optional)]


def weight(rng, dtype, shape, lines):
    """It lies within 64 of 0, where ONNX Runtime's products never saturate."""
    data = rng.integers(0 if dtype == np.uint8 else -64, 65, shape).astype(dtype)
    zero = rng.integers(28, 37, lines) if dtype == np.uint8 else rng.integers(-4, 5, lines)
    return [data, scales(rng, *lines), np.asarray(zero, dtype)]


def conversion(rng):
    dtype = pick(rng, np.uint8, np.int8, np.uint16, np.int16)
    axis = pick(rng, None, 0, 1, -1)
    lines = () if axis is None else ((2, 3, 4)[axis],)
    rest = [scales(rng, *lines), zero_points(rng, dtype, *lines)]
    attributes = {} if axis is None else {"axis": axis}
    if rng.integers(2):
        return Use("QuantizeLinear", [reals(rng, 2, 3, 4), *rest], attributes)
    return Use("DequantizeLinear", [codes(rng, dtype, 2, 3, 4), *rest], attributes)


def activation(rng):
    dtype = byte_type(rng)
    x = operand(rng, dtype, 3, 37, optional=True)
    if rng.integers(2):
        return Use("QLinearSigmoid", [*x, *grid(rng, dtype, 1 / 128, optional=True)], {})
    attributes = pick(rng, {}, {"alpha": 0.3})
    return Use("QLinearLeakyRelu", [*x, *grid(rng, dtype, optional=True)], attributes)


def arithmetic(rng):
    dtype = byte_type(rng)
    a, b = (pick(rng, (2, 3, 9), (3, 1), (9,), ()) for _ in range(2))
    inputs = operand(rng, dtype, *a) + operand(rng, dtype, *b) + grid(rng, dtype, 0.04)
    return Use(pick(rng, "QLinearAdd", "QLinearMul"), inputs, {})


def where(rng):
    dtype = byte_type(rng)
    x, y = operand(rng, dtype, 4, 5), operand(rng, dtype, *pick(rng, (4, 5), (5,), (2, 1, 1)))
    return Use("QLinearWhere", [reals(rng, 4, 5) > 0, *x, *y, *grid(rng, dtype)], {})


def concat(rng):
    dtype, axis = byte_type(rng), pick(rng, 0, 1, -1)
    inputs = grid(rng, dtype)
    for _ in range(rng.integers(1, 5)):
        shape = [2, 3, 4]
        shape[axis] = rng.integers(1, 4)
        inputs += operand(rng, dtype, *shape)
    return Use("QLinearConcat", inputs, {"axis": axis})


def softmax(rng):
    dtype = byte_type(rng)
    output = [F32(1 / 256), dtype(np.iinfo(dtype).min)]
    attributes = {"opset": pick(rng, 11, 13), **pick(rng, {}, {"axis": 1}, {"axis": -3})}
    return Use("QLinearSoftmax", operand(rng, dtype, 2, 3, 5) + output, attributes)


def window(rng, rank):
    attributes = {"kernel_shape": rng.integers(2, 4, rank).tolist()}
    attributes |= pick(rng, {}, {"strides": rng.integers(1, 3, rank).tolist()})
    pads = {"pads": rng.integers(0, 2, 2 * rank).tolist()}
    return attributes | pick(rng, {}, pads, pads, {"auto_pad": "SAME_UPPER"})


def image_shape(rank, channels_last):
    spatial = (7, 6, 5)[:rank]
    return (2, *spatial, 4) if channels_last else (2, 4, *spatial)


def average_pool(rng):
    dtype, rank, last = byte_type(rng), pick(rng, 1, 2, 3), pick(rng, 0, 1)
    inputs = operand(rng, dtype, *image_shape(rank, last)) + grid(rng, dtype, 0.01)
    if rng.integers(3) == 0:
        return Use("QLinearGlobalAveragePool", inputs, {"channels_last": last})
    attributes = window(rng, rank) | {"ceil_mode": pick(rng, 0, 1)}
    attributes["count_include_pad"] = pick(rng, 0, 1)
    return Use("QLinearAveragePool", inputs, attributes | {"channels_last": last})


def max_pool(rng):
    rank = pick(rng, 1, 2, 3)
    attributes = window(rng, rank)
    if "auto_pad" not in attributes:
        attributes |= pick(rng, {}, {"ceil_mode": 1}, {"dilations": [2] * rank})
    return Use("NhwcMaxPool", [codes(rng, byte_type(rng), *image_shape(rank, True))], attributes)


def conv(rng):
    dtype, rank, last = byte_type(rng), pick(rng, 1, 2, 3), pick(rng, 0, 1, 1)
    attributes = window(rng, rank) | {"channels_last": last, "group": pick(rng, 1, 2, 4)}
    shape = (4, 4 // attributes["group"], *attributes["kernel_shape"])
    w = weight(rng, np.int8, shape, pick(rng, (), (4,)))
    w[2] = np.zeros_like(w[2])
    if rng.integers(2):
        del attributes["kernel_shape"]
    inputs = operand(rng, dtype, *image_shape(rank, last)) + w + grid(rng, dtype, 0.1)
    return Use(
        "QLinearConv", [*inputs, maybe(rng, codes(rng, np.int8, 4).astype("i4"))], attributes
    )


def gemm(rng):
    dtype = byte_type(rng)
    attributes = {
        "transA": pick(rng, 0, 1),
        "transB": pick(rng, 0, 1),
        "alpha": pick(rng, 1.0, 0.7),
    }
    a = operand(rng, dtype, *((19, 3) if attributes["transA"] else (3, 19)))
    shape = (5, 19) if attributes["transB"] else (19, 5)
    b = weight(rng, pick(rng, dtype, np.int8), shape, pick(rng, (), (5,)))
    bias = rng.integers(-999, 999, pick(rng, (5,), (3, 1), (3, 5), (1,))).astype("i4")
    return Use(
        "QGemm", [*a, *b, maybe(rng, bias), *pick(rng, [], grid(rng, dtype, 0.1))], attributes
    )


def product_to_float(rng):
    shape = pick(rng, (3, 19), (2, 3, 19), (1, 19))
    b, b_scale, b_zero = weight(rng, byte_type(rng), (19, 5), pick(rng, (), (1,), (5,)))
    b_zero, bias = maybe(rng, b_zero), maybe(rng, reals(rng, 5))
    if rng.integers(2):
        return Use("DynamicQuantizeMatMul", [reals(rng, *shape), b, b_scale, b_zero, bias], {})
    a, a_scale, a_zero = operand(rng, pick(rng, np.uint8, b.dtype.type), *shape, optional=True)
    return Use("MatMulIntegerToFloat", [a, b, a_scale, b_scale, a_zero, b_zero, bias], {})


def lstm(rng):
    direction = pick(rng, "forward", "reverse", "bidirectional")
    ways, dtype, hidden = 1 + (direction == "bidirectional"), byte_type(rng), 3
    lines = pick(rng, (ways,), (ways, 4 * hidden))
    w, r = (weight(rng, dtype, (ways, depth, 4 * hidden), lines) for depth in (5, hidden))
    for x in (w, r):
        x[1] /= 2
        x[2][...] = 32 * (dtype == np.uint8)
    optional = [
        reals(rng, ways, 8 * hidden),
        np.array([4, 2], "i4"),
        reals(rng, ways, 2, hidden),
        reals(rng, ways, 2, hidden),
        reals(rng, ways, 3 * hidden),
    ]
    inputs = [reals(rng, 4, 2, 5), w[0], r[0], *(maybe(rng, x) for x in optional), *w[1:], *r[1:]]
    attributes = {"direction": direction, "hidden_size": hidden}
    attributes |= pick(rng, {}, {"activations": ["Sigmoid", "Softsign", "Tanh"] * ways})
    return Use("DynamicQuantizeLSTM", inputs, attributes, 3)


def embedding(rng):
    shapes = [(11, 8), (9, 8), (2, 8), (8,), (8,)]
    tables = [operand(rng, np.uint8, *shape) for shape in shapes]
    ids, segments = (rng.integers(0, count, (2, 5)).astype("i4") for count in (11, 2))
    if rng.integers(2):
        segments, tables[2] = None, [None] * 3
    mask = maybe(rng, (np.arange(5) < [[3], [5]]).astype("i4"))
    data, table_scales, zeros = zip(*tables, strict=True)
    inputs = [ids, segments, *data, mask, *table_scales, *zeros]
    return Use("QEmbedLayerNormalization", inputs, pick(rng, {}, {"epsilon": 0.1}), 2)


def attention(rng):
    x, x_scale, x_zero = operand(rng, np.uint8, 2, 3, 8)
    w, w_scale, w_zero = weight(rng, byte_type(rng), (8, 24), pick(rng, (), (24,)))
    past = maybe(rng, reals(rng, 2, 2, 2, 4, 4))
    keys = 3 if past is None else 7
    mask = pick(rng, None, np.int32([2, keys]), np.int32(np.arange(keys) < [[2], [keys]]))
    inputs = [x, w, reals(rng, 24), x_scale / 4, w_scale, mask, x_zero, maybe(rng, w_zero), past]
    attributes = {"num_heads": 2, "unidirectional": pick(rng, 0, 1)}
    attributes |= pick(rng, {}, {"scale": 0.3}, {"mask_filter_value": -2.0})
    return Use("QAttention", inputs, attributes, 1 if past is None else 2)


def experts(rng):
    bits, block = pick(rng, 2, 4, 8), pick(rng, 0, 16)
    # ONNX Runtime rounds the activations of 8-bit blocks.
    block *= bits != 8
    has_zeros = rng.integers(2)

    def layer(outputs, inputs):
        lines = (3, outputs, inputs // block) if block else (3, outputs)
        zeros = codes(rng, np.uint8, *lines[:-1], -(-lines[-1] * bits // 8)) if has_zeros else None
        packed = codes(rng, np.uint8, 3, outputs, inputs * bits // 8)
        bias = maybe(rng, reals(rng, 3, outputs))
        return [packed, scales(rng, *lines, about=0.3 / 2**bits), bias], zeros

    (first, first_zeros), (second, second_zeros) = layer(96, 32), layer(32, 48)
    inputs = [reals(rng, *pick(rng, (4,), (2, 2)), 32), reals(rng, 4, 3), *first, *second]
    inputs += [None] * 3 + [first_zeros, second_zeros, None, maybe(rng, scales(rng, 4, 3, about=1))]
    attributes = {"activation_type": "swiglu", "swiglu_fusion": 1, "expert_weight_bits": bits}
    attributes |= {"k": pick(rng, 1, 2), "normalize_routing_weights": pick(rng, 0, 1)}
    attributes |= pick(
        rng, {}, {"activation_alpha": 1.7, "activation_beta": 1.0, "swiglu_limit": 1.0}
    )
    return Use("QMoE", inputs, attributes | ({"block_size": block} if block else {}))


def n_bits(rng, rows=None, depth=None, columns=None, dtype=None):
    bits, block = pick(rng, 2, 4, 4, 8), pick(rng, 16, 32, 64)
    depth = depth or pick(rng, block, 3 * block, 2 * block + 5, 7)
    columns, blocks = columns or pick(rng, 1, 8, 19), -(-depth // block)
    dtype = dtype or pick(rng, F32, F32, np.float16)
    zeros = pick(rng, None, codes(rng, np.uint8, columns, -(-blocks * bits // 8)))
    groups = None
    # ONNX Runtime has these two only for 4 bits, and with g_idx it ignores packed zero points.
    if bits == 4 and rng.integers(2):
        zeros = maybe(rng, scales(rng, columns, blocks, about=8, dtype=dtype))
        groups = maybe(rng, rng.integers(0, blocks, depth).astype("i4"))
    inputs = [
        reals(rng, *(rows or pick(rng, (1,), (2,), (1, 3), (2, 7))), depth, dtype=dtype),
        codes(rng, np.uint8, columns, blocks, block * bits // 8),
        scales(rng, columns, blocks, about=0.2 / 2**bits, dtype=dtype),
        zeros,
        groups,
        maybe(rng, reals(rng, columns, dtype=dtype)),
    ]
    return Use("MatMulNBits", inputs, {"K": depth, "N": columns, "bits": bits, "block_size": block})


def bnb4(rng):
    depth, columns, block = pick(rng, 7, 32, 45), pick(rng, 1, 19), pick(rng, 16, 64)
    inputs = [
        reals(rng, *pick(rng, (1,), (2, 5)), depth),
        codes(rng, np.uint8, -(-depth * columns // 2)),
        scales(rng, -(-depth * columns // block), about=1),
    ]
    attributes = {"K": depth, "N": columns, "block_size": block, "quant_type": pick(rng, 0, 1)}
    return Use("MatMulBnb4", inputs, attributes)


def block_gather(rng):
    dtype = pick(rng, np.uint8, np.uint8, ml_dtypes.int4, ml_dtypes.uint4, ml_dtypes.float8_e4m3fn)
    shape = list(pick(rng, (5, 48), (18, 2, 24)))
    packed = dtype == np.uint8
    gather_axis = 0 if packed else pick(rng, 0, 1, -1)
    block_axis = len(shape) - 1 if packed else pick(rng, 0, 1, -1)
    attributes = {"gather_axis": gather_axis, "quantize_axis": block_axis, "block_size": 16}
    length, blocks = shape[gather_axis], shape.copy()
    blocks[block_axis] = -(-shape[block_axis] // 16)
    scale = scales(rng, *blocks, dtype=pick(rng, F32, np.float16))
    if packed:
        bits = attributes["bits"] = pick(rng, 2, 4, 8)
        shape[-1], blocks[-1] = shape[-1] * bits // 8, -(-blocks[-1] * bits // 8)
    if dtype == ml_dtypes.float8_e4m3fn:
        data, zeros = reals(rng, *shape, dtype=dtype), None
    else:
        data, zeros = codes(rng, dtype, *shape), maybe(rng, codes(rng, dtype, *blocks))
    indices = rng.integers(-length, length, pick(rng, (), (4,), (2, 3)))
    inputs = [data, np.asarray(indices, pick(rng, "i4", "i8")), scale, zeros]
    return Use("GatherBlockQuantized", inputs, attributes)


# Their outputs are quantised, so a tie may round either way.
REQUANTISING = [activation, arithmetic, where, concat, softmax, average_pool]
EXACT = [conversion, max_pool, conv]
PRODUCTS = [gemm, product_to_float, embedding, attention, experts, n_bits, bnb4, block_gather]
EVERY_KIND = [*REQUANTISING, *EXACT, *PRODUCTS, lstm]
