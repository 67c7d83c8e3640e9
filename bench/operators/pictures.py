"""Operators that sample, pool or suppress parts of pictures."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from bench.operators.use import F32, I64, U8, Drawn, Use, fed, indices, weight

FEATURES, PHOTO, PLANES = (1, 64, 56, 56), (1, 480, 640, 3), (1, 3, 480, 640)


def _boxes(x: Any) -> Any:
    """Four numbers from 0 to 1 become the corners of a box in a picture of 800 pixels a side."""
    return np.concatenate([600 * x[..., :2], 600 * x[..., :2] + 16 + 180 * x[..., 2:]], -1)


def _resizes() -> Iterator[Use]:
    for x, size, modes in [
        (fed(FEATURES), (1, 64, 112, 112), "nearest linear cubic"),
        (fed(PLANES), (1, 3, 224, 224), "nearest linear cubic"),
        (fed((1, 21, 32, 32)), (1, 21, 256, 256), "linear"),
        (fed(PHOTO), (1, 224, 224, 3), "linear"),
        (fed(PHOTO, U8), (1, 224, 224, 3), "nearest linear"),
        (fed((1, 240, 320, 3), U8), (1, 640, 640, 3), "nearest linear"),
        (fed(PLANES, U8), (1, 3, 224, 224), "linear"),
        (fed((1, 192, 400)), (1, 192, 1600), "nearest"),
        (fed((1, 8, 16, 32, 32)), (1, 8, 32, 64, 64), "linear"),
    ]:
        for mode in modes.split():
            yield Use("Resize", x, None, None, size, mode=mode, note=mode, tolerance=0.005)
    for x, size in ((fed(PLANES), (1, 3, 224, 224)), (fed(PHOTO, U8), (1, 224, 224, 3))):
        smooth: dict[str, Any] = {"mode": "linear", "antialias": 1, "tolerance": 0.005}
        yield Use("Resize", x, None, None, size, note="antialias", **smooth)
    crop: dict[str, Any] = {"coordinate_transformation_mode": "tf_crop_and_resize"}
    box = np.array([0, 0, 0.1, 0.2, 1, 1, 0.8, 0.9], np.float32)
    yield Use(
        "Resize", fed(PLANES), box, None, [1, 3, 224, 224], mode="linear", note="crop", **crop
    )
    for mode in ("nearest", "linear"):
        yield Use(
            "Upsample",
            fed(FEATURES),
            np.array([1, 1, 2, 2], np.float32),
            mode=mode,
            note=mode,
            opset=9,
        )


def _sampling() -> Iterator[Use]:
    for shape, points in [
        (FEATURES, (56, 56)),
        ((1, 3, 256, 256), (256, 256)),
        ((8, 32, 40, 40), (300, 4)),
        ((1, 8, 16, 32, 32), (16, 32, 32)),
    ]:
        grid = Drawn((shape[0], *points, len(points)), F32, -1.1, 1.1)
        yield Use("GridSample", fed(shape), grid)
    grid = Drawn((1, 56, 56, 2), F32, -1.1, 1.1)
    for mode, padding in (("nearest", "border"), ("cubic", "zeros"), ("linear", "reflection")):
        note = f"{mode} {padding}"
        yield Use("GridSample", fed(FEATURES), grid, mode=mode, padding_mode=padding, note=note)
    yield Use("AffineGrid", fed((4, 2, 3)), [4, 3, 224, 224])
    yield Use("AffineGrid", fed((1, 3, 4)), [1, 1, 32, 64, 64])
    for channels, count, side, ratio in ((256, 100, 7, 2), (256, 20, 14, 0), (3, 8, 112, 1)):
        x, boxes = fed((1, channels, 50, 50)), Drawn((count, 4), F32, 0, 1, then=_boxes)
        bins: dict[str, Any] = {"output_height": side, "output_width": side}
        images = indices((count,), 1)
        yield Use("RoiAlign", x, boxes, images, spatial_scale=1 / 16, sampling_ratio=ratio, **bins)
    for count in (10, 100):
        rois = Drawn((count, 4), F32, 0, 1, then=lambda x: np.pad(_boxes(x), ((0, 0), (1, 0))))
        x = fed((1, 256, 50, 50))
        yield Use("MaxRoiPool", x, rois, pooled_shape=[7, 7], spatial_scale=1 / 16)
    for channels, side in ((64, 56), (256, 14)):
        x, w = fed((1, channels, side, side)), weight(channels, channels, 3, 3)
        offsets, mask = fed((1, 18, side, side)), Drawn((1, 9, side, side), F32, 0, 1)
        yield Use("DeformConv", x, w, offsets, weight(channels), mask, pads=[1] * 4)
    yield Use("Col2Im", fed((1, 576, 3136)), [56, 56], [3, 3], pads=[1] * 4)
    yield Use("Col2Im", fed((1, 768, 196)), [224, 224], [16, 16], strides=[16, 16])
    yield Use("Col2Im", fed((1, 1024, 197)), [1, 51200], [1, 1024], strides=[1, 256])


def _suppression() -> Iterator[Use]:
    for count, classes, most, least in (
        (8400, 80, 100, 0.99),
        (5000, 1, 1000, 0),
        (1000, 20, 200, 0.05),
    ):
        boxes = Drawn((1, count, 4), F32, 0, 1, then=_boxes)
        scores = Drawn((1, classes, count), F32, 0, 1)
        yield Use(
            "NonMaxSuppression", boxes, scores, [most], *np.array([[0.5], [least]], np.float32)
        )
    boxes, scores = Drawn((1, 25200, 4), F32, 0, 1, then=_boxes), Drawn((1, 1, 25200), F32, 0, 1)
    yield Use("NonMaxSuppression", boxes, scores, [20], np.array([0.5], np.float32))


def _pools() -> Iterator[Use]:
    for shape in ((1, 64, 112, 112), (1, 2048, 7, 7)):
        for kind in ("Max", "Average", "Lp"):
            yield Use(f"Global{kind}Pool", fed(shape))
            yield Use(f"{kind}Pool", fed(shape), kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for shape in (FEATURES, (1, 512, 14, 14)):
        corners = Drawn(shape, I64, then=lambda x: 4 * np.arange(x.size).reshape(x.shape))
        yield Use("MaxUnpool", fed(shape), corners, kernel_shape=[2, 2], strides=[2, 2])


def uses() -> Iterator[Use]:
    yield from (*_resizes(), *_sampling(), *_suppression(), *_pools())
    yield Use("ImageScaler", fed(PLANES), scale=0.5, bias=[1.0, 2.0, 3.0], opset=8)
    header = np.frombuffer(b"P6 640 480 255\n", np.uint8)
    yield Use("ImageDecoder", Drawn(PHOTO, U8, 0, 256, then=lambda x: np.append(header, x)))
