"""Attention as exporters spell it, in one session over sizes that change."""

import numpy as np
import pytest
from modelkit import random
from nodekit import Node, session
from speltkit import Writer, check_in_turn, steps

import tarn

LOWEST = float(np.finfo(np.float32).min)
# Round the edges of vectors, panels and blocks, and equal to the other sizes.
LENGTHS = [1, 1, 2, 3, 5, 8, 16, 17, 33, 70, 101, 200]


class Spelling:
    def __init__(self, seed):
        self.rng, self.w = np.random.default_rng(seed), Writer()
        self.heads, self.group = self.pick(1, 2, 3), self.pick(1, 1, 2, 5)
        self.size = self.pick(1, 2, 6, 8, 16, 20, 35)
        self.merges, self.masks = self.pick(False, False, True), []
        self.packed = self.pick(False, True) and self.group == 1
        q, k, v = self.operands()
        self.model = self.w.model(self.attend(q, k, v))

    def pick(self, *options):
        return options[self.rng.integers(len(options))]

    def operands(self):
        """Q, the transposed K, and V, with a matrix for each head."""
        w = self.w
        if self.packed and self.pick(False, True):
            x = w.Reshape(w.input("qkv"), [0, 0, 3, self.heads, self.size])
            q, k, v = (w.Gather(w.Transpose(x, perm=[2, 0, 3, 1, 4]), i) for i in (0, 1, -1))
            return q, w.Transpose(k, perm=[0, 1, 3, 2]), v
        if self.packed:
            parts = w.Split(w.input("qkv"), axis=2, num_outputs=3, outputs=3)
        else:
            parts = [w.input(name) for name in "qkv"]
        q, k, v = (
            w.Transpose(w.Reshape(x, [0, 0, -1, self.size]), perm=[0, 2, 1, 3]) for x in parts
        )
        if self.group > 1:
            k, v = (
                w.reshape(
                    w.Expand(w.Unsqueeze(x, [2]), [1, 1, self.group, 1, 1]),
                    *(0, -1, w.size(x, 2), self.size),
                )
                for x in (k, v)
            )
        if self.pick(False, False, True):  # No view, so that K's rows are not contiguous.
            return q, w.Neg(w.Transpose(k, perm=[0, 1, 3, 2])), v
        return q, w.Transpose(k, perm=[0, 1, 3, 2]), v

    def mask(self, scores):
        w, kind = self.w, self.pick("add", "add", "keep", "fill", "max")
        if kind == "max":
            return w.Max(scores, self.pick(LOWEST, -1.0))
        name = w.input(f"mask{len(self.masks)}", np.float32 if kind == "add" else bool)
        self.masks.append((name, kind, self.pick("keys", "causal", "causal", "heads")))
        if kind == "add":
            return w.Add(*self.pick((scores, name), (name, scores)))
        hidden = self.pick(LOWEST, -np.inf, -2.0)
        return w.Where(name, scores, hidden) if kind == "keep" else w.Where(name, hidden, scores)

    def attend(self, q, k, v):
        w, factor, batch = self.w, self.size**-0.5, self.w.size(q, 0)

        def merged(x):
            return w.reshape(x, -1, w.size(x, 2), w.size(x, 3)) if self.merges else x

        def apart(x):
            return w.reshape(x, batch, -1, w.size(x, 1), w.size(x, 2)) if self.merges else x

        early = self.pick(False, True)
        if early:
            q, k = w.Mul(q, factor**0.5), w.Mul(factor**0.5, k)
        scores = apart(w.MatMul(merged(q), merged(k)))
        scores = scores if early else w.Div(scores, 1 / factor)
        if self.pick(False, False, False, True):
            scores = w.Mul(w.Tanh(w.Div(scores, 2.0)), 2.0)
        for _ in range(self.pick(0, 1, 1, 2, 3)):
            scores = self.mask(scores)
        weights = w.Cast(w.Softmax(merged(scores)), to=1)
        if self.pick(False, True):
            weights = w.Where(w.IsNaN(weights), 0.0, weights)
        y = apart(w.MatMul(weights, merged(v)))
        return self.pick(y, w.Reshape(w.Transpose(y, perm=[0, 2, 1, 3]), [0, 0, -1]))

    def random(self, *shape):
        return self.rng.standard_normal(shape).astype(np.float32)

    def mask_values(self, kind, form, batch, queries, keys):
        seen = np.tri(queries, keys, keys - queries, bool)[None, None]
        if form != "causal":
            shape = (batch, 1, 1) if form == "keys" else (self.heads * self.group, queries)
            seen = self.rng.random((*shape, keys)) < 0.7
        if kind != "add":
            return seen == (kind == "keep")
        bias = self.random(*seen.shape) * (form == "heads")
        return np.where(seen, bias, self.pick(LOWEST, -np.inf, -30)).astype(np.float32)

    def feeds(self, batch, queries, keys):
        width = self.heads * self.size
        if self.packed:
            keys, feeds = queries, {"qkv": self.random(batch, queries, 3 * width)}
        else:
            feeds = {name: self.random(batch, keys, width) for name in "kv"}
            feeds["q"] = self.random(batch, queries, width * self.group)
        for name, kind, form in self.masks:
            feeds[name] = self.mask_values(kind, form, batch, queries, keys)
        return feeds

    def request(self):
        feeds = self.feeds(self.pick(1, 1, 2), self.pick(*LENGTHS[:-2]), self.pick(*LENGTHS))
        floats = [x for x in feeds.values() if x.dtype == np.float32]
        if self.pick(False, False, False, True):
            spoilt = self.pick(*floats)
            spoilt.flat[self.rng.integers(spoilt.size)] = np.nan
        return feeds


@pytest.mark.parametrize("seed", range(60))
def test_it_computes_what_its_nodes_do(seed):
    spelling = Spelling(seed)
    requests = [spelling.request() for _ in range(5)]
    assert check_in_turn(spelling.model, requests, threads=1 + seed % 3) == len(requests)


def has_only_views(seed):
    return all(step.op_type != "Neg" for step in Spelling(seed).w.nodes)


@pytest.mark.parametrize("seed", [*filter(has_only_views, range(16))])
def test_it_is_one_step_with_no_copy(tarn, seed):
    spelling = Spelling(seed)
    assert steps(tarn, spelling.model, spelling.feeds(2, 5, 7)) == ["Attention"]


@pytest.mark.parametrize("hidden", [LOWEST, -np.inf, -1e4])
@pytest.mark.parametrize("spoil", [None, "k", "v", "large"])
def test_a_hidden_block_is_skipped_only_if_it_could_not_matter(hidden, spoil):
    w = Writer()
    scores = w.MatMul(w.input("q"), w.Transpose(w.input("k")))
    model = w.model(w.MatMul(w.Softmax(w.Add(scores, w.input("mask"))), w.input("v")))
    feeds = {"q": random(20, 8), "k": random(300, 8, seed=1), "v": random(300, 8, seed=2)}
    feeds["mask"] = np.where(np.arange(300) < 50, 0, hidden).astype(np.float32)
    if spoil:
        feeds["k" if spoil == "large" else spoil][250, 3] = 1e6 if spoil == "large" else np.inf
    assert check_in_turn(model, [feeds]) == 1


def test_a_mask_that_outgrows_the_scores_is_not_fused():
    w = Writer()
    scores = w.Add(w.MatMul(w.input("q"), w.input("k")), w.input("mask"))
    model = w.model(w.MatMul(w.Softmax(scores), w.input("v")))
    shapes = [(1, 1, 1), (3, 1, 1), (1, 3, 1), (1, 1, 3), (3, 3, 3), (2, 3, 1)]
    requests = [
        {"q": random(q, 9, 4), "k": random(4, 7), "mask": random(m, 9, 7), "v": random(v, 7, 4)}
        for q, m, v in shapes
    ]
    assert check_in_turn(model, requests) == len(shapes) - 1


@pytest.mark.parametrize("seed", range(16))
def test_the_operator_over_several_blocks(seed):
    rng = np.random.default_rng(seed)
    queries, past = rng.choice([1, 2, 20, 90]), rng.choice([0, 130])
    q, k, v = (random(2, h, queries, 12, seed=i) for i, h in enumerate([6, 2, 2]))
    mask = [None, rng.random((queries, past + queries)) < 0.8, random(6, 1, past + queries)]
    cache = [random(2, 2, past, 12, seed=i) for i in (3, 4)]
    attributes = {"is_causal": seed % 2, "left_window_size": int(rng.choice([-1, 5, 100]))}
    case = Node("Attention", q, k, v, mask[seed % 3], *cache, outputs=3, **attributes)
    case.gives(*case.run(kernels="reference"), tolerance=2e-5)


@pytest.mark.parametrize("length", [1000, 4000])
def test_memory_is_linear_in_the_length(length):
    w = Writer()
    x = w.input("x")
    model = w.model(w.MatMul(w.Softmax(w.MatMul(x, w.Transpose(x))), x))
    feeds, limit = {"x": random(length, 4)}, 2**17 + 100 * length
    assert np.isfinite(session(model, memory_limit=limit).run(None, feeds)[0]).all()
    with pytest.raises(tarn.Error, match="memory limit"):
        session(model, "reference", memory_limit=limit).run(None, feeds)


@pytest.mark.parametrize("transposed", [0, 1])
def test_onnx_runtimes_product_and_an_expanded_mask(tarn, transposed):
    w = Writer()
    attributes = {"alpha": 0.3, "transB": transposed, "domain": "com.microsoft"}
    scores = w.FusedMatMul(w.input("q"), w.input("k"), **attributes)
    hidden = w.Expand(w.input("mask", bool), w.Shape(scores))
    model = w.model(w.MatMul(w.Softmax(w.Where(hidden, LOWEST, scores)), w.input("v")))
    requests = [
        {"q": random(2, n, 4), "k": random(*[(2, 4, n), (2, n, 4)][transposed], seed=1)}
        | {"mask": random(2, 1, n) > 0, "v": random(2, n, 3)}
        for n in (9, 4, 120, 1)
    ]
    assert steps(tarn, model, requests[0]) == ["Attention"]
    assert check_in_turn(model, requests) == len(requests)
