"""Operators that copy, index or generate."""

from collections.abc import Iterator

import numpy as np
from onnx import numpy_helper

from bench.operators.use import BOOL, F16, F32, I32, I64, U8, Drawn, Use, fed, indices, weight

TOKENS, PICTURE, PHOTO, BOXES = (1, 128, 768), (1, 64, 112, 112), (1, 480, 640, 3), (1, 25200, 85)


def _copies() -> Iterator[Use]:
    for shape in (TOKENS, PICTURE):
        x = fed(shape)
        yield from (Use(op, x) for op in ("Identity", "Flatten", "Squeeze", "Shape", "Size"))
        yield Use("Reshape", x, [-1, shape[-1]])
        yield Use("Unsqueeze", x, [0])
    for x, order in [
        (fed(PICTURE), [0, 2, 3, 1]),
        (fed(PHOTO), [0, 3, 1, 2]),
        (fed(PHOTO, U8), [0, 3, 1, 2]),
        (fed((1, 3, 480, 640), U8), [0, 2, 3, 1]),
        (fed((1, 128, 12, 64)), [0, 2, 1, 3]),
        *((fed((768, 768), dtype), [1, 0]) for dtype in (F32, F16, I64, U8)),
    ]:
        yield Use("Transpose", x, perm=order)
    for x, axis in ((fed(PICTURE), 1), (fed(TOKENS), 2), (fed((25200, 2)), 1)):
        yield Use("Concat", x, x, axis=axis)
        yield Use("Split", x, axis=axis, num_outputs=2, outputs=2)
    yield Use("Concat", *[fed((480, 640, 1), U8)] * 3, axis=2)
    yield Use("Slice", fed(BOXES), [0], [4], [2], note="4 columns")
    yield Use("Slice", fed(BOXES), [5], [85], [2], note="80 columns")
    yield Use("Slice", fed(PICTURE), [0, 1], [112, 112], [2, 3], [2, 2], note="every other")
    yield Use("Slice", fed(PHOTO, U8), [-1], [-4], [3], [-1], note="reversed")
    yield Use("DynamicSlice", fed(PICTURE), [8], [40], [1], opset=9)
    yield Use("Crop", fed(PICTURE), border=[4] * 4, opset=9)
    yield Use("CenterCropPad", fed((480, 640, 3), U8), [224, 224], axes=[0, 1])
    yield Use("CenterCropPad", fed(PICTURE), [100, 128], axes=[2, 3])
    for mode in ("constant", "reflect", "edge"):
        yield Use("Pad", fed(PICTURE), [0, 0, 1, 1] * 2, mode=mode, note=mode)
    yield Use("Pad", fed(PHOTO, U8), [0, 80, 0, 0] * 2)
    yield Use("Pad", fed((1, 512, 14, 14)), [0, 0, 1, 1] * 2)
    yield Use("Expand", fed((1, 1, 1, 256)), [1, 12, 256, 256])
    yield Use("Expand", fed((1, 64, 1, 1)), list(PICTURE))
    yield Use("Expand", fed((25200, 1), I64), [25200, 4])
    yield Use("Tile", fed((1, 128, 64)), [4, 1, 12])
    yield Use("Tile", fed((25200, 2)), [1, 2])
    for mode in ("DCR", "CRD"):
        yield Use("DepthToSpace", fed(PICTURE), blocksize=2, mode=mode, note=mode)
    yield Use("DepthToSpace", fed((1, 48, 128, 128)), blocksize=4, mode="CRD")
    yield Use("SpaceToDepth", fed(PICTURE), blocksize=2)
    yield Use("SpaceToDepth", fed((1, 3, 640, 640)), blocksize=2)
    for x in (fed((512, 512)), fed((12, 128, 128), I64)):
        yield Use("Trilu", x, upper=0)
    for steps in ((100, 16, 256), (400, 64)):
        yield Use("ReverseSequence", fed(steps), Drawn(steps[1:2], I64, steps[0] / 2, steps[0]))


def _distinct(shape: tuple[int, ...], length: int) -> Drawn:
    """Indices that do not repeat along axis 0."""
    return Drawn((length, *shape[1:]), then=lambda x: np.argsort(x, 0)[: shape[0]].copy())


def _indexing() -> Iterator[Use]:
    yield Use("Gather", weight(30522, 384), indices((1, 128), 30522))
    yield Use("Gather", fed(BOXES), indices((4,), 85), axis=2)
    yield Use("Gather", fed((25200, 4)), indices((5000,), 25200))
    yield Use("Gather", fed((256,), U8), indices(PHOTO, 256, I32))
    for shape, picked, axis in [
        ((12, 128, 512), (12, 128, 128), 2),
        ((1, 8400, 80), (1, 300, 80), 1),
        ((200000,), (200000,), 0),
    ]:
        yield Use("GatherElements", fed(shape), indices(picked, shape[axis]), axis=axis)
    yield Use("GatherND", fed((256, 256)), indices((50000, 2), 256))
    yield Use("GatherND", fed((8, 512, 768)), indices((8, 64, 1), 512), batch_dims=1)
    for op, opset in (("ScatterElements", 0), ("Scatter", 9)):
        yield Use(op, fed((2048, 128)), _distinct((512, 128), 2048), fed((512, 128)), opset=opset)
    updates = (20000, 16)
    yield Use(
        "ScatterElements", fed((2000, 16)), indices(updates, 2000), fed(updates), reduction="add"
    )
    yield Use("ScatterND", fed((4096, 256)), _distinct((512, 1), 4096), fed((512, 256)))
    yield Use("ScatterND", fed((200000,)), _distinct((50000, 1), 200000), fed((50000,)))
    rows = _distinct((20000, 1), 30000)
    yield Use("ScatterND", fed((30000, 16)), rows, fed(updates), reduction="add")
    for length in (1, 128):
        cache, update = fed((1, 8, 1024, 64)), fed((1, 8, length, 64))
        yield Use("TensorScatter", cache, update, indices((1,), 512))
    for x in (fed((512, 512), BOOL), Drawn((200000,), BOOL, -99, 1), fed((1, 64, 56, 56))):
        yield Use("NonZero", x)
    yield Use("Compress", fed((25200, 85)), Drawn((25200,), BOOL, -9, 1), axis=0)
    yield Use("Compress", fed((200000,)), fed((200000,), BOOL))


def _generators() -> Iterator[Use]:
    for shape, depth in (((128,), 1000), ((256, 256), 21)):
        yield Use("OneHot", indices(shape, depth), depth, np.array([0, 1], np.float32))
    for length in (128, 1024):
        size = Drawn((2,), I64, length, length)
        one = numpy_helper.from_array(np.array([1], np.float32))
        yield Use("ConstantOfShape", size, value=one, note=str(length))
        yield Use("EyeLike", fed((length, length)))
    for dtype in (I64, F32):
        for length in (512, 100000):
            start, step = np.array([0, 1], dtype)
            yield Use("Range", start, Drawn((), dtype, length, length), step, note=str(length))


def uses() -> Iterator[Use]:
    yield from (*_copies(), *_indexing(), *_generators())
