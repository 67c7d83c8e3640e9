import numpy as np
import pytest
from modelkit import (
    identity,
    make_model,
    node,
    optional_port,
    passthrough,
    port,
    random,
    save,
    small_cnn,
    to_proto,
)


def printed(tarn, x, *flags):
    """The lines that `tarn run` prints for y = x, with runs of blanks made single."""
    save(identity(dtype=x.dtype), tarn.folder / "m.onnx")
    np.save(tarn.folder / "x.npy", x)
    result = tarn("run", "m.onnx", "--input", "x.npy", *flags)
    assert result.stderr == ""
    return [" ".join(line.split()) for line in result.stdout.splitlines()]


@pytest.mark.parametrize(
    ("x", "lines"),
    [
        (np.arange(9, dtype="f4"), ["y: float32 [9] min 0 max 8 mean 4", "0 1 2 3 4 5 6 7 ..."]),
        (np.float16([1, np.nan, 3]), ["y: float16 [3] min 1 max 3 mean 2 1 NaN", "1 nan 3"]),
        (np.zeros((2, 0), "i4"), ["y: int32 [2, 0]"]),
        (np.array(True), ["y: bool [] min 1 max 1 mean 1", "true"]),
        (np.complex64([1 - 2j]), ["y: complex64 [1]", "1-2j"]),
        (np.array(["a\x1b", "é"]), ["y: string [2]", '"a\\x1b" "é"']),
    ],
)
def test_summary(tarn, x, lines):
    assert printed(tarn, x) == lines


def test_large_integers_print_exactly(tarn):
    assert printed(tarn, np.int64([2**62 + 1]))[1] == str(2**62 + 1)


def test_top_orders_ties_by_class_and_nan_last(tarn):
    lines = printed(tarn, np.float32([[np.nan, 1, 5, 1]]), "--top", "9")
    assert lines[2:] == ["1. class 2 5", "2. class 1 1", "3. class 3 1", "4. class 0 nan"]


def test_top_for_each_row_of_a_pooled_batch(tarn):
    lines = printed(tarn, np.float32([[1, 2, 3], [6, 5, 4]]).reshape(2, 3, 1, 1), "--top", "1")
    assert lines[2:] == ["row 0:", "1. class 2 3", "row 1:", "1. class 0 6"]


@pytest.mark.parametrize(
    "text",
    [
        "cat\nsea lion\ncafé",
        "\ufeffcat\r\nsea lion\r\ncafé\r\n",
        "cat\rsea lion\rcafé\r",
        "cat \nsea lion\t\ncafé\n\n \n",
    ],
)
def test_labels(tarn, tmp_path, text):
    (tmp_path / "labels.txt").write_bytes(text.encode())
    lines = printed(tarn, np.float32([[3, 1, 2]]), "--labels", "labels.txt")
    assert lines[2:] == ["1. cat class 0 3", "2. café class 2 2", "3. sea lion class 1 1"]


@pytest.mark.parametrize(
    ("data", "words"),
    [(b"a\nb\nc\nd\n", "4 labels"), (b"\n", "no labels"), ("a\nb\nc".encode("utf-16"), "UTF-16")],
)
def test_bad_labels(tarn, tmp_path, data, words):
    (tmp_path / "labels.txt").write_bytes(data)
    printed(tarn, np.float32([[3, 1, 2]]))
    line = ["run", "m.onnx", "--input", "x.npy", "--labels", "labels.txt"]
    tarn.fails(*line, saying=["labels.txt", words])


@pytest.fixture
def difference(tmp_path):
    """y = a - b, with files that hold 5 and 3."""
    np.save(tmp_path / "5.npy", np.float32([5]))
    np.save(tmp_path / "lr=3.npy", np.float32([3]))
    model = make_model([node("Sub", "a b=c", "y")], [port("a"), port("b=c")], [port("y")])
    return save(model, tmp_path / "m.onnx")


@pytest.mark.parametrize(
    ("first", "second", "result"),
    [
        ("5.npy", "lr=3.npy", 2),
        ("b=c=5.npy", "a=lr=3.npy", -2),
        ("5.npy", "a=lr=3.npy", -2),
    ],
)
def test_inputs_by_name_and_by_position(tarn, difference, first, second, result):
    assert tarn.outputs(difference, "--input", first, "--input", second)["y"] == [result]


@pytest.mark.parametrize(
    ("inputs", "words"),
    [
        (["5.npy"], ['"b=c" needs --input']),
        (["5.npy"] * 3, ["no input is left for 5.npy"]),
        (["a=5.npy"] * 2, ['"a" is given twice']),
        (["5.npy", "gone.npy"], ["gone.npy", "No such file"]),
        (["5.npy", "."], ["folder"]),
        (["5.npy", "/dev/zero"], ["device"]),
    ],
)
def test_inputs_that_do_not_add_up(tarn, difference, inputs, words):
    tarn.fails("run", difference, *(f"--input={spec}" for spec in inputs), saying=words)


def test_input_with_a_default_may_be_left_out(tarn):
    inputs = [port("bias", [1]), port("x", [1])]
    model = make_model([node("Add", "x bias", "y")], inputs, [port("y")], {"bias": np.float32([1])})
    x = np.float32([10])
    assert tarn.evaluate(model, {"x": x})["y"] == [11]
    assert tarn.evaluate(model, {"x": x, "bias": x})["y"] == [20]


def test_tensor_proto_input(tarn, tmp_path):
    x = random(2, 3)
    save(to_proto(x), tmp_path / "x.pb")
    result = tarn.outputs(save(identity(), tmp_path / "m.onnx"), "--input", "x.pb")
    np.testing.assert_array_equal(result["y"], x, strict=True)


def test_optional_input(tarn):
    model = passthrough(optional_port)
    assert tarn.evaluate(model, {"x": np.float32([4])}) == {"y": [4]}
    assert tarn.evaluate(model, {}) == {}
    assert tarn("run", "evaluated.onnx").stdout == "y: empty optional\n"


@pytest.mark.parametrize("flags", ["--kernels auto", "--kernels native", "--threads 3"])
def test_common_flags_keep_the_answer(tarn, flags):
    feeds = {"x": random(2, 3, 16, 16)}
    expected = tarn.evaluate(small_cnn(), feeds, "--kernels", "reference")["y"]
    result = tarn.evaluate(small_cnn(), feeds, *flags.split())["y"]
    np.testing.assert_allclose(result, expected, atol=1e-4)


def test_without_a_gpu(tarn, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    printed(tarn, np.float32([1]))
    line = ["run", "m.onnx", "--input", "x.npy", "--device"]
    tarn.fails(*line, "cuda", saying=["cuda"])
    assert tarn(*line, "auto").stderr.count("tarn: warning: ") == 1
    tarn(*line, "auto", "--no-fallback", status=1)
