"""tarn.backend, called directly and by ONNX's own test runner."""

import re
import unittest
import warnings

import numpy as np
import onnx.backend.test
import pytest
from numpy.testing import assert_array_equal
from onnx import helper
from small_models import sum_and_product

import tarn
import tarn.backend

X = np.float32([[10, 20, 30]])


@pytest.mark.parametrize("inputs", [X, [X], {"x": X}], ids=["array", "list", "mapping"])
def test_outputs_by_position_and_name(inputs):
    outputs = tarn.backend.run_model(sum_and_product(), inputs)
    assert_array_equal(outputs[0], [[11, 22, 33]])
    assert_array_equal(outputs["mul"], [[10, 40, 90]])


def test_a_wrong_number_of_inputs():
    with pytest.raises(tarn.Error, match="got 2 inputs; expected 1: x"):
        tarn.backend.prepare(sum_and_product()).run([X, X])


def test_run_node():
    node = helper.make_node("MaxPool", ["x"], ["y", "indices"], kernel_shape=[2])
    values, indices = tarn.backend.run_node(node, [np.float32([[[1, 5, 2, 3]]])])
    assert_array_equal(values, [[[5, 5, 3]]])
    assert_array_equal(indices, [[[1, 1, 3]]])


def test_run_node_in_an_older_opset():
    node = helper.make_node("Clip", ["x"], ["y"], max=15.0)
    assert_array_equal(tarn.backend.run_node(node, [X], opset_version=6)[0], [[10, 15, 15]])


def test_devices():
    assert tarn.backend.supports_device("CPU")
    assert not tarn.backend.supports_device("TPU")


def test_onnx_runner():
    """One case for each kind of value. tests/conformance runs the whole suite."""
    names = ["maxpool_2d_ceil", "maxpool_with_argmax_2d_precomputed_pads", "identity_sequence"]
    names += ["identity_opt", "cast_FLOAT_to_BFLOAT16", "cast_INT4_to_FLOAT", "string_concat"]
    wanted = re.compile(f"test_({'|'.join(names)})_cpu")
    with warnings.catch_warnings(action="ignore"):  # ONNX's case generators overflow on purpose.
        runner = onnx.backend.test.BackendTest(tarn.backend)
    cases = runner.test_cases["OnnxBackendNodeModelTest"]
    result = unittest.TestResult()
    unittest.TestSuite(cases(name) for name in filter(wanted.fullmatch, dir(cases))).run(result)
    assert result.errors + result.failures + result.skipped == []
    assert result.testsRun == len(names)
