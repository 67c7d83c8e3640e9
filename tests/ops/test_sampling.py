"""GridSample, AffineGrid, RoiAlign, MaxRoiPool and NonMaxSuppression."""

import numpy as np
import pytest
from nodekit import ROUNDING, Node
from samples import integers, normal, pick

IMAGE = np.ones((1, 2, 4, 4), np.float32)


@pytest.mark.parametrize("mode", ["linear", "nearest", "cubic"])
@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("align", [0, 1])
def test_grid_sample_matches_onnxruntime(mode, padding, align):
    rng = np.random.default_rng(1)
    attributes = {"mode": mode, "padding_mode": padding, "align_corners": align}
    for axes in [2] if mode == "cubic" else [2, 3]:
        x = normal(rng, 2, 3, *integers(rng, 2, 6, axes))
        grid = normal(rng, 2, *integers(rng, 3, 6, axes), axes) * 1.5
        case = Node("GridSample", x, grid, **attributes)
        expected = case.onnxruntime()
        case.gives(*expected, tolerance=ROUNDING)
        case.after_conv().gives(*expected, tolerance=ROUNDING)


@pytest.mark.parametrize("mode", ["bilinear", "nearest", "bicubic"])
def test_grid_sample_far_outside(mode):
    grid = np.array([[[[1e30, 0], [0, -np.inf], [np.nan, 0]]]], np.float32)
    for padding, value in [("zeros", 0), ("border", 1), ("reflection", 1)]:
        case = Node("GridSample", IMAGE, grid, opset=16, mode=mode, padding_mode=padding)
        case.gives(np.full((1, 2, 1, 3), value, np.float32))


def test_grid_sample_of_large_integers_in_one_axis():
    x = np.array([[[2**60 + 1, 2**60 + 3]]])
    grid = np.array([[[0.9], [-0.9], [3]]])
    Node("GridSample", x, grid, mode="nearest").gives(np.array([[[2**60 + 3, 2**60 + 1, 0]]]))


@pytest.mark.parametrize("size", [[2, 3, 4, 5], [2, 1, 2, 3], [1, 2, 3, 4, 5]])
@pytest.mark.parametrize("align", [0, 1])
def test_affine_grid_matches_onnxruntime(size, align):
    theta = normal(np.random.default_rng(2), size[0], len(size) - 2, len(size) - 1)
    case = Node("AffineGrid", theta, size, align_corners=align)
    case.matches_onnxruntime()


def test_affine_grid_centres_an_axis_of_one_point():
    case = Node("AffineGrid", np.eye(2, 3)[None], [1, 1, 1, 2], align_corners=1)
    case.gives(np.array([[[[-1.0, 0], [1, 0]]]]))


def random_regions(rng, count):
    corners = rng.uniform(-6, 14, (count, 2))
    return np.hstack([corners, corners + rng.uniform(0, 20, (count, 2))]).astype(np.float32)


def test_roi_align_matches_onnxruntime():
    rng = np.random.default_rng(3)
    for _ in range(30):
        attributes = {"opset": pick(rng, 10, 16, 16)}
        if attributes["opset"] == 16 and rng.integers(2):
            attributes["coordinate_transformation_mode"] = "output_half_pixel"
        case = Node(
            "RoiAlign",
            normal(rng, 2, pick(rng, 1, 3, 70), 9, 11),
            random_regions(rng, 5),
            integers(rng, 0, 1, 5),
            mode=pick(rng, "avg", "max"),
            output_height=pick(rng, 1, 3),
            output_width=pick(rng, 2, 4),
            sampling_ratio=pick(rng, 0, 0, 1, 2),
            spatial_scale=pick(rng, 0.5, 1.0),
            **attributes,
        )
        expected = case.onnxruntime()
        pick(rng, lambda c: c, Node.after_conv)(case).gives(*expected, tolerance=ROUNDING)


def test_roi_align_skips_what_lies_outside_the_image():
    rois = np.array([[-1e9, -1e9, 1e9, 1e9]], np.float32)
    Node("RoiAlign", IMAGE, rois, [0]).gives(np.zeros((1, 2, 1, 1), np.float32), tolerance=ROUNDING)


def test_max_roi_pool_matches_onnxruntime():
    rng = np.random.default_rng(4)
    for _ in range(20):
        rois = np.hstack([rng.integers(0, 2, (6, 1)).astype(np.float32), random_regions(rng, 6)])
        attributes = {"pooled_shape": integers(rng, 1, 7, 2), "spatial_scale": pick(rng, 0.5, 1.0)}
        case = Node("MaxRoiPool", normal(rng, 2, 3, 9, 11), rois, opset=13, **attributes)
        expected = case.onnxruntime()
        pick(rng, lambda c: c, Node.after_conv)(case).gives(*expected)


def test_suppression_matches_onnxruntime():
    rng = np.random.default_rng(5)
    for _ in range(30):
        count = pick(rng, 1, 10, 60)
        inputs = [
            rng.uniform(0, 5, (2, count, 4)).astype(np.float32),
            normal(rng, 2, 3, count).round(1),
            [pick(rng, 0, 3, 2**62)],
            pick(rng, None, np.float32([0.2]), np.float32([0.6])),
            pick(rng, None, np.float32([0.1])),
        ]
        case = Node("NonMaxSuppression", *inputs, center_point_box=pick(rng, 0, 1))
        case.matches_onnxruntime()


def test_nothing_to_select_or_pool():
    boxes, scores = np.zeros((1, 0, 4), np.float32), np.zeros((1, 2, 0), np.float32)
    Node("NonMaxSuppression", boxes, scores, [5]).gives(np.zeros((0, 3), np.int64))
    case = Node("RoiAlign", IMAGE, boxes[0], np.zeros(0, np.int64))
    case.gives(np.zeros((0, 2, 1, 1), np.float32))


def test_bad_arguments():
    region = np.array([[0, 0, 2, 2]], np.float32)
    Node("GridSample", IMAGE, IMAGE).fails("grid has shape")
    Node("AffineGrid", IMAGE[0], [2, 1, 3, 3]).fails("theta has shape")
    Node("RoiAlign", IMAGE, region, [1]).fails("batch index 1")
    Node("RoiAlign", IMAGE, region, [-1]).fails("batch index -1")
    Node("RoiAlign", IMAGE, region + np.inf, [0]).fails("coordinate inf")
    Node("MaxRoiPool", IMAGE, region, pooled_shape=[1, 1]).fails("rois has shape")
    Node("MaxRoiPool", IMAGE, np.float32([[3, 0, 0, 1, 1]]), pooled_shape=[1, 1]).fails("index 3")
    Node("NonMaxSuppression", region[None], IMAGE[0]).fails("boxes has shape")
    Node("NonMaxSuppression", IMAGE[0], IMAGE[0], [1], np.float32(2)).fails("iou_threshold")
