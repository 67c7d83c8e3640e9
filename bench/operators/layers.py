"""Convolutions, products, attention, recurrences and quantisation."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from bench.operators.use import (
    F16,
    F32,
    F64,
    I8,
    I32,
    I64,
    U8,
    Drawn,
    Use,
    codes,
    fed,
    indices,
    scales,
    weight,
)

TOKENS, FEATURES, HEADS = (1, 128, 768), (1, 64, 56, 56), (1, 12, 128, 64)
GRID = (np.float32(0.05), np.uint8(128))
"""A scale and a zero point."""


def _convolutions() -> Iterator[Use]:
    for shape, filters, kernel, group, stride in [
        (FEATURES, 64, (3, 3), 1, 1),
        ((1, 3, 224, 224), 32, (3, 3), 1, 2),
        ((1, 256, 14, 14), 1024, (1, 1), 1, 1),
        ((1, 144, 56, 56), 144, (3, 3), 144, 1),
        ((1, 96, 56, 56), 96, (7, 7), 96, 1),
        ((1, 192, 400), 192, (5,), 1, 1),
        ((1, 256, 500), 256, (15,), 256, 1),
        ((1, 512, 250), 512, (31,), 512, 1),
        ((1, 1, 48000), 1, (63,), 1, 1),
        ((1, 1, 16000), 512, (10,), 1, 5),
        ((1, 3, 256, 256), 3, (11, 11), 3, 1),
    ]:
        w, pads = weight(filters, shape[1] // group, *kernel), [k // 2 for k in kernel] * 2
        yield Use("Conv", fed(shape), w, group=group, pads=pads, strides=[stride] * len(kernel))
    for shape, filters, kernel, group, stride in [
        (FEATURES, 32, (4, 4), 1, 2),
        (FEATURES, 64, (4, 4), 64, 2),
        ((1, 21, 32, 32), 21, (16, 16), 21, 8),
        ((1, 256, 200), 128, (16,), 1, 8),
        ((1, 512, 400), 512, (3,), 512, 2),
        ((1, 48, 4000), 48, (12,), 48, 2),
        ((1, 1026, 100), 1, (1024,), 1, 256),
    ]:
        w, strides = weight(shape[1], filters // group, *kernel), [stride] * len(kernel)
        yield Use("ConvTranspose", fed(shape), w, group=group, strides=strides)
    for length in (1, 256):
        x, w, past = fed((1, 2048, length)), weight(2048, 1, 4), fed((1, 2048, 3))
        yield Use("CausalConvWithState", x, w, weight(2048), past, activation="silu", outputs=2)


def _products() -> Iterator[Use]:
    for rows in (1, 128):
        yield Use("MatMul", fed((rows, 768)), weight(768, 768))
        yield Use("Gemm", fed((rows, 768)), weight(1000, 768), weight(1000), transB=1)
    yield Use("MatMul", fed(HEADS), fed((1, 12, 64, 128)))
    yield Use("MatMul", fed((5000, 4, 4)), fed((5000, 4, 1)))
    yield Use("MatMul", fed((100000, 3)), weight(3, 3))
    for dtype in (F16, F64, I32, I64):
        yield Use("MatMul", fed((128, 256), dtype), fed((256, 256), dtype), tolerance=2e-3)
    yield Use("Gemm", fed((1000, 100), F64), weight(10, 100, dtype=F64), transB=1)
    products: list[tuple[Any, ...]] = [
        ("bhqd,bhkd->bhqk", HEADS, HEADS),
        ("bqc,bchw->bqhw", (1, 100, 256), (1, 256, 56, 56)),
        ("i,j->ij", (2048,), (64,)),
        ("bnd,bnd->bn", TOKENS, TOKENS),
        ("bchw->bhwc", FEATURES),
    ]
    for equation, *shapes in products:
        yield Use("Einsum", *map(fed, shapes), equation=equation, note=equation)
    yield Use("GroupedMatMul", fed((128, 256)), weight(8, 256, 512), indices((128, 2), 8))
    for shape in ((5000, 3, 3), (8, 64, 64)):
        yield Use("Det", Drawn(shape, F32, -0.5, 0.5))


def _sequences() -> Iterator[Use]:
    for op, gates in (("LSTM", 4), ("GRU", 3), ("RNN", 1)):
        for batch, width in ((1, 256), (16, 128)):
            w = weight(1, gates * width, width, size=0.05)
            yield Use(op, fed((100, batch, width)), w, w, hidden_size=width)
    yield Use("Attention", *[fed(HEADS)] * 3, is_causal=1)
    yield Use("Attention", fed((1, 32, 1, 64)), *[fed((1, 8, 1024, 64))] * 2)
    yield Use("FlexAttention", *[fed(HEADS)] * 3, domain="ai.onnx.preview")
    for length in (1, 128):
        angles = weight(2048, 32)
        positions = indices((1, length), 2048)
        yield Use("RotaryEmbedding", fed((1, 32, length, 64)), angles, angles, positions)
        yield linear_attention(length)


def linear_attention(length: int, domain: str = "") -> Use:
    x, rate = Drawn((1, length, 1024), F32, -0.1, 0.1), Drawn((1, length, 8), F32, 0, 1)
    inputs = x, x, x, fed((1, 8, 128, 128)), Drawn(rate.shape, F32, -1, 0), rate
    heads: dict[str, Any] = {"q_num_heads": 8, "kv_num_heads": 8}
    return Use("LinearAttention", *inputs, outputs=2, domain=domain, **heads)


def conversions(domain: str = "") -> Iterator[Use]:
    for dtype in (U8, I8, "uint16"):
        grid = np.float32(0.05), np.array(9, dtype)
        yield Use("QuantizeLinear", fed(FEATURES), *grid, note=dtype, domain=domain, tolerance=0.02)
        yield Use("DequantizeLinear", fed(FEATURES, dtype), *grid, domain=domain)
    for axis in (1, 2):
        each = scales(TOKENS[axis]), np.zeros(TOKENS[axis], I8)
        yield Use("QuantizeLinear", fed(TOKENS), *each, axis=axis, domain=domain, tolerance=0.02)
        yield Use("DequantizeLinear", fed(TOKENS, I8), *each, axis=axis, domain=domain)


def _quantised() -> Iterator[Use]:
    yield from conversions()
    yield Use("DequantizeLinear", fed((768, 768), I8), scales(768, 24), block_size=32)
    yield Use("DequantizeLinear", fed(TOKENS, I32), np.float32(0.05))
    for shape in (TOKENS, FEATURES):
        yield Use("DynamicQuantizeLinear", fed(shape), outputs=3, tolerance=0.005)
    symmetric = np.float32(0.001), np.int8(0)
    for rows in (1, 128):
        x, w = fed((rows, 768), U8), codes(768, 768)
        yield Use("MatMulInteger", x, w, GRID[1])
        yield Use("QLinearMatMul", x, *GRID, w, *symmetric, *GRID, tolerance=0.005)
    for group in (1, 64):
        x, w = fed(FEATURES, U8), codes(64, 64 // group, 3, 3)
        window: dict[str, Any] = {"group": group, "pads": [1] * 4}
        yield Use("ConvInteger", x, w, GRID[1], **window)
        yield Use("QLinearConv", x, *GRID, w, *symmetric, *GRID, tolerance=0.005, **window)
    yield Use("Pack", Drawn((768, 768), U8, 0, 16), bits=4)
    yield Use("Unpack", fed((768, 384), U8), 768, bits=4)
    blocks = Drawn((768 * 24 * 18,), U8, 0, 60)
    yield Use("DequantizePacked", blocks, format="gguf:q4_0", shape=[768, 768])


def _optimisers() -> Iterator[Use]:
    x, squares = fed((768, 768)), Drawn((768, 768), F32, 0.1, 1)
    start = np.float32(0.1), 3, x, x
    training: dict[str, Any] = {"domain": "ai.onnx.preview.training", "norm_coefficient": 0.01}
    yield Use("Adagrad", *start, squares, outputs=2, **training)
    yield Use("Adam", *start, x, squares, outputs=3, **training)
    yield Use("Momentum", *start, x, outputs=2, alpha=0.9, beta=1.0, mode="standard", **training)


def uses() -> Iterator[Use]:
    yield from (*_convolutions(), *_products(), *_sequences(), *_quantised(), *_optimisers())
