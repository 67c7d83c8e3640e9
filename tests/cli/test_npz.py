"""Several inputs in one file, and sizes by a dimension's name."""

import io
import struct
import zipfile

import numpy as np
import pytest
from modelkit import identity, make_model, node, port, random, save

A, B = random(2, 3), random(2, 3, seed=1)


@pytest.fixture(autouse=True)
def model(tmp_path):
    inputs = [port("a", ["n", 3]), port("/b.0", ["n", "width"])]
    save(make_model([node("Sub", "a /b.0", "y")], inputs, [port("y")]), tmp_path / "m.onnx")


def difference(tarn, *files):
    return tarn.outputs("m.onnx", *(f"--input={file}" for file in files))["y"]


def npy(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


@pytest.mark.parametrize("write", [np.savez, np.savez_compressed])
def test_arrays_go_by_name_or_in_order(tarn, tmp_path, write):
    write(tmp_path / "named.npz", **{"/b.0": np.asfortranarray(B), "a": A.astype(">f8")})
    write(tmp_path / "numbered.npz", A, B)
    for file in ("named.npz", "numbered.npz"):
        np.testing.assert_array_equal(difference(tarn, file), A - B)


def test_beside_other_files_and_one_array_of_many(tarn, tmp_path):
    np.savez(tmp_path / "a.npz", a=A)
    np.savez(tmp_path / "more.npz", a=B, unrelated=A)
    np.save(tmp_path / "b.npy", B)
    np.testing.assert_array_equal(difference(tarn, "b.npy", "a.npz"), A - B)
    np.testing.assert_array_equal(difference(tarn, "a=more.npz", "/b.0=a.npz"), B - A)
    tarn.fails("run", "m.onnx", "--input=a.npz", "--input=a.npz", saying=['"a"', "twice"])
    tarn.fails("run", "m.onnx", "--input=more.npz", saying=['no input "unrelated"', '"/b.0"'])
    tarn.fails("run", "m.onnx", "--input=/b.0=more.npz", saying=["more.npz", 'no array "/b.0"'])


def test_written_to_a_pipe_and_read_from_one(tarn):
    class Pipe(io.BytesIO):
        def seek(self, *_):
            raise OSError

    np.savez_compressed(stream := Pipe(), A, B)
    tarn("run", "m.onnx", "--input", "/dev/stdin", "--output-dir", ".", input=stream.getvalue())
    np.testing.assert_array_equal(np.load(tarn.folder / "y.npy"), A - B)


def test_strings_and_names_beyond_ascii(tarn, tmp_path):
    model = make_model(
        [node("Identity", "größe", "y")], [port("größe", None, str)], [port("y", None, str)]
    )
    np.savez(tmp_path / "x.npz", größe=np.array(["é", ""]))
    assert list(tarn.outputs(save(model, tmp_path / "m.onnx"), "--input=x.npz")["y"]) == ["é", ""]


def archive(entries, compression=zipfile.ZIP_STORED):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", compression) as file:
        for name, data in entries.items():
            file.writestr(name, data)
    return stream.getvalue()


def claiming(size, entries):
    """The directory gives every entry this size when unpacked."""
    first, *records = archive(entries, zipfile.ZIP_DEFLATED).split(b"PK\1\2")
    return b"PK\1\2".join([first, *(r[:20] + struct.pack("<I", size) + r[24:] for r in records)])


GOOD = {"a.npy": npy(A), "/b.0.npy": npy(B)}
BAD = {
    "cut": (archive(GOOD)[:-30], "cut short"),
    "changed": (archive(GOOD).replace(A.tobytes(), B.tobytes()), "damaged"),
    "empty": (archive({}), "0 arrays"),
    "of another kind": (archive({"net/data.pkl": b"x"}), "numpy.savez"),
    "text inside": (archive({"a.npy": b"1,2"}), "not a .npy"),
    "pickled": (archive({**GOOD, "a.npy": npy(np.array([{}]))}), 'array "a"'),
    "larger than it says": (claiming(140, GOOD), "damaged"),
    "smaller than it says": (claiming(1 << 20, GOOD), "damaged"),
    "too large": (claiming(3 << 30, GOOD), "4 GiB"),
    "too many": (archive({f"{i}.npy": b"" for i in range(10001)}), "10000"),
}


@pytest.mark.parametrize("kind", BAD)
def test_bad_archives(tarn, tmp_path, kind):
    (tmp_path / "x.npz").write_bytes(BAD[kind][0])
    tarn.fails("run", "m.onnx", "--input", "x.npz", saying=["x.npz", BAD[kind][1]], timeout=20)


def test_dim_sizes_every_input_that_has_it(tarn):
    result = tarn("bench", "m.onnx", "--runs=1", "--dim", "n=5", "--dim=width=3", "--json")
    assert result.stdout.count('"shape"') == 2 and result.stderr == ""
    report = tarn.json("bench", "m.onnx", "--runs=1", "--dim", "n=0")
    assert [item["shape"] for item in report["inputs"]] == [[0, 3], [0, 1]]


def test_a_dimensions_name_may_be_a_formula(tarn, tmp_path):
    save(identity(["past + 1"]), tmp_path / "m.onnx")
    report = tarn.json("bench", "m.onnx", "--runs=1", "--dim", "past + 1=4")
    assert report["inputs"][0]["shape"] == [4]


def test_dims_that_do_not_fit(tarn, tmp_path):
    np.savez(tmp_path / "x.npz", A, B)
    tarn.fails("bench", "m.onnx", "--dim", "batch=2", saying=['"batch"', "[n, width]"])
    tarn.fails("run", "m.onnx", "--input=x.npz", "--dim=n=3", saying=["n=2", "--dim says 3"])
    tarn.fails("bench", "m.onnx", "--dim", f"n={2**50}", saying=['"a"', "limit"])
