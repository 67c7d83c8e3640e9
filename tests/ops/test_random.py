"""The random operators, by their statistics. Each bound is over five standard errors wide."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from modelkit import make_model, node, port
from nodekit import AUTO, Node, assert_same, session
from onnx import TensorProto

COUNT = 40_000


def test_uniform_stays_in_its_half_open_range():
    y = Node(
        "RandomUniform", shape=[COUNT], low=2.0, high=4.0, dtype=TensorProto.FLOAT16, seed=1.0
    ).output()
    assert y.dtype == np.float16 and y.min() >= 2 and y.max() < 4
    assert np.abs(np.histogram(y.astype(float), 4, (2, 4))[0] / COUNT - 0.25).max() < 0.012


def test_normal():
    y = Node("RandomNormalLike", np.ones((2, COUNT // 2)), mean=3.0, scale=2.0, seed=1.0).output()
    assert y.shape == (2, COUNT // 2) and y.dtype == np.float64
    assert abs(y.mean() - 3) < 0.06 and abs(y.std() - 2) < 0.04
    assert abs((np.abs(y - 3) < 2).mean() - 0.6827) < 0.013


def test_bernoulli():
    y = Node(
        "Bernoulli", np.tile([0, 0.3, 1], (COUNT, 1)), dtype=TensorProto.BOOL, seed=1.0
    ).output()
    assert not y[:, 0].any() and y[:, 2].all() and abs(y[:, 1].mean() - 0.3) < 0.013


def test_multinomial_takes_unnormalised_logarithms():
    x = 1000 + np.array([[-np.inf, 0, np.log(3), -np.inf]])
    y = Node("Multinomial", x, sample_size=COUNT, seed=1.0).output()
    assert y.dtype == np.int32 and set(y[0]) == {1, 2} and abs((y == 2).mean() - 0.75) < 0.012


def test_dropout_scales_what_it_keeps():
    x = np.arange(1.0, COUNT + 1)
    y, mask = Node("Dropout", x, 0.75, True, seed=1, outputs=2).run()
    assert_same(y, 4 * x * mask)
    assert abs(mask.mean() - 0.25) < 0.012
    Node("Dropout", x, 0.75, False, outputs=2).gives(x, x > 0, on=AUTO)
    Node("Dropout", x, ratio=0.75, opset=7, outputs=2).gives(x, x / x, on=AUTO)


def test_a_seed_fixes_the_sequence_of_runs():
    def two_runs(**seed):
        loaded = session(Node("RandomNormal", shape=[8], **seed).model())
        return [loaded.run(None, {})[0].tolist() for _ in range(2)]

    first, second = two_runs(seed=1.0)
    assert first != second and two_runs(seed=1.0) == [first, second] != two_runs(seed=1.5)
    assert two_runs() != two_runs()


# For each operator: its inputs for a number of rows, and its attributes.
DRAWS = {
    "RandomUniformLike": (lambda rows: [np.ones((rows, 64))], {}),
    "RandomNormalLike": (lambda rows: [np.ones((rows, 64))], {}),
    "Bernoulli": (lambda rows: [np.full((rows, 64), 0.5)], {}),
    "Multinomial": (lambda rows: [np.ones((rows, 5))], {"sample_size": 64}),
    "Dropout": (lambda rows: [np.ones((rows, 64)), np.array(0.5), np.array(True)], {}),
}


def drawer(op, seeded):
    """Opens a session, and returns a function that draws some rows from it."""
    inputs, attributes = DRAWS[op]
    seed = {"seed": 3 if op == "Dropout" else 3.0} if seeded else {}
    case = Node(op, *inputs(1), **attributes, **seed)
    loaded = session(case.model())
    return lambda rows: loaded.run(None, dict(zip(case.feeds, inputs(rows), strict=True)))[0]


@pytest.mark.parametrize("op", DRAWS)
def test_a_seeded_stream_goes_on_across_shapes(op):
    # More shapes than a session keeps plans for, and then the first one again.
    draw, counts = drawer(op, seeded=True), [*range(8, 20), 8]
    assert_same(
        np.concatenate([draw(rows) for rows in counts]), drawer(op, seeded=True)(sum(counts))
    )


@pytest.mark.parametrize("op", DRAWS)
def test_runs_that_overlap_share_out_one_stream(op):
    with ThreadPoolExecutor(4) as threads:
        parts = list(threads.map(drawer(op, seeded=True), [400] * 24))
    whole = np.split(drawer(op, seeded=True)(400 * 24), 24)
    assert sorted(part.tobytes() for part in parts) == sorted(part.tobytes() for part in whole)


@pytest.mark.parametrize("op", DRAWS)
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_forked_children_draw_their_own_numbers(op, tmp_path):
    draw = drawer(op, seeded=False)
    draw(2)
    for name in "ab":
        if (child := os.fork()) == 0:
            try:
                (tmp_path / name).write_bytes(draw(2).tobytes())
            finally:
                os._exit(0)
        os.waitpid(child, 0)
    assert len({draw(2).tobytes(), *((tmp_path / name).read_bytes() for name in "ab")}) == 3


def test_a_seeded_stream_goes_on_when_an_initializer_is_fed():
    nodes = [node("RandomUniformLike", "x", "y", seed=1.0)]
    model = make_model(nodes, [port("x")], [port("y")], {"x": np.zeros(4, np.float32)})
    mixed, plain = (session(model, threads=0) for _ in range(2))
    for feeds in ({}, {"x": np.ones(4, np.float32)}, {}):
        assert_same(mixed.run(None, feeds)[0], plain.run(None, {})[0])


def test_bad_arguments_are_errors():
    Node("Dropout", np.ones(1), 1.0, True).fails("ratio is 1")
    Node("Bernoulli", np.array([2.0])).fails("probability is 2")
    Node("Multinomial", np.full((1, 2), -np.inf)).fails("row 0")
    Node("RandomUniformLike", np.arange(2)).fails("dtype is int64")
    Node("RandomUniform").fails("shape")
