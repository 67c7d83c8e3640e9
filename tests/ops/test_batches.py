"""A large batch runs a few samples at a time, and gives what it gives whole."""

import numpy as np
import pytest
from layerkit import Case
from modelkit import make_model, node, port, random

from tarn import InferenceSession, SessionOptions

# A sample is 1 MiB, so one thread takes one at a time.
BATCH, SAMPLE = 3, (16, 128, 128)


def integers(*values):
    return np.array(values, np.int64)


def vector(length, seed):
    return np.abs(random(length, seed=seed)) + np.float32(0.5)


# Each makes b from a, with these weights.
INDEPENDENT = {
    "conv": ([node("Conv", "a w", "b")], {"w": random(8, 16, 1, 1)}),
    "residual": ([node("Conv", "a w", "c"), node("Add", "c x", "b")], {"w": random(16, 16, 1, 1)}),
    "conv_transpose": ([node("ConvTranspose", "a w", "b")], {"w": random(16, 8, 1, 2)}),
    "pool": ([node("MaxPool", "a", "b", kernel_shape=[3, 3], strides=[2, 2])], {}),
    "gate": ([node("GlobalAveragePool", "a", "g"), node("Mul", "a g", "b")], {}),
    "gated_conv": (
        [
            node("Concat", "a x", "j", axis=1),
            node("GlobalAveragePool", "j", "g"),
            node("Mul", "j g", "m"),
            node("Conv", "m w", "b"),
        ],
        {"w": random(8, 32, 1, 1)},
    ),
    "bias": ([node("Sub", "w a", "b")], {"w": random(1, 16, 1, 1)}),
    "batch_norm": (
        [node("BatchNormalization", "a s t m v", "b")],
        {name: vector(16, seed) for seed, name in enumerate("stmv")},
    ),
    "layer_norm": ([node("LayerNormalization", "a s", "b")], {"s": vector(128, 0)}),
    "instance_norm": (
        [node("InstanceNormalization", "a s t", "b")],
        {"s": vector(16, 0), "t": vector(16, 1)},
    ),
    "softmax": ([node("Softmax", "a", "b", axis=2)], {}),
    "reduce": ([node("ReduceSum", "a axes", "b")], {"axes": integers(1)}),
    "matmul": ([node("MatMul", "a w", "b")], {"w": random(128, 8)}),
    "attention": (
        [node("Transpose", "x", "t", perm=[0, 1, 3, 2]), node("MatMul", "a t", "b")],
        {},
    ),
    "split_and_join": (
        [node("Split", "a sizes", "p q", axis=1), node("Concat", "q x p", "b", axis=1)],
        {"sizes": integers(5, 11)},
    ),
    "shuffle": (
        [node("Reshape", "a to", "r"), node("Transpose", "r", "b", perm=[0, 2, 1, 3])],
        {"to": integers(BATCH, 4, 4, -1)},
    ),
    "resize": ([node("Resize", ["a", "", "by"], "b")], {"by": np.float32([1, 1, 0.5, 2])}),
}

MIXING = {
    "softmax": ([node("Softmax", "a", "b", axis=0)], {}),
    "constant_for_each_sample": ([node("Add", "a w", "b")], {"w": random(BATCH, 1, 1, 1)}),
    "weights_for_each_sample": ([node("MatMul", "a w", "b")], {"w": random(BATCH, 1, 128, 8)}),
    "joined_constant": ([node("Concat", "a w", "b", axis=1)], {"w": random(BATCH, 1, 128, 128)}),
    "layer_norm": ([node("LayerNormalization", "a s", "b", axis=0)], {"s": vector(1, 0)}),
    "reversal": (
        [node("Slice", "a from to axes steps", "b")],
        {"from": integers(-1), "to": integers(-9), "axes": integers(0), "steps": integers(-1)},
    ),
    "batch_swapped_with_its_equal": (
        [node("Slice", "a from to axes", "s"), node("Transpose", "s", "b", perm=[1, 0, 2, 3])],
        {"from": integers(0), "to": integers(BATCH), "axes": integers(1)},
    ),
    "sum_over_the_batch": (
        [node("Slice", "a from to axes", "s"), node("ReduceSum", "s from", "b", keepdims=0)],
        {"from": integers(0), "to": integers(BATCH), "axes": integers(1)},
    ),
    "indices": (
        [node("MaxPool", "a", "p i", kernel_shape=[2, 2]), node("Cast", "i", "b", to=1)],
        {},
    ),
}


def between_activations(nodes, weights, shape=(BATCH, *SAMPLE)):
    """Two element-wise nodes before them would become one step."""
    first = [node("Neg", "x", "n"), node("Softmax", "n", "a")]
    return Case([*first, *nodes, node("Neg", "b", "z")], {"x": random(*shape)}, weights)


def batches_seen(case, tarn):
    return [step["shape"][0] for step in case.plan(tarn, "--threads", "1")]


@pytest.mark.parametrize("name", INDEPENDENT)
def test_independent_samples_are_sliced(tarn, name):
    case = between_activations(*INDEPENDENT[name])
    case.check(case.run("reference"))
    assert set(batches_seen(case, tarn)) == {1}


@pytest.mark.parametrize("name", MIXING)
def test_nodes_that_mix_samples_get_them_all(tarn, name):
    case = between_activations(*MIXING[name])
    case.check(case.run("reference"), tolerance=1e-6 if name == "indices" else 1e-5)
    assert {1, BATCH} <= set(batches_seen(case, tarn))


def test_the_last_slice_overlaps_the_one_before(tarn):
    case = between_activations([node("Sqrt", "a", "b")], {}, (67, 4, 128, 128))
    case.check(case.run("reference"))
    assert batches_seen(case, tarn) == [4] * 3 * 17


def test_a_small_batch_stays_whole(tarn):
    case = between_activations([node("Sqrt", "a", "b")], {}, (BATCH, 16, 32, 32))
    assert batches_seen(case, tarn) == [BATCH] * 3


def test_results_leave_from_the_middle_and_as_views():
    x = random(BATCH, *SAMPLE)
    nodes = [
        node("Flatten", "x", "flat_x"),
        node("Neg", "x", "n"),
        node("Flatten", "n", "flat_n"),
        node("Abs", "n", "a"),
        node("Softmax", "a", "s", axis=0),
        node("Add", "s n", "t"),
        node("Mul", "t a", "y"),
    ]
    outputs = [port(name, None) for name in ("flat_x", "n", "flat_n", "y")]
    model = make_model(nodes, [port("x", x.shape)], outputs).SerializeToString()
    sliced, whole = (
        InferenceSession(model, SessionOptions(intra_op_num_threads=1, kernels=k)).run(
            None, {"x": x}
        )
        for k in ("auto", "reference")
    )
    for got, expected in zip(sliced, whole, strict=True):
        np.testing.assert_allclose(got, expected, atol=1e-5)
