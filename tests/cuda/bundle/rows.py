"""Runs the rows that supervise.py names on standard input."""

import importlib.util
import json
import math
import os
import statistics
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import onnx
from cuda_cases import check_sweep, on_gpu
from cudnn_pool import cudnn_pool
from modelkit import make_model, node, port
from networks import check_network, written
from onnx import numpy_helper

import tarn

SMALL = "--small" in sys.argv
# With the stand-in, PyTorch runs on the CPU, which only rehearses its side.
PEER_DEVICE = "cpu" if os.environ.get("TARN_CUDA_MODULE") else "cuda"
HAS_TORCH = importlib.util.find_spec("torch") is not None


def microseconds(call):
    """Every side is timed alike: one call and the wait for it, by the host's clock."""
    times, end = [], time.perf_counter() + 0.3 * (not SMALL)
    for _ in range(2 if SMALL else 10):
        call()
    while len(times) < 3 or time.perf_counter() < end:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e6


def waited_for(call):
    import torch

    wait = torch.cuda.synchronize if PEER_DEVICE == "cuda" else lambda: None
    return lambda: (call(), wait())


def resident_run(session, feeds):
    """A call whose inputs and outputs stay on the GPU, and those outputs."""
    feeds = {name: tarn.DeviceTensor(x) for name, x in feeds.items()}
    outputs = session.run(None, feeds, on_gpu=True)
    into = dict(zip((port.name for port in session.get_outputs()), outputs, strict=True))
    return partial(session.run, None, feeds, into=into), outputs


def conformance(folder):
    def load(pattern):
        files = sorted((folder / "test_data_set_0").glob(pattern))
        return [numpy_helper.to_array(onnx.load_tensor(file)) for file in files]

    session = on_gpu((folder / "model.onnx").read_bytes())
    feeds = dict(zip((x.name for x in session.get_inputs()), load("input_*"), strict=True))
    for got, wanted in zip(session.run(None, feeds), load("output_*"), strict=True):
        np.testing.assert_allclose(got.astype(float), wanted.astype(float), 1e-3, 1e-7, strict=True)


def correctness(name):
    if name.startswith("test_"):
        conformance(Path("conformance", name))
    else:
        check_sweep(name)
    return {}


def pool_model(pool, shape, channels_last):
    outputs = ["y", "i"][: 1 + pool["indices"]]
    operator, rank = f"{pool['operator']}Pool", len(shape)
    nodes = [node(operator, "x", outputs, **pool["attributes"])]
    if channels_last:
        nodes = [
            node("Transpose", "x", "a", perm=[0, rank - 1, *range(1, rank - 1)]),
            node(operator, "a", "b", **pool["attributes"]),
            node("Transpose", "b", "y", perm=[0, *range(2, rank), 1]),
        ]
    return make_model(nodes, [port("x", shape, pool["dtype"])], [port(y, None, 0) for y in outputs])


def torch_pool(pool, x):
    """None where PyTorch has no such pool."""
    import torch

    axes, window = x.dim() - 2, (x, pool["kernel"], pool["stride"], pool["pad"])
    if axes > 3 or x.dtype == torch.uint8:
        return None
    if pool["operator"] == "Average":
        function = getattr(torch.nn.functional, f"avg_pool{axes}d")
        return partial(function, *window, pool["ceil"], pool["count_pads"])
    function = getattr(torch.nn.functional, f"max_pool{axes}d")
    return partial(function, *window, pool["dilation"], pool["ceil"], pool["indices"])


def pool_peers(pool, x, y, channels_last):
    import torch

    x, y = (torch.from_numpy(t).to(PEER_DEVICE) for t in (x, y))
    if channels_last:
        x, y = x.movedim(-1, 1), y.movedim(-1, 1)
    ours, calls = y.clone(), {"PyTorch": torch_pool(pool, x), "cuDNN": cudnn_pool(pool, x, y)}
    if calls["PyTorch"]:
        theirs = calls["PyTorch"]()
        torch.testing.assert_close(ours, theirs[0] if pool["indices"] else theirs)
    return {side: microseconds(waited_for(call)) for side, call in calls.items() if call}


def pool_speed(name):
    """On several times what any GPU's cache holds. The copy reads and writes as many bytes."""
    pool = json.loads(Path("pools.json").read_text())[name.removesuffix("_channels_last")]
    channels_last = name.endswith("_channels_last")
    _, channels, *sides = pool["shape"]
    if SMALL:
        channels, sides = 4, [min(side, 2 * pool["kernel"]) for side in sides]
    sample = [*sides, channels] if channels_last else [channels, *sides]
    shape = [
        1 if SMALL else math.ceil(2**28 / math.prod(sample) / np.dtype(pool["dtype"]).itemsize),
        *sample,
    ]
    x = np.resize(np.random.default_rng(0).integers(0, 100, 100003).astype(pool["dtype"]), shape)
    run, outputs = resident_run(on_gpu(pool_model(pool, shape, channels_last)), {"x": x})
    moved = x.nbytes + sum(math.prod(y.shape) * y.dtype.itemsize for y in outputs)
    source, target = (tarn.DeviceTensor.zeros([moved // 2], np.uint8) for _ in range(2))
    us = {"tarn": microseconds(run), "copy": microseconds(partial(target.copy_from, source))}
    return {
        "us": us | (pool_peers(pool, x, outputs[0].numpy(), channels_last) if HAS_TORCH else {})
    }


def model(name):
    network, dtype, batch = name.rsplit("_", 2)
    session, feeds = check_network(network, dtype, SMALL)
    if batch != "1":
        _, feeds = written(network, dtype, SMALL, 2 if SMALL else int(batch))
    run, outputs = resident_run(session, feeds)
    us = {"tarn": microseconds(run)}
    if HAS_TORCH:
        from eager import eager

        call = eager(network, dtype, SMALL, feeds, outputs[0].numpy(), PEER_DEVICE)
        us["PyTorch"] = microseconds(waited_for(call))
    return {"us": us}


def main():
    # Libraries may print, and the answers have to stay apart from that.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    runners = {"pool speed": pool_speed, "models": model}
    for line in sys.stdin:
        stage, name = json.loads(line)
        try:
            row = {"verdict": "passed", **runners.get(stage, correctness)(name)}
        except Exception as error:
            why = f"{type(error).__name__}: {' '.join(str(error).split())[:500]}"
            row = {
                "verdict": "failed",
                "why": why,
                "fatal": "device is lost" in why or "CUDA error" in why,
            }
        print(json.dumps(row), file=answers, flush=True)


if __name__ == "__main__":
    main()
