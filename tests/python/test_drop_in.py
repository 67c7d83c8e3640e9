"""tarn.onnxruntime behaves as ONNX Runtime does. Most tests run on both."""

import os
import queue
import subprocess
import sys
import threading

import numpy as np
import onnxruntime
import pytest
from modelkit import ROOT, make_model, node, port
from numpy.testing import assert_array_equal
from onnx import helper
from small_models import idle_loop, sum_and_product

import tarn.onnxruntime

CPU = "CPUExecutionProvider"
X = np.float32([[10, 20, 30]])


def serialised(model):
    model.ir_version, model.opset_import[0].version = 10, 21
    helper.set_model_props(model, {"labels": "a,b"})
    return model.SerializeToString()


MODEL = serialised(sum_and_product())


@pytest.fixture(params=[tarn.onnxruntime, onnxruntime], ids=["tarn", "peer"])
def ort(request):
    return request.param


@pytest.fixture
def session(ort):
    return ort.InferenceSession(MODEL, providers=[CPU])


def errors(ort):
    return ort.capi.onnxruntime_pybind11_state


def test_options_that_only_tune_are_accepted(ort):
    options = ort.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_cpu_mem_arena = options.enable_mem_pattern = False
    options.log_severity_level = 4
    options.execution_mode = ort.ExecutionMode.ORT_PARALLEL
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.add_free_dimension_override_by_name("batch", 1)
    ort.disable_telemetry_events()
    providers = [(CPU, {"arena_extend_strategy": "kSameAsRequested"})]
    session = ort.InferenceSession(MODEL, sess_options=options, providers=providers)
    assert_array_equal(session.run(["sum"], {"x": X}, ort.RunOptions()), [[[11, 22, 33]]])
    assert session.get_inputs()[0].shape == [1, 3]
    kept = session.get_session_options()
    assert kept.get_session_config_entry("session.intra_op.allow_spinning") == "0"
    with pytest.raises(AttributeError):
        options.misspelt = 1


def test_providers(ort, tmp_path):
    (tmp_path / "m.onnx").write_bytes(MODEL)
    with pytest.warns(UserWarning, match="TensorrtExecutionProvider"):
        providers = ["TensorrtExecutionProvider", CPU]
        session = ort.InferenceSession(tmp_path / "m.onnx", None, providers, [{}, {}])
    session.set_providers([CPU])
    assert session.get_providers() == session._providers == [CPU]
    assert session.get_provider_options() == {CPU: {}}
    assert session._model_path == str(tmp_path / "m.onnx")
    assert session.get_modelmeta().custom_metadata_map == {"labels": "a,b"}
    assert CPU in ort.get_available_providers() and ort.get_device() == "CPU"


def test_exceptions(ort, session, tmp_path):
    with pytest.raises(errors(ort).NoSuchFile):
        ort.InferenceSession(tmp_path / "absent.onnx")
    for junk in (b"not a model", MODEL[:40]):
        with pytest.raises(errors(ort).InvalidProtobuf):
            ort.InferenceSession(junk)
    with pytest.raises(TypeError):
        ort.InferenceSession(7)
    with pytest.raises(ValueError, match="missing"):
        session.run(None, {})
    for feed in ({"x": X.astype(float)}, {"x": X.T}, {"x": X, "typo": X}):
        with pytest.raises(errors(ort).InvalidArgument):
            session.run(None, feed)


def test_io_binding(ort, session):
    x, total = X.copy(), np.zeros_like(X)
    binding = session.io_binding()
    binding.bind_input("x", "cpu", 0, np.float32, x.shape, x.ctypes.data)
    binding.bind_output("sum", "cpu", 0, np.float32, total.shape, total.ctypes.data)
    binding.bind_output("mul")
    for _ in range(2):
        x += 1
        session.run_with_iobinding(binding)
        assert_array_equal(total, x + np.float32([1, 2, 3]))
        assert_array_equal(binding.copy_outputs_to_cpu(), [total, x * [1, 2, 3]])
    assert binding.get_outputs()[0].data_ptr() == total.ctypes.data


def test_ort_values(ort, session):
    x = ort.OrtValue.ortvalue_from_numpy(X.copy())
    y = ort.OrtValue.ortvalue_from_shape_and_type([1, 3], np.float32)
    assert (x.shape(), x.data_type(), x.element_type()) == ([1, 3], "tensor(float)", 1)
    assert (x.is_tensor(), x.device_name(), x.tensor_size_in_bytes()) == (True, "cpu", 12)
    binding = session.io_binding()
    binding.bind_ortvalue_input("x", x)
    binding.bind_ortvalue_output("mul", y)
    x.update_inplace(-X)
    session.run_with_iobinding(binding)
    assert_array_equal(y.numpy(), [[-10, -40, -90]])
    assert_array_equal(session.run(["mul"], {"x": x})[0], y.numpy())
    assert_array_equal(session.run_with_ort_values(["mul"], {"x": x})[0].numpy(), y.numpy())


def test_run_async(ort):
    options, answers = ort.SessionOptions(), queue.Queue()
    options.intra_op_num_threads = 2
    session = ort.InferenceSession(MODEL, options, [CPU])
    session.run_async(["sum"], {"x": X}, lambda *answer: answers.put(answer), "tag")
    results, tag, error = answers.get(timeout=30)
    assert (results[0].tolist(), tag, error) == ([[11, 22, 33]], "tag", "")


def test_one_buffer_may_be_an_input_and_an_output():
    ort = tarn.onnxruntime
    nodes = [node("Transpose", "a", "new_a"), node("Identity", "a", "new_b")]
    model = make_model(nodes, [port("a")], [port("new_a"), port("new_b")])
    session = ort.InferenceSession(model.SerializeToString())
    before = np.arange(1600, dtype=np.float32).reshape(40, 40)
    a, b = (ort.OrtValue.ortvalue_from_numpy(before.copy()) for _ in range(2))
    binding = session.io_binding()
    binding.bind_ortvalue_input("a", a)
    binding.bind_ortvalue_output("new_a", a)
    binding.bind_ortvalue_output("new_b", b)
    session.run_with_iobinding(binding)
    assert_array_equal([a.numpy(), b.numpy()], [before.T, before])


def test_terminate_ends_a_run_from_another_thread():
    ort = tarn.onnxruntime
    session, options = ort.InferenceSession(idle_loop()), ort.RunOptions()
    threading.Timer(0.05, setattr, [options, "terminate", True]).start()
    with pytest.raises(errors(ort).Fail, match="cancelled"):
        session.run(None, {"steps": np.array(2**62)}, options)


@pytest.mark.parametrize("option", ["enable_profiling", "optimized_model_filepath"])
def test_an_option_that_would_write_a_file_raises(option):
    options = tarn.onnxruntime.SessionOptions()
    setattr(options, option, "x")
    with pytest.raises(errors(tarn.onnxruntime).NotImplemented, match=option):
        tarn.onnxruntime.InferenceSession(MODEL, options)


def test_set_seed(monkeypatch):
    monkeypatch.setattr(tarn.onnxruntime._options, "_seed", 0)
    nodes = [node("RandomUniform", [], name, shape=[8]) for name in "ab"]
    model = make_model(nodes, [], [port("a"), port("b")]).SerializeToString()

    def draw(seed):
        tarn.onnxruntime.set_seed(seed)
        return np.array(tarn.onnxruntime.InferenceSession(model).run(None, {}))

    assert_array_equal(draw(0), draw(0))
    assert len(np.unique([draw(0), draw(1)])) == 32


def test_install():
    code = """
import importlib.metadata, importlib.util, sys, tarn.onnxruntime
tarn.onnxruntime.install()
import onnxruntime, onnxruntime.capi._pybind_state as state
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument
from onnxruntime.capi.onnxruntime_inference_collection import InferenceSession
assert InferenceSession is onnxruntime.InferenceSession is tarn.onnxruntime.InferenceSession
assert issubclass(InvalidArgument, tarn.Error) and state.InvalidArgument is InvalidArgument
assert importlib.util.find_spec("onnxruntime")
sys.path[:] = [folder for folder in sys.path if "site-packages" not in folder]
assert importlib.metadata.version("onnxruntime") == onnxruntime.__version__
assert "onnxruntime_pybind11" not in open("/proc/self/maps").read()
"""
    environment = os.environ | {"PYTHONPATH": str(ROOT / "python")}
    result = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True)
    assert result.returncode == 0, result.stderr.decode()
