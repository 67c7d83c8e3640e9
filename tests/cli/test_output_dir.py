import os
import resource

import numpy as np
import pytest
from modelkit import (
    identity,
    make_model,
    node,
    passthrough,
    port,
    save,
    save_case,
    sequence_port,
    to_proto,
)
from onnx import TensorProto, helper


def numbered_outputs(names):
    """A model without inputs whose output number i holds i."""
    weights = {f"w{i}": np.float32([i]) for i in range(len(names))}
    nodes = [node("Identity", [w], [name]) for w, name in zip(weights, names, strict=True)]
    return make_model(nodes, [], [port(name) for name in names], weights)


def test_names_are_made_safe_and_unique(tarn, tmp_path):
    names = ["../x", "a/b", "a:b", "a_b", "/abs", "-rf", "sortie.é", "n" * 300, "n" * 301, "a\nb"]
    stems = ["_._x", "a_b_2", "a_b_3", "a_b", "_abs", "_rf", "sortie.é"]
    stems += ["n" * 200, "n" * 200 + "_2", "a_b_4"]
    saved = tarn.evaluate(numbered_outputs(names), {})
    assert saved == {stem: [i] for i, stem in enumerate(stems)}
    assert sorted(os.listdir(tmp_path)) == ["evaluated.onnx", "outputs"]


def test_folders_are_made_and_a_renaming_is_noted(tarn, tmp_path):
    save(numbered_outputs(["a/b"]), tmp_path / "m.onnx")
    result = tarn("run", "m.onnx", "--output-dir", "new/deep/")
    assert os.listdir(tmp_path / "new" / "deep") == ["a_b.npy"]
    assert result.stderr == 'tarn: note: output "a/b" is saved as a_b.npy\n'


def test_a_link_in_the_folder_is_replaced_and_not_followed(tarn, tmp_path):
    save(numbered_outputs(["y"]), tmp_path / "m.onnx")
    (tmp_path / "precious").write_text("kept")
    (tmp_path / "y.npy").symlink_to("precious")
    tarn("run", "m.onnx", "--output-dir", ".")
    assert (tmp_path / "precious").read_text() == "kept"
    assert np.load(tmp_path / "y.npy") == [0]


def test_sequence_items_get_a_file_each(tarn, tmp_path):
    save(to_proto([np.float32([1]), np.float32([2])]), tmp_path / "x.pb")
    model = save(passthrough(sequence_port), tmp_path / "m.onnx")
    assert tarn.outputs(model, "--input", "x.pb") == {"y.0": [1], "y.1": [2]}
    np.save(tmp_path / "x.npy", np.float32([1]))
    tarn.fails("run", model, "--input", "x.npy", saying=["x.npy", "sequence"])


@pytest.mark.parametrize(
    ("onnx_type", "expected"),
    [
        (TensorProto.BFLOAT16, np.float32([1.5, -256, 3])),
        (TensorProto.FLOAT8E4M3FN, np.float32([1.5, -448, 0])),
        (TensorProto.INT4, np.int8([-8, 7, -1])),
        (TensorProto.UINT4, np.uint8([15, 0, 3])),
    ],
)
def test_types_that_numpy_lacks_are_widened(tarn, tmp_path, onnx_type, expected):
    save(helper.make_tensor("x", onnx_type, [3], expected.tolist()), tmp_path / "x.pb")
    save(identity(dtype=onnx_type), tmp_path / "m.onnx")
    result = tarn("run", "m.onnx", "--input", "x.pb", "--output-dir", ".")
    np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), expected, strict=True)
    assert f"saved as {expected.dtype}" in result.stderr


def room_for(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


@pytest.mark.parametrize("count", [300, 100_000])
def test_no_room_keeps_the_old_file_and_leaves_no_other(tarn, tmp_path, count):
    save(identity(), tmp_path / "m.onnx")
    np.save(tmp_path / "x.npy", np.ones(count, np.float32))
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "y.npy").write_text("old")
    tarn.fails(
        *["run", "m.onnx", "--input", "x.npy", "--output-dir", "out"],
        saying=["out/y.npy: cannot write", "too large"],
        preexec_fn=room_for(1024),
    )
    assert {p.name: p.read_text() for p in (tmp_path / "out").iterdir()} == {"y.npy": "old"}


def test_a_file_in_place_of_the_folder(tarn, tmp_path):
    save(numbered_outputs(["y"]), tmp_path / "m.onnx")
    tarn.fails("run", "m.onnx", "--output-dir", "m.onnx", saying=["m.onnx", "Not a directory"])


@pytest.mark.parametrize(
    "line", ["bench case/model.onnx --runs 1 --trace", "test case --junit"], ids=["trace", "junit"]
)
def test_no_room_for_a_report(tarn, tmp_path, line):
    x = np.float32([1])
    model = make_model([node("Neg", "x", "y")], [port("x", [1])], [port("y")])
    save_case(tmp_path / "case", model, ([x], [-x]))
    full = tarn(*line.split(), "/dev/full", status=1)
    assert "/dev/full: cannot write: No space left" in full.stderr

    (tmp_path / "report").write_text("old")
    cut = tarn(*line.split(), "report", status=1, preexec_fn=room_for(16))
    assert "report: cannot write" in cut.stderr
    assert (tmp_path / "report").read_text() == "old"
    assert sorted(os.listdir(tmp_path)) == ["case", "report"]
