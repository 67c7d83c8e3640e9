"""What the compiled binding adds: DLPack, maps, metadata, signals, and no leaks."""

import gc
import signal
import sys
import threading
import time
import tracemalloc
import weakref

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from onnx import TensorProto, helper
from small_models import FLOATS, identity, idle_loop, sum_and_product, tensor_identity

import tarn
from tarn.onnxruntime import OrtValue

GRID = np.arange(24, dtype=np.float32).reshape(2, 3, 4)


class OnlyDlpack:
    def __init__(self, source):
        self.__dlpack__, self.__dlpack_device__ = source.__dlpack__, source.__dlpack_device__


def echo(model, value):
    return tarn.InferenceSession(model).run(None, {"x": value})[0]


@pytest.mark.parametrize("dtype", [*"efdbhilBHIL?FD"])
@pytest.mark.parametrize("part", [np.s_[:], np.s_[:, ::2], np.s_[1, 1, 1, ...], np.s_[:0]])
def test_dlpack_inputs(dtype, part):
    array = GRID.astype(dtype)[part]
    model = tensor_identity(helper.np_dtype_to_tensor_dtype(array.dtype))
    assert_array_equal(echo(model, OnlyDlpack(array)), array, strict=True)


def test_dlpack_shares_memory_both_ways_and_lets_go():
    array = GRID.astype(ml_dtypes.bfloat16)
    alive = weakref.ref(array)
    taken = OrtValue.from_dlpack(OnlyDlpack(OrtValue(array))).numpy()
    assert taken.dtype == array.dtype and np.shares_memory(taken, array)
    OrtValue(array).__dlpack__()  # Never taken.
    del array
    gc.collect()
    assert_array_equal(taken, GRID)
    assert alive() is not None
    del taken
    assert alive() is None
    assert np.shares_memory(np.from_dlpack(OrtValue(GRID)), GRID)


def map_of(key):
    return helper.make_map_type_proto(key, FLOATS)


@pytest.mark.parametrize(
    ("declared", "value", "text"),
    [
        (map_of(TensorProto.STRING), {"é": 1.5, "": -2.0}, "map(string,tensor(float))"),
        (map_of(TensorProto.INT64), {}, "map(int64,tensor(float))"),
        (
            helper.make_sequence_type_proto(map_of(TensorProto.INT64)),
            [{7: 0.25, -1: 1.0}, {-1: 3.0, 7: 4.0}],
            "seq(map(int64,tensor(float)))",
        ),
    ],
)
def test_maps(declared, value, text):
    assert tarn.InferenceSession(identity(declared)).get_inputs()[0].type == text
    assert echo(identity(declared), value) == value


@pytest.mark.parametrize(
    ("value", "message"), [({1.5: 1.0}, "integers"), (GRID, "a dict"), ({1: "x"}, "float")]
)
def test_a_wrong_map_is_named(value, message):
    with pytest.raises(tarn.Error, match=f'input "x": .*{message}'):
        echo(identity(map_of(TensorProto.INT64)), value)


@pytest.mark.parametrize("from_file", [False, True])
def test_metadata(tmp_path, from_file):
    model = sum_and_product()
    entries = {"character": "a\nb\0c☃" * 5000, "empty": ""}
    helper.set_model_props(model, entries)
    model.producer_name, model.producer_version, model.domain = "maker", "1.2", "org.example"
    model.model_version, model.doc_string, model.graph.doc_string = 2**40, "whole", "part"
    model.graph.node[0].doc_string = "dropped\0"
    (tmp_path / "m.onnx").write_bytes(model.SerializeToString())
    session = tarn.InferenceSession(tmp_path / "m.onnx" if from_file else model.SerializeToString())
    expected = tarn.ModelMetadata(
        entries, "maker", "1.2", "org.example", 2**40, "whole", "test", "part"
    )
    assert session.get_modelmeta() == expected


def test_ctrl_c_stops_a_long_run(request):
    # A shell's background job starts with the signal ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    session = tarn.InferenceSession(idle_loop())
    threading.Timer(0.1, signal.raise_signal, [signal.SIGINT]).start()
    start = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        session.run(None, {"steps": np.array(10**9)})
    assert time.monotonic() - start < 20
    assert session.run(None, {"steps": np.array(3)}) == [3]


def test_calls_leak_no_references_and_no_objects():
    session, x = tarn.InferenceSession(sum_and_product().SerializeToString()), GRID[0, :, :3].copy()
    texts = tarn.InferenceSession(tensor_identity(TensorProto.STRING))
    maps = tarn.InferenceSession(
        identity(helper.make_sequence_type_proto(map_of(TensorProto.STRING)))
    )

    def calls():
        for _ in range(300):
            session.run(["mul", "sum"], {"x": x})
            session.run(None, {"x": OnlyDlpack(x), "w": [1, 2, 3]})
            texts.run(None, {"x": np.array([["some", "words"]], object)})
            maps.run(None, {"x": [{"key": 1.5}]})
            for names, feed in ((["absent"], {"x": x}), (None, {"x": x, "w": None})):
                try:
                    session.run(names, feed)
                except tarn.Error:
                    continue
                pytest.fail("a wrong call ran")
        gc.collect()
        return tracemalloc.get_traced_memory()[0], sys.getrefcount(x)

    tracemalloc.start()
    (before, references), (after, references_after) = calls(), calls()
    tracemalloc.stop()
    assert references_after == references
    assert after - before < 4000
