"""QDQ and dynamically quantised graphs run on integers, and give what their nodes define."""

import numpy as np
import pytest
from bytekit import BYTES, Graph, integers, scales
from modelkit import random
from nodekit import EVERY_DOT, assert_same, session

F32 = np.float32


def real(g, rng, shape, scale=0.03, dtype=None):
    """An input of bytes, dequantised."""
    dtype = dtype or rng.choice(BYTES)
    zero = integers(rng, dtype)
    return g("DequantizeLinear", g.feed(integers(rng, dtype, shape)), scales(rng, (), scale), zero)


def weights(g, rng, shape, axis):
    dtype, lines = rng.choice(BYTES), shape[axis : axis + 1] if rng.integers(2) else ()
    inputs = integers(rng, dtype, shape), scales(rng, lines, 0.001), integers(rng, dtype, lines)
    return g("DequantizeLinear", *inputs, axis=axis)


def quantised(g, rng, x, scale=0.08):
    return g("QuantizeLinear", x, scales(rng, (), scale), integers(rng, rng.choice(BYTES)))


def clamped(g, rng, x):
    choice = rng.integers(3)
    return x if choice == 0 else g("Relu", x) if choice == 1 else g("Clip", x, F32(-0.7), F32(1.9))


def conv(g, rng):
    group = rng.choice([1, 24])
    bias = g("DequantizeLinear", rng.integers(-9999, 9999, 24, np.int32), F32(1e-4))
    w = weights(g, rng, (24, 24 // group, 3, 3), 0)
    y = g("Conv", real(g, rng, (2, 24, 9, 8)), w, bias, group=group, pads=[1] * 4)
    return quantised(g, rng, clamped(g, rng, y))


def gemm(g, rng):
    turned = int(rng.integers(2))
    w = weights(g, rng, (21, 50) if turned else (50, 21), 1 - turned)
    y = g("Gemm", real(g, rng, (33, 50)), w, random(21), transB=turned)
    return quantised(g, rng, clamped(g, rng, y))


def transposed_matmul(g, rng):
    y = g("MatMul", real(g, rng, (2, 9, 50)), g("Transpose", weights(g, rng, (21, 50), 0)))
    return quantised(g, rng, g("Add", y, random(21)))


def two_variables(g, rng):
    y = g("MatMul", real(g, rng, (2, 3, 17, 20)), real(g, rng, (3, 20, 19), 0.003))
    return quantised(g, rng, y)


def arithmetic(g, rng):
    other = [(2, 19, 5, 7), (2, 19, 1, 1), (7,), ()][rng.integers(4)]
    inputs = rng.permutation([real(g, rng, (2, 19, 5, 7)), real(g, rng, other)]).tolist()
    return quantised(g, rng, clamped(g, rng, g(str(rng.choice(["Add", "Sub", "Mul"])), *inputs)))


def activation(g, rng):
    op = str(rng.choice(["Sigmoid", "HardSwish", "LeakyRelu", "Relu", "Tanh"]))
    return quantised(g, rng, g(op, real(g, rng, (3, 333))), 0.01)


def gate(g, rng):
    """x * Sigmoid(x), and HardSwish as it was written before it had an operator."""
    x = real(g, rng, (3, 333))
    if rng.integers(2):
        return quantised(g, rng, g("Mul", x, g.rounded(g("Sigmoid", x), 1 / 255, np.uint8(0))))
    ramp = g("Clip", g.rounded(g("Add", x, F32(3)), 0.04, np.int8(-128)), F32(0), F32(6))
    return quantised(g, rng, g("Div", g("Mul", x, ramp), F32(6)))


def concat(g, rng):
    parts = [real(g, rng, (2, channels, 5, 7)) for channels in (3, 20)]
    return quantised(g, rng, g("Concat", *parts, axis=1))


def movement(g, rng):
    x = real(g, rng, (2, 19, 6, 7))
    op = str(rng.choice(["MaxPool", "Transpose", "Flatten"]))
    window = {"kernel_shape": [3, 2], "pads": [1] * 4} if op == "MaxPool" else {}
    return quantised(g, rng, g(op, x, **window))


def average(g, rng):
    x = real(g, rng, (2, rng.choice([9, 530]), 7, 8))
    if rng.integers(3) == 0:
        return quantised(g, rng, g("GlobalAveragePool", x), 0.02)
    flags = {name: int(rng.integers(2)) for name in ("ceil_mode", "count_include_pad")}
    window = {"kernel_shape": [3, 2], "strides": [2, 2], "pads": [1, 0, 1, 1], "dilations": [1, 2]}
    return quantised(g, rng, g("AveragePool", x, **window, **flags))


PATTERNS = [conv, gemm, transposed_matmul, two_variables, arithmetic, activation]
PATTERNS += [gate, concat, movement, average]


def build(pattern, seed):
    g = Graph()
    return g.giving(pattern(g, np.random.default_rng(seed)))


def assert_same_but_for_ties(case, on=EVERY_DOT):
    expected = case.output(kernels="reference")
    for label, (got,) in case.results(on):
        assert (got.dtype, got.shape) == (expected.dtype, expected.shape), label
        steps = np.abs(got.astype(int) - expected)
        assert steps.max() <= 1 and steps.sum() <= 1 + got.size // 1000, label


@pytest.mark.parametrize("pattern", PATTERNS)
def test_fused_nodes_differ_from_the_written_ones_only_at_ties(pattern):
    for seed in range(8):
        assert_same_but_for_ties(build(pattern, seed))


@pytest.mark.parametrize("pattern", PATTERNS)
def test_no_step_gives_floats(tarn, pattern):
    for seed in range(3):
        steps = build(pattern, seed).plan(tarn)
        assert not [
            s["op"] for s in steps if "Dequantize" in s["op"] or s["op"] == "QuantizeLinear"
        ]
        assert all(s["kernel"].startswith("native:") for s in steps)


def test_a_function_of_one_tensor_is_one_table(tarn):
    for seed in range(4):
        assert [step["kernel"] for step in build(gate, seed).plan(tarn)] == ["native:bytes:table"]


def test_a_float_that_is_also_an_output_stays():
    g, rng = Graph(), np.random.default_rng(0)
    y = g("Relu", g("Conv", real(g, rng, (1, 8, 5, 5)), weights(g, rng, (9, 8, 1, 1), 0)))
    case = g.giving(y, g("DequantizeLinear", g("QuantizeLinear", y, F32(0.5)), F32(0.5)))
    case.gives(*case.run(kernels="reference"), tolerance=1e-5, on=EVERY_DOT)


@pytest.mark.parametrize("scales", [(0.03, 0.06), (0.045, 0.03), (0.05, 0.02), (0.07, 0.14)])
def test_a_change_of_scale_breaks_ties_as_written(scales):
    g, x, (old, new) = Graph(), np.arange(256, dtype="u1"), F32(scales)
    case = g.giving(g("QuantizeLinear", g("DequantizeLinear", g.feed(x), old), new))
    case.gives(np.rint(x * old / new).clip(0, 255).astype("u1"), on=EVERY_DOT)


@pytest.mark.parametrize("scale", [-0.05, 1e-30])
def test_odd_scales_keep_their_meaning(scale):
    g = Graph()
    x = g("DequantizeLinear", g.feed(np.arange(32, dtype="u1").reshape(1, 2, 16)), F32(scale))
    y = g("QuantizeLinear", g("MaxPool", x, kernel_shape=[2]), F32(scale))
    assert_same_but_for_ties(g.giving(y))


@pytest.mark.parametrize("constant", [False, True])
def test_a_float_sum_that_would_wrap_as_an_integer_stays_a_float(constant):
    g, ones = Graph(), np.full((2, 40000), 255, np.uint8)
    a, b = g.feed(ones), ones.T.copy() if constant else g.feed(ones.T.copy())
    y = g("MatMul", g("DequantizeLinear", a, F32(1)), g("DequantizeLinear", b, F32(1)))
    g.giving(y).gives(np.full((2, 2), 40000 * 255**2, F32), tolerance=1e-3, on=EVERY_DOT)


def test_a_residual_network_at_changing_sizes():
    g, rng = Graph(), np.random.default_rng(0)
    x = g.rounded(g.feed(random(1, 16, 4, 4)), 1 / 32, np.uint8(128))
    for group in 1, 16, 1:
        w = g("DequantizeLinear", integers(rng, np.int8, (16, 16 // group, 3, 3)), F32(2**-10))
        y = g.rounded(g("Conv", x, w, group=group, pads=[1] * 4), 1 / 16, np.int8(3))
        x = g.rounded(g("Relu", g("Add", x, y)), 1 / 16, np.uint8(0))
    # With scales that are powers of 2, no way of computing it rounds before QuantizeLinear does.
    model = g.giving(g.rounded(g("MaxPool", x, kernel_shape=[2, 2]), 1 / 8, np.uint8(0))).model()
    fast, plain = session(model, threads=2), session(model, "reference")
    for batch, side in (1, 5), (2, 20), (0, 7), (24, 48), (1, 5):
        feeds = {"x0": random(batch, 16, side, side)}
        (got,) = fast.run(None, feeds)
        assert_same(got[-2:], plain.run(None, {"x0": feeds["x0"][-2:]})[0])


@pytest.mark.parametrize("op", ["MatMulInteger", "ConvInteger"])
@pytest.mark.parametrize("seed", range(6))
def test_dynamic_quantisation_is_one_step_after_the_rounding(tarn, op, seed):
    g, rng = Graph(), np.random.default_rng(seed)
    is_conv, dtype = op == "ConvInteger", rng.choice(BYTES)
    x, x_scale, x_zero = g("DynamicQuantizeLinear", g.feed(random(2, 20, 37)), outputs=3)
    w = integers(rng, dtype, (35, 20, 3) if is_conv else (37, 35))
    lines = (35, 1) if is_conv else (35,)
    sums = g(op, x, w, x_zero, integers(rng, dtype))
    if seed % 2:
        sums = g("Add", sums, rng.integers(-9999, 9999, lines, np.int32))
    scale = g("Mul", x_scale, scales(rng, lines if seed % 3 else (), 0.001))
    y = g("Add", g("Mul", g("Cast", sums, to=1), scale), random(*lines))
    case = g.giving(g("Gelu", g("Add", y, g.feed(random(2, 35 if is_conv else 20, 35)))))
    case.gives(case.output(kernels="reference"), tolerance=1e-5, on=EVERY_DOT)
    assert [step["op"] for step in case.plan(tarn)][2:] == [f"{op}+Cast+Mul+Add+Add+Gelu"]
