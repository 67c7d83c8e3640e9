"""A weight of over 2 GiB, and another past the 4 GiB mark of the same external file."""

import numpy as np
import pytest
from modelkit import Tarn, make_model, node, port, save
from numpy.testing import assert_array_equal
from onnx import TensorProto

ROWS, COLUMNS, PERIOD = 17_000, 32_000, 13
BIAS_OFFSET = 2**32 + 4
# Small whole numbers, so that every sum is exact. Row k of the weight is row k % PERIOD of this.
generator = np.random.default_rng(0)
PATTERN = generator.integers(-8, 9, (PERIOD, COLUMNS)).astype(np.float32)
BIAS = generator.integers(-8, 9, COLUMNS).astype(np.float32)
X = generator.integers(-8, 9, (2, ROWS)).astype(np.float32)


def external(name, dims, offset):
    weight = TensorProto(name=name, data_type=TensorProto.FLOAT, dims=dims)
    weight.data_location = TensorProto.EXTERNAL
    weight.external_data.add(key="location", value="weights")
    weight.external_data.add(key="offset", value=str(offset))
    return weight


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("large")
    with (folder / "weights").open("wb") as stream:
        for row in range(ROWS):
            stream.write(PATTERN[row % PERIOD])
        assert stream.tell() > 2**31
        stream.seek(BIAS_OFFSET)
        stream.write(BIAS)
    nodes = [node("MatMul", "x w", "p"), node("Add", "p b", "y"), node("Gather", "w row", "last")]
    weights = {"w": external("w", [ROWS, COLUMNS], 0), "b": external("b", [COLUMNS], BIAS_OFFSET)}
    inputs = [port("x", X.shape), port("row", [], np.int64)]
    save(make_model(nodes, inputs, [port("y"), port("last")], weights), folder / "m.onnx")
    np.save(folder / "x.npy", X)
    np.save(folder / "row.npy", np.int64(ROWS - 1))
    yield folder
    (folder / "weights").unlink()


@pytest.mark.parametrize("kernels", ["auto", "onednn", "reference"])
def test_over_2_gib_of_external_data(folder, kernels):
    feeds = ("--input", "x=x.npy", "--input", "row=row.npy")
    results = Tarn(folder).outputs("m.onnx", *feeds, "--kernels", kernels)
    sums = np.stack([X[:, k::PERIOD].sum(axis=1) for k in range(PERIOD)], axis=1)
    assert_array_equal(results["y"], sums @ PATTERN + BIAS, strict=True)
    assert_array_equal(results["last"], PATTERN[(ROWS - 1) % PERIOD], strict=True)
