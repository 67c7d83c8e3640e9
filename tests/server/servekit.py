"""Starts `tarn serve` on a free loopback port, and talks to it."""

import http.client
import json
import os
import re
import signal
import socket
import subprocess
import time
from pathlib import Path

import ml_dtypes
import numpy as np
import tritonclient.http as triton
from modelkit import Tarn, make_model, node, port, save
from tritonclient.utils import np_to_triton_dtype

HOST = "127.0.0.1"
FOREVER = [1e15]  # for spinner()
IS_SANITIZED = bool(re.search(r"lib[at]san", subprocess.getoutput(f"ldd {Tarn.binary}")))


def extremes(dtype):
    if np.issubdtype(dtype, np.integer):
        return np.array([np.iinfo(dtype).min, np.iinfo(dtype).max, 0, 1], dtype)
    info = ml_dtypes.finfo(dtype)
    values = [info.min, info.max, info.smallest_subnormal, 1 / 3, -0.0, np.nan, np.inf, -np.inf]
    return np.array(values, dtype)


ARRAYS = {
    **{f"INT{bits}": extremes(np.dtype(f"int{bits}")) for bits in (8, 16, 32, 64)},
    **{f"UINT{bits}": extremes(np.dtype(f"uint{bits}")) for bits in (8, 16, 32, 64)},
    **{f"FP{bits}": extremes(np.dtype(f"float{bits}")) for bits in (16, 32, 64)},
    "BF16": extremes(ml_dtypes.bfloat16),
    "BOOL": np.array([True, False]),
    "BYTES": np.array([b"", 'é"\\\n'.encode(), b"a\0b", b"NaN [["], object),
}


def wait_for(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)
    return result


class Server:
    """As a context manager, it checks at the end that SIGTERM gives a clean exit."""

    def __init__(self, path, *arguments, log, env=None, grpc=True):
        self.log = log
        environment = {k: v for k, v in os.environ.items() if k != "TARN_SERVE_TOKEN"}
        command = [Tarn.binary, "serve", path, "--port", 0, *["--grpc-port", 0] * grpc, *arguments]
        with log.open("wb") as stream:
            self.process = subprocess.Popen(
                list(map(str, command)), stderr=stream, env=environment | (env or {})
            )
        try:
            self.port = int(wait_for(self._announced_port)[1])
        except BaseException:
            self.process.kill()
            raise
        self.address = f"{HOST}:{self.port}"
        found = re.search(r"gRPC is at (\S+)", log.read_text())
        self.grpc_address = found and found[1]

    def _announced_port(self):
        assert self.process.poll() is None, self.log.read_text()
        return re.search(rf"listening on http://{HOST}:(\d+) ", self.log.read_text())

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        try:
            assert self.process.wait(30) == 0, self.log.read_text()
        finally:
            self.process.kill()

    def client(self):
        return triton.InferenceServerClient(self.address)

    def connect(self):
        return http.client.HTTPConnection(HOST, self.port, timeout=60)

    def socket(self):
        return socket.create_connection((HOST, self.port), timeout=30)

    def call(self, path, body=None, headers=None, method=None):
        """The status and the parsed answer. Any failure must have the protocol's form."""
        connection = self.connect()
        try:
            return call(connection, path, body, headers, method)
        finally:
            connection.close()

    def infer(self, model, values):
        return self.call(f"/v2/models/{model}/infer", floats(values))

    def memory_mb(self, kind="VmRSS"):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(rf"{kind}:\s*(\d+)", status)[1]) / 1024

    def await_runs(self, model, count=1):
        """Until that many requests have left the queue for a worker."""
        wait_for(
            lambda: self.metric(f'tarn_queue_duration_seconds_count{{model="{model}"}}') >= count
        )

    def await_depth(self, depth):
        wait_for(lambda: self.metric("tarn_queue_depth") == depth)

    def post_and_hold(self, model, body):
        """A socket that has sent a request, and does not read the answer."""
        stream, text = self.socket(), json.dumps(body).encode()
        head = f"POST /v2/models/{model}/infer HTTP/1.1\r\nContent-Length: {len(text)}\r\n\r\n"
        stream.sendall(head.encode() + text)
        return stream

    def metric(self, sample):
        samples = [line.rsplit(" ", 1) for line in self.call("/metrics")[1].splitlines()]
        return float(dict(samples)[sample])


def call(connection, path, body=None, headers=None, method=None):
    body = json.dumps(body).encode() if isinstance(body, dict) else body
    connection.request(method or ("GET" if body is None else "POST"), path, body, headers or {})
    response = connection.getresponse()
    answer = response.read()
    if response.getheader("Content-Type") == "application/json":
        answer = json.loads(answer, parse_constant=lambda word: 1 / 0)
    elif response.getheader("Content-Type").startswith("text/"):
        answer = answer.decode()
    assert response.status == 200 or list(answer) == ["error"], answer
    return response.status, answer


def request(data, shape, datatype="FP32", **fields):
    return {"inputs": [{"name": "x", "datatype": datatype, "shape": shape, "data": data, **fields}]}


def floats(values):
    return request(values, list(np.shape(values)))


def data(reply):
    status, answer = reply
    assert status == 200, answer
    return answer["outputs"][0]["data"]


def triton_input(name, array, binary=True):
    tensor = triton.InferInput(name, list(array.shape), np_to_triton_dtype(array.dtype))
    return tensor.set_data_from_numpy(array, binary_data=binary)


def publish(repository, name, version, model):
    return save(model, repository / name / str(version) / "model.onnx")


def configure(repository, name, text):
    (repository / name / "config.pbtxt").write_bytes(
        text if isinstance(text, bytes) else text.encode()
    )


def adder(amount, shape=("n",)):
    """y = x + amount, which shows which version answered."""
    weights = {"amount": np.array(amount, np.float32)}
    return make_model(
        [node("Add", "x amount", "y")], [port("x", shape)], [port("y", shape)], weights
    )


def spinner():
    """Counts up to x[0] one step at a time, so a request chooses how long it takes."""
    body = make_model(
        [node("Identity", "go", "again"), node("Add", "sum one", "next")],
        [port("i", [], np.int64), port("go", [], bool), port("sum", [1])],
        [port("again", [], bool), port("next", [1])],
    ).graph
    nodes = [
        node("Cast", "x", "counts", to=7),
        node("Squeeze", "counts", "count"),
        node("Loop", ["count", "", "zero"], "y", body=body),
    ]
    weights = {"zero": np.zeros(1, np.float32), "one": np.ones(1, np.float32)}
    return make_model(nodes, [port("x", [1])], [port("y", [1])], weights)
