import os

import numpy as np
import pytest
from layerkit import Case, convolve
from modelkit import node, random

CASES = int(os.environ.get("TARN_RANDOM_CASES", "60"))


def random_conv(seed):
    rng = np.random.default_rng(seed)
    rank = rng.choice([1, 2, 2, 2, 3, 4])

    def per_axis(choices, count=rank):
        return rng.choice(choices, count).tolist()

    kernel = per_axis([1, 2, 3, 5][: 6 - rank]) if rng.random() < 0.8 else [1] * rank
    attributes = {
        "group": int(rng.choice([1, 1, 1, 2, 3, 8, 20])),
        "strides": per_axis([1, 1, 2, 3]),
        "dilations": per_axis([1, 1, 1, 2, 3]),
        "pads": per_axis([0, 0, 1, 1, 2, 6] if rng.random() < 0.7 else [0], 2 * rank),
    }
    group, pads = attributes["group"], attributes["pads"]
    channels, filters = rng.choice([1, 3, 8, 17, 32] if group < 8 else [1, 1, 1, 2], 2)
    size = [
        max(1, (k - 1) * d + 1 - pads[a] - pads[rank + a]) + rng.integers([300, 18, 6, 2][rank - 1])
        for a, (k, d) in enumerate(zip(kernel, attributes["dilations"], strict=True))
    ]
    x = random(rng.integers(1, 3), group * channels, *size, seed=seed)
    w = random(group * filters, channels, *kernel, seed=seed + 1)
    w /= np.sqrt(w[0].size)
    bias = random(len(w), seed=seed + 2) if rng.random() < 0.6 else None
    case = Case(feeds={"x": x})
    inputs = ["x", case.operand("w", w, rng.random() < 0.8)]
    if bias is not None:
        inputs.append(case.operand("bias", bias, rng.random() < 0.8))
    case.nodes.append(node("Conv", inputs, "c", **attributes))
    return case, case.add_random_epilogue(rng, convolve(x, w, bias, **attributes))


@pytest.mark.parametrize("seed", range(CASES))
def test_random_convolutions(seed):
    case, expected = random_conv(seed)
    for kernels in ("onednn", "reference"):
        case.check(expected, kernels, threads=1 + seed % 2)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float16, 1e-3), (np.float64, 1e-14)])
def test_other_types(dtype, tolerance):
    x, w = random(2, 4, 6, 5).astype(dtype), random(3, 4, 3, 2, seed=1).astype(dtype)
    case = Case([node("Conv", "x w", "c", pads=[1, 0, 0, 1])], {"x": x}, {"w": w})
    case.check(convolve(x, w, pads=[1, 0, 0, 1]), tolerance=tolerance)


@pytest.mark.parametrize("shape", [(1, 0, 3), (1, 2, 0)])
def test_an_empty_input_leaves_the_bias(shape):
    x, w, bias = random(*shape), random(4, shape[1], 1), random(4)
    case = Case([node("Conv", "x w b", "c", pads=[1, 1])], {"x": x}, {"w": w, "b": bias})
    case.check(np.broadcast_to(bias[:, None], (1, 4, shape[2] + 2)))


def test_a_stride_past_32_bits():
    x, w = random(1, 2, 5), random(3, 2, 2)
    case = Case([node("Conv", "x w", "c", strides=[2**32 + 1])], {"x": x}, {"w": w})
    case.check(convolve(x[..., :2], w))


@pytest.mark.parametrize("kernels", ["auto", "onednn", "reference"])
def test_a_residual_that_is_also_the_input(kernels):
    x, w = random(1, 32, 20, 20), random(32, 32, 3, 3, seed=1) / 16
    same = {"pads": [1] * 4}
    nodes = [node("Conv", "x w", "a", **same), node("Conv", "a w", "b", **same)]
    a = convolve(x, w, **same)
    case = Case([*nodes, node("Add", "a b", "c")], {"x": x}, {"w": w})
    case.check(a + convolve(a, w, **same), kernels)


def test_one_weight_in_two_roles():
    x, w = random(1, 16, 5, 5), random(16, 8, 1, 1, seed=1)
    nodes = [node("Conv", "x w", "a", group=2), node("Reshape", "w shape", "v")]
    weights = {"w": w, "shape": np.array([8, 16, 1, 1])}
    case = Case([*nodes, node("Conv", "a v", "b")], {"x": x}, weights)
    case.check(convolve(convolve(x, w, group=2), w.reshape(8, 16, 1, 1)))
