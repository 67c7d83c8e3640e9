"""The server loads with TARN_STORAGE_COPY, so it does not depend on its files afterwards."""

import numpy as np
import onnx
import pytest
from servekit import Server, adder, data


@pytest.mark.parametrize("external", [False, True])
def test_files_may_be_rewritten_and_cut_while_they_are_served(tmp_path, external):
    # Large enough that a mapped model would leave it in the file.
    amounts = list(range(5000))
    folder = tmp_path / "models" / "add" / "1"
    folder.mkdir(parents=True)
    onnx.save(adder(amounts), folder / "model.onnx", save_as_external_data=external)
    files = list(folder.iterdir())
    assert len(files) == 1 + external
    with Server(tmp_path / "models", log=tmp_path / "log") as server:
        for size in (4 * len(amounts), 0):
            for file in files:
                file.write_bytes(bytes(size))
            assert data(server.infer("add", np.zeros(len(amounts)).tolist())) == amounts
