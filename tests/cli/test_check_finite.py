import numpy as np
import pytest
from modelkit import parse, save

X = [[0, 1, -2, 300]]
CONSTANTS = """<float zero = {0}, float one = {1}, float huge = {3e38}, float low = {-inf},
    float[1] broken = {nan}, int64 turns = {3}, int64 bucket = {7}, bool yes = {1}>"""


def arguments(tarn, body, x=X):
    model = parse(f"g (float[1,4] x) => (float[1,4] y) {CONSTANTS} {{ {body} }}")
    np.save(tarn.folder / "x.npy", np.float32(x))
    return ["run", save(model, tarn.folder / "m.onnx"), "--input=x.npy", "--check-finite"]


LOOP = """y = Loop<body = b (int64 i, bool c, float[1,4] v) => (bool d, float[1,4] w) {
    d = Identity(c) s = Mul(v, v) [square] w = Mul(s, s) }>(turns, yes, x)"""
FAULTS = {
    "NaN": ("a = Add(x, one) [root] b = Sqrt(a) y = Log(b)", ['"root" (Sqrt)', "min -1  max 301"]),
    "hidden later": ("[grow] a = Exp(x) y = Sigmoid(a)", ['"grow" (Exp)', "an infinity"]),
    "inside a fusion": ("[big] a = Mul(x, huge) y = Clip(a, zero, one)", ['"big" (Mul)']),
    "division": ("[div] y = Div(one, x)", ['"div" (Div)', '"one"', '"x"', "min -2  max 300"]),
    "-inf": ("a = Abs(x) [log] b = Log(a) y = Relu(b)", ['"log" (Log)', "-inf"]),
    "float16": ("a = Cast<to=10>(x) [half] b = Mul(a, a) y = Cast<to=1>(b)", ['"half"', "float16"]),
    "constants": ("[folded] a = Div(zero, zero) y = Add(x, a)", ['"folded" (Div)']),
    "a weight": ("[add] y = Add(x, broken)", ['"add"', "weight", '"broken"']),
    "all masked": ("a = Add(x, low) [soft] y = Softmax(a)", ['"soft"', "from an infinity"]),
    "in a loop": (LOOP, ['"square" (Mul)']),
    "after a mask": (
        "c = Less(x, zero) m = Where(c, low, x) s = Softmax(m) t = Sub(s, one) [late] y = Sqrt(t)",
        ['"late"'],
    ),
}
FINE = {
    "nothing": "y = Tanh(x)",
    "a constant mask": "c = Less(x, zero) m = Where(c, low, zero) a = Add(x, m) y = Softmax(a)",
    "a mask by Log": "k = Relu(x) m = Log(k) a = Add(x, m) y = Softmax(a)",
    "a mask that overflows": """c = Less(x, zero) n = Neg(huge) m = Where(c, n, zero) a = Add(m, m)
        b = Add(x, a) y = Softmax(b)""",
    "masked rows that are repaired": """a = Add(x, low) s = Softmax(a) c = IsNaN(s)
        y = Where(c, zero, s)""",
    "buckets of positions": """a = Abs(x) l = Log(a) i = Cast<to=7>(l) j = Add(i, bucket)
        c = Less(a, one) k = Where(c, bucket, j) y = Cast<to=1>(k)""",
}


@pytest.mark.parametrize("kind", FAULTS)
def test_faults(tarn, kind):
    body, words = FAULTS[kind]
    tarn.fails(*arguments(tarn, body), "--output-dir=out", saying=["m.onnx", *words])
    assert not (tarn.folder / "out").exists()
    tarn(*arguments(tarn, body)[:-1])


@pytest.mark.parametrize("kind", FINE)
def test_no_fault(tarn, kind):
    flags = arguments(tarn, FINE[kind])
    assert tarn(*flags).stdout == tarn(*flags[:-1]).stdout


def test_nan_in_the_input(tarn):
    flags = arguments(tarn, "[first] a = Neg(x) y = Abs(a)", [[1, 2, np.nan, 3]])
    tarn.fails(*flags, saying=['"first"', "model's input", "1 NaN"])
