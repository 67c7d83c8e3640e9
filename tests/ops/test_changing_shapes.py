"""A session that has fused a graph at some sizes must be right at any others."""

import numpy as np
import pytest
from graphkit import Graph
from modelkit import make_model, port, random
from speltkit import Writer, check_in_turn, steps


def resized(g):
    """Changes one length wherever a feed has it, or else only in some of those places."""
    old = g.pick([n for x in g.feeds.values() for n in x.shape])
    new, share = g.pick([0, 1, 1, 2, 3, 4, 6, 9]), g.pick([1, 1, 0.5])

    def length(axis, n):
        return new if n == old and axis != 1 and g.chance(share) else n

    return {
        name: g.random([length(*pair) for pair in enumerate(x.shape)])
        for name, x in g.feeds.items()
    }


@pytest.mark.parametrize("first", range(0, 120, 40))
def test_random_graphs(first):
    valid = 0
    for seed in range(first, first + 40):
        g = Graph(seed)
        g.grow(6)
        model = make_model(g.nodes, [*map(port, g.feeds)], [port(g.results[-1])], g.weights)
        requests = [g.feeds, *(resized(g) for _ in range(5)), g.feeds]
        valid += check_in_turn(model, requests, tolerance=1e-4) - 2
    assert valid > 80


def rms_norm(w, x, form):
    square = w.Mul(x, x) if form % 2 else w.Pow(x, 2.0)
    spread = w.Add(w.ReduceMean(square, [-1]), 0.01)
    if form < 2:
        return w.Div(x, w.Sqrt(spread))
    inverses = {2: w.Reciprocal(w.Sqrt(spread)), 3: w.Div(1.0, w.Sqrt(spread))}
    return w.Mul(inverses.get(form) or w.Pow(spread, -0.5), x)


def gelu(w, x, form):
    slope = (2 / np.pi) ** 0.5
    if form == 0:
        curve = w.Erf(w.Div(x, 2**0.5))
    elif form == 1:
        curve = w.Tanh(w.Mul(w.Add(x, w.Mul(w.Pow(x, 3.0), 0.044715)), slope))
    else:
        curve = w.Tanh(w.Mul(w.Mul(x, slope), w.Add(1.0, w.Mul(w.Mul(0.044715, x), x))))
    return w.Mul(w.Mul(x, 0.5), w.Add(curve, 1.0))


def rotation(w, x, other):
    half = w.Div(w.size(x, -1), 2)
    low, high = w.Slice(x, [0], half, [-1]), w.Slice(x, half, [2**62], [-1])
    return w.Add(w.Mul(x, other), w.Mul(w.Concat(w.Neg(high), low, axis=-1), w.input("third")))


def centred(w, x):
    return w.Sub(x, w.ReduceMean(x, [-1]))


# Each is of x and another operand, with the plan that it should have.
PATTERNS = {
    **{
        f"rms{form}": (lambda w, x, y, f=form: w.Mul(y, rms_norm(w, x, f)), ["RMSNormalization"])
        for form in range(5)
    },
    "layer": (lambda w, x, y: w.Add(rms_norm(w, centred(w, x), 1), y), ["LayerNormalization"]),
    **{
        f"geglu{form}": (lambda w, x, y, f=form: w.Mul(gelu(w, x, f), y), ["Gelu+Mul"])
        for form in range(3)
    },
    "quick": (lambda w, x, y: w.Mul(y, w.Mul(x, w.Sigmoid(w.Mul(x, 1.7)))), ["Swish+Mul"]),
    "rotation": (rotation, ["RotaryEmbedding"]),
    "residual": (lambda w, x, y: w.Add(w.MatMul(x, random(8, 8)), y), ["MatMul+Add"]),
    "factor": (
        lambda w, x, y: w.Div(w.MatMul(x, w.Transpose(y, perm=[0, 2, 1])), sizes(w, x)),
        ["MatMul+Div"],
    ),
}


def sizes(w, x):
    return w.Cast(w.Size(x), to=1)


@pytest.mark.parametrize("name", PATTERNS)
def test_patterns_hold_only_where_they_should(tarn, name):
    w, (write, plan) = Writer(), PATTERNS[name]
    model = w.model(write(w, w.input("x"), w.input("y")))
    pairs = [((2, 5, 8),) * 2, ((3, 9, 8),) * 2, ((2, 5, 8), (1, 1, 8)), ((2, 1, 8), (2, 5, 8))]
    pairs += [((2, 5, 22),) * 2, ((2, 5, 7),) * 2, ((2, 5, 1), (2, 5, 8)), ((2, 0, 8),) * 2]
    pairs += [((2, 5, 8), (2, 5, 1)), ((2, 5, 8), (3, 5, 8)), ((5, 8),) * 2, pairs[0]]
    requests = [
        {p.name: random(*(y if i else x), seed=i) for i, p in enumerate(w.inputs)} for x, y in pairs
    ]
    assert steps(tarn, model, requests[0]) == plan
    assert check_in_turn(model, requests) >= 6


def test_a_gate_of_channels_that_becomes_one_of_pixels():
    w = Writer()
    model = w.model(w.Conv(w.Mul(w.input("x"), w.input("gate")), random(5, 4, 1, 1)))
    shapes = [(2, 4, 1, 1), (2, 4, 3, 3), (2, 1, 1, 1), (1, 4, 1, 1), (2, 4, 1, 1)]
    requests = [{"x": random(2, 4, 3, 3), "gate": random(*shape)} for shape in shapes]
    assert check_in_turn(model, requests) == len(requests)


def test_what_sizes_determine_is_folded_only_while_it_is_small():
    w = Writer()
    x = w.input("x")
    positions = w.Cast(w.Range(0, w.Size(x), 1), to=1)
    model = w.model(w.MatMul(w.Sub(w.Unsqueeze(positions, [1]), positions), x))
    assert check_in_turn(model, [{"x": random(n)} for n in (3, 5, 400, 4, 300)]) == 5


def test_free_sizes_generate_no_code(tarn):
    w = Writer()
    model = w.model(w.Conv(w.input("x"), random(32, 32, 3, 3), strides=[2, 2]))
    steps(tarn, model, {"x": random(1, 32, 9, 9)})
    plan = tarn.json("inspect", "planned.onnx", "--input", "x.npy")["plan"]
    assert {step["kernel"].partition(":")[0] for step in plan} == {"native"}


def scaled(w, y, shape):
    return w.Add(random(*shape, seed=2), w.Mul(y, random(*shape, seed=1)))


@pytest.mark.parametrize(
    ("layer", "shape", "plan"),
    [
        ("conv", (1, 4, 1), ["Conv"]),
        ("conv", (4, 1), ["Conv"]),
        ("conv", (4,), ["Conv", "Mul+Add"]),
        ("conv", (1, 1, 4, 1), ["Conv", "Mul+Add"]),
        ("product", (4,), ["MatMul+Add"]),
        ("biased", (4,), ["MatMul+Add"]),
        ("biased", (4, 1), ["MatMul+Add", "Mul+Add"]),
    ],
)
def test_only_a_scale_for_each_channel_joins_the_weights(tarn, layer, shape, plan):
    def write(w, weights):
        if layer == "conv":
            return scaled(w, w.Conv("x", weights[..., None]), shape)
        y = w.MatMul("x", weights)
        return scaled(w, w.Add(random(4), y) if layer == "biased" else y, shape)

    w, feeds = Writer(), {"x": random(2, 4, 4)}
    w.input("x")
    model = w.model(write(w, random(4, 4, seed=3)))
    assert [op for op in steps(tarn, model, feeds) if op != "Reorder"] == plan
    assert check_in_turn(model, [feeds]) == 1


def test_a_norm_of_each_channel_stays_channels_last(tarn):
    w = Writer()
    x = w.Conv(w.input("x"), random(20, 3, 1))
    y = w.Add(w.Mul(rms_norm(w, centred(w, x), 1), w.input("scale")), w.input("bias"))
    model = w.model(w.Conv(y, random(1, 20, 1)))
    requests = [
        {"x": random(batch, 3, 70), "scale": random(n, 20, 1), "bias": random(n, 20, 1, seed=1)}
        for batch, n in ((2, 1), (2, 2), (1, 1))
    ]
    assert steps(tarn, model, requests[0]) == ["Reorder", "Conv", "LayerNormalization", "Conv"]
    assert check_in_turn(model, requests) == len(requests)
