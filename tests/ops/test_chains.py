"""Steps that run as one, a band of lines at a time, against the same steps run one by one."""

import numpy as np
import pytest
from layerkit import Case
from machine import ISAS, L2_BYTES, capped_at
from modelkit import node, random
from test_conv import CASES


def random_pool(rng, rank):
    """Any window that the rules allow, even one that lies wholly in the padding."""
    kernel = rng.choice([1, 2, 2, 3, 3, 5, 7], rank).tolist()
    attributes = {
        "kernel_shape": kernel,
        "strides": rng.choice([1, 2, 2, 3], rank).tolist(),
        "dilations": rng.choice([1, 1, 1, 2], rank).tolist(),
        "pads": [int(rng.choice([0, k // 2, k + 1])) for k in 2 * kernel],
        "ceil_mode": int(rng.integers(2)),
    }
    if rng.random() < 0.5:
        return "MaxPool", attributes, None
    return "AveragePool", {**attributes, "count_include_pad": int(rng.integers(2))}, None


def random_conv(rng, rank, channels):
    groups, side, stride = [
        (1, 1, 1),
        (1, 1, 2),
        (1, 3, 1),
        (1, 3, 2),
        (channels, 3, 1),
        (channels, 5, 2),
        (channels // 4, 3, 1),
    ][rng.integers(7)]
    attributes = {
        "group": groups,
        "strides": [stride] * rank,
        "pads": rng.integers(0, side + 1, 2 * rank).tolist(),
    }
    w = random(channels, channels // groups, *[side] * rank, seed=rng.integers(1000))
    return "Conv", attributes, w / np.float32(w[0].size ** 0.5)


def case_of(x, layers):
    case, last = Case(feeds={"x": x}), "x"
    for i, (op, attributes, w) in enumerate(layers):
        operands = [last] if w is None else [last, case.operand(f"w{i}", w, True)]
        last = f"v{i}"
        case.nodes.append(node(op, operands, [last], **attributes))
    return case


def one_by_one(x, layers):
    for layer in layers:
        x = case_of(x, [layer]).run("native" if layer[0] == "Conv" else "reference")
    return x


def leaves_room(x, layers):
    size = np.array(x.shape[2:])
    for _, attributes, w in layers:
        kernel = np.array(attributes["kernel_shape"] if w is None else w.shape[2:])
        extent = (kernel - 1) * attributes.get("dilations", 1) + 1
        padded = size + np.reshape(attributes["pads"], (2, -1)).sum(0)
        size = (padded - extent) // attributes["strides"] + 1
        if size.min() < 1:
            return False
    return True


def chained(tarn, case, threads):
    plan = case.plan(tarn, "--kernels", "native", "--threads", threads)
    return [op for step in plan if ">" in step["op"] for op in step["op"].split(">")]


def large_input(rng, rank, channels, threads):
    """Each sample outgrows the cache of each thread, and has many short lines."""
    line = [[], [rng.integers(20, 40)], [rng.integers(5, 7), rng.integers(5, 7)]][rank - 1]
    lines = L2_BYTES * threads // (4 * channels * int(np.prod(line))) + rng.integers(9)
    return random(rng.integers(1, 3), channels, lines, *line, seed=rng.integers(1000))


@pytest.mark.parametrize("seed", range(CASES))
def test_random_chains(tarn, seed):
    rng = np.random.default_rng(seed)
    rank, threads = [2, 2, 1, 2, 3][seed % 5], 1 + seed % 3
    with capped_at(ISAS[seed // 3 % len(ISAS)]):
        channels = int(rng.choice([20, 32]))
        x = large_input(rng, rank, channels, threads)
        for _ in range(50):
            layers = [random_conv(rng, rank, channels) for _ in range(rng.integers(1, 4))]
            layers.insert(rng.integers(1, len(layers) + 1), random_pool(rng, rank))
            case = case_of(x, layers)
            if leaves_room(x, layers) and chained(tarn, case, threads):
                break
        else:
            pytest.fail("no layers were chained")
        if seed % 2:
            x.flat[rng.integers(x.size, size=5)] = np.nan
        np.testing.assert_allclose(case.run("native", threads), one_by_one(x, layers), atol=1e-4)


def test_a_stem_is_pooled_as_it_is_made(tarn):
    side = 4 * int((L2_BYTES / 256) ** 0.5)
    stem = "Conv", {"strides": [2, 2], "pads": [3] * 4}, random(64, 3, 7, 7) / 12
    pool = "MaxPool", {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1] * 4}, None
    x = random(1, 3, side, side)
    case = case_of(x, [stem, pool])
    assert chained(tarn, case, 2) == ["Conv", "MaxPool"]
    np.testing.assert_array_equal(case.run(threads=2), one_by_one(x, [stem, pool]))


def test_a_residual_that_the_chain_also_starts_from(tarn):
    x = random(1, 16, L2_BYTES // 4096, 32)
    layers = [
        ("Conv", {}, random(96, 16, 1, 1) / 4),
        ("Conv", {"group": 96, "pads": [1] * 4}, random(96, 1, 3, 3) / 3),
        ("Conv", {}, random(16, 96, 1, 1) / 10),
    ]
    first = "Conv", {}, random(16, 16, 1, 1) / 4
    case = case_of(x, [first, *layers])
    case.then("Add", "v0")
    assert chained(tarn, case, 2) == ["Conv", "Conv", "Conv+Add"]
    expected = one_by_one(x, [first, *layers]) + one_by_one(x, [first])
    case.check(expected, threads=2)
