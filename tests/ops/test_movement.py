"""Operators that rearrange data, against NumPy, in both layouts."""

import numpy as np
import pytest
from nodekit import AUTO, Node, Setting, assert_same
from onnx import TensorProto
from samples import Cases, cases, ints, strings, zero

layouts = pytest.mark.parametrize("last", [(), (0,)], ids=["plain", "channels_last"])


@layouts
def test_transpose_and_reshape(last):
    for c in cases():
        x = c.tensor(c.shape(1, 5))
        perm = c.rng.permutation(x.ndim).tolist()
        Node("Transpose", x, perm=perm, channels_last=last).gives(x.transpose(perm), on=AUTO)
        Node("Reshape", x, ints([x.size]), allowzero=1, channels_last=last).gives(
            x.ravel(), on=AUTO
        )


@layouts
def test_slice(last):
    for c in cases(100):
        x = c.tensor(c.shape(1))
        axes = c.rng.permutation(x.ndim)[: c.between(1, x.ndim)]
        cuts = [slice(None)] * x.ndim
        for a in axes:
            start = c.between(-x.shape[a], 6)
            cuts[a] = slice(start, c.pick([-99, 99, c.between(-6, 6)]), c.pick([1, 1, 2, -1, -3]))
        starts, ends, steps = ints([[cuts[a].start, cuts[a].stop, cuts[a].step] for a in axes]).T
        y = Node("Slice", x, starts, ends, axes - x.ndim, steps, channels_last=last).output()
        assert_same(y, x[tuple(cuts)])


@layouts
def test_expand_and_tile(last):
    for c in cases():
        x = c.tensor(c.shape())
        shape = c.shape(0, 1) + [c.between(1, 9) if d == 1 else d for d in x.shape]
        Node("Expand", x, ints(shape), channels_last=last).gives(np.broadcast_to(x, shape), on=AUTO)
        repeats = [c.between(0, 3) for _ in x.shape]
        Node("Tile", x, ints(repeats), channels_last=last).gives(np.tile(x, repeats), on=AUTO)


def test_concat_of_mixed_layouts_and_split():
    for c in cases():
        shape = c.shape(1)
        axis, sizes = c.axis(len(shape)), [c.between(0, 4) for _ in range(c.between(1, 4))]
        shape[axis] = sum(sizes)
        whole = c.tensor(shape)
        parts = np.split(whole, np.cumsum(sizes)[:-1], axis)
        last = [i for i in range(len(parts)) if c.between(0, 1)]
        Node("Concat", *parts, axis=axis, channels_last=last).gives(whole, on=AUTO)
        options = {"axis": axis, "outputs": len(parts), "channels_last": c.pick([[], [0]])}
        Node("Split", whole, ints(sizes), **options).gives(*parts, on=AUTO)
        Node("Split", whole, split=sizes, opset=11, **options).gives(*parts, on=AUTO)


def test_split_skips_an_output_that_is_left_out():
    x = np.arange(6)
    Node("Split", x, ints([1, 2, 3]), outputs=["a", "", "c"]).gives(x[:1], x[3:], on=AUTO)
    Node("Split", x, outputs=["a", "", "c"], opset=13).gives(x[:2], x[4:], on=AUTO)


@layouts
@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "wrap"])
def test_pad_crops_and_then_pads(mode, last):
    for c in cases(40):
        x = c.tensor(c.shape(1, empty=mode == "constant"))
        pads = ints([[c.pick([0, c.between(-(max(d - 1, 0) // 2), 7)]) for d in x.shape]] * 2)
        pads[1] = np.where(pads[1] < 0, pads[1], c.rng.permutation(np.abs(pads[1])))
        cut, grow = np.maximum(-pads, 0).T, np.maximum(pads, 0).T
        kept = x[tuple(slice(a, d - b) for (a, b), d in zip(cut, x.shape, strict=True))]
        value = c.pick([None, c.tensor([], [x.dtype])])
        fill = zero(x.dtype) if value is None else value
        expected = np.pad(
            kept, grow, mode, **{"constant_values": fill} if mode == "constant" else {}
        )
        Node("Pad", x, pads.ravel(), value, mode=mode, channels_last=last).gives(expected, on=AUTO)


@layouts
def test_center_crop_pad(last):
    for c in cases():
        x = c.tensor(c.shape(1))
        axis, length = c.axis(x.ndim), c.between(0, 8)
        lines = np.moveaxis(x, axis, 0)
        expected = np.full((length, *lines.shape[1:]), zero(x.dtype))
        kept = min(length, len(lines))
        to, start = (length - kept) // 2, (len(lines) - kept) // 2
        expected[to : to + kept] = lines[start : start + kept]
        y = Node("CenterCropPad", x, ints([length]), axes=[axis], channels_last=last).output()
        assert_same(y, np.moveaxis(expected, 0, axis))


def test_trilu_and_eye_like():
    for c in cases():
        x, k, upper = c.tensor(c.shape(2)), c.between(-6, 6), c.between(0, 1)
        keep = (np.triu if upper else np.tril)(np.ones(x.shape, bool), k)
        Node("Trilu", x, ints(k), upper=upper).gives(np.where(keep, x, zero(x.dtype)), on=AUTO)
        like = np.ones(x.shape[-2:], np.int8)
        Node("EyeLike", like, k=k, dtype=TensorProto.DOUBLE).gives(np.eye(*like.shape, k), on=AUTO)
    x = np.ones((2, 2))
    Node("Trilu", x, ints(2**63 - 1), upper=0).gives(x, on=AUTO)
    Node("EyeLike", x, k=-(2**63)).gives(0 * x, on=AUTO)


def test_reverse_sequence():
    for c in cases():
        x, batch_axis = c.tensor(c.shape(2)), c.between(0, 1)
        expected = x.copy()
        batches = np.swapaxes(expected, 0, batch_axis)
        lengths = ints([c.between(0, batches.shape[1]) for _ in batches])
        for batch, length in zip(batches, lengths, strict=True):
            batch[:length] = batch[:length][::-1].copy()
        y = Node(
            "ReverseSequence", x, lengths, batch_axis=batch_axis, time_axis=1 - batch_axis
        ).output()
        assert_same(y, expected)
    Node("ReverseSequence", np.ones((2, 1)), ints([3])).fails("sequence_lens holds 3")


def test_threads_share_large_tensors():
    x = Cases(0).tensor([3, 37, 41, 43], [np.float32])
    Node("Transpose", x, perm=[3, 0, 2, 1]).gives(x.transpose(3, 0, 2, 1), on=[Setting(threads=3)])
    Node("Pad", x, ints([1] * 8), mode="edge").gives(np.pad(x, 1, "edge"), on=[Setting(threads=3)])
    Node("Cast", x, to=TensorProto.INT16, channels_last=[0]).gives(
        x.astype(np.int16), on=[Setting(threads=3)]
    )


def test_range():
    for c in cases():
        dtype = c.pick([np.int16, np.int32, np.int64, np.float16, np.float32, np.float64])
        bounds = c.between(-200, 200), c.between(-200, 200), c.pick([-7, -1, 1, 3])
        Node("Range", *map(dtype, bounds)).gives(np.arange(*bounds, dtype=dtype), on=AUTO)
    Node("Range", *ints([-(2**63), 2**63 - 1, 2**62])).gives(
        ints([-(2**63), -(2**62), 0, 2**62]), on=AUTO
    )
    Node("Range", *ints([0, 1, 0])).fails("delta is 0")
    Node("Range", 0.0, np.inf, 1.0).fails("limit")
    Node("Range", 0.0, np.nan, 1.0).fails("not a number")


def test_bit_cast():
    x = np.array([1.5, -np.inf, np.nan], np.float32)
    Node("BitCast", x, to=TensorProto.UINT32).gives(x.view(np.uint32), on=AUTO)
    Node("BitCast", x, to=TensorProto.INT64).fails("same width")


def test_old_pad_converts_its_float_constant():
    Node("Pad", np.ones(1), pads=[1, 0], value=2.5, opset=2).gives(np.array([2.5, 1]), on=AUTO)


def test_strings_may_hold_nul_bytes():
    Node("Concat", strings(["a\0b"]), strings([""]), axis=0).gives(strings(["a\0b", ""]), on=AUTO)
