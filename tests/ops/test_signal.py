"""DFT, STFT, the window functions and MelWeightMatrix."""

import numpy as np
import pytest
from nodekit import ROUNDING, Node, every_kernel
from samples import integers, normal, pick


def as_complex(x):
    return x[..., 0] + 1j * x[..., 1] if x.shape[-1] == 2 else x[..., 0]


def as_parts(z):
    return np.stack([z.real, z.imag], -1) if np.iscomplexobj(z) else z[..., None]


@pytest.mark.parametrize("name", ["fft", "ifft", "rfft", "irfft"])
def test_dft_matches_numpy(name):
    rng = np.random.default_rng(1)
    for _ in range(30):
        parts = {"rfft": 1, "irfft": 2}.get(name, pick(rng, 1, 2))
        x = normal(rng, *integers(rng, 2, 9, pick(rng, 1, 2, 3)), parts, dtype="f8")
        axis, length = int(rng.integers(x.ndim - 1)), pick(rng, None, None, 1, 2, 5, 16, 97, 400)
        expected = as_parts(getattr(np.fft, name)(as_complex(x), length, axis))
        attributes = {"inverse": int(name[0] == "i"), "onesided": int("r" in name)}
        axis -= pick(rng, 0, x.ndim)
        if rng.integers(2):
            case = Node("DFT", x, length, opset=17, axis=axis, **attributes)
        else:
            case = Node("DFT", x, length, axis, opset=20, **attributes)
        case.gives(expected, tolerance=1e-12)


@pytest.mark.parametrize("parts, onesided", [(1, 1), (1, 0), (2, 0)])
@pytest.mark.parametrize("length, windowed", [(64, True), (100, True), (33, False)])
def test_stft_matches_numpy(parts, onesided, length, windowed):
    rng = np.random.default_rng(2)
    x, window = normal(rng, 2, 500, parts), normal(rng, length)
    frames = np.lib.stride_tricks.sliding_window_view(as_complex(x.astype("f8")), length, 1)[:, ::7]
    spectra = (np.fft.rfft if onesided else np.fft.fft)(frames * window if windowed else frames)
    case = Node("STFT", x, 7, *([window] if windowed else [None, length]), onesided=onesided)
    case.gives(as_parts(spectra).astype("f4"), tolerance=ROUNDING, on=every_kernel(threads=2))


@pytest.mark.parametrize("size", [0, 1, 2, 9])
def test_windows(size):
    for op, function in [("HannWindow", np.hanning), ("BlackmanWindow", np.blackman)]:
        Node(op, size, periodic=0, output_datatype=11).gives(function(size), tolerance=1e-14)
        Node(op, size).gives(function(size + 1)[:-1].astype("f4"), tolerance=1e-7)
    case = Node("HammingWindow", size)
    case.matches_onnx()


@pytest.mark.parametrize("bins, length, rate", [(8, 16, 8192), (80, 400, 16000), (40, 255, 22050)])
def test_mel_weights_match_onnx(bins, length, rate):
    case = Node("MelWeightMatrix", bins, length, rate, np.float32(20), np.float32(rate / 2))
    case.matches_onnx()


def test_bad_arguments():
    x = np.ones((1, 8, 1), np.float32)
    Node("DFT", x.repeat(3, 2)).fails("last axis")
    Node("DFT", x.repeat(2, 2), onesided=1).fails("real input")
    Node("DFT", x, 0).fails("dft_length")
    Node("DFT", x, None, -1).fails("axis")
    Node("STFT", x, 0).fails("frame_step")
    Node("STFT", x, 1, None, 9).fails("longer than the signal")
    Node("STFT", x, 1, x.ravel(), 4).fails("the window")
    Node("HannWindow", -1).fails("size")
    Node("MelWeightMatrix", 8, 16, 100, np.float32(30), np.float32(20)).fails("upper_edge_hertz")
    Node("MelWeightMatrix", 8, 16, 100, np.float32(0), np.float32(100)).fails("half the sample")
