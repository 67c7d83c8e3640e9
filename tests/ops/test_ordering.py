"""Ranking, selection and running totals, against NumPy."""

import numpy as np
import pytest
from nodekit import AUTO, Node, Setting, assert_same
from samples import NUMBER_TYPES, Cases, cases, ints, zero


def lines_case(c, spread=100):
    """A tensor, and an axis that may be longer than the kernels' blocks."""
    shape = c.shape(1, 3)
    axis = c.axis(len(shape))
    shape[axis] = c.pick([1, 2, 9, 600])
    return c.tensor(shape, NUMBER_TYPES, spread), axis


def top_k(x, k, axis, largest):
    ranks = np.unique(x, return_inverse=True)[1].reshape(x.shape)
    order = np.argsort(-ranks if largest else ranks, axis, kind="stable").take(range(k), axis)
    return [np.take_along_axis(x, order, axis), order]


@pytest.mark.parametrize("largest", [0, 1])
def test_top_k_breaks_ties_by_position(largest):
    for c in cases():
        x, axis = lines_case(c)
        if x.dtype.kind == "f":
            x[x > 90] = np.nan
        k = c.between(0, x.shape[axis])
        y = Node("TopK", x, ints([k]), axis=axis, largest=largest, outputs=2).run()
        assert_same(y, top_k(x, k, axis, largest))


def test_top_k_on_threads_and_in_opset_1():
    x = Cases(0).tensor([7, 9000], [np.float32])
    Node("TopK", x, k=40, opset=1, outputs=2).gives(
        *top_k(x, 40, -1, True), on=[Setting(threads=3)]
    )


@pytest.mark.parametrize(("op", "find"), [("ArgMax", np.argmax), ("ArgMin", np.argmin)])
def test_arg_extremes(op, find):
    for c in cases():
        x, axis = lines_case(c)
        if x.dtype.kind == "f" and c.between(0, 1):
            x[x > 90] = np.nan
        keep = c.between(0, 1)
        Node(op, x, axis=axis, keepdims=keep).gives(find(x, axis, keepdims=bool(keep)), on=AUTO)
        last = x.shape[axis] - 1 - find(np.flip(x, axis), axis, keepdims=True)
        Node(op, x, axis=axis, select_last_index=1).gives(last, on=AUTO)
    for x in (np.array([-0.0, 0.0]), np.array([0.0, -0.0]), ints([2**63 - 1, -(2**63), 2**63 - 2])):
        Node(op, x, keepdims=0).gives(find(x), on=AUTO)


@pytest.mark.parametrize(("op", "ufunc"), [("CumSum", np.add), ("CumProd", np.multiply)])
def test_running_totals(op, ufunc):
    for c in cases():
        x, axis = lines_case(c, spread=1)
        exclusive, reverse = c.between(0, 1), c.between(0, 1)
        lines = np.moveaxis(x, axis, 0)[:: -1 if reverse else 1]
        if exclusive:
            lines = np.concatenate([np.full_like(lines[:1], ufunc.identity), lines[:-1]])
        totals = ufunc.accumulate(lines, 0, x.dtype)[:: -1 if reverse else 1]
        y = Node(op, x, np.int32(axis), exclusive=exclusive, reverse=reverse).output()
        assert_same(y, np.moveaxis(totals, 0, axis))
    Node(op, ints([2**62 + 1] * 3), ints(0)).gives(ufunc.accumulate(ints([2**62 + 1] * 3)), on=AUTO)


def test_non_zero():
    for c in cases():
        x = c.tensor([*c.shape(0, 2), c.pick([3, 300])], spread=1)
        Node("NonZero", x).gives(ints(np.nonzero(x != zero(x.dtype))), on=AUTO)
    Node("NonZero", np.float32(np.nan)).gives(np.zeros((0, 1), np.int64), on=AUTO)


def test_compress():
    for c in cases():
        x = c.tensor(c.shape(1))
        axis = c.pick([None, c.axis(x.ndim)])
        condition = c.rng.random(c.between(0, x.size if axis is None else x.shape[axis])) < 0.5
        Node("Compress", x, condition, axis=axis).gives(x.compress(condition, axis), on=AUTO)


@pytest.mark.parametrize("ascending", [0, 1])
def test_unique(ascending):
    for c in cases():
        x = c.tensor(c.shape(1, 3, empty=False), spread=1)
        axis = c.pick([None, c.axis(x.ndim)])
        ranks = np.unique(x, return_inverse=True)[1].reshape(x.shape)
        _, firsts, groups, sizes = np.unique(ranks, True, True, True, axis=axis)
        order = np.arange(len(firsts)) if ascending else np.argsort(firsts)
        firsts, groups = firsts[order], np.argsort(order)[groups.ravel()]
        y = Node("Unique", x, axis=axis, sorted=ascending, outputs=4).run()
        assert_same(y, [x.take(firsts, axis), firsts, groups, sizes[order]])
    Node("Unique", np.array([np.nan, 0.0, -np.nan, -0.0])).gives(np.array([0, np.nan]), on=AUTO)
    Node("Unique", np.ones((0, 2)), outputs=2).gives(np.ones(0), ints([]), on=AUTO)


def test_det():
    for c in cases():
        n = c.between(0, 6)
        x = c.tensor([*c.shape(0, 2), n, n], [float], spread=2)
        np.testing.assert_allclose(
            Node("Det", x).output(), np.linalg.det(x), 1e-12, 1e-10, strict=True
        )


def test_bad_arguments_are_errors():
    x = np.ones(2)
    Node("TopK", x, ints([3]), outputs=2).fails("K is 3")
    Node("ArgMax", np.ones(0)).fails("no elements")
    Node("CumSum", x, ints(1)).fails("axis")
    Node("Unique", x, axis=1).fails("axis")
    Node("Compress", x, np.ones(3, bool)).fails("condition: index 2")
    Node("Compress", x, x).fails("condition is")
    Node("Det", np.ones((2, 3))).fails("square")
