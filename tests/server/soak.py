"""Long checks of the server: a mixed load over both transports, and a replica behind nginx."""

import argparse
import gzip
import http.client
import json
import re
import socket
import subprocess
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

import numpy as np
from grpckit import Channel, question, refusal, values_of
from modelkit import ROOT
from servekit import HOST, Server, adder, call, data, floats, publish, request, wait_for

PATH = "/v2/models/add/infer"
OVERSIZED = bytes((1 << 20) + 1)


@dataclass
class Caller:
    server: Server
    connection: http.client.HTTPConnection
    channel: Channel


def valid_json(caller, random):
    values = [random.randrange(10**6) for _ in range(random.randint(1, 8))]
    name = str(random.random())
    reply = call(caller.connection, PATH, floats(values) | {"id": name})
    assert data(reply) == [value + int(reply[1]["model_version"]) for value in values]
    assert reply[1]["id"] == name


def binary_request(random):
    values = np.arange(random.randint(1, 2000), dtype=np.float32) + random.randrange(10**6)
    head = request(None, [values.size], parameters={"binary_data_size": values.nbytes})
    head = json.dumps(head | {"parameters": {"binary_data_output": True}}).encode()
    return values, head + values.tobytes(), {"Inference-Header-Content-Length": len(head)}


def valid_binary(caller, random):
    values, body, headers = binary_request(random)
    status, answer = call(caller.connection, PATH, body, headers)
    assert status == 200, answer
    version = int(json.loads(answer[: -values.nbytes])["model_version"])
    assert answer[-values.nbytes :] == (values + version).tobytes()


def truncated(caller, random):
    _, body, headers = binary_request(random)
    assert call(caller.connection, PATH, body[: random.randrange(len(body))], headers)[0] == 400


def corrupted(caller, random):
    body = bytearray(json.dumps(floats([1, 2, 3])).encode())
    body[random.randrange(len(body))] = random.randrange(256)
    assert call(caller.connection, PATH, bytes(body))[0] in (200, 400)


def oversized(caller, random):
    assert call(caller.connection, PATH, OVERSIZED)[0] == 413


def abandoned(caller, random):
    body = json.dumps(floats([1])).encode()
    whole = f"POST {PATH} HTTP/1.1\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body
    with caller.server.socket() as stream:
        stream.sendall(whole[: random.choice([len(whole), random.randrange(len(whole))])])


def compressed(caller, random):
    values = [random.randrange(10**6) for _ in range(random.randint(1, 500))]
    body = gzip.compress(json.dumps(floats(values)).encode())
    reply = call(caller.connection, PATH, body, {"Content-Encoding": "gzip"})
    assert data(reply) == [value + int(reply[1]["model_version"]) for value in values]


def grpc_request(random):
    return question(
        "add", np.arange(random.randint(1, 2000)) + random.randrange(10**6), str(random.random())
    )


def check_reply(asked, reply):
    sent = np.frombuffer(asked.raw_input_contents[0], np.float32)
    assert reply.id == asked.id and values_of(reply) == (sent + int(reply.model_version)).tolist()


def valid_grpc(caller, random):
    asked = grpc_request(random)
    check_reply(
        asked, caller.channel.ModelInfer(asked, compression=random.choice([0, 0, 1, 2]), timeout=60)
    )


def streamed(caller, random):
    requests = [grpc_request(random) for _ in range(3)]
    for asked, reply in zip(requests, caller.channel.ModelStreamInfer(iter(requests)), strict=True):
        assert not reply.error_message, reply.error_message
        check_reply(asked, reply.infer_response)


def truncated_grpc(caller, random):
    whole = grpc_request(random).SerializeToString()
    assert (
        refusal(caller.channel.raw, "ModelInfer", whole[: random.randrange(5, len(whole))])[0]
        == "INVALID_ARGUMENT"
    )


def cancelled(caller, random):
    caller.channel.ModelInfer.future(grpc_request(random)).cancel()


def disconnected(caller, random):
    with Channel(caller.server) as channel:
        asked = grpc_request(random)
        check_reply(asked, next(channel.ModelStreamInfer(iter([asked] * 3))).infer_response)


MIX = {
    valid_json: 18,
    valid_binary: 18,
    compressed: 4,
    truncated: 3,
    corrupted: 3,
    oversized: 1,
    abandoned: 3,
}
MIX |= {valid_grpc: 35, streamed: 8, truncated_grpc: 3, cancelled: 3, disconnected: 1}


@dataclass
class Report:
    sent: Counter = field(default_factory=Counter)
    reloads: int = 0
    resident_mb: list = field(default_factory=list)


def soak(folder, requests, connections):
    """Checks every answer, while the model's versions change underneath."""
    models, report = folder / "models", Report()
    publish(models, "add", 1, adder(1))

    def client(seed):
        random, connection = Random(seed), server.connect()
        kinds = random.choices(list(MIX), list(MIX.values()), k=-(-requests // connections))
        with Channel(server) as channel:
            for kind in kinds:
                kind(Caller(server, connection, channel), random)
        connection.close()
        return Counter(kind.__name__ for kind in kinds)

    flags = (
        "--allow-load",
        "--threads",
        1,
        "--workers",
        2,
        "--max-batch",
        16,
        "--max-body-mb",
        1,
        "--max-queue",
        1000,
    )
    with Server(models, *flags, log=folder / "log") as server, ThreadPoolExecutor(connections) as p:
        clients = [p.submit(client, seed) for seed in range(connections)]
        while wait(clients, timeout=0.05).not_done:
            version = 1 + (report.reloads + 1) % 3
            publish(models, "add", version, adder(version))
            assert server.call("/v2/repository/models/add/load", {})[0] == 200
            report.reloads += 1
            report.resident_mb.append(server.memory_mb())
        for finished in clients:
            report.sent += finished.result()
        wait_for(
            lambda: (
                server.metric("tarn_in_flight_bytes")
                == server.metric("tarn_requests_in_flight") - 1
                == 0
            )
        )
    return report


def check_soak(folder, requests):
    report = soak(folder, requests, connections=64)
    quarters = [float(np.median(part)) for part in np.array_split(report.resident_mb, 4)]
    print(f"{report.sent.total()} requests {dict(report.sent)}, {report.reloads} reloads")
    print("Resident MB in each quarter:", *(f"{size:.1f}" for size in quarters))
    assert quarters[3] < 1.1 * quarters[1], "memory grows"


def start_nginx(program, folder, replicas):
    """With the configuration of docs/server.md, moved to free ports."""
    with socket.create_server((HOST, 0)) as probe:
        port = probe.getsockname()[1]
    site = re.search(r"```nginx\n(.*?)```", (ROOT / "docs" / "server.md").read_text(), re.S)[1]
    ports = {"8000": port, "8001": replicas[0].port, "8002": replicas[1].port}
    site = re.sub(r"(?<=:)800\d", lambda match: str(ports[match[0]]), site)
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    paths = "".join(f"{kind}_temp_path {kind};\n" for kind in kinds)
    (folder / "nginx.conf").write_text(
        "daemon off; master_process off; pid nginx.pid; events {}\n"
        f"http {{ access_log off;\n{paths}{site}}}\n"
    )
    return subprocess.Popen([program, "-p", folder, "-c", "nginx.conf", "-e", "nginx.log"]), port


def check_failover(folder, program):
    publish(folder / "models", "add", 1, adder(1))
    finish = threading.Event()

    def client(seed):
        random, count = Random(seed), 0
        connection = http.client.HTTPConnection(HOST, port, timeout=30)
        while not finish.is_set():
            random.choice([valid_json, valid_binary])(Caller(None, connection, None), random)
            count += 1
        return count

    def served(replica):
        return replica.metric('tarn_inference_requests_total{model="add",code="200"}')

    with (
        Server(folder / "models", "--threads", 1, log=folder / "first") as first,
        Server(folder / "models", "--threads", 1, log=folder / "second") as second,
        ThreadPoolExecutor(16) as pool,
    ):
        nginx, port = start_nginx(program, folder, [first, second])
        try:
            wait_for((folder / "nginx.pid").exists)
            clients = [pool.submit(client, seed) for seed in range(16)]
            wait_for(lambda: min(served(first), served(second)) > 1000)
            first.stop()
            before = served(second)
            time.sleep(2)
            assert served(second) > before
            finish.set()
            total = sum(finished.result() for finished in clients)
        finally:
            finish.set()
            nginx.terminate()
            nginx.wait()
    print(f"{total} requests through nginx while a replica stopped; none was lost")


def main():
    parser = argparse.ArgumentParser(prog="scripts/check-server", description=__doc__)
    parser.add_argument("--requests", type=int, default=100_000, help="of the mixed load")
    parser.add_argument("--nginx", default="nginx", help="the nginx program")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        check_failover(Path(folder), arguments.nginx)
    with tempfile.TemporaryDirectory() as folder:
        check_soak(Path(folder), arguments.requests)


if __name__ == "__main__":
    main()
