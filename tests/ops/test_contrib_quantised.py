"""ONNX Runtime's quantised operators."""

import re

import ml_dtypes
import modelkit
import numpy as np
import pytest
import quantised_cases as cases
from nodekit import (
    AUTO,
    EVERY_DOT,
    EVERY_KERNEL,
    THREADED,
    Model,
    Node,
    Setting,
    assert_same,
    session,
)
from onnx import helper

import tarn

F32 = np.float32
SEEDS = range(30)
PLAIN_AND_FAST = [Setting("reference"), Setting(fixed_shapes=True)]


def build(use, constants=None, **changes):
    """By default, only the first input that is not a weight is fed."""
    if constants is None:
        fed = int(use.op == "GatherBlockQuantized")
        constants = [i for i in range(len(use.inputs)) if i != fed]
    node = Node(
        use.op, *use.inputs, domain="com.microsoft", outputs=use.outputs, constants=constants
    )
    # Some attributes have the names of Node's own arguments.
    attributes = {k: v for k, v in (use.attributes | changes).items() if v is not None}
    node.node.attribute.extend(helper.make_attribute(*item) for item in attributes.items())
    node.label += str(attributes)
    return node


def uses(kind, seeds=SEEDS, **options):
    return (kind(np.random.default_rng(seed), **options) for seed in seeds)


def first_use(kind, op=None, **options):
    return next(use for use in uses(kind, **options) if op in (None, use.op))


def with_input(use, index, value):
    return use._replace(inputs=[value if i == index else x for i, x in enumerate(use.inputs)])


def tolerance(use):
    return 4e-3 if any(x is not None and x.dtype == np.float16 for x in use.inputs) else 2e-5


@pytest.mark.parametrize("kind", cases.REQUANTISING)
def test_requantised_outputs_differ_from_onnxruntime_only_at_ties(kind):
    differing = total = 0
    for use in uses(kind):
        node = build(use)
        (expected,) = node.onnxruntime()
        for label, (got,) in node.results(PLAIN_AND_FAST):
            assert (got.dtype, got.shape) == (expected.dtype, expected.shape), label
            assert np.abs(got.astype(int) - expected).max() <= 1, label
            differing, total = differing + np.sum(got != expected), total + got.size
    assert differing <= total / 1000


@pytest.mark.parametrize("kind", cases.EXACT)
def test_exact_operators(kind):
    for use in uses(kind):
        build(use).matches_onnxruntime(0, on=PLAIN_AND_FAST)


@pytest.mark.parametrize("kind", cases.PRODUCTS)
def test_products(kind):
    for use in uses(kind, range(60)):
        build(use).matches_onnxruntime(tolerance(use), on=PLAIN_AND_FAST)


@pytest.mark.parametrize("kind", [k for k in cases.EVERY_KIND if k is not cases.conv])
def test_weights_and_scales_may_be_fed(kind):
    for use in uses(kind, range(4)):
        if all(x is None or x.dtype.kind != "V" for x in use.inputs):
            build(use, constants=()).gives(*build(use).run(), tolerance=tolerance(use), on=AUTO)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_zero_points_default_to_zeros_of_the_inputs_type(dtype):
    x, one = np.array([1, 9], dtype), F32(1)
    Node("QLinearMul", x, one, None, x, one, None, one, domain="com.microsoft").gives(x * x)


def test_add_of_known_values():
    half, two = F32(0.5), np.uint8(2)
    inputs = [np.uint8([3, 9]), half, two, np.uint8([4, 20]), half, two, half, two]
    Node("QLinearAdd", *inputs, domain="com.microsoft").gives(np.uint8([5, 27]))


def test_products_of_extreme_bytes_do_not_saturate():
    a, b, one = np.full((1, 64), 255, np.uint8), np.full((64, 1), 127, np.int8), F32(1)
    expected = F32([[64 * 255 * 127]])
    Node("MatMulIntegerToFloat", a, b, one, one, domain="com.microsoft").gives(expected)
    Node("QGemm", a, one, np.uint8(0), b, one, np.int8(0), domain="com.microsoft").gives(expected)


def test_lstm_is_near_the_float_one_on_the_same_weights():
    def widened(data, scale, zero):
        scale, zero = (x.reshape(len(data), 1, -1) for x in (scale, zero))
        return ((data.astype(F32) - zero) * scale).transpose(0, 2, 1).copy()

    for use in uses(cases.lstm):
        x, w, r, *rest = use.inputs
        w, r = widened(w, *rest[5:7]), widened(r, *rest[7:])
        twin = Node("LSTM", x, w, r, *rest[:5], outputs=3, **use.attributes)
        build(use).gives(*twin.onnxruntime(), tolerance=0.03, on=AUTO)
        # With sequences of unequal lengths, ONNX Runtime rounds other rows together.
        build(use).matches_onnxruntime(2e-5 if rest[1] is None else 0.03)


@pytest.mark.parametrize("seed", range(12))
def test_lstm_kernels_match_the_plain_one(seed):
    rng, hidden = np.random.default_rng(seed), (7, 200)[seed % 2]
    dtype, lines = cases.byte_type(rng), (2, 4 * hidden)[: 1 + seed // 2 % 2]
    w, r = (cases.codes(rng, dtype, 2, depth, 4 * hidden) for depth in (30, hidden))
    scale, zero = cases.scales(rng, *lines, about=1e-3), cases.codes(rng, dtype, *lines)
    x, state = (
        cases.reals(rng, 1, 1 + seed // 4 * 3, 30),
        cases.reals(rng, 2, 1 + seed // 4 * 3, hidden),
    )
    inputs = [x, w, r, None, None, state, None, None, scale, zero, scale, np.full_like(zero, 5)]
    node = build(cases.Use("DynamicQuantizeLSTM", inputs, {"direction": "bidirectional"}, 3))
    node.gives(*node.run(kernels="reference"), tolerance=2e-5, on=EVERY_DOT)


@pytest.mark.parametrize("rows", [1, 2, 3, 13, 200])
def test_block_kernels_match_the_plain_one(rows):
    for seed in range(12):
        sizes = {"rows": (rows,), "depth": (64, 128, 75)[seed % 3], "columns": (70, 5)[seed % 2]}
        use = cases.n_bits(np.random.default_rng([rows, seed]), **sizes)
        node = build(use)
        fast = [s for s in THREADED if s.kernels == "native"]
        node.gives(*node.run(kernels="reference"), tolerance=tolerance(use), on=fast)


@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize("packed_zeros", [False, True])
@pytest.mark.parametrize("grouped", [False, True])
def test_zero_points_and_groups_follow_the_formula(bits, packed_zeros, grouped):
    def unpacked(rows):
        return (rows[..., None] >> np.arange(0, 8, bits) & 2**bits - 1).reshape(len(rows), -1)

    rng = np.random.default_rng(bits)
    a, packed = cases.reals(rng, 2, 48), cases.codes(rng, np.uint8, 5, 3, 2 * bits)
    scale, zero = cases.scales(rng, 5, 3), cases.scales(rng, 5, 3, about=2)
    block = rng.integers(0, 3, 48) if grouped else np.arange(48) // 16
    given = cases.codes(rng, np.uint8, 5, -(-3 * bits // 8)) if packed_zeros else zero
    codes, zero = unpacked(packed), unpacked(given) if packed_zeros else zero
    inputs = [a, packed, scale, given, block.astype("i4") if grouped else None]
    node = build(cases.Use("MatMulNBits", inputs, {"K": 48, "N": 5}), bits=bits, block_size=16)
    node.computes(a @ ((codes - zero[:, block]) * scale[:, block]).T, atol=1e-4)


def test_block_product_in_bfloat16():
    use = first_use(cases.n_bits, dtype=ml_dtypes.bfloat16)
    wide = [x.astype(F32) if x is not None and x.dtype.kind == "V" else x for x in use.inputs]
    (expected,) = build(use._replace(inputs=wide)).onnxruntime()
    for label, (got,) in build(use).results(PLAIN_AND_FAST):
        assert got.dtype == ml_dtypes.bfloat16, label
        assert_same(got.astype(F32), expected, 2**-8, label)


def test_empty_weights_leave_the_bias():
    inputs = [np.ones((2, 16), F32), np.zeros((0, 1, 8), "u1"), F32([]), None, None, F32([1, 2, 3])]
    node = build(cases.Use("MatMulNBits", inputs, {"K": 16, "N": 3, "block_size": 16}))
    node.gives(F32([[1, 2, 3]] * 2), on=EVERY_KERNEL)


def test_gather_gives_zeros_outside_the_table():
    inputs = [np.full((2, 8), 0x9A, "u1"), np.array([1, 2, -3, -2]), F32([[2], [3]])]
    node = build(cases.Use("GatherBlockQuantized", inputs, {"block_size": 16}))
    node.gives(F32([[6, 3] * 8, [0] * 16, [0] * 16, [4, 2] * 8]), on=AUTO)


@pytest.mark.parametrize("op", ["MatMulNBits", "GatherBlockQuantized"])
def test_narrow_weights_stay_narrow(op):
    """As float32 they would take 16 MiB."""
    rng, size = np.random.default_rng(0), 2048
    packed, scale = cases.codes(rng, np.uint8, size, size // 2), cases.scales(rng, size, size // 32)
    if op == "MatMulNBits":
        use = cases.Use(op, [cases.reals(rng, 8, size), packed, scale], {"K": size, "N": size})
        node = build(use, block_size=32)
    else:
        node = build(cases.Use(op, [packed, np.arange(8), scale], {}), block_size=32)
    (y,) = session(node.model(), memory_limit=6 << 20).run(None, node.feeds)
    assert y.shape == (8, size)


@pytest.mark.parametrize("map_files", [False, True])
def test_one_table_for_embeddings_and_logits(tmp_path, map_files):
    """Language models tie the two, and run at many lengths."""
    rng, blocks = np.random.default_rng(0), {"block_size": 32, "domain": "com.microsoft"}
    nodes = [
        modelkit.node("Reshape", "w rows", "table"),
        modelkit.node("GatherBlockQuantized", "table ids scales", "e", **blocks),
        modelkit.node("MatMulNBits", "e w scales", "y", K=256, N=4096, **blocks),
    ]
    weights = {"w": cases.codes(rng, np.uint8, 4096, 8, 16), "rows": np.array([4096, 128])}
    weights["scales"] = cases.scales(rng, 4096, 8)
    ports = [modelkit.port("ids", [None], np.int64)], [modelkit.port("y")]
    model = modelkit.make_model(nodes, *ports, weights, domains=["com.microsoft"])
    model.ir_version = 10
    path = modelkit.save(model, tmp_path / "tied.onnx")
    opened = tarn.InferenceSession(path, tarn.SessionOptions(map_files=map_files))
    for length in (9, 1, 2, 20):
        feeds = {"ids": rng.integers(0, 4096, length)}
        assert_same(opened.run(None, feeds), Model(model, feeds).onnxruntime(), 2e-5)


@pytest.mark.parametrize("op", ["QLinearAveragePool", "QLinearGlobalAveragePool"])
def test_averages_use_our_pooling_kernels(tarn, op):
    node = build(first_use(cases.average_pool, op))
    path = modelkit.save(node.model(fixed_shapes=True), tarn.folder / "pool.onnx")
    assert re.search("native:(pool|bytes:average)", tarn("inspect", path, "--plan").stdout)


@pytest.mark.parametrize(
    "kind, changes, saying",
    [
        (cases.n_bits, {"block_size": 24}, "block_size is 24; it must be a power of 2"),
        (cases.n_bits, {"block_size": 8}, "block_size is 8"),
        (cases.n_bits, {"block_size": 1024}, "B has shape .* call for"),
        (cases.n_bits, {"bits": 3}, "bits is 3"),
        (cases.n_bits, {"K": 0}, "K is 0"),
        (cases.n_bits, {"K": 2**39, "N": 2**39}, "at most 2\\^40"),
        (cases.n_bits, {"N": 1000}, "B has shape"),
        (cases.n_bits, {"weight_prepacked": 1}, "laid out for one GPU"),
        (cases.bnb4, {"quant_type": 2}, "quant_type"),
        (cases.bnb4, {"transB": 0}, "transB=0"),
        (cases.bnb4, {"K": 999}, "B has shape"),
        (cases.block_gather, {"block_size": -16}, "block_size is -16"),
        (cases.block_gather, {"bits": 5}, "bits is 5"),
        (cases.experts, {"expert_weight_bits": 3}, "expert_weight_bits is 3"),
        (cases.experts, {"block_size": 20}, "block_size is 20"),
        (cases.experts, {"quant_type": "fp4"}, "quant_type"),
        (cases.attention, {"num_heads": 0}, "num_heads is 0"),
        (cases.max_pool, {"kernel_shape": [1] * 15}, "rank"),
        (cases.lstm, {"direction": "up"}, "direction"),
        (cases.softmax, {"opset": None}, "opset: is required"),
    ],
)
def test_malformed_attributes_are_refused_on_loading(kind, changes, saying):
    with pytest.raises(tarn.Error, match=saying):
        session(build(first_use(kind), **changes).model())


def test_malformed_inputs():
    use = first_use(cases.n_bits, depth=40, columns=3, dtype=F32)
    build(with_input(use, 0, np.ones((2, 41), F32))).fails("K is 40")
    build(with_input(use, 2, np.ones(50, F32)), constants=()).fails("scales has shape")
    build(with_input(use, 3, np.ones(50, "u1"))).fails("zero_points has shape")
    build(with_input(use, 5, np.ones(4, F32))).fails("bias")
    for kernels in ("reference", "native"):
        build(with_input(use, 4, np.full(40, 3, "i4"))).fails("g_idx holds 3", kernels=kernels)

    use = first_use(cases.block_gather)
    build(with_input(use, 2, np.ones((2, 2), F32))).fails("scales")
    build(use, gather_axis=5).fails("gather_axis")

    use = first_use(cases.experts)
    build(with_input(use, 3, np.ones((3, 95), F32))).fails("fc1: the scales")
    build(with_input(use, 12, np.ones((3, 1), "u1"))).fails("fc2: the zero points")
    build(with_input(use, 8, use.inputs[2])).fails("third layer")

    use = first_use(cases.concat)
    build(use._replace(inputs=[*use.inputs, use.inputs[2]])).fails("three for each part")
    use = first_use(cases.activation)
    build(with_input(use, 3, None)).fails("input 3 is required")
    build(with_input(use, 1, np.ones(37, F32))).fails("Reshape")
