import numpy as np
import pytest
from modelkit import parse, random, save, small_cnn

X = {"x": random(2, 3, 16, 16)}


def test_a_tensor_that_fusion_would_remove(tarn):
    plain = tarn.evaluate(small_cnn(), X)
    found = tarn.evaluate(small_cnn(), X, *(f"--tensor={name}" for name in "crcywx"))
    assert found.keys() == set("crywx") and found["c"].min() < 0
    np.testing.assert_array_equal(found["r"], found["c"].clip(0))
    np.testing.assert_array_equal(found["w"], random(8, 3, 3, 3))
    np.testing.assert_array_equal(found["x"], X["x"])
    np.testing.assert_allclose(found["y"], plain["y"], atol=1e-5)


def test_shapes_constants_and_tensors_that_nothing_reads(tarn):
    model = parse("""g (float[n,3,16,16] x) => (float[] y) {
        dims = Shape(x)  two = Constant<value_float=2.0>()  four = Mul(two, two)
        unread = Neg(x)  same = Identity(x)  y = Reshape(same, dims) }""")
    found = tarn.evaluate(model, X, *(f"--tensor={n}" for n in ("dims", "four", "unread", "same")))
    assert list(found["dims"]) == [2, 3, 16, 16] and found["four"] == 4
    np.testing.assert_array_equal([found["unread"], found["same"]], [-X["x"], X["x"]])


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("/layer1/Relu_ouput_0", 'nearest names are "/layer1/Relu_output_0"'),
        ("layer2/neg", 'nearest names are "/layer2/Neg_output_0"'),
        ("/layer1/Relu", 'a node; its output is the tensor "/layer1/Relu_output_0"'),
        ("inner", "subgraph"),
    ],
)
def test_wrong_names(tarn, tmp_path, name, words):
    model = parse("""g (float[1] x, bool c) => (float[1] y) {
        ["/layer1/Relu"] "/layer1/Relu_output_0" = Relu(x)
        "/layer2/Neg_output_0" = Neg("/layer1/Relu_output_0")
        y = If<then_branch = a () => (float[1] inner) { inner = Abs("/layer2/Neg_output_0") },
               else_branch = b () => (float[1] other) { other = Abs(x) }>(c) }""")
    tarn.fails("run", save(model, tmp_path / "m.onnx"), "--tensor", name, saying=[words])
