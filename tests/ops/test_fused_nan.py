"""Fusion never changes whether an output is NaN."""

import numpy as np
import pytest
from layerkit import ACTIVATIONS, Case
from modelkit import node, random


def conv(weight_shape, **attributes):
    channels = weight_shape[1] * attributes.get("group", 1)
    weights = {"w": random(*weight_shape, seed=1)}
    return Case(
        [node("Conv", "x w", "c", **attributes)], {"x": random(1, channels, 12, 12)}, weights
    )


def product(op, depth, constant=True):
    case = Case([node(op, "x w", "c")], {"x": random(7, depth)})
    case.operand("w", random(depth, 20, seed=1), constant)
    return case


def batch_norm():
    weights = {name: np.abs(random(16, seed=seed)) for seed, name in enumerate("sbmv")}
    return Case([node("BatchNormalization", "x s b m v", "c")], {"x": random(1, 16, 6, 6)}, weights)


LAYERS = {
    "winograd": lambda: conv((32, 32, 3, 3)),
    "strided": lambda: conv((24, 16, 3, 3), strides=[2, 2]),
    "pointwise": lambda: conv((24, 16, 1, 1)),
    "grouped": lambda: conv((32, 16, 3, 3), group=2),
    "depthwise": lambda: conv((16, 1, 3, 3), group=16),
    "dilated depthwise": lambda: conv((16, 1, 3, 3), group=16, dilations=[2, 2]),
    "matmul": lambda: product("MatMul", 24),
    "variable matmul": lambda: product("MatMul", 24, constant=False),
    "deep gemm": lambda: product("Gemm", 4100),
    "batch norm": batch_norm,
}


def clip(case):
    case.weights |= {"low": np.float32(0), "high": np.float32(6)}
    case.then("Clip", "low", "high")


def gated_by(op, **attributes):
    def add(case):
        x = case.nodes[-1].output[0]
        case.then(op, **attributes)
        case.then("Mul", x)

    return add


def before_a_pointwise_conv(case):
    case.then("Relu")
    if case.feeds["x"].ndim == 4:
        channels = len(case.weights["w" if "w" in case.weights else "s"])
        case.then("Conv", case.operand("mix", random(8, channels, 1, 1), True))


ENDINGS = [
    *(lambda case, op=op: case.then(op, **ACTIVATIONS[op][0]) for op in ACTIVATIONS),
    clip,
    gated_by("Sigmoid"),
    gated_by("HardSigmoid", alpha=1 / 6),
    before_a_pointwise_conv,
]


def one_by_one(case):
    """Runs each node as a model of its own, on the reference kernels."""
    values = dict(case.feeds)
    for step in case.nodes:
        feeds = {name: values[name] for name in step.input if name in values}
        values[step.output[0]] = Case([step], feeds, case.weights).run("reference")
    return values[case.nodes[-1].output[0]]


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("layer", LAYERS)
def test_nan_is_where_the_separate_nodes_put_it(layer, value):
    for ending in ENDINGS:
        case = LAYERS[layer]()
        x = case.feeds["x"]
        x[(0, 5, 4, 4)[: x.ndim]] = value
        ending(case)
        expected = np.isnan(one_by_one(case))
        assert expected.any() or not np.isnan(value)
        for kernels in ("auto", "onednn", "native", "reference"):
            got = np.isnan(case.run(kernels))
            assert (got == expected).all(), (kernels, [step.op_type for step in case.nodes])
