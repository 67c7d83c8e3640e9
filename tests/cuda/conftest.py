import json
import os

import pytest
from modelkit import Tarn

SHIM = Tarn.binary.parent / "tests" / "cuda" / "libcuda_shim.so"


@pytest.fixture(autouse=True)
def shim(monkeypatch, tmp_path):
    """Returns what reads the shim's counts for the last process that ended."""
    monkeypatch.setenv("TARN_CUDA_MODULE", os.fspath(SHIM))
    monkeypatch.setenv("SHIM_REPORT", os.fspath(tmp_path / "shim.json"))
    return lambda: json.loads((tmp_path / "shim.json").read_text())
