"""What the graph passes merge, what they must leave, and that the answer stays the same."""

import numpy as np
import pytest
from layerkit import ACTIVATIONS, Case, convolve
from modelkit import node, random

from tarn import Error

X, W = random(2, 4, 5, 4), random(4, 4, 1, 1, seed=1)
C = convolve(X, W)
CONV = node("Conv", "x w", "c")
NUMBERS = {"zero": 0, "half": 0.5, "one": 1, "root2": 2**0.5}
WEIGHTS = {
    "w": W,
    "channels": random(4, 1, 1, seed=2),
    "columns": random(4, seed=3),
    "training": np.array(False),
    **{name: np.array(value, np.float32) for name, value in NUMBERS.items()},
}
GELU = ACTIVATIONS["Gelu"][1]


def nodes(text):
    """From "Op inputs... output; ..."."""
    return [node(op, names[:-1], names[-1:]) for op, *names in map(str.split, text.split(";"))]


ERF = "Div c root2 d; Erf d e; Add e one f"
PATTERNS = [
    ("Identity c d; Dropout d half training e; Relu e r", "Conv+Relu", np.maximum(C, 0)),
    ("Clip c zero one r", "Conv+Clip", np.clip(C, 0, 1)),
    ("Clip c half r", "Conv+Clip", np.maximum(C, 0.5)),
    ("Clip c one zero r", "Conv Clip", np.zeros_like(C)),
    ("Sigmoid c s; Mul s c r", "Conv+Swish", C / (1 + np.exp(-C))),
    ("Sigmoid x s; Mul s c r", "Conv Sigmoid+Mul", C / (1 + np.exp(-X))),
    ("HardSigmoid c s; Mul c s r", "Conv HardSigmoid+Mul", C * np.clip(C / 5 + 0.5, 0, 1)),
    (f"{ERF}; Mul c f g; Mul g half r", "Conv+Gelu", GELU(C)),
    (f"{ERF}; Mul half c g; Mul g f r", "Conv+Gelu", GELU(C)),
    (f"{ERF}; Mul c f g; Mul g one r", "Conv Div+Erf+Add+Mul+Mul", 2 * GELU(C)),
    (
        "Add channels c d; Sum d x e; Tanh e r",
        "Conv+Add+Sum+Tanh",
        np.tanh(C + WEIGHTS["channels"] + X),
    ),
    ("Add c columns r", "Conv Add", C + WEIGHTS["columns"]),
    ("Neg x late; Add c late r", "Neg Conv+Add", C - X),
    ("Relu c d; Add d x r", "Conv+Relu Add", np.maximum(C, 0) + X),
    ("Relu c d; Add d c r", "Conv Relu+Add", np.maximum(C, 0) + C),
    ("Add c c r", "Conv Add", 2 * C),
    ("Add c x d; Add d x r", "Conv+Add Add", C + 2 * X),
    ("Relu c d; Tanh d r", "Conv+Relu Tanh", np.tanh(np.maximum(C, 0))),
]


def check(tarn, case, steps, expected):
    assert [step["op"] for step in case.plan(tarn)] == steps.split()
    for kernels in ("auto", "reference"):
        case.check(expected, kernels)


@pytest.mark.parametrize(("text", "steps", "expected"), PATTERNS, ids=[p[0] for p in PATTERNS])
def test_what_follows_a_convolution(tarn, text, steps, expected):
    check(tarn, Case([CONV, *nodes(text)], {"x": X}, WEIGHTS), steps, expected)


def test_hard_swish_from_its_parts(tarn):
    parts = [CONV, node("HardSigmoid", "c", "s", alpha=1 / 6), node("Mul", "c s", "r")]
    expected = ACTIVATIONS["HardSwish"][1](C)
    check(tarn, Case(parts, {"x": X}, WEIGHTS), "Conv+HardSwish", expected)


def add_batch_norm(case, y):
    scale, shift, mean, variance = (random(y.shape[1], seed=seed) for seed in range(4, 8))
    statistics = {"scale": scale, "shift": shift, "mean": mean, "variance": variance**2 + 0.5}
    case.weights.update(statistics)
    case.then("BatchNormalization", *statistics, epsilon=0.125)
    scale, shift, mean, variance = (v.reshape(-1, *[1] * (y.ndim - 2)) for v in statistics.values())
    return (y - mean) / np.sqrt(variance + 0.125) * scale + shift


def test_batch_norms_fold_into_a_convolution(tarn):
    w, bias = random(6, 2, 2, 2), random(6, seed=1)
    case = Case([node("Conv", "x w b", "c", group=2)], {"x": X}, {"w": w, "b": bias})
    check(
        tarn,
        case,
        "Conv",
        add_batch_norm(case, add_batch_norm(case, convolve(X, w, bias, group=2))),
    )


def test_a_chain_of_batch_norms_copies_the_weight_at_most_three_times(tarn):
    case, expected = Case([CONV], {"x": X}, {"w": W}), C
    for _ in range(5):
        expected = add_batch_norm(case, expected)
    check(tarn, case, "Conv BatchNormalization BatchNormalization", expected)


@pytest.mark.parametrize("transposed", [0, 1])
def test_a_batch_norm_folds_into_gemm(tarn, transposed):
    a, b, bias = random(3, 5), random(5, 7, seed=1), random(7, seed=2)
    gemm = node("Gemm", "a b bias", "c", alpha=2.0, beta=0.5, transB=transposed)
    case = Case([gemm], {"a": a}, {"b": b.T if transposed else b, "bias": bias})
    check(tarn, case, "Gemm", add_batch_norm(case, 2 * a.astype(float) @ b + bias / 2))


def test_a_batch_norm_leaves_a_shared_weight_and_takes_an_activation(tarn):
    case = Case([CONV, node("Conv", "c w", "d")], {"x": X}, {"w": W})
    expected = np.maximum(add_batch_norm(case, convolve(C, W)), 0)
    case.then("Relu")
    check(tarn, case, "Conv Conv BatchNormalization+Relu", expected)


def test_folding_does_not_hide_statistics_of_the_wrong_length():
    case = Case([CONV], {"x": X}, {"w": W})
    add_batch_norm(case, C)
    case.weights["mean"] = random(3)
    with pytest.raises(Error, match="the mean"):
        case.run()


def test_a_channel_shuffle_stays_channels_last(tarn):
    shapes = {"split": np.array([2, 2, 2, 5, 4]), "whole": np.array(X.shape)}
    case = Case([CONV], {"x": X}, {"w": W, **shapes})
    case.then("Reshape", "split")
    case.then("Transpose", perm=[0, 2, 1, 3, 4])
    case.then("Reshape", "whole")
    check(tarn, case, "Conv Transpose+Reshape", C[:, [0, 2, 1, 3]])
    assert case.plan(tarn)[1]["layout"] == "channels_last"
