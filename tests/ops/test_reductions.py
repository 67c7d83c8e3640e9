"""The reduce and softmax engines, and the losses, against NumPy."""

import numpy as np
import pytest
from layerkit import softmax
from nodekit import THREADED, Node
from samples import normal, random_shape

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

REDUCTIONS = {
    "Sum": np.sum,
    "Mean": np.mean,
    "Max": lambda x, **k: np.max(x, initial=-np.inf, **k),
    "Min": lambda x, **k: np.min(x, initial=np.inf, **k),
    "Prod": np.prod,
    "L1": lambda x, **k: np.sum(abs(x), **k),
    "L2": lambda x, **k: np.sqrt(np.sum(x * x, **k)),
    "SumSquare": lambda x, **k: np.sum(x * x, **k),
    "LogSum": lambda x, **k: np.log(np.sum(x, **k)),
    "LogSumExp": lambda x, **k: np.log(np.sum(np.exp(x), **k)),
}


@pytest.mark.parametrize("name", REDUCTIONS)
def test_random_reductions(name):
    rng = np.random.default_rng(list(REDUCTIONS).index(name))
    for _ in range(15):
        x = normal(rng, *random_shape(rng, empty=True))
        x = np.asarray(abs(x) if name == "LogSum" else x)
        if x.size and rng.random() < 0.3:
            x.flat[rng.integers(x.size)] = rng.choice([np.nan, np.inf])
        axes = [a - x.ndim * int(rng.integers(2)) for a in range(x.ndim) if rng.random() < 0.5]
        keep = int(rng.integers(2))
        expected = REDUCTIONS[name](x.astype(float), axis=tuple(axes) or None, keepdims=bool(keep))
        if axes and rng.random() < 0.3:
            case = Node("Reduce" + name, x, opset=11, axes=axes, keepdims=keep)
        else:
            case = Node("Reduce" + name, x, np.int64(axes), keepdims=keep)
        case.computes(expected, atol=2e-5)


@pytest.mark.parametrize("axes", [(1,), (2, 3), (3,), (0, 2), (0, 1), (1, 2, 3), (0,)])
def test_reduction_of_a_channels_last_input(axes):
    x = normal(np.random.default_rng(0), 2, 19, 3, 5)
    Node("ReduceMean", x, np.int64(axes), constants=[1]).after_conv().computes(
        x.mean(axes, keepdims=True)
    )


@pytest.mark.parametrize(("shape", "axis"), [((1, 1 << 20), 1), ((1 << 18, 2), 0), ((3, 1100), 0)])
def test_long_sums_keep_their_precision(shape, axis):
    x = np.full(shape, 0.1, np.float32)
    Node("ReduceMean", x, np.int64([axis])).computes(x.mean(axis, float, keepdims=True), atol=0)


def test_integer_and_empty_reductions():
    big = 2**62 + 1
    Node("ReduceSum", np.int64([big, 2, -1])).computes([big + 1])
    Node("ReduceMean", np.int32([-3, -4])).computes([-3])
    Node("ReduceMax", np.uint64([1, 2**64 - 1])).computes([2**64 - 1])
    Node("ReduceMax", np.int8([])).computes([-128])
    Node("ReduceMin", np.int32([])).computes([2**31 - 1])
    Node("ReduceMin", np.zeros(0, bool)).computes([True])
    Node("ReduceLogSumExp", np.float32([1000, 1000])).computes([1000 + np.log(2)])
    Node("ReduceSumSquare", np.float32([2, -3]), noop_with_empty_axes=1).computes([4, 9])


@pytest.mark.parametrize("op", ["Softmax", "LogSoftmax"])
def test_random_softmaxes(op):
    rng = np.random.default_rng(len(op))
    for _ in range(30):
        x = 10 * normal(rng, *random_shape(rng, 1, empty=True)) + 100
        if x.size and rng.random() < 0.5:
            x.flat[rng.integers(x.size, size=2)] = rng.choice([np.nan, np.inf, -np.inf])
        axis, opset = int(rng.integers(-x.ndim, x.ndim)), int(rng.choice([11, 13]))
        y = softmax(x.astype(float), axis if opset == 13 else tuple(range(axis % x.ndim, x.ndim)))
        y = np.log(y) if op == "LogSoftmax" else y
        Node(op, x, axis=axis, opset=opset).computes(y, atol=1e-6 if op != "Softmax" else 1e-38)


@pytest.mark.parametrize(("axis", "opset"), [(1, 13), (2, 13), (1, 11)])
def test_softmax_of_a_channels_last_input(axis, opset):
    x = normal(np.random.default_rng(0), 2, 19, 3, 5)
    expected = softmax(x, axis if opset == 13 else (1, 2, 3))
    Node("Softmax", x, axis=axis, opset=opset).after_conv().computes(expected)


def test_hardmax_marks_the_first_largest():
    Node("Hardmax", np.float32([[1, 3, 3], [-np.inf] * 3])).computes([[0, 1, 0], [1, 0, 0]])


@pytest.mark.parametrize("axis", [1, 2])
def test_threads_share_the_results(axis):
    x = normal(np.random.default_rng(1), 5, 41, 601)
    Node("Softmax", x, axis=axis).computes(softmax(x.astype(float), axis), on=THREADED)
    Node("ReduceMax", x, np.int64([axis])).computes(x.max(axis, keepdims=True), on=THREADED)


@pytest.mark.parametrize("reduction", ["none", "sum", "mean"])
def test_losses(reduction):
    rng = np.random.default_rng(2)
    x, weights = normal(rng, 3, 5, 4), abs(normal(rng, 5))
    labels = rng.integers(-1, 5, (3, 4))
    logs = np.log(softmax(x, 1))
    used = np.where(labels < 0, 0, weights[labels])
    each = -used * np.take_along_axis(logs, labels[:, None], 1)[:, 0]
    loss = {"none": each, "sum": each.sum(), "mean": each.sum() / used.sum()}[reduction]
    attributes = {"reduction": reduction, "ignore_index": -1}
    Node("NegativeLogLikelihoodLoss", logs, labels, weights, **attributes).computes(loss)
    entropy = Node("SoftmaxCrossEntropyLoss", x, labels, weights, outputs=2, **attributes)
    entropy.computes(loss, logs)


@pytest.mark.parametrize("op", ["NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"])
def test_bad_targets(op):
    x = np.zeros((2, 3), np.float32)
    Node(op, x, np.int64([0, 3])).fails("target 3 is out of range for 3 classes")
    Node(op, x, np.int32([-1, 0])).fails("target -1 is out of range")
    Node(op, x, np.int64([0])).fails(r"the target has shape \[1\]; expected \[2\]")
    Node(op, x, np.int64([0, 0]), x[0, :2]).fails("the weight has shape")
