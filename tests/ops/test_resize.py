"""Resize and Upsample."""

import numpy as np
import pytest
from nodekit import ROUNDING, Node, every_kernel
from samples import integers, normal, pick

MAPPINGS = ["half_pixel", "half_pixel_symmetric", "align_corners", "asymmetric"]


def f32(*values):
    return np.array(values, np.float32)


@pytest.mark.parametrize("mode", ["linear", "cubic"])
def test_filters_match_onnx(mode):
    rng = np.random.default_rng(1)
    for _ in range(40):
        # ONNX's code reads the wrong input when an inexact scale nearly gives a whole position.
        x = normal(rng, *rng.choice([4, 8, 16], rng.integers(1, 4)))
        scales = f32(*(pick(rng, 1, 0.5, 0.625, 1.25, 2, 3) for _ in x.shape))
        sizes = np.array(integers(rng, 1, 19, x.ndim))
        attributes = {
            "coordinate_transformation_mode": pick(rng, *MAPPINGS),
            "antialias": pick(rng, 0, 1),
            "exclude_outside": pick(rng, 0, 1),
            "cubic_coeff_a": pick(rng, -0.5, -0.75),
        }
        amounts = pick(rng, [scales], [None, sizes])
        if attributes["coordinate_transformation_mode"] == "align_corners":
            # ONNX 1.22 spreads the corners over a fractional length, where scales give one.
            amounts = [None, sizes]
        case = Node("Resize", x, None, *amounts, mode=mode, **attributes)
        case.matches_onnx()


@pytest.mark.parametrize("mode", ["linear", "cubic"])
def test_any_sizes_match_onnxruntime(mode):
    rng = np.random.default_rng(9)
    for _ in range(15):
        x, sizes = normal(rng, 1, 2, *integers(rng, 1, 14, 2)), [1, 2, *integers(rng, 1, 20, 2)]
        mapping = pick(rng, "pytorch_half_pixel", *MAPPINGS)
        case = Node(
            "Resize", x, None, None, sizes, mode=mode, coordinate_transformation_mode=mapping
        )
        case.matches_onnxruntime()


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("mapping", ["align_corners", "tf_crop_and_resize"])
def test_corners_align_at_a_fractional_length(mode, mapping):
    x, attributes = f32(0, 10, 20, 30, 40), {"coordinate_transformation_mode": mapping}
    Node("Resize", x, f32(0, 1), f32(0.5), mode=mode, **attributes).gives(f32(0, 40))
    x = normal(np.random.default_rng(10), 1, 2, 7, 5)
    roi, scales = f32(0, 0, 0.125, 0, 1, 1, 0.75, 1), f32(1, 1, 0.6, 1.7)
    case = Node("Resize", x, roi, scales, mode=mode, **attributes)
    case.matches_onnxruntime()


def test_nearest_matches_onnxruntime():
    rng = np.random.default_rng(2)
    for _ in range(60):
        x = (normal(rng, 2, *integers(rng, 4, 12, 3)) * 20).astype(pick(rng, "f4", "i4", "i1"))
        scales = f32(1, *(pick(rng, 1, 0.5, 0.6, 0.7, 1.5, 2, 3) for _ in range(3)))
        attributes = {
            "coordinate_transformation_mode": pick(
                rng, "half_pixel", "pytorch_half_pixel", "asymmetric", "tf_half_pixel_for_nn"
            ),
            "nearest_mode": pick(rng, "round_prefer_floor", "round_prefer_ceil", "floor", "ceil"),
        }
        case = Node("Resize", x, f32(), scales, opset=11, **attributes)
        case.matches_onnxruntime(tolerance=0)


@pytest.mark.parametrize("rounding", ["ceil", "floor"])
def test_an_inexact_scale_keeps_symmetric_positions_whole(rounding):
    """The positions are 6 + (o - 3) * 5 / 3, of which the first, middle and last are whole."""
    attributes = {"coordinate_transformation_mode": "half_pixel_symmetric"}
    case = Node("Resize", np.arange(13), None, f32(0.6), nearest_mode=rounding, **attributes)
    case.gives(getattr(np, rounding)((3 + 5 * np.arange(7)) / 3).astype(int))


def test_nearest_positions_are_exact_for_sizes():
    for length, size in [(7, 49), (49, 7), (14, 46), (30, 22)]:
        attributes = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
        case = Node("Resize", np.arange(length), None, None, [size], **attributes)
        case.gives(np.arange(size) * length // size)


@pytest.mark.parametrize("op, opset", [("Upsample", 7), ("Upsample", 9), ("Resize", 10)])
@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_early_opsets(op, opset, mode):
    x = normal(np.random.default_rng(3), 1, 2, 5, 7)
    scales = [1.0, 1.0, 2.0, 0.6 if op == "Resize" else 1.5]
    if opset == 7:
        case = Node(op, x, opset=opset, mode=mode, scales=scales)
    else:
        case = Node(op, x, f32(*scales), opset=opset, mode=mode)
    case.matches_onnxruntime()


def test_the_first_upsample():
    x = normal(np.random.default_rng(4), 1, 2, 3, 4)
    case = Node("Upsample", x, opset=6, height_scale=2.0, width_scale=3.0)
    case.gives(x.repeat(2, 2).repeat(3, 3))


@pytest.mark.parametrize("policy", ["stretch", "not_larger", "not_smaller"])
def test_axes_and_aspect_ratio(policy):
    x = normal(np.random.default_rng(5), 2, 6, 3, 10)
    attributes = {"mode": "linear", "keep_aspect_ratio_policy": policy}
    expected = Node("Resize", x, None, None, [7, 9], axes=[3, 1], **attributes).onnx()
    Node("Resize", x, None, None, [7, 9], axes=[-1, -3], **attributes).gives(
        *expected, tolerance=ROUNDING
    )


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_crop(mode):
    x = normal(np.random.default_rng(6), 2, 9, 7)
    roi = f32(0, -0.2, 0.9, 1, 1.3, 0.15)
    attributes = {"coordinate_transformation_mode": "tf_crop_and_resize", "mode": mode}
    case = Node("Resize", x, roi, None, [2, 8, 7], extrapolation_value=5.0, **attributes)
    case.matches_onnx()


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_channels_last_with_threads(mode):
    x = normal(np.random.default_rng(7), 2, 19, 40, 33)
    case = Node("Resize", x, None, f32(1, 1, 0.5, 2), mode=mode)
    expected = case.onnx()
    case.after_conv().gives(*expected, tolerance=ROUNDING, on=every_kernel(threads=2))


def test_other_types():
    edge = np.array([0, 0, 255, 255], np.uint8)
    case = Node("Resize", edge, None, f32(3), mode="cubic")
    case.matches_onnx()
    words = np.array(["a", "bc"], object)
    Node("Resize", words, None, f32(2)).gives(words.repeat(2))


def test_unchanged_and_empty():
    x = normal(np.random.default_rng(8), 2, 3)
    Node("Resize", x, None, f32(1, 1), mode="cubic").gives(x)
    Node("Resize", x[:0], None, f32(1, 2)).gives(np.zeros((0, 6), np.float32))
    Node("Resize", x, None, f32(1, 0.1)).gives(x[:, :0])


@pytest.mark.parametrize(
    "inputs, attributes, saying",
    [
        ([], {}, "exactly one"),
        ([None, f32(1, 1), [2, 2]], {}, "exactly one"),
        ([None, f32(2)], {}, "scales has shape"),
        ([None, f32(1, -1)], {}, "positive"),
        ([None, f32(1, np.nan)], {}, "positive"),
        ([None, f32(1, 1e30)], {}, "limit"),
        ([None, None, [2, -1]], {}, "negative"),
        ([None, None, [2, 2]], {"axes": [1, -1]}, "twice"),
        ([None, f32(1, 2)], {"coordinate_transformation_mode": "tf_crop_and_resize"}, "roi"),
    ],
)
def test_bad_arguments(inputs, attributes, saying):
    Node("Resize", np.ones((2, 3), np.float32), *inputs, **attributes).fails(saying)
