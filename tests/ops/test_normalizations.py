"""The normalisations, against NumPy."""

import numpy as np
import pytest
from nodekit import EVERY_KERNEL, THREADED, Node
from samples import narrowed, normal, random_shape

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def standardize(x, axes, epsilon=1e-5):
    """The result, the means, and the reciprocals of the deviations."""
    x = x.astype(float)
    mean, factor = x.mean(axes, keepdims=True), (x.var(axes, keepdims=True) + epsilon) ** -0.5
    return (x - mean) * factor, mean, factor


def along_channels(v, x):
    return v.astype(float).reshape(-1, *[1] * (x.ndim - 2))


@pytest.mark.parametrize("activation", [None, "Relu", "Tanh", "Sin"])
def test_batch_normalization(activation):
    rng = np.random.default_rng(0)
    function = {None: np.asarray, "Relu": lambda y: np.maximum(y, 0), "Tanh": np.tanh}
    for trial in range(8):
        x = normal(rng, *random_shape(rng, 2 + trial % 2))
        scale, bias, mean, variance = (normal(rng, x.shape[1]) for _ in range(4))
        inputs = [scale, bias, mean, abs(variance) + 0.1]
        case = Node("BatchNormalization", x, *inputs, constants=range(1, 5 - trial % 3 // 2))
        if trial % 2:
            # Neg keeps the normalisation from folding into the Conv.
            case.after_conv().after("Neg")
            x = -x
        else:
            x.flat[0] = np.nan
        if activation:
            case.then(activation)
        scale, bias, mean, variance = (along_channels(v, x) for v in inputs)
        y = (x - mean) / np.sqrt(variance + 1e-5) * scale + bias
        case.computes(function.get(activation, np.sin)(y), atol=1e-5)


@pytest.mark.parametrize("shape", [(3, 2, 5), (1 << 38, 2, 0)])
def test_batch_normalization_in_training(shape):
    x, ones = normal(np.random.default_rng(0), *shape), np.ones(2, np.float32)
    y, mean, factor = standardize(x, (0, 2)) if x.size else (x, ones * np.nan, ones * np.nan)
    case = Node("BatchNormalization", x, *[ones] * 4, outputs=3, training_mode=1, momentum=0.5)
    case.computes(y + 1, (1 + mean.ravel()) / 2, (1 + factor.ravel() ** -2 - 1e-5) / 2)


@pytest.mark.parametrize(("size", "shape"), [(1, (2, 3)), (4, (2, 6, 19)), (9, (1, 5, 6, 7))])
def test_lrn(size, shape):
    x = 3 * normal(np.random.default_rng(size), *shape)
    windows = [x[:, max(c - (size - 1) // 2, 0) : c + size // 2 + 1] for c in range(shape[1])]
    squares = np.stack([(w * w).sum(1) for w in windows], 1)
    expected = x / (2 + 0.5 / size * squares) ** 0.625
    Node("LRN", x, size=size, alpha=0.5, beta=0.625, bias=2.0).computes(expected)


def test_random_layer_and_rms_normalizations():
    rng = np.random.default_rng(1)
    for _ in range(25):
        x = normal(rng, *random_shape(rng, 1, empty=True))
        axis = int(rng.integers(-x.ndim, x.ndim))
        axes = tuple(range(axis % x.ndim, x.ndim))
        shapes = [x.shape[axis:] if rng.random() < 0.5 else narrowed(rng, x.shape) for _ in "sb"]
        scale, bias = (normal(rng, *shape) for shape in shapes)
        y, mean, factor = standardize(x, axes, 0.01)
        layer = Node("LayerNormalization", x, scale, bias, outputs=3, axis=axis, epsilon=0.01)
        layer.computes(y * scale + bias, mean, factor, atol=1e-5)
        y = x / np.sqrt(np.mean(x * x, axes, float, keepdims=True) + 1e-5)
        Node("RMSNormalization", x, scale, axis=axis).computes(y * scale)


def test_layer_normalization_of_awkward_rows():
    x = normal(np.random.default_rng(2), 5, 768)
    x[0] += 1000
    x[1] = 1234.567
    x[2, 5], x[3, 0] = np.nan, np.inf
    Node("LayerNormalization", x, np.float32([1])).computes(standardize(x, 1)[0], atol=1e-4)


def test_instance_and_group_normalizations():
    rng = np.random.default_rng(3)
    for groups, members, rest in [(1, 3, [5]), (3, 2, [4, 9]), (2, 17, []), (4, 1, [3, 2, 7])]:
        x = normal(rng, 2, groups * members, *rest)
        scale, bias = normal(rng, x.shape[1]), normal(rng, x.shape[1])
        y = standardize(x.reshape(2, groups, -1), 2)[0].reshape(x.shape)
        expected = y * along_channels(scale, x) + along_channels(bias, x)
        Node("GroupNormalization", x, scale, bias, num_groups=groups).computes(expected)

        few = [scale[:groups], bias[:groups]]
        many = [along_channels(v.repeat(members), x) for v in few]
        old = Node("GroupNormalization", x, *few, num_groups=groups, opset=18)
        old.computes(y * many[0] + many[1])

        y = standardize(x, tuple(range(2, x.ndim)))[0]
        expected = y * along_channels(scale, x) + along_channels(bias, x)
        Node("InstanceNormalization", x, scale, bias).computes(expected)


@pytest.mark.parametrize(
    ("groups", "shape"), [(1, (2, 3, 5)), (4, (2, 20, 7, 9)), (19, (1, 19, 2900))]
)
def test_group_normalization_of_a_channels_last_input(groups, shape):
    rng = np.random.default_rng(groups)
    x, scale, bias = normal(rng, *shape) + 5, normal(rng, shape[1]), normal(rng, shape[1])
    y = standardize(x.reshape(len(x), groups, -1), 2)[0].reshape(shape)
    for opset, repeats in [(21, 1), (18, shape[1] // groups)]:
        given = [scale[::repeats], bias[::repeats]]
        each = [along_channels(v.repeat(repeats), x) for v in given]
        case = Node("GroupNormalization", x, *given, num_groups=groups, opset=opset)
        case.after_conv().computes(y * each[0] + each[1], atol=1e-5, on=EVERY_KERNEL + THREADED)


@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize("p", [1, 2])
def test_lp_normalization(p, axis):
    x = normal(np.random.default_rng(4), 3, 4, 19)
    x[0, 0] = x[:, 1, 1] = 0
    expected = np.nan_to_num(x / np.linalg.norm(x, p, axis, keepdims=True))
    Node("LpNormalization", x, p=p, axis=axis).computes(expected)


@pytest.mark.parametrize("axes", [None, [1], [-1, -2], [0, 1, 2, 3]])
def test_mean_variance_normalization(axes):
    x = normal(np.random.default_rng(5), 2, 7, 3, 11)
    expected = standardize(x, tuple(axes or [0, 2, 3]), 0)[0]
    Node("MeanVarianceNormalization", x, axes=axes).computes(expected)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float16, 1e-3), (np.float64, 1e-12)])
def test_other_types(dtype, tolerance):
    x = normal(np.random.default_rng(6), 3, 300).astype(dtype)
    case = Node("LayerNormalization", x, x[0], epsilon=0.125)
    case.computes(standardize(x, 1, 0.125)[0] * x[0], rtol=tolerance, atol=tolerance / 100)


def test_threads_share_the_rows():
    x = normal(np.random.default_rng(7), 3, 101, 257)
    case = Node("LayerNormalization", x, x[0, 0])
    case.computes(standardize(x, 2)[0] * x[0, 0], on=THREADED)


def test_refusals():
    x, three, four = (np.ones(shape, np.float32) for shape in [(2, 4, 5), 3, 4])
    Node("LayerNormalization", x, three).fails(r"the scale has shape \[3\]")
    Node("LayerNormalization", x, x, three).fails(r"the bias has shape \[3\]")
    Node("RMSNormalization", x, x, axis=3).fails("axis")
    Node("InstanceNormalization", x, four, three).fails(r"expected \[4\]")
    Node("GroupNormalization", x, four, four, num_groups=3).fails("do not divide into 3")
    Node("GroupNormalization", x, four, four, num_groups=0).fails("must be positive")
    Node("LpNormalization", x, p=3).fails("expected 1 or 2")
    Node("MeanVarianceNormalization", x).fails("axis")
