import io
import resource

import numpy as np
import pytest
from modelkit import identity, random, save
from onnx import TensorProto

NUMBER_TYPES = "? i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8 c8 c16".split()  # noqa: SIM905


def npy_bytes(array, **options):
    stream = io.BytesIO()
    np.lib.format.write_array(stream, array, **options)
    return stream.getvalue()


def with_header(header, data=b""):
    return b"\x93NUMPY\x01\x00" + len(header).to_bytes(2, "little") + header.encode() + data


def read_back(tarn, data, dtype=np.float32):
    (tarn.folder / "x.npy").write_bytes(data)
    model = save(identity(dtype=dtype), tarn.folder / "m.onnx")
    return tarn.outputs(model, "--input", "x.npy")["y"]


@pytest.mark.parametrize("code", NUMBER_TYPES)
@pytest.mark.parametrize(("byte_order", "order"), [("<", "C"), (">", "F")])
def test_every_type_in_each_order(tarn, code, byte_order, order):
    values = np.arange(24).reshape(2, 3, 4) * (5 - 2j if code[0] == "c" else 5)
    stored = values.astype(np.dtype(code).newbyteorder(byte_order), order=order)
    result = read_back(tarn, npy_bytes(stored), code)
    np.testing.assert_array_equal(result, values.astype(code), strict=True)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("shape", [(), (3,), (2, 0, 3)])
def test_versions_and_shapes(tarn, version, shape):
    x = np.asarray(random(*shape))
    np.testing.assert_array_equal(read_back(tarn, npy_bytes(x, version=version)), x, strict=True)


def test_header_from_another_writer(tarn):
    header = '{"shape":(2L,1L),"fortran_order":False,"descr":"=f4"}'
    result = read_back(tarn, with_header(header, np.float32([1, 2]).tobytes()))
    assert result.tolist() == [[1], [2]]


@pytest.mark.parametrize("dtype", ["<U7", ">U7"])
def test_unicode_strings(tarn, dtype):
    x = np.array([["", "naïve"], ["猫 🐈", "a\0b"]], dtype, order="F")
    assert read_back(tarn, npy_bytes(x), str).tolist() == x.tolist()


def test_byte_strings_come_back_as_text_if_they_can(tarn):
    assert read_back(tarn, npy_bytes(np.array([b"ab", b"\xc3\xa9"])), str).tolist() == ["ab", "é"]
    assert read_back(tarn, npy_bytes(np.array([b"ab", b"\xff"])), str).tolist() == [b"ab", b"\xff"]


def test_float64_is_converted_with_a_note(tarn, tmp_path):
    x = np.array([0.1, -2.5, 1e-3])
    np.testing.assert_array_equal(read_back(tarn, npy_bytes(x)), np.float32(x), strict=True)
    note = tarn("run", "m.onnx", "--input", "x.npy").stderr
    assert note.startswith("tarn: note: x.npy") and "float64 to float32" in note


def test_bfloat16_travels_as_float32(tarn):
    result = read_back(tarn, npy_bytes(np.float32([1.5, 1.001])), TensorProto.BFLOAT16)
    np.testing.assert_array_equal(result, np.float32([1.5, 1]), strict=True)


def test_input_from_a_pipe(tarn, tmp_path):
    save(identity(), tmp_path / "m.onnx")
    data = npy_bytes(np.full(100_000, 7, np.float32))
    text = tarn("run", "m.onnx", "--input", "/dev/stdin", input=data).stdout
    assert "float32 [100000]  min 7  max 7" in text


def header_of(descr="'<f4'", shape="(1,)"):
    return f"{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}}}"


GOOD = npy_bytes(np.zeros(4, np.float32))
BAD_FILES = {
    "empty": (b"", "empty"),
    "magic only": (GOOD[:6], "cut short"),
    "cut header": (GOOD[:40], "cut short"),
    "cut data": (GOOD[:-1], "cut short"),
    "extra data": (GOOD + GOOD, "too long"),
    "future version": (GOOD[:6] + b"\x09" + GOOD[7:], "version 9"),
    "objects": (npy_bytes(np.array([{}], object)), "pickled"),
    "structured": (npy_bytes(np.zeros(1, "f4,i4")), "structured"),
    "dates": (npy_bytes(np.zeros(1, "M8[s]")), "M8[s]"),
    "no type": (with_header(header_of("'<'")), "type"),
    "no shape": (with_header("{'descr': '<f4', 'fortran_order': False}"), "malformed"),
    "open quote": (with_header("{'descr': '<f4"), "malformed"),
    "negative": (with_header(header_of(shape="(-1,)")), "malformed"),
    "overflow": (with_header(header_of(shape=f"({2**62}, 4)")), "overflow"),
    "huge": (with_header(header_of(shape=f"({2**39},)")), "cut short"),
    "deep": (with_header(header_of(shape="(" + "1," * 65 + ")")), "dimensions"),
    "surrogate": (with_header(header_of("'<U1'"), b"\x00\xd8\x00\x00"), "Unicode"),
    "npz": (b"PK\x03\x04" + bytes(40), ".npz"),
    "pointer": (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
    "text": (b"1.0,2.0,3.0\n", "not .npy, PNG or JPEG"),
}


@pytest.mark.parametrize("kind", BAD_FILES)
def test_bad_file(tarn, tmp_path, kind):
    data, words = BAD_FILES[kind]
    (tmp_path / "x.npy").write_bytes(data)
    save(identity(), tmp_path / "m.onnx")
    tarn.fails("run", "m.onnx", "--input", "x.npy", saying=["x.npy: ", words])


def test_an_empty_array_of_huge_strings_needs_no_memory(tarn, tmp_path):
    with (tmp_path / "x.npy").open("wb") as stream:
        header = {"descr": "<U1402834247", "fortran_order": False, "shape": (0, 2)}
        np.lib.format.write_array_header_1_0(stream, header)
    save(identity(dtype=str), tmp_path / "m.onnx")
    cap = (
        None if tarn.is_sanitized() else lambda: resource.setrlimit(resource.RLIMIT_AS, [2**31] * 2)
    )
    assert tarn("run", "m.onnx", "--input", "x.npy", "--threads", 1, preexec_fn=cap).stdout
