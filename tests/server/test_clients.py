"""One set of tests for tritonclient: over HTTP and gRPC, sync, async and streaming."""

import numpy as np
import pytest
from clients import EVERY_CLIENT, GrpcAioStream, plain
from grpc import RpcError
from modelkit import identity, make_model, node, port
from servekit import ARRAYS, FOREVER, Server, adder, configure, floats, publish, spinner
from tritonclient.utils import InferenceServerException

PAIRS = np.float32([[1, 2], [3, 4]])


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clients")
    for name, array in ARRAYS.items():
        publish(folder, name, 1, identity(None, array.dtype))
    for version in 2, 10:
        publish(folder, "add", version, adder(version, ("n", 2)))
    nodes = [node("Add", "x w", "sum"), node("Sub", "x w", "difference")]
    ports = [port(name, [2]) for name in ("x", "w", "sum", "difference")]
    publish(folder, "pair", 1, make_model(nodes, ports[:2], ports[2:]))
    publish(folder, "spin", 1, spinner())
    publish(folder, "spare", 1, adder(0))
    publish(folder, "pets", 1, identity(("n", 4)))
    configure(
        folder,
        "pets",
        'max_batch_size: 2 output { name: "y" dims: 4 label_filename: "names" } '
        'dynamic_batching {} parameters { key: "k" value { string_value: "7" } }',
    )
    (folder / "pets" / "names").write_bytes("\ufeffcat\r\n\r\ndog: é \r\nrat\r\n\r\n".encode())
    with Server(
        folder, "--threads", 1, "--workers", 1, "--allow-load", log=folder / "log"
    ) as running:
        yield running


@pytest.fixture(params=EVERY_CLIENT)
def client(request, server):
    with request.param(server) as made:
        yield made


def test_every_datatype_comes_back_exactly(client):
    for name, whole in ARRAYS.items():
        for array in (whole.reshape(2, -1), whole[:0].reshape(0, 3), whole[1:2].reshape(())):
            got = client.infer(name, {"x": array}).as_numpy("y")
            assert (got.shape, got.dtype) == (array.shape, array.dtype), name
            assert (
                got.tolist() == array.tolist()
                if name == "BYTES"
                else got.tobytes() == array.tobytes()
            )


@pytest.mark.parametrize("compression", [None, "gzip", "deflate"])
def test_large_and_compressed(client, compression):
    x = np.arange(1_500_000, dtype=np.float32).reshape(-1, 2)[: 1000 if compression else None]
    assert np.array_equal(
        client.infer("add", {"x": x}, **client.compression(compression)).as_numpy("y"), x + 10
    )


def test_versions_ids_and_outputs(client):
    for asked, used in ("", 10), ("2", 2):
        result = client.infer(
            "add", {"x": PAIRS}, model_version=asked, request_id='"\n\0é', priority=2**64 - 1
        )
        answer = plain(result.get_response())
        assert (answer["model_name"], answer["model_version"], answer["id"]) == (
            "add",
            str(used),
            '"\n\0é',
        )
        assert np.array_equal(result.as_numpy("y"), PAIRS + used)
    result = client.infer("pair", {"w": PAIRS[0], "x": PAIRS[1]}, {"difference": 0})
    assert result.as_numpy("difference").tolist() == [2, 2] and result.as_numpy("sum") is None


def test_classification(client):
    def classes(model, x, count):
        return client.infer(model, {"x": x}, {"y": count}).as_numpy("y").tolist()

    scores = np.float32([[0.5, 2, 1, np.nan], [1, 0, 0, 1]])
    assert classes("pets", scores, 2) == [
        [b"2.000000:1", "1.000000:2:dog: é".encode()],
        [b"1.000000:0:cat", b"1.000000:3:rat"],
    ]
    assert classes("pets", scores[:1], 9)[0][2:] == [b"0.500000:0:cat", b"nan:3:rat"]
    assert classes("INT64", np.int64([[2**62, -1], [2**62 + 1, 0]]), 1) == [
        b"4611686018427387905:2"
    ]
    with pytest.raises(InferenceServerException, match="no scores"):
        classes("BYTES", ARRAYS["BYTES"], 1)


@pytest.mark.parametrize(
    ("model", "arrays", "options", "words"),
    [
        ("absent", {"x": PAIRS}, {}, 'no model "absent"'),
        ("add", {"x": PAIRS}, {"model_version": "3"}, 'no version "3"'),
        ("add", {"é%\n ": PAIRS}, {}, 'no input "é%\n "'),
        ("add", {"x": np.float64(PAIRS)}, {}, "must be FP32"),
        ("add", {"x": PAIRS[0]}, {}, "1 dimensions"),
        ("pair", {"x": PAIRS[0]}, {}, '"w" is missing'),
        ("add", {"x": PAIRS}, {"outputs": {"z": 0}}, 'no output "z"'),
        ("add", {"x": PAIRS}, {"sequence_id": 5}, "sequence_id"),
        ("pets", {"x": np.zeros((3, 4), np.float32)}, {}, "max_batch_size is 2"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_errors_name_their_cause(client, model, arrays, options, words):
    with pytest.raises(InferenceServerException) as caught:
        client.infer(model, arrays, **options)
    assert words in caught.value.message()


def test_timeout_in_the_queue(client, server):
    runs = server.metric('tarn_queue_duration_seconds_count{model="spin"}')
    with server.post_and_hold("spin", floats(FOREVER)):
        server.await_runs("spin", runs + 1)
        with pytest.raises(InferenceServerException, match="timeout expired"):
            client.infer("add", {"x": PAIRS}, timeout=1000)
    assert client.infer("add", {"x": PAIRS}, timeout=30_000_000)


def test_health_and_metadata(client):
    assert (
        client.ask("is_server_live")
        and client.ask("is_server_ready")
        and client.ask("is_model_ready", "add", "2")
    )
    assert not client.ask("is_model_ready", "add", "3") and not client.ask(
        "is_model_ready", "absent"
    )
    assert {"classification", "statistics"} < set(client.ask("get_server_metadata")["extensions"])
    assert client.ask("get_model_metadata", "add") == {
        "name": "add",
        "versions": ["2", "10"],
        "platform": "onnx_onnxv1",
        "inputs": [{"name": "x", "datatype": "FP32", "shape": [-1, 2]}],
        "outputs": [{"name": "y", "datatype": "FP32", "shape": [-1, 2]}],
    }


def test_configuration(client):
    pets, add = client.ask("get_model_config", "pets"), client.ask("get_model_config", "add", "2")
    assert (pets["name"], pets["backend"], pets["max_batch_size"], add["max_batch_size"]) == (
        "pets",
        "onnxruntime",
        2,
        0,
    )
    assert [
        (row["name"], row["data_type"], row["dims"]) for row in pets["input"] + add["output"]
    ] == [("x", "TYPE_FP32", [4]), ("y", "TYPE_FP32", [-1, 2])]
    assert pets["output"][0]["label_filename"] == "names" and pets["parameters"] == {
        "k": {"string_value": "7"}
    }
    assert (
        "dynamic_batching" in pets
        and "dynamic_batching" not in add
        and add["version_policy"] == {"all": {}}
    )
    assert client.ask("get_model_config", "BYTES")["input"][0]["data_type"] == "TYPE_STRING"


def test_statistics(client, server):
    def counts():
        (row,) = client.ask("get_inference_statistics", "add", "2")["model_stats"]
        times = row["inference_stats"]
        (batches,) = [
            each["compute_infer"]["count"] for each in row["batch_stats"] if each["batch_size"] == 3
        ] or [0]
        found = [
            row["inference_count"],
            row["execution_count"],
            times["success"]["count"],
            times["fail"]["count"],
        ]
        names = "count", "exec_count", "request_success", "request_failure"
        assert found == [
            server.metric(f'nv_inference_{name}{{model="add",version="2"}}') for name in names
        ]
        assert times["success"]["ns"] >= times["queue"]["ns"] + times["compute_infer"]["ns"]
        return np.array([*found, batches])

    before = counts()
    client.infer("add", {"x": np.zeros((3, 2), np.float32)}, model_version="2")
    with pytest.raises(InferenceServerException):
        client.infer("add", {"x": PAIRS[0]}, model_version="2")
    client.ask("load_model", "add")
    assert (counts() - before).tolist() == [3, 1, 1, 1, 1]
    assert len(client.ask("get_inference_statistics", "add")["model_stats"]) == 2
    assert len(client.ask("get_inference_statistics")["model_stats"]) > len(ARRAYS)


def test_repository(client):
    def state():
        return next(
            row["state"]
            for row in client.ask("get_model_repository_index")
            if row["name"] == "spare"
        )

    client.ask("unload_model", "spare")
    assert state() == "UNAVAILABLE" and not client.ask("is_model_ready", "spare")
    with pytest.raises(InferenceServerException, match="no config or files"):
        client.ask("load_model", "spare", config="{}")
    client.ask("load_model", "spare")
    assert state() == "READY"


@pytest.mark.parametrize("kind", EVERY_CLIENT)
def test_token_and_permission_to_load(serve, kind):
    x = {"x": PAIRS[0]}
    # grpc.aio loses the status of a stream that ends while it writes.
    refused = "bearer token" + "|execute_batch" * (kind is GrpcAioStream)
    with serve(env={"TARN_SERVE_TOKEN": "sesame"}) as server:
        for headers in None, {"authorization": "Bearer sesam"}:
            with kind(server, headers) as client:
                assert client.ask("is_server_live") and client.ask("is_server_ready")
                for ask in (
                    lambda: client.infer("add", x),
                    lambda: client.ask("get_model_config", "add"),
                ):
                    with pytest.raises((InferenceServerException, RpcError), match=refused):
                        ask()
        with kind(server, {"authorization": "Bearer sesame"}) as client:
            assert client.infer("add", x).as_numpy("y").tolist() == [2, 3]
            with pytest.raises(InferenceServerException, match="--allow-load"):
                client.ask("unload_model", "add")
