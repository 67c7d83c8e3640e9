"""The unary and broadcast engines, Clip and Where, against NumPy."""

import functools
import math

import numpy as np
import pytest
from mathkit import SPECIAL, THREADED, Operator, narrowed, normal, random_shape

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
    Operator(op, x, **attributes).check(expected, **tolerance)


def test_unary_of_every_length():
    for length in [*range(20), 33]:
        x = np.linspace(-2, 2, length, dtype=np.float32)
        Operator("Tanh", x).check(np.tanh(x))
    Operator("Exp", np.float32(1)).check(np.e)


def test_unary_is_exact_on_64_bit_integers():
    big = 2**62 + 1
    x = np.int64([big, -big, 0])
    Operator("Abs", x).check([big, big, 0])
    Operator("Neg", x).check([-big, big, 0])
    Operator("Relu", x).check([big, 0, 0])
    Operator("Sign", x).check([1, -1, 0])
    Operator("BitwiseNot", x).check(~x)
    Operator("Shrink", x, bias=2.0).check([big - 2, 2 - big, 0])
    Operator("Abs", np.uint64([2**64 - 1])).check([2**64 - 1])
    Operator("Sign", np.uint64([2**64 - 1])).check([1])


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
        Operator(op, x, y).check(BINARY[op](x, y), rtol=0, atol=0)
    column = SPECIAL[:, None]
    Operator(op, column, SPECIAL).check(BINARY[op](column, SPECIAL), rtol=0, atol=0)


@pytest.mark.parametrize("other", [(2, 19, 3, 5), (19, 1, 1), (19, 3, 5), (3, 5), (2, 1, 3, 1), ()])
def test_broadcast_beside_a_channels_last_input(other):
    rng = np.random.default_rng(0)
    x, y = normal(rng, 2, 19, 3, 5), normal(rng, *other)
    Operator("Sub", y, x).after_convolution(1).check(y - x)
    Operator("PRelu", x, y).after_convolution().check(np.where(x < 0, x * y, x))


def test_variadic_operators():
    rng = np.random.default_rng(1)
    for count in [1, 2, 3, 6]:
        xs = [normal(rng, *narrowed(rng, [3, 5, 19])) for _ in range(count)]
        Operator("Sum", *xs).check(sum(xs))
        Operator("Mean", *xs).check(sum(xs) / count)
        Operator("Max", *xs).check(functools.reduce(np.maximum, xs))


@pytest.mark.parametrize("exponent", [np.float32(2), np.int64(3), np.float32([[0.5]])])
def test_constant_powers(exponent):
    x = np.concatenate([SPECIAL, np.linspace(-4, 4, 31, dtype=np.float32)])
    expected = [math.inf if v == -math.inf and exponent != 3 else v ** exponent.item() for v in x]
    shape = np.broadcast_shapes(x.shape, exponent.shape)
    Operator("Pow", x, exponent, constants=[1]).check(np.reshape(expected, shape))


def test_broadcast_along_an_axis_before_opset_7():
    x, y = np.ones((2, 3, 4), np.float32), np.float32([1, 2, 3])
    Operator("Mul", x, y, opset=6, broadcast=1, axis=1).check(x * y[:, None])


def test_integer_arithmetic():
    x, y = np.int64([7, -7, 7, -7, -(2**63), 2**62 + 1]), np.int64([2, 2, -2, -2, -1, 1])
    Operator("Div", x, y).check([3, -3, -3, 3, -(2**63), 2**62 + 1])
    Operator("Mod", x, y).check([1, 1, -1, -1, 0, 0])
    Operator("Mod", x, y, fmod=1).check([1, -1, 1, -1, 0, 0])
    Operator("Add", np.int8([127]), np.int8([1])).check([-128])
    Operator("Pow", np.int64([3, -1, 2]), np.int32([39, -3, -1])).check([3**39, -1, 0])
    top, one = np.uint64([2**64 - 1]), np.uint64([1])
    Operator("Div", top, one + one).check([2**63 - 1])
    Operator("Less", one, top).check([True], dtype=bool)
    Operator("BitShift", top, np.uint64([63, 64]), direction="RIGHT").check([1, 0])


@pytest.mark.parametrize("op", ["Div", "Mod"])
def test_integer_division_by_zero_is_an_error(op):
    Operator(op, np.int32([1, 2]), np.int32([1, 0])).fails("division by zero")


def test_clip():
    low, high = np.float32(-1), np.float32(1)
    Operator("Clip", SPECIAL, low, high).check(np.clip(SPECIAL, -1, 1))
    Operator("Clip", SPECIAL, None, high).check(np.minimum(SPECIAL, 1))
    Operator("Clip", SPECIAL, high, low).check(np.where(np.isnan(SPECIAL), np.nan, -1))
    Operator("Clip", SPECIAL, opset=6, min=0.0).check(np.maximum(SPECIAL, 0))
    x = np.uint64([0, 2**63 + 1, 2**64 - 1])
    Operator("Clip", x, np.uint64(5), np.uint64(2**63 + 3)).check([5, 2**63 + 1, 2**63 + 3])


@pytest.mark.parametrize("dtype", [np.int8, np.float32, np.int64, object])
def test_where_and_equal(dtype):
    x, y = (np.array(v) for v in ([[1], [2]], [2, 3, 1]))
    x, y = ((v.astype(str) if dtype is object else v).astype(dtype) for v in (x, y))
    condition = np.array([[[True, False, True]], [[False, False, True]]])
    Operator("Where", condition, x, y).check(np.where(condition, x, y), dtype=dtype)
    Operator("Equal", x, y).check(x == y, dtype=bool)


def test_threads_share_the_elements():
    rng = np.random.default_rng(2)
    x, y = normal(rng, 7, 101, 103), normal(rng, 101, 1)
    Operator("Sigmoid", x).check(sigmoid(x), settings=THREADED)
    Operator("Mul", x, y).check(x * y, settings=THREADED)
    Operator("Where", x > 0, x, y).check(np.where(x > 0, x, y), dtype=x.dtype, settings=THREADED)
