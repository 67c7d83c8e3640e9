import re

import numpy as np
import onnx
import pytest
from modelkit import OPSET, make_model, node, port, random, save, small_cnn


@pytest.fixture
def cnn(tmp_path):
    return save(small_cnn(["batch", 3, None, 16]), tmp_path / "m.onnx")


def test_description(tarn, cnn):
    report = tarn.json("inspect", cnn)
    assert report["inputs"] == [
        {"name": "x", "kind": "tensor", "type": "float32", "shape": ["batch", 3, None, 16]}
    ]
    assert report["outputs"] == [{"name": "y", "kind": "tensor", "type": "float32", "shape": None}]
    assert report["opsets"] == [{"domain": "", "version": OPSET}]
    assert [use["name"] for use in report["operators"]] == ["Conv", "MaxPool", "Relu"]
    assert (report["unsupported"], report["weight_bytes"]) == ([], 8 * 27 * 4)
    assert "plan" not in report
    text = tarn("inspect", cnn).stdout
    assert "x  float32 [batch, 3, ?, 16]\n" in text and f"ai.onnx {OPSET}\n" in text
    assert "modelkit" in text and "Unsupported" not in text


def test_unsupported_operators_are_described_but_not_planned(tarn, tmp_path):
    nodes = [
        node("Novel", "x", "a"),
        node("Novel", "a", "b"),
        node("Relu", "b", "c"),
        node("Fancy", "c", "y", domain="com.example"),
    ]
    model = make_model(nodes, [port("x", [1])], [port("y")], domains=["com.example"])
    save(model, tmp_path / "m.onnx")
    assert tarn.json("inspect", "m.onnx")["unsupported"] == ["Novel", "com.example.Fancy"]
    listed = tarn("inspect", "m.onnx").stdout.split("Unsupported operators:")[1]
    assert listed.split("\n\n")[0].split() == ["Novel", "2", "com.example.Fancy", "1"]
    tarn.fails("inspect", "m.onnx", "--plan", saying=["Novel", "Fancy"])


def test_plan(tarn, cnn):
    flags = ["--plan", "--shape", "x=2x3x8x16", "--kernels", "reference"]
    steps = {step["node"]: step for step in tarn.json("inspect", cnn, *flags)["plan"]}
    assert steps["conv1"]["op"].startswith("Conv")
    assert steps["pool1"].pop("kernel").startswith("reference")
    assert steps["pool1"] == {
        "node": "pool1",
        "op": "MaxPool",
        "device": "cpu",
        "layout": "plain",
        "type": "float32",
        "shape": [2, 8, 4, 8],
        "reason": "",
        "flops": 2 * 8 * 4 * 8 * 4,
        "bytes": 4 * 2 * 8 * (8 * 16 + 4 * 8),
    }
    row = r"pool1 +MaxPool +cpu +reference\S* +plain +float32 \[2, 8, 4, 8\]\n"
    assert re.search(row, tarn("inspect", cnn, *flags).stdout)


def test_an_input_file_implies_a_plan_for_its_shape(tarn, tmp_path, cnn):
    np.save(tmp_path / "x.npy", random(3, 3, 4, 16))
    assert tarn.json("inspect", cnn, "--input", "x.npy")["plan"][-1]["shape"] == [3, 8, 2, 8]


def test_metadata(tarn, tmp_path):
    model = small_cnn()
    model.doc_string, model.domain, model.model_version = "Two\nlines", "org.example", 7
    entries = {"vocabulary": "é\0\x1b[2J" * 100, "count": "12", "empty": ""}
    for key, value in entries.items():
        model.metadata_props.add(key=key, value=value)
    report = tarn.json("inspect", save(model, tmp_path / "m.onnx"))
    assert report["metadata"] == entries
    facts = [report[key] for key in ("description", "domain", "model_version", "graph_name")]
    assert facts == ["Two\nlines", "org.example", 7, "graph"]
    text = tarn("inspect", "m.onnx").stdout
    assert "Two\\x0alines" in text and "\x1b" not in text
    assert re.search(r"vocabulary +é\\x00\\x1b\[2J.*\.\.\. \(700 bytes\)\n +count +12\n", text)


def test_parameters_flops_and_memory(tarn, tmp_path):
    cnn = save(small_cnn(), tmp_path / "m.onnx")
    report = tarn.json("inspect", cnn, "--dim", "batch=2")
    elements = 2 * 8 * 16 * 16
    assert (report["parameters"], report["uncounted_nodes"]) == (8 * 27, 0)
    assert report["flops"] == elements * (2 * 27 + 1 + 1)  # Conv, Relu and MaxPool
    assert report["activation_bytes"] == 4 * (2 * 3 * 16 * 16 + 2 * elements)
    assert report["peak_memory_bytes"] == report["weight_bytes"] + report["activation_bytes"]
    text = tarn("inspect", cnn, "--dim", "batch=2").stdout
    assert re.search(r"parameters +216\b.*FLOPs +229.4 k.*peak memory +39.8 kB", text, re.DOTALL)


def test_without_the_external_weights(tarn, tmp_path):
    cnn = save(small_cnn(), tmp_path / "m.onnx")
    whole = tarn.json("inspect", cnn)
    onnx.save(small_cnn(), cnn, save_as_external_data=True, location="w.bin", size_threshold=0)
    (tmp_path / "w.bin").unlink()
    assert tarn.json("inspect", cnn) == {**whole, "absent_weight_bytes": 4 * 216}
    assert "absent" in tarn("inspect", cnn).stdout
    tarn.fails("inspect", cnn, "--plan", saying=["w.bin"])


def test_an_estimate_allocates_no_activations(tarn, cnn):
    report = tarn.json("inspect", cnn, "--dim", "batch=1000000", timeout=20)
    assert report["activation_bytes"] == 4e6 * (3 + 2 * 8) * 16


def test_shapes_that_only_a_run_shows(tarn, tmp_path):
    nodes = [node("Relu", "x", "r"), node("NonZero", "r", "n"), node("Neg", "n", "y")]
    model = make_model(nodes, [port("x", [100000])], [port("y", None, np.int64)])
    report = tarn.json("inspect", save(model, tmp_path / "m.onnx"))
    assert (report["flops"], report["uncounted_nodes"]) == (100000, 2)
