"""Arithmetic on 16-bit floats is carried in float32 from node to node."""

import ml_dtypes
import numpy as np
import pytest
from modelkit import element_type, make_model, node, port, random, save
from numpy.testing import assert_allclose, assert_array_equal

from tarn import InferenceSession, SessionOptions

pytestmark = pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])


def run(tmp_path, nodes, x, weights, outputs="y", **options):
    ports = [port(name, None, x.dtype) for name in outputs.split()]
    path = save(make_model(nodes, [port("x", None, x.dtype)], ports, weights), tmp_path / "m.onnx")
    return InferenceSession(path, SessionOptions(**options)).run(None, {"x": x})


@pytest.mark.parametrize("map_files", [False, True])
def test_a_chain_is_rounded_once(tmp_path, dtype, map_files):
    x, w, b = random(5, 120), random(120, 120, seed=1) / 11, random(120, seed=2)
    x, w, b = (a.astype(dtype) for a in (x, w, b))
    nodes = [
        node("MatMul", "x w", "product"),
        node("Add", "product b", "biased"),
        node("Transpose", "biased", "turned"),
        node("Tanh", "turned", "bent"),
        node("MatMul", "w bent", "y"),
    ]
    got = run(tmp_path, nodes, x, {"w": w, "b": b}, "y biased", map_files=map_files)
    biased = x.astype(float) @ w.astype(float) + b.astype(float)
    half_ulp = float(ml_dtypes.finfo(dtype).eps) / 2
    for result, exact in zip(got, (w.astype(float) @ np.tanh(biased.T), biased), strict=True):
        assert result.dtype == dtype
        assert_allclose(result.astype(float), exact, rtol=half_ulp, atol=1e-5)


@pytest.mark.parametrize(
    ("between", "kernels", "kept"),
    [("Identity", "auto", 1), ("Cast", "auto", 0), ("Identity", "reference", 0)],
)
def test_a_cast_and_the_reference_kernels_still_round(tmp_path, dtype, between, kernels, kept):
    attributes = {"to": element_type(dtype)} if between == "Cast" else {}
    nodes = [
        node("Add", "x big", "s"),
        node(between, "s", "r", **attributes),
        node("Sub", "r big", "y"),
    ]
    (y,) = run(tmp_path, nodes, np.ones(3, dtype), {"big": np.array(8192, dtype)}, kernels=kernels)
    assert_array_equal(y, np.full(3, kept, dtype))
