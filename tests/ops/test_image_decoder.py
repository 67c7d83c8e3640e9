"""ImageDecoder, against Pillow."""

import io
import struct
import zlib

import numpy as np
import pytest
from modelkit import save
from nodekit import AUTO, Node
from PIL import Image

PIXELS = np.random.default_rng(0).integers(0, 256, (13, 19, 4), np.uint8)
MODES = {
    "BMP": ["1", "L", "P", "RGB", "RGBA"],
    "JPEG": ["L", "RGB", "CMYK"],
    "JPEG2000": ["L", "LA", "RGB", "RGBA"],
    "PNG": ["1", "L", "LA", "P", "RGB", "RGBA"],
    "PPM": ["1", "L", "RGB"],
    "TIFF": ["1", "L", "P", "RGB", "RGBA"],
    "WEBP": ["RGB", "RGBA"],
}
FILES = [(kind, mode, {}) for kind, modes in MODES.items() for mode in modes] + [
    ("JPEG", "RGB", {"progressive": True, "subsampling": 1}),
    ("JPEG2000", "RGB", {"no_jp2": True}),
    ("TIFF", "RGB", {"compression": "tiff_lzw"}),
    ("WEBP", "RGB", {"lossless": True}),
]


def encode(kind, mode="RGB", **options):
    file = io.BytesIO()
    Image.fromarray(PIXELS).convert(mode).save(file, kind, **options)
    return file.getvalue()


def decoder(data, **attributes):
    return Node("ImageDecoder", np.frombuffer(data, np.uint8), **attributes)


def pillow(data, mode="RGB"):
    return np.asarray(Image.open(io.BytesIO(data)).convert(mode))


def bitmap(width, height, bits, coding, extras, rows):
    header = struct.pack("<IiiHHI20x", 40, width, height, 1, bits, coding) + extras
    return struct.pack("<2s8xI", b"BM", 14 + len(header)) + header + rows


@pytest.mark.filterwarnings("ignore:Palette images")
@pytest.mark.parametrize(("kind", "mode", "options"), FILES)
def test_formats(kind, mode, options):
    data = encode(kind, mode, **options)
    decoder(data).gives(pillow(data), on=AUTO)


def test_pixel_formats():
    data = encode("PNG")
    decoder(data, pixel_format="BGR").gives(PIXELS[..., 2::-1], on=AUTO)
    decoder(data, pixel_format="Grayscale").gives(pillow(data, "L")[..., None], on=AUTO)
    decoder(data, pixel_format="YUV").fails("pixel_format")


PALETTE = b"".join(bytes([10 * i, 0, 0, 0]) for i in range(16))
RGB_565 = struct.pack("<III", 0xF800, 0x7E0, 0x1F)


@pytest.mark.parametrize(
    ("data", "blue"),
    [
        (b"P1 # note\n3 1\n01 0", [[255, 0, 255]]),
        (b"P2\n2 1\n10\n4 10", [[102, 255]]),
        (b"P3 1 2 255 1 2 3\n4 5 6", [[3], [6]]),
        (b"P5 2 1 65535\n\x80\x00\xff\xff", [[128, 255]]),
        (bitmap(1, -2, 16, 3, RGB_565, b"\x1f\0\0\0\x10\0\0\0"), [[255], [132]]),
        (bitmap(3, 2, 8, 1, PALETTE, b"\3\1\0\0\0\3\2\3\4\0\0\1"), [[20, 30, 40], [10, 10, 10]]),
        (bitmap(3, 2, 4, 2, PALETTE, b"\3\x12\0\0\0\2\1\0\1\x50\0\1"), [[0, 50, 0], [10, 20, 10]]),
    ],
)
def test_variants_that_pillow_does_not_write(data, blue):
    assert decoder(data).output()[..., 2].tolist() == blue


@pytest.mark.parametrize("kind", MODES)
def test_a_broken_file_gives_an_empty_image_in_silence(kind, capfd):
    data = encode(kind)
    for size in [0, 2, 9, 30, len(data) // 2]:
        assert decoder(data[:size]).output().shape == (0, 0, 3)
    assert decoder(data[:9], pixel_format="Grayscale").output().shape == (0, 0, 1)
    generator = np.random.default_rng(1)
    for _ in range(20):
        damaged = np.frombuffer(data, np.uint8).copy()
        damaged[generator.integers(len(data) // 2, len(data), 4)] ^= 0x55
        assert decoder(damaged).output().shape in [(0, 0, 3), (13, 19, 3)]
    assert capfd.readouterr() == ("", "")


def test_a_small_file_cannot_claim_a_huge_image():
    png = bytearray(encode("PNG"))
    png[16:24] = struct.pack(">II", 60000, 60000)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    for data in [png, b"P6 60000 60000 255 ", bitmap(60000, 60000, 8, 1, PALETTE, b"\0\1")]:
        decoder(data).fails("60000 by 60000 is past the limit")


def test_a_build_without_the_module_names_the_option(tarn, monkeypatch):
    monkeypatch.setenv("TARN_IMAGE_MODULE", str(tarn.folder / "absent.so"))
    node = Node("ImageDecoder", np.frombuffer(encode("PNG"), np.uint8), constants=[0])
    tarn.fails("run", save(node.model(), tarn.folder / "m.onnx"), saying=["-DTARN_IMAGES=ON"])
