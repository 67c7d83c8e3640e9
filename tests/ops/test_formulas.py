"""The element-wise loops of every type, alone and fused, against the reference kernels."""

import itertools

import ml_dtypes
import numpy as np
import pytest
from modelkit import make_model, node, port
from nodekit import NATIVE, Model, Node
from onnx import ValueInfoProto, helper
from samples import SPECIAL, narrowed, pick, random_shape

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

SIGNED = [np.int8, np.int16, np.int32, np.int64]
INTEGERS = [*SIGNED, np.uint8, np.uint16, np.uint32, np.uint64]
FLOATS = [np.float32, np.float64]
STORED = [*INTEGERS, *FLOATS, np.float16, ml_dtypes.bfloat16, np.bool_]
COMPARISONS = ["Equal", "Less", "Greater", "LessOrEqual", "GreaterOrEqual"]


def edge_values(dtype):
    """Those round every limit of any type, and some ordinary ones."""
    if dtype is np.bool_:
        return np.uint8([0, 1, 2, 0, 128, 255, 0] * 11).view(bool)
    limits = [
        2**bits + d for bits in (0, 3, 7, 8, 11, 15, 16, 24, 31, 32, 53, 63) for d in (-1, 0, 1)
    ]
    if dtype in INTEGERS:
        return np.array([v % 2**64 for x in limits for v in (x, -x)], np.uint64).astype(dtype)
    reals = [v for x in [*limits, 2**40, 2**64, 1e38, 1e300, 2.5, 0.3] for v in (x, -x)]
    # Just beside a tie of float16, and of bfloat16, where rounding twice would go wrong.
    beside_ties = [1 + 2.0**-bits + d for bits in (11, 8) for d in (-(2.0**-40), 2.0**-40)]
    return np.float64([*reals, *beside_ties, *SPECIAL]).astype(dtype)


def element(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def same_bits_but_for_nan(use):
    (expected,) = use.run(kernels="reference")
    for label, (y,) in use.results(NATIVE):
        if expected.dtype == bool:
            assert np.array_equal(y.view(np.uint8), expected.view(np.uint8) != 0), label
        elif expected.dtype.kind in "iu":
            assert np.array_equal(y, expected), label
        else:
            a, b = y.astype(float), expected.astype(float)
            np.testing.assert_array_equal(a, b, err_msg=label)
            assert np.array_equal(np.signbit(a[a == a]), np.signbit(b[b == b])), label


@pytest.mark.parametrize("source", STORED)
def test_casts(source):
    x = edge_values(source)
    small = np.resize(x[np.abs(x.astype(float)) < 2**31], 1100)
    for target in STORED:
        for given in (x, small) * (target is not source):
            same_bits_but_for_nan(Node("Cast", given, to=element(target)))


@pytest.mark.parametrize("dtype", [*INTEGERS, *FLOATS])
def test_functions_of_two(dtype):
    values = edge_values(dtype)
    x, divisors = values[:, None], values[(values != 0) | (dtype in FLOATS)]
    for op in ["Add", "Sub", "Mul", "Max", "Min", "PRelu", *COMPARISONS]:
        same_bits_but_for_nan(Node(op, np.tile(x, len(values)), values))
    for op, attributes in (("Div", {}), ("Mod", {"fmod": 0}), ("Mod", {"fmod": 1})):
        same_bits_but_for_nan(Node(op, x, divisors, opset=28, **attributes))
    for low, high in itertools.permutations([None, *values[[4, 9, -3]]], 2):
        same_bits_but_for_nan(Node("Clip", values, low, high))
    same_bits_but_for_nan(Node("Where", np.resize(edge_values(np.bool_), len(values)), x, values))


@pytest.mark.parametrize("dtype", INTEGERS)
def test_bits(dtype):
    values = edge_values(dtype)
    for op in ("BitwiseAnd", "BitwiseOr", "BitwiseXor"):
        same_bits_but_for_nan(Node(op, values[:, None], values))
    for direction in ("LEFT", "RIGHT"):
        counts = np.arange(-2, 67).astype(dtype)
        same_bits_but_for_nan(
            Node("BitShift", values[:, None], counts, direction=direction, opset=28)
        )
    divisors = np.where(np.arange(3000) == 2950, 0, 3).astype(dtype)
    for op in ("Div", "Mod"):
        Node(op, dtype(7), divisors).fails("division by zero", threads=3)


def test_any_byte_but_zero_is_true():
    values = edge_values(np.bool_)
    for op in ("And", "Or", "Xor", "Equal"):
        same_bits_but_for_nan(Node(op, values[:, None], values))
    same_bits_but_for_nan(Node("Not", values))


@pytest.mark.parametrize("dtype", [*INTEGERS, *FLOATS])
def test_exact_functions_of_one(dtype):
    x, ops = edge_values(dtype), ["Abs", "Sign"]
    ops += ["Neg", "Relu"] * (dtype in SIGNED + FLOATS) + ["BitwiseNot"] * (dtype in INTEGERS)
    ops += ["Floor", "Ceil", "Round", "Sqrt", "Reciprocal", "IsNaN", "IsInf"] * (dtype in FLOATS)
    for op in ops:
        same_bits_but_for_nan(Node(op, x))
    same_bits_but_for_nan(Node("Shrink", x, bias=2.0, lambd=1.5))
    if dtype in FLOATS:
        same_bits_but_for_nan(Node("IsInf", x, detect_negative=0))


@pytest.mark.parametrize("base", [np.int32, np.int64, *FLOATS])
@pytest.mark.parametrize("kind", [np.int32, np.uint8, *FLOATS])
def test_powers(base, kind):
    x = np.array([1, -1, 2, -2, 3, 7, -10, *[0.5, -0.25, 1e-30, *SPECIAL] * (base in FLOATS)], base)
    exponents = [0, 1, 2, 3, 4, 5, *[-1, -2, -3] * (kind is not np.uint8)]
    exponents += [0.5, -0.5, 2.25, 1e10, *SPECIAL] * (kind in FLOATS and base in FLOATS)
    uses = [Node("Pow", x[:, None], np.array(exponents, kind))]
    uses += [Node("Pow", x, kind(exponent), constants=[1]) for exponent in exponents[:11]]
    for use in uses:
        (expected,) = use.run(kernels="reference")
        use.computes(expected, rtol=4e-7 if base is np.float32 else 1e-15, atol=1e-44, on=NATIVE)
        assert np.array_equal(*(np.signbit(y[y == y]) for y in (use.output(), expected)))


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.float32, np.int64])
def test_broadcasts_over_many_blocks(dtype):
    rng = np.random.default_rng(0)
    for _ in range(25):
        shape = rng.permutation(
            [pick(rng, 1, 2, 3), pick(rng, 1, 7, 33), pick(rng, 300, 1024, 1500)]
        )
        x, y = (rng.integers(0, 99, narrowed(rng, shape.tolist())).astype(dtype) for _ in "xy")
        Node("Sub", x, y).gives(np.asarray(x - y), on=NATIVE)


def random_formula(rng):
    """Exact steps on small whole numbers, some of whose results are used twice or are outputs."""
    shape = random_shape(rng, least=1) if rng.integers(3) else [3, 5, 700]
    feeds, nodes = {"v0": rng.integers(-9, 9, shape).astype("f4")}, []
    types = {"v0": np.float32}

    def operand(dtype):
        known = [name for name, own in types.items() if own is dtype]
        if known and rng.random() < 0.6:
            return pick(rng, *known[-3:])
        name = f"v{len(types)}"
        feeds[name], types[name] = (
            np.asarray(rng.integers(0, 5, narrowed(rng, shape)), dtype),
            dtype,
        )
        return name

    last = "v0"
    for _ in range(rng.integers(2, 40)):
        dtype = result = types[last]
        ops = (
            ["And", "Xor", "Not", "Where"]
            if dtype is np.bool_
            else ["Add", "Sub", "Mul", "Max", "Abs", "Less"]
        )
        op, attributes = pick(rng, *ops, "Cast", *["Div"] * (dtype in FLOATS)), {}
        if op in ("Cast", "Where"):
            result = pick(
                rng, np.float32, np.float32, np.float64, np.int32, np.int64, np.uint8, np.bool_
            )
        if op == "Cast":
            inputs, attributes = [last], {"to": element(result)}
        elif op == "Where":
            inputs = [last, operand(result), operand(result)]
        else:
            inputs = [last] if op in ("Not", "Abs") else [last, operand(dtype)][:: pick(rng, 1, -1)]
        last = f"v{len(types)}"
        types[last] = np.bool_ if op == "Less" else result
        nodes.append(node(op, inputs, [last], **attributes))
    outputs = [
        ValueInfoProto(name=n.output[0]) for n in nodes if n is nodes[-1] or rng.random() < 0.1
    ]
    ports = [port(name, x.shape, x.dtype) for name, x in feeds.items()]
    return Model(make_model(nodes, ports, outputs), feeds)


@pytest.mark.parametrize("seed", range(60))
def test_random_formulas(seed):
    random_formula(np.random.default_rng(seed)).matches_reference()


def test_a_chain_with_casts_is_one_step(tarn):
    pixels, mean = np.arange(8 * 9 * 3, dtype=np.uint8).reshape(8, 9, 3), np.float32([1, 2, 3])
    nodes = [
        node("Cast", "x", "real", to=1),
        node("Sub", "real mean", "centred"),
        node("Div", "centred mean", "scaled"),
        node("Greater", "scaled mean", "bright"),
        node("Where", "bright scaled centred", "chosen"),
        node("Cast", "chosen", "y", to=10),
    ]
    model = make_model(
        nodes, [port("x", None, np.uint8)], [ValueInfoProto(name="y")], {"mean": mean}
    )
    chain, scaled = Model(model, {"x": pixels}), (pixels - mean) / mean
    chain.gives(np.where(scaled > mean, scaled, pixels - mean).astype(np.float16))
    assert [step["op"] for step in chain.plan(tarn)] == ["Cast+Sub+Div+Greater+Where+Cast"]


def test_a_small_result_is_not_computed_again_for_each_element(tarn):
    x, gate = np.ones((50, 60), np.float32), np.ones(60, np.float32)
    use = Node("Mul", x, gate).after("Exp", index=1)
    assert [step["op"] for step in use.plan(tarn)] == ["Exp", "Mul"]
