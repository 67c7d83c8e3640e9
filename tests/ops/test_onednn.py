"""Which steps oneDNN gets, and the guards round what it does differently from ONNX."""

import os
import platform
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from layerkit import Case, convolve
from machine import needs_isa, needs_onednn
from modelkit import node, random
from nodekit import session

CASES = int(os.environ.get("TARN_RANDOM_CASES", "60"))


pytestmark = needs_onednn

# oneDNN's own names, which all but "ALL" are for x86.
ONEDNN_ISAS = [
    pytest.param(
        "SSE41", marks=pytest.mark.skipif(platform.machine() != "x86_64", reason="not x86")
    ),
    pytest.param("AVX2", marks=needs_isa("avx2")),
    "ALL",
]


def steps_on_onednn(tarn, case):
    steps = case.plan(tarn, "--kernels", "onednn")
    return [step["op"] for step in steps if step["kernel"].startswith("onednn:")]


def conv_then_pool(x, w, *between):
    case = Case([node("Conv", "x w", "c")], {"x": x}, {"w": w})
    for op in between:
        case.then(op)
    case.then("MaxPool", kernel_shape=[2, 2], strides=[2, 2])
    return case


def test_layers_stay_channels_last_on_generated_code(tarn):
    case = conv_then_pool(random(1, 8, 8, 8), random(8, 8, 1, 1), "Relu")
    case.then("Conv", "w")
    steps = case.plan(tarn, "--kernels", "onednn")
    assert [step["op"] for step in steps] == ["Conv+Relu", "MaxPool", "Conv"]
    for step in steps:
        assert step["kernel"].startswith("onednn:") and "ref" not in step["kernel"]
        assert step["layout"] == "channels_last"


def test_a_plain_pool_is_reordered_only_on_request(tarn):
    case = Case([node("MaxPool", "x", "p", kernel_shape=[2, 2])], {"x": random(1, 8, 6, 6)})
    assert case.plan(tarn, "--kernels", "onednn")[0]["kernel"].startswith("onednn:jit")
    assert not case.plan(tarn)[0]["kernel"].startswith("onednn")


@pytest.mark.parametrize(
    ("op", "window", "family"),
    [
        ("AveragePool", [2, 12], "onednn"),
        ("AveragePool", [2, 2], "native"),
        ("MaxPool", [2, 12], "native"),
    ],
)
def test_a_channels_last_pool_goes_to_the_cheaper_kernel(tarn, op, window, family):
    case = Case(
        [node("Conv", "x w", "c")], {"x": random(1, 16, 10, 50)}, {"w": random(32, 16, 3, 3)}
    )
    case.then(op, kernel_shape=window, strides=window)
    (step,) = (step for step in case.plan(tarn) if step["op"] == op)
    assert step["kernel"].startswith(family)
    np.testing.assert_allclose(case.run("auto"), case.run("reference"), atol=1e-3)


@pytest.mark.parametrize("value", [np.nan, -np.inf])
def test_max_pool_keeps_what_a_convolution_made(tarn, value):
    x = random(1, 1, 4, 4)
    x[0, 0, :2, :2] = value
    case = conv_then_pool(x, np.ones((9, 1, 1, 1), np.float32))
    assert steps_on_onednn(tarn, case) == ["Conv", "MaxPool"]
    y = case.run("onednn")
    np.testing.assert_array_equal(y[0, :, 0, 0], np.full(9, value))
    assert np.isfinite(y[0, :, 1]).all()


@pytest.mark.parametrize("isa", ONEDNN_ISAS)
@pytest.mark.parametrize(("kernel", "group"), [(1, 1), (3, 1), (3, 16), (3, 2)])
def test_a_fused_relu_keeps_nan_at_every_instruction_set(tarn, monkeypatch, isa, kernel, group):
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", isa)
    x, w = np.full((1, 16, 6, 6), np.nan, np.float32), random(16, 16 // group, kernel, kernel)
    case = Case([node("Conv", "x w", "c", group=group)], {"x": x}, {"w": w})
    case.then("Relu")
    case.then("MaxPool", kernel_shape=[2, 2])
    assert steps_on_onednn(tarn, case) == ["Conv+Relu", "MaxPool"]
    assert np.isnan(tarn.evaluate(case.model(), case.feeds, "--kernels", "onednn")["y"]).all()


def check_pool(tarn, pool, x, threads, on_onednn):
    case = Case([pool], {"x": x})
    assert steps_on_onednn(tarn, case) == ([pool.op_type] if on_onednn else [])
    case.check(case.run("reference").astype(float), "onednn", threads=threads)


@pytest.mark.parametrize("seed", range(CASES))
def test_random_pools_match_the_reference(tarn, seed):
    rng = np.random.default_rng(seed)
    rank = rng.integers(1, 4)
    kernel = rng.integers(1, 6, rank)
    pads = rng.integers(0, np.tile(kernel, 2)) * (rng.random() < 0.7)
    size = np.maximum(kernel - pads[:rank] - pads[rank:], 1) + rng.integers(0, 24 // rank, rank)
    x = 40 * random(rng.integers(1, 3), rng.choice([1, 3, 8, 21]), *size, seed=seed)
    attributes = {
        "kernel_shape": kernel.tolist(),
        "strides": rng.integers(1, 5, rank).tolist(),
        "pads": pads.tolist(),
        "ceil_mode": int(rng.integers(2)),
    }
    if seed % 2:
        pool = node("AveragePool", "x", "p", count_include_pad=seed // 2 % 2, **attributes)
    else:
        pool = node("MaxPool", "x", "p", **attributes)
        x = x.astype(np.int32).astype([np.float32, np.int8, np.uint8][seed // 2 % 3])
    threads = int(rng.integers(1, 3))
    if x.itemsize == 1:
        # Bytes in fewer than 32 channels are kept from oneDNN, so they get more for a second run.
        check_pool(tarn, pool, x, threads, on_onednn=False)
        x = np.concatenate([x, rng.integers(256, size=(len(x), 31, *size)).astype(x.dtype)], 1)
    # Nor does it get an average that counts padding but not what ceil_mode adds beyond that.
    strides = np.array(attributes["strides"])
    room = size + pads[:rank] + pads[rank:] - kernel
    last = -(-room // strides) * strides
    overhangs = attributes["ceil_mode"] and ((last > room) & (last < size + pads[:rank])).any()
    check_pool(tarn, pool, x, threads, not (seed % 4 == 3 and pads.any() and overhangs))


def test_plans_move_between_threads(tarn):
    x, w = random(1, 16, 12, 12), random(24, 16, 3, 3, seed=1)
    case = Case([node("Conv", "x w", "c", pads=[1] * 4)], {"x": x}, {"w": w})
    assert steps_on_onednn(tarn, case) == ["Conv"]
    loaded = session(case.model(), "onednn", threads=2)
    for _ in range(3):
        with ThreadPoolExecutor(3) as threads:
            for (y,) in threads.map(lambda _: loaded.run(None, case.feeds), range(6)):
                np.testing.assert_allclose(y, convolve(x, w, pads=[1] * 4), atol=1e-4)
