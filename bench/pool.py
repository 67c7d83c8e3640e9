"""One pooling problem: its geometry, its ONNX node, and the right answer."""

import math
from dataclasses import dataclass

import numpy as np

from models.store import Array

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Pool:
    """`kernel` and `stride` hold for every spatial axis, or are given for each."""

    operator: str  # "Max" or "Average"
    shape: Shape
    kernel: int | Shape
    stride: int | Shape
    pad: int | Shape
    dilation: int = 1
    ceil: bool = False
    count_pads: bool = True
    indices: bool = False
    dtype: str = "float32"

    def _each(self, value: int | Shape) -> Shape:
        return (value,) * (len(self.shape) - 2) if isinstance(value, int) else value

    @property
    def kernels(self) -> Shape:
        return self._each(self.kernel)

    @property
    def strides(self) -> Shape:
        return self._each(self.stride)

    @property
    def pads(self) -> Shape:
        return self._each(self.pad)

    @property
    def dilations(self) -> Shape:
        return self._each(self.dilation)

    def _axis(self, axis: int) -> tuple[int, int]:
        """The number of windows along a spatial axis, and how far the last overhangs the pads."""
        size, stride, pad = self.shape[2 + axis], self.strides[axis], self.pads[axis]
        room = size + 2 * pad - (self.kernels[axis] - 1) * self.dilation - 1
        last = math.ceil(room / stride) if self.ceil else room // stride
        if last * stride >= size + pad:  # No window starts in the far padding.
            last -= 1
        return last + 1, max(last * stride - room, 0)

    @property
    def output_shape(self) -> Shape:
        return (*self.shape[:2], *(self._axis(axis)[0] for axis in range(len(self.kernels))))

    @property
    def overhangs(self) -> Shape:
        return tuple(self._axis(axis)[1] for axis in range(len(self.kernels)))

    def attributes(self) -> dict[str, int | Shape]:
        common = {"kernel_shape": self.kernels, "strides": self.strides, "pads": self.pads * 2}
        if self.operator == "Average":
            return {**common, "ceil_mode": self.ceil, "count_include_pad": self.count_pads}
        return {**common, "ceil_mode": self.ceil, "dilations": self.dilations}

    def _taps(self, x: Array, axis: int, padding: float, overhang: float) -> list[Array]:
        """For each position in the window along one axis, what every window sees there."""
        count, extra = self._axis(axis)
        x = np.moveaxis(x, 2 + axis, 0)
        pads = np.full((self.pads[axis], *x.shape[1:]), padding, x.dtype)
        x = np.concatenate([pads, x, pads, np.full((extra, *x.shape[1:]), overhang, x.dtype)])
        starts = range(0, self.kernels[axis] * self.dilation, self.dilation)
        return [np.moveaxis(x[at :: self.strides[axis]][:count], 0, 2 + axis) for at in starts]

    def _average(self, x: Array) -> list[Array]:
        mean = x.astype(np.float64)
        for axis in range(len(self.kernels)):
            ones = np.ones([size if i == 2 + axis else 1 for i, size in enumerate(x.shape)])
            cells = sum(self._taps(ones, axis, self.count_pads, 0))
            mean = np.divide(sum(self._taps(mean, axis, 0, 0)), cells)
        return [mean.astype(x.dtype)]

    def _max(self, x: Array) -> list[Array]:
        lowest = -np.inf if x.dtype.kind == "f" else np.iinfo(x.dtype).min
        where = np.arange(x.size).reshape(x.shape) if self.indices else None
        # The last axis goes first, so that a tie is won by the earliest element in memory.
        for axis in reversed(range(len(self.kernels))):
            values = np.stack(self._taps(x, axis, lowest, lowest))
            x = values.max(axis=0)
            if where is not None:
                places = np.stack(self._taps(where, axis, -1, -1))
                where = np.take_along_axis(places, values.argmax(axis=0)[None], 0)[0]
        return [x] if where is None else [x, where]

    def reference(self, x: Array) -> list[Array]:
        return self._average(x) if self.operator == "Average" else self._max(x)
