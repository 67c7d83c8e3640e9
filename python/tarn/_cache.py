"""Keys or values that grow in place, from one run to the next."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from tarn import _dtypes
from tarn._errors import Error
from tarn._library import core


class Cache:
    """Give it as a model's past and as its present, and a run writes only the new rows.

    `shape` has the most rows that it can hold as its last axis but one, as in
    (batch, heads, most_tokens, head_size). It starts with none.
    """

    def __init__(self, shape: Sequence[int], dtype: DTypeLike = np.float32) -> None:
        self._memory = np.zeros(shape, dtype)
        self._value = core.cache(self._memory, _dtypes.from_numpy(self._memory.dtype), 0)

    @property
    def length(self) -> int:
        """The rows in use. Lower it to forget the last ones."""
        return core.shape(self._value)[-2]

    @length.setter
    def length(self, rows: int) -> None:
        if not 0 <= rows <= self.length:
            raise Error(f"the cache has {self.length} rows, so it cannot be cut to {rows}")
        self._value = core.cache(self._memory, _dtypes.from_numpy(self._memory.dtype), rows)

    def numpy(self) -> NDArray[Any]:
        """A view of the rows in use."""
        return self._memory[..., : self.length, :]
