"""Resize from the formulas of its specification, in float64, one axis at a time."""

from dataclasses import dataclass

import numpy as np

# What rounding does to a position: in float32, where a scale of 0.6 stands for 3/5, and in float64.
FLOAT32_SLACK, FLOAT64_SLACK = 2e-5, 1e-12


@dataclass
class Axis:
    length: int
    size: int
    scale: float
    begin: float
    end: float
    slack: float  # how near a half or a whole a position must be to lie on it


def axes_of(call, sizes):
    """`sizes` is the output's shape."""
    shape, rank = call.inputs[0].shape, len(sizes)
    scales = call.attributes.get("scales", call.input(1 if call.opset < 11 else 2))
    slack = FLOAT32_SLACK
    if scales is None or not len(scales):
        scales, slack = np.divide(sizes, shape), FLOAT64_SLACK
    roi = call.inputs[1] if mapping_of(call) == "tf_crop_and_resize" else [0] * rank + [1] * rank
    numbers = (map(float, x) for x in (scales, roi[:rank], roi[rank:]))
    return [Axis(*values, slack) for values in zip(shape, sizes, *numbers, strict=True)]


def mapping_of(call):
    default = "asymmetric" if call.opset < 11 else "half_pixel"
    return call.attributes.get("coordinate_transformation_mode", default)


def positions(call, axis):
    o = np.arange(axis.size)
    centres = (o + 0.5) / axis.scale - 0.5
    share = o / (axis.size - 1) if axis.size > 1 else o + 0.5
    return {
        "asymmetric": o / axis.scale,
        "half_pixel": centres,
        "half_pixel_symmetric": centres + (axis.length - axis.size / axis.scale) / 2,
        "pytorch_half_pixel": centres * (axis.size > 1),
        "align_corners": share * (axis.length - 1) * (axis.size > 1),
        "tf_crop_and_resize": (axis.begin + share * (axis.end - axis.begin)) * (axis.length - 1),
    }[mapping_of(call)]


def snapped(x, distance):
    marks = np.round(2 * x) / 2
    return np.where(abs(x - marks) < distance, marks, x)


def weights(call, axis, x):
    """A matrix with a row for each position, and a column for each input."""
    settings, mode = call.attributes, call.attributes["mode"]
    if mode == "nearest":
        early = "ceil" if axis.scale < 1 else "floor"
        nearest = {
            "round_prefer_floor": np.ceil(x - 0.5),
            "round_prefer_ceil": np.floor(x + 0.5),
            "floor": np.floor(x),
            "ceil": np.ceil(x),
        }[settings.get("nearest_mode", early if call.opset < 11 else "round_prefer_floor")]
        return np.eye(axis.length)[np.clip(nearest, 0, axis.length - 1).astype(int)]
    stretch = min(axis.scale, 1) if settings.get("antialias") else 1
    taps = np.arange(-4 * axis.length - 2, 5 * axis.length + 2)
    d, a = abs(taps - x[:, None]) * stretch, settings.get("cubic_coeff_a", -0.75)
    near, far = (a + 2) * d**3 - (a + 3) * d**2 + 1, a * (d**3 - 5 * d**2 + 8 * d - 4)
    w = np.maximum(1 - d, 0) if mode == "linear" else np.select([d <= 1, d < 2], [near, far])
    inside = np.clip(taps, 0, axis.length - 1)
    if settings.get("exclude_outside"):
        w = w * (inside == taps)
    total = w.sum(1, keepdims=True)
    return w / np.where(total, total, 1) @ np.eye(axis.length)[inside]


def resized(call, axes, nudges=None):
    """A nudge is added to an axis's positions, as float32 would round them. None adds nothing."""
    y, outside = call.inputs[0].astype(float), False
    for number, axis in enumerate(axes):
        x, nudge = positions(call, axis), nudges[number] if nudges else None
        x = snapped(x, FLOAT64_SLACK) if nudge is None else snapped(x, FLOAT32_SLACK) + nudge
        matrix = weights(call, axis, snapped(x, axis.slack) if nudge is None else x)
        y = np.moveaxis(np.tensordot(matrix, y, (1, number)), 0, number)
        if mapping_of(call) == "tf_crop_and_resize":
            beyond = (x < 0) | (x > axis.length - 1)
            outside = outside | beyond.reshape(-1, *[1] * (y.ndim - number - 1))
    return np.where(outside, call.attributes.get("extrapolation_value", 0), y)
