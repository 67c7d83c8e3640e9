"""What `tarn serve` adds to a run in process, on loopback with binary tensors, by HTTP and gRPC.

Short rounds of `tarn bench` and of requests alternate, since a shared machine's speed drifts, and
each round is compared with its neighbour. The clients send prepared bytes.
"""

import argparse
import json
import math
import os
import re
import statistics
import struct
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

from bench.serve_clients import CLIENTS, Client, Input

ROOT = Path(__file__).resolve().parents[1]
TARN = os.environ.get("TARN_BINARY", str(ROOT / "build" / "tarn"))
HOST = "127.0.0.1"
MIN_THROUGHPUT_SHARE = 0.9
MAX_ADDED_US = 200
ROUND_SECONDS = 0.4
DIGIT_SHAPE = [1, 1, 8, 8]
PICTURE_SHAPE = [1, 3, 224, 224]


@contextmanager
def serving(model: Path, flags: list[str]) -> Iterator[dict[str, int]]:
    """The port of each transport."""
    command = [
        TARN,
        "serve",
        str(model),
        "--port",
        "0",
        "--grpc-port",
        "0",
        "--workers",
        "1",
        *flags,
    ]
    environment = {k: v for k, v in os.environ.items() if k != "TARN_SERVE_TOKEN"}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as process:
        try:
            line, ports = "", {}
            for line in process.stderr or ():
                if match := re.search(r"(gRPC is at|listening on) \S+:(\d+)", line):
                    ports["grpc" if "gRPC" in match[1] else "http"] = int(match[2])
                if "http" in ports:
                    yield ports
                    return
            sys.exit(line)
        finally:
            process.terminate()


def describe_input(port: int, name: str, shape: list[int]) -> Input:
    """For a model with one float32 input."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"http://{HOST}:{port}/v2/models/{name}") as response:
        (tensor,) = json.load(response)["inputs"]
    values = b"".join(struct.pack("f", i % 251 / 251) for i in range(math.prod(shape)))
    return Input(name, tensor | {"shape": shape}, values)


def round_trips(
    client: type[Client], ports: dict[str, int], given: Input, seconds: float
) -> list[float]:
    """Each request's time in microseconds, on one connection."""
    times = []
    with closing(client((HOST, ports[client.transport]), given)) as caller:
        end = time.perf_counter() + seconds
        while (start := time.perf_counter()) < end:
            caller.infer()
            times.append((time.perf_counter() - start) * 1e6)
    return times


def measure(
    model: Path, shape: list[int], flags: list[str], connections: int, rounds: int
) -> dict[str, list[tuple[float, float]]]:
    """For each client and round, microseconds in process, and a request's over the connections."""
    pairs: dict[str, list[tuple[float, float]]] = {name: [] for name in CLIENTS}
    bench = [TARN, "bench", str(model), "--shape", "x".join(map(str, shape)), "--json", *flags]
    with serving(model, flags) as ports, ThreadPoolExecutor(connections) as pool:
        given = describe_input(ports["http"], model.stem, shape)
        runs = str(len(round_trips(CLIENTS["HTTP"], ports, given, ROUND_SECONDS)))
        for name, client in [*CLIENTS.items()] * rounds:
            direct = json.loads(subprocess.check_output([*bench, "--runs", runs]))["median_us"]
            callers = [
                pool.submit(round_trips, client, ports, given, ROUND_SECONDS)
                for _ in range(connections)
            ]
            times = [each for caller in callers for each in caller.result()]
            pairs[name].append((direct, statistics.median(times) / connections))
    return pairs


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench-server", description=__doc__)
    parser.add_argument("--resnet", type=Path, default=ROOT / "models/exported/resnet18.onnx")
    parser.add_argument("--rounds", type=int, default=25)
    parser.add_argument("--threads", help="for both sides (default: all CPUs)")
    arguments = parser.parse_args()
    flags = ["--threads", arguments.threads] if arguments.threads else []

    met = True
    print(f"digits; target: under {MAX_ADDED_US} us more than in process")
    digits = measure(ROOT / "models" / "digits.onnx", DIGIT_SHAPE, flags, 1, arguments.rounds)
    for name, pairs in digits.items():
        added = statistics.median(served - direct for direct, served in pairs)
        met &= added < MAX_ADDED_US
        print(f"  {name}: {added:.0f} us more")
    print(f"{arguments.resnet.stem}; target: {MIN_THROUGHPUT_SHARE:.0%} of the rate in process")
    best = dict.fromkeys(CLIENTS, 0.0)
    for connections in (1, 2):
        found = measure(arguments.resnet, PICTURE_SHAPE, flags, connections, arguments.rounds)
        for name, pairs in found.items():
            share = statistics.median(direct / served for direct, served in pairs)
            rate = 1e6 / statistics.median(served for _, served in pairs)
            best[name] = max(best[name], share)
            print(f"  {name}, {connections} in flight: {rate:.1f}/s, {share:.1%}")
    sys.exit(not met or min(best.values()) < MIN_THROUGHPUT_SHARE)


if __name__ == "__main__":
    main()
