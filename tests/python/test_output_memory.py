"""What a caller frees is there for the next run."""

import os
import subprocess
import sys

import pytest
from modelkit import ROOT, Tarn, make_model, node, port, save

RUNS = 50
COUNT_FAULTS = f"""
import resource, sys
import numpy as np
import tarn

session = tarn.InferenceSession(sys.argv[1])
feeds = {{"x": np.ones(1_500_000, np.float32)}}
for runs in (5, {RUNS}):
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    for _ in range(runs):
        session.run(None, feeds)
print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)
"""


@pytest.mark.skipif(Tarn.is_sanitized(), reason="ASan keeps freed memory")
def test_a_large_output_takes_no_new_pages(tmp_path):
    save(make_model([node("Neg", "x", "y")], [port("x")], [port("y")]), tmp_path / "m.onnx")
    command = [sys.executable, "-c", COUNT_FAULTS, tmp_path / "m.onnx"]
    environment = {**os.environ, "PYTHONPATH": str(ROOT / "python")}
    assert int(subprocess.check_output(command, env=environment)) < RUNS
