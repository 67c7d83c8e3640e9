"""Pooling along any axes of an array, with no model: <tarn/pool.h>."""

import operator
from collections.abc import Sequence
from ctypes import byref, c_int64, sizeof
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tarn import _dtypes, _native
from tarn._native import POOL_KINDS, TENSOR, Error, check, lib
from tarn._values import to_value

Array = NDArray[Any]


def _integers(name: str, values: Any, count: int, least: int = -(2**63)) -> list[int]:
    """One number stands for all. The range is checked here because ctypes wraps round."""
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
        windows = map(
            _native.PoolAxis,
            _integers("axes", range(-count, 0) if axes is None else axes, count),
            _integers("kernel", kernel, count),
            _integers("strides", strides, count, least=1),
            _integers("dilations", dilations, count, least=1),
            padding[:count],
            padding[count:],
        )
        self._options = _native.PoolOptions(
            struct_size=sizeof(_native.PoolOptions),
            kind=POOL_KINDS.index(kind),
            threads=threads,
            axes=(_native.PoolAxis * count)(*windows),
            axis_count=count,
            ceil_mode=ceil_mode,
            count_include_pad=count_include_pad,
            p=p,
        )

    def output_shape(self, shape: Sequence[int]) -> tuple[int, ...]:
        rank = len(shape)
        dims, result = (c_int64 * rank)(*_integers("shape", shape, rank)), (c_int64 * rank)()
        check(lib.tarn_pool_output_shape(byref(self._options), dims, rank, result))
        return tuple(result)

    def __call__(self, x: ArrayLike) -> Array:
        x = np.asarray(x)
        y = _empty(self.output_shape(x.shape), x)
        self._call(lib.tarn_pool_forward, x, y, None)
        return y

    def with_indices(self, x: ArrayLike) -> tuple[Array, Array]:
        """The maxima, and each one's index in `x.ravel()`: -1 if the window holds only padding."""
        x = np.asarray(x)
        y = _empty(self.output_shape(x.shape), x)
        indices = np.empty(y.shape, np.int64)
        self._call(lib.tarn_pool_forward, x, y, indices)
        return y, indices

    def backward(
        self, dy: ArrayLike, input_shape: Sequence[int], indices: ArrayLike | None = None
    ) -> Array:
        """The input's gradient, for output gradient `dy`. Max needs the forward call's indices."""
        dy = np.asarray(dy)
        dx = _empty(input_shape, dy)
        self._call(lib.tarn_pool_backward, dy, indices, dx)
        return dx

    def _call(self, function: Any, *arrays: Any) -> None:
        values = [
            a if a is None else to_value(a, TENSOR, TENSOR, _dtypes.UNDEFINED) for a in arrays
        ]
        check(function(byref(self._options), *(value and value.handle for value in values)))
