"""Pooling along any axes of an array, with no model: <tarn/pool.h>."""

import operator
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tarn._errors import Error
from tarn._library import core
from tarn._values import to_array, to_tensor

# In the order of tarn_pool_kind.
POOL_KINDS = ("max", "average", "lp")

Array = NDArray[Any]


def _integers(name: str, values: Any, count: int, least: int = -(2**63)) -> list[int]:
    """One number stands for all."""
    numbers = [operator.index(v) for v in (values if np.ndim(values) else [values] * count)]
    if len(numbers) != count:
        raise Error(f"{name} has {len(numbers)} values; expected {count}")
    for number in numbers:
        if not least <= number < 2**63:
            raise Error(f"{name} cannot hold {number}")
    return numbers


def _empty(shape: Sequence[int], like: Array) -> Array:
    """In native byte order, so that the library writes into it and not into a converted copy."""
    return np.empty(shape, like.dtype.newbyteorder("="))


class Pool:
    """A window that slides along `axes`, by default the last `len(kernel)`.

    `strides` and `dilations` are one number or one for each axis. `pads` is one number or, as in
    ONNX, all the beginnings and then all the ends. Many threads may use one Pool at once.
    """

    def __init__(
        self,
        kind: Literal["max", "average", "lp"],
        kernel: Sequence[int],
        *,
        axes: Sequence[int] | None = None,
        strides: int | Sequence[int] = 1,
        dilations: int | Sequence[int] = 1,
        pads: int | Sequence[int] = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = False,
        p: float = 2,
        threads: int = 0,
    ) -> None:
        if kind not in POOL_KINDS:
            raise Error(f"unknown kind {kind!r}; expected one of {POOL_KINDS}")
        if not 0 <= threads < 2**31:
            raise Error(f"threads cannot be {threads}")
        # The library would take a zero, here and in strides and dilations, for the default.
        if p == 0:
            raise Error("p cannot be 0")
        count = len(kernel)
        padding = _integers("pads", pads, 2 * count)
        windows = zip(
            _integers("axes", range(-count, 0) if axes is None else axes, count),
            _integers("kernel", kernel, count),
            _integers("strides", strides, count, least=1),
            _integers("dilations", dilations, count, least=1),
            padding[:count],
            padding[count:],
            strict=True,
        )
        structs = np.array(list(windows), np.int64).tobytes()
        self._options = (POOL_KINDS.index(kind), threads, structs, ceil_mode, count_include_pad, p)

    def output_shape(self, shape: Sequence[int]) -> tuple[int, ...]:
        return core.pool_output_shape(self._options, tuple(_integers("shape", shape, len(shape))))

    def __call__(self, x: ArrayLike) -> Array:
        x = to_array(x)
        y = _empty(core.pool_output_shape(self._options, x.shape), x)
        self._run(x, y, None)
        return y

    def with_indices(self, x: ArrayLike) -> tuple[Array, Array]:
        """The maxima, and each one's index in `x.ravel()`: -1 if the window holds only padding."""
        x = to_array(x)
        y = _empty(core.pool_output_shape(self._options, x.shape), x)
        indices = np.empty(y.shape, np.int64)
        self._run(x, y, indices)
        return y, indices

    def backward(
        self, dy: ArrayLike, input_shape: Sequence[int], indices: ArrayLike | None = None
    ) -> Array:
        """The input's gradient, for output gradient `dy`. Max needs the forward call's indices."""
        dy = to_array(dy)
        dx = _empty(input_shape, dy)
        self._run(dy, dx, indices, backward=True)
        return dx

    def _run(self, given: Array, result: Array, indices: Any, backward: bool = False) -> None:
        places = None if indices is None else to_tensor(indices)
        core.pool_run(self._options, backward, to_tensor(given), to_tensor(result), places)
