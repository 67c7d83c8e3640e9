"""Usage: forking_host.py KERNELS CASE_FOLDER...

Runs each model, then has workers forked by multiprocessing run it, then runs it again.
"""

import multiprocessing
import sys
from pathlib import Path

import numpy as np
import onnx

from tarn import InferenceSession, SessionOptions

OPTIONS = SessionOptions(intra_op_num_threads=2, kernels=sys.argv[1])
FOLDERS = [Path(folder) for folder in sys.argv[2:]]


def open_all():
    return [InferenceSession(str(folder / "model.onnx"), OPTIONS) for folder in FOLDERS]


def check(sessions, data_set):
    for folder, session in zip(FOLDERS, sessions, strict=True):
        x, y = (
            onnx.numpy_helper.to_array(
                onnx.load_tensor(folder / f"test_data_set_{data_set}" / name)
            )
            for name in ("input_0.pb", "output_0.pb")
        )
        np.testing.assert_allclose(session.run(None, {"x": x})[0], y, atol=1e-3)


def work(inherit):
    check(inherited if inherit else open_all(), 1)


inherited = open_all()
check(inherited, 0)
with multiprocessing.get_context("fork").Pool(2) as pool:
    pool.map_async(work, [True, False]).get(30)
check(inherited, 1)
