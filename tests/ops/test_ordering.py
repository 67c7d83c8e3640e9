"""Ranking, selection and running totals, against NumPy."""

import numpy as np
import pytest
from movekit import NUMBER_TYPES, Cases, cases, ints, refuses, run, same, zero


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
        y = run("TopK", x, ints([k]), axis=axis, largest=largest, outputs=2)
        same(y, top_k(x, k, axis, largest))


def test_top_k_on_threads_and_in_opset_1():
    x = Cases(0).tensor([7, 9000], [np.float32])
    same(run("TopK", x, k=40, opset=1, outputs=2, threads=3), top_k(x, 40, -1, True))


@pytest.mark.parametrize(("op", "find"), [("ArgMax", np.argmax), ("ArgMin", np.argmin)])
def test_arg_extremes(op, find):
    for c in cases():
        x, axis = lines_case(c)
        if x.dtype.kind == "f" and c.between(0, 1):
            x[x > 90] = np.nan
        keep = c.between(0, 1)
        same(run(op, x, axis=axis, keepdims=keep), find(x, axis, keepdims=bool(keep)))
        last = x.shape[axis] - 1 - find(np.flip(x, axis), axis, keepdims=True)
        same(run(op, x, axis=axis, select_last_index=1), last)
    for x in (np.array([-0.0, 0.0]), np.array([0.0, -0.0]), ints([2**63 - 1, -(2**63), 2**63 - 2])):
        same(run(op, x, keepdims=0), find(x))


@pytest.mark.parametrize(("op", "ufunc"), [("CumSum", np.add), ("CumProd", np.multiply)])
def test_running_totals(op, ufunc):
    for c in cases():
        x, axis = lines_case(c, spread=1)
        exclusive, reverse = c.between(0, 1), c.between(0, 1)
        lines = np.moveaxis(x, axis, 0)[:: -1 if reverse else 1]
        if exclusive:
            lines = np.concatenate([np.full_like(lines[:1], ufunc.identity), lines[:-1]])
        totals = ufunc.accumulate(lines, 0, x.dtype)[:: -1 if reverse else 1]
        y = run(op, x, np.int32(axis), exclusive=exclusive, reverse=reverse)
        same(y, np.moveaxis(totals, 0, axis))
    same(run(op, ints([2**62 + 1] * 3), ints(0)), ufunc.accumulate(ints([2**62 + 1] * 3)))


def test_non_zero():
    for c in cases():
        x = c.tensor([*c.shape(0, 2), c.pick([3, 300])], spread=1)
        same(run("NonZero", x), ints(np.nonzero(x != zero(x.dtype))))
    same(run("NonZero", np.float32(np.nan)), np.zeros((0, 1), np.int64))


def test_compress():
    for c in cases():
        x = c.tensor(c.shape(1))
        axis = c.pick([None, c.axis(x.ndim)])
        condition = c.rng.random(c.between(0, x.size if axis is None else x.shape[axis])) < 0.5
        same(run("Compress", x, condition, axis=axis), x.compress(condition, axis))


@pytest.mark.parametrize("ascending", [0, 1])
def test_unique(ascending):
    for c in cases():
        x = c.tensor(c.shape(1, 3, empty=False), spread=1)
        axis = c.pick([None, c.axis(x.ndim)])
        ranks = np.unique(x, return_inverse=True)[1].reshape(x.shape)
        _, firsts, groups, sizes = np.unique(ranks, True, True, True, axis=axis)
        order = np.arange(len(firsts)) if ascending else np.argsort(firsts)
        firsts, groups = firsts[order], np.argsort(order)[groups.ravel()]
        y = run("Unique", x, axis=axis, sorted=ascending, outputs=4)
        same(y, [x.take(firsts, axis), firsts, groups, sizes[order]])
    same(run("Unique", np.array([np.nan, 0.0, -np.nan, -0.0])), np.array([0, np.nan]))
    same(run("Unique", np.ones((0, 2)), outputs=2), [np.ones(0), ints([])])


def test_det():
    for c in cases():
        n = c.between(0, 6)
        x = c.tensor([*c.shape(0, 2), n, n], [float], spread=2)
        np.testing.assert_allclose(run("Det", x), np.linalg.det(x), 1e-12, 1e-10, strict=True)


def test_bad_arguments_are_errors():
    x = np.ones(2)
    refuses("K is 3", "TopK", x, ints([3]), outputs=2)
    refuses("no elements", "ArgMax", np.ones(0))
    refuses("axis", "CumSum", x, ints(1))
    refuses("axis", "Unique", x, axis=1)
    refuses("condition: index 2", "Compress", x, np.ones(3, bool))
    refuses("condition is", "Compress", x, x)
    refuses("square", "Det", np.ones((2, 3)))
