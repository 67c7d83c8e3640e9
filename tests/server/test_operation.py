"""Limits, tokens, batching, reloads and stopping."""

import json
import os
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from modelkit import Tarn, make_model, node, passthrough, port, save, sequence_port
from servekit import FOREVER, Server, adder, data, floats, publish, request, spinner, wait_for
from soak import soak
from tritonclient.utils import InferenceServerException


def test_failures_to_start(tarn, models, serve):
    (models / "empty").mkdir()
    (tarn.folder / "bad.onnx").write_bytes(b"junk")
    (tarn.folder / "token").write_text("\n")
    save(passthrough(sequence_port), tarn.folder / "list.onnx")
    tarn.fails("serve", "absent", "--port", 0, saying=["absent", "No such file"])
    tarn.fails("serve", "bad.onnx", "--port", 0, saying=["bad.onnx"])
    tarn.fails("serve", "list.onnx", "--port", 0, saying=['input "x"', "not a tensor"])
    tarn.fails("serve", models / "empty", "--port", 0, saying=["holds no"])
    tarn.fails("serve", models, "--port", 0, "--token-file", "token", saying=["one word"])
    tarn.fails("serve", models, "--port", 65536, status=2, saying=["65535"])
    with serve() as server:
        assert "in use" in tarn("serve", models, "--port", server.port, status=1).stderr


def test_workers_share_the_cpus(models, tmp_path):
    cpus = len(os.sched_getaffinity(0))
    with Server(models, "--workers", cpus, log=tmp_path / "log") as server:
        assert f"workers: {cpus}, threads each: 1" in server.log.read_text()


@pytest.mark.parametrize("source", ["file", "environment"])
def test_token(serve, tmp_path, source):
    (tmp_path / "token").write_text("sesame\n")
    flags = ["--token-file", tmp_path / "token"] if source == "file" else []
    with serve(*flags, env={} if flags else {"TARN_SERVE_TOKEN": "sesame"}) as server:
        path = "/v2/models/add/infer"
        assert data(server.call(path, floats([1]), {"Authorization": "Bearer sesame"})) == [2]
        for wrong in ("", "Bearer ", "Bearer sesam", "Bearer sesamesesame", "Basic sesame"):
            assert server.call(path, floats([1]), {"Authorization": wrong})[0] == 401
        assert server.call("/metrics")[0] == server.call("/v2/models/absent")[0] == 401
        assert server.call("/v2/health/live")[0] == server.call("/v2/health/ready")[0] == 200
    assert "sesame" not in server.log.read_text()


def test_loading_and_broken_versions(serve, models):
    publish(models, "broken", 1, adder(0)).write_bytes(b"junk")
    with serve("--allow-load") as server, server.client() as client:
        assert not client.is_model_ready("broken") and not client.is_server_ready()
        assert server.infer("broken", [0])[0] == 503
        client.unload_model("broken")
        assert client.is_server_ready()

        publish(models, "add", 2, adder(2))
        assert data(server.infer("add", [0])) == [1]
        client.load_model("add")
        assert data(server.infer("add", [0])) == [2]

        for version in (2, 3):
            publish(models, "add", version, adder(0)).write_bytes(b"junk")
        with pytest.raises(InferenceServerException, match="not an ONNX file"):
            client.load_model("add")
        assert data(server.infer("add", [0])) == [2] and client.is_server_ready()
        publish(models, "new", 1, adder(7))
        assert [
            (row["name"], row.get("version"), row["state"])
            for row in client.get_model_repository_index()
        ] == [
            ("add", "1", "READY"),
            ("add", "2", "READY"),
            ("add", "3", "UNAVAILABLE"),
            ("broken", None, "UNAVAILABLE"),
            ("new", None, "UNAVAILABLE"),
        ]
        assert len(server.call("/v2/repository/index", {"ready": True})[1]) == 2

        client.load_model("new")
        assert data(server.infer("new", [0])) == [7]
        for version in "23":
            shutil.rmtree(models / "add" / version)
        client.load_model("add")
        assert client.get_model_metadata("add")["versions"] == ["1"]


def test_loads_stay_in_the_repository(serve, models, tmp_path):
    publish(tmp_path, "outside", 1, adder(0))
    save(adder(0), tmp_path / "1" / "model.onnx")
    with serve("--allow-load") as server:
        absolute = str(tmp_path / "outside").replace("/", "%2F")
        for name in ("..", "%2e%2e", "..%2Foutside", "../outside", absolute):
            assert server.call(f"/v2/repository/models/{name}/load", {})[0] == 404
        path = "/v2/repository/models/add/load"
        assert server.call(path, {"parameters": {"config": "{}"}})[0] == 400
        assert server.call(path, {}, {"Origin": "null"})[0] == 403


def test_size_limits(serve, models):
    nodes = [node("Expand", "one x", "y")]
    weights = {"one": np.ones(1, np.float32)}
    publish(models, "fill", 1, make_model(nodes, [port("x", [1], np.int64)], [port("y")], weights))
    with serve("--max-body-mb", 5, "--max-response-mb", 1, "--memory-limit", 64) as server:
        path, limit = "/v2/models/add/infer", 5 << 20
        body = json.dumps(floats([1])).encode()
        assert data(server.call(path, body.ljust(limit))) == [2]
        assert data(server.call(path, iter([body[:9], body[9:]]))) == [2]
        assert server.call(path, body.ljust(limit + 1))[0] == 413
        assert server.call(path, iter([body.ljust(limit), b" "]))[0] == 413
        assert server.call(path, b"", {"Content-Length": 10**12})[0] == 413
        assert "values" in server.call(path, b"[" + b"0," * (1 << 16))[1]["error"]
        for count, status in ((1000, 200), (10**6, 413), (10**8, 503), (1000, 200)):
            assert server.call("/v2/models/fill/infer", request([count], [1], "INT64"))[0] == status


def test_connection_limit_and_idle_time(serve):
    with serve("--max-connections", 2, "--idle-timeout-s", 1) as server:
        with server.socket() as silent, server.socket() as stalled:
            stalled.sendall(b"POST /v2/models/add/infer HTTP/1.1\r\nContent-Length: 9\r\n\r\n{")
            with pytest.raises(ConnectionError):
                server.call("/v2")
            assert silent.recv(1) == stalled.recv(1) == b""
        time.sleep(0.1)
        assert server.call("/v2")[0] == 200


def test_full_queue_and_time_limit(serve, models):
    publish(models, "spin", 1, spinner())
    # The run outlasts the idle time, which must not count it as silence.
    flags = ("--max-queue", 1, "--request-timeout-ms", 2000, "--idle-timeout-s", 1)
    with serve(*flags) as server, ThreadPoolExecutor() as pool:
        running = pool.submit(server.infer, "spin", FOREVER)
        wait_for(lambda: server.metric('tarn_queue_duration_seconds_count{model="spin"}') == 1)
        waiting = pool.submit(server.infer, "spin", FOREVER)
        wait_for(lambda: server.metric("tarn_queue_depth") == 1)
        assert server.infer("add", [1]) == (503, {"error": "the queue is full"})
        assert not running.done()
        assert running.result()[0] == waiting.result()[0] == 504
        assert data(server.infer("spin", [3])) == [3]


def test_batches_fill_and_split(serve, models):
    publish(models, "rows", 1, adder(1, ("n", "m")))
    # Two batches of 6 rows, which differ in width. Neither would start before it is full.
    shapes = [(1, 2), (2, 2), (3, 2), (4, 3), (2, 3)]
    arrays = [np.arange(np.prod(shape)).reshape(shape) + 100 * i for i, shape in enumerate(shapes)]
    with serve("--max-batch", 6, "--batch-wait-us", 10**8) as server, ThreadPoolExecutor(5) as pool:
        replies = pool.map(lambda array: server.infer("rows", array.tolist()), arrays)
        for array, reply in zip(arrays, replies, strict=True):
            assert data(reply) == (array + 1).ravel().tolist()
            assert reply[1]["outputs"][0]["shape"] == list(array.shape)
        assert server.metric('tarn_run_duration_seconds_count{model="rows"}') == 2


def test_a_lone_request_waits_no_longer_than_told(serve):
    with serve("--max-batch", 8, "--batch-wait-us", 50000) as server:
        assert data(server.infer("add", [1])) == [2]
        assert 0.05 <= server.metric('tarn_queue_duration_seconds_sum{model="add"}') < 5


def test_a_bad_request_does_not_spoil_its_batch(serve, models):
    nodes, weights = [node("Gather", "table x", "y")], {"table": np.float32([5, 6])}
    lookup = make_model(nodes, [port("x", ["n"], np.int64)], [port("y", ["n"])], weights)
    publish(models, "lookup", 1, lookup)
    with serve("--max-batch", 2, "--batch-wait-us", 10**8) as server, ThreadPoolExecutor() as pool:
        good, bad = pool.map(
            lambda index: server.call("/v2/models/lookup/infer", request([index], [1], "INT64")),
            [1, 9],
        )
        assert data(good) == [6] and bad[0] == 400


def test_sigterm_finishes_what_is_in_flight(serve):
    body = json.dumps(floats([5])).encode()
    with serve("--max-batch", 8, "--batch-wait-us", 10**8) as server, ThreadPoolExecutor() as pool:
        idle, uploading = server.socket(), server.connect()
        uploading.request("POST", "/v2/models/add/infer", body[:9], {"Content-Length": len(body)})
        queued = pool.submit(server.infer, "add", [1])
        wait_for(lambda: server.metric("tarn_queue_depth") == 1)
        server.process.send_signal(signal.SIGTERM)
        assert data(queued.result()) == [2]
        time.sleep(0.5)
        with pytest.raises(ConnectionRefusedError):
            server.socket()
        uploading.send(body[9:])
        response = uploading.getresponse()
        assert data((response.status, json.load(response))) == [6]
        assert server.process.wait(10) == 0 and idle.recv(1) == b""
        idle.close()


def test_short_soak(tmp_path):
    assert soak(tmp_path, requests=2000, connections=16).reloads > 0


def test_a_lost_device_ends_readiness(tmp_path):
    publish(tmp_path / "models", "add", 1, adder(1))
    shim = Tarn.binary.parent / "tests" / "cuda" / "libcuda_shim.so"
    env = {"TARN_CUDA_MODULE": str(shim), "SHIM_LOSE_IF_EXISTS": str(tmp_path / "lost")}
    with Server(tmp_path / "models", "--device", "auto", log=tmp_path / "log", env=env) as server:
        assert server.infer("add", [1])[0] == server.call("/v2/health/ready")[0] == 200
        (tmp_path / "lost").touch()
        for _ in range(2):
            status, answer = server.infer("add", [1])
            assert status >= 500 and "the device is lost" in answer["error"]
        assert server.call("/v2/health/ready")[0] == server.call("/v2/models/add/ready")[0] == 400
        assert server.call("/v2/health/live")[0] == 200
        assert server.call("/v2/repository/index", method="POST")[1][0]["state"] == "UNAVAILABLE"
