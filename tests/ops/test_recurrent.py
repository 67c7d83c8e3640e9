"""RNN, GRU and LSTM."""

import numpy as np
import pytest
from modelkit import random
from nodekit import ROUNDING, THREADED, Node, every_kernel
from samples import normal, pick

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
OUTPUTS = {"RNN": 2, "GRU": 2, "LSTM": 3}


def all_inputs(rng, op, ways=1, steps=4, batch=3, hidden=5):
    width = GATES[op] * hidden
    shapes = [(ways, width, 6), (ways, width, hidden), (ways, 2 * width), (ways, batch, hidden)]
    if op == "LSTM":
        shapes += [(ways, batch, hidden), (ways, 3 * hidden)]
    inputs = [normal(rng, steps, batch, 6)] + [normal(rng, *s) / 4 for s in shapes]
    inputs.insert(4, rng.integers(1, max(steps, 1) + 1, batch).astype(np.int32))
    return inputs


@pytest.mark.parametrize("op", GATES)
def test_matches_onnxruntime(op):
    rng = np.random.default_rng(1)
    for _ in range(40):
        direction = pick(rng, "forward", "reverse", "bidirectional")
        hidden, ways = pick(rng, 1, 5, 16, 21), 1 + (direction == "bidirectional")
        inputs = all_inputs(rng, op, ways, pick(rng, 1, 5), pick(rng, 1, 3), hidden)
        inputs[3:] = [pick(rng, x, None) for x in inputs[3:]]
        attributes = pick(rng, {}, {}, {"clip": 0.5})
        if op == "GRU":
            attributes["linear_before_reset"] = pick(rng, 0, 1)
        if op == "LSTM":
            attributes["input_forget"] = pick(rng, 0, 0, 1)
        attributes.update(direction=direction, hidden_size=hidden, opset=pick(rng, 7, 14, 22))
        case = Node(op, *inputs, outputs=OUTPUTS[op], **attributes)
        case.matches_onnxruntime()


@pytest.mark.parametrize(
    "names, alphas, betas",
    [
        (["HardSigmoid", "Softsign", "LeakyRelu"], [0.3, 0.1], [0.4]),
        (["Softplus", "ScaledTanh", "Elu"], [0.5, 0.7], [1.5]),
        (["Affine", "Relu", "ThresholdedRelu"], [0.2, 0.05], [0.3]),
    ],
)
def test_activations(names, alphas, betas):
    inputs = all_inputs(np.random.default_rng(2), "LSTM")
    attributes = {"activations": names, "activation_alpha": alphas, "activation_beta": betas}
    case = Node("LSTM", *inputs, outputs=3, hidden_size=5, **attributes)
    case.matches_onnxruntime()


@pytest.mark.parametrize("op", GATES)
@pytest.mark.parametrize("dtype, tolerance", [("f2", 2e-3), ("f4", 2e-5), ("f8", 2e-5)])
def test_batch_first_in_each_type(op, dtype, tolerance):
    inputs = all_inputs(np.random.default_rng(3), op, ways=2)[:7]
    inputs = [x if i == 4 else x.astype("f2").astype("f4") for i, x in enumerate(inputs)]
    attributes = {"outputs": OUTPUTS[op], "direction": "bidirectional", "hidden_size": 5}
    y, *states = Node(op, *inputs, **attributes).onnxruntime()
    expected = [y.transpose(2, 0, 1, 3)] + [s.swapaxes(0, 1) for s in states]
    inputs = [x.swapaxes(0, 1) if i in (0, 5, 6) else x for i, x in enumerate(inputs)]
    inputs = [x if i == 4 else x.astype(dtype) for i, x in enumerate(inputs)]
    Node(op, *inputs, layout=1, **attributes).gives(
        *[e.astype(dtype) for e in expected], tolerance=tolerance
    )


def test_only_the_last_output_with_threads():
    inputs = all_inputs(np.random.default_rng(4), "LSTM", batch=40, hidden=32)[:7]
    expected = Node("LSTM", *inputs, outputs=3, hidden_size=32).onnxruntime()[2:]
    Node("LSTM", *inputs, outputs=["", "", "c"]).gives(
        *expected, tolerance=ROUNDING, on=every_kernel(threads=2)
    )


def test_empty_sequences_give_zeros():
    inputs = all_inputs(np.random.default_rng(5), "GRU")
    inputs[4][1] = 0
    case = Node("GRU", *inputs, outputs=2, hidden_size=5)
    case.matches_onnxruntime()
    nothing = [np.zeros((0, 1, 3, 5), np.float32), np.zeros((1, 3, 5), np.float32)]
    Node("GRU", inputs[0][:0], *inputs[1:4], outputs=2).gives(*nothing)


def test_bad_arguments():
    inputs = all_inputs(np.random.default_rng(6), "LSTM")
    for index, name in enumerate(
        ["W", "R", "B", "sequence_lens", "initial_h", "initial_c", "P"], 1
    ):
        wrong = [x[..., 1:] if i == index else x for i, x in enumerate(inputs)]
        Node("LSTM", *wrong, hidden_size=5).fails(f"{name} has shape")
    for length in [-1, 5]:
        Node("LSTM", *inputs[:4], np.full(3, length, np.int32)).fails("from 0 to 4")
    Node("LSTM", *inputs, activations=["Tanh"]).fails("expected 3")
    Node("LSTM", *inputs, activations=["Tanh", "Tanh", "Gelu"]).fails("Gelu")


@pytest.mark.parametrize(("op", "gates"), [("RNN", 1), ("GRU", 3), ("LSTM", 4)])
@pytest.mark.parametrize(("batch", "hidden"), [(1, 5), (2, 32), (3, 70), (100, 8)])
@pytest.mark.parametrize("direction", ["reverse", "bidirectional"])
def test_constant_weights_are_packed(op, gates, batch, hidden, direction):
    ways = 1 + (direction == "bidirectional")
    w, r = (random(ways, gates * hidden, n, seed=n) / 4 for n in (6, hidden))
    attributes = {"hidden_size": hidden, "direction": direction}
    case = Node(op, random(9, batch, 6), w, r, outputs=2, constants=[1, 2], **attributes)
    case.gives(*case.run(kernels="reference"), tolerance=1e-4, on=THREADED)
