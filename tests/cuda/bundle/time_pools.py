"""Times each pool of pools/ in Tarn, PyTorch and cuDNN, beside a copy that moves as many bytes.

Tarn's time is one launch and the wait for it. The others are averaged over queued launches, which
favours them.
"""

import argparse
import json
import math
import statistics
import subprocess
import time
from functools import partial
from pathlib import Path

import torch
from cudnn_pool import cudnn_pool


def tarn_step(name, shape):
    command = ["./tarn", "bench", f"pools/{name}.onnx", "--device", "cuda", "--no-fallback"]
    command += ["--shape", "x=" + "x".join(map(str, shape)), "--runs", "5", "--profile", "--json"]
    report = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    return next(step for step in report["profile"] if "Pool" in step["op"])


def microseconds(call, device, launches=20):
    wait = torch.cuda.synchronize if device == "cuda" else lambda: None
    times = []
    for _ in range(5):
        wait()
        start = time.perf_counter()
        for _ in range(launches):
            call()
        wait()
        times.append((time.perf_counter() - start) * 1e6 / launches)
    return statistics.median(times)


def torch_pool(pool, x):
    """None where PyTorch has no such pool."""
    axes, window = x.dim() - 2, (x, pool["kernel"], pool["stride"], pool["pad"])
    if axes > 3 or x.dtype == torch.uint8:
        return None
    if pool["operator"] == "Average":
        function = getattr(torch.nn.functional, f"avg_pool{axes}d")
        return partial(function, *window, pool["ceil"], pool["count_pads"])
    function = getattr(torch.nn.functional, f"max_pool{axes}d")
    return partial(function, *window, pool["dilation"], pool["ceil"], pool["indices"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="default: all")
    parser.add_argument("--batch", type=int, default=64)
    parser.add_argument("--torch-device", default="cuda", help="cpu, to rehearse without a GPU")
    args = parser.parse_args()
    pools, device, gains = json.loads(Path("pools/pools.json").read_text()), args.torch_device, []
    print(f"| pool | kernel | tarn µs | PyTorch ({device}) µs | cuDNN µs | copy µs | copy / tarn |")
    print("|---|---|--:|--:|--:|--:|--:|")
    for name in args.names or pools:
        pool = pools[name]
        shape = [args.batch, *pool["shape"][1:]]
        step = tarn_step(name, shape)
        x = (torch.rand(shape, device=device) * 255).to(getattr(torch, pool["dtype"]))
        written = math.prod(step["shape"]) * (x.element_size() + 8 * pool["indices"])
        source = torch.zeros((x.nbytes + written) // 2, dtype=torch.uint8, device=device)
        copy = microseconds(partial(torch.empty_like(source).copy_, source), device)
        ours, y = step["median_us"], x.new_empty(step["shape"])
        calls = torch_pool(pool, x), cudnn_pool(pool, x, y)
        peers = [microseconds(call, device) if call else math.inf for call in calls]
        gains += [min(peers) / ours] if any(calls) else []
        times = ("-" if math.isinf(t) else f"{t:.1f}" for t in (ours, *peers, copy))
        cells = (name, step["kernel"], *times)
        print("|", " | ".join(cells), f"| {copy / ours:.0%} |", flush=True)
    if gains:
        print(f"The faster peer / tarn, geometric mean: {statistics.geometric_mean(gains):.2f}")


if __name__ == "__main__":
    main()
