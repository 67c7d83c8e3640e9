"""Gathers, scatters and OneHot, against NumPy."""

import numpy as np
import pytest
from layerkit import Case
from modelkit import node
from nodekit import AUTO, Node, Setting, assert_same
from samples import ANY_TYPES, NUMBER_TYPES, Cases, cases, ints

REDUCTIONS = {"none": None, "add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum}
reductions = pytest.mark.parametrize("reduction", REDUCTIONS)


def element_case(c, types=ANY_TYPES):
    """Data, an axis, indices, and the NumPy index that they stand for."""
    x = c.tensor(c.shape(1, empty=False), types, spread=3)
    axis = c.axis(x.ndim)
    shape = [c.between(1, d) for d in x.shape]
    shape[axis] = c.between(0, 4)
    indices, where = c.indices(shape, x.shape[axis]), list(np.indices(shape))
    where[axis] = indices
    return x, axis, indices, tuple(where)


def tuple_case(c, types=ANY_TYPES, batch_axes=0):
    x = c.tensor(c.shape(batch_axes + 1, empty=False), types, spread=3)
    shape = [*x.shape[:batch_axes], *c.shape(1, 2)]
    lengths = x.shape[batch_axes : c.between(batch_axes + 1, x.ndim)]
    columns = [c.indices(shape, length) for length in lengths]
    return x, ints(np.stack(columns, -1)), (*np.indices(shape)[:batch_axes], *columns)


def scattered(x, where, updates, reduction):
    y = x.copy()
    if reduction == "none":
        y[where] = updates
    else:
        REDUCTIONS[reduction].at(y, where, updates)
    return y


def test_gather():
    for c in cases():
        shape = c.shape(1)
        axis = c.axis(len(shape))
        shape[axis] += 1
        x, indices = c.tensor(shape), c.indices(c.shape(0, 2), shape[axis])
        Node("Gather", x, indices, axis=axis).gives(
            np.asarray(x.take(indices, axis), x.dtype), on=AUTO
        )


def test_gather_elements():
    for c in cases():
        x, axis, indices, where = element_case(c)
        Node("GatherElements", x, indices, axis=axis).gives(x[where], on=AUTO)


def test_gather_nd():
    for c in cases():
        batch_axes = c.between(0, 2)
        x, indices, where = tuple_case(c, batch_axes=batch_axes)
        Node("GatherND", x, indices, batch_dims=batch_axes).gives(x[where], on=AUTO)


def test_threads_share_large_gathers():
    c = Cases(0)
    x, indices = c.tensor([7, 50, 201], [np.float32]), c.indices([7, 71, 201], 50)
    Node("GatherElements", x, indices, axis=1).gives(
        np.take_along_axis(x, indices, 1), on=[Setting(threads=3)]
    )
    Node("Gather", x, indices[0, :, 0], axis=1).gives(
        x[:, indices[0, :, 0]], on=[Setting(threads=3)]
    )
    rows = ints(indices[:, :, :1])
    Node("GatherND", x, rows, batch_dims=1).gives(
        np.take_along_axis(x, rows, 1), on=[Setting(threads=3)]
    )


@reductions
def test_scatter_elements(reduction):
    for c in cases(40):
        x, axis, indices, where = element_case(
            c, ANY_TYPES if reduction == "none" else NUMBER_TYPES
        )
        updates = c.tensor(indices.shape, [x.dtype], spread=3)
        y = Node("ScatterElements", x, indices, updates, axis=axis, reduction=reduction).output()
        assert_same(y, scattered(x, where, updates, reduction))


@reductions
def test_scatter_nd(reduction):
    for c in cases(40):
        x, indices, where = tuple_case(c, ANY_TYPES if reduction == "none" else NUMBER_TYPES)
        updates = c.tensor(x[where].shape, [x.dtype], spread=1)
        y = Node("ScatterND", x, indices, updates, reduction=reduction).output()
        assert_same(y, scattered(x, where, updates, reduction))


@pytest.mark.parametrize("updates", ["data", "view", "other"])
def test_scatter_overwrites_its_data_only_if_the_updates_lie_elsewhere(updates):
    x = np.arange(1, 7, dtype=np.float32)
    nodes = [
        node("Neg", "x", "data"),
        node("Flatten", "data", "flat"),
        node("Squeeze", "flat", "view"),
        node("Neg", "x", "other"),
        node("ScatterElements", f"data places {updates}", "r"),
        node("Neg", "r", "s"),
    ]
    Case(nodes, {"x": x}, {"places": ints(range(5, -1, -1))}).check(x[::-1])


def test_scatter_keeps_nan_in_long_slices():
    x, updates = Cases(0).tensor([2, 600], [float]), Cases(1).tensor([1, 600], [float])
    x[1, 3] = updates[0, 555] = np.nan
    y = Node("ScatterND", x, ints([[1]]), updates, reduction="max").output()
    assert_same(y, np.stack([x[0], np.maximum(x[1], updates[0])]))


@pytest.mark.parametrize("mode", ["linear", "circular"])
@pytest.mark.parametrize("last", [(), (0,)], ids=["copied", "in_place"])
def test_tensor_scatter(mode, last):
    for c in cases(30):
        cache = c.tensor(c.shape(2, empty=False))
        axis = c.between(1, cache.ndim - 1)
        shape, capacity = list(cache.shape), cache.shape[axis]
        shape[axis] = length = c.between(0, capacity)
        update, expected = c.tensor(shape, [cache.dtype]), cache.copy()
        starts = [c.between(0, capacity - length if mode == "linear" else 20) for _ in cache]
        for batch, start in enumerate(starts):
            places = (start + np.arange(length)) % capacity
            np.moveaxis(expected, axis, 1)[batch, places] = np.moveaxis(update, axis, 1)[batch]
        options = {"axis": axis, "mode": mode, "channels_last": last}
        Node("TensorScatter", cache, update, ints(starts), **options).gives(expected, on=AUTO)


def test_one_hot():
    for c in cases():
        indices, values = c.tensor(c.shape(0, 3), [np.int32, np.float32], spread=6), c.tensor([2])
        depth, axis, opset = c.between(1, 5), c.axis(indices.ndim + 1), c.pick([9, 11])
        hot = np.where((indices < 0) & (opset >= 11), indices + depth, indices)
        chosen = np.moveaxis(hot[..., None] == np.arange(depth), -1, axis)
        y = Node("OneHot", indices, np.float32(depth), values, axis=axis, opset=opset).output()
        assert_same(y, values[chosen.astype(int)])


@pytest.mark.parametrize("index", [3, -4, 2**63 - 1, -(2**63)])
def test_an_index_out_of_range_is_an_error(index):
    x, one, saying = np.ones(3), np.ones(1), f"index {index} is out of range"
    Node("Gather", x, ints(index)).fails(saying)
    Node("GatherElements", x, ints([index])).fails(saying)
    Node("GatherND", x, ints([index])).fails(saying)
    Node("Scatter", x, ints([index]), one, opset=9).fails(saying)
    Node("ScatterND", x, ints([[index]]), one).fails(saying)
    Node("TensorScatter", x[None], one[None], ints([index]), axis=1).fails("does not fit")


def test_shapes_are_checked():
    x = np.ones((2, 2))
    Node("GatherElements", x, ints([[0, 0, 0]])).fails("exceeds data")
    Node("GatherND", x, ints([0, 0, 0])).fails("addresses 3 axes")
    Node("GatherND", x, ints([[0]]), batch_dims=1).fails("batch axis 0")
    Node("ScatterND", x, ints([[0]]), x).fails("updates has shape")
    Node("TensorScatter", x, np.ones((2, 3)), axis=1).fails("update has shape")
    Node("TensorScatter", x, x).fails("batch axis")
    Node("Gather", np.ones(0), ints(0)).fails("out of range")
