"""Memory under long sequences, and over very many shapes. Each runs in a new process."""

import multiprocessing
import re
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from modelkit import parse, random

import tarn

LAYER = parse(
    """
    layer (float[B, N, 64] x, float[B, 8, H, W] picture) => (float[B, N, 64] y, float[B, 8, H, W] z)
    <float scale = {8}, int64[4] apart = {0, 0, 2, 32}, int64[3] joined = {0, 0, 64},
     int64[4] filters = {8, 8, 3, 3}>
    {
        split = Reshape(x, apart)
        q = Transpose<perm = [0, 2, 1, 3]>(split)
        k = Transpose<perm = [0, 2, 3, 1]>(split)
        raw = MatMul(q, k)
        scores = Div(raw, scale)
        weights = Softmax(scores)
        mixed = MatMul(weights, q)
        back = Transpose<perm = [0, 2, 1, 3]>(mixed)
        y = Reshape(back, joined)
        w = ConstantOfShape<value = float[1] {0.5}>(filters)
        z = Conv<pads = [1, 1, 1, 1]>(picture, w)
    }"""
).SerializeToString()


def peak_kib():
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def open_layer():
    return tarn.InferenceSession(LAYER, tarn.SessionOptions(intra_op_num_threads=1))


def rise_at(length):
    session, feeds = open_layer(), {"x": random(1, length, 64), "picture": random(1, 8, 1, 1)}
    Path("/proc/self/clear_refs").write_text("5")
    before = peak_kib()
    session.run(None, feeds)
    return peak_kib() - before


def peaks_over_requests(count):
    session, rng, peaks = open_layer(), np.random.default_rng(0), []
    for request in range(1, count + 1):
        batch, length, height, width = rng.integers(1, [4, 100, 40, 40])
        shapes = {"x": (batch, length, 64), "picture": (batch, 8, height, width)}
        session.run(None, {name: np.ones(shape, np.float32) for name, shape in shapes.items()})
        if request % (count // 10) == 0:
            peaks.append(peak_kib())
    return peaks


def alone(function, argument):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, argument).result()


def test_attention_is_linear():
    short, long = alone(rise_at, 1000), alone(rise_at, 10_000)
    print(f"\n1,000 tokens take {short} KiB, and 10,000 take {long}")
    assert long < 15 * short


def test_memory_stays_level():
    peaks = alone(peaks_over_requests, 100_000)
    print(f"\nthe peak after each 10,000 requests, in KiB: {peaks}")
    assert peaks[-1] - peaks[0] < 1024
