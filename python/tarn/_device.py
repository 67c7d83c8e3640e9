"""Tensors in a GPU's memory."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from tarn import _dtypes, _values
from tarn._library import core

if TYPE_CHECKING:
    from tarn._core import Value


class DeviceTensor:
    """A dense tensor on the GPU, which passes to and from other libraries by DLPack.

    It shares the memory of a `source` that is on the GPU, and copies any other.
    """

    def __init__(self, source: Any) -> None:
        given = _values.to_tensor(source)
        on_gpu, element_type, _ = core.locate(given)
        self._value = given if on_gpu else core.on_gpu(core.shape(given), element_type, None)
        if not on_gpu:
            core.copy(given, self._value)

    @classmethod
    def _holding(cls, value: Value) -> DeviceTensor:
        tensor = cls.__new__(cls)
        tensor._value = value
        return tensor

    @classmethod
    def _at(cls, address: int | None, shape: Sequence[int], dtype: DTypeLike) -> DeviceTensor:
        number = _dtypes.from_numpy(np.dtype(dtype))
        return cls._holding(core.on_gpu(tuple(map(int, shape)), number, address))

    @classmethod
    def zeros(cls, shape: Sequence[int], dtype: DTypeLike = np.float32) -> DeviceTensor:
        return cls._at(None, shape, dtype)

    @property
    def shape(self) -> tuple[int, ...]:
        return core.shape(self._value)

    @property
    def dtype(self) -> np.dtype[Any]:
        return _dtypes.to_numpy(core.locate(self._value)[1])

    def data_ptr(self) -> int:
        return core.locate(self._value)[2]

    def numpy(self) -> NDArray[Any]:
        """A copy in the host's memory."""
        array = np.empty(self.shape, self.dtype)
        core.copy(self._value, _values.to_target(array))
        return array

    def copy_from(self, source: Any) -> None:
        """Takes the values of an array or a tensor of the same type and shape."""
        core.copy(_values.to_tensor(source), self._value)

    def __dlpack__(self, *, copy: bool | None = None, **_ignored: Any) -> object:
        """No stream has to wait, as Tarn's work on a tensor has finished when a call returns."""
        if not copy:
            return core.to_dlpack(self._value)
        twin = self.zeros(self.shape, self.dtype)
        twin.copy_from(self)
        return twin.__dlpack__()

    def __dlpack_device__(self) -> tuple[int, int]:
        return _values.DLPACK_CUDA, 0

    def __repr__(self) -> str:
        return f"DeviceTensor({self.dtype}, {list(self.shape)})"
