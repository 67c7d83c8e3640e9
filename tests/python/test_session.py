"""Loading, describing, running and pickling a session."""

import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from small_models import idle_loop, sum_and_product

import tarn

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

ROOT = Path(__file__).resolve().parents[2]
DIGITS = ROOT / "models" / "digits.onnx"
MODEL = sum_and_product().SerializeToString()
X = np.float32([[10, 20, 30]])


@pytest.fixture
def session():
    return tarn.InferenceSession(MODEL)


@pytest.mark.parametrize("kernels", ["auto", "onednn", "native", "reference"])
def test_the_bundled_model_agrees_with_onnx_runtime(kernels):
    feeds = {"image": np.random.default_rng(0).random((5, 1, 8, 8), np.float32)}
    options = tarn.SessionOptions(kernels=kernels, intra_op_num_threads=2)
    ours = tarn.InferenceSession(DIGITS, options, providers=["CPUExecutionProvider"])
    theirs = onnxruntime.InferenceSession(DIGITS)
    assert_allclose(ours.run(None, feeds)[0], theirs.run(None, feeds)[0], atol=1e-4, strict=True)
    for describe in ("get_inputs", "get_outputs"):
        for a, b in zip(getattr(ours, describe)(), getattr(theirs, describe)(), strict=True):
            assert (a.name, a.type, a.shape) == (b.name, b.type, b.shape)


def test_the_bundled_picture_is_a_three():
    pixels = np.asarray(Image.open(ROOT / "models" / "digit.png"), np.float32)[::16, ::16] / 255
    (scores,) = tarn.InferenceSession(DIGITS).run(None, {"image": pixels[None, None]})
    assert scores.argmax() == 3


def test_ports(session):
    assert session.get_inputs() == [tarn.NodeArg("x", "tensor(float)", ["batch", 3])]
    assert session.get_overridable_initializers() == [tarn.NodeArg("w", "tensor(float)", [3])]
    assert [port.shape for port in session.get_outputs()] == [["batch", 3], [None, 3]]


def test_outputs_come_in_the_order_asked_for(session):
    assert_array_equal(session.run(None, {"x": X}), [[[11, 22, 33]], [[10, 40, 90]]])
    assert_array_equal(session.run(["mul", "sum"], {"x": X}), [[[10, 40, 90]], [[11, 22, 33]]])


def test_an_initializer_can_be_overridden(session):
    assert_array_equal(session.run(["sum"], {"x": X, "w": [1, 1, 1]})[0], X + 1)


def test_a_buffer_may_change_after_loading():
    buffer = bytearray(MODEL)
    session = tarn.InferenceSession(buffer)
    buffer[:] = bytes(len(buffer))
    assert_array_equal(session.run(["sum"], {"x": X})[0], [[11, 22, 33]])


def test_external_data_for_bytes(tmp_path):
    path = tmp_path / "model.onnx"
    onnx.save(sum_and_product(), path, save_as_external_data=True, size_threshold=0)
    options = tarn.SessionOptions(external_data_dir=tmp_path)
    session = tarn.InferenceSession(path.read_bytes(), options)
    assert_array_equal(session.run(["sum"], {"x": X})[0], [[11, 22, 33]])


def test_pickles_of_bytes_and_of_a_relative_path(session, tmp_path, monkeypatch):
    (tmp_path / "model.onnx").write_bytes(MODEL)
    monkeypatch.chdir(tmp_path)
    pickles = [pickle.dumps(session), pickle.dumps(tarn.InferenceSession("model.onnx"))]
    monkeypatch.chdir(ROOT)
    for data in pickles:
        assert_array_equal(pickle.loads(data).run(["sum"], {"x": X})[0], [[11, 22, 33]])


def test_many_threads_run_one_session(session):
    inputs = [np.full((1 + i % 7, 3), i, np.float32) for i in range(200)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda x: session.run(["mul"], {"x": x})[0], inputs))
    for x, result in zip(inputs, results, strict=True):
        assert_array_equal(result, x * [1, 2, 3])


def test_python_goes_on_during_a_run():
    session = tarn.InferenceSession(idle_loop())

    def turns_while_running(steps):
        run, turns = pool.submit(session.run, None, {"steps": np.array(steps)}), 0
        while wait([run], timeout=0.001).not_done:
            turns += 1
        assert run.result() == [steps]
        return turns

    # With the GIL held, this thread would get a few turns however long the run took.
    with ThreadPoolExecutor(1) as pool:
        assert any(turns_while_running(4**power) > 50 for power in range(6, 13))


@pytest.mark.parametrize(
    ("outputs", "feeds", "message"),
    [
        (None, {"x": X, "typo": X}, "typo"),
        (None, {}, '"x"'),
        (None, {"x": X.astype(np.float64)}, "float32"),
        (None, {"x\0y": X}, "NUL"),
        (["absent"], {"x": X}, "absent"),
    ],
)
def test_a_wrong_call_raises_and_leaves_the_session_usable(session, outputs, feeds, message):
    with pytest.raises(tarn.Error, match=message) as raised:
        session.run(outputs, feeds)
    assert raised.value.code == "invalid_argument"
    assert len(session.run(None, {"x": X})) == 2


def test_load_errors_carry_their_code_through_a_pickle(tmp_path):
    with pytest.raises(tarn.Error, match=r"absent\.onnx") as raised:
        tarn.InferenceSession(tmp_path / "absent.onnx")
    copy = pickle.loads(pickle.dumps(raised.value))
    assert (copy.code, str(copy)) == ("io_error", str(raised.value))
    with pytest.raises(tarn.Error) as raised:
        tarn.InferenceSession(MODEL[:40])
    assert raised.value.code == "invalid_model"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"providers": ["TensorrtExecutionProvider"]}, "unknown provider"),
        ({"sess_options": tarn.SessionOptions(kernels="fast")}, "unknown kernels"),
        ({"sess_options": tarn.SessionOptions(intra_op_num_threads=2**32)}, "threads"),
    ],
)
def test_wrong_options(arguments, message):
    with pytest.raises(tarn.Error, match=message):
        tarn.InferenceSession(MODEL, **arguments)


def run_python(code, **environment):
    env = os.environ | {"PYTHONPATH": str(ROOT / "python")} | environment
    return subprocess.run([sys.executable, "-c", code], env=env, capture_output=True, text=True)


@pytest.mark.parametrize("imports", ["numpy, onnxruntime, tarn", "tarn, numpy, onnxruntime"])
def test_any_import_order_works(imports):
    """The others bring the system's libstdc++, which may be older than the one oneDNN needs."""
    result = run_python(
        f"import {imports}\n"
        f"session = tarn.InferenceSession({str(DIGITS)!r})\n"
        "result = session.run(None, {'image': numpy.ones((1, 1, 8, 8), 'f')})\n"
        "print(result[0].shape)"
    )
    assert (result.returncode, result.stdout) == (0, "(1, 10)\n"), result.stderr


def test_a_missing_library_is_an_import_error(tmp_path):
    result = run_python("import tarn", TARN_LIBRARY=str(tmp_path / "absent.so"))
    assert "ImportError: cannot load libtarn" in result.stderr
    assert "absent.so" in result.stderr


def test_inner_tensors_become_outputs():
    names = ["/3/Conv_output_0", "/5/Relu_output_0"]
    session = tarn.InferenceSession(DIGITS, tarn.SessionOptions(extra_outputs=names))
    feeds = {"image": np.random.default_rng(0).random((2, 1, 8, 8), np.float32)}
    for copy in (session, pickle.loads(pickle.dumps(session))):
        assert [port.name for port in copy.get_outputs()] == ["probabilities", *names]
        before, after = copy.run(names, feeds)
        assert before.min() < 0
        assert_array_equal(after, before.clip(0))
    with pytest.raises(tarn.Error, match='nearest names are "/3/Conv_output_0"'):
        tarn.InferenceSession(DIGITS, tarn.SessionOptions(extra_outputs=["/3/conv_output"]))
    with pytest.raises(tarn.Error, match="extra_outputs"):
        tarn.InferenceSession(DIGITS, tarn.SessionOptions(extra_outputs=names[0]))
