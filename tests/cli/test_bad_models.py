"""A bad model or input gets status 1 and one line with the file, the node and the cause."""

import numpy as np
import pytest
from modelkit import identity, make_model, node, port, random, save, small_cnn
from onnx import TensorProto

SHAPE = [1, 3, 8, 8]


def refused(tarn, model, *words, x=None):
    """`model` is a message or a file's bytes."""
    path = tarn.folder / "models" / "net.onnx"
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(model if isinstance(model, bytes) else model.SerializeToString())
    np.save(tarn.folder / "x.npy", random(*SHAPE) if x is None else x)
    line = tarn.fails("run", "models/net.onnx", "--input", "x.npy", saying=words, timeout=20)
    assert line.startswith("tarn: models/net.onnx: ")
    return line


def from_x_to_y(*nodes, **options):
    return make_model(nodes, [port("x", SHAPE)], [port("y")], **options)


@pytest.mark.parametrize("command", ["run", "bench", "inspect"])
def test_no_model_file(tarn, tmp_path, command):
    (tmp_path / "folder.onnx").mkdir()
    tarn.fails(command, "gone.onnx", saying=["tarn: gone.onnx: ", "No such file"])
    tarn.fails(command, "folder.onnx", saying=["tarn: folder.onnx: ", "directory"])


def test_empty_file(tarn):
    refused(tarn, b"", "empty")


@pytest.mark.parametrize("kept", [0.05, 0.5, 0.999])
def test_cut_file(tarn, kept):
    data = small_cnn().SerializeToString()
    refused(tarn, data[: int(len(data) * kept)], "cut")


def test_git_lfs_pointer(tarn):
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 12345\n"
    refused(tarn, pointer.encode(), "Git LFS")


def with_external_weight(location):
    weight = TensorProto(name="w", data_type=TensorProto.FLOAT, dims=[8])
    weight.data_location = TensorProto.EXTERNAL
    weight.external_data.add(key="location", value=location)
    return from_x_to_y(node("Add", "x w", "y"), weights={"w": weight})


def test_missing_external_data(tarn):
    refused(tarn, with_external_weight("w.bin"), '"w"', "w.bin", "No such file")


def test_short_external_data(tarn, tmp_path):
    (tmp_path / "models").mkdir()
    (tmp_path / "models" / "w.bin").write_bytes(bytes(31))
    refused(tarn, with_external_weight("w.bin"), '"w"', "31")


@pytest.mark.parametrize("location", ["../w.bin", "{folder}/w.bin", "link.bin"])
def test_external_data_outside_the_folder(tarn, tmp_path, location):
    (tmp_path / "w.bin").write_bytes(bytes(32))
    (tmp_path / "models").mkdir()
    (tmp_path / "models" / "link.bin").symlink_to("../w.bin")
    location = location.format(folder=tmp_path)
    refused(tarn, with_external_weight(location), '"w"', ".bin", "outside")


def test_cycle(tarn):
    model = from_x_to_y(node("Add", "x y", "a", "loop1"), node("Relu", "a", "y", "loop2"))
    refused(tarn, model, 'node "loop', "cycle")


def test_undefined_value(tarn):
    refused(tarn, from_x_to_y(node("Add", "x ghost", "y", "add1")), 'node "add1" (Add)', "ghost")


@pytest.mark.parametrize(
    ("attributes", "words"),
    [
        ({"strides": [1, 0]}, "stride"),
        ({"pads": [1, 1, 1]}, "pads has 3 values"),
        ({"auto_pad": "SOMETIMES"}, "auto_pad"),
    ],
)
def test_bad_attribute(tarn, attributes, words):
    pool = node("MaxPool", "x", "y", "pool1", kernel_shape=[2, 2], **attributes)
    refused(tarn, from_x_to_y(pool), 'node "pool1" (MaxPool): ', words)


def test_bias_of_the_wrong_length(tarn):
    weights = {"w": random(4, 3, 1, 1), "b": random(5)}
    model = from_x_to_y(node("Conv", "x w b", "y", "conv1"), weights=weights)
    refused(tarn, model, 'node "conv1" (Conv', "bias")


def assert_too_large(line):
    assert any(words in line for words in ("overflow", "limit", "too large")), line


def test_window_size_that_overflows(tarn):
    pool = node("MaxPool", "x", "y", "pool1", kernel_shape=[2, 2], pads=[2**62] * 4)
    refused(tarn, from_x_to_y(pool), 'node "pool1" (MaxPool): ', "pad")


@pytest.mark.parametrize("dims", [[2**62, 2**62], [2**21, 2**21]])
def test_weight_with_too_many_elements(tarn, dims):
    weight = TensorProto(name="w", data_type=TensorProto.FLOAT, dims=dims)
    model = from_x_to_y(node("Add", "x w", "y"), weights={"w": weight})
    assert_too_large(refused(tarn, model, '"w"'))


def test_result_with_too_many_elements(tarn):
    weights = {"shape": np.int64([2**40, 3, 8, 8])}
    model = from_x_to_y(node("Expand", "x shape", "y", "grow"), weights=weights)
    assert_too_large(refused(tarn, model, 'node "grow" (Expand)'))


def test_all_unsupported_operators_at_once(tarn):
    nodes = [
        node("First", "x", "a"),
        node("Second", "a", "b"),
        node("Third", "b", "y", domain="com.example"),
    ]
    refused(tarn, from_x_to_y(*nodes, domains=["com.example"]), "First", "Second", "Third")


def test_wrong_input_name(tarn, tmp_path):
    save(identity(SHAPE), tmp_path / "net.onnx")
    np.save(tmp_path / "x.npy", random(*SHAPE))
    words = ["net.onnx", 'no input "image"', '"x" (float32 [1, 3, 8, 8])']
    tarn.fails("run", "net.onnx", "--input", "image=x.npy", saying=words)


def test_wrong_input_type(tarn):
    refused(tarn, identity(SHAPE), '"x"', "int64", "float32", x=np.zeros(SHAPE, np.int64))


@pytest.mark.parametrize("shape", [[3, 8, 8], [1, 3, 8, 9]])
def test_wrong_input_shape(tarn, shape):
    line = refused(tarn, identity(SHAPE), '"x"', x=random(*shape))
    line = line.replace(", ", "x").replace(",", "x")
    assert "1x3x8x8" in line and "x".join(map(str, shape)) in line
