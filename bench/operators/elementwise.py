"""Functions of each element, casts and random numbers."""

from collections.abc import Iterator

import numpy as np
from onnx import helper

from bench.operators.use import BOOL, F16, F32, F64, I8, I32, I64, TEXT, U8, Drawn, Use, fed, within

TOKENS, PICTURE, MASK = (1, 128, 768), (1, 64, 112, 112), (4, 512, 512)
ACTIVATIONS = "Celu Elu Gelu HardSigmoid HardSwish LeakyRelu Mish Selu Shrink Softplus Softsign"
ACTIVATIONS += " Swish ThresholdedRelu Erf Expm1 Tan Atan Sinh Cosh Asinh"
ALSO_IN_DOUBLE = "Abs Neg Sign Relu Ceil Floor Round Exp Sigmoid Tanh Sin Cos IsNaN IsInf"
DOMAINS = dict.fromkeys(("Log", "Log1p", "Sqrt", "Reciprocal"), (0.01, 100.0))
DOMAINS |= dict.fromkeys(("Asin", "Acos", "Atanh"), (-0.99, 0.99)) | {"Acosh": (1, 100)}
COMPARISONS = ("Equal", "Less", "Greater", "LessOrEqual", "GreaterOrEqual")
# Alike, a bias, a factor for each channel, one number, and a column against a row.
PAIRS = [
    (PICTURE, PICTURE),
    (TOKENS, (768,)),
    (PICTURE, (64, 1, 1)),
    (TOKENS, ()),
    ((512, 1), (1, 512)),
    ((224, 224, 3), (3,)),
    ((25200, 4), (25200, 1)),
]
CASTS = {
    F32: (F16, F64, I32, I64, U8, BOOL),
    F16: (F32,),
    F64: (F32,),
    I64: (F32, I32, BOOL, F64),
    I32: (F32, I64),
    U8: (F32, I32, F16),
    BOOL: (F32, I64),
}


def _unary() -> Iterator[Use]:
    for op in [*ACTIVATIONS.split(), *ALSO_IN_DOUBLE.split(), *DOMAINS]:
        inputs = [fed(TOKENS), fed(PICTURE)]
        if op in ALSO_IN_DOUBLE.split() or op in ("Log", "Sqrt", "Reciprocal"):
            inputs.append(fed(TOKENS, F64))
        if op in ("Relu", "Sigmoid", "Tanh", "Gelu", "Exp", "Sqrt", "Neg", "IsNaN"):
            inputs.append(fed(TOKENS, F16))
        if op in ("Abs", "Neg", "Sign"):
            inputs += [fed(TOKENS, I32), fed(TOKENS, I64)]
        for x in inputs:
            yield Use(op, within(x, *DOMAINS[op]) if op in DOMAINS else x, tolerance=2e-3)
    yield Use("Gelu", fed(PICTURE), approximate="tanh", note="tanh")
    for shape in (TOKENS, MASK):
        yield Use("Not", fed(shape, BOOL))
    for dtype in (U8, I32, I64):
        yield Use("BitwiseNot", fed(TOKENS, dtype))
    for dtype in (F32, F64, I64, U8):
        yield Use("Clip", fed(PICTURE, dtype), *np.array([0, 2], dtype))
    for op in ("SwiGLU", "GeGLU"):
        yield Use(op, fed(TOKENS), fed(TOKENS))


def _binary() -> Iterator[Use]:
    for op in ("Add", "Sub", "Mul", "Div", "Max", "Min", *COMPARISONS):
        every = op in ("Add", "Div", "Max", "Less")
        cases = [(F32, pair) for pair in (PAIRS if every else PAIRS[:2])]
        cases += [(I64, (TOKENS, TOKENS)), (I64, PAIRS[3]), (I32, PAIRS[1]), (F64, PAIRS[1])]
        cases += [(F16, PAIRS[1]), (U8, PAIRS[0])] * every
        for dtype, (a, b) in cases:
            second = within(fed(b, dtype), 1, 100) if op == "Div" else fed(b, dtype)
            yield Use(op, fed(a, dtype), second, tolerance=2e-3)
    for op in ("And", "Or", "Xor"):
        for a, b in ((MASK, MASK), (MASK, (4, 1, 512)), PAIRS[4]):
            yield Use(op, fed(a, BOOL), fed(b, BOOL))
    for op in ("BitwiseAnd", "BitwiseOr", "BitwiseXor"):
        yield Use(op, fed(PICTURE, U8), fed((), U8))
        yield Use(op, fed(TOKENS, I32), fed(TOKENS, I32))
    for dtype, direction in ((U8, "RIGHT"), ("uint32", "LEFT"), ("uint64", "RIGHT")):
        yield Use("BitShift", fed(TOKENS, dtype), Drawn((768,), dtype, 0, 8), direction=direction)
    for dtype in (I32, I64, F32):
        divisor = Drawn((), dtype, 1, 100)
        yield Use("Mod", fed(TOKENS, dtype), divisor, fmod=int(dtype == F32))
    positive = Drawn(TOKENS, F32, 0.01, 10)
    for exponent in (2, 3, 0.5, -0.5, 2.2):
        yield Use("Pow", positive, np.float32(exponent), note=f"to {exponent}")
    yield Use("Pow", positive, fed(TOKENS))
    yield Use("Pow", Drawn(TOKENS, F64, 0.01, 10), fed(TOKENS, F64))
    yield Use("Pow", fed(TOKENS, I64), 2, note="to 2")
    for slope in ((64, 1, 1), (1,)):
        yield Use("PRelu", fed(PICTURE), fed(slope))
    for op in ("Sum", "Mean"):
        for shape in (TOKENS, PICTURE):
            yield Use(op, *[fed(shape)] * 3)
    yield Use("Equal", fed((20000,), TEXT), fed((), TEXT))
    for dtype in (F32, I64):
        yield Use("Where", fed(TOKENS, BOOL), *[fed(TOKENS, dtype)] * 2, note=dtype)
    yield Use("Where", fed((1, 256, 256), BOOL), fed((12, 256, 256)), np.float32(-1e4))


def _casts() -> Iterator[Use]:
    for source, targets in CASTS.items():
        for target in targets:
            x = within(fed(PICTURE), 0, 255) if target == U8 else fed(PICTURE, source)
            element = helper.np_dtype_to_tensor_dtype(np.dtype(target))
            yield Use("Cast", x, to=element, note=f"to {target}")
    yield Use("Cast", fed((20000,), I64), to=8, note="to string")
    yield Use("Cast", fed(TOKENS, I8), to=1, note="to float32")
    yield Use("CastLike", fed(TOKENS, I64), fed(()))
    yield Use("CastLike", fed(TOKENS), fed((), F16))
    yield Use("BitCast", fed(TOKENS), to=6)
    yield Use("BitCast", fed(PICTURE), to=6)


def _random() -> Iterator[Use]:
    for shape in ((1, 4, 64, 64), (1, 192, 800)):
        for op in ("RandomNormal", "RandomUniform"):
            yield Use(op, shape=shape, note=str(list(shape)).replace(" ", ""), tolerance=None)
            yield Use(f"{op}Like", fed(shape), tolerance=None)
        yield Use("Bernoulli", Drawn(shape, F32, 0, 1), tolerance=None)
        yield Use("Dropout", fed(shape))
        yield Use("Dropout", fed(shape), np.float32(0.1), True, note="training", tolerance=None)
    yield Use("Multinomial", fed((1, 50257)), tolerance=None)
    yield Use("Multinomial", fed((64, 1000)), sample_size=16, tolerance=None)


def uses() -> Iterator[Use]:
    yield from (*_unary(), *_binary(), *_casts(), *_random())
