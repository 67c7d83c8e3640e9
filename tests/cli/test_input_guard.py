"""No command overwrites a file that it reads."""

import os

import numpy as np
import onnx
import pytest
from modelkit import make_model, node, port, random, save_case

X = random(1, 300)
READ_BY_RUN = ["model.onnx", "weights.bin", "x.npy", "labels.txt"]
READ_BY_TEST = ["model.onnx", "weights.bin", "data.json"] + [
    f"test_data_set_0/{role}_0.pb" for role in ("input", "output")
]
RUN = ("run", "model.onnx", "--input", "x.npy", "--labels", "labels.txt")
links = pytest.mark.parametrize("link", [os.symlink, os.link])


@pytest.fixture(autouse=True)
def files(tarn):
    """A test case with outputs a and y, and what `tarn run` needs beside it."""
    nodes = [node("Neg", "x", "a"), node("Add", "x w", "y")]
    model = make_model(nodes, [port("x", X.shape)], [port("a"), port("y")], {"w": X})
    save_case(tarn.folder, model, ([X], [-X, 2 * X]))
    onnx.save(model, tarn.folder / "model.onnx", save_as_external_data=True, location="weights.bin")
    np.save(tarn.folder / "x.npy", X)
    (tarn.folder / "labels.txt").write_text("label\n" * X.size)
    (tarn.folder / "data.json").write_text("{}")


def refused(tarn, *arguments):
    def contents():
        return {path: path.read_bytes() for path in tarn.folder.rglob("*") if path.is_file()}

    before = contents()
    tarn.fails(*arguments, saying=["would overwrite the input"])
    assert contents() == before


@pytest.mark.parametrize("folder", [".", "new/.."])
def test_an_output_named_as_the_input(tarn, folder):
    np.save(tarn.folder / "y.npy", X)
    refused(tarn, "run", "model.onnx", "--input", "y.npy", "--output-dir", folder)


@links
@pytest.mark.parametrize("name", READ_BY_RUN)
def test_output_dir(tarn, name, link):
    link(tarn.folder / name, tarn.folder / "y.npy")
    refused(tarn, *RUN, "--output-dir", ".")


@links
@pytest.mark.parametrize("name", READ_BY_RUN[:3])
def test_trace(tarn, name, link):
    link(tarn.folder / name, tarn.folder / "link")
    for path in name, "link":
        refused(tarn, "bench", "model.onnx", "--input", "x.npy", "--runs", 1, "--trace", path)


@links
@pytest.mark.parametrize("name", READ_BY_TEST)
def test_junit(tarn, name, link):
    link(tarn.folder / name, tarn.folder / "link")
    for path in name, "link":
        refused(tarn, "test", ".", "--junit", path)


def test_earlier_results_beside_the_inputs_are_replaced(tarn):
    for name in "y.npy", "report.xml":
        (tarn.folder / name).write_text("old")
    tarn(*RUN, "--output-dir", ".")
    tarn("test", ".", "--junit", "report.xml")
    np.testing.assert_array_equal(np.load(tarn.folder / "y.npy"), 2 * X)
    assert "<testcase" in (tarn.folder / "report.xml").read_text()
