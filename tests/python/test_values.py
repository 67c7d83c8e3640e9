"""Values cross the binding unchanged, in both directions."""

import gc

import numpy as np
import pytest
from onnx import TensorProto, helper
from small_models import FLOATS, SEQUENCE, build, identity, tensor_identity

import tarn
from tarn import _values

NUMERIC = [n for n in TensorProto.DataType.keys() if n not in ("UNDEFINED", "STRING")]  # noqa: SIM118
GRID = np.arange(24, dtype=np.float32).reshape(2, 3, 4)


def echo(model, value):
    return tarn.InferenceSession(model).run(None, {"x": value})[0]


def assert_same(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)


@pytest.mark.parametrize("name", NUMERIC)
def test_every_numeric_type(name):
    element = TensorProto.DataType.Value(name)
    array = np.float32([[1, 0, -2], [4, 1, -1]]).astype(np.int8)
    array = array.astype(helper.tensor_dtype_to_np_dtype(element))
    session = tarn.InferenceSession(tensor_identity(element))
    (result,) = session.run(None, {"x": array})
    assert (result.dtype, result.shape) == (array.dtype, array.shape)
    assert result.tobytes() == array.tobytes()
    assert session.get_inputs()[0].type == f"tensor({name.lower()})"


@pytest.mark.parametrize(
    "array",
    [
        pytest.param(np.asfortranarray(GRID), id="fortran"),
        pytest.param(GRID[:, ::-1, ::2], id="strided"),
        pytest.param(GRID.astype(">f4"), id="big-endian"),
        pytest.param(np.frombuffer(b"." + GRID.tobytes(), np.float32, offset=1), id="unaligned"),
        pytest.param(np.frombuffer(GRID.tobytes(), np.float32), id="read-only"),
        pytest.param(np.broadcast_to(np.float32(7), (2, 5)), id="broadcast"),
        pytest.param(np.float32(2.5), id="scalar"),
        pytest.param(np.empty((2, 0, 3), np.float32), id="empty"),
        pytest.param([[1, 2.5]], id="list"),
    ],
)
def test_any_form_of_array(array):
    assert_same(echo(identity(FLOATS), array), np.asarray(array, np.float32))


@pytest.mark.parametrize("dtype", [object, str, np.dtypes.StringDType()])
def test_strings(dtype):
    texts = [["", "naïve ☃"], ["a\0b", "x" * 1000]]
    result = echo(tensor_identity(TensorProto.STRING), np.array(texts, dtype))
    assert_same(result, np.array(texts, object))


def test_bytes_that_are_not_utf8_survive():
    result = echo(tensor_identity(TensorProto.STRING), np.array([b"\xff\xfe"]))
    assert result[0].encode(errors="surrogateescape") == b"\xff\xfe"


@pytest.mark.parametrize("items", [[], [GRID, GRID[0, ::2], np.float32(1)]])
def test_sequences(items):
    result = echo(identity(SEQUENCE), items)
    assert isinstance(result, list)
    for actual, expected in zip(result, items, strict=True):
        assert_same(actual, expected)


def test_optionals():
    tensor = identity(helper.make_optional_type_proto(FLOATS))
    assert_same(echo(tensor, GRID), GRID)
    assert echo(tensor, None) is None
    assert tarn.InferenceSession(tensor).run(None, {}) == [None]

    sequence = identity(helper.make_optional_type_proto(SEQUENCE))
    assert tarn.InferenceSession(sequence).get_outputs()[0].type == "optional(seq(tensor(float)))"
    assert echo(sequence, []) == []
    assert_same(echo(sequence, [GRID])[0], GRID)


def test_an_input_is_not_copied():
    assert np.shares_memory(_values.core.to_python(_values.to_tensor(GRID)), GRID)


def test_an_output_is_not_copied_and_outlives_its_session_and_input():
    source = GRID.copy()
    result = echo(identity(FLOATS), source)
    source[...] = 0
    gc.collect()
    assert not result.flags.owndata
    assert_same(result, GRID)


def test_writing_to_an_output_changes_no_other_result():
    node = helper.make_node("Constant", [], ["y"], value_floats=[1.0, 2.0])
    model = build([node], [], [helper.make_value_info("y", FLOATS)])
    session = tarn.InferenceSession(model.SerializeToString())
    session.run(None, {})[0][...] = 9
    assert_same(session.run(None, {})[0], np.float32([1, 2]))


@pytest.mark.parametrize(
    ("model", "value", "message"),
    [
        (identity(FLOATS), None, "expected a tensor"),
        (identity(FLOATS), [[1, 2], [3]], "cannot make a tensor of float"),
        (identity(FLOATS), np.zeros(1, "datetime64[s]"), "no type for arrays of datetime64"),
        (identity(SEQUENCE), GRID, "expected a list"),
        (tensor_identity(TensorProto.STRING), np.array([1], object), "str or bytes, not int"),
    ],
    ids=["none", "ragged", "dates", "array-for-sequence", "objects"],
)
def test_a_wrong_value_is_named(model, value, message):
    with pytest.raises(tarn.Error, match=f'input "x": .*{message}'):
        echo(model, value)
