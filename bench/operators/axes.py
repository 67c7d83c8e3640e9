"""Operators that reduce, accumulate, rank or transform along an axis."""

from collections.abc import Iterator

import numpy as np

from bench.operators.use import (
    BOOL,
    F16,
    F32,
    F64,
    I32,
    I64,
    U8,
    Drawn,
    Shape,
    Use,
    fed,
    indices,
    weight,
)

TOKENS, SCORES, CLASSES = (1, 128, 768), (1, 12, 256, 256), (1, 21, 256, 256)
REDUCTIONS = "L1 L2 LogSum LogSumExp Max Mean Min Prod Sum SumSquare"


def _reductions() -> Iterator[Use]:
    usual = [(TOKENS, [-1]), (CLASSES, [1]), ((1, 256, 56, 56), [2, 3])]
    others = [((8400, 80), [1]), ((100000, 3), [1]), ((100000, 4), [0]), (SCORES, [0, 1, 2, 3])]
    for kind in REDUCTIONS.split():
        cases = [(F32, *case) for case in usual]
        if kind in ("Sum", "Max"):
            cases += [(F32, *case) for case in others]
            cases += [(dtype, *case) for dtype in (I32, I64, F64, F16) for case in usual[:2]]
        elif kind in ("Mean", "Min", "Prod", "L2"):
            cases.append((F64 if kind in ("Mean", "L2") else I32, *usual[0]))
        for dtype, shape, axes in cases:
            x = fed(shape, dtype)
            if kind in ("Prod", "LogSum"):
                x = Drawn(shape, dtype, *((0.99, 1.01) if dtype == F32 else (1, 2)))
            yield Use(f"Reduce{kind}", x, axes, note=f"over {axes}", tolerance=2e-3)
    yield Use("ReduceMax", fed((4, 512, 512), BOOL), [-1])


def _rankings() -> Iterator[Use]:
    shape: Shape
    for op in ("ArgMax", "ArgMin"):
        for shape, axis in (((1, 50257), 1), (CLASSES, 1), ((8400, 80), 1), ((100000, 2), 1)):
            yield Use(op, fed(shape), axis=axis)
    for dtype in (I32, F64, U8):
        yield Use("ArgMax", fed((128, 768), dtype), axis=1)
    for shape, axis, k in [
        ((1, 50257), 1, 50),
        ((1, 50257), 1, 50257),
        ((1, 200000), 1, 1000),
        ((64, 1000), 1, 5),
        ((8400, 80), 1, 1),
        ((4096, 64), 1, 8),
        ((256, 256), 1, 256),
        ((1, 21, 128, 128), 1, 3),
    ]:
        yield Use("TopK", fed(shape), [k], axis=axis, outputs=2, note=f"k={k}")
    for dtype in (I64, F64):
        yield Use("TopK", fed((16, 8192), dtype), [300], outputs=2, note="k=300")
    for x in (fed((100000,), I64), fed((100000,)), Drawn((100000,), I64, 0, 20)):
        yield Use("Unique", x, outputs=4, note=f"below {x.high}")
    yield Use("Unique", Drawn((20000, 3), I64, 0, 20), axis=0, outputs=4)
    for shape, axis in ((SCORES, -1), (CLASSES, 1)):
        yield Use("Hardmax", fed(shape), axis=axis)


def _running_totals() -> Iterator[Use]:
    for dtype in (F32, I64):
        for shape, axis in ((TOKENS, 2), (TOKENS, 1), ((1, 100000, 9), 1)):
            yield Use("CumSum", fed(shape, dtype), axis, note=f"along {axis}")
    yield Use("CumSum", fed((64, 4096), F64), 1, reverse=1, exclusive=1)
    for axis in (1, 2):
        yield Use("CumProd", Drawn(TOKENS, F32, 0.9, 1.1), axis, note=f"along {axis}")
        yield Use("LogCumSumExp", fed(TOKENS), axis=axis, note=f"along {axis}")


def _normalisations() -> Iterator[Use]:
    shape: Shape
    for op in ("Softmax", "LogSoftmax"):
        for shape, axis in ((SCORES, -1), (CLASSES, 1), ((1, 50257), 1), ((25200, 2), 1)):
            yield Use(op, fed(shape), axis=axis)
        yield Use(op, fed((128, 768), F64))
    for dtype in (F32, F16, F64):
        gain = weight(768, dtype=dtype)
        yield Use("LayerNormalization", fed(TOKENS, dtype), gain, gain, tolerance=2e-3)
    yield Use("LayerNormalization", fed((3136, 96)), weight(96), weight(96))
    for shape in (TOKENS, (1, 512, 16, 64)):
        yield Use("RMSNormalization", fed(shape), weight(shape[-1]))
        yield Use("SimplifiedLayerNormalization", fed(shape), weight(shape[-1]), opset=17)
    for shape in ((1, 64, 112, 112), (1, 512, 14, 14)):
        each = weight(shape[1])
        variance = Drawn(each.shape, F32, 0.5, 2, constant=True)
        yield Use("BatchNormalization", fed(shape), each, each, each, variance)
        yield Use("InstanceNormalization", fed(shape), each, each)
        yield Use("GroupNormalization", fed(shape), each, each, num_groups=32)
        yield Use("MeanVarianceNormalization", fed(shape))
        yield Use("LRN", fed(shape), size=5)
        yield Use("LpNormalization", fed(shape), axis=1)
    yield Use("LpNormalization", fed(TOKENS))
    for shape in ((256, 1000), (1, 21, 128, 128)):
        labels = indices((shape[0], *shape[2:]), shape[1])
        yield Use("NegativeLogLikelihoodLoss", fed(shape), labels)
        yield Use("SoftmaxCrossEntropyLoss", fed(shape), labels)


def _signals() -> Iterator[Use]:
    for shape in ((100, 512, 1), (100, 400, 2), (1, 65536, 2)):
        yield Use("DFT", fed(shape), onesided=int(shape[2] == 1), tolerance=1e-2)
    for length, step in ((400, 160), (1024, 256), (20, 5)):
        yield Use("STFT", fed((1, 48000, 1)), step, weight(length), length, tolerance=1e-2)
    for length in (400, 4096):
        size = Drawn((), I64, length, length)
        for op in ("HannWindow", "HammingWindow", "BlackmanWindow"):
            yield Use(op, size, note=str(length))
        band = np.array([0, 8000], np.float32)
        yield Use("MelWeightMatrix", 80, size, 16000, *band, note=str(length))


def uses() -> Iterator[Use]:
    yield from (*_reductions(), *_rankings(), *_running_totals(), *_normalisations(), *_signals())
