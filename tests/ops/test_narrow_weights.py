"""Weights of 2 to 16 bits are multiplied as they are stored."""

import ml_dtypes
import numpy as np
import pytest
from bytekit import Graph, integers, scales
from machine import FEATURES, HAS_ONEDNN
from modelkit import Tarn, element_type, random, save
from nodekit import EVERY_DOT, Setting, assert_same, session

import tarn as library

F32 = np.float32
MICROSOFT = {"domain": "com.microsoft"}
CODES = [np.int8, np.uint8, ml_dtypes.int4, ml_dtypes.uint4]


def codes(rng, dtype, shape):
    limits = ml_dtypes.iinfo(dtype)
    return np.asarray(rng.integers(limits.min, limits.max + 1, shape)).astype(dtype)


def unpacked(packed, bits):
    return (packed[..., None] >> np.arange(0, 8, bits) & 2**bits - 1).reshape(len(packed), -1)


def rounded_in_groups(a, size):
    padded = np.pad(a, [(0, 0), (0, -a.shape[1] % size)]).reshape(len(a), -1, size)
    scale = np.maximum(np.abs(padded).max(-1, keepdims=True) / F32(127), F32(2**-126))
    return (np.rint(padded / scale) * scale.astype(float)).reshape(len(a), -1)[:, : a.shape[1]]


@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize("rows", [1, 3, 9, 200])
@pytest.mark.parametrize("level", [0, 4])
def test_rows_are_rounded_only_at_accuracy_level_4(bits, rows, level):
    rng = np.random.default_rng([bits, rows])
    for size, depth, columns, extreme in (16, 75, 70, 0), (32, 96, 21, 1), (128, 300, 64, 0):
        blocks, g = -(-depth // size), Graph()
        a, packed = (
            random(rows, depth),
            integers(rng, np.uint8, (columns, blocks, size * bits // 8)),
        )
        if extreme:
            a, packed = np.sign(a + 2) * rng.choice(F32([-3, 3]), (rows, 1)), packed | 255
        a[:, size : 2 * size] *= rng.integers(2)
        scale, bias = scales(rng, (columns, blocks), 2**-bits), random(columns)
        zeros = [None, integers(rng, np.uint8, (columns, -(-blocks * bits // 8))), scale * 2**bits]
        given = zeros[rng.integers(3)]
        zero = 2 ** (bits - 1) if given is None else given
        if given is zeros[1]:
            zero = unpacked(given, bits)[:, :blocks]
        w = (
            unpacked(packed, bits).reshape(columns, blocks, size)
            - np.asarray(zero)[..., None] * 1.0
        )
        w = (w * scale[..., None]).reshape(columns, -1)[:, :depth]
        sizes = {"K": depth, "N": columns, "bits": bits, "block_size": size, **MICROSOFT}
        y = g("MatMulNBits", g.feed(a), packed, scale, given, accuracy_level=level, **sizes)
        residual = random(rows, columns, seed=1)
        case = g.giving(g("LeakyRelu", g("Add", g("Add", y, bias), g.feed(residual)), alpha=0.5))
        y = (rounded_in_groups(a, min(size, 32)) if level else a) @ w.T + bias + residual
        case.gives(F32(np.maximum(y, y / 2)), tolerance=1e-4, on=EVERY_DOT)


@pytest.mark.parametrize("odd", [np.nan, np.inf])
def test_a_rounded_row_that_is_not_finite_shows_in_its_own_outputs(odd):
    g, a = Graph(), random(5, 64)
    a[1, 40] = odd
    sizes = {"K": 64, "N": 9, "block_size": 32, "accuracy_level": 4, **MICROSOFT}
    y = g("MatMulNBits", g.feed(a), np.full((9, 2, 16), 0x9A, "u1"), np.ones(18, F32), **sizes)
    for label, (got,) in g.giving(y).results(EVERY_DOT):
        assert np.isfinite(got).tolist() == [[row != 1] * 9 for row in range(5)], label


def dequantised(g, rng, dtype, shape, grain, depth_axis):
    """`grain` is "tensor", "line" for a scale in each line of depth, or the size of a block."""
    own, attributes = (), {}
    if grain == "line":
        own, attributes = (shape[1 - depth_axis],), {"axis": 1 - depth_axis}
    elif grain != "tensor":
        own = [-(-n // grain) if axis == depth_axis else n for axis, n in enumerate(shape)]
        attributes = {"axis": depth_axis, "block_size": grain}
    zero = codes(rng, dtype, own) if rng.integers(3) else None
    scale = scales(rng, own, 0.01)
    return g("DequantizeLinear", codes(rng, dtype, shape), scale, zero, **attributes)


@pytest.mark.parametrize("dtype", CODES)
@pytest.mark.parametrize("grain", ["tensor", "line", 16, 64, 24])
@pytest.mark.parametrize("turned", [0, 1])
def test_dequantize_before_a_product(tarn, dtype, grain, turned):
    g, rng = Graph(), np.random.default_rng([turned, CODES.index(dtype)])
    w = dequantised(g, rng, dtype, (37, 100) if turned else (100, 37), grain, turned)
    products = [
        g("Gemm", g.feed(random(rows, 100)), w, random(37), transB=turned) for rows in (1, 9)
    ]
    case = g.giving(*products)
    case.gives(*case.run(kernels="reference"), tolerance=1e-4, on=EVERY_DOT)
    in_blocks = [step["kernel"].startswith("native:blocks") for step in case.plan(tarn)]
    assert in_blocks == [grain != 24] * 2


@pytest.mark.parametrize("dtype", CODES[1:3])
@pytest.mark.parametrize(("grain", "axis"), [("tensor", 0), ("line", 0), ("line", 1), (16, 1)])
def test_dequantize_before_a_gather(tarn, dtype, grain, axis):
    g, rng = Graph(), np.random.default_rng(axis)
    table = dequantised(g, rng, dtype, (50, 40), grain, axis)
    case = g.giving(g("Gather", table, g.feed(rng.integers(-50, 50, (2, 7)))))
    case.gives(case.output(kernels="reference"), on=EVERY_DOT)
    assert case.plan(tarn)[-1]["kernel"].endswith("DequantizeLinear")
    case.feeds["x0"][0, 0] = 50
    with pytest.raises(library.Error, match="50"):
        session(case.model()).run(None, case.feeds)


HALVES = [np.float16, ml_dtypes.bfloat16]


def in_halves(g, dtype, op, x, *weights, **attributes):
    """The model takes and gives float32, and rounds only its input."""
    x = g("Cast", g.feed(x), to=element_type(dtype))
    return g("Cast", g(op, x, *(w.astype(dtype) for w in weights), **attributes), to=1)


@pytest.mark.parametrize("dtype", HALVES)
@pytest.mark.parametrize(
    ("op", "x_shape", "w_shape", "attributes"),
    [
        *(("MatMul", (rows, 70), (70, 150), {}) for rows in (1, 2, 3, 20)),
        ("Gemm", (7, 3500), (35, 3500), {"transB": 1, "alpha": 0.5}),
        ("Conv", (2, 130, 5, 5), (70, 130, 1, 1), {}),
        ("Conv", (1, 30, 9, 9), (70, 30, 3, 3), {"strides": [2, 2], "pads": [1] * 4}),
    ],
)
def test_16_bit_weights_are_summed_in_float32(tarn, dtype, op, x_shape, w_shape, attributes):
    g, wide = Graph(), Graph()
    arrays = [random(*x_shape), random(*w_shape, seed=1) / 8] + [random(w_shape[0])] * (
        op != "MatMul"
    )
    case = g.giving(in_halves(g, dtype, op, *arrays, **attributes))
    x, *weights = (a.astype(dtype).astype(F32) for a in arrays)
    expected = wide.giving(wide(op, wide.feed(x), *weights, **attributes)).output(
        kernels="reference"
    )
    case.gives(expected, tolerance=5e-5, on=EVERY_DOT)
    (product,) = (step for step in case.plan(tarn) if step["op"] == op)
    assert product["kernel"] in ("native:narrow_matmul", "native:conv:direct")


@pytest.mark.parametrize("dtype", HALVES)
def test_casts_of_every_16_bit_value_and_of_those_between(dtype):
    values = np.arange(2**16, dtype=np.uint16).view(dtype).astype(F32)
    with np.errstate(all="ignore"):
        between = F32((values[1:].astype(float) + values[:-1]) / 2)
        x = np.concatenate([values, between, np.nextafter(between, 0), F32([65520, 1e38, 1e-40])])
        expected = x.astype(dtype).astype(F32)
    g = Graph()
    y = g("Cast", g("Cast", g.feed(x), to=element_type(dtype)), to=1)
    g.giving(y).gives(expected, on=[Setting("reference"), *EVERY_DOT])


def test_gelu_with_16_bit_constants_is_one_step(tarn):
    g, half = Graph(), np.float16
    x = g("MatMul", g.feed(random(4, 8).astype(half)), random(8, 8).astype(half))
    gate = g("Add", g("Erf", g("Div", x, half(2**0.5))), half(1))
    case = g.giving(g("Mul", g("Mul", x, gate), half(0.5)))
    assert [step["op"] for step in case.plan(tarn)] == ["Cast", "MatMul+Gelu", "Cast"]
    case.gives(case.output(kernels="reference"), tolerance=4e-3, on=EVERY_DOT)


def large_layer(g, rng, form, x):
    """Of 512 by 512 weights."""
    side = (512, 512)
    if form == "float16":
        return g("MatMul", x, (random(*side) / 23).astype(np.float16))
    w = integers(rng, np.int8, side)
    if form == "dynamic":
        return g("DynamicQuantizeMatMul", x, w, F32(0.001), **MICROSOFT)
    w = g("DequantizeLinear", w, F32(0.001))
    return g("MatMul", g.rounded(x, 0.02, np.uint8(128)) if form == "qdq" else x, w)


@pytest.mark.skipif(Tarn.is_sanitized(), reason="every tensor has its own allocation")
@pytest.mark.parametrize("form", ["float16", "qdq", "dynamic", "weights_only"])
def test_a_session_takes_little_more_than_its_file(tmp_path, form):
    g, rng = Graph(), np.random.default_rng(0)
    x = g.feed(random(20, 512).astype(np.float16 if form == "float16" else F32))
    for _ in range(40):
        x = large_layer(g, rng, form, x)
    path = save(g.giving(x).model(), tmp_path / "deep.onnx")
    options = library.SessionOptions(intra_op_num_threads=1)
    options.memory_limit = int(1.25 * path.stat().st_size)
    opened = library.InferenceSession(path, options)
    for rows in 20, 1:
        assert opened.run(None, {"x0": g.feeds["x0"][:rows]})[0].shape == (rows, 512)


def test_bfloat16_math_is_off_by_default_and_says_when_it_cannot_apply(tarn):
    g, x, w = Graph(), random(64, 256), random(256, 128, seed=1)
    model, exact = g.giving(g("MatMul", g.feed(x), w)).model(), F32(x.astype(float) @ w)
    assert_same(session(model).run(None, g.feeds), [exact], 1e-4)
    assert np.abs(tarn.evaluate(model, g.feeds, "--bfloat16-math").popitem()[1] - exact).max() < 0.3
    said = tarn("inspect", "evaluated.onnx", "--bfloat16-math", "--plan", "--input", "feed_0.npy")
    applies = "amx-bf16" in FEATURES and HAS_ONEDNN
    assert ("onednn:" in said.stdout, "float32 is used" in said.stderr) == (applies, not applies)
