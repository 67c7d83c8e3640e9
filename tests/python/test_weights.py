"""An open session depends on no file, and holds each weight once."""

import os
import subprocess
import sys

import numpy as np
import onnx
import pytest
from modelkit import ROOT, Tarn, field, make_model, node, port, random, save
from numpy.testing import assert_allclose, assert_array_equal
from onnx import TensorProto

import tarn

KERNELS = ["auto", "onednn", "native", "reference"]


def store(model, folder, external):
    (folder / "data").unlink(missing_ok=True)
    onnx.save(model, folder / "m.onnx", save_as_external_data=external, location="data")
    return folder / ("data" if external else "m.onnx")


def table_of(value):
    inputs, table = [port("at", [], np.int64)], np.full((4096, 64), value, np.float32)
    return make_model([node("Gather", "table at", "y")], inputs, [port("y")], {"table": table})


def open_model(folder, **options):
    return tarn.InferenceSession(folder / "m.onnx", tarn.SessionOptions(**options))


def rewrite_table(holder):
    ones, twos = (np.full(64, value, np.float32).tobytes() for value in (1, 2))
    holder.write_bytes(holder.read_bytes().replace(ones, twos))


@pytest.mark.parametrize("external", [False, True])
@pytest.mark.parametrize("change", [rewrite_table, lambda f: f.write_bytes(b"short"), os.remove])
def test_files_may_change_under_an_open_session(tmp_path, external, change):
    holder = store(table_of(1), tmp_path, external)
    session = open_model(tmp_path)
    change(holder)
    assert_array_equal(session.run(None, {"at": np.array(4000)})[0], np.ones(64))


@pytest.mark.parametrize("external", [False, True])
def test_mapping_is_there_on_request(tmp_path, external):
    holder = store(table_of(1), tmp_path, external)
    session = open_model(tmp_path, map_files=True)
    rewrite_table(holder)
    assert_array_equal(session.run(None, {"at": np.array(4000)})[0], np.full(64, 2))


def layers(seed):
    """Each way to pack a weight, with sizes that are free, and ragged against every block."""
    rng = np.random.default_rng(seed)
    c, f = rng.integers(65, 100, 2).tolist()
    nodes = [
        node("Conv", "x strided", "a", strides=[2, 2], pads=[1] * 4),
        node("BatchNormalization", "a scale scale scale scale", "b"),
        node("Conv", "b dense", "c", pads=[1] * 4),
        node("Conv", "c pointwise", "d"),
        node("ConvTranspose", "d up", "e"),
        node("Transpose", "e", "f", perm=[0, 2, 3, 1]),
        node("Transpose", "stored", "matrix"),
        node("MatMul", "f matrix", "g"),
        node("Flatten", "g", "h", axis=3),
        node("Gemm", "h rows", "y", transB=1),
    ]
    shapes = {"strided": (f, c, 3, 3), "dense": (f, f, 3, 3), "pointwise": (c, f, 1, 1)}
    shapes |= {"up": (c, f, 2, 2), "stored": (4101, f), "rows": (19, 4101)}
    weights = {name: random(*shape, seed=seed) / 20 for name, shape in shapes.items()}
    weights["scale"] = np.abs(random(f)) + 0.5
    return make_model(nodes, [port("x", [None, c, None, None])], [port("y")], weights), c


def check_close(got, expected):
    assert_allclose(got, expected, rtol=0, atol=1e-4 * np.abs(expected).max())


@pytest.mark.parametrize("kernels", KERNELS[:3])
@pytest.mark.parametrize("seed", range(2))
def test_new_shapes_are_packed_without_the_file(tmp_path, kernels, seed):
    model, channels = layers(seed)
    plain = tarn.SessionOptions(kernels="reference")
    reference = tarn.InferenceSession(model.SerializeToString(), plain)
    holder = store(model, tmp_path, external=seed % 2)
    session = open_model(tmp_path, kernels=kernels)
    holder.unlink()
    for size in (1, 14, 2, 5):
        feeds = {"x": random(1, channels, size, size)}
        check_close(session.run(None, feeds)[0], reference.run(None, feeds)[0])


@pytest.mark.parametrize("kernels", KERNELS)
def test_a_packed_weight_comes_back_exactly(tmp_path, kernels):
    w, x = random(301, 77), random(2, 301)
    nodes = [node("MatMul", "x w", "product"), node("Gather", "w at", "rows")]
    inputs = [port("x"), port("at", None, np.int64)]
    store(make_model(nodes, inputs, [port("product"), port("rows")], {"w": w}), tmp_path, False)
    session, feeds = open_model(tmp_path, kernels=kernels), {"x": x, "at": np.arange(301)}
    for _ in range(2):
        check_close(session.run(["product"], feeds)[0], x @ w)
        assert_array_equal(session.run(["rows"], feeds)[0], w)


@pytest.mark.parametrize("external", [False, True])
def test_an_initializer_is_overridden_without_the_file(tmp_path, external):
    w, v, x = random(90, 90), random(90, 90, seed=1), random(2, 90)
    nodes = [node("Neg", "w", "n"), node("MatMul", "x n", "p"), node("MatMul", "p v", "y")]
    model = make_model(nodes, [port("x", x.shape), port("w")], [port("y")], {"w": w, "v": v})
    store(model, tmp_path, external)
    session = open_model(tmp_path)
    for path in tmp_path.iterdir():
        path.unlink()
    for fed in ({}, {"w": v}, {}):
        check_close(session.run(None, {"x": x, **fed})[0], x @ -fed.get("w", w) @ v)


def external(name, offset, count):
    weight = TensorProto(name=name, data_type=TensorProto.FLOAT, dims=[count, 1, 1])
    weight.data_location = TensorProto.EXTERNAL
    weight.external_data.add(key="location", value="data")
    weight.external_data.add(key="offset", value=str(offset))
    return weight


def test_folding_leaves_a_tied_weight_alone(tmp_path):
    w, x = random(5000, 1, 1), random(1, 1, 3)
    (tmp_path / "data").write_bytes(w.tobytes())
    nodes = [
        node("Conv", "x first", "c"),
        node("BatchNormalization", "c two zero zero one", "doubled", epsilon=0.0),
        node("Conv", "x second", "plain"),
    ]
    weights = {name: external(name, 0, 5000) for name in ("first", "second")}
    weights |= {n: np.full(5000, i, np.float32) for i, n in enumerate(["zero", "one", "two"])}
    outputs = [port("doubled"), port("plain")]
    save(make_model(nodes, [port("x")], outputs, weights), tmp_path / "m.onnx")
    doubled, plain = open_model(tmp_path).run(None, {"x": x})
    check_close(plain[0], w[:, 0] * x[0])
    check_close(doubled, 2 * plain)


def test_external_tensors_that_overlap_many_times_are_refused(tmp_path):
    (tmp_path / "data").write_bytes(bytes(4100))
    weights = {f"w{i}": external(f"w{i}", 4 * i, 1000) for i in range(5)}
    save(make_model([], [], [port("w0")], weights), tmp_path / "m.onnx")
    with pytest.raises(tarn.Error, match="overlap, past the limit"):
        open_model(tmp_path)


MEASURE = """
import sys, numpy as np, tarn

def peak():
    return int(next(line for line in open("/proc/self/status") if "VmHWM" in line).split()[1])

options = tarn.SessionOptions(kernels=sys.argv[2], memory_limit=int(sys.argv[3]))
before = peak()
session = tarn.InferenceSession(sys.argv[1], options)
(y,) = session.run(None, {"x": np.ones(session.get_inputs()[0].shape, np.float32)})
print((peak() - before) * 1024, y.min(), y.max())
"""
SIDE = 6000


def large_model(kind):
    """144 MB of weights, which make ones of ones."""
    if kind == "layers":
        side, nodes, weights = SIDE // 4, [], {"one": np.ones(SIDE // 4, np.float32)}
        for i in range(16):
            weights[f"w{i}"] = np.full((side, side), 1 / side, np.float32)
            nodes += [
                node("Transpose", f"w{i}", f"t{i}"),
                node("Gemm", [f"n{i}" if i else "x", f"t{i}"], f"p{i}"),
                node("BatchNormalization", f"p{i} one one one one", f"n{i + 1}"),
            ]
        return make_model(nodes, [port("x", [1, side])], [port("n16")], weights)
    w = np.full((SIDE, SIDE), 1 / SIDE, np.float32)
    if kind == "float_data":
        tensor = TensorProto(name="w", data_type=TensorProto.FLOAT, dims=w.shape)
        tensor.MergeFromString(field(4, w.tobytes()))
        w = tensor
    layer = node("Gemm", "x w", "y", transB=int(kind == "transposed"))
    return make_model([layer], [port("x", [1, SIDE])], [port("y")], {"w": w})


@pytest.mark.skipif(Tarn.is_sanitized(), reason="ASan keeps freed memory")
@pytest.mark.parametrize("kind", ["matrix", "transposed", "external", "float_data", "layers"])
def test_peak_memory_stays_near_the_size_of_the_weights(tmp_path, kind):
    size = 4 * SIDE * SIDE
    holder = store(large_model(kind), tmp_path, kind == "external")
    for kernels in ("onednn", "native"):
        command = [sys.executable, "-c", MEASURE, tmp_path / "m.onnx", kernels, str(size * 5 // 4)]
        environment = {**os.environ, "PYTHONPATH": str(ROOT / "python")}
        peak, low, high = map(float, subprocess.check_output(command, env=environment).split())
        assert peak < 1.4 * size, kernels
        assert_allclose([low, high], 1, rtol=1e-3)
    holder.unlink()
