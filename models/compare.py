"""How far a model's outputs are from a reference."""

from collections.abc import Sequence

import numpy as np

from models.store import Array

# For whole networks in float32, as a share of the largest reference output.
TOLERANCE = 1e-3

# A narrow file's distance from its original is a sum of roundings, each of which may fall either
# way in two correct runtimes. Ours may be this many times the peer's.
NARROW_MARGIN = 1.1


class MismatchError(Exception):
    pass


def _error(actual: Array, expected: Array) -> float:
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        raise MismatchError(
            f"got {actual.dtype}{list(actual.shape)}, not {expected.dtype}{list(expected.shape)}"
        )
    if np.array_equal(actual, expected):
        return 0.0
    if expected.dtype.kind != "f":
        raise MismatchError(f"{np.count_nonzero(actual != expected)} integers differ")
    return float(np.abs(actual - expected).max() / np.abs(expected).max())


def compare(actual: Sequence[Array], expected: Sequence[Array], tolerance: float) -> float:
    """Returns the largest difference as a share of the largest value of the same output."""
    errors = [_error(a, e) for a, e in zip(actual, expected, strict=True)]
    for index, error in enumerate(errors):
        if not error <= tolerance:  # also for NaN
            raise MismatchError(f"output {index} is off by {error:.1e}; the limit is {tolerance:g}")
    return max(errors)


def distance(actual: Sequence[Array], expected: Sequence[Array]) -> float:
    """The root mean square of the differences, as a share of that of the expected values."""
    pairs = [(a.astype(float), e.astype(float)) for a, e in zip(actual, expected, strict=True)]
    if any(a.shape != e.shape for a, e in pairs):
        raise MismatchError("the shapes differ from the original's")
    squares = sum(np.square(a - e).sum() for a, e in pairs)
    return float(np.sqrt(squares / sum(np.square(e).sum() for _, e in pairs)))


def spectrogram(sound: Array) -> Array:
    """Magnitudes in frames of 1,024 samples. Unlike the samples, they do not depend on phase."""
    frames = np.lib.stride_tricks.sliding_window_view(sound.ravel(), 1024)[::256]
    return np.abs(np.fft.rfft(frames * np.hanning(1024)))
