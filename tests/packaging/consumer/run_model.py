"""Prints what examples/run_model.c does, from an installed package: run_model.py MODEL"""

import ctypes
import sys
from pathlib import Path

import numpy as np

# As after importing PyTorch, the system's C++ runtime is in the process before oneDNN is.
ctypes.CDLL("libstdc++.so.6", ctypes.RTLD_GLOBAL)

import tarn  # noqa: E402

assert Path(tarn.__file__).resolve().is_relative_to(Path.cwd())  # Not the checkout's.
assert tarn.Pool("max", [2])(np.float32([1, 3, 2])).tolist() == [3, 3]
session = tarn.InferenceSession(sys.argv[1])
for value in session.run(None, {"image": np.zeros((1, 1, 8, 8), np.float32)})[0].flat:
    print(f"{value:g}")
