"""A past and a present in one memory give what separate arrays give."""

import numpy as np
import pytest
from modelkit import random
from nodekit import session
from speltkit import Writer

import tarn
import tarn.onnxruntime as ort

BATCH, HEADS, SIZE, CAPACITY = 2, 2, 8, 12
SHAPE = (BATCH, HEADS, CAPACITY, SIZE)
PASTS = ("past_key", "past_value")


def heads(w, x):
    return w.Transpose(w.Reshape(x, [0, 0, -1, SIZE]), perm=[0, 2, 1, 3])


def concatenated(w, q, k, v, *past):
    k, v = (w.Concat(old, heads(w, new), axis=-2) for old, new in zip(past, (k, v), strict=True))
    weights = w.Softmax(w.MatMul(heads(w, q), w.Transpose(k, perm=[0, 1, 3, 2])))
    return w.MatMul(weights, v), k, v


def standard(w, q, k, v, *past):
    counts = {"q_num_heads": HEADS, "kv_num_heads": HEADS}
    return w.Attention(q, k, v, "", *past, outputs=3, is_causal=1, **counts)


def grouped(w, *operands, **attributes):
    lengths = w.input("last", np.int32), w.input("total", np.int32)
    attributes |= {"num_heads": HEADS, "kv_num_heads": HEADS, "domain": "com.microsoft"}
    return w.GroupQueryAttention(*operands, *lengths, outputs=3, **attributes)


def read_twice(w, q, k, v, *past):
    y, *present = concatenated(w, q, k, v, *past)
    return w.Add(y, w.ReduceSum(past[0])), *present


def read_later(w, *operands):
    y, k, v = concatenated(w, *operands)
    return w.Add(y, w.ReduceSum(w.Compress(k, [True, False], axis=0))), k, w.Neg(v)


def put_in_front(w, q, k, v, *past):
    k, v = (w.Concat(heads(w, new), old, axis=2) for old, new in zip(past, (k, v), strict=True))
    return w.Neg(q), k, v


def decoder(layer, **attributes):
    w = Writer()
    outputs = layer(w, *map(w.input, ("q", "k", "v", *PASTS)), **attributes)
    return w.model(*outputs), list(outputs)


def tokens(model, before, count):
    feeds = {n: random(BATCH, count, HEADS * SIZE, seed=before + i) for i, n in enumerate("qkv")}
    if len(model.graph.input) > 5:
        total = np.int32(before + count)
        feeds |= {"last": np.full(BATCH, total - 1), "total": total}
    return feeds


def decode(model, step, rows=0):
    """Checks `step`, which gives the result and the present, against ordinary runs."""
    plain, before = session(model), 0
    past = [np.zeros((BATCH, HEADS, rows, SIZE), np.float32)] * 2
    for count in (7, 1, 1, 3):
        feeds = tokens(model, before, count)
        y, *past = plain.run(None, feeds | dict(zip(PASTS, past, strict=True)))
        for got, wanted in zip(step(feeds), [y, *past], strict=True):
            np.testing.assert_allclose(got, wanted, 1e-5, 1e-5, strict=True)
        before += count


@pytest.mark.parametrize("kernels", ["auto", "reference"])
@pytest.mark.parametrize(
    "layer", [concatenated, standard, grouped, read_twice, read_later, put_in_front]
)
def test_a_cache_grows(layer, kernels):
    model, (result, *presents) = decoder(layer)
    runner, caches = session(model, kernels), [tarn.Cache(SHAPE) for _ in PASTS]

    def step(feeds):
        feeds = feeds | dict(zip(PASTS, caches, strict=True))
        (y,) = runner.run([result], feeds, into=dict(zip(presents, caches, strict=True)))
        return y, *(cache.numpy() for cache in caches)

    decode(model, step)
    with pytest.raises(tarn.Error, match="has room for only 12 rows"):
        step(tokens(model, CAPACITY, 1))
    assert [cache.length for cache in caches] == [CAPACITY] * 2
    for cache in caches:
        cache.length = 0
    decode(model, step)


@pytest.mark.parametrize("growing", [False, True])
def test_through_io_binding(growing):
    model, (result, *presents) = decoder(grouped)
    runner = ort.InferenceSession(model.SerializeToString())
    make = tarn.Cache if growing else lambda s: ort.OrtValue.ortvalue_from_shape_and_type(s, "f4")
    binding = runner.io_binding()
    binding.bind_output(result)
    for past, present in zip(PASTS, presents, strict=True):
        binding.bind_ortvalue_input(past, shared := make(SHAPE))
        binding.bind_ortvalue_output(present, shared)

    def step(feeds):
        for name, x in feeds.items():
            binding.bind_cpu_input(name, np.asarray(x))
        runner.run_with_iobinding(binding)
        return binding.copy_outputs_to_cpu()

    decode(model, step, 0 if growing else CAPACITY)


def test_a_window_slides_in_place():
    model, (result, *presents) = decoder(grouped, sliding_window_cache=1, local_window_size=3)
    plain, before = session(model), 0
    past = dict.fromkeys(PASTS, np.zeros((BATCH, HEADS, 5, SIZE), np.float32))
    shared = {name: x.copy() for name, x in past.items()}
    for count in (4, 1, 1, 1, 1, 1, 1):
        feeds = tokens(model, before, count)
        y, *kept = plain.run(None, feeds | past)
        into = dict(zip(presents, shared.values(), strict=True))
        np.testing.assert_array_equal(plain.run([result], feeds | shared, into=into)[0], y)
        past, before = dict(zip(PASTS, kept, strict=True)), before + count


@pytest.mark.parametrize("layer", [concatenated, standard, grouped])
def test_nothing_is_copied(layer):
    """There is no memory for a copy."""
    model, (result, *presents) = decoder(layer)
    rows, caches = 20_000, [tarn.Cache((BATCH, HEADS, 20_001, SIZE)) for _ in PASTS]
    into = dict(zip(presents, caches, strict=True))
    w = Writer()
    filler = session(w.model(filled := w.Neg(w.input("x"))))
    for cache in caches:
        filler.run(None, {"x": random(BATCH, HEADS, rows, SIZE)}, into={filled: cache})
    tight = session(model, memory_limit=caches[0].numpy().nbytes)
    feeds = tokens(model, rows, 1) | dict(zip(PASTS, caches, strict=True))
    with pytest.raises(tarn.Error, match="memory limit"):
        tight.run([result], feeds)
    tight.run([result], feeds, into=into)
    assert [cache.length for cache in caches] == [rows + 1] * 2


def test_a_scatter_updates_its_input_in_place():
    w = Writer()
    name = w.TensorScatter(w.input("past"), w.input("new"), w.input("at", np.int64))
    memory, new = np.zeros((1, 2, 50_000, 4), np.float32), random(1, 2, 3, 4)
    feeds = {"past": memory, "new": new, "at": np.int64([5])}
    session(w.model(name), memory_limit=memory.nbytes // 4).run(None, feeds, into={name: memory})
    np.testing.assert_array_equal(memory[:, :, 5:8], new)
    assert np.count_nonzero(memory) == new.size


@pytest.mark.parametrize(("shape", "dtype"), [((4,), "f4"), ((2, 0, 3), "f4"), ((2, 2), object)])
def test_what_cannot_be_a_cache(shape, dtype):
    with pytest.raises(tarn.Error, match="a cache holds numbers"):
        tarn.Cache(shape, dtype)


def test_a_cache_cannot_be_lengthened_by_hand():
    with pytest.raises(tarn.Error, match="cannot be cut to 1"):
        tarn.Cache(SHAPE).length = 1
