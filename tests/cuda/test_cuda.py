"""The CUDA backend, with the module built for the host against shim/. No test here uses a GPU."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from modelkit import Tarn, make_model, node, port, random, save, save_case
from node_cases import CONFORMANCE
from onnx_cases import cases_folder

BUILD = Tarn.binary.parent
MODULE = BUILD / "libtarn_cuda.so"
STRICT = ("--device", "cuda", "--no-fallback")
X = random(2, 3, 8, 8)


@pytest.fixture(autouse=True)
def saved_input(tmp_path):
    np.save(tmp_path / "x.npy", X)


def model_of(*nodes, outputs="y", **weights):
    results = [port(name) for name in outputs.split()]
    return make_model(nodes, [port("x", ["batch", 3, 8, 8])], results, weights)


def network():
    """A residual block, two branches and a classifier."""
    same = {"pads": [1, 1, 1, 1]}
    statistics = {name: np.abs(random(6, seed=ord(name))) for name in "sbmv"}
    return model_of(
        node("Conv", "x w", "c", **same),
        node("Add", "c x", "sum"),
        node("Relu", "sum", "r"),
        node("MaxPool", "r", "p", kernel_shape=[3, 3], strides=[2, 2], **same),
        node("Conv", "r w", "q", strides=[2, 2], pads=[0, 0, 1, 1]),
        node("Concat", "p q", "both", axis=1),
        node("BatchNormalization", "both s b m v", "n"),
        node("Tanh", "n", "t"),
        node("GlobalAveragePool", "t", "g"),
        node("Flatten", "g", "f"),
        node("Gemm", "f dense", "scores", transB=1),
        node("Softmax", "scores", "y"),
        w=random(3, 3, 3, 3, seed=1) / 4,
        dense=random(5, 6, seed=2),
        **statistics,
    )


def mixed():
    """LRN has no CUDA kernel, and the Neg between two of them is not worth a round trip."""
    return model_of(
        node("Conv", "x w", "c"),
        node("LRN", "c", "a", "norm1", size=3),
        node("Neg", "a", "n"),
        node("LRN", "n", "b", "norm2", size=3),
        node("Add", "b c", "sum"),
        node("MaxPool", "sum", "y", kernel_shape=[2, 2]),
        outputs="y c",
        w=random(4, 3, 3, 3),
    )


def plan(tarn, model, *flags):
    path = save(model, tarn.folder / "planned.onnx")
    return tarn.json("inspect", path, "--plan", *flags)["plan"]


def check_against_cpu(tarn, model, *flags):
    """Returns the warnings."""
    expected = tarn.evaluate(model, {"x": X}, "--kernels", "reference")
    result = tarn("run", "evaluated.onnx", "--input", "x.npy", "--output-dir", "got", *flags)
    for name, y in expected.items():
        np.testing.assert_allclose(np.load(tarn.folder / "got" / f"{name}.npy"), y, 1e-5, 1e-5)
    return [line for line in result.stderr.splitlines() if "warning" in line]


def run_line(tarn, model):
    return "run", save(model, tarn.folder / "m.onnx"), "--input", "x.npy"


def test_conformance(tarn, monkeypatch):
    monkeypatch.setenv("SHIM_MAX_BLOCKS", "3")
    filters = [word for glob in CONFORMANCE for word in ("--filter", glob)]
    assert tarn.json("test", cases_folder() / "node", *filters, *STRICT)["passed"] > 100


def test_a_network_stays_on_the_gpu(tarn):
    assert check_against_cpu(tarn, network(), *STRICT) == []
    steps = plan(tarn, network(), *STRICT)
    assert {s["device"] for s in steps} == {"cuda"}
    assert [s["op"] for s in steps if s["kernel"] == "cuda:transfer"] == ["Upload", "Download"]


def test_warm_runs_allocate_nothing_upload_only_inputs_and_are_replayed(tarn, shim):
    counts = []
    for runs in (3, 6):
        tarn("bench", *run_line(tarn, network())[1:], "--runs", runs, *STRICT)
        counts.append(shim())
    few, many = counts
    assert many["allocations"] == few["allocations"] and many["leaks"] == 0
    assert many["launches"] == few["launches"] and many["replays"] == few["replays"] + 3
    # Two matrices, of which one is used twice, and four statistics.
    assert many["uploads"] - many["downloads"] == 6 and many["downloads"] > few["downloads"]


def test_a_spoilt_recording_costs_only_time(tarn, shim, monkeypatch):
    monkeypatch.setenv("SHIM_SPOIL_CAPTURES", "1")
    expected = tarn.evaluate(network(), {"x": X})["y"]
    tarn("test", save_case(tarn.folder / "case", network(), *[([X], [expected])] * 3), *STRICT)
    tarn("bench", *run_line(tarn, network())[1:], "--runs", 3, *STRICT)
    assert (shim()["replays"], shim()["leaks"]) == (0, 0)


def test_a_batch_times_one_matrix_is_one_product(tarn, shim):
    check_against_cpu(tarn, model_of(node("MatMul", "x w", "y"), w=random(8, 5)), *STRICT)
    assert (shim()["products"], shim()["matrices"]) == (1, 1)


def test_tf32_only_on_request(tarn, monkeypatch):
    for op, w in (("Conv", random(4, 3, 3, 3)), ("MatMul", random(8, 8))):
        model = model_of(node(op, "x w", "y"), w=w)
        monkeypatch.delenv("TARN_CUDA_TF32", raising=False)
        check_against_cpu(tarn, model, *STRICT)
        monkeypatch.setenv("TARN_CUDA_TF32", "1")
        with pytest.raises(AssertionError, match="Not equal to tolerance"):
            check_against_cpu(tarn, model, *STRICT)


def test_a_mixed_graph(tarn):
    (warning,) = check_against_cpu(tarn, mixed(), "--device", "cuda")
    assert '"norm1" (LRN) runs on the CPU: it has no CUDA kernel' in warning
    steps = [s for s in plan(tarn, mixed(), "--device", "cuda") if s["op"] != "Reorder"]
    assert [f"{s['op']} {s['device']}" for s in steps] == [
        *("Upload cuda", "Conv cuda", "Download cuda", "LRN cpu", "Neg cpu", "LRN cpu"),
        *("Upload cuda", "Add cuda", "MaxPool cuda", "Download cuda"),
    ]
    assert all(bool(s["reason"]) == (s["device"] == "cpu") for s in steps)


@pytest.mark.parametrize("device", ["cuda", "auto"])
def test_no_fallback(tarn, device):
    flags = ("--device", device, "--no-fallback")
    tarn.fails(*run_line(tarn, mixed()), *flags, saying=["norm1", "CPU", "no CUDA kernel"])


def test_subgraphs_run_on_the_gpu_under_control_flow_on_the_cpu(tarn):
    def branch(op):
        return make_model([node(op, "x", op)], [], [port(op)]).graph

    model = model_of(
        node("ReduceMax", "x", "top", keepdims=0),
        node("Greater", "top zero", "which"),
        node("If", "which", "y", "choice", then_branch=branch("Relu"), else_branch=branch("Neg")),
        zero=np.zeros((), np.float32),
    )
    (warning,) = check_against_cpu(tarn, model, "--device", "cuda")
    assert '"choice" (If) runs on the CPU' in warning
    devices = {s["op"]: s["device"] for s in plan(tarn, model, "--device", "cuda")}
    assert (devices["If"], devices["Relu"]) == ("cpu", "cuda")
    tarn.fails(*run_line(tarn, model), *STRICT, saying=["choice", "control flow"])


def check_no_gpu(tarn, cause):
    tarn.fails(*run_line(tarn, network()), "--device", "cuda", saying=["cannot use CUDA", cause])
    (warning,) = check_against_cpu(tarn, network(), "--device", "auto")
    assert "running on the CPU" in warning and cause in warning
    assert all(
        cause in s["reason"] for s in plan(tarn, mixed(), "--device", "auto") if s["op"] == "LRN"
    )


def test_no_module(tarn, monkeypatch):
    monkeypatch.setenv("TARN_CUDA_MODULE", "nowhere.so")
    check_no_gpu(tarn, "nowhere.so is missing")


def test_a_module_that_does_not_load(tarn, monkeypatch):
    monkeypatch.setenv("TARN_CUDA_MODULE", "./x.npy")
    check_no_gpu(tarn, "does not load")


def test_no_driver(tarn, monkeypatch):
    monkeypatch.setenv("SHIM_NO_DRIVER", "1")
    check_no_gpu(tarn, "driver is missing")


@pytest.mark.skipif(not MODULE.exists(), reason="built without the module")
def test_the_real_module_without_a_gpu(tarn, monkeypatch):
    monkeypatch.delenv("TARN_CUDA_MODULE")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    check_no_gpu(tarn, "cudaGetDeviceCount")


@pytest.mark.skipif(not MODULE.exists(), reason="built without the module")
def test_a_part_of_cudnn_is_missing(tarn, monkeypatch):
    found = re.search(r"libcudnn\S+ => (\S+)", subprocess.getoutput(f"ldd {MODULE}"))[1]
    shutil.copy(found, tarn.folder / Path(found).name)
    monkeypatch.delenv("TARN_CUDA_MODULE")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tarn.folder))
    check_no_gpu(tarn, "cuDNN is not wholly installed")


def test_no_library_is_looked_for_in_the_working_folder():
    for file in (Tarn.binary, *BUILD.glob("*.so")):
        for path in re.findall(
            r"R(?:UN)?PATH.*\[(.*)\]", subprocess.getoutput(f"readelf -d {file}")
        ):
            assert all(entry.startswith(("/", "$ORIGIN")) for entry in path.split(":")), file


def test_each_allocation_can_fail(tarn, shim, monkeypatch):
    line = run_line(tarn, network())
    tarn(*line, *STRICT)
    for which in range(1, shim()["allocations"] + 1):
        monkeypatch.setenv("SHIM_FAIL_ALLOCATION", str(which))
        tarn.fails(*line, "--device", "cuda", saying=["out of GPU memory"])
        assert shim()["leaks"] == 0
        (warning,) = check_against_cpu(tarn, network(), "--device", "auto")
        assert "moving to the CPU" in warning and shim()["leaks"] == 0
    tarn.fails(*line, "--device", "auto", "--no-fallback", saying=["out of GPU memory"])


def test_compare_against_the_device(tarn, tmp_path, shim):
    model = save(network(), tmp_path / "m.onnx")
    report = tarn.json("compare", model, "--input=x.npy", "--against=cuda")
    assert report["compared"] >= 10 and report["differing"] == 0
    assert shim()["allocations"] > 0 and shim()["leaks"] == 0


def test_a_later_shape_that_does_not_fit_moves_auto_to_the_cpu(tarn, monkeypatch):
    model = model_of(node("Relu", "x", "y"))
    batches = [random(batch, 3, 8, 8) for batch in (1, 100, 1)]
    case = save_case(tarn.folder / "case", model, *(([x], [x.clip(0)]) for x in batches))
    monkeypatch.setenv("SHIM_MEMORY", "10000")
    tarn("test", case, "--device", "auto")
    result = tarn("test", case, "--device", "cuda", status=1)
    assert "test_data_set_1" in result.stdout and "out of GPU memory" in result.stdout


@pytest.mark.parametrize("failure", ["SHIM_FAIL_CALL", "SHIM_LOSE_AT_CALL"])
def test_each_call_is_checked(tarn, shim, monkeypatch, failure):
    """Through planning, a run, its recording and a replay."""
    small = model_of(
        node("Conv", "x w b", "c"),
        node("MatMul", "c m", "y"),
        w=random(2, 3, 3, 3),
        b=random(2),
        m=random(6, 2),
    )
    line = "bench", *run_line(tarn, small)[1:], "--runs", 1, *STRICT
    tarn(*line)
    assert shim()["replays"]
    messages = set()
    for which in range(1, shim()["calls"] + 1):
        monkeypatch.setenv(failure, str(which))
        messages.add(tarn.fails(*line, saying=["failed on request"]))
        assert shim()["leaks"] == 0
    is_sticky = failure == "SHIM_LOSE_AT_CALL"
    assert all(("device is lost" in m) == is_sticky for m in messages if "cannot use CUDA" not in m)
    assert all(
        any(call in m for m in messages)
        for call in ("cudaGraphLaunch", "cudnnBackendExecute", "cublasLtMatmul")
    )
