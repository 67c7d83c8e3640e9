import numpy as np
import pytest
from modelkit import identity, save
from PIL import Image, ImageOps


def noise(height=37, width=53):
    return Image.fromarray(np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8))


def levels(picture):
    """Channels first, from 0 to 1."""
    return np.atleast_3d(np.asarray(picture)).transpose(2, 0, 1) / 255


def feed(tarn, shape, *flags, dtype=np.float32, file="p.png"):
    model = save(identity(shape, dtype), tarn.folder / "m.onnx")
    return tarn.outputs(model, "--input", file, *flags)["y"]


@pytest.fixture
def picture(tmp_path):
    noise().save(tmp_path / "p.png")
    return noise()


@pytest.mark.parametrize("size", [(37, 53), (8, 5), (1, 1), (80, 70), (10, 100)])
def test_resizing_matches_pillow(tarn, picture, size):
    bands = [band.convert("F").resize(size[::-1], Image.BILINEAR) for band in picture.split()]
    expected = np.stack(bands)[None] / 255
    np.testing.assert_allclose(feed(tarn, [1, 3, *size]), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("shape", "axes"),
    [
        (["n", 3, "h", "w"], (0, 1, 2, 3)),
        (["n", "h", "w", 3], (0, 2, 3, 1)),
        ([None] * 4, (0, 1, 2, 3)),
        (None, (0, 1, 2, 3)),
    ],
)
def test_layouts_at_the_pictures_own_size(tarn, picture, shape, axes):
    np.testing.assert_allclose(feed(tarn, shape), levels(picture)[None].transpose(axes), atol=1e-6)


def test_uint8_without_a_batch_axis(tarn, picture):
    result = feed(tarn, [37, 53, 3], dtype=np.uint8)
    np.testing.assert_array_equal(result, np.asarray(picture), strict=True)


def test_colour_for_a_grey_input(tarn, picture):
    result = feed(tarn, [1, 1, 37, 53], dtype=np.float16)
    np.testing.assert_allclose(result[0], levels(picture.convert("L")), atol=1 / 255)


@pytest.mark.parametrize("mode", ["L", "LA", "P", "RGBA", "1"])
def test_other_png_modes(tarn, tmp_path, mode):
    picture = noise().convert(mode)
    picture.save(tmp_path / "p.png")
    result = feed(tarn, [1, 3, 37, 53])
    np.testing.assert_allclose(result[0], levels(picture.convert("RGB")), atol=1e-6)


def test_sixteen_bit_png(tarn, tmp_path):
    Image.fromarray(np.uint16([[0, 32896, 65535]])).save(tmp_path / "p.png")
    np.testing.assert_allclose(feed(tarn, None), [[[[0, 128 / 255, 1]]]], atol=1e-6)


def test_mean_and_std(tarn, picture):
    result = feed(tarn, [1, 3, 37, 53], "--mean", "0.1,0.2,0.3", "--std", "0.5")
    expected = (levels(picture) - np.reshape([0.1, 0.2, 0.3], (3, 1, 1))) / 0.5
    np.testing.assert_allclose(result[0], expected, atol=1e-6)


def test_size_fills_dynamic_dimensions(tarn, picture):
    assert feed(tarn, [1, 3, "h", "w"], "--size", "6x9").shape == (1, 3, 6, 9)
    assert feed(tarn, [1, "h", "w", 1], "--size", "7").shape == (1, 7, 7, 1)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_jpeg_is_turned_upright(tarn, tmp_path, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    exif.endian = "<>"[orientation % 2]
    noise().save(tmp_path / "p.jpg", exif=exif, subsampling=0, progressive=orientation > 4)
    expected = levels(ImageOps.exif_transpose(Image.open(tmp_path / "p.jpg")))
    np.testing.assert_allclose(feed(tarn, None, file="p.jpg")[0], expected, atol=4 / 255)


@pytest.mark.parametrize(
    ("shape", "dtype", "flags", "words"),
    [
        ([1, 784], np.float32, [], "3 or 4 dimensions"),
        ([1, 5, 8, 8], np.float32, [], "[1, 5, 8, 8]"),
        ([4, 3, 8, 8], np.float32, [], "batch size"),
        ([1, 3, 8, 8], np.int64, [], "floating-point or uint8"),
        ([1, 3, 8, 8], np.uint8, ["--mean", "0.5"], "--mean"),
        ([1, 1, 8, 8], np.float32, ["--std", "1,2,3"], "one number"),
        ([1, 3, 8, 8], np.float32, ["--size", "9"], "--size"),
        ([1, 3, 2**40, 2**40], np.float32, [], "limit"),
    ],
)
def test_input_that_cannot_take_a_picture(tarn, tmp_path, picture, shape, dtype, flags, words):
    save(identity(shape, dtype), tmp_path / "m.onnx")
    tarn.fails("run", "m.onnx", "--input", "p.png", *flags, saying=["p.png", '"x"', words])


@pytest.mark.parametrize("name", ["p.png", "p.jpg"])
@pytest.mark.parametrize("kept", [0.01, 0.6])
def test_cut_picture(tarn, tmp_path, name, kept):
    noise().save(tmp_path / name)
    data = (tmp_path / name).read_bytes()
    (tmp_path / name).write_bytes(data[: int(len(data) * kept)])
    save(identity(), tmp_path / "m.onnx")
    tarn.fails("run", "m.onnx", "--input", name, saying=[name, "cut short"])


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_png_is_turned_upright(tarn, tmp_path, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    noise().save(tmp_path / "p.png", exif=exif)
    upright = ImageOps.exif_transpose(Image.open(tmp_path / "p.png"))
    np.testing.assert_allclose(feed(tarn, None)[0], levels(upright), atol=1e-6)


def resized(picture, size, box=None):
    bands = [band.convert("F").resize(size, Image.BILINEAR, box) for band in picture.split()]
    return np.stack(bands) / 255


@pytest.mark.parametrize(
    ("height", "width", "box"), [(20, 60, (20, 0, 40, 20)), (60, 20, (0, 20, 20, 40))]
)
def test_crop_keeps_the_middle(tarn, tmp_path, height, width, box):
    noise(height, width).save(tmp_path / "p.png")
    result = feed(tarn, [1, 3, 10, 10], "--fit", "crop")[0]
    np.testing.assert_allclose(result, resized(noise(height, width), (10, 10), box), atol=1e-5)


@pytest.mark.parametrize(("height", "width"), [(20, 40), (40, 20)])
def test_letterbox_keeps_it_all(tarn, tmp_path, height, width):
    noise(height, width).save(tmp_path / "p.png")
    inside = resized(noise(height, width), (width // 2, height // 2))
    borders = [(0, 0), *[((20 - size) // 2,) * 2 for size in inside.shape[1:]]]
    expected = np.pad(inside, borders, constant_values=114 / 255)
    np.testing.assert_allclose(feed(tarn, [3, 20, 20], "--fit=letterbox"), expected, atol=1e-5)


@pytest.mark.parametrize("fit", ["crop", "letterbox"])
@pytest.mark.parametrize("size", [(1, 500), (500, 1)])
def test_fitting_a_thin_picture(tarn, tmp_path, fit, size):
    Image.new("RGB", size, (255, 255, 255)).save(tmp_path / "p.png")
    assert feed(tarn, [1, 3, 8, 8], "--fit", fit).max() == pytest.approx(1)


def test_bgr_keeps_each_colours_mean(tarn, picture):
    expected = (levels(picture) - np.array([0.1, 0.2, 0.3])[:, None, None])[::-1]
    np.testing.assert_allclose(feed(tarn, None, "--bgr", "--mean=.1,.2,.3")[0], expected, atol=1e-6)


def test_several_make_a_batch_at_the_size_of_the_first(tarn, tmp_path, picture):
    noise(9, 9).save(tmp_path / "q.png")
    expected = [levels(picture), resized(noise(9, 9), picture.size)]
    for second in ("q.png", "x=q.png"):
        first = second.replace("q", "p")
        result = feed(tarn, ["n", 3, "h", "w"], "--input", second, file=first)
        np.testing.assert_allclose(result, expected, atol=1e-5)
    save(identity([3, 3, 8, 8]), tmp_path / "m.onnx")
    tarn.fails("run", "m.onnx", "--input=p.png", "--input=q.png", saying=["3 pictures, not 2"])


@pytest.mark.parametrize("mode", ["RGB", "P", "L", "1"])
def test_bmp(tarn, tmp_path, mode):
    picture = noise().convert(mode)
    picture.save(tmp_path / "p.bmp")
    result = feed(tarn, [3, "h", "w"], file="p.bmp")
    np.testing.assert_allclose(result, levels(picture.convert("RGB")), atol=1e-6)
    (tmp_path / "p.bmp").write_bytes((tmp_path / "p.bmp").read_bytes()[:-20])
    tarn.fails("run", "m.onnx", "--input", "p.bmp", saying=["BMP", "cut short"])


@pytest.mark.parametrize("mode", ["RGB", "I;16B"])
def test_tiff_is_named(tarn, tmp_path, mode):
    Image.new(mode, (4, 4)).save(tmp_path / "p.tiff")
    save(identity(), tmp_path / "m.onnx")
    tarn.fails("run", "m.onnx", "--input", "p.tiff", saying=["TIFF", "convert it to PNG"])


@pytest.mark.parametrize("encoding", ["ascii", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text", ["1,2\n3,4\n", "a;b\r\n1;2\r\n\r\n", "MM\tBM\n1\t2", "0.5", "81\n"]
)
def test_csv_is_named(tarn, tmp_path, text, encoding):
    (tmp_path / "x.csv").write_bytes(text.encode(encoding))
    save(identity(), tmp_path / "m.onnx")
    tarn.fails("run", "m.onnx", "--input", "x.csv", saying=["CSV", "numpy.save"])
