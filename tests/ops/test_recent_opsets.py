"""What opsets 25 to 29 added, beyond ONNX's own cases; and that older opsets do not gain it."""

import math

import ml_dtypes
import numpy as np
import onnx
import pytest
from modelkit import make_model, node, parse, port
from nodekit import AUTO, THREADED, Model, Node, session
from onnx import TensorProto, helper

import tarn

FLOAT6 = [ml_dtypes.float6_e2m3fn, ml_dtypes.float6_e3m2fn]


def normal(generator, *shape, dtype=np.float32):
    return generator.standard_normal(shape).astype(dtype)


@pytest.mark.parametrize("seed", range(24))
def test_attention_windows(seed):
    g = np.random.default_rng(seed)
    queries, keys = int(g.choice([1, 2, 7, 45])), int(g.integers(1, 100))
    inputs = [normal(g, 2, 2, queries, 8), normal(g, 2, 1, keys, 8), normal(g, 2, 1, keys, 5)]
    past = int(g.integers(1, 80)) if seed % 3 == 1 else 0
    inputs.append(normal(g, queries, past + keys) if seed % 2 else None)
    if past:
        inputs += [normal(g, 2, 1, past, 8), normal(g, 2, 1, past, 5)]
    elif seed % 3 == 2:
        inputs += [None, None, g.integers(0, keys + 1, 2)]
    left, right = (int(size) for size in g.choice([-1, 0, 3, 37], 2))
    attributes = {"left_window_size": left, "right_window_size": right}
    Node("Attention", *inputs, is_causal=seed // 12, **attributes).matches_onnx(on=THREADED)


def test_a_window_may_be_huge_but_not_negative():
    x = normal(np.random.default_rng(0), 1, 1, 4, 2)
    huge = {"left_window_size": 2**63 - 1, "right_window_size": 2**63 - 1}
    Node("Attention", x, x, x, **huge).gives(*Node("Attention", x, x, x).run(), tolerance=1e-6)
    Node("Attention", x, x, x, left_window_size=-2).fails("left_window_size is -2")


@pytest.mark.parametrize("seed", range(16))
def test_gemm_of_any_rank(seed):
    g = np.random.default_rng(seed)
    leading = [int(size) for size in g.integers(1, 8, seed % 4)]
    a, b = normal(g, *leading, 9), normal(g, 9, 20)
    bias = normal(g, *[g.choice([1, size]) for size in [*leading, 20]][g.integers(2) :])
    expected = 0.5 * a @ b + (beta := [1.0, 2.0][seed // 8]) * bias
    if (transposed := seed // 4 % 2) and leading:
        a = a.swapaxes(-1, -2).copy()
    gemm = Node("Gemm", a, b, bias, constants=[1, 2], alpha=0.5, beta=beta, transA=transposed)
    gemm.gives(expected, tolerance=1e-5)


def test_batch_normalization_after_a_stack_of_products_is_over_the_rows():
    g = np.random.default_rng(0)
    weights = {"w": normal(g, 3, 3)} | {name: abs(normal(g, 3)) for name in "sbmv"}
    nodes = [node("Gemm", ["x", "w"], ["t"]), node("BatchNormalization", list("tsbmv"), ["y"])]
    model = make_model(nodes, [port("x", None)], [port("y", None)], weights, 29)
    Model(model, {"x": normal(g, 2, 3, 3)}).matches_onnx()


@pytest.mark.parametrize(
    ("op", "attributes"),
    [("SwiGLU", {"alpha": 1.7}), ("GeGLU", {}), ("GeGLU", {"approximate": "tanh"})],
)
def test_gated_activations(op, attributes):
    a, b = 3 * normal(np.random.default_rng(0), 2, 2, 3, 37, 41)
    Node(op, a, b, channels_last=[0], **attributes).gives(
        *Node(op, a, b, **attributes).onnx(), tolerance=1e-5, on=THREADED
    )
    Node(op, a, b[:1], **attributes).fails("B has shape")


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("tokens", "depth", "transposed"), [(700, 9, 0), (5, 33, 1), (3, 0, 0)])
def test_grouped_matmul(dtype, tokens, depth, transposed):
    g = np.random.default_rng(0)
    x, w, bias = (normal(g, *s, dtype=dtype) for s in [(tokens, depth), (4, depth, 7), (4, 7)])
    groups = g.choice(np.int32([0, 3]), (tokens, 2))
    expected = np.einsum("mk,mskn->msn", x, w[groups]) + bias[groups]
    w = w.swapaxes(1, 2).copy() if transposed else w
    Node("GroupedMatMul", x, w, groups, bias, transB=transposed).gives(expected, tolerance=1e-5)
    for wrong in (-1, 4):
        Node("GroupedMatMul", x, w, groups * 0 + wrong, transB=transposed).fails("out of range")


@pytest.mark.parametrize("words", [TensorProto.UINT8, TensorProto.UINT32])
@pytest.mark.parametrize(("radix", "group_size"), [(8, 1), (256, 7), (3, 5), (3, 39), (2, 62)])
def test_packing(words, radix, group_size):
    codes = np.random.default_rng(0).integers(0, radix, (2, 131, 3), np.uint8)
    attributes = {"radix": radix, "group_size": group_size, "axis": 1}
    pack = Node("Pack", codes, output_type=words, **attributes)
    pack.matches_onnx(on=AUTO)
    Node("Unpack", pack.output(), 131, **attributes).gives(codes, on=AUTO)


def test_bad_packing():
    x = np.uint8([243])
    Node("Pack", x, bits=7).fails("below 128")
    Node("Pack", x).fails("either bits")
    Node("Pack", x, bits=9).fails("bits is 9")
    Node("Pack", x, radix=2, group_size=2**62).fails("does not fit")
    Node("Unpack", x, 5, radix=3, group_size=5).fails("below 243")
    Node("Unpack", x, 3, bits=3).fails("packed input has shape")
    Node("Unpack", x, -1, bits=3).fails("count is -1")


def gguf_formats():
    doc = onnx.defs.get_schema("DequantizePacked").doc
    rows = [line.split("|") for line in doc.splitlines() if line.startswith("| gguf:")]
    return [(row[1].strip(), int(row[3]), int(row[4])) for row in rows]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(("name", "elements", "size"), gguf_formats())
def test_gguf_blocks_of_random_bytes(name, elements, size):
    blocks = 16384 // elements
    x = np.random.default_rng(0).integers(0, 256, blocks * size, np.uint8)
    Node("DequantizePacked", x, format=name, shape=[blocks, elements]).matches_onnx(0, on=AUTO)


def test_bad_gguf():
    x = np.zeros(18, np.uint8)
    Node("DequantizePacked", x, format="gguf:q9", shape=[32]).fails("gguf:q9")
    Node("DequantizePacked", x, format="gguf:q4_0", shape=[2, 16]).fails("multiple")
    Node("DequantizePacked", x, format="gguf:q4_0", shape=[64]).fails("packed input has shape")


@pytest.mark.parametrize("dtype", [np.int64, np.uint64, np.float64])
def test_a_scattered_mean_does_not_overflow(dtype):
    x = np.full(3, (np.finfo if dtype is np.float64 else np.iinfo)(dtype).max, dtype)
    Node("ScatterElements", x, [1, 1, 1], x, reduction="mean").gives(x, on=AUTO)


@pytest.mark.parametrize("axis", [0, 1])
def test_log_softmax_of_a_nearly_certain_class(axis):
    x = np.full((21, 21), -30, np.float32)
    np.fill_diagonal(x, 0)
    x[0] = x[:, 0] = 0
    x[0, 2:] = x[2:, 0] = -30  # The first two lines have two largest elements.
    others = np.sort(np.exp(x.astype(np.float64)), axis).take(range(20), axis)
    expected = x - np.log1p(others.sum(axis, keepdims=True))
    Node("LogSoftmax", x, axis=axis).computes(expected, atol=0)


@pytest.mark.parametrize(("max_axes", "sum_axes"), [([0], [0]), ([0], [1]), ([0, 1], [0, 1])])
def test_log_softmax_written_out(max_axes, sum_axes):
    """Only the first is a LogSoftmax."""
    model = parse(
        """g (float[3, 3] x, int64[?] a, int64[?] b) => (float[3, 3] y) {
            m = ReduceMax(x, a)  d = Sub(x, m)  e = Exp(d)
            s = ReduceSum(e, b)  l = Log(s)     y = Sub(d, l)
        }"""
    )
    x = normal(np.random.default_rng(0), 3, 3)
    Model(model, {"x": x, "a": np.int64(max_axes), "b": np.int64(sum_axes)}).matches_onnx()


def test_a_small_cross_entropy():
    loss = Node("SoftmaxCrossEntropyLoss", np.float64([[0, -50]]), [0])
    loss.computes(math.exp(-50), atol=0, on=AUTO)


@pytest.mark.parametrize("dtype", FLOAT6)
def test_six_bit_floats(dtype):
    values = np.arange(64, dtype=np.uint8).view(dtype)
    number = helper.np_dtype_to_tensor_dtype(values.dtype)
    x = np.append(np.arange(-40, 40, 1 / 64), [np.inf, -np.inf]).astype(np.float32)
    assert Node("Cast", x, to=number).output().tobytes() == x.astype(dtype).tobytes()
    for count in range(61, 65):
        cast = Node("Cast", values[:count], constants=[0], to=TensorProto.FLOAT)
        cast.gives(values[:count].astype(np.float32), on=AUTO)

    unpacked = cast.model()
    unpacked.graph.initializer[0].ClearField("raw_data")
    unpacked.graph.initializer[0].int32_data[:] = range(64)
    Model(unpacked, {}).gives(values.astype(np.float32), on=AUTO)
    unpacked.graph.initializer[0].int32_data[0] = 64
    Model(unpacked, {}).fails("does not fit in the 6 bits")


ONES = np.ones((1, 2, 2, 2), np.float32)
SEQUENCE, MATRIX = ONES[0], ONES[0, 0]
HEADS = {"q_num_heads": 1, "kv_num_heads": 1, "update_rule": "linear"}


@pytest.mark.parametrize(
    ("op", "since", "inputs", "attributes", "error"),
    [
        ("Attention", 25, [ONES] * 3, {"left_window_size": 1}, "left_window_size"),
        ("BitShift", 28, [np.int8([1])] * 2, {"direction": "LEFT"}, "int8"),
        ("CausalConvWithState", 29, [SEQUENCE, SEQUENCE[:, :1]], {"dilation": 2}, "dilation"),
        ("Gemm", 29, [SEQUENCE, MATRIX], {}, "rank"),
        ("LinearAttention", 29, [SEQUENCE] * 3, HEADS | {"v_num_heads": 2}, "v_num_heads"),
        ("MeanVarianceNormalization", 29, [ONES], {"epsilon": 1.0}, "epsilon"),
        ("Mod", 28, [ONES] * 2, {}, "fmod"),
        ("ScatterND", 29, [MATRIX, [[0]], MATRIX[:1]], {"reduction": "mean"}, "mean"),
        ("SpaceToDepth", 28, [ONES], {"blocksize": 2, "mode": "CRD"}, "CRD"),
    ],
)
def test_an_older_opset_refuses_what_a_later_one_added(op, since, inputs, attributes, error):
    Node(op, *inputs, opset=since, **attributes).run()
    Node(op, *inputs, opset=since - 1, **attributes).fails(error)


def test_hamming_coefficients_change_at_opset_29():
    Node("HammingWindow", 2, opset=28).gives(np.float32([4 / 46, 1]), tolerance=1e-6, on=AUTO)
    Node("HammingWindow", 2, opset=29).gives(np.float32([0.08, 1]), tolerance=1e-6, on=AUTO)


def test_a_newer_opset_needs_its_option():
    relu = Node("Relu", -ONES, opset=99)
    relu.fails(r"(?s)99.*\b29\b.*allow_newer_opset")
    (y,) = session(relu.model(), allow_newer_opset=True).run(None, relu.feeds)
    np.testing.assert_array_equal(y, 0 * ONES)
    for unknown in [Node("Novel", ONES, opset=99), Node("Relu", ONES, opset=99, novel=1)]:
        with pytest.raises(tarn.Error, match=r"(?i)novel"):
            session(unknown.model(), allow_newer_opset=True)
