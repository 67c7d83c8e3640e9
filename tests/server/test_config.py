"""config.pbtxt, and where models lie."""

import os
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from google.protobuf import json_format, text_format
from modelkit import Tarn, identity, make_model, node, port, save
from servekit import FOREVER, Server, adder, configure, data, floats, publish, request, spinner
from tritonclient.grpc.model_config_pb2 import ModelConfig

LOAD = "/v2/repository/models/m/load"


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("config")
    publish(folder / "models", "add", 1, adder(1))
    with Server(
        folder / "models", "--threads", 1, "--workers", 2, "--allow-load", log=folder / "log"
    ) as running:
        running.models = folder / "models"
        yield running


@pytest.fixture
def load(shared):
    """Makes the model "m" afresh, with versions that add their number, and gives the error."""
    shared.call("/v2/repository/models/m/unload", {})
    shutil.rmtree(shared.models / "m", ignore_errors=True)

    def run(text, model=None, files=None):
        for version in (1,) if model else (1, 2, 3):
            publish(shared.models, "m", version, model or adder(version, ("n", 2)))
        for name, content in (files or {}).items():
            (shared.models / "m" / name).parent.mkdir(exist_ok=True)
            (shared.models / "m" / name).write_bytes(content)
        configure(shared.models, "m", text)
        return shared.call(LOAD, {})[1].get("error")

    return run


def versions(server):
    return server.call("/v2/models/m")[1]["versions"]


@pytest.mark.parametrize(
    ("policy", "served"),
    [
        ("", "123"),
        ("version_policy { all {} }", "123"),
        ("version_policy: { latest: { num_versions: 2 } }", "23"),
        ("version_policy { latest { num_versions: 9 } }", "123"),
        ("version_policy { specific { versions: [2, 1, 2] } }", "12"),
    ],
)
def test_version_policy(shared, load, policy, served):
    assert load(policy) is None and versions(shared) == list(served)
    assert data(shared.infer("m", [[0, 0]])) == [int(served[-1])] * 2


PINNED = """# pinned: é
name: "m"
platform: "onnxruntime_onnx"
max_batch_size: 8
version_policy { specific { versions: 1 } }
input [
  {
    name: "x"
    data_type: TYPE_FP32
    dims: [ 2 ]
  }
]
"""


@pytest.mark.parametrize(
    "text",
    [
        PINNED,
        PINNED.replace("\n", "\r\n"),
        PINNED.replace("\n", "\r"),
        "\ufeff" + PINNED,
        PINNED.replace("\n", " \t\n\n"),
        PINNED.replace('"', "'").replace("{", "<").replace("}", ">;").replace(">;\n]", ">,\n]"),
        PINNED.replace("TYPE_FP32", "11").replace("8", "0x8"),
        PINNED.replace("TYPE_FP32", "type_fp32").replace("name:", "Name :"),
        PINNED.replace("runtime_", "runtime\" '\\x5f' \""),
        PINNED.rstrip(),
    ],
    ids=range(10),
)
def test_spellings(shared, load, text):
    assert load(text) is None and versions(shared) == ["1"]
    assert shared.call("/v2/models/m/config")[1]["max_batch_size"] == 8


def test_the_configuration_is_what_protobuf_reads(shared, load):
    text = (
        PINNED
        + """
    output { name: "y" data_type: TYPE_FP32 dims: [1, 2] reshape { shape: 2 } }
    dynamic_batching { preferred_batch_size: [2, 4]
      priority_levels: 2 default_queue_policy { max_queue_size: 5 } }
    parameters [{ key: "a\tb\101" value: { string_value: "é" } }]
    model_warmup { name: "w" batch_size: 1 inputs { key: "x" value {
      data_type: TYPE_FP32 dims: 2 zero_data: true } } }
    backend: "onnxruntime" default_model_filename: "model.onnx" instance_group { name: "m"
      kind: KIND_CPU count: 2 }
    """
    )
    assert load(text) is None
    assert json_format.ParseDict(
        shared.call("/v2/models/m/config")[1], ModelConfig()
    ) == text_format.Parse(text, ModelConfig())


def sample(body, more=""):
    return f'model_warmup {{ {more} inputs {{ key: "x" value {{ {body} }} }} }}'


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('platform: "ensemble" ensemble_scheduling { step [{ model_name: "}" }] }', "no ensembles"),
        ("sequence_batching { oldest {} }", "no sequence batching"),
        ("model_transaction_policy { decoupled: True }", "no decoupled"),
        ('input { name: "x" allow_ragged_batch: true }', "no ragged"),
        ('backend: "python"', '"python"'),
        ('name: "other"', 'the folder is "m"'),
        ("max_batch_sise: 4", "no setting max_batch_sise"),
        ("max_batch_size: 4 max_batch_size: 4", "twice"),
        ("max_batch_size: -1", "negative"),
        ("max_batch_size: 99999999999", "not a valid max_batch_size"),
        ("max_batch_size: 4.5", "not a valid"),
        ("name: “m”", "straight quotes"),
        ('name: "m', "not closed"),
        ('name: "\\0"', "escape"),
        ('name: "\\xff"', "UTF-8"),
        ('input { name: "x"', "the file ends"),
        ("optimization {" + "{" * 99, "nested"),
        ("optimization { ] }", "expected '}'"),
        ("version_policy { all {} latest {} }", "beside all"),
        ("version_policy { latest {} }", "at least 1"),
        ("version_policy { specific { versions: 7 } }", "no version that the policy names"),
        ('default_model_filename: "../../add/1/model.onnx"', "within the model's folder"),
        ('output { name: "y" label_filename: "/etc/hostname" }', "within the model's folder"),
        ('output { name: "y" label_filename: "absent" }', "No such file"),
        ('input { name: "z" }', 'no input "z"'),
        ('input [{ name: "x" }, { name: "x" }]', "listed twice"),
        ('input { name: "x" data_type: TYPE_INT32 }', "TYPE_FP32 in the model"),
        ('input { name: "x" data_type: FP32 }', "not a valid data_type"),
        ('input { name: "x" dims: [-1, 3] }', "dimension 1 is 3"),
        ('max_batch_size: 4 input { name: "x" dims: [-1, 2] }', "3 dimensions"),
        ('input { name: "x" dims: 5 reshape { shape: [2, 2] } }', "same elements"),
        (sample("dims: [1, 3]"), "warm-up input"),
        (sample("dims: [99999999, 2]"), "memory"),
        (sample('dims: [1, 2] input_data_file: "absent"'), "No such file"),
        ("model_warmup {}", '"x" is missing'),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_setting_fails_that_model_with_its_line(shared, load, text, words):
    error = load("# one\r\n\r\n" + text)
    assert "config.pbtxt:3: " in error and words in error
    status, answer = shared.infer("m", [[0, 0]])
    assert status == 503 and words in answer["error"]
    assert any(words in row["reason"] for row in shared.call("/v2/repository/index", {})[1])
    assert data(shared.infer("add", [0])) == [1]


def test_files_that_are_no_configuration(shared, load):
    assert load("version_policy { specific { versions: 1 } }") is None
    assert "UTF-16" in load(PINNED.encode("utf-16")) and "limit of 1048576" in load(" " * (1 << 21))
    (shared.models / "m" / "config.pbtxt").unlink()
    os.mkfifo(shared.models / "m" / "Config.PBTXT")
    assert "not a regular file" in shared.call(LOAD, {})[1]["error"]
    assert versions(shared) == ["1"]


def test_each_tuning_setting_gets_one_warning(shared, load):
    start = len(shared.log.read_text())
    assert (
        load(
            "optimization { graph { level: 1 } }\ninstance_group [{ gpus: [0] }, { "
            "gpus: [1] passive: false }]"
        )
        is None
    )
    assert re.findall(
        r"warning: .*/m/config.pbtxt:(\d): (\w+) only tunes", shared.log.read_text()[start:]
    ) == [("1", "optimization"), ("2", "gpus")]


def test_a_kind_of_instance_that_is_not_used_gets_a_warning(shared, load):
    assert load("instance_group { kind: KIND_GPU }") is None
    assert shared.log.read_text().count("config.pbtxt:1: kind is ignored") == 1


def test_reshape(shared, load):
    text = """max_batch_size: 4
    input { name: "x" dims: [-1, 6] reshape { shape: [2, -1, 3] } }
    output { name: "y" dims: [3, -1, 2, 1] reshape { shape: [2, 3, -1] } }"""
    turn = make_model(
        [node("Transpose", "x", "y", perm=[0, 1, 3, 2])],
        [port("x", ["n", 2, "t", 3])],
        [port("y", ["n", 2, 3, "t"])],
    )
    assert load(text, turn) is None
    assert [
        row["shape"]
        for side in ("inputs", "outputs")
        for row in shared.call("/v2/models/m")[1][side]
    ] == [[-1, -1, 6], [-1, 3, -1, 2, 1]]
    x = np.arange(60).reshape(2, 5, 6)
    reply = shared.infer("m", x.tolist())
    assert data(reply) == x.reshape(2, 2, 5, 3).transpose(0, 1, 3, 2).ravel().tolist()
    assert reply[1]["outputs"][0]["shape"] == [2, 3, 5, 2, 1]


@pytest.mark.parametrize("reshape", ["reshape { shape: [] }", "reshape {}", ""])
def test_a_scalar_for_each_row(shared, load, reshape):
    assert (
        load(
            f'max_batch_size: 4 input {{ name: "x" dims: 1 {reshape} }} output {{ '
            f'name: "y" dims: 1 {reshape} }}',
            adder(1),
        )
        is None
    )
    reply = shared.infer("m", [[1], [2]])
    assert data(reply) == [2, 3] and reply[1]["outputs"][0]["shape"] == [2, 1]


def test_batch_dimension(shared, load):
    assert (
        load('input { name: "x" dims: 2 }') is None
        and len(data(shared.infer("m", [[0, 0]] * 9))) == 18
    )
    assert "fixes the first dimension" in load("max_batch_size: 2", identity((3,)))
    ports = [port(name, ["n"]) for name in "xwy"]
    assert (
        load("max_batch_size: 2", make_model([node("Add", "x w", "y")], ports[:2], ports[2:]))
        is None
    )
    body = {"inputs": floats([1, 2])["inputs"] + request([1], [1], name="w")["inputs"]}
    assert (
        "differ in their batch size"
        in shared.call("/v2/models/m/versions/1/infer", body)[1]["error"]
    )


def test_only_listed_outputs_are_served(shared, load):
    model = make_model(
        [node("Neg", "x", "a"), node("Abs", "x", "b")],
        [port("x", [1])],
        [port("a", [1]), port("b", [1])],
    )
    assert load('output { name: "b" }', model) is None
    assert [output["name"] for output in shared.infer("m", [1])[1]["outputs"]] == ["b"]


def test_warm_up_runs_its_samples(load):
    lookup = make_model(
        [node("Gather", "table x", "y")],
        [port("x", ["n", 1], np.int64)],
        [port("y", ["n", 1])],
        {"table": np.float32([5, 6])},
    )
    files = {"warmup/good": np.int64(1).tobytes(), "warmup/bad": np.int64(9).tobytes()}
    for source, error in (
        ("random_data: true", None),
        ('input_data_file: "good"', None),
        ('input_data_file: "bad"', "warm-up"),
    ):
        found = load(
            "max_batch_size: 4 "
            + sample(f"data_type: TYPE_INT64 dims: 1 {source}", "batch_size: 3 count: 2"),
            lookup,
            files,
        )
        assert error in found if error else found is None


def test_file_names_and_folders(shared, load):
    other = adder(7).SerializeToString()
    assert load('default_model_filename: "net.bin"', adder(1), {"1/net.bin": other}) is None
    assert data(shared.infer("m", [0])) == [7]
    folder = shared.models / "m" / "1" / "model.onnx"
    folder.unlink()
    folder.mkdir()
    onnx.save(adder([8, 9]), folder / "model.onnx", save_as_external_data=True, size_threshold=0)
    configure(shared.models, "m", "")
    assert shared.call(LOAD, {})[0] == 200 and data(shared.infer("m", [0, 0])) == [8, 9]


@pytest.mark.parametrize(("more", "count"), [("", 3), ("preferred_batch_size: 2", 2)])
def test_dynamic_batching(serve, models, more, count):
    configure(
        models,
        "add",
        f"max_batch_size: 3 dynamic_batching {{ max_queue_delay_microseconds: 100000000 {more} }}",
    )
    with serve() as server, ThreadPoolExecutor() as pool:
        assert list(pool.map(lambda i: data(server.infer("add", [i])), range(count))) == [
            [i + 1] for i in range(count)
        ]
        assert server.metric('nv_inference_exec_count{model="add",version="1"}') == 1


def test_queue_policy(serve, models):
    publish(models, "spin", 1, spinner())
    configure(
        models,
        "add",
        "dynamic_batching { default_queue_policy { "
        "max_queue_size: 1 default_timeout_microseconds: 1000000 } }",
    )
    with (
        serve() as server,
        ThreadPoolExecutor() as pool,
        server.post_and_hold("spin", floats(FOREVER)),
    ):
        server.await_runs("spin")
        waiting = pool.submit(server.infer, "add", [1])
        server.await_depth(1)
        assert server.infer("add", [1])[0] == 503 and waiting.result()[0] == 504


@pytest.mark.parametrize(("count", "flags"), [(1, ("--workers", 2)), (2, ())])
def test_instances_are_runs_at_once(models, tmp_path, count, flags):
    count = min(count, len(os.sched_getaffinity(0)))
    publish(models, "spin", 1, spinner())
    configure(models, "spin", f"instance_group {{ count: {count} }}")
    with Server(models, *flags, log=tmp_path / "log") as server:
        held = [server.post_and_hold("spin", floats(FOREVER)) for _ in range(count + 1)]
        server.await_runs("spin", count)
        server.await_depth(1)
        if flags:
            assert data(server.infer("add", [1])) == [2] and server.metric("tarn_queue_depth") == 1
        for stream in held:
            stream.close()


def test_flat_folders_and_several_paths(tarn, models, tmp_path):
    flat = tmp_path / "flat"
    for name, amount in (
        ("a.onnx", 2),
        ("b.c.ONNX", 3),
        ("notes/x.onnx", 0),
        ("../lone.onnx", 4),
        ("../models/loose.onnx", 0),
    ):
        save(adder(amount), flat / name)
    (flat / "README").write_text("")
    with Server(
        flat, models, tmp_path / "lone.onnx", "--allow-load", log=tmp_path / "log"
    ) as server:
        assert {
            row["name"]: data(server.infer(row["name"], [0]))
            for row in server.call("/v2/repository/index", {})[1]
        } == {"a": [2], "add": [1], "b.c": [3], "lone": [4]}
        assert (
            server.call("/v2/health/ready")[0] == 200
            and "loose.onnx is not served" in server.log.read_text()
        )
        save(adder(5), flat / "m.onnx")
        assert server.call(LOAD, {})[0] == 200 and data(server.infer("m", [0])) == [5]
    save(adder(0), flat / "add.onnx")
    tarn.fails("serve", flat, models, "--port", 0, saying=['"add" is taken by', "add.onnx"])


@pytest.mark.parametrize(("http", "scheme"), [("true", "http"), ("false", "grpc")])
def test_the_flags_of_kserve(models, http, scheme):
    flags = (
        f"--model-store={models} --grpc-port=0 --http-port=0 --allow-grpc=true --allow-http={http}"
    )
    with subprocess.Popen(
        [Tarn.binary, "serve", *flags.split()], stderr=subprocess.PIPE, text=True
    ) as process:
        line = next(line for line in process.stderr if "listening" in line)
        process.terminate()
        assert f"{scheme}://127.0.0.1:" in line and process.wait(30) == 0
