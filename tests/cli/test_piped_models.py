import os
import threading

import numpy as np
import onnx
import pytest
from modelkit import random, small_cnn

MODEL = small_cnn().SerializeToString()


@pytest.mark.parametrize("path", ["-", "/dev/stdin"])
@pytest.mark.parametrize(
    "command", ["run --input=x.npy --check-finite", "bench --runs=1", "inspect --plan", "compare"]
)
def test_every_command_reads_a_pipe(tarn, tmp_path, command, path):
    np.save(tmp_path / "x.npy", random(1, 3, 16, 16))
    assert tarn(*command.split(), path, input=MODEL).stdout


def test_a_named_pipe(tarn, tmp_path):
    os.mkfifo(pipe := tmp_path / "m.onnx")
    threading.Thread(target=pipe.write_bytes, args=[MODEL], daemon=True).start()
    assert tarn.json("inspect", pipe)["parameters"] == 8 * 3 * 3 * 3


@pytest.mark.parametrize(("data", "words"), [(b"", "empty"), (MODEL[:100], "ONNX")])
def test_a_pipe_that_ends_early(tarn, data, words):
    tarn.fails("run", "-", input=data, saying=[words])


def test_external_weights_need_their_folder(tarn, tmp_path):
    (tmp_path / "net").mkdir()
    onnx.save(
        small_cnn(), path := tmp_path / "net/m.onnx", save_as_external_data=True, size_threshold=0
    )
    tarn.fails("bench", "-", input=path.read_bytes(), saying=["external"])
    assert tarn.json("bench", "-", "--runs=1", "--external-data=net", input=path.read_bytes())
