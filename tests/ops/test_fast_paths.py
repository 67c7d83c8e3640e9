"""Kernels that rank, reduce, sample, filter or move, against the plain ones. The sizes lie on both
sides of their blocks and vectors."""

import ml_dtypes
import numpy as np
import pytest
from nodekit import NATIVE, Node
from samples import SPECIAL, integers, ints, normal, pick

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

RANKED = [
    np.float32,
    np.float32,
    np.float64,
    np.float16,
    np.int8,
    np.int32,
    np.uint32,
    np.int64,
    np.uint64,
]
MICROSOFT = "com.microsoft"
seeds = pytest.mark.parametrize("seed", range(4))


def draws(seed, count):
    return (np.random.default_rng([seed, i]) for i in range(count))


def lines(rng):
    """A shape whose axis 1 is the one to work along."""
    length = pick(rng, 1, 2, 3, 4, 5, 15, 16, 24, 25, 80, 131, 200, 1024, 1025, 2500)
    others = pick(rng, (1, 1), (7, 1), (37, 1), (2, 3), (1, 9), (2, 45))
    return (
        (pick(rng, 600, 1100) if length < 30 and rng.integers(2) else others[0]),
        length,
        others[1],
    )


def with_ties(rng, shape, dtype):
    """Few distinct values or many, perhaps in order, and some that only a wide type tells apart."""
    x = rng.integers(-pick(rng, 2, 100, 10**6), 3, shape).astype(dtype)
    if np.dtype(dtype).itemsize == 8:
        x += dtype(pick(rng, 0, 2**40))
    if x.dtype.kind == "f" and rng.integers(2):
        x.flat[rng.integers(0, x.size, 12)] = SPECIAL
    return pick(rng, x, x, np.sort(x, 1), np.sort(x, 1)[:, ::-1]).copy()


@seeds
def test_extremes(seed):
    for rng in draws(seed, 25):
        x = with_ties(rng, lines(rng), pick(rng, *RANKED))
        last = pick(rng, [], [0])
        Node(
            pick(rng, "ArgMax", "ArgMin"),
            x,
            axis=1,
            select_last_index=pick(rng, 0, 1),
            channels_last=last,
        ).matches_reference()
        if x.dtype.kind == "f":
            Node("Hardmax", x, axis=1).matches_reference()


@seeds
def test_top_k(seed):
    for rng in draws(seed, 25):
        x = with_ties(rng, lines(rng), pick(rng, *RANKED))
        k = min(pick(rng, 1, 2, 5, 40, 70, 300, 9999), x.shape[1])
        Node("TopK", x, [k], axis=1, largest=pick(rng, 0, 1), outputs=2).matches_reference()


@seeds
def test_unique(seed):
    for rng in draws(seed, 6):
        x = np.nan_to_num(with_ties(rng, lines(rng), pick(rng, *RANKED)))
        for axis in (None, 1) if x.size < 5000 else (None,):
            values, firsts, groups, sizes = np.unique(x, True, True, True, axis)
            use = Node("Unique", x, outputs=4, **({} if axis is None else {"axis": axis}))
            use.gives(values, firsts, groups.ravel(), sizes, on=NATIVE[:1])


@seeds
def test_reductions(seed):
    kinds = ["Sum", "Mean", "Max", "Min", "Prod", "L1", "L2", "SumSquare", "LogSum", "LogSumExp"]
    for rng in draws(seed, 50):
        shape, kind = lines(rng), pick(rng, *kinds)
        dtype = pick(
            rng, np.float32, np.float32, np.float64, np.int32, np.int64, np.uint32, np.uint64
        )
        x = rng.integers(1 if "Log" in kind else -9, 10, shape).astype(dtype)
        if x.dtype.kind == "f":
            x = 1 + x / 64 if kind == "Prod" else x
            x.flat[rng.integers(x.size)] = pick(rng, 1, 1, np.nan, np.inf)
        axes = pick(rng, [1], [1], [0], [0, 2], [1, 2], [0, 1, 2])
        Node(f"Reduce{kind}", x, axes).matches_reference(2e-6)
    Node("ReduceMax", normal(rng, 5, 300) > 2.5, [1]).matches_reference()


@pytest.mark.parametrize("size", [1e-30, 1e25])
def test_columns_whose_squares_leave_the_range(size):
    x = normal(np.random.default_rng(0), 2, 7, 45)
    length = np.linalg.norm(np.float64(x), axis=1, keepdims=True)
    Node("ReduceL2", x * np.float32(size), [1]).computes(length * size, atol=0)
    Node("LpNormalization", x * np.float32(size), axis=1).computes(x / length)


@seeds
def test_running_totals(seed):
    for rng in draws(seed, 15):
        op, dtype = (
            pick(rng, "CumSum", "CumProd"),
            pick(rng, np.float32, np.float64, np.int32, np.int64),
        )
        x = (1 + normal(rng, *lines(rng)) * (0.01 if dtype(0.5) else 9)).astype(dtype)
        Node(
            op, x, pick(rng, 0, 1, 1), exclusive=pick(rng, 0, 1), reverse=pick(rng, 0, 1)
        ).matches_reference()


@seeds
def test_softmaxes_and_norms(seed):
    for rng in draws(seed, 15):
        x = normal(rng, *lines(rng), dtype=pick(rng, np.float32, np.float32, np.float64))
        Node("LpNormalization", x, axis=1, p=pick(rng, 1, 2)).matches_reference(2e-6)
        gain = normal(rng, *x.shape[1:], dtype=x.dtype)
        Node("RMSNormalization", x, gain, axis=1).matches_reference(2e-6)
        Node("LayerNormalization", x, gain, gain, axis=1, epsilon=0.1, outputs=3).matches_reference(
            1e-5
        )
        x.flat[rng.integers(0, x.size, 3)] = pick(rng, 0, -np.inf, np.inf, np.nan, 200)
        Node(pick(rng, "Softmax", "LogSoftmax"), x, axis=1).matches_reference(2e-6)


@seeds
def test_suppression(seed):
    for rng in draws(seed, 8):
        count, images = pick(rng, 5, 70, 1500), pick(rng, 1, 2)
        boxes = rng.integers(0, pick(rng, 3, 50), (images, count, 4)).astype("f4")
        scores = with_ties(rng, (images, count, 3), np.float32).transpose(0, 2, 1).copy()
        limits = ints([pick(rng, 3, 40, 9999)]), np.float32([pick(rng, 0, 0.3, 0.5)])
        least = pick(rng, None, np.float32([-1]))
        Node(
            "NonMaxSuppression", boxes, scores, *limits, least, center_point_box=pick(rng, 0, 1)
        ).matches_reference()


@seeds
def test_grid_sample(seed):
    for rng in draws(seed, 12):
        axes = pick(rng, 1, 2, 2, 3)
        x = normal(rng, 2, pick(rng, 1, 3, 16, 75), *integers(rng, 1, 7, axes))
        grid = normal(rng, 2, *integers(rng, 1, 9, axes), axes)
        grid.flat[rng.integers(0, grid.size, 2)] = pick(rng, 1, -1, 1e30, np.nan, -np.inf)
        how = {
            "mode": pick(rng, "linear", "linear", "nearest", "cubic"),
            "align_corners": pick(rng, 0, 1),
        }
        Node(
            "GridSample", x, grid, padding_mode=pick(rng, "zeros", "border", "reflection"), **how
        ).matches_reference(1e-5)


@seeds
def test_regions(seed):
    for rng in draws(seed, 8):
        x, bins = (
            normal(rng, 2, pick(rng, 1, 3, 16, 75), *integers(rng, 1, 20, 2)),
            integers(rng, 1, 9, 2),
        )
        boxes, images = rng.uniform(-9, 30, (5, 4)).astype("f4"), rng.integers(0, 2, 5)
        how = {
            "output_height": bins[0],
            "output_width": bins[1],
            "sampling_ratio": pick(rng, 0, 1, 3),
        }
        how["coordinate_transformation_mode"] = pick(rng, "half_pixel", "output_half_pixel")
        Node("RoiAlign", x, boxes, images, **how).matches_reference(1e-5)
        x.flat[rng.integers(x.size)] = np.nan
        Node(
            "MaxRoiPool", x, np.c_[images, boxes].astype("f4"), pooled_shape=bins
        ).matches_reference()


@seeds
def test_deform_conv(seed):
    for rng in draws(seed, 4):
        groups, fields, kernel = pick(rng, 1, 2, 3), pick(rng, 1, 2), integers(rng, 1, 3, 2)
        channels, size = pick(rng, 6, 42), np.array(pick(rng, (5, 4), (30, 29)))
        x, w = normal(rng, 2, channels, *size), normal(rng, 6, channels // groups, *kernel) / 8
        taps, out = fields * np.prod(kernel), size + 3 - kernel
        rest = pick(rng, None, normal(rng, 6)), pick(rng, None, normal(rng, 2, taps, *out))
        Node(
            "DeformConv",
            x,
            w,
            2 * normal(rng, 2, 2 * taps, *out),
            *rest,
            group=groups,
            offset_group=fields,
            pads=[1] * 4,
        ).matches_reference(2e-5)


@seeds
def test_filters(seed, tarn):
    chosen = 0
    for rng in draws(seed, 14):
        op, axes, groups = (
            pick(rng, "Conv", "ConvTranspose"),
            pick(rng, 1, 1, 2, 3),
            pick(rng, 1, 3),
        )
        sources, filters = pick(rng, (1, 1), (1, 1), (2, 2), (1, 3), (1, 4), (1, 9))
        kernel = [*integers(rng, 1, 3, axes - 1), pick(rng, 2, 4, 9, 31)]
        x = normal(
            rng, 2, groups * sources, *integers(rng, 5, 6, axes - 1), pick(rng, 260, 1200 // axes)
        )
        x.flat[rng.integers(x.size)] = np.inf
        pair = (groups * filters, sources) if op == "Conv" else (groups * sources, filters)
        how = {"strides": integers(rng, 1, 4, axes), "dilations": integers(rng, 1, 2, axes)}
        how |= {"pads": integers(rng, 0, 2, 2 * axes), "group": groups}
        use = Node(
            op,
            x,
            normal(rng, *pair, *kernel),
            pick(rng, None, normal(rng, groups * filters)),
            constants=[1],
            **how,
        )
        (use.then("Relu") if rng.integers(2) else use).matches_reference(2e-5)
        chosen += use.plan(tarn)[0]["kernel"].endswith("conv:filters")
    assert chosen > 7


def test_conv_transpose_that_overlaps_long_frames():
    rng = np.random.default_rng(0)
    x, w = normal(rng, 2, 70, 9), normal(rng, 70, 1, 600) / 8
    Node("ConvTranspose", x, w, constants=[1], strides=[150], pads=[7, 2]).matches_reference(2e-5)


@seeds
def test_recurrences(seed):
    for rng in draws(seed, 5):
        taps, dilation, x = (
            pick(rng, 1, 2, 4),
            pick(rng, 1, 3),
            normal(rng, 2, 21, pick(rng, 1, 1, 2, 70)),
        )
        rest = (
            pick(rng, None, normal(rng, 21)),
            pick(rng, None, normal(rng, 2, 21, (taps - 1) * dilation)),
        )
        how = {"dilation": dilation, "activation": pick(rng, "none", "silu")}
        Node(
            "CausalConvWithState", x, normal(rng, 21, 1, taps), *rest, outputs=2, opset=29, **how
        ).matches_reference(1e-5)
        rule, width = pick(rng, "linear", "gated", "delta", "gated_delta"), pick(rng, 5, 64, 70)
        q, k, v = normal(rng, 2, 4, 36), normal(rng, 2, 4, 18) / 3, normal(rng, 2, 4, 2 * width)
        decay = -abs(normal(rng, 2, 4, pick(rng, 2, 18))) if "gated" in rule else None
        beta = abs(normal(rng, 2, 4, 2)) / 2 if "delta" in rule else None
        past, heads = (
            pick(rng, None, normal(rng, 2, 2, 9, width)),
            {"q_num_heads": 4, "kv_num_heads": 2},
        )
        Node(
            "LinearAttention",
            q,
            k,
            v,
            past,
            decay,
            beta,
            update_rule=rule,
            outputs=3,
            opset=29,
            **heads,
        ).matches_reference(2e-5)


@seeds
def test_resize(seed):
    for rng in draws(seed, 15):
        shape = pick(rng, (2, 13, 30, 40), (1, 3, 9, 21), (1, 33, 41, 3), (1, 2, 5, 3))
        axes = [1, 2] if shape[3] == 3 else [2, 3]
        sizes = [int(shape[a] * pick(rng, 0.4, 1, 1.7, 2, 2, 3)) or 1 for a in axes]
        mapping = pick(rng, "half_pixel", "asymmetric", "align_corners", "tf_crop_and_resize")
        how = {
            "mode": pick(rng, "nearest", "linear", "cubic"),
            "coordinate_transformation_mode": mapping,
        }
        box = np.float32([-0.2, 0.1, 0.7, 1.3]) if "crop" in mapping else None
        x = rng.uniform(0, 256, shape).astype(pick(rng, np.float32, np.uint8, np.int8))
        use = Node("Resize", x, box, None, sizes, axes=axes, extrapolation_value=9.5, **how)
        (expected,) = use.run(kernels="reference")
        for label, (y,) in use.results(NATIVE):
            # A byte that lies on a tie may be rounded either way.
            error = np.abs(y.astype(float) - expected)
            assert error.max() <= (1e-4 if x.dtype.kind == "f" else how["mode"] != "nearest"), label
            assert error.mean() < 0.05, label


@pytest.mark.parametrize("dtype", [np.uint8, np.float16, np.float32, np.int64])
def test_copies(dtype):
    rng = np.random.default_rng(0)
    for rows in (2, 3, 4, 5, 16, 67, 130):
        x = rng.integers(0, 250, (2, rows, pick(rng, 64, 75, 1500))).astype(dtype)
        Node("Transpose", x, perm=[0, 2, 1]).then("Neg" if dtype is np.float32 else "Abs").computes(
            x.swapaxes(1, 2) * (-1 if dtype is np.float32 else 1), on=NATIVE
        )
        Node("Transpose", x.swapaxes(1, 2).copy(), perm=[0, 2, 1]).gives(x, on=NATIVE)
        Node("Tile", x[0].T.copy(), [1, 3]).gives(np.tile(x[0].T, [1, 3]), on=NATIVE)
        Node("Expand", x[:, :, :1], x.shape).gives(np.repeat(x[:, :, :1], x.shape[2], 2), on=NATIVE)


@seeds
def test_products(seed):
    for rng in draws(seed, 10):
        dtype = pick(rng, np.float64, np.float64, np.int32, np.int64, np.uint64, np.float32)
        m, k, n = pick(rng, 1, 4, 7, 130), pick(rng, 1, 9, 300), pick(rng, 1, 8, 35)
        k, n = integers(rng, 1, 4, 2) if dtype is np.float32 else (k, n)
        a, b, c = (rng.integers(-9, 9, shape).astype(dtype) for shape in ((2, m, k), (k, n), (n,)))
        Node("MatMul", a, pick(rng, b, np.stack([b, b + b]))).matches_reference()
        gemm = Node(
            "Gemm",
            a[0].T.copy(),
            b.T.copy(),
            pick(rng, None, c),
            transA=1,
            transB=1,
            alpha=pick(rng, 1.0, 2.0),
        )
        (gemm.then("Relu") if a.dtype.kind == "f" else gemm).matches_reference()
        if a.dtype.kind == "f":
            Node("CDist", a[0], b.T.copy(), domain=MICROSOFT, metric="euclidean").matches_reference(
                1e-6
            )


@seeds
def test_quantisation(seed):
    types = [np.uint8, np.int8, np.uint16, np.int16, ml_dtypes.int4, ml_dtypes.uint4]
    for rng in draws(seed, 12):
        shape, axis, dtype = lines(rng), pick(rng, 0, 1, 2), pick(rng, *types)
        block = pick(rng, 0, 0, 1, 3, 32)
        each = (
            [-(-n // block) if a == axis else n for a, n in enumerate(shape)]
            if block
            else pick(rng, [], [shape[axis]])
        )
        grid = (
            np.asarray(rng.uniform(0.01, 1, each), "f4"),
            np.asarray(rng.integers(0, 7, each)).astype(dtype),
        )
        x = normal(rng, *shape) * np.float32(pick(rng, 1, 3000))
        x.flat[rng.integers(0, x.size, 12)] = SPECIAL
        use = Node("QuantizeLinear", x, *grid, axis=axis, block_size=block)
        use.matches_reference()
        Node(
            "DequantizeLinear", use.output(), *grid, axis=axis, block_size=block
        ).matches_reference()


@pytest.mark.parametrize("last", [0, 1])
@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_global_averages_of_bytes(dtype, last):
    x = np.random.default_rng(0).integers(0, 256, (2, 70, 19, 67)).astype(dtype)
    grid = np.float32(0.5), dtype(3)
    use = Node("QLinearGlobalAveragePool", x, *grid, *grid, domain=MICROSOFT)
    use.node.attribute.add(name="channels_last", i=last, type=2)
    use.computes(np.rint(x.mean((1, 2) if last else (2, 3), keepdims=True)), on=NATIVE)


@seeds
def test_lp_pools(seed):
    for rng in draws(seed, 6):
        x = normal(rng, 2, 5, 13, 37) * np.float32(pick(rng, 1, 1e-30, 1e30))
        x[0, 0] *= pick(rng, 1, 0, 1e-30)
        x[1, 1, 1, 1] = pick(rng, 0, np.inf, np.nan)
        how = {
            "kernel_shape": integers(rng, 1, 5, 2),
            "strides": integers(rng, 1, 3, 2),
            "pads": integers(rng, 0, 2, 4),
        }
        use = Node("LpPool", x, p=pick(rng, 1, 2), ceil_mode=pick(rng, 0, 1), **how)
        use.computes(*use.run(kernels="reference"), rtol=1e-6, atol=1e-44, on=NATIVE)


@pytest.mark.parametrize("tokens", [1, 3, 300])
def test_experts(tokens):
    rng = np.random.default_rng(tokens)
    routed = normal(rng, tokens, 32), normal(rng, tokens, 2)
    how = {"domain": MICROSOFT, "k": 2, "activation_type": "swiglu", "swiglu_fusion": 1}
    layers = (
        normal(rng, 2, 160, 32) / 6,
        normal(rng, 2, 160),
        normal(rng, 2, 32, 80) / 9,
        normal(rng, 2, 32),
    )
    Node("MoE", *routed, *layers, **how).matches_reference(2e-5)
    for bits in (2, 4, 8):
        packed = []
        for outputs, inputs in ((160, 32), (32, 80)):
            codes = rng.integers(0, 256, (2, outputs, inputs * bits // 8), np.uint8)
            packed += [codes, normal(rng, 2, outputs, inputs // 16) / 2**bits / 4, None]
        Node(
            "QMoE", *routed, *packed, expert_weight_bits=bits, block_size=16, **how
        ).matches_reference(2e-5)
    levels = rng.integers(0, 256, 35 * 16, np.uint8), normal(rng, 70)
    Node(
        "MatMulBnb4", routed[0], *levels, K=32, N=35, block_size=16, quant_type=1, domain=MICROSOFT
    ).matches_reference(2e-5)


@pytest.mark.parametrize("length", [1, 2, 6, 8, 20, 49, 11 * 13, 400, 1024])
def test_fourier_transforms_of_any_factors(length):
    x = normal(np.random.default_rng(0), 2, length, 2, dtype=np.float64)
    spectrum = np.fft.fft(x[..., 0] + 1j * x[..., 1])
    Node("DFT", x).computes(np.stack([spectrum.real, spectrum.imag], -1), rtol=0, atol=1e-11)


def test_many_integer_categories():
    keys = [-5000, -1024, -1, 0, 3071, 3072, 2**40]
    x = np.random.default_rng(0).choice([*keys, 7, -1025], 5000)
    places = np.equal.outer(x, keys)
    Node("OneHotEncoder", x, domain="ai.onnx.ml", cats_int64s=keys).gives(np.float32(places))
    encoder = Node(
        "LabelEncoder",
        x,
        domain="ai.onnx.ml",
        keys_int64s=keys,
        values_int64s=range(1, 8),
        default_int64=0,
    )
    encoder.gives(places @ np.arange(1, 8))


@pytest.mark.parametrize("op", ["RandomUniformLike", "RandomNormalLike", "Bernoulli"])
def test_threads_draw_the_same_numbers(op):
    use = Node(op, np.full(50001, 0.3, np.float32), seed=5.0)
    assert np.array_equal(use.output(threads=1), use.output(threads=3))


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32])
def test_lanes_past_the_end_count_for_nothing(dtype):
    """A zero from there would be the extreme of values that all have one sign."""
    rng = np.random.default_rng(0)
    for shape in (17, 34), (200, 3), (28, 25), (3, 1030), (70, 9):
        x = rng.uniform(2, 99, shape).astype(dtype)
        for axis in 0, 1:
            Node("ReduceMin", x, ints([axis])).gives(x.min(axis, keepdims=True), on=NATIVE)
            Node("ReduceMax", -x, ints([axis])).gives(-x.min(axis, keepdims=True), on=NATIVE)
            for op, y in ("ArgMin", x), ("ArgMax", -x):
                Node(op, y, axis=axis).gives(x.argmin(axis, keepdims=True), on=NATIVE)
            Node("TopK", -x, ints([2]), axis=axis, outputs=2).matches_reference()
            for op, operands in ("ReduceLogSumExp", [ints([axis])]), ("Softmax", []):
                if dtype != np.int32:
                    Node(op, -x - 200, *operands).matches_reference(1e-5)
