import gzip
import json
import re
import struct
import subprocess
import time
import zlib

import numpy as np
import pytest
import tritonclient.http as triton
from modelkit import ROOT, identity, make_model, node, port
from servekit import ARRAYS, Server, adder, call, data, floats, publish, request, triton_input
from tritonclient.utils import InferenceServerException

ODD_NAME = 'a "b\\ é'


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("protocol")
    for name, array in ARRAYS.items():
        publish(folder, name, 1, identity(None, array.dtype))
    for name, version in (("add", 2), ("add", 10), (ODD_NAME, 1)):
        publish(folder, name, version, adder(version, ("n", 2)))
    nodes = [node("Add", "x w", "sum"), node("Sub", "x w", "difference")]
    ports = [port(name, [2]) for name in ("x", "w", "sum", "difference")]
    publish(folder, "pair", 1, make_model(nodes, ports[:2], ports[2:]))
    with Server(folder, "--threads", 1, log=folder / "log") as running:
        yield running


@pytest.mark.parametrize(
    ("name", "binary"),
    # tritonclient refuses to put BF16 in JSON.
    [(name, binary) for name in ARRAYS for binary in (True, False) if binary or name != "BF16"],
)
def test_every_datatype_comes_back_exactly(server, name, binary):
    whole = ARRAYS[name]
    for array in (whole.reshape(2, -1), whole[:0].reshape(0, 3), whole[1:2].reshape(())):
        outputs = None if binary else [triton.InferRequestedOutput("y", binary_data=False)]
        with server.client() as client:
            result = client.infer(name, [triton_input("x", array, binary)], outputs=outputs)
        assert ("data" in result.get_output("y")) != binary
        got = result.as_numpy("y")
        assert got.shape == array.shape
        if name == "BYTES":
            assert [s if binary else s.encode() for s in got.flat] == list(array.flat)
        else:
            assert got.dtype == array.dtype and got.tobytes() == array.tobytes()


def test_an_answer_waits_for_no_timer(server):
    connection, start = server.connect(), time.monotonic()
    for _ in range(200):
        assert data(call(connection, "/v2/models/add/infer", GOOD)) == [11, 12]
    assert time.monotonic() - start < 5
    connection.close()


def test_json_forms(server):
    words = ["NaN", "Infinity", "-Infinity"]
    assert data(server.call("/v2/models/FP32/infer", request(words, [3]))) == words
    assert data(server.call("/v2/models/BF16/infer", request([1.5, 2], [2], "BF16"))) == [1.5, 2]
    assert data(server.call("/v2/models/FP64/infer", request([10**30], [1], "FP64"))) == [1e30]
    assert data(server.infer("add", [[1, 2], [3, 4.5]])) == [11, 12, 13, 14.5]


def test_health_and_metadata(server):
    with server.client() as client:
        assert client.is_server_live() and client.is_server_ready()
        assert "binary_tensor_data" in client.get_server_metadata()["extensions"]
        assert client.is_model_ready("add") and client.is_model_ready("add", "2")
        assert not client.is_model_ready("add", "3") and not client.is_model_ready("absent")
        assert client.get_model_metadata("add") == client.get_model_metadata("add", "10")
        assert client.get_model_metadata("add") == {
            "name": "add",
            "versions": ["2", "10"],
            "platform": "onnx_onnxv1",
            "inputs": [{"name": "x", "datatype": "FP32", "shape": [-1, 2]}],
            "outputs": [{"name": "y", "datatype": "FP32", "shape": [-1, 2]}],
        }
        with pytest.raises(InferenceServerException, match='no model "absent"'):
            client.get_model_metadata("absent")


@pytest.mark.parametrize(("asked", "used"), [("", 10), ("2", 2), ("10", 10)])
def test_versions_and_id(server, asked, used):
    inputs = [triton_input("x", np.zeros((1, 2), np.float32))]
    with server.client() as client:
        result = client.infer("add", inputs, model_version=asked, request_id='"\n\0é')
    assert result.as_numpy("y").tolist() == [[used, used]]
    answer = result.get_response()
    assert (answer["model_version"], answer["id"]) == (str(used), '"\n\0é')


def test_requested_outputs_in_mixed_forms(server):
    inputs = [triton_input("w", np.float32([1, 2])), triton_input("x", np.float32([5, 9]), False)]
    wanted = [triton.InferRequestedOutput("difference", False), triton.InferRequestedOutput("sum")]
    with server.client() as client:
        both = client.infer("pair", inputs, outputs=wanted)
        one = client.infer("pair", inputs, outputs=wanted[1:])
    assert both.get_response()["outputs"][0]["data"] == [4, 7]
    assert both.as_numpy("sum").tolist() == one.as_numpy("sum").tolist() == [6, 11]
    assert one.as_numpy("difference") is None


GOOD = floats([[1, 2]])


@pytest.mark.parametrize(
    ("model", "body", "words"),
    [
        ("add", b"", "invalid JSON"),
        ("add", b"[]", "object"),
        ("add", b'{"inputs": "\xff\\', "invalid JSON"),
        ("add", b"[" * 100000, "nested"),
        ("add", {}, '"inputs"'),
        ("add", {"inputs": []}, '"x" is missing'),
        ("add", {"inputs": [3]}, '"name"'),
        ("add", {"inputs": GOOD["inputs"] * 2}, "twice"),
        ("add", request([1, 2], [1, 2], name="é" * 99 + "\n"), "no input"),
        ("add", request([1, 2], [1, 2], name="x\0"), '"name"'),
        ("add", request([1, 2], [1, 2], "FP64"), "must be FP32"),
        ("add", request([1, 2], [2]), "1 dimensions"),
        ("add", request([1, 2], [2, 1]), "dimension 1 is 1"),
        ("add", request([1, 2], [-1, 2]), "not a size"),
        ("add", request([1, 2], [10**9, 2]), "has 2 items"),
        ("add", request([[1, 2, 3], [4]], [2, 2]), "has 3 items"),
        ("add", request([1, "2x"], [1, 2]), "valid FP32"),
        ("add", request(None, [1, 2]), '"data"'),
        ("add", GOOD | {"id": 1}, '"id"'),
        ("add", GOOD | {"outputs": [{"name": "z"}]}, 'no output "z"'),
        ("add", GOOD | {"outputs": [{"name": "y"}] * 2}, "twice"),
        ("add", GOOD | {"outputs": [{"name": "y", "parameters": {"classification": -1}}]}, "class"),
        ("add", GOOD | {"parameters": {"priority": "high"}}, "priority"),
        ("add", GOOD | {"parameters": {"timeout": -1}}, "timeout"),
        ("add", GOOD | {"parameters": {"sequence_id": 3}}, "sequence_id"),
        ("add", request([1, 2], [1, 2], parameters={"shared_memory_region": "a"}), "shared_memory"),
        ("add", request([1, 2], None), '"shape"'),
        ("add", request([1, 2], [1] * 17), "at most 16"),
        ("add", request([1, 2], [1.5, 2]), "not a size"),
        ("add", request([[1, 2], 3], [2, 2]), "nested as the shape"),
        ("add", request([1, [2]], [1, 2]), "valid FP32"),
        ("add", request([1, None], [1, 2]), "valid FP32"),
        ("add", request([1] * 1000, [1, 2]), "has 1000 items"),
        *(
            ("add", json.dumps(request("?", [1, 2])).replace('"?"', text).encode(), words)
            for text, words in {
                "[1 2]": "',' or ']'",
                "[1,2,]": "valid FP32",
                "[1,2}": "',' or ']'",
                "[1,0x2]": "valid FP32",
                "[1,1e999]": "valid FP32",
                "[1,inf]": "valid FP32",
                "[1,2e]": "valid FP32",
                "[[1,2]": "invalid JSON",
            }.items()
        ),
        ("INT8", request([128], [1], "INT8"), "valid INT8"),
        ("INT64", request([2**63], [1], "INT64"), "valid INT64"),
        ("INT64", request([1.5], [1], "INT64"), "valid INT64"),
        ("UINT64", request([-1], [1], "UINT64"), "valid UINT64"),
        ("UINT64", request([2**64], [1], "UINT64"), "valid UINT64"),
        ("BYTES", request([1], [1], "BYTES"), "valid BYTES"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_requests(server, model, body, words):
    status, answer = server.call(f"/v2/models/{model}/infer", body)
    assert status == 400 and words in answer["error"]


@pytest.mark.parametrize(
    ("name", "declared", "payload", "words"),
    [
        ("FP32", 4, b"123", "within the 3"),
        ("FP32", -4, b"1234", "within the 4"),
        ("FP32", 3, b"123", "needs 4"),
        ("FP32", 4, b"12345", "no input"),
        ("BOOL", 1, b"\2", "0 or 1"),
        ("BYTES", 2, b"\0\0", "ends within"),
        ("BYTES", 5, b"\xff\xff\xff\xffa", "ends within"),
        ("BYTES", 5, b"\0\0\0\0a", "follow"),
        ("BYTES", 5, struct.pack("<I", 1) + b"\xff", "not UTF-8"),
    ],
)
def test_bad_binary_data(server, name, declared, payload, words):
    head = json.dumps(request(None, [1], name, parameters={"binary_data_size": declared})).encode()
    headers = {"Inference-Header-Content-Length": len(head)}
    status, answer = server.call(f"/v2/models/{name}/infer", head + payload, headers)
    assert status == 400 and words in answer["error"]


@pytest.mark.parametrize(
    ("path", "body", "headers", "status"),
    [
        ("/", None, {}, 404),
        ("/v2/models/add/infer", None, {}, 405),
        ("/v2/models/add%00x/infer", GOOD, {}, 404),
        ("/v2/models/add%2Fready", None, {}, 404),
        ("/v2/models/%ff%0a/infer", GOOD, {}, 404),
        ("/v2/models/add/versions/02/infer", GOOD, {}, 404),
        ("/v2/models/add/infer", GOOD, {"Content-Encoding": "br"}, 415),
        ("/v2/models/add/infer", GOOD, {"Content-Encoding": "gzip"}, 400),
        ("/v2/models/add/infer", GOOD, {"Inference-Header-Content-Length": "-1"}, 400),
        ("/v2/models/add/infer", GOOD, {"Inference-Header-Content-Length": "9999"}, 400),
        ("/v2/models/FP32/infer", request([], [2**32, 2**32]), {}, 413),
        ("/v2/repository/models/add/load", {}, {}, 403),
        ("/v2/repository/models/add/unload", {}, {}, 403),
    ],
)
def test_statuses(server, path, body, headers, status):
    assert server.call(path, body, headers)[0] == status


def test_any_order_spacing_and_escapes_in_json(server):
    body = b'{"inputs":[{"d\\u0061ta":\r [ [1e0 ,\t-2.5E-1]\n],"shape":[ 1,2 ],'
    body += b'"datatype":"FP32","name":"x"}]}'
    assert data(server.call("/v2/models/add/infer", body)) == [11, 9.75]


def test_compressed_bodies(server):
    path, body = "/v2/models/add/infer", json.dumps(GOOD).encode()
    in_two = gzip.compress(body[:9]) + gzip.compress(body[9:])
    for name, packed in (("GZip", in_two), ("deflate", zlib.compress(body))):
        assert data(server.call(path, packed, {"Content-Encoding": name})) == [11, 12]
        for broken in (packed[:-3], packed + b"junk"):
            assert "inflated" in server.call(path, broken, {"Content-Encoding": name})[1]["error"]
    bomb = gzip.compress(bytes(65 << 20), 1)
    assert server.call(path, bomb, {"Content-Encoding": "gzip"})[0] == 413


@pytest.mark.parametrize(
    ("accepted", "used"),
    [
        ("gzip", "gzip"),
        ("br, Deflate", "deflate"),
        ("gzip;q=0.2, deflate;q=0.5", "deflate"),
        ("gzip; q=0", None),
        ("identity, gzip;q=0.5", None),
        ("br,,;", None),
    ],
)
def test_compressed_answers(server, accepted, used):
    connection = server.connect()
    connection.request(
        "POST", "/v2/models/add/infer", json.dumps(GOOD), {"Accept-Encoding": accepted}
    )
    response = connection.getresponse()
    assert response.getheader("Content-Encoding") == used
    unpack = {"gzip": gzip.decompress, "deflate": zlib.decompress, None: bytes}[used]
    assert data((response.status, json.loads(unpack(response.read())))) == [11, 12]
    connection.close()


def test_metrics_count_and_escape(server):
    with server.client() as client:
        client.infer(ODD_NAME, [triton_input("x", np.zeros((1, 2), np.float32))])
        with pytest.raises(InferenceServerException):
            client.infer(ODD_NAME, [])
    label = r'model="a \"b\\ é"'
    assert server.metric(f'tarn_inference_requests_total{{{label},code="200"}}') == 1
    assert server.metric(f'tarn_inference_requests_total{{{label},code="400"}}') == 1
    assert server.metric(f'tarn_request_duration_seconds_bucket{{{label},le="+Inf"}}') == 2
    assert server.metric(f"tarn_run_duration_seconds_count{{{label}}}") == 1
    assert server.metric(f'nv_inference_request_failure{{{label},version="1"}}') == 1
    assert server.metric("tarn_queue_depth") == 0


def test_the_documented_curl_examples(tmp_path):
    pages = [page for page in (ROOT / "README.md", ROOT / "docs" / "server.md") if page.exists()]
    text = "".join(page.read_text() for page in pages)
    examples = re.findall(
        r"^curl -s localhost:8000/v2/models/digits/infer [^']*'[^']*'", text, re.M
    )
    assert examples
    with Server(ROOT / "models" / "digits.onnx", "--threads", 1, log=tmp_path / "log") as server:
        for example in examples:
            command = example.replace("localhost:8000", f"--noproxy '*' {server.address}")
            output = subprocess.run(command, shell=True, capture_output=True, check=True).stdout
            assert np.argmax(json.loads(output)["outputs"][0]["data"]) == 1
