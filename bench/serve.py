"""What `tarn serve` adds to a run in process, on loopback with binary tensors, by HTTP and gRPC.

Rounds of `tarn bench` and of requests alternate, and the medians are compared. The clients send
prepared bytes, so that they take little of the machine.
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
) -> tuple[float, dict[str, float]]:
    """Microseconds in process, and for each client: a request's time over the connections."""
    direct = []
    served: dict[str, list[float]] = {name: [] for name in CLIENTS}
    bench = [TARN, "bench", str(model), "--shape", "x".join(map(str, shape)), "--json", *flags]
    with serving(model, flags) as ports, ThreadPoolExecutor(connections) as pool:
        given = describe_input(ports["http"], model.stem, shape)
        round_trips(CLIENTS["HTTP"], ports, given, 0.5)
        for _ in range(rounds):
            direct.append(json.loads(subprocess.check_output(bench))["median_us"])
            for name, client in CLIENTS.items():
                callers = [
                    pool.submit(round_trips, client, ports, given, 1.5) for _ in range(connections)
                ]
                times = [each for caller in callers for each in caller.result()]
                served[name].append(statistics.median(times) / connections)
    return statistics.median(direct), {
        name: statistics.median(times) for name, times in served.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench-server", description=__doc__)
    parser.add_argument("--resnet", type=Path, default=ROOT / "models/exported/resnet18.onnx")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--threads", help="for both sides (default: all CPUs)")
    arguments = parser.parse_args()
    flags = ["--threads", arguments.threads] if arguments.threads else []

    direct, served = measure(
        ROOT / "models" / "digits.onnx", DIGIT_SHAPE, flags, 1, arguments.rounds
    )
    added = {name: us - direct for name, us in served.items()}
    print(f"digits: {direct:.0f} us in process; target: under {MAX_ADDED_US} us more")
    print(*(f"  {name}: {us:.0f} us more" for name, us in added.items()), sep="\n")
    best = dict.fromkeys(CLIENTS, 0.0)
    for connections in (1, 2):
        direct, served = measure(
            arguments.resnet, PICTURE_SHAPE, flags, connections, arguments.rounds
        )
        print(
            f"{arguments.resnet.stem}, {connections} in flight: {1e6 / direct:.1f}/s in process; "
            f"target: {MIN_THROUGHPUT_SHARE:.0%}"
        )
        for name, us in served.items():
            best[name] = max(best[name], direct / us)
            print(f"  {name}: {1e6 / us:.1f}/s, {direct / us:.1%}")
    sys.exit(max(added.values()) >= MAX_ADDED_US or min(best.values()) < MIN_THROUGHPUT_SHARE)


if __name__ == "__main__":
    main()
