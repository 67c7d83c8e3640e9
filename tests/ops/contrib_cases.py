"""Random valid uses of ONNX Runtime's floating-point operators, for tests and the fuzzers' seeds.

Each function takes a Draw, and gives a Case.
"""

from typing import NamedTuple

import numpy as np

F32, I32 = np.float32, np.int32


class Case(NamedTuple):
    op: str
    inputs: list
    attributes: dict
    outputs: tuple = ("y",)
    domain: str = "com.microsoft"


def case(op, inputs, outputs=("y",), domain="com.microsoft", **attributes):
    """Attributes that are None are left out."""
    given = {name: value for name, value in attributes.items() if value is not None}
    return Case(op, list(inputs), given, tuple(outputs), domain)


class Draw:
    def __init__(self, seed, dtype=F32):
        self.rng, self.dtype = np.random.default_rng(seed), dtype

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def maybe(self, value, odds=0.5):
        return value if self.rng.random() < odds else None

    def size(self, least, most):
        return int(self.rng.integers(least, most + 1))

    def integers(self, least, most, *shape, dtype=I32):
        return self.rng.integers(least, most + 1, shape).astype(dtype)

    def reals(self, *shape, scale=1):
        return np.asarray(scale * self.rng.standard_normal(shape), self.dtype)

    def angles(self, rows, pairs):
        angles = self.rng.uniform(0, 6, (rows, pairs))
        return np.cos(angles).astype(self.dtype), np.sin(angles).astype(self.dtype)


def gelu(d):
    x = d.reals(2, 3, d.size(1, 20), scale=2)
    bias = d.reals(x.shape[-1])
    return d.pick(
        case("Gelu", [x]),
        case("BiasGelu", [x, bias]),
        case("FastGelu", [x, d.maybe(bias)]),
        case("QuickGelu", [x], alpha=d.maybe(0.7)),
    )


def gates(d):
    x, y, heads = d.reals(2, 3, 8), d.reals(2, 3, 8), d.reals(2, 8).astype(F32)
    b, activation = d.maybe(y), d.pick(None, "silu", "swish", "sigmoid")
    return d.pick(
        case("GatedAdd", [x, y, d.reals(2, 3, 1)]),
        case("GatedRMSNorm", [x, d.reals(4), y], activation=activation, epsilon=d.maybe(0.1)),
        case("LinearAttentionGate", [x, *heads, b], ["decay", "beta"][: 1 + (b is not None)]),
    )


def simplified_norm(d):
    x, axis = d.reals(2, 3, d.size(1, 20)), d.pick(None, -1, 1, 2)
    return case(
        "SimplifiedLayerNormalization",
        [x, d.reals(*x.shape[axis or -1 :])],
        d.pick(["y"], ["y", "factor"]),
        domain="",
        axis=axis,
        epsilon=d.maybe(0.1),
        stash_type=d.maybe(1),
    )


def skip_norm(d):
    x = d.reals(*d.pick((2, 3), (4,)), d.size(3, 20))
    skip = d.reals(*(d.pick(x.shape, x.shape[1:], (1, *x.shape[1:])) if x.ndim == 3 else x.shape))
    gamma, beta, bias = d.reals(3, x.shape[-1])
    op, rest = d.pick(
        ("SkipLayerNormalization", [d.maybe(beta), d.maybe(bias)]),
        ("SkipSimplifiedLayerNormalization", [d.maybe(bias)]),
    )
    outputs = d.pick(["y"], ["y", "", "", "sum"], ["y", "mean", "factor", "sum"])
    return case(op, [x, skip, gamma, *rest], outputs, epsilon=d.maybe(0.1))


def embed_norm(d):
    batch, length, width = d.size(1, 3), d.size(1, 6), d.size(3, 12)
    segments = d.maybe(d.integers(0, 1, batch, length))
    mask = (np.arange(length) < d.integers(0, length, batch, 1)).astype(I32)
    inputs = [d.integers(0, 9, batch, length), segments, d.reals(10, width), d.reals(7, width)]
    inputs += [None if segments is None else d.reals(2, width), *d.reals(2, width), d.maybe(mask)]
    inputs += [d.maybe(d.integers(0, 6, d.pick(1, batch), length))]
    outputs = ["y", "mask_index", "sum"][: d.size(2, 3)]
    return case("EmbedLayerNormalization", inputs, outputs, epsilon=d.maybe(0.1))


def fused_matmul(d):
    m, k, n = (d.size(1, 20) for _ in range(3))
    op = d.pick("FusedMatMul", "FusedMatMul", "TransposeMatMul")
    by_batch = op == "FusedMatMul" and d.maybe(True)
    batch = d.pick((2,), (2, 3))
    operands, attributes = [], {}
    for name, matrix in (("A", (m, k)), ("B", (k, n))):
        attributes["trans" + name] = transposed = d.pick(None, 0, 1, 1)
        rows, columns = matrix[::-1] if transposed else matrix
        own = batch if by_batch else d.pick(batch, (), (1,))
        if by_batch and d.maybe(True):
            attributes["transBatch" + name] = 1
            operands.append(d.reals(rows, *own, columns))
        elif not by_batch and d.maybe(True, 0.1):
            operands.append(d.reals(k))
        else:
            operands.append(d.reals(*own, rows, columns))
    return case(op, operands, alpha=d.maybe(0.3), **attributes)


def fused_gemm(d):
    m, k, n, flip_a, flip_b = *(d.size(1, 12) for _ in range(3)), d.size(0, 1), d.size(0, 1)
    activation, numbers = d.pick(
        *((name, {}) for name in ("Relu", "Tanh", "Sigmoid", "Softplus", "Softsign")),
        *((name, {"alpha": 0.3}) for name in ("Elu", "LeakyRelu", "ThresholdedRelu")),
        ("Selu", {"alpha": 0.3, "gamma": 2.0}),
        ("HardSigmoid", {"alpha": 0.3, "beta": 0.4}),
    )
    a, b = d.reals(*(m, k)[:: 1 - 2 * flip_a]), d.reals(*(k, n)[:: 1 - 2 * flip_b])
    return case(
        "FusedGemm",
        [a, b, d.maybe(d.reals(*d.pick((n,), (m, n))))],
        transA=flip_a,
        transB=flip_b,
        alpha=d.maybe(0.5),
        beta=d.maybe(2.0),
        activation=activation,
        **{f"activation_{name}": value for name, value in numbers.items()},
    )


def fused_conv(d):
    activation, numbers = d.pick(
        *((name, None) for name in (None, "Relu", "Tanh", "Sigmoid")),
        ("LeakyRelu", [0.3]),
        ("Clip", [-0.5, 1.0]),
        ("HardSigmoid", [0.3, 0.4]),
    )
    group, stride = d.size(1, 2), d.size(1, 2)
    inputs = [d.reals(2, 4, 6, 6), d.reals(6, 4 // group, 3, 3, scale=0.3), d.maybe(d.reals(6))]
    return case(
        "FusedConv",
        [*inputs, d.maybe(d.reals(2, 6, 6 // stride, 6 // stride))],
        group=group,
        strides=[stride] * 2,
        kernel_shape=d.maybe([3, 3]),
        activation=activation,
        activation_params=numbers,
        **d.pick({"pads": [1] * 4}, {"auto_pad": "SAME_UPPER"}),
    )


def forerunners(d):
    x, k = d.reals(3, 4, 5), np.array(d.size(-2, 2))
    step, pads = d.maybe(np.array(2, I32)), d.integers(0, 2, 6, dtype=np.int64)
    return d.pick(
        case("GatherND", [x, d.integers(0, 2, 4, 2, dtype=d.pick(I32, np.int64))]),
        case("Trilu", [x, d.maybe(k)], upper=d.pick(None, 0, 1)),
        case("Range", [np.array(1, I32), np.array(d.size(0, 9), I32), step]),
        case("ExpandDims", [x, k.astype(I32)]),
        case("Pad", [x, pads, d.maybe(d.reals(1))], mode=d.pick(None, "edge", "reflect")),
        case("Unique", [d.integers(0, 4, 9, dtype=F32)], ["y", "index", "counts"]),
        case("Inverse", [d.reals(2, 5, 5) + 6 * np.eye(5, dtype=d.dtype)[::-1]]),
        case(
            "GridSample",
            [d.reals(1, 2, 4, 5), d.reals(1, 3, 3, 2, scale=0.7)],
            mode=d.pick(None, "bilinear", "nearest", "bicubic"),
            padding_mode=d.pick(None, "border", "reflection"),
            align_corners=d.pick(None, 1),
        ),
    )


def recurrences(d):
    x, rule = d.reals(2, 4, d.size(1, 5)), d.pick("linear", "gated", "delta", "gated_delta")
    conv = [x, d.reals(4, 1, 3), d.maybe(d.reals(4)), d.maybe(d.reals(2, 4, 2))]
    linear = [d.reals(2, 3, 16), *d.reals(2, 2, 3, 8, scale=0.4), d.maybe(d.reals(2, 2, 4, 4))]
    linear += [-abs(d.reals(2, 3, 2)) if "gated" in rule else None]
    linear += [abs(d.reals(2, 3, 2, scale=0.4)) if "delta" in rule else None]
    heads = {"q_num_heads": 4, "kv_num_heads": 2, "state_window": d.maybe(0)}
    return d.pick(
        case("CausalConvWithState", conv, "ys", activation=d.maybe("silu"), ndim=d.maybe(1)),
        case("LinearAttention", linear, "ys", update_rule=rule, scale=d.maybe(0.3), **heads),
    )


def rotary(d):
    batch, length, heads, size = d.size(1, 2), d.size(1, 4), d.size(1, 3), d.pick(12, 16)
    turned = d.maybe(8)
    x = d.reals(*d.pick((batch, length, heads * size), (batch, heads, length, size)))
    caches = d.angles(9, (turned or size) // 2)
    positions = d.integers(0, 8, 3, batch, length, dtype=np.int64)
    attributes = {
        "interleaved": d.pick(None, 0, 1),
        "rotary_embedding_dim": turned,
        "num_heads": heads if turned else d.maybe(heads),
        "scale": d.maybe(0.5),
    }
    if d.maybe(True):
        given = d.pick(positions[0], np.array([d.size(0, 9 - length)]))
        return case("RotaryEmbedding", [x, given, *caches], **attributes)
    sections = [caches[0].shape[1] - 2, *d.pick((1, 1), (0, 2), (2, 0))]
    attributes |= {
        "mrope_section": sections,
        "mrope_layout": d.pick(None, 0, 1),
        "num_heads": heads,
    }
    return case("MRotaryEmbedding", [x, positions, *caches], **attributes)


def _mask(d, batch, queries, keys):
    """Every query sees the first key, so no row is left to the rounding of -10000."""
    flags = d.integers(0, 1, *d.pick((batch, keys), (batch, queries, keys)))
    flags[..., 0] = 1
    return d.pick(None, d.integers(1, keys, batch), flags, flags)


def _score_attributes(d, heads):
    return {
        "num_heads": heads,
        "unidirectional": d.pick(None, 0, 1),
        "scale": d.pick(None, 0.0, 0.2),
        "mask_filter_value": d.maybe(-3.0),
    }


def attention(d):
    batch, length, heads, size, width = (d.size(1, most) for most in (3, 20, 3, 9, 9))
    past = d.maybe(d.reals(2, batch, heads, d.size(0, 5), size))
    keys = length + (0 if past is None else past.shape[3])
    sizes = [heads * size] * 2 + [heads * (d.size(1, 9) if past is None else size)]
    attributes, mask = _score_attributes(d, heads), _mask(d, batch, length, keys)
    if d.maybe(True, 0.2):
        mask = np.concatenate(
            [d.integers(keys // 2 + 1, keys, batch), d.integers(0, keys // 2, batch)]
        )
        attributes["mask_filter_value"] = -3.0
    bias = (
        d.maybe(d.reals(d.pick(1, batch), d.pick(1, heads), length, keys)) if past is None else None
    )
    inputs = [d.reals(batch, length, width), d.reals(width, sum(sizes), scale=0.4)]
    return case(
        "Attention",
        [*inputs, d.reals(sum(sizes)), mask, past, bias],
        ["y"] if past is None else ["y", "present"],
        qkv_hidden_sizes=sizes if sizes[0] != sizes[2] else d.maybe(sizes),
        **attributes,
    )


def multi_head(d):
    batch, queries, heads, size = (d.size(1, most) for most in (3, 20, 3, 9))
    kind = d.pick("self", "cross", "cached cross", "decoder")
    new = queries if kind == "self" else d.pick(queries, d.size(1, 20))
    v_size = d.size(1, 9) if kind in ("self", "cross") else size
    k, v = d.reals(batch, new, heads * size), d.reals(batch, new, heads * v_size)
    if kind == "cached cross":
        k, v = d.reals(2, batch, heads, new, size)
    past = d.reals(2, batch, heads, d.size(0, 5), size) if kind == "decoder" else [None, None]
    keys = new + (past.shape[3] if kind == "decoder" else 0)
    inputs = [d.reals(batch, queries, heads * size), k, v]
    inputs += [d.maybe(d.reals(heads * (2 * size + v_size))), _mask(d, batch, queries, keys)]
    inputs += [d.maybe(d.reals(d.pick(1, batch), d.pick(1, heads), queries, keys)), *past]
    attributes = _score_attributes(d, heads)
    if 1 < queries < new:
        attributes["unidirectional"] = None
    outputs = ["y", "keys", "values"] if kind == "decoder" else ["y"]
    if kind == "decoder" and not attributes["unidirectional"] and d.maybe(True):
        outputs.append("scores")
    return case("MultiHeadAttention", inputs, outputs, **attributes)


def group_query(d, windowed=False):
    """A prompt padded on the right, one more token for each sample, or a chunk of them."""
    kind = d.pick("prompt", "token", "chunk", "padded chunk")
    batch = 1 if kind == "chunk" else d.size(1, 3)
    queries = 1 if kind == "token" else d.size(2, 20)
    kv_heads, size = d.size(1, 2), d.pick(16, 32)
    heads = kv_heads * d.size(1, 3)
    padded = kind == "padded chunk" or (kind == "prompt" and not windowed)
    counts = d.integers(1, queries, batch) if padded else queries
    earlier = d.integers(1, 40, batch) * (kind != "prompt")
    ends = earlier + counts
    total = int(earlier.max()) + queries
    window = d.size(1, 12) if windowed else d.maybe(d.size(1, 12))
    room = window + d.size(0, 5) if windowed else d.pick(total - queries, total, total + 3)
    past = d.reals(2, batch, kv_heads, room, size)
    new = [d.reals(batch, queries, count * size) for count in (heads, kv_heads, kv_heads)]
    turns = d.maybe(1)
    positions = d.integers(0, total, batch, queries, dtype=np.int64)
    bias = d.reals(d.pick(1, batch), d.pick(1, heads), queries, total)
    inputs = [
        *d.pick(new, [np.concatenate(new, -1), None, None]),
        *(past if room else d.pick(past, [None, None])),
        (ends - 1).astype(I32),
        np.array(total, I32),
        *(d.angles(2 * total, d.pick(8, size // 2)) if turns else [None, None]),
        d.maybe(positions, 0.3) if turns else None,
        None if windowed else d.maybe(bias, 0.3),
        d.maybe(d.reals(heads), 0.3),
        *[None] * 4,
        counts if kind == "padded chunk" else None,
    ]
    return case(
        "GroupQueryAttention",
        inputs,
        ["y", "keys", "values"],
        num_heads=heads,
        kv_num_heads=kv_heads,
        do_rotary=turns,
        rotary_interleaved=d.pick(None, 0, 1),
        local_window_size=window,
        sliding_window_cache=1 if windowed else None,
        causal=None if window or kind == "padded chunk" else d.maybe(0, 0.3),
        scale=d.pick(None, 0.0, 0.1),
        softcap=d.maybe(1.5, 0.3),
        smooth_softmax=d.maybe(1, 0.3),
    )


def windowed_group_query(d):
    return group_query(d, windowed=True)


def sparse_attention(d):
    """A prompt, or one more token for each sample, in a cache of four blocks."""
    batch, queries, layouts, side = d.size(1, 2), d.pick(1, d.size(2, 64)), d.size(1, 2), 16
    lengths = d.integers(2, 4 * side, batch) if queries == 1 else np.full(batch, queries, I32)
    blocks = np.tril(d.integers(0, 1, layouts, 4, 4) | np.eye(4, dtype=I32))
    starts = np.pad(blocks.sum(2).cumsum(1), ((0, 0), (1, 0))).astype(I32)
    columns = [np.resize(layout.nonzero()[1], starts.max()) for layout in blocks]
    new, turns = [d.reals(batch, queries, heads * 16) for heads in (4, 1, 1)], d.maybe(1)
    inputs = [*d.pick(new, [np.concatenate(new, -1), None, None])]
    inputs += [*d.reals(2, batch, 1, 4 * side, 16), starts, np.array(columns, I32)]
    inputs += [np.array(lengths.max()), lengths, *(d.angles(4 * side, 8) if turns else [])]
    return case(
        "SparseAttention",
        inputs,
        ["y", "keys", "values"],
        num_heads=4,
        kv_num_heads=1,
        sparse_block_size=side,
        do_rotary=turns,
        rotary_interleaved=d.pick(None, 1),
        scale=d.maybe(0.1),
    )


def experts(d):
    count, width, inner = d.size(2, 5), d.size(1, 12), d.size(1, 12)
    activation = d.pick(None, "gelu", "silu", "identity", "swiglu", "swiglu")
    x, rows = d.reals(*d.pick((6,), (2, 3)), width), inner * (1 + (activation == "swiglu"))
    gate = {"activation_alpha": 1.7, "activation_beta": 1.0, "swiglu_limit": 0.8}
    gate = {name: d.maybe(value) for name, value in gate.items()} | {"swiglu_fusion": 1}
    scores = d.pick(d.reals(6, count), d.integers(0, 1, 6, count, dtype=d.dtype))
    inputs = [x, scores, d.reals(count, rows, width, scale=0.4), d.maybe(d.reals(count, rows))]
    inputs += [d.reals(count, width, inner, scale=0.4), d.maybe(d.reals(count, width))]
    return case(
        "MoE",
        inputs,
        k=d.maybe(d.size(1, count)),
        activation_type=activation,
        normalize_routing_weights=d.pick(None, 0, 1),
        **(gate if activation == "swiglu" else {}),
    )


# But for sparse_attention, which ONNX Runtime runs only with its past and present in one buffer.
EVERY_KIND = [
    gelu,
    gates,
    simplified_norm,
    skip_norm,
    embed_norm,
    fused_matmul,
    fused_gemm,
    fused_conv,
    forerunners,
    recurrences,
    rotary,
    attention,
    multi_head,
    group_query,
    windowed_group_query,
    experts,
]
