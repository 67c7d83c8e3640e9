"""What `tarn serve` adds to a run in process, over loopback with binary tensors.

Rounds of `tarn bench` and of requests alternate, and the medians are compared. The client sends
prepared bytes, so that it takes little of the machine. It needs only the standard library.
"""

import argparse
import json
import math
import os
import re
import socket
import statistics
import struct
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
TARN = os.environ.get("TARN_BINARY", str(ROOT / "build" / "tarn"))
HOST = "127.0.0.1"
MIN_THROUGHPUT_SHARE = 0.9
MAX_ADDED_US = 300
DIGIT_SHAPE = [1, 1, 8, 8]
PICTURE_SHAPE = [1, 3, 224, 224]


@contextmanager
def serving(model: Path, flags: list[str]) -> Iterator[int]:
    command = [TARN, "serve", str(model), "--port", "0", "--workers", "1", *flags]
    environment = {k: v for k, v in os.environ.items() if k != "TARN_SERVE_TOKEN"}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as process:
        try:
            line = ""
            for line in process.stderr or ():
                if match := re.search(r"listening on \S+:(\d+) ", line):
                    yield int(match[1])
                    return
            sys.exit(line)
        finally:
            process.terminate()


def prepare_request(port: int, name: str, shape: list[int]) -> bytes:
    """For a model with one float32 input."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"http://{HOST}:{port}/v2/models/{name}") as response:
        (tensor,) = json.load(response)["inputs"]
    tensor["shape"] = shape
    values = b"".join(struct.pack("f", i % 251 / 251) for i in range(math.prod(shape)))
    tensor["parameters"] = {"binary_data_size": len(values)}
    head = json.dumps({"inputs": [tensor], "parameters": {"binary_data_output": True}})
    return (
        f"POST /v2/models/{name}/infer HTTP/1.1\r\nHost: {HOST}\r\n"
        f"Inference-Header-Content-Length: {len(head)}\r\n"
        f"Content-Length: {len(head) + len(values)}\r\n\r\n{head}"
    ).encode() + values


def round_trips(port: int, request: bytes, seconds: float) -> list[float]:
    """Each request's time in microseconds, on one connection."""
    times = []
    with socket.create_connection((HOST, port)) as stream, stream.makefile("rb") as reader:
        stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        end = time.perf_counter() + seconds
        while (start := time.perf_counter()) < end:
            stream.sendall(request)
            status, length = reader.readline(), 0
            while (line := reader.readline()).strip():
                if line.lower().startswith(b"content-length:"):
                    length = int(line.split(b":")[1])
            body = reader.read(length)
            times.append((time.perf_counter() - start) * 1e6)
            if b" 200 " not in status:
                sys.exit(f"the server answered {status!r}: {body!r}")
    return times


def measure(
    model: Path, shape: list[int], flags: list[str], connections: int, rounds: int
) -> tuple[float, float]:
    """Microseconds in process, and served: a request's time, divided by the connections."""
    direct, served = [], []
    bench = [TARN, "bench", str(model), "--shape", "x".join(map(str, shape)), "--json", *flags]
    with serving(model, flags) as port, ThreadPoolExecutor(connections) as pool:
        request = prepare_request(port, model.stem, shape)
        round_trips(port, request, 0.5)
        for _ in range(rounds):
            output = subprocess.check_output(bench)
            direct.append(json.loads(output)["median_us"])
            clients = [pool.submit(round_trips, port, request, 1.5) for _ in range(connections)]
            times = [each for client in clients for each in client.result()]
            served.append(statistics.median(times) / connections)
    return statistics.median(direct), statistics.median(served)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--resnet", type=Path, default=ROOT / "models/exported/resnet18.onnx")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--threads", help="for both sides (default: all CPUs)")
    arguments = parser.parse_args()
    flags = ["--threads", arguments.threads] if arguments.threads else []

    direct, served = measure(
        ROOT / "models" / "digits.onnx", DIGIT_SHAPE, flags, 1, arguments.rounds
    )
    added = served - direct
    print(
        f"digits: {direct:.0f} us in process, {served:.0f} us served: "
        f"{added:.0f} us more (target: under {MAX_ADDED_US})"
    )
    shares = []
    for connections in (1, 2):
        direct, served = measure(
            arguments.resnet, PICTURE_SHAPE, flags, connections, arguments.rounds
        )
        shares.append(direct / served)
        print(
            f"{arguments.resnet.stem}, {connections} in flight: {1e6 / direct:.1f}/s in process, "
            f"{1e6 / served:.1f}/s served: {shares[-1]:.1%} (target: {MIN_THROUGHPUT_SHARE:.0%})"
        )
    sys.exit(added >= MAX_ADDED_US or max(shares) < MIN_THROUGHPUT_SHARE)


if __name__ == "__main__":
    main()
