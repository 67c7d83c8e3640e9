"""Steps of a random graph: the layers of networks."""

import numpy as np

IMAGES = [3, 4, 5]
MAPPINGS = ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric", "tf_crop_and_resize"]


def window(g, space, dilates=True):
    """The attributes of a window that fits in these lengths."""
    sides = [g.pick([k for k in [1, 2, 3, 3, 3, 5] if k <= n]) for n in space]
    if g.chance():
        sides = [min(sides)] * len(space)
    settings = {"kernel_shape": sides, "strides": g.maybe(g.integers(1, 3, len(space)))}
    if g.chance(0.2):
        return settings | {"auto_pad": g.pick(["SAME_UPPER", "SAME_LOWER", "VALID"])}
    if dilates and g.chance(0.25):
        settings["dilations"] = [1 + (2 * k - 1 <= n) for k, n in zip(sides, space, strict=True)]
    pads = g.pick([None, [k // 2 for k in sides * 2], [g.integer(0, k - 1) for k in sides * 2]])
    return settings | {"pads": pads}


def filter_bank(g, x):
    """The shape of a convolution's weights, and its attributes."""
    _, channels, *space = g.shape(x)
    group = g.pick([1, 1, g.pick([n for n in range(1, 5) if channels % n == 0]), channels])
    filters = group * (g.pick([1, 1, 2]) if group > 1 else g.lengths(1)[0])
    settings = window(g, space) | {"group": group}
    return [filters, channels // group, *settings["kernel_shape"]], settings


def convolve(g):
    x = g.operand("f", IMAGES)
    shape, settings = filter_bank(g, x)
    weights = g.weight(shape, g.dtype(x), np.prod(shape[1:]) ** -0.5)
    y = g.then("Conv", x, weights, g.maybe(g.weight(shape[:1], g.dtype(x))), **settings)
    if g.chance(0.3):
        y = normalise_batch(g, y)
    if g.chance(0.3):
        y = g.then("Add", y, g.like(g.shape(y), g.dtype(y)))
    if g.chance(0.3):
        g.add(g.pick(["Relu", "LeakyRelu", "HardSwish", "Sigmoid", "Tanh"]), y)


def convolve_transposed(g):
    x = g.operand("f", IMAGES)
    _, channels, *space = g.shape(x)
    group, filters = g.pick([1, 1, channels]), g.integer(1, 3)
    settings = window(g, space)
    extra = [g.integer(0, stride - 1) for stride in settings["strides"] or [1] * len(space)]
    weights = g.weight([channels, filters, *settings["kernel_shape"]], g.dtype(x), channels**-0.5)
    bias = g.maybe(g.weight([group * filters], g.dtype(x)))
    settings |= {"group": group, "output_padding": g.maybe(extra)}
    y = g.add("ConvTranspose", x, weights, bias, **settings)
    # ONNX Runtime's SAME output can be too short, and later nodes would be sized to fit it.
    stretched = np.multiply(space, settings["strides"] or 1).tolist()
    if "SAME" in settings.get("auto_pad", "") and g.shape(y)[2:] != stretched and y in g.usable:
        g.usable.remove(y)


def pool(g):
    op = g.pick(["MaxPool", "MaxPool", "AveragePool", "AveragePool", "LpPool"])
    x = g.operand("f", IMAGES, ["i1", "u1"] if op == "MaxPool" and g.chance(0.2) else None)
    settings = window(g, g.shape(x)[2:]) | {"ceil_mode": g.maybe(1), "p": g.maybe(1, 3)}
    settings |= {"count_include_pad": g.maybe(1), "storage_order": g.maybe(1)}
    g.add(op, x, outputs=1 + (op == "MaxPool" and g.chance(0.3)), **settings)


def pool_globally(g):
    op = g.pick(["GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool"])
    g.add(op, g.operand("f", IMAGES), p=g.maybe(1, 3))


def normalise_batch(g, x=None):
    x = x or g.operand("f", range(2, 6))
    channels, dtype = g.shape(x)[1], g.dtype(x)
    numbers = [g.weight([channels], dtype) for _ in range(3)]
    variance = g.given(0.5 + g.rng.random(channels), dtype)
    return g.then("BatchNormalization", x, *numbers, variance, epsilon=g.maybe(0.01))


def normalise_channels(g):
    x = g.operand("f", IMAGES)
    channels = g.shape(x)[1]
    op = g.pick(["InstanceNormalization", "GroupNormalization"])
    groups = g.pick([n for n in range(1, channels + 1) if channels % n == 0])
    affine = [g.weight([channels], g.dtype(x)) for _ in range(2)]
    g.add(op, x, *affine, num_groups=groups, epsilon=g.maybe(0.01))


def normalise_layer(g):
    x = g.operand("f", range(1, 6))
    axis, op = g.pick([-1, g.axis(x)]), g.pick(["LayerNormalization"] * 2 + ["RMSNormalization"])
    count = g.integer(1, 2) if op == "LayerNormalization" else 1
    affine = [g.weight(g.shape(x)[axis:], g.dtype(x)) for _ in range(count)]
    g.add(op, x, *affine, outputs=g.pick([1, 2 * count - 1]), axis=axis, epsilon=g.maybe(0.01))


def normalise_in_parts(g):
    """LayerNormalization as exporters wrote it before opset 17."""
    x = g.operand("f", range(2, 5))
    centred = g.then("Sub", x, g.then("ReduceMean", x, axes=[-1]))
    squares = g.then("Pow", centred, g.constant(2, g.dtype(x)))
    variance = g.then("Add", g.then("ReduceMean", squares, axes=[-1]), g.constant(0.01, g.dtype(x)))
    g.add("Div", centred, g.then("Sqrt", variance))


def normalise_otherwise(g):
    x = g.operand("f", [4])
    op = g.pick(["LRN", "LpNormalization", "MeanVarianceNormalization"])
    response = {"size": g.pick([1, 3, 5]), "alpha": g.maybe(0.5), "beta": g.maybe(0.5)}
    g.add(op, x, axis=g.axis(x), p=g.maybe(1), bias=g.maybe(2.0), **response)


def resize(g):
    x = g.operand("f", [2, 3, 4, 4, 5], ["u1", "i1", "i4"] if g.chance(0.1) else None)
    rank, early = g.rank(x), g.opset < 11
    kept = 0 if rank == 2 else min(2, rank - 2)
    factors = [1, 1.5, 1.7, 2, 2, 3] + [0.5, 0.6, 0.75] * (g.opset >= 10)
    scales = np.float32([1] * kept + [g.pick(factors) for _ in range(rank - kept)])
    mode = g.pick(["nearest", "linear"] + ["cubic"] * (not early))
    if early:
        g.add("Resize" if g.opset == 10 else "Upsample", x, scales=scales, mode=mode)
        return
    mapping = g.pick(MAPPINGS + ["half_pixel_symmetric"] * (g.opset >= 19))
    settings = {"mode": mode, "coordinate_transformation_mode": mapping}
    if mode == "nearest":
        settings["nearest_mode"] = g.maybe("round_prefer_ceil", "floor", "ceil")
    elif g.chance(0.2):
        settings["antialias"] = 1
    if mode == "cubic":
        settings |= {"cubic_coeff_a": g.maybe(-0.5), "exclude_outside": g.maybe(1)}
    nothing = np.float32([]) if g.opset < 13 else None
    settings |= {"roi": nothing, "scales": scales}
    if mapping == "tf_crop_and_resize":
        begins = [0] * kept + [g.pick([0, 0.25, -0.3]) for _ in range(rank - kept)]
        ends = [1] * kept + [g.pick([1, 0.8, 1.25]) for _ in range(rank - kept)]
        settings |= {"roi": np.float32(begins + ends), "extrapolation_value": g.maybe(5.0)}
    if g.chance(0.4):
        sizes = g.shape(x)[:kept] + g.integers(1, 12, rank - kept)
        settings |= {"scales": nothing, "sizes": sizes}
    g.add("Resize", x, **settings)


def sample(g):
    x = g.operand("f", [4])
    grid = g.weight([g.shape(x)[0], *g.integers(1, 5, 2), 2], g.dtype(x), g.pick([0.7, 1]))
    modes = ["nearest", "linear", "cubic"] if g.opset >= 20 else ["nearest", "bilinear", "bicubic"]
    settings = {"padding_mode": g.maybe("border", "reflection"), "align_corners": g.maybe(1)}
    g.add("GridSample", x, grid, mode=g.pick(modes), **settings)


def align_regions(g):
    x = g.operand("f", [4])
    batch, _, height, width = g.shape(x)
    corners = np.sort(g.rng.uniform(-0.1, 1.1, [3, 2, 2]), 1) * [width, height]
    regions = g.given(corners.reshape(3, 4), g.dtype(x))
    settings = {"output_height": g.integer(1, 4), "output_width": g.integer(1, 4)}
    settings |= {"sampling_ratio": g.maybe(1, 2), "spatial_scale": g.maybe(0.5)}
    settings["coordinate_transformation_mode"] = g.maybe("output_half_pixel")
    images = g.given(g.integers(0, batch - 1, 3))
    g.add("RoiAlign", x, regions, images, mode=g.maybe("max"), **settings)


def suppress(g):
    scores = g.operand("f", [3], ["f4"])
    batch, _, count = g.shape(scores)
    limits = {
        "iou_threshold": np.float32([g.pick([0.1, 0.5])]),
        "score_threshold": g.maybe(np.float32([0.25])),
    }
    boxes = g.given(g.rng.uniform(0, 4, [batch, count, 4]), "f4")
    g.add(
        "NonMaxSuppression",
        boxes,
        scores,
        max_output_boxes_per_class=[4],
        center_point_box=g.maybe(1),
        **limits,
    )


def recur(g):
    x = g.operand("f", [3])
    length, batch, width = g.shape(x)
    op, gates = g.pick([("RNN", 1), ("GRU", 3), ("LSTM", 4)])
    direction, hidden = g.pick(["forward", "reverse", "bidirectional"]), g.pick([1, 3, 8, 17])
    ways = 1 + (direction == "bidirectional")

    def numbers(*shape):
        return g.random([ways, *shape], g.dtype(x), 0.5 * shape[-1] ** -0.5)

    settings = {"W": numbers(gates * hidden, width), "R": numbers(gates * hidden, hidden)}
    settings |= {"B": g.maybe(numbers(2 * gates * hidden)), "P": g.maybe(numbers(3 * hidden))}
    settings |= {key: g.maybe(numbers(batch, hidden)) for key in ["initial_h", "initial_c"]}
    settings |= {"sequence_lens": g.maybe(np.int32(g.integers(1, length, batch)))}
    settings |= {
        "clip": g.maybe(0.5),
        "linear_before_reset": g.maybe(1),
        "input_forget": g.maybe(0, 1),
    }
    outputs = g.integer(1, 2 + (op == "LSTM"))
    g.add(op, x, outputs=outputs, hidden_size=hidden, direction=direction, **settings)


def attend(g):
    g.schema("Attention")
    q = g.operand("f", [4])
    (batch, heads, queries, size), dtype = g.shape(q), g.dtype(q)
    shared, keys, past = g.pick([1, heads]), g.pick([queries, 1, 6]), g.pick([0, 0, 3])
    k, v = (g.like([batch, shared, keys, size], dtype) for _ in range(2))
    mask_shape = [*g.pick([[], [batch, 1], [batch, heads]]), queries, past + keys]
    allowed = g.rng.random(mask_shape) < 0.6
    bias = np.where(allowed, g.random(mask_shape, dtype), -np.inf).astype(dtype)
    settings = {"attn_mask": g.pick([None, allowed, bias]), "is_causal": g.maybe(1)}
    settings |= {"scale": g.maybe(0.25), "softcap": g.maybe(2.0)}
    if past:
        settings |= {
            key: g.random([batch, shared, past, size], dtype) for key in ["past_key", "past_value"]
        }
    elif g.chance(0.3):
        settings["nonpad_kv_seqlen"] = g.integers(0, keys, batch)
    outputs = g.pick([3, 4]) if past else 1
    g.add("Attention", q, k, v, outputs=outputs, qk_matmul_output_mode=g.maybe(1, 2, 3), **settings)


def rotate(g):
    g.schema("RotaryEmbedding")
    x = g.operand("f", [4])
    batch, _, length, size = g.shape(x)
    if size % 2 == 0:
        turned = 2 * g.integer(1, size // 2)
        tables = [g.weight([40, turned // 2], g.dtype(x)) for _ in range(2)]
        places = g.given(g.rng.integers(0, 40, [batch, length]))
        g.add(
            "RotaryEmbedding",
            x,
            *tables,
            places,
            rotary_embedding_dim=turned,
            interleaved=g.maybe(1),
        )


STEPS = [
    *[convolve, pool, resize, attend] * 4,
    *[convolve_transposed, normalise_layer, normalise_channels] * 2,
    *[pool_globally, normalise_batch, normalise_in_parts, normalise_otherwise, sample],
    *[align_regions, suppress, recur, rotate],
]
