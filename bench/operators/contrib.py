"""The operators of `com.microsoft`, and those that ONNX has dropped."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from bench.operators.layers import FEATURES, GRID, TOKENS, conversions, linear_attention
from bench.operators.use import (
    BOOL,
    F32,
    I8,
    I32,
    I64,
    MICROSOFT,
    TEXT,
    U8,
    Drawn,
    Use,
    codes,
    fed,
    indices,
    scales,
    weight,
)

microsoft = partial(Use, domain=MICROSOFT)
# A requantised result may fall to either side of a tie.
on_bytes = partial(Use, domain=MICROSOFT, tolerance=0.01)
SYMMETRIC = (np.float32(0.001), np.int8(0))
PIXELS = (1, 56, 56, 64)


def _pointwise() -> Iterator[Use]:
    for shape in (TOKENS, (1, 128, 3072)):
        x, bias = fed(shape), weight(shape[-1])
        yield from (microsoft(op, x) for op in ("Gelu", "QuickGelu"))
        yield from (microsoft(op, x, bias) for op in ("BiasGelu", "FastGelu"))
        yield microsoft("GatedAdd", x, x, fed((1, 128, 1)))
        yield microsoft("GatedRMSNorm", x, weight(128), x)
        yield microsoft("SkipLayerNormalization", x, x, bias, bias, bias)
        yield microsoft("SkipSimplifiedLayerNormalization", x, x, bias)
        yield microsoft("LinearAttentionGate", x, bias, bias, x, outputs=2)
        yield microsoft("ExpandDims", x, np.int32(0))
        for op in ("Affine", "ScaledTanh", "ParametricSoftplus"):
            yield Use(op, x, alpha=0.5, beta=2.0, opset=9)
        yield Use("Scale", x, scale=0.5, opset=9)


def _forerunners() -> Iterator[Use]:
    yield microsoft("GatherND", fed((256, 256)), indices((50000, 2), 256))
    yield microsoft("Trilu", fed((512, 512)))
    yield microsoft("Range", np.int32(0), Drawn((), I32, 100000, 100000))
    yield microsoft("Pad", fed(FEATURES), [0, 0, 1, 1] * 2)
    yield microsoft("Unique", Drawn((100000,), F32, 0, 1000, then=np.floor), outputs=3)
    yield microsoft("GridSample", fed(FEATURES), Drawn((1, 56, 56, 2), F32, -1, 1))
    yield from conversions(MICROSOFT)
    for shape in ((5000, 3, 3), (8, 64, 64)):
        yield microsoft(
            "Inverse", Drawn(shape, then=lambda x: x + 50 * np.eye(len(x.T), dtype=F32))
        )
    square = Drawn((128, 128), then=lambda x: x + 50 * np.eye(128, dtype=F32))
    yield microsoft("Solve", square, fed((128, 16)))
    for dtype in (F32, "float64"):
        yield microsoft(
            "CDist", fed((200, 64), dtype), weight(1000, 64, dtype=dtype), metric="euclidean"
        )
    yield microsoft("MurmurHash3", fed((100000,), I32))
    yield microsoft("MurmurHash3", fed((20000,), TEXT))
    lines = Drawn((500, 20), TEXT, 0, 1000, then=lambda x: np.array([" ".join(r) for r in x], TEXT))
    tokens: dict[str, Any] = {"mark": 0, "mincharnum": 1, "pad_value": "#"}
    yield microsoft("Tokenizer", lines, tokenexp="[a-z0-9]+", note="pattern", **tokens)
    yield microsoft("Tokenizer", lines, separators=[" "], note="separators", **tokens)


def _attention(length: int) -> Iterator[Use]:
    x, bias = fed((1, length, 768)), weight(2304)
    yield microsoft("Attention", x, weight(768, 2304, size=0.02), bias, num_heads=12)
    yield microsoft("MultiHeadAttention", x, fed(TOKENS), fed(TOKENS), num_heads=12)
    new, past, angles = fed((1, length, 256)), fed((1, 4, 512, 64)), weight(1024, 32)
    ends = Drawn((1,), I32, 511 + length, 511 + length), np.int32(512 + length)
    heads: dict[str, Any] = {"num_heads": 12, "kv_num_heads": 4, "outputs": 3}
    yield microsoft("GroupQueryAttention", x, new, new, past, past, *ends, **heads)
    yield microsoft("RotaryEmbedding", x, indices((1, length), 1024), angles, angles)
    positions = indices((3, 1, length), 1024)
    sections: dict[str, Any] = {"mrope_section": [16, 8, 8], "num_heads": 12}
    yield microsoft("MRotaryEmbedding", x, positions, angles, angles, **sections)
    yield linear_attention(length, MICROSOFT)
    state = weight(2048, 1, 4), weight(2048), fed((1, 2048, 3))
    yield microsoft("CausalConvWithState", fed((1, 2048, length)), *state, outputs=2)
    bytes_in = fed(x.shape, U8), codes(768, 2304), bias, np.float32(0.01), SYMMETRIC[0]
    yield microsoft("QAttention", *bytes_in, None, GRID[1], num_heads=12)


def _sparse_attention() -> Use:
    """Each block of 64 tokens sees itself and the one before."""
    new, cache = fed((1, 256, 256)), fed((1, 4, 256, 64))
    blocks = np.array([[0, 1, 3, 5, 7]], np.int32), np.array([[0, 0, 1, 1, 2, 2, 3]], np.int32)
    inputs = new, new, new, cache, cache, *blocks, np.int32(256), np.array([256], np.int32)
    sizes: dict[str, Any] = {"num_heads": 4, "kv_num_heads": 4, "sparse_block_size": 64}
    return microsoft("SparseAttention", *inputs, outputs=3, **sizes)


def _products(rows: int) -> Iterator[Use]:
    x, w, bias = fed((rows, 768)), codes(768, 768), weight(768)
    yield microsoft("FusedGemm", x, weight(768, 768), bias, activation="Relu")
    for op in ("FusedMatMul", "TransposeMatMul"):
        yield microsoft(op, fed((12, rows, 64)), fed((12, 128, 64)), transB=1, alpha=0.125)
    yield on_bytes("DynamicQuantizeMatMul", x, w, scales(768), None, bias)
    yield microsoft("MatMulIntegerToFloat", fed(x.shape, U8), w, GRID[0], scales(768), GRID[1])
    yield on_bytes("QGemm", fed(x.shape, U8), *GRID, w, *SYMMETRIC, None, *GRID)
    blocks: dict[str, Any] = {"K": 768, "N": 768, "block_size": 32}
    yield microsoft("MatMulNBits", x, codes(768, 24, 16, dtype=U8), scales(768, 24), **blocks)
    packed = codes(768 * 384, dtype=U8), scales(768 * 24)
    yield microsoft("MatMulBnb4", x, *packed, quant_type=1, **blocks)
    routed = fed((rows, 256)), fed((rows, 8))
    experts: dict[str, Any] = {"k": 2, "activation_type": "swiglu", "swiglu_fusion": 1}
    yield microsoft("MoE", *routed, weight(8, 1024, 256), None, weight(8, 256, 512), **experts)
    first = codes(8, 1024, 128, dtype=U8), scales(8, 1024), None
    yield microsoft(
        "QMoE", *routed, *first, codes(8, 256, 256, dtype=U8), scales(8, 256), **experts
    )
    ids, tables = indices((1, rows), 8000, I32), [(8000, 384), (512, 384), (2, 384), (384,), (384,)]
    segments = indices((1, rows), 2, I32)
    floats = (weight(*shape) for shape in tables)
    yield microsoft("EmbedLayerNormalization", ids, segments, *floats, outputs=2)
    narrow = *(codes(*shape, dtype=U8) for shape in tables), None, *[GRID[0]] * 5, *[GRID[1]] * 5
    yield microsoft("QEmbedLayerNormalization", ids, segments, *narrow, outputs=2)
    table = codes(8000, 384, dtype=U8), replace(ids, dtype=I64), scales(8000, 24)
    yield microsoft("GatherBlockQuantized", *table, block_size=32)


def _bytes() -> Iterator[Use]:
    for dtype in (U8, I8):
        grid = np.float32(0.05), np.array(9, dtype)
        x, last = (fed(FEATURES, dtype), *grid), (fed(PIXELS, dtype), *grid)
        yield from (on_bytes(op, *x, *x, *grid) for op in ("QLinearAdd", "QLinearMul"))
        yield from (on_bytes(op, *x, *grid) for op in ("QLinearSigmoid", "QLinearLeakyRelu"))
        yield on_bytes("QLinearWhere", fed(FEATURES, BOOL), *x, *x, *grid, note=dtype)
        yield on_bytes("QLinearConcat", *grid, *x, x[0], np.float32(0.03), grid[1], axis=1)
        chances = np.float32(1 / 256), np.array(np.iinfo(dtype).min, dtype)
        yield _with_opset(on_bytes("QLinearSoftmax", *x, *chances))
        window: dict[str, Any] = {"kernel_shape": [3, 3], "strides": [2, 2]}
        yield microsoft("NhwcMaxPool", last[0], **window)
        for operand, channels_last in ((x, 0), (last, 1)):
            pool = partial(Use, domain=MICROSOFT, channels_last=channels_last, tolerance=0.02)
            yield pool("QLinearAveragePool", *operand, *grid, **window)
            yield pool("QLinearGlobalAveragePool", *operand, *grid)
    pixels, w = fed(PIXELS, U8), codes(64, 64, 3, 3)
    yield on_bytes("QLinearConv", pixels, *GRID, w, *SYMMETRIC, *GRID, channels_last=1)
    for batch, width in ((1, 256), (16, 128)):
        w, grids = (
            codes(1, width, 4 * width),
            (np.array([0.001], np.float32), np.array([0], np.int8)),
        )
        inputs = fed((100, batch, width)), w, w, *[None] * 5, *grids, *grids
        yield microsoft("DynamicQuantizeLSTM", *inputs, hidden_size=width, tolerance=0.05)


def _with_opset(use: Use) -> Use:
    """QLinearSoftmax has an attribute of that name."""
    use.attributes["opset"] = 13
    return use


def uses() -> Iterator[Use]:
    yield from (*_pointwise(), *_forerunners(), *_bytes(), _sparse_attention())
    yield microsoft("FusedConv", fed(FEATURES), weight(64, 64, 3, 3), activation="Relu")
    for rows in (1, 128):
        yield from (*_attention(rows), *_products(rows))
