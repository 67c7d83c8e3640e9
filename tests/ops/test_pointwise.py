"""What moves into a pointwise Conv, or ahead of it."""

import numpy as np
import pytest
from layerkit import Case
from machine import ISA_PARAMS
from modelkit import node, random
from onnx.reference import ReferenceEvaluator

FEEDS = {
    "x": random(2, 5, 13, 21),
    "u": random(2, 32, 13, 21, seed=1),
    "wide": random(2, 37, 13, 21, seed=2),
    "gate": random(2, 37, 1, 1, seed=3),
    "shared_gate": random(1, 37, 1, 1, seed=4),
}
WEIGHTS = {
    "w": random(19, 37, 1, 1),
    "b": random(19),
    **{name: np.abs(random(37, seed=seed)) + np.float32(0.5) for seed, name in enumerate("stmv")},
}
JOIN = node("Concat", "x u", "j", axis=1)
NORM = node("BatchNormalization", "j s t m v", "n")
PAIRS = {"kernel_shape": [2, 2], "strides": [2, 2]}


def conv(x, **attributes):
    return node("Conv", f"{x} w b", "c", **attributes)


CASES = [
    ([JOIN, conv("j")], "Concat+Conv"),
    ([JOIN, NORM, node("Relu", "n", "r"), conv("r")], "Concat+BatchNormalization+Relu+Conv"),
    ([JOIN, NORM, node("Elu", "n", "r"), conv("r")], "Concat+BatchNormalization+Elu+Conv"),
    ([node("Mul", "gate wide", "g"), conv("g"), node("Relu", "c", "r")], "Mul+Conv+Relu"),
    ([node("Mul", "wide shared_gate", "g"), conv("g")], "Mul Conv"),
    ([JOIN, conv("j", strides=[1, 2])], "Concat Conv"),
    ([JOIN, conv("j", pads=[0, 0, 0, 1])], "Concat Conv"),
    ([conv("wide"), node("AveragePool", "c", "p", ceil_mode=1, **PAIRS)], "AveragePool Conv"),
    ([conv("wide"), node("GlobalAveragePool", "c", "p")], "GlobalAveragePool Conv"),
    ([conv("wide"), node("MaxPool", "c", "p", **PAIRS)], "Conv MaxPool"),
    (
        [conv("wide"), node("AveragePool", "c", "p", pads=[1] * 4, count_include_pad=1, **PAIRS)],
        "Conv AveragePool",
    ),
    (
        [conv("wide"), node("Relu", "c", "r"), node("AveragePool", "r", "p", **PAIRS)],
        "Conv+Relu AveragePool",
    ),
]


@pytest.mark.parametrize("isa", ISA_PARAMS)
@pytest.mark.parametrize(("nodes", "steps"), CASES)
def test_steps_and_results(tarn, monkeypatch, isa, nodes, steps):
    monkeypatch.setenv("TARN_MAX_ISA", isa)
    case = Case(nodes, FEEDS, WEIGHTS)
    assert [step["op"] for step in case.plan(tarn)] == steps.split()
    expected = ReferenceEvaluator(case.model()).run(None, FEEDS)[0]
    case.check(expected, threads=2)
