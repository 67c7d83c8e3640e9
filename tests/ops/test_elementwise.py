"""The unary and broadcast engines, Clip and Where, against NumPy."""

import functools
import math

import numpy as np
import pytest
from nodekit import THREADED, Node
from samples import SPECIAL, narrowed, normal, random_shape

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


UNARY = [
    ("Relu", {}, lambda x: np.maximum(x, 0)),
    ("LeakyRelu", {"alpha": 0.25}, lambda x: np.where(x < 0, x / 4, x)),
    ("ThresholdedRelu", {"alpha": 0.5}, lambda x: np.where(x > 0.5, x, 0)),
    ("HardSigmoid", {"alpha": 0.25}, lambda x: np.clip(x / 4 + 0.5, 0, 1)),
    ("HardSwish", {}, lambda x: x * np.clip(x + 3, 0, 6) / 6),
    ("Abs", {}, np.abs),
    ("Neg", {}, np.negative),
    ("Round", {}, np.rint),
    ("Floor", {}, np.floor),
    ("Ceil", {}, np.ceil),
    ("Reciprocal", {}, np.reciprocal),
    ("Sqrt", {}, np.sqrt),
    ("Softsign", {}, lambda x: x / (1 + abs(x))),
    ("Exp", {}, np.exp),
    ("Log", {}, np.log),
    ("Sigmoid", {}, sigmoid),
    ("Swish", {"alpha": 2.0}, lambda x: x * sigmoid(2 * x)),
    ("Tanh", {}, np.tanh),
    ("Elu", {"alpha": 0.5}, lambda x: np.where(x < 0, np.expm1(x) / 2, x)),
    ("Selu", {"alpha": 2.0, "gamma": 0.5}, lambda x: np.where(x < 0, np.expm1(x), x / 2)),
    ("Celu", {"alpha": 2.0}, lambda x: np.where(x < 0, 2 * np.expm1(x / 2), x)),
    ("Celu", {"alpha": -2.0}, lambda x: np.where(x < 0, -2 * np.expm1(x / -2), x)),
    ("Softplus", {}, lambda x: np.logaddexp(0, x)),
    ("Mish", {}, lambda x: x * np.tanh(np.logaddexp(0, x))),
    ("Erf", {}, np.vectorize(math.erf)),
    ("Gelu", {}, lambda x: x * np.vectorize(math.erfc)(-x / math.sqrt(2)) / 2),
    ("Gelu", {"approximate": "tanh"}, lambda x: x * sigmoid(1.5957691216 * (x + 0.044715 * x**3))),
    ("Sin", {}, np.sin),
]


@pytest.mark.parametrize(("op", "attributes", "function"), UNARY, ids=[u[0] for u in UNARY])
def test_unary_over_the_whole_range(op, attributes, function):
    magnitudes = np.geomspace(1e-37, 3e38, 2000)
    x = np.float32([*np.linspace(-110, 110, 3001), *np.linspace(-6, 6, 3001), *magnitudes])
    x = np.concatenate([x, np.float32(-magnitudes), SPECIAL])
    expected = function(x.astype(float)).astype(np.float32)
    # Gelu's tail is an exponential of a rounded square or cube.
    tolerance = {"rtol": 1e-6, "atol": 1e-10 if op == "Gelu" else 1e-40}
    tolerance["rtol"] *= 5 if op == "Gelu" else 1
    Node(op, x, **attributes).computes(expected, **tolerance)


def test_unary_of_every_length():
    for length in [*range(20), 33]:
        x = np.linspace(-2, 2, length, dtype=np.float32)
        Node("Tanh", x).computes(np.tanh(x))
    Node("Exp", np.float32(1)).computes(np.e)


def test_unary_is_exact_on_64_bit_integers():
    big = 2**62 + 1
    x = np.int64([big, -big, 0])
    Node("Abs", x).computes([big, big, 0])
    Node("Neg", x).computes([-big, big, 0])
    Node("Relu", x).computes([big, 0, 0])
    Node("Sign", x).computes([1, -1, 0])
    Node("BitwiseNot", x).computes(~x)
    Node("Shrink", x, bias=2.0).computes([big - 2, 2 - big, 0])
    Node("Abs", np.uint64([2**64 - 1])).computes([2**64 - 1])
    Node("Sign", np.uint64([2**64 - 1])).computes([1])


BINARY = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Div": np.divide,
    "Max": np.maximum,
    "Min": np.minimum,
}


@pytest.mark.parametrize("op", BINARY)
def test_random_broadcasts(op):
    rng = np.random.default_rng(len(op) + ord(op[1]))
    for _ in range(15):
        shape = random_shape(rng, empty=True)
        x, y = (normal(rng, *(narrowed(rng, shape) if rng.random() < 0.6 else shape)) for _ in "xy")
        Node(op, x, y).computes(BINARY[op](x, y), rtol=0, atol=0)
    column = SPECIAL[:, None]
    Node(op, column, SPECIAL).computes(BINARY[op](column, SPECIAL), rtol=0, atol=0)


@pytest.mark.parametrize("other", [(2, 19, 3, 5), (19, 1, 1), (19, 3, 5), (3, 5), (2, 1, 3, 1), ()])
def test_broadcast_beside_a_channels_last_input(other):
    rng = np.random.default_rng(0)
    x, y = normal(rng, 2, 19, 3, 5), normal(rng, *other)
    Node("Sub", y, x).after_conv(1).computes(y - x)
    Node("PRelu", x, y).after_conv().computes(np.where(x < 0, x * y, x))


def test_variadic_operators():
    rng = np.random.default_rng(1)
    for count in [1, 2, 3, 6]:
        xs = [normal(rng, *narrowed(rng, [3, 5, 19])) for _ in range(count)]
        Node("Sum", *xs).computes(sum(xs))
        Node("Mean", *xs).computes(sum(xs) / count)
        Node("Max", *xs).computes(functools.reduce(np.maximum, xs))


@pytest.mark.parametrize("exponent", [np.float32(2), np.int64(3), np.float32([[0.5]])])
def test_constant_powers(exponent):
    x = np.concatenate([SPECIAL, np.linspace(-4, 4, 31, dtype=np.float32)])
    expected = [math.inf if v == -math.inf and exponent != 3 else v ** exponent.item() for v in x]
    shape = np.broadcast_shapes(x.shape, exponent.shape)
    Node("Pow", x, exponent, constants=[1]).computes(np.reshape(expected, shape))


def test_broadcast_along_an_axis_before_opset_7():
    x, y = np.ones((2, 3, 4), np.float32), np.float32([1, 2, 3])
    Node("Mul", x, y, opset=6, broadcast=1, axis=1).computes(x * y[:, None])


def test_integer_arithmetic():
    x, y = np.int64([7, -7, 7, -7, -(2**63), 2**62 + 1]), np.int64([2, 2, -2, -2, -1, 1])
    Node("Div", x, y).computes([3, -3, -3, 3, -(2**63), 2**62 + 1])
    Node("Mod", x, y).computes([1, 1, -1, -1, 0, 0])
    Node("Mod", x, y, fmod=1).computes([1, -1, 1, -1, 0, 0])
    Node("Add", np.int8([127]), np.int8([1])).computes([-128])
    Node("Pow", np.int64([3, -1, 2]), np.int32([39, -3, -1])).computes([3**39, -1, 0])
    top, one = np.uint64([2**64 - 1]), np.uint64([1])
    Node("Div", top, one + one).computes([2**63 - 1])
    Node("Less", one, top).computes([True], dtype=bool)
    Node("BitShift", top, np.uint64([63, 64]), direction="RIGHT").computes([1, 0])


@pytest.mark.parametrize("op", ["Div", "Mod"])
def test_integer_division_by_zero_is_an_error(op):
    Node(op, np.int32([1, 2]), np.int32([1, 0])).fails("division by zero")


def test_clip():
    low, high = np.float32(-1), np.float32(1)
    Node("Clip", SPECIAL, low, high).computes(np.clip(SPECIAL, -1, 1))
    Node("Clip", SPECIAL, None, high).computes(np.minimum(SPECIAL, 1))
    Node("Clip", SPECIAL, high, low).computes(np.where(np.isnan(SPECIAL), np.nan, -1))
    Node("Clip", SPECIAL, opset=6, min=0.0).computes(np.maximum(SPECIAL, 0))
    x = np.uint64([0, 2**63 + 1, 2**64 - 1])
    Node("Clip", x, np.uint64(5), np.uint64(2**63 + 3)).computes([5, 2**63 + 1, 2**63 + 3])


@pytest.mark.parametrize("dtype", [np.int8, np.float32, np.int64, object])
def test_where_and_equal(dtype):
    x, y = (np.array(v) for v in ([[1], [2]], [2, 3, 1]))
    x, y = ((v.astype(str) if dtype is object else v).astype(dtype) for v in (x, y))
    condition = np.array([[[True, False, True]], [[False, False, True]]])
    Node("Where", condition, x, y).computes(np.where(condition, x, y), dtype=dtype)
    Node("Equal", x, y).computes(x == y, dtype=bool)


def test_threads_share_the_elements():
    rng = np.random.default_rng(2)
    x, y = normal(rng, 7, 101, 103), normal(rng, 101, 1)
    Node("Sigmoid", x).computes(sigmoid(x), on=THREADED)
    Node("Mul", x, y).computes(x * y, on=THREADED)
    Node("Where", x > 0, x, y).computes(np.where(x > 0, x, y), dtype=x.dtype, on=THREADED)


@pytest.mark.parametrize(("op", "function"), [("Sin", np.sin), ("Cos", np.cos)])
def test_sines_are_precise_at_any_size_and_near_their_zeros(op, function):
    sizes = np.geomspace(1e-30, 1e30, 4000)
    zeros = np.arange(1, 600_000, 97) * np.pi / 2
    x = np.float32([0, -0.0, *sizes, *-sizes, *zeros, *np.linspace(-7, 7, 4000)])
    Node(op, x).computes(function(x.astype(float)), rtol=3e-7, atol=0)
