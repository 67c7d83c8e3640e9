"""tarn.Pool. The arithmetic itself is swept in tests/unit."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal

import tarn

X = np.random.default_rng(0).standard_normal((5, 7, 6)).astype(np.float32)
REDUCERS = {"max": np.max, "average": np.mean, "lp": np.linalg.norm}


@pytest.mark.parametrize("kind", REDUCERS)
@pytest.mark.parametrize("x", [X, X.T, X.astype(">f8")], ids=["plain", "strided", "big-endian"])
def test_any_axes(kind, x):
    windows = sliding_window_view(x, (2, 3), (0, 1))[::2, :, :, :, ::2]
    expected = REDUCERS[kind](windows.reshape(*windows.shape[:3], -1), axis=-1)
    pool = tarn.Pool(kind, [2, 2], axes=[0, -2], strides=[2, 1], dilations=[1, 2], threads=1)
    assert pool.output_shape(x.shape) == expected.shape
    assert_allclose(pool(x), expected, atol=1e-6)


def test_options_reach_the_library():
    x = np.float32([2, 4, 6])
    assert_array_equal(tarn.Pool("average", [2], pads=[1, 0])(x), [2, 3, 5])
    assert_array_equal(tarn.Pool("average", [2], pads=1, count_include_pad=True)(x), [1, 3, 5, 3])
    assert_array_equal(tarn.Pool("max", [2], strides=2, ceil_mode=True)(x), [4, 6])
    assert_array_equal(tarn.Pool("lp", [2], p=1)(x), [6, 10])


def test_indices_and_gradients():
    pool = tarn.Pool("max", [2])
    y, indices = pool.with_indices(np.float32([1, 5, 2, 3]))
    assert_array_equal(y, [5, 5, 3])
    assert_array_equal(indices, [1, 1, 3])
    dy = np.float32([2, 4, 8])
    assert_array_equal(pool.backward(dy, [4], indices), [0, 6, 0, 8])
    assert_array_equal(tarn.Pool("average", [2]).backward(dy, [4]), [1, 3, 6, 4])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "min"}, "unknown kind"),
        ({"strides": 0}, "strides cannot hold 0"),
        ({"kernel": [2**64 + 2]}, "kernel cannot hold"),
        ({"pads": [1]}, "pads has 1 values; expected 2"),
        ({"kind": "lp", "p": 0}, "p cannot be 0"),
        ({"axes": [3]}, "axis"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(tarn.Error, match=message):
        tarn.Pool(**{"kind": "max", "kernel": [2], **options})(X)


@pytest.mark.parametrize("kernel", [2, 3, 5, 7, 20])
@pytest.mark.parametrize("stride", [1, 2, 3])
def test_a_nan_elsewhere_leaves_the_sign_of_tied_zeros(kernel, stride):
    x = np.random.default_rng(0).choice(np.float32([0, -0.0]), (1, 6, 20, 23))
    pool = tarn.Pool("max", [kernel] * 2, strides=stride, threads=1)
    clean = pool(x)
    x[0, 0, 0, 0] = np.nan
    spoilt = pool(x)
    assert np.isnan(spoilt[0, 0, 0, 0])
    assert_array_equal(np.signbit(spoilt[:, 1:]), np.signbit(clean[:, 1:]))
