import subprocess

import numpy as np
from modelkit import make_model, node, port, save


def run_example(tarn, model):
    program = tarn.binary.parent / "examples" / "run_model"
    return subprocess.run([program, model], capture_output=True, text=True, timeout=60)


def test_prints_the_output(tarn, tmp_path):
    weights = {"w": np.float32([1.5, -2])}
    model = make_model([node("Add", "x w", "y")], [port("x", ["n", 2])], [port("y")], weights)
    result = run_example(tarn, save(model, tmp_path / "m.onnx"))
    assert (result.returncode, result.stdout, result.stderr) == (0, "1.5\n-2\n", "")


def test_reports_an_error(tarn, tmp_path):
    result = run_example(tarn, tmp_path / "gone.onnx")
    assert result.returncode == 1 and "gone.onnx: No such file" in result.stderr


def test_pools_without_a_model(tarn):
    program = tarn.binary.parent / "examples" / "pool_channels"
    result = subprocess.run([program], capture_output=True, text=True, timeout=60)
    assert (result.returncode, result.stdout) == (0, "y: 2 8 6 4\ndx: 0 1 1 0 1 0 0 1\n")
