import json
import re

import numpy as np
import pytest
from modelkit import (
    identity,
    make_model,
    node,
    passthrough,
    port,
    save,
    sequence_port,
    small_cnn,
    to_proto,
)


@pytest.fixture
def cnn(tmp_path):
    return save(small_cnn(), tmp_path / "m.onnx")


def shapes(report):
    return {item["name"]: item["shape"] for item in report["inputs"]}


def test_json(tarn, cnn):
    report = tarn.json("bench", cnn, "--runs", 7, "--threads", 2, "--shape", "x=4x3x16x16")
    assert (report["runs"], report["threads"], shapes(report)) == (7, 2, {"x": [4, 3, 16, 16]})
    assert 0 < report["min_us"] <= report["median_us"] <= report["p99_us"]
    assert report["load_us"] > 0 and report["first_run_us"] > 0
    assert "profile" not in report


def test_text_with_the_default_runs_and_shape(tarn, cnn):
    result = tarn("bench", cnn, "--profile", "--threads", 1)
    assert int(re.search(r"(\d+) runs on 1 thread\n", result.stdout)[1]) >= 10
    assert re.search(r"median +[\d.]+ [um]s\n", result.stdout)
    assert re.search(r"[\d.]+ [um]s +[\d.]+% +pool1 +MaxPool +cpu", result.stdout)
    assert "using [1, 3, 16, 16]" in result.stderr


def test_profile_and_trace(tarn, tmp_path, cnn):
    profile = tarn.json("bench", cnn, "--runs", 3, "--profile", "--trace", "t.json")["profile"]
    events = json.loads((tmp_path / "t.json").read_text())["traceEvents"]
    assert [event["name"] for event in events] == [step["node"] for step in profile]
    assert {"conv1", "pool1"} <= {step["node"] for step in profile if step["median_us"] > 0}
    assert {event["ph"] for event in events} == {"X"}
    assert [event["ts"] for event in events] == sorted(event["ts"] for event in events)


def test_a_named_dimension_follows_a_given_input(tarn, tmp_path):
    inputs = [port("a", ["n", 2]), port("b", ["n", 2])]
    save(make_model([node("Add", "a b", "y")], inputs, [port("y")]), tmp_path / "m.onnx")
    np.save(tmp_path / "b.npy", np.ones((5, 2), np.float32))
    report = tarn.json("bench", "m.onnx", "--runs", 1, "--input", "b=b.npy")
    assert shapes(report) == {"a": [5, 2], "b": [5, 2]}


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.uint8, np.int64, bool])
def test_random_inputs_are_not_zero(tarn, tmp_path, dtype):
    """Each element that is zero asks Gather for an index out of range."""
    nodes = [
        node("Cast", "x", "nonzero", to=9),
        node("Cast", "nonzero", "flag", to=7),
        node("Mul", "flag step", "back"),
        node("Sub", "step back", "index"),
        node("Gather", "table index", "y"),
    ]
    weights = {"step": np.int64([9]), "table": np.float32([1])}
    save(make_model(nodes, [port("x", [5000], dtype)], [port("y")], weights), tmp_path / "m.onnx")
    np.save(tmp_path / "zeros.npy", np.zeros(5000, dtype))
    tarn.fails("bench", "m.onnx", "--input", "zeros.npy", saying=["Gather"])
    assert tarn.json("bench", "m.onnx", "--runs", 1)["runs"] == 1


def test_outputs_that_cannot_use_our_buffers(tarn, tmp_path):
    save(passthrough(sequence_port), tmp_path / "m.onnx")
    save(to_proto([np.float32([1])]), tmp_path / "x.pb")
    assert tarn.json("bench", "m.onnx", "--input", "x.pb", "--runs", 3)["runs"] == 3
    tarn.fails("bench", "m.onnx", saying=['"x"', "--input"])


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ([], ['"x"', "--shape"]),
        (["--shape", "z=1"], ['no input "z"', '"x"']),
        (["--shape", "x=1", "--shape", "x=2"], ["twice"]),
        (["--shape", f"{2**40}x{2**40}"], ['"x"', "limit"]),
    ],
)
def test_unusable_shapes(tarn, tmp_path, flags, words):
    save(identity(), tmp_path / "m.onnx")
    tarn.fails("bench", "m.onnx", *flags, saying=["m.onnx", *words])
