"""Memory, crowds, priorities, clients that leave, the log, and who may ask."""

import http.client
import re
import resource
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from grpckit import Channel, question, refusal, values_of
from modelkit import Tarn
from servekit import FOREVER, HOST, IS_SANITIZED, call, data, floats, publish, spinner, wait_for

PATH = "/v2/models/add/infer"


def zeros(count):
    head = b'{"inputs":[{"name":"x","datatype":"FP32","shape":[%d],"data":[' % count
    return head + b"0," * (count - 1) + b"0]}]}"


@pytest.mark.skipif(IS_SANITIZED, reason="a sanitizer holds memory of its own")
def test_sixteen_large_json_requests(serve):
    count = 2 << 20
    body = zeros(count)

    def ask(_):
        connection = server.connect()
        connection.request("POST", PATH, body)
        response = connection.getresponse()
        return response.status, response.read().count(b"1,")

    with serve() as server, ThreadPoolExecutor(16) as pool:
        assert list(pool.map(ask, range(16))) == [(200, count - 1)] * 16
        assert server.memory_mb("VmHWM") < 280


def test_one_budget_for_every_encoding(serve, models):
    publish(models, "spin", 1, spinner())
    large = question("add", np.zeros(600_000))
    with (
        serve("--max-in-flight-mb", 8) as server,
        Channel(server) as channel,
        ThreadPoolExecutor() as pool,
    ):
        assert server.call(PATH, zeros(2_000_000))[0] == 413
        assert (
            refusal(channel.ModelInfer, question("add", np.zeros(3_000_000)))[0]
            == "RESOURCE_EXHAUSTED"
        )
        assert refusal(channel.raw, "ModelInfer", b"\x2a\0" * 200_000)[0] == "RESOURCE_EXHAUSTED"
        with server.post_and_hold("spin", floats(FOREVER)):
            server.await_runs("spin")
            waiting = pool.submit(server.call, PATH, zeros(1_200_000))
            server.await_depth(1)
            assert server.call(PATH, zeros(1_000_000)) == (
                503,
                {"error": 'input "x": the memory for requests is in use; try again'},
            )
            assert refusal(channel.ModelInfer, large)[0] == "UNAVAILABLE"
            small = pool.submit(server.infer, "add", [1])
            server.await_depth(2)
        assert len(data(waiting.result())) == 1_200_000 and data(small.result()) == [2]
        assert len(values_of(channel.ModelInfer(large))) == 600_000
        wait_for(lambda: server.metric("tarn_in_flight_bytes") == 0)


def test_health_beside_idle_connections_and_a_full_queue(serve, models):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 4096)), hard))
    publish(models, "spin", 1, spinner())
    with serve() as server, Channel(server) as channel:
        held = [server.socket() for _ in range(1000)] + [
            server.post_and_hold("spin", floats(FOREVER))
        ]
        server.await_runs("spin")
        held += [server.post_and_hold("spin", floats(FOREVER)) for _ in range(128)]
        server.await_depth(128)
        assert (
            server.infer("add", [1])[0] == 503
            and refusal(channel.ModelInfer, question("add", [1]))[0] == "UNAVAILABLE"
        )
        start = time.monotonic()
        assert (
            server.call("/v2/health/ready")[0] == 200
            and channel.raw("ServerLive", b"") == b"\x08\x01"
        )
        assert time.monotonic() - start < 1
        for stream in held:
            stream.close()
        wait_for(lambda: server.metric("tarn_connections") <= 2)


def test_requests_whose_client_has_left_are_not_run(serve, models):
    publish(models, "spin", 1, spinner())
    with serve() as server:
        with server.post_and_hold("spin", floats(FOREVER)):
            server.await_runs("spin")
            with server.post_and_hold("add", floats([1])):
                server.await_depth(1)
                assert (
                    server.metric('nv_inference_pending_request_count{model="add",version="1"}')
                    == 1
                )
            server.await_depth(0)
        assert data(server.infer("spin", [3])) == [3]
        assert server.metric('tarn_run_duration_seconds_count{model="add"}') == 0
        assert server.metric('tarn_inference_requests_total{model="spin",code="499"}') == 1


def test_a_connection_that_ends_with_its_last_bytes_is_closed(serve):
    with serve() as server:
        for cut in range(10, 70, 3):
            with server.socket() as stream:
                stream.sendall(
                    b"POST /v2/models/add/infer HTTP/1.1\r\nContent-Length: 99\r\n\r\n".ljust(99)[
                        :cut
                    ]
                )
        wait_for(lambda: server.metric("tarn_connections") == 1, seconds=10)


def test_the_lowest_priority_goes_first_and_none_goes_last(serve, models):
    publish(models, "spin", 1, spinner())
    with (
        serve() as server,
        Channel(server) as channel,
        server.post_and_hold("spin", floats(FOREVER)) as first,
    ):
        server.await_runs("spin")
        calls = {}
        for priority in 0, 3, 1, 2:
            calls[priority] = channel.ModelInfer.future(
                question("spin", FOREVER, priority=priority)
            )
            server.await_depth(len(calls))
        first.close()
        # Cancelling the one that runs lets the next start. Cancelling another would not.
        for runs, priority in enumerate([1, 2, 3, 0], 2):
            server.await_runs("spin", runs)
            calls[priority].cancel()


def test_failures_are_logged_as_text(serve):
    with serve() as server, Channel(server) as channel:
        assert server.call("/v2/models/a%0Atarn:%20forged%1B/infer", floats([1]))[0] == 404
        refusal(channel.ModelInfer, question("add", [[1]]))
        assert data(server.infer("add", [1])) == [2] and server.call("/v2/health/ready")[0] == 200
    first, second = (line for line in server.log.read_text().splitlines() if "failed" in line)
    assert "HTTP" in first and "404" in first and "forged" in first and "\x1b" not in first
    assert 'gRPC request for "add" failed with 400: input "x"' in second


def test_a_log_that_nobody_reads_holds_nothing_up(models):
    with subprocess.Popen(
        [Tarn.binary, "serve", models, "--port", "0"],
        stderr=subprocess.PIPE,
        text=True,
        pipesize=4096,
    ) as process:
        port = next(found[1] for line in process.stderr if (found := re.search(r":(\d+) \(", line)))
        connection = http.client.HTTPConnection(HOST, int(port), timeout=20)
        try:
            assert {call(connection, "/" + "a" * 200)[0] for _ in range(500)} == {404}
        finally:
            process.kill()


def test_other_sites_are_refused_on_loopback(serve):
    def status(server, **headers):
        return server.call(PATH, floats([1]), headers)[0]

    with serve("--allow-host", "Tarn.example", "--allow-host", "proxy:80") as server:
        for host in (
            "localhost",
            "LOCALHOST.:1",
            "127.0.0.2:8",
            "[::1]:8",
            "0.0.0.0",
            "tarn.EXAMPLE:443",
            "proxy",
        ):
            assert status(server, Host=host) == status(server, Origin=f"http://{host}") == 200, host
        for host in (
            "evil.example",
            "localhost.evil.example",
            "127.0.0.1.evil.example",
            "10.0.0.1",
            "",
            "x" * 999,
        ):
            assert status(server, Host=host) == status(server, Origin=f"https://{host}") == 403, (
                host
            )
        assert status(server, Origin="null") == 403
        with Channel(server, ("grpc.default_authority", "evil.example")) as channel:
            assert refusal(channel.ModelInfer, question("add", [1]))[0] == "PERMISSION_DENIED"
    with serve("--allow-host", "*") as server:
        assert status(server, Host="any.example") == 200
    with serve(env={"TARN_SERVE_TOKEN": "sesame"}) as server:
        assert status(server, Host="any.example", Authorization="Bearer sesame") == 200


def test_the_metrics_port_has_nothing_else(serve):
    with serve("--metrics-port", 0) as server:
        port = re.search(r"metrics are at \S+:(\d+)", server.log.read_text())[1]
        connection = http.client.HTTPConnection(HOST, int(port), timeout=20)
        assert "nv_inference_count" in call(connection, "/metrics")[1]
        assert call(connection, PATH, floats([1]))[0] == 404
        connection.close()
