import os
import shutil
from types import SimpleNamespace

import numpy as np
import onnx
import pytest
from modelkit import ROOT, make_model, node, parse, port, random, save, small_cnn

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
from onnxruntime.quantization import QuantFormat, QuantType, quantize_static

X = random(4, 8)


def layers(folder, name="m.onnx", factor=2.0, dtype=np.float32, step=None):
    """x, "first" a, "second" b, "third" y. With `step`, b is quantised."""
    nodes = [node("Tanh", "x", "a", "first"), node("Mul", "a factor", "b", "second")]
    weights = {"factor": np.array(factor, dtype)}
    if step:
        nodes += [node("QuantizeLinear", "b s z", "q"), node("DequantizeLinear", "q s z", "d")]
        weights |= {"s": np.array(step, dtype), "z": np.array(0, np.int8)}
    nodes += [node("Sin", "d" if step else "b", "y", "third")]
    model = make_model(nodes, [port("x", [4, 8], dtype)], [port("y", None, dtype)], weights)
    return save(model, folder / name)


@pytest.fixture(autouse=True)
def files(tmp_path):
    layers(tmp_path)
    np.save(tmp_path / "x.npy", X)


def compare(tarn, other, *flags, status=0, model="m.onnx"):
    return tarn.json("compare", model, "--against", other, "--input=x.npy", *flags, status=status)


@pytest.mark.parametrize("other", ["reference", "native", "onednn", "auto", "cpu", "cnn.onnx"])
def test_runs_that_agree(tarn, tmp_path, other):
    report = tarn.json("compare", save(small_cnn(), tmp_path / "cnn.onnx"), "--against", other)
    assert (report["compared"], report["differing"], report["first"]) == (3, 0, None)
    assert [(o["name"], o["differs"]) for o in report["outputs"]] == [("y", False)]


def test_the_reference_is_another_computation(tarn, tmp_path):
    flags = [save(small_cnn(), tmp_path / "cnn.onnx"), "--rtol=0", "--atol=0"]
    first = tarn.json("compare", *flags, status=1)["first"]
    assert first["node"] == "conv1" and 0 < first["error"] < 1e-4
    tarn("compare", *flags, "--kernels=reference")


def test_a_second_model(tarn, tmp_path):
    other = layers(tmp_path, "other.onnx", factor=2.5)
    report = compare(tarn, other, status=1)
    first = report["first"]
    assert (first["node"], first["op"], first["name"], report["differing"]) == (
        "second",
        "Mul",
        "b",
        2,
    )
    assert first["error"] == pytest.approx(0.5 * np.abs(np.tanh(X)).max(), rel=1e-5)
    assert first["relative_error"] == pytest.approx(0.2, rel=1e-5)
    result = tarn("compare", "m.onnx", "--against", other, status=1)
    assert 'First to differ: node "second" (Mul)' in result.stdout and result.stderr == ""
    compare(tarn, other, "--atol=0.5")


def test_a_quantised_tensor_counts_as_what_it_becomes(tarn, tmp_path):
    other = layers(tmp_path, "other.onnx", step=0.5)
    for one, two in (("m.onnx", other), (other, "m.onnx")):
        first = compare(tarn, two, model=one, status=1)["first"]
        assert first["node"] == "second" and 0.2 < first["error"] <= 0.25


@pytest.mark.parametrize("form", ["QDQ", "QOperator"])
def test_files_of_onnx_runtimes_quantiser(tarn, tmp_path, form):
    """The third convolution's range is made far too narrow."""
    digits, pictures = ROOT / "models/digits.onnx", (random(16, 1, 8, 8) > 0).astype(np.float32)
    np.save(tmp_path / "x.npy", pictures)
    feeds = iter([{"image": pictures}])
    reader = SimpleNamespace(get_next=lambda: next(feeds, None))
    options = {"quant_format": QuantFormat[form], "activation_type": QuantType.QUInt8}
    quantize_static(shutil.copy(digits, tmp_path), tmp_path / "good.onnx", reader, **options)
    model = onnx.load(tmp_path / "good.onnx")
    name = {"QDQ": "/9/Relu_output_0", "QOperator": "/7/Conv_output_0"}[form]
    scale = next(t for t in model.graph.initializer if t.name == name + "_scale")
    scale.float_data[0] /= 4
    save(model, tmp_path / "bad.onnx")
    assert compare(tarn, "good.onnx", "--rtol=0.1", model=digits)["compared"] >= 6
    for one, two in ((digits, "bad.onnx"), ("bad.onnx", digits), ("good.onnx", "bad.onnx")):
        assert compare(tarn, two, "--rtol=0.1", model=one, status=1)["first"]["name"] == name


def test_two_quantised_runs_may_round_apart(tarn, tmp_path):
    one = layers(tmp_path, "one.onnx", step=1 / 60)
    two = layers(tmp_path, "two.onnx", factor=2.001, step=1 / 60)
    assert compare(tarn, two, model=one)["differing"] == 0
    compare(tarn, two, "--rtol=1e-3", model=one, status=1)


def test_the_tolerance_follows_the_narrowest_type_on_the_way(tarn, tmp_path):
    compare(tarn, layers(tmp_path, "half.onnx", factor=2.004, dtype=np.float16))
    for name, factor in (("one", 2), ("two", 2.008)):
        text = f"""g (float[4,8] x) => (float[] y) <float k = {{{factor}}}>
            {{ h = Cast<to=10>(x) f = Cast<to=1>(h) y = Mul(f, k) }}"""
        save(parse(text), tmp_path / name)
    compare(tarn, "two", model="one")
    compare(tarn, "two", "--rtol=1e-3", model="one", status=1)


def test_saved_outputs(tarn, tmp_path):
    tarn("run", "m.onnx", "--input=x.npy", "--tensor=b", "--output-dir=saved")
    b, y = (np.load(tmp_path / f"saved/{name}.npy") for name in "by")
    np.savez(tmp_path / "named.npz", y=y, b=b)
    np.savez(tmp_path / "numbered.npz", y)
    other = layers(tmp_path, "other.onnx", factor=3)
    firsts = {
        "saved": "second",
        "named.npz": "second",
        "numbered.npz": "third",
        "saved/y.npy": "third",
    }
    for saved, first in firsts.items():
        compare(tarn, saved)
        assert compare(tarn, saved, model=other, status=1)["first"]["node"] == first
    assert "may lie earlier" in tarn("compare", other, "--against=saved/y.npy", status=1).stdout


@pytest.mark.parametrize(("wrong", "words"), [(X[:2], "[2, 8]"), (X * np.nan, "nan")])
def test_differences_without_a_size(tarn, tmp_path, wrong, words):
    np.save(tmp_path / "y.npy", wrong)
    first = compare(tarn, "y.npy", "--rtol=100", status=1)["first"]
    assert first["error"] is None and words in first["message"]


def test_a_loop_is_compared_turn_by_turn(tarn, tmp_path):
    for name, limit in (("one", 100), ("two", 3.5)):
        text = f"""g (float[4,8] x) => (float y)
            <int64 n = {{5}}, bool t = {{1}}, float one = {{1}}, float limit = {{{limit}}}> {{
            y = Loop<body = b (int64 i, bool c, float v) => (bool d, float w) {{
                d = Identity(c) s = Add(v, one) [cap] w = Min(s, limit) }}>(n, t, one) }}"""
        save(parse(text), tmp_path / name)
    text = tarn("compare", "one", "--against=two", status=1).stdout
    assert 'First to differ: node "cap" (Min)\n  after 2 earlier' in text


@pytest.mark.parametrize("call", ["local.twice(x)", "com.microsoft.BiasGelu(x, bias)"])
def test_what_is_expanded_keeps_the_files_name(tarn, tmp_path, call):
    model = parse(f"""g (float[4,8] x) => (float[] y) <float[8] bias = {{0,0,0,0,0,0,0,0}}>
            {{ [site] t = {call} y = Neg(t) }}
        <domain: "local", opset_import: ["" : 21]> twice (a) => (b) {{ b = Add(a, a) }}""")
    model.opset_import.add(domain="com.microsoft", version=1)
    np.savez(tmp_path / "saved.npz", t=X * 3)
    first = compare(tarn, "saved.npz", model=save(model, tmp_path / "m.onnx"), status=1)["first"]
    assert first["name"] == "t" and first["node"].startswith("site")


def test_random_operators_agree(tarn, tmp_path):
    model = parse("g (float[4,8] x) => (float[] y) { y = RandomNormalLike(x) }")
    compare(tarn, "reference", model=save(model, tmp_path / "random.onnx"))


def test_nothing_to_compare(tarn, tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "notes.txt").write_text("not a model")
    np.savez(tmp_path / "strange.npz", z=X)
    for other, words in {
        "referense": "no such file",
        "empty": "no tensor",
        "strange.npz": "no tensor",
        "notes.txt": "ONNX",
    }.items():
        tarn.fails("compare", "m.onnx", "--against", other, saying=[other, words])


def test_its_temporary_file(tarn, tmp_path):
    (folder := tmp_path / "temporary").mkdir()
    tarn("compare", "m.onnx", env={**os.environ, "TMPDIR": str(folder)})
    folder.rmdir()
    tarn.fails("compare", "m.onnx", env={**os.environ, "TMPDIR": str(folder)}, saying=["TMPDIR"])
