"""Maps on the command line, and the operators that read and make them."""

import json

import numpy as np
import onnxruntime
import pytest
from modelkit import element_type, make_model, node, port, save
from onnx import helper

ML = "ai.onnx.ml"


def map_port(name, key, value, rows=False):
    values = helper.make_tensor_type_proto(element_type(value), [])
    kind = helper.make_map_type_proto(element_type(key), values)
    return helper.make_value_info(name, helper.make_sequence_type_proto(kind) if rows else kind)


def one_node(op, given, result, **attributes):
    nodes = [node(op, "x", "y", domain=ML, **attributes)]
    model = make_model(nodes, [given], [result], domains=[ML])
    model.ir_version = 10
    return model


@pytest.fixture
def zipped(tmp_path):
    np.save(tmp_path / "x.npy", np.float32([[0.25, 0.75], [1, 0]]))
    ports = port("x", ["n", 2]), map_port("y", str, np.float32, rows=True)
    return save(
        one_node("ZipMap", *ports, classlabels_strings=["cat", "d\x1bg"]), tmp_path / "m.onnx"
    )


def test_maps_are_printed_ranked_and_saved(tarn, zipped):
    text = tarn("run", zipped, "--input", "x.npy", "--top", 1).stdout
    assert "y: sequence of 2 maps of 2 string to float32  min 0  max 1" in text
    assert '  {"cat": 0.25, "d\\x1bg": 0.75}\n  {"cat": 1, "d\\x1bg": 0}\n' in text
    assert '1.  class "d\\x1bg"  0.75' in text and '1.  class "cat"  1' in text
    saved = tarn.outputs(zipped, "--input", "x.npy")
    assert saved["y"].tolist() == [[0.25, 0.75], [1, 0]]
    assert saved["y.keys"].tolist() == ["cat", "d\x1bg"]


def test_maps_are_described_and_timed(tarn, zipped):
    assert "y  sequence of maps of string to float32\n" in tarn("inspect", zipped).stdout
    report = tarn.json("inspect", zipped, "--plan")
    declared = {"kind": "map_sequence", "key_type": "string", "type": "float32", "shape": None}
    assert report["outputs"] == [{"name": "y", **declared}]
    assert [step["op"] for step in report["plan"]] == ["ZipMap"]
    assert tarn.json("bench", zipped, "--runs", 3)["runs"] == 3


NUMBERED = {3: 1.5, 0: -2.75, 9: 7.0}
SPELT = {3: "15", 0: "-2", 9: "7"}
SPARSE = {"map_form": "SPARSE", "max_map": 5}


def run_on_map(tarn, op, entries, value, result, attributes):
    given = map_port("x", str if "string_vocabulary" in attributes else np.int64, value)
    model = one_node(op, given, port("y", None, result), **attributes)
    (tarn.folder / "x.json").write_text(json.dumps(entries))
    return tarn.outputs(save(model, tarn.folder / "m.onnx"), "--input", "x.json")["y"].tolist()


@pytest.mark.parametrize(
    ("op", "entries", "result", "attributes"),
    [
        (
            "DictVectorizer",
            {"b": 2.5, "é": -1.0, "?": 9.0},
            np.float32,
            {"string_vocabulary": [*"éabé"]},
        ),
        ("DictVectorizer", NUMBERED, np.float32, {"int64_vocabulary": [9, 1, 3]}),
        *(
            ("CastMap", NUMBERED, result, {"cast_to": to, **form})
            for to, result in [("TO_FLOAT", np.float32), ("TO_INT64", np.int64), ("TO_STRING", str)]
            for form in [{}, SPARSE]
        ),
    ],
)
def test_maps_of_floats_match_onnxruntime(tarn, op, entries, result, attributes):
    actual = run_on_map(tarn, op, entries, np.float32, result, attributes)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(tarn.folder / "m.onnx", options)
    assert actual == session.run(None, {"x": entries})[0].tolist()


@pytest.mark.parametrize(
    ("op", "entries", "value", "result", "attributes", "expected"),
    [
        (
            "DictVectorizer",
            {"a": 2**60 + 1},
            np.int64,
            np.int64,
            {"string_vocabulary": ["b", "a"]},
            [0, 2**60 + 1],
        ),
        ("DictVectorizer", {1: 0.1}, np.float64, np.float64, {"int64_vocabulary": [1]}, [0.1]),
        ("DictVectorizer", SPELT, str, str, {"int64_vocabulary": [9, 1, 3]}, ["7", "", "15"]),
        ("CastMap", SPELT, str, np.float32, {}, [-2, 15, 7]),
        ("CastMap", SPELT, str, np.int64, SPARSE | {"cast_to": "TO_INT64"}, [-2, 0, 0, 15, 0]),
        ("CastMap", SPELT, str, str, {"cast_to": "TO_STRING"}, ["-2", "15", "7"]),
    ],
)
def test_other_maps(tarn, op, entries, value, result, attributes, expected):
    """ONNX Runtime's Python binding cannot be given these."""
    assert run_on_map(tarn, op, entries, value, result, attributes) == [expected]


def vectorizer(tmp_path, rows):
    given = map_port("x", np.int64, np.int64, rows)
    model = one_node("DictVectorizer", given, port("y", None, np.int64), int64_vocabulary=[2, 1])
    return save(model, tmp_path / "m.onnx")


def test_several_maps_give_a_row_each(tarn, tmp_path):
    (tmp_path / "x.json").write_text('[{"1": 5, "2": 6}, {"2": 8, "1": 7}]')
    arguments = vectorizer(tmp_path, True), "--input", "x.json"
    assert tarn.outputs(*arguments)["y"].tolist() == [[6, 5], [8, 7]]
    assert tarn.json("bench", *arguments, "--runs", 1)["inputs"][0]["shape"] == [2, 2]


@pytest.mark.parametrize(
    ("rows", "text", "saying"),
    [
        (False, "{", "needs JSON"),
        (False, "[]", "needs a JSON object"),
        (False, '{"1": 1, "1": 2}', "duplicate"),
        (False, '{"one": 1}', 'key "one": it is not an integer'),
        (False, '{"1": 0.5}', "not int64"),
        (True, "[1]", "item 0 is not an object"),
        (True, '[{"1": 1}, {"2": 1}]', "same keys"),
    ],
)
def test_bad_map_files(tarn, tmp_path, rows, text, saying):
    (tmp_path / "x.json").write_text(text)
    tarn.fails("run", vectorizer(tmp_path, rows), "--input", "x.json", saying=["x.json", saying])
