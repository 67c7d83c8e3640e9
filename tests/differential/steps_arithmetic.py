"""Steps of a random graph: functions of elements, reductions, products and rankings."""

import numpy as np
from growth import FLOATS, INTEGERS
from modelkit import element_type

FUNCTIONS = """Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Erf Exp Floor HardSwish Log Mish
    Neg Reciprocal Relu Relu Round Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Tan Tanh"""
ACTIVATIONS = "Celu Elu Gelu HardSigmoid LeakyRelu Selu Shrink Swish ThresholdedRelu"
REDUCTIONS = ["L1", "L2", "LogSum", "LogSumExp", "Max", "Mean", "Min", "Prod", "Sum", "SumSquare"]


def function(g):
    g.add(g.pick(FUNCTIONS.split()), g.operand())


def integer_function(g):
    g.add(g.pick(["Abs", "Neg", "Sign", "Relu", "BitwiseNot"]), g.operand("i"))


def activation(g):
    op = g.pick(ACTIVATIONS.split())
    numbers = {key: g.maybe(0.25, 0.7, 1.5) for key in ["alpha", "beta", "gamma", "lambd", "bias"]}
    g.add(op, g.operand(), approximate=g.maybe("tanh"), **numbers)


def gate(g):
    x = g.operand()
    g.add("Mul", x, g.then("Sigmoid", x))


def clip(g):
    x = g.operand("ffi")
    number = g.dtype(x).type
    low = g.maybe(number(0), number(1 if g.dtype(x).kind == "u" else -1))
    g.add("Clip", x, min=low, max=g.maybe(number(0.5), number(6)))


def classify(g):
    x = g.add(g.pick(["Log", "Reciprocal"]), g.operand())
    signs = {"detect_negative": g.maybe(0), "detect_positive": g.maybe(0)}
    g.add(g.pick(["IsNaN", "IsInf"]), x, **signs)


def pair(g, kinds):
    x = g.operand(kinds)
    return g.rng.permutation([x, g.like(g.narrowed(g.shape(x)), g.dtype(x))]).tolist()


def arithmetic(g):
    g.add(g.pick(["Add", "Add", "Sub", "Mul"]), *pair(g, "fffi"))


def divide(g):
    x, y = pair(g, "ffi")
    whole = g.dtype(x).kind != "f"
    if whole and not g.values[y].all():
        y = g.given(np.where(g.values[y] == 0, 3, g.values[y]), g.dtype(y))
    g.add(g.pick(["Div", "Div", "Mod"]), x, y, fmod=g.maybe(1) if whole else 1)


def power(g):
    x = g.operand("ffi")
    exponents = [0, 1, 2, 2, 3] + [0.5, -1, -1.5] * (g.dtype(x).kind == "f")
    exponent = g.rng.choice(exponents, g.pick([[], g.narrowed(g.shape(x))]))
    g.add("Pow", x, g.given(exponent, g.pick([g.dtype(x), g.dtype(x), "f4", "i8"])))


def leak(g):
    x = g.operand()
    g.add("PRelu", x, g.like(g.narrowed(g.shape(x)), g.dtype(x)))


def several(g):
    x = g.operand("ffi")
    others = [g.like(g.narrowed(g.shape(x)), g.dtype(x)) for _ in range(g.integer(0, 3))]
    g.add(g.pick(["Max", "Min", "Sum", "Mean"]), x, *others)


def choose(g):
    x, y = pair(g, "ffi")
    test = g.add(g.pick(["Less", "Greater", "Equal", "LessOrEqual", "GreaterOrEqual"]), x, y)
    if g.chance(0.3):
        test = g.add(g.pick(["And", "Or", "Xor"]), test, g.like(g.narrowed(g.shape(test)), bool))
    g.add("Where", g.add("Not", test) if g.chance(0.2) else test, x, y)


def bits(g):
    x, y = pair(g, "i")
    if g.chance(0.7):
        g.add(g.pick(["BitwiseAnd", "BitwiseOr", "BitwiseXor"]), x, y)
    else:
        counts = g.given(g.rng.integers(0, 8, g.narrowed(g.shape(x))), g.dtype(x))
        g.add("BitShift", x, counts, direction=g.pick(["LEFT", "RIGHT"]))


def cast(g):
    x, to = g.operand("ffib"), np.dtype(g.pick(FLOATS + INTEGERS + ["?"]))
    # A float that an integer type cannot hold has no defined result.
    if g.dtype(x).kind == "f" and to.kind in "iu":
        limits = np.iinfo(to)
        if float(g.values[x].min()) < limits.min or float(g.values[x].max()) > limits.max:
            to = np.dtype("i4")
    if g.chance(0.8):
        g.add("Cast", x, to=element_type(to))
    else:
        g.add("CastLike", x, g.weight([1], to))


def reduce(g):
    x = g.operand("fffi", range(1, 6))
    # ONNX does not say how a root or a logarithm is rounded to an integer.
    kinds = REDUCTIONS if g.dtype(x).kind == "f" else ["L1", "Max", "Mean", "Min", "Sum"]
    axes = g.axes(g.rank(x)) if g.chance(0.8) else None
    noop = g.maybe(0, 1)
    g.add("Reduce" + g.pick(kinds), x, axes=axes, keepdims=g.maybe(0), noop_with_empty_axes=noop)


def accumulate(g):
    x = g.operand("ffi", range(1, 6))
    g.add("CumSum", x, axis=np.int64(g.axis(x)), exclusive=g.maybe(1), reverse=g.maybe(1))


def softmax(g):
    x = g.operand("f", range(2, 6))
    g.add(g.pick(["Softmax", "Softmax", "LogSoftmax", "Hardmax"]), x, axis=g.maybe(g.axis(x)))


def find_extreme(g):
    x = g.operand("ffi", range(1, 6))
    settings = {"keepdims": g.maybe(0), "select_last_index": g.maybe(1)}
    g.add(g.pick(["ArgMax", "ArgMin"]), x, axis=g.maybe(g.axis(x)), **settings)


def rank(g):
    x = g.operand("ffi", range(1, 6))
    axis = g.axis(x)
    k = g.integer(1, g.shape(x)[axis])
    g.add("TopK", x, outputs=2, axis=axis, k=k, K=[k], largest=g.maybe(0))


def unique(g):
    x = g.operand("fi", range(1, 4))
    g.add("Unique", x, outputs=g.integer(1, 4), axis=g.maybe(g.axis(x)), sorted=g.maybe(0))


def multiply(g):
    x = g.operand("ffffi", range(1, 6))
    *batch, depth = g.shape(x)
    shape = [*g.narrowed(batch[:-1]), depth, *g.lengths(1)] if g.chance(0.9) else [depth]
    if g.chance(0.2) and len(shape) > 1:
        swap = [*range(len(shape) - 2), len(shape) - 1, len(shape) - 2]
        other = g.then("Transpose", g.like([shape[a] for a in swap], g.dtype(x)), perm=swap)
    else:
        other = g.weight(shape, g.dtype(x), depth**-0.5)
    g.add("MatMul", x, other)


def gemm(g):
    x, turn_a, turn_b = g.operand("f", [2]), g.integer(0, 1), g.integer(0, 1)
    (rows, depth), (columns,) = g.shape(x)[:: 1 - 2 * turn_a], g.lengths(1)
    other = g.weight([depth, columns][:: 1 - 2 * turn_b], g.dtype(x), depth**-0.5)
    bias = g.like(g.narrowed([rows, columns]), g.dtype(x)) if g.chance(0.8) else None
    factors = {"alpha": g.maybe(0.5, -2.0), "beta": g.maybe(0.0, 0.5)}
    g.add("Gemm", x, other, bias, transA=turn_a, transB=turn_b, **factors)


def einsum(g):
    x = g.operand("fffi", range(1, 5))
    first = "abcd"[: g.rank(x)]
    lengths = dict(zip(first + "z", g.shape(x) + g.integers(1, 5, 1), strict=True))
    second = "".join(g.rng.permutation(list(lengths))[: g.integer(1, len(lengths))])
    result = "".join(g.rng.permutation(sorted({*first, *second}))[: g.integer(0, 4)])
    other = g.like([lengths[letter] for letter in second], g.dtype(x))
    g.add("Einsum", x, other, equation=f"{first},{second}" + f"->{result}" * g.chance(0.8))


def transform(g):
    x = g.operand("f", [2, 3])
    signal = g.then("Unsqueeze", x, axes=[g.rank(x)])
    axis = np.int64(g.integer(1, g.rank(x) - 1))
    g.add("DFT", signal, axis=axis, **g.pick([{}, {"onesided": 1}, {"inverse": 1}]))


STEPS = [
    *[function, arithmetic] * 4,
    *[activation, reduce, multiply, cast] * 2,
    *[integer_function, gate, clip, classify, divide, power, leak, several, choose, bits],
    *[accumulate, softmax, find_extreme, rank, unique, gemm, einsum, transform],
]
