import os

import pytest

# Before NumPy loads: its BLAS threads spin, which on a busy machine costs more than the tests do.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

pytest.register_assert_rewrite("modelkit", "nodekit", "layerkit")

from modelkit import Tarn  # noqa: E402


@pytest.fixture
def tarn(tmp_path):
    """The program under test, run in the test's own folder."""
    if not Tarn.binary.is_file():
        pytest.fail(f"{Tarn.binary} is missing: build it, or set TARN_BINARY", pytrace=False)
    return Tarn(tmp_path)
