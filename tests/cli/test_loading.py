"""The forms that a valid model may take, and how the planner treats its values."""

import numpy as np
import onnx
import pytest
from modelkit import field, make_model, node, port, random, save
from numpy.testing import assert_allclose, assert_array_equal
from onnx import TensorProto, helper, numpy_helper

X = random(2, 3)


@pytest.mark.parametrize("dtype", [*"efdbhilBHIL?FD"])
@pytest.mark.parametrize("raw", [False, True])
def test_typed_and_raw_fields(tarn, dtype, raw):
    array = (np.arange(600) * 37 % 101 - (0 if dtype in "BHIL" else 50)).astype(dtype)
    onnx_type = helper.np_dtype_to_tensor_dtype(array.dtype)
    weight = helper.make_tensor("w", onnx_type, [600], array.tobytes() if raw else array, raw=raw)
    model = make_model([], [], [port("w", dtype=dtype)], {"w": weight})
    assert_array_equal(tarn.evaluate(model, {})["w"], array, strict=True)


@pytest.mark.parametrize("pieces", [1, 2])
def test_large_float_data(tarn, pieces):
    """Protobuf joins a repeated field that comes in several pieces."""
    w = random(9000)
    weight = TensorProto(name="w", data_type=TensorProto.FLOAT, dims=w.shape).SerializeToString()
    weight += b"".join(field(4, piece.tobytes()) for piece in np.split(w, pieces))
    model = make_model([], [], [port("w")])
    graph = model.graph.SerializeToString() + field(5, weight)
    model.ClearField("graph")
    (tarn.folder / "m.onnx").write_bytes(model.SerializeToString() + field(7, graph))
    assert_array_equal(tarn.outputs("m.onnx")["w"], w)


@pytest.mark.parametrize("versions", [(17, 11), (11, 17)])
def test_the_higher_of_two_imports_of_a_domain_holds(tarn, versions):
    model = make_model([node("HardSwish", "x", "y")], [port("x")], [port("y")], opset=versions[0])
    model.opset_import.add(domain="ai.onnx", version=versions[1])
    assert_allclose(tarn.evaluate(model, {"x": X})["y"], X * np.clip(X / 6 + 0.5, 0, 1), rtol=1e-6)
    model.graph.node[0].op_type = "Unheard"
    tarn.fails("run", save(model, tarn.folder / "m.onnx"), saying=["opset 17", "Unheard"])


@pytest.mark.parametrize("storage", [[], ["--map-files"]])
@pytest.mark.parametrize("offset", range(4))
def test_external_data_at_any_offset(tarn, offset, storage):
    w, x = random(40, 40, seed=1), random(40, 40)
    (tarn.folder / "weights").write_bytes(bytes(offset) + w.tobytes())
    weight = TensorProto(name="w", data_type=TensorProto.FLOAT, dims=w.shape)
    weight.data_location = TensorProto.EXTERNAL
    weight.external_data.add(key="location", value="./weights")
    weight.external_data.add(key="offset", value=str(offset))
    nodes = [node("MatMul", "x w", "m"), node("Flatten", "w", "f"), node("Mul", "m f", "y")]
    model = make_model(nodes, [port("x")], [port("y")], {"w": weight})
    assert_allclose(tarn.evaluate(model, {"x": x}, *storage)["y"], x @ w * w, rtol=1e-4, atol=1e-4)


def test_a_model_cache_that_links_model_and_data_to_blobs(tarn):
    model = make_model([node("Add", "x w", "y")], [port("x")], [port("y")], {"w": X})
    blobs, snapshot = tarn.folder / "blobs", tarn.folder / "snapshot"
    blobs.mkdir()
    snapshot.mkdir()
    onnx.save(model, blobs / "1", save_as_external_data=True, location="data", size_threshold=0)
    (blobs / "data").rename(blobs / "2")
    (snapshot / "model.onnx").symlink_to("../blobs/1")
    (snapshot / "data").symlink_to("../blobs/2")
    np.save(tarn.folder / "x.npy", X)
    assert_array_equal(tarn.outputs(snapshot / "model.onnx", "--input", "x.npy")["y"], 2 * X)


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]])
def test_sparse_initializers(tarn, indices):
    model = make_model([node("Add", "x w", "y")], [port("x")], [port("y")])
    values = numpy_helper.from_array(np.float32([7, 9]), "w")
    sparse = helper.make_sparse_tensor(values, numpy_helper.from_array(np.int64(indices)), [2, 3])
    model.graph.sparse_initializer.append(sparse)
    assert_array_equal(tarn.evaluate(model, {"x": X})["y"], X + np.float32([[0, 7, 0], [0, 0, 9]]))


def test_nodes_out_of_order_under_a_newer_ir_version(tarn):
    nodes = [node("Add", "a b", "y"), node("Neg", "b", "a"), node("Relu", "x", "b")]
    model = make_model(nodes, [port("x")], [port("y")])
    model.ir_version = 99
    assert_array_equal(tarn.evaluate(model, {"x": X})["y"], np.zeros_like(X))


def test_outputs_that_share_memory_with_inputs_weights_and_each_other(tarn):
    nodes = [
        node("Relu", "x", "r"),
        node("Identity", "r", "same"),
        node("Flatten", "r", "flat", axis=0),
        node("Flatten", "x", "flat_input", axis=0),
        node("Neg", "r", "negative"),
    ]
    r = np.maximum(X, 0)
    expected = {
        "r": r,
        "same": r,
        "flat": r.reshape(1, 6),
        "flat_input": X.reshape(1, 6),
        "negative": -r,
    }
    expected |= {"x": X, "w": 2 * X}
    model = make_model(nodes, [port("x")], [port(name) for name in expected], {"w": 2 * X})
    results = tarn.evaluate(model, {"x": X})
    for name, array in expected.items():
        assert_array_equal(results[name], array, strict=True)


def test_a_value_is_not_overwritten_while_a_view_of_it_lives(tarn):
    nodes = [
        node("Neg", "x", "n"),
        node("Flatten", "n", "view"),
        node("Relu", "n", "r"),
        node("Sub", "r view", "d"),
        node("Neg", "d", "y"),
    ]
    result = tarn.evaluate(make_model(nodes, [port("x")], [port("y")]), {"x": X})["y"]
    assert_array_equal(result, -(np.maximum(-X, 0) + X))


def test_a_shape_computed_from_data(tarn):
    nodes = [
        node("Abs", "s", "a"),
        node("Cast", "a", "dims", to=TensorProto.INT64),
        node("Reshape", "x dims", "y"),
    ]
    model = make_model(nodes, [port("x"), port("s")], [port("y")])
    result = tarn.evaluate(model, {"x": X, "s": np.float32([-3, 1, 2])})["y"]
    assert_array_equal(result, X.reshape(3, 1, 2), strict=True)


def test_a_wrong_declared_shape_only_warns(tarn):
    pool = node("MaxPool", "x", "y", kernel_shape=[2, 2], strides=[2, 2], pads=[1] * 4, ceil_mode=1)
    model = make_model([pool], [port("x", [1, 1, 5, 5])], [port("y", [1, 1, 4, 4])], opset=12)
    assert tarn.evaluate(model, {"x": random(1, 1, 5, 5)})["y"].shape == (1, 1, 3, 3)
    warning = tarn("run", "evaluated.onnx", "--input", "feed_0.npy").stderr
    assert warning.count("declared as [1,1,4,4] but is [1,1,3,3]") == 1


def test_a_long_chain_needs_no_deep_stack(tarn):
    count = 100_000
    nodes = [node("Neg", [f"v{i}"], [f"v{i + 1}"]) for i in reversed(range(count))]
    path = save(make_model(nodes, [port("v0")], [port(f"v{count}")]), tarn.folder / "chain.onnx")
    np.save(tarn.folder / "x.npy", X)
    assert_array_equal(tarn.outputs(path, "--input", "x.npy")[f"v{count}"], X)


def test_memory_limit(tarn):
    nodes = [node("Expand", "x shape", "wide"), node("ReduceMax", "wide", "y", keepdims=0)]
    model = make_model(nodes, [port("x")], [port("y")], {"shape": np.int64([100_000, 2, 3])})
    assert tarn.evaluate(model, {"x": X}, "--memory-limit", 4)["y"] == X.max()
    run = ("run", "evaluated.onnx", "--input", "feed_0.npy", "--memory-limit", 2)
    tarn.fails(*run, saying=["evaluated.onnx", "memory limit of 2097152 bytes"])
