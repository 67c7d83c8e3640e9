"""The attention operators, against NumPy and ONNX's reference implementation."""

import numpy as np
import pytest
from layerkit import softmax
from modelkit import node, port
from nodekit import THREADED, Node, Setting
from onnx import helper
from samples import narrowed, normal

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def packed(x):
    return x.transpose(0, 2, 1, 3).reshape(x.shape[0], x.shape[2], x.shape[1] * x.shape[3])


def attend(q, k, v, bias=0, scale=None, softcap=0):
    """The output, and the scores at each of their stages."""
    k, v = (x.astype(float).repeat(q.shape[1] // x.shape[1], 1) for x in (k, v))
    raw = q @ k.swapaxes(2, 3) * (scale or q.shape[3] ** -0.5)
    capped = softcap * np.tanh(raw / softcap) if softcap else raw
    masked = np.isneginf(capped + bias).all(-1, keepdims=True)
    weights = np.where(masked, 0, softmax(capped + bias))
    return weights @ v, [raw, capped, capped + bias, weights]


def check_like_onnx(case, **options):
    case.computes(*case.onnx(), **options)


def random_mask(rng, shape):
    """A mask that may be too short, and the bias that it stands for."""
    keys = int(rng.integers(1, shape[3] + 1)) if rng.random() < 0.3 else shape[3]
    mask = normal(rng, *narrowed(rng, shape[:3]), keys)
    mask = mask > -1 if rng.random() < 0.5 else mask
    bias = np.where(mask, 0, -np.inf) if mask.dtype == bool else mask
    padding = [(0, 0)] * (mask.ndim - 1) + [(0, shape[3] - keys)]
    return mask, np.pad(bias, padding, constant_values=-np.inf)


@pytest.mark.parametrize("seed", range(50))
def test_random_attention(seed):
    rng = np.random.default_rng(seed)
    batch, kv_heads, group = (int(n) for n in rng.integers(1, 3, 3))
    queries, past = int(rng.choice([1, 2, 3, 7, 20])), int(rng.choice([0, 0, 5, 140]))
    new, size, v_size = (int(n) for n in rng.choice([1, 3, 8, 16, 35, 64], 3))
    total, heads = past + new, kv_heads * group
    q = normal(rng, batch, heads, queries, size)
    k, v = normal(rng, batch, kv_heads, total, size), normal(rng, batch, kv_heads, total, v_size)
    options = {"scale": 0.25} if rng.random() < 0.3 else {}
    options |= {"softcap": 2.0} if rng.random() < 0.3 else {}

    causal, keys = int(rng.integers(2)), np.arange(total)
    mask, bias = random_mask(rng, [batch, heads, queries, total]) if seed % 3 else (None, 0)
    counts = rng.integers(total + 1, size=batch) if not past and rng.random() < 0.4 else None
    if counts is not None:
        bias = bias + np.where(keys < counts[:, None, None, None], 0, -np.inf)
    if causal:
        earlier = past if counts is None else counts[:, None, None, None] - queries
        bias = bias + np.where(keys > earlier + np.arange(queries)[:, None], -np.inf, 0)
    y, stages = attend(q, k, v, bias, **options)

    inputs = [q, k[:, :, past:], v[:, :, past:]]
    if seed % 2:
        inputs, y = [packed(x) for x in inputs], packed(y)
        options |= {"q_num_heads": heads, "kv_num_heads": kv_heads}
    inputs += [mask, *(x[:, :, :past] if past else None for x in (k, v)), counts]
    stage, outputs = int(rng.integers(4)), int(rng.choice([1, 1, 3, 3, 4]))
    options |= {"is_causal": causal, "qk_matmul_output_mode": stage}
    case = Node("Attention", *inputs, outputs=outputs, **options)
    case.computes(*[y, k, v, stages[stage]][:outputs], atol=1e-5)


def test_threads_share_the_queries():
    rng = np.random.default_rng(0)
    q, k, v = normal(rng, 1, 4, 45, 32), normal(rng, 1, 2, 70, 32), normal(rng, 1, 2, 70, 32)
    Node("Attention", q, k, v).computes(attend(q, k, v)[0], on=THREADED)


def test_padding_is_never_read():
    rng = np.random.default_rng(1)
    q, k, v = (normal(rng, 1, 1, 9, 4) for _ in range(3))
    expected = attend(q, k[:, :, :5], v[:, :, :5])[0]
    k[:, :, 5:] = v[:, :, 5:] = np.nan
    Node("Attention", q, k, v, None, None, None, np.int64([5])).computes(expected)


@pytest.mark.parametrize("opset", [23, 24])
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("boolean", [True, False])
def test_a_row_that_is_masked_entirely_gives_zeros(opset, dtype, boolean):
    x = np.array([[[[1, 2], [3, 4]]]], dtype)
    allowed = np.array([[False, False], [True, False]])
    mask = allowed if boolean else np.where(allowed, 0, -np.inf).astype(dtype)
    y = [[[[0, 0], [1, 2]]]]
    Node("Attention", x, x, x, mask, opset=opset).computes(y)
    shown = Node("Attention", x, x, x, mask, opset=opset, outputs=4, qk_matmul_output_mode=3)
    shown.computes(y, x, x, [[[[0, 0], [1, 0]]]])


def test_left_padding_masks_the_first_rows_of_causal_attention():
    x = normal(np.random.default_rng(4), 1, 2, 40, 8)
    real = x[:, :, 19:]
    y = attend(real, real, real, np.triu(np.full((21, 21), -np.inf), 1))[0]
    case = Node("Attention", x, x, x, np.arange(40) >= 19, is_causal=1)
    case.computes(np.pad(y, [(0, 0), (0, 0), (19, 0), (0, 0)]))


def test_causal_queries_are_the_last_tokens_of_a_padded_cache():
    q, k = np.zeros((2, 1, 2, 1), np.float32), np.zeros((2, 1, 5, 1), np.float32)
    v = np.tile(np.float32([2, 4, 6, 8, 10]).reshape(5, 1), (2, 1, 1, 1))
    case = Node("Attention", q, k, v, None, None, None, np.int64([4, 1]), is_causal=1)
    case.computes([[[[4], [5]]], [[[0], [2]]]])


def test_a_cache_of_nothing_but_padding_gives_zeros():
    q, cache = np.ones((1, 1, 3, 4), np.float32), np.full((1, 1, 5, 4), np.nan, np.float32)
    Node("Attention", q, cache, cache, None, None, None, np.int64([0])).computes(0 * q)


@pytest.mark.parametrize("spoilt", range(4), ids=["Q", "K", "V", "mask"])
def test_nan_is_not_taken_for_a_masked_row(spoilt):
    inputs = [np.ones((1, 1, 3, 3), np.float32) for _ in range(3)]
    inputs.append(np.tile(np.float32([-np.inf, 0, -np.inf]), (3, 1)))
    inputs[spoilt][..., 1, 1] = np.nan
    expected = attend(*inputs)[0]
    assert np.isnan(expected[0, 0, 1, 1])
    Node("Attention", *inputs).computes(expected)


def test_a_mask_of_one_column_broadcasts_in_opset_23():
    x = normal(np.random.default_rng(2), 1, 1, 9, 4)
    Node("Attention", x, x, x, x[0, 0, :, :1], opset=23).computes(attend(x, x, x)[0])


def test_attention_with_empty_sequences():
    x, none = np.ones((1, 2, 3, 4), np.float32), np.ones((1, 2, 0, 4), np.float32)
    Node("Attention", none, x, x, outputs=3).computes(none, x, x)
    Node("Attention", x, none, none).computes(0 * x)
    Node("Attention", x, none, none, None, x, x, outputs=3).computes(x, x, x)


def test_attention_refusals():
    x = np.ones((1, 2, 3, 4), np.float32)
    Node("Attention", x, x[..., :2], x).fails("head sizes of Q and K differ: 4 and 2")
    Node("Attention", x, x, x[:, :, :2]).fails("sequence lengths of K and V differ")
    Node("Attention", x[:, :1], x, x).fails("not a multiple")
    Node("Attention", *[packed(x)] * 3).fails("q_num_heads must be given")
    Node("Attention", *[packed(x)] * 3, q_num_heads=3).fails("does not divide into 3 heads")
    Node("Attention", x, x, x, x).fails("attn_mask has shape")
    Node("Attention", x, x, x, None, x).fails("must be given together")
    Node("Attention", x, x, x, None, x, x[:, :, :1]).fails("past_value has shape")
    Node("Attention", x, x, x, None, None, None, np.int64([4])).fails("expected 0 to 3")


def modifier(*nodes):
    return helper.make_graph(nodes, "modifier", [port("scores")], [port("modified")])


def test_flex_attention():
    rng = np.random.default_rng(3)
    q, k, v = normal(rng, 2, 4, 3, 5), normal(rng, 2, 2, 6, 5), normal(rng, 2, 2, 6, 7)
    flex = {"domain": "ai.onnx.preview", "scale": 0.5}
    tanh, negate = (modifier(node(op, "scores", "modified")) for op in ("Tanh", "Neg"))
    Node("FlexAttention", q, k, v, prob_mod=negate, **flex).computes(-attend(q, k, v, 0, 0.5)[0])
    both = Node("FlexAttention", q, k, v, score_mod=tanh, prob_mod=negate, **flex)
    both.computes(-attend(q, k, v, 0, 0.5, softcap=1)[0])
    hide = modifier(node("Sub", "scores scores", "zeros"), node("Log", "zeros", "modified"))
    Node("FlexAttention", q, k, v, score_mod=hide, **flex).computes(np.zeros((2, 4, 3, 7)))
    reshapes = modifier(node("Transpose", "scores", "modified"))
    Node("FlexAttention", q, k, v, score_mod=reshapes, **flex).fails("score_mod has shape")


@pytest.mark.parametrize("interleaved", [0, 1])
@pytest.mark.parametrize(("size", "turned"), [(6, 0), (9, 4), (600, 0)])
def test_rotary_embedding(interleaved, size, turned):
    rng = np.random.default_rng(size)
    x, pairs = normal(rng, 2, 3, 5, size), (turned or size) // 2
    options = {"interleaved": interleaved, "rotary_embedding_dim": turned}
    caches, positions = normal(rng, 2, 11, pairs), rng.integers(11, size=(2, 5))
    check_like_onnx(Node("RotaryEmbedding", x, *caches, positions, **options))
    chosen = caches[:, positions]
    check_like_onnx(Node("RotaryEmbedding", packed(x), *chosen, num_heads=3, **options))


def test_rotary_embedding_refusals():
    x, cache = np.ones((1, 1, 2, 4), np.float32), np.ones((3, 2), np.float32)
    Node("RotaryEmbedding", x, cache, cache, [[0, 3]]).fails("position 3 is out of range")
    Node("RotaryEmbedding", x, cache, cache, [[0, 1, 2]]).fails("position_ids covers")
    Node("RotaryEmbedding", x, cache, cache[:2], [[0, 1]]).fails("sin_cache has shape")
    Node("RotaryEmbedding", x[..., :3], cache, cache, [[0, 1]]).fails("in pairs")


@pytest.mark.parametrize("rule", ["linear", "gated", "delta", "gated_delta"])
@pytest.mark.parametrize("narrow", [False, True])
def test_linear_attention(rule, narrow):
    rng = np.random.default_rng(4)
    q, k, v = normal(rng, 2, 5, 4 * 3), normal(rng, 2, 5, 2 * 3) / 2, normal(rng, 2, 5, 2 * 7)
    state = None if narrow else normal(rng, 2, 2, 3, 7)
    decay = -abs(normal(rng, 2, 5, 2 if narrow else 6)) if "gated" in rule else None
    beta = abs(normal(rng, 2, 5, 1 if narrow else 2)) / 2 if "delta" in rule else None
    options = {"q_num_heads": 4, "kv_num_heads": 2, "update_rule": rule, "opset": 27}
    case = Node("LinearAttention", q, k, v, state, decay, beta, outputs=2, **options)
    check_like_onnx(case, atol=1e-5, on=[Setting("reference")])


def test_causal_convolution_carries_its_state():
    rng = np.random.default_rng(5)
    x, w, bias = normal(rng, 2, 3, 9), normal(rng, 3, 1, 4), normal(rng, 3)
    options = {"outputs": 2, "opset": 27, "activation": "silu"}
    whole = Node("CausalConvWithState", x, w, bias, **options)
    check_like_onnx(whole)
    y, last = whole.run()
    _, state = Node("CausalConvWithState", x[..., :2], w, bias, **options).run()
    Node("CausalConvWithState", x[..., 2:], w, bias, state, **options).computes(y[..., 2:], last)


def test_stateful_refusals():
    x = np.ones((1, 2, 4), np.float32)
    options = {"q_num_heads": 2, "kv_num_heads": 2, "opset": 27}
    Node("LinearAttention", x, x, x, **options).fails("needs decay")
    Node("LinearAttention", x, x, x, None, x, x, **options).fails("beta has shape")
    Node("LinearAttention", x, x, x, x, update_rule="linear", **options).fails("past_state")
    Node("CausalConvWithState", x, x, opset=27).fails("the weight has shape")
