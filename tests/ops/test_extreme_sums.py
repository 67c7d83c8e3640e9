"""Normalisations and reductions whose sums leave float32's range, against NumPy in float64."""

import numpy as np
import pytest
from nodekit import EVERY_KERNEL, THREADED, Node
from samples import normal

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
sizes = pytest.mark.parametrize("size", [1e20, 3e38, 1e-25])


def extreme(size, *shape):
    """Entry 1 of the first axis has values near ±size, and the others are ordinary."""
    rng = np.random.default_rng(0)
    x = normal(rng, *shape)
    x[1] = size * rng.uniform(0.5, 1, shape[1:]) * rng.choice([-1, 1, 1], shape[1:])
    return x


def standardize(x, axes):
    return (x - x.mean(axes, keepdims=True)) / x.std(axes, keepdims=True)


@sizes
@pytest.mark.parametrize("in_place", [False, True])
def test_rows(size, in_place):
    x, (scale, bias) = extreme(size, 3, 67), normal(np.random.default_rng(1), 2, 67)
    wide = x.astype(float)
    length = np.linalg.norm(wide, axis=1, keepdims=True)
    for op, inputs, attributes, expected in [
        (
            "LayerNormalization",
            [scale, bias],
            {"epsilon": 0.0},
            standardize(wide, 1) * scale + bias,
        ),
        ("RMSNormalization", [scale], {"epsilon": 0.0}, wide / length * np.sqrt(67) * scale),
        ("LpNormalization", [], {"p": 2}, wide / length),
        ("LpNormalization", [], {"p": 1}, wide / abs(wide).sum(1, keepdims=True)),
    ]:
        case = Node(op, -x if in_place else x, *inputs, **attributes)
        if in_place:
            case.after("Neg").then("Neg")
        case.computes(-expected if in_place else expected)


@sizes
def test_the_statistics_of_a_row(size):
    x = extreme(size, 3, 67)
    wide = x.astype(float)
    case = Node("LayerNormalization", x, np.ones(67, np.float32), epsilon=0.0, outputs=3)
    mean, factor = wide.mean(1, keepdims=True), 1 / wide.std(1, keepdims=True)
    case.computes(standardize(wide, 1), mean, factor, rtol=1e-4, atol=0)


@sizes
@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize(("opset", "entries"), [(18, 3), (21, 18)])
def test_groups(size, channels_last, opset, entries):
    groups = extreme(size, 3, 6, 5, 7)
    scale, bias = normal(np.random.default_rng(1), 2, entries)
    x = groups.reshape(1, 18, 5, 7)
    case = Node("GroupNormalization", x, scale, bias, num_groups=3, epsilon=0.0, opset=opset)
    if channels_last:
        case.after_conv()
    scale, bias = (np.repeat(v, 18 // entries).reshape(18, 1, 1) for v in (scale, bias))
    expected = standardize(groups.astype(float), (1, 2, 3)).reshape(x.shape) * scale + bias
    case.computes(expected, on=EVERY_KERNEL + THREADED)


@pytest.mark.parametrize(("size", "bias"), [(1e20, 1.0), (3e38, 1.0), (1e-23, 1e-45)])
def test_lrn(size, bias):
    x = extreme(size, 2, 4, 19)
    windows = [x[:, max(c - 1, 0) : c + 2].astype(float) for c in range(4)]
    squares = np.stack([(w * w).sum(1) for w in windows], 1)
    expected = x / np.sqrt(float(np.float32(bias)) + squares)
    Node("LRN", x, size=3, alpha=3.0, beta=0.5, bias=bias).computes(expected)


@sizes
@pytest.mark.parametrize("axis", [0, 1])
def test_reductions(size, axis):
    x = extreme(size, 3, 700)
    for op, values, function in [
        ("ReduceMean", x, lambda v: v.mean(1)),
        ("ReduceL2", x / 64, lambda v: np.linalg.norm(v, axis=1)),
        ("ReduceLogSum", abs(x), lambda v: np.log(v.sum(1))),
    ]:
        given = values if axis else values.T.copy()
        case = Node(op, given, np.int64([axis]), keepdims=0, constants=[1])
        case.computes(function(values.astype(float)), rtol=1e-4, atol=0)


def test_a_sum_that_overflows_on_the_way():
    x = np.float32([2.0**127] * 128 + [-(2.0**127)] * 127)
    Node("ReduceSum", x, keepdims=0).computes(np.float32(2.0**127))
