"""What a node gives when all of its arithmetic is float64.

That is ONNX Runtime's float64 kernel, or else ONNX's reference. The operators for which both fall
short of that are written out here.
"""

import math
from dataclasses import replace

import numpy as np
from calls import REFUSALS


def setting(call, name, default):
    """An attribute is a float32."""
    return float(np.float32(call.attributes.get(name, default)))


def attention(call):
    """The default scale goes into Q, since ONNX Runtime rounds it to float32."""
    q = call.inputs[0]
    scale = call.attributes.get("scale", q.shape[-1] ** -0.5)
    return call.with_inputs({0: q * scale}).with_attributes(scale=1.0).onnxruntime()


def average_pool(call):
    """ONNX's reference refuses `ceil_mode` with `auto_pad`."""
    mode = call.attributes.get("auto_pad", "")
    redundant = {"ceil_mode": None} if mode.startswith("SAME") else {"auto_pad": None}
    return call.with_attributes(**redundant).reference()


def gelu(call):
    x = call.inputs[0]
    if call.attributes.get("approximate") == "tanh":
        return [x / (1 + np.exp(-((8 / np.pi) ** 0.5) * (x + 0.044715 * x**3)))]
    return [x * np.vectorize(math.erfc)(-x / 2**0.5) / 2]


def grid_sample(call):
    """ONNX Runtime has a float64 kernel from opset 20, which renamed the modes."""
    mode = call.attributes["mode"].removeprefix("bi")
    return replace(call, opset=20).with_attributes(mode=mode).onnxruntime()


def group_normalization(call):
    x, scale, bias = call.inputs
    groups = x.reshape(len(x), call.attributes["num_groups"], -1)
    deviation = np.sqrt(groups.var(2, keepdims=True) + setting(call, "epsilon", 1e-5))
    y = ((groups - groups.mean(2, keepdims=True)) / deviation).reshape(len(x), len(scale), -1)
    return [(y * scale[:, None] + bias[:, None]).reshape(x.shape)]


def hard_swish(call):
    return [call.inputs[0] * np.clip(call.inputs[0] / 6 + 0.5, 0, 1)]


def mean_variance_normalization(call):
    x, axes = call.inputs[0], (0, 2, 3)
    return [(x - x.mean(axes, keepdims=True)) / (x.std(axes, keepdims=True) + 1e-9)]


def plain_rnn(call):
    """ONNX's reference ignores `sequence_lens` and `clip`."""
    x, w, r = call.inputs[:3]
    (steps, batch, _), (ways, hidden, _) = x.shape, w.shape
    bias = np.zeros((ways, 2 * hidden)) if call.input(3) is None else call.inputs[3]
    lengths = np.full(batch, steps) if call.input(4) is None else call.inputs[4]
    states = np.zeros((ways, batch, hidden)) if call.input(5) is None else call.inputs[5].copy()
    y, bound = np.zeros((steps, *states.shape)), setting(call, "clip", np.inf)
    for way, row in np.ndindex(ways, batch):
        backwards = way == 1 or call.attributes["direction"] == "reverse"
        for t in range(lengths[row])[:: -1 if backwards else 1]:
            total = w[way] @ x[t, row] + r[way] @ states[way, row] + bias[way].reshape(2, -1).sum(0)
            y[t, way, row] = states[way, row] = np.tanh(total.clip(-bound, bound))
    return [y, states][: call.outputs]


def shrink(call):
    x = call.inputs[0]
    return [
        np.where(abs(x) > setting(call, "lambd", 0.5), x - np.sign(x) * setting(call, "bias", 0), 0)
    ]


FORMULAS = {
    "Attention": attention,
    "AveragePool": average_pool,
    "DFT": lambda call: call.reference(),
    "Gelu": gelu,
    "GridSample": grid_sample,
    "GroupNormalization": group_normalization,
    "HardSwish": hard_swish,
    "MeanVarianceNormalization": mean_variance_normalization,
    "RNN": plain_rnn,
    "Shrink": shrink,
    "Sigmoid": lambda call: [1 / (1 + np.exp(-call.inputs[0]))],
}


def in_float64(call):
    wide = call.as_type("f2", "f8").as_type("f4", "f8")
    if call.op in FORMULAS:
        with np.errstate(over="ignore"):
            return [np.asarray(y) for y in FORMULAS[call.op](wide)]
    try:
        return wide.onnxruntime()
    except REFUSALS:
        return wide.reference()
