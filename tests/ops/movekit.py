"""Runs one data movement operator through the Python binding."""

import numpy as np
import onnx
import pytest
from modelkit import make_model, node, port

import tarn

# One type for each element size, and both kinds of 16 bytes.
ANY_TYPES = [np.uint8, np.float16, np.float32, np.int64, np.complex128, object]
NUMBER_TYPES = [np.int8, np.uint16, np.int32, np.int64, np.uint64, np.float16, np.float32, float]


def session(op, inputs, outputs=1, opset=27, threads=1, channels_last=(), **attributes):
    """Returns the session and its feeds. None leaves an input out. `outputs` is a count or a list
    of names. The inputs numbered in `channels_last` reach the operator in that layout."""
    nodes, feeds, names = [], {}, []
    for i, array in enumerate(inputs):
        names.append("" if array is None else f"x{i}")
        if i in channels_last and array.ndim >= 3:
            # This transpose moves no data: it only relabels the layout.
            perm = [0, array.ndim - 1, *range(1, array.ndim - 1)]
            nodes.append(node("Transpose", f"t{i}", f"x{i}", perm=perm))
            feeds[f"t{i}"] = np.moveaxis(array, 1, -1).copy()
        elif array is not None:
            feeds[f"x{i}"] = np.asarray(array)
    if isinstance(outputs, int):
        outputs = [f"y{i}" for i in range(outputs)]
    nodes.append(node(op, names, outputs, **attributes))
    model = make_model(
        nodes,
        [port(name, None, array.dtype) for name, array in feeds.items()],
        [onnx.ValueInfoProto(name=name) for name in outputs if name],
        opset=opset,
    )
    options = tarn.SessionOptions(intra_op_num_threads=threads)
    return tarn.InferenceSession(model.SerializeToString(), options), feeds


def run(op, *inputs, **options):
    """The operator's output, or a list if there are several."""
    loaded, feeds = session(op, inputs, **options)
    results = loaded.run(None, feeds)
    return results[0] if len(results) == 1 else results


def refuses(saying, op, *inputs, **options):
    with pytest.raises(tarn.Error, match=saying):
        run(op, *inputs, **options)


def same(actual, expected):
    if isinstance(expected, list | tuple):
        for a, e in zip(actual if isinstance(actual, list) else [actual], expected, strict=True):
            same(a, e)
    else:
        np.testing.assert_array_equal(actual, expected, strict=True)


def ints(values):
    return np.array(values, np.int64)


def strings(values):
    return np.array(values, object)


def zero(dtype):
    return np.array("" if dtype == np.dtype(object) else 0, dtype)


class Cases:
    """Seeded random shapes and tensors."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)

    def between(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def pick(self, choices):
        return choices[self.between(0, len(choices) - 1)]

    def shape(self, least_rank=0, most_rank=4, empty=True):
        rank = self.between(least_rank, most_rank)
        return [self.between(0 if empty and self.between(0, 3) == 0 else 1, 5) for _ in range(rank)]

    def axis(self, rank):
        return self.between(-rank, rank - 1)

    def tensor(self, shape, types=ANY_TYPES, spread=100):
        dtype = np.dtype(self.pick(types))
        values = np.asarray(self.rng.integers(-spread, spread + 1, shape))
        if dtype.kind == "O":
            return np.where(values == 0, "", values.astype(str)).astype(object)
        return np.asarray(values * 1j + values % 2 if dtype.kind == "c" else values).astype(dtype)

    def indices(self, shape, length):
        values = self.rng.integers(-length, length, shape)
        return np.asarray(values, self.pick([np.int32, np.int64]))


def cases(count=60):
    return (Cases(seed) for seed in range(count))
