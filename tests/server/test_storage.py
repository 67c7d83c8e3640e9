"""The server depends on its files only if it is asked to map them, and never names them."""

import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from servekit import Server, adder, data, publish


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


@pytest.mark.parametrize("flags", [[], ["--map-files"]])
def test_files_are_mapped_on_request(tmp_path, flags):
    amounts = list(range(5000))
    path = publish(tmp_path / "models", "add", 1, adder(amounts))
    with Server(tmp_path / "models", *flags, log=tmp_path / "log") as server:
        assert data(server.infer("add", np.zeros(len(amounts)).tolist())) == amounts
        assert (str(path) in Path(f"/proc/{server.process.pid}/maps").read_text()) == bool(flags)


def with_external_data(location):
    model = adder([1, 2])
    weight = model.graph.initializer[0]
    onnx.external_data_helper.set_external_data(weight, location)
    weight.ClearField("raw_data")
    return model


def everything_said(server, names):
    replies = [server.call("/v2/repository/index", {}), server.call("/v2/health/ready")]
    for name in names:
        replies += [
            server.call(f"/v2/repository/models/{name}/load", {}),
            server.call(f"/v2/models/{name}"),
            server.call(f"/v2/models/{name}/ready"),
            server.infer(name, [1, 2, 3]),
        ]
    return str([*replies, server.call("/metrics")])


def test_paths_go_to_the_log_and_not_to_clients(tmp_path):
    root = tmp_path / "secret"
    publish(root, "mismatched", 1, adder([1, 2]))
    publish(root, "junk", 1, adder(0)).write_bytes(b"junk")
    publish(root, "absent", 1, adder(0)).unlink()
    publish(root, "relative", 1, with_external_data("secret.bin"))
    publish(root, "absolute", 1, with_external_data(str(root / "weights.bin")))
    names = [folder.name for folder in root.iterdir()]
    with Server(root, "--allow-load", log=tmp_path / "log") as server:
        said = everything_said(server, names)
        shutil.rmtree(root)
        said += everything_said(server, names)
    assert "secret" not in said and str(tmp_path) not in said and ".bin" not in said
    for reason in (
        "not an ONNX file",
        "external data cannot be used",
        "(Add)",
        "read the repository",
    ):
        assert reason in said
    log = server.log.read_text()
    for name in "junk", "absent", "relative", "absolute":
        assert str(root / name / "1" / "model.onnx") in log
    assert "secret.bin" in log and f"{root}: cannot read the repository" in log


@pytest.mark.parametrize("device", [["cuda"], ["auto", "--no-fallback"]])
def test_the_cuda_module_is_not_named_to_clients(tmp_path, device):
    publish(tmp_path / "models", "add", 1, adder(0))
    env = {"TARN_CUDA_MODULE": str(tmp_path / "secret.so")}
    flags = ["--allow-load", "--device", *device]
    with Server(tmp_path / "models", *flags, log=tmp_path / "log", env=env) as server:
        assert server.infer("add", [1])[0] != 200
        assert "secret" not in everything_said(server, ["add"])
    assert "secret.so" in server.log.read_text()
