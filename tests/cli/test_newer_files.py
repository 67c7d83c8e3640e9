"""Files of the newest opset, and of later ones."""

import ml_dtypes
import numpy as np
import pytest
from modelkit import identity, make_model, node, port, save, save_case
from onnx import numpy_helper


def future_model(tarn, op="Relu", **attributes):
    nodes = [node(op, ["x"], ["y"], **attributes)]
    model = make_model(nodes, [port("x", [2])], [port("y", [2])], opset=99)
    return save(model, tarn.folder / "future.onnx")


def test_a_newer_opset_is_refused_with_both_opsets_and_the_option(tarn):
    model = future_model(tarn)
    tarn.fails("run", model, saying=["opset 99", "29", "--allow-newer-opset"])
    np.save(tarn.folder / "x.npy", np.float32([-1, 2]))
    assert tarn.outputs(model, "--input", "x.npy", "--allow-newer-opset")["y"].tolist() == [0, 2]


@pytest.mark.parametrize("unknown", [{"op": "Novel"}, {"Novel": 1}])
def test_the_option_does_not_excuse_what_is_unknown(tarn, unknown):
    model = future_model(tarn, **unknown)
    tarn.fails("run", model, "--allow-newer-opset", saying=["Novel"])


@pytest.mark.parametrize("dtype", [ml_dtypes.float6_e2m3fn, ml_dtypes.float6_e3m2fn])
def test_six_bit_floats_are_read_saved_and_made_up(tarn, dtype):
    model = save(identity([61], dtype), tarn.folder / "m.onnx")
    x = np.arange(61, dtype=np.uint8).view(dtype)
    save(numpy_helper.from_array(x), tarn.folder / "x.pb")
    y = tarn.outputs(model, "--input", "x.pb")["y"]
    np.testing.assert_array_equal(y, x.astype(np.float32), strict=True)
    tarn("bench", model, "--runs", 1)


@pytest.mark.parametrize(("steps", "passed"), [(2, 1), (3, 0)])
def test_bfloat16_may_be_two_steps_off_as_in_onnx(tarn, steps, passed):
    actual, expected = (np.array([x], ml_dtypes.bfloat16) for x in (1 + steps / 128, 1))
    case = save_case(tarn.folder / "case", identity([1], actual.dtype), ([actual], [expected]))
    assert tarn.json("test", case, status=None)["passed"] == passed
