"""Python's values to the library's. The extension takes ordinary arrays without coming here."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from tarn import _dtypes
from tarn._cache import Cache
from tarn._errors import Error
from tarn._library import core

if TYPE_CHECKING:
    from tarn._core import Value

# In the order of tarn_kind.
TENSOR, SEQUENCE, OPTIONAL, MAP, MAP_ROWS = range(5)

# As DLPack numbers them.
DLPACK_CUDA, _DLPACK_MANAGED, _DEFAULT_STREAM = 2, 13, 1


def _to_strings(array: NDArray[Any]) -> Value:
    try:
        return core.strings(array.ravel().tolist(), array.shape)
    except TypeError:
        other = next(type(x) for x in array.flat if not isinstance(x, str | bytes))
        raise Error(f"an array of objects must hold str or bytes, not {other.__name__}") from None


def _as_array(source: Any, declared: int) -> NDArray[Any]:
    """Python's own numbers and lists take the declared type; an array is never converted."""
    if declared == _dtypes.UNDEFINED or hasattr(source, "__array__"):
        return np.asarray(source)
    try:
        return np.array(source, _dtypes.to_numpy(declared))
    except (OverflowError, TypeError, ValueError) as error:
        raise Error(f"cannot make a tensor of {_dtypes.onnx_name(declared)}: {error}") from None


def _speaks_dlpack(source: Any) -> bool:
    return hasattr(source, "__dlpack__") and not isinstance(source, np.ndarray)


def is_on_gpu(source: Any) -> bool:
    locate = getattr(source, "__dlpack_device__", None)
    return locate is not None and locate()[0] in (DLPACK_CUDA, _DLPACK_MANAGED)


def _export(source: Any) -> object:
    """A run follows the default stream, so the producer is asked to make that wait for its own."""
    return source.__dlpack__(stream=_DEFAULT_STREAM) if is_on_gpu(source) else source.__dlpack__()


def _from_dlpack(source: Any, *, may_copy: bool = True) -> Value:
    try:
        value = core.from_dlpack(_export(source))
        # NumPy lacks PyTorch's bfloat16, and cannot read a GPU's memory.
        if value is None and may_copy and hasattr(source, "contiguous"):
            value = core.from_dlpack(_export(source.contiguous()))
        if value is None and (is_on_gpu(source) or not may_copy):
            raise Error("a tensor on a GPU must be contiguous")
        return value or to_tensor(np.from_dlpack(source))
    except BufferError as error:
        raise Error(str(error)) from None


def to_tensor(source: Any, declared: int = _dtypes.UNDEFINED) -> Value:
    """Dense, aligned arrays in native byte order are not copied."""
    if source is None:
        raise Error("expected a tensor, not None")
    if isinstance(source, Cache):
        return source._value
    if _speaks_dlpack(source):
        return _from_dlpack(source)
    array = _as_array(source, declared)
    number = _dtypes.from_numpy(array.dtype)
    if number == _dtypes.STRING:
        return _to_strings(array)
    if not (array.flags.c_contiguous and array.flags.aligned and array.dtype.isnative):
        array = array.astype(_dtypes.to_numpy(number), order="C")
    return core.tensor(array, number)


def to_array(source: Any) -> NDArray[Any]:
    """As numpy.asarray, but also for tensors of the types that only DLPack can pass."""
    return np.asarray(core.to_python(_from_dlpack(source)) if _speaks_dlpack(source) else source)


def to_target(array: Any) -> Value:
    """For the library to write into, so it is never a copy."""
    if isinstance(array, Cache):
        return array._value
    if is_on_gpu(array):
        return _from_dlpack(array, may_copy=False)
    if not isinstance(array, np.ndarray):
        given = type(array).__name__
        raise Error(f"an output goes into an array or a Cache, or a tensor on a GPU, not {given}")
    flags = array.flags
    if not (flags.c_contiguous and flags.aligned and flags.writeable and array.dtype.isnative):
        raise Error("an output's array must be writable, C-contiguous and aligned")
    if _dtypes.from_numpy(array.dtype) == _dtypes.STRING:
        raise Error("strings cannot be written into an array")
    return to_tensor(array)


def _to_map(rows: list[Any], kind: int, declared: int, key_type: int) -> Value:
    if not all(isinstance(row, Mapping) for row in rows):
        raise Error("expected a dict" if kind == MAP else "expected a list of dicts")
    if any(row.keys() != rows[0].keys() for row in rows[1:]):
        raise Error("the dicts of a list must all have the same keys")
    keys = list(rows[0]) if rows else []
    lists = [list(map(row.__getitem__, keys) if i else row.values()) for i, row in enumerate(rows)]
    table = _as_array(lists, declared).reshape((len(rows), len(keys))[kind == MAP :])
    whole = (issubclass(cls, int | np.integer) for cls in set(map(type, keys)))
    if key_type != _dtypes.STRING and not all(whole):
        raise Error("the keys must be integers")
    parts = _as_array(keys, key_type), table
    return core.mapping(*(core.plain_tensor(x) or to_tensor(x) for x in parts))


def _to_kind(source: Any, kind: int, item_kind: int, declared: int, key_type: int) -> Value:
    if kind == TENSOR:
        return to_tensor(source, declared)
    if kind == OPTIONAL:
        held = None if source is None else _to_kind(source, item_kind, TENSOR, declared, key_type)
        return core.optional(held)
    if kind == MAP:
        # ONNX Runtime also takes a list of one dict.
        is_single = isinstance(source, list | np.ndarray) and len(source) == 1
        return _to_map([source[0] if is_single else source], kind, declared, key_type)
    if not isinstance(source, list | tuple):
        raise Error(f"expected a list, not {type(source).__name__}")
    if kind == MAP_ROWS:
        return _to_map(list(source), kind, declared, key_type)
    items = [core.plain_tensor(item) or to_tensor(item, declared) for item in source]
    return core.sequence(tuple(items), declared)


class Holder:
    """Stands for `content` as an input."""

    content: Any


def to_input(
    source: Any, name: str, kind: int, item_kind: int, declared: int, key_type: int
) -> Value:
    """Makes the kind of value that a model's input declares."""
    content = source.content if isinstance(source, Holder) else source
    try:
        return _to_kind(content, kind, item_kind, declared, key_type)
    except Error as error:
        raise Error(f'input "{name}": {error}', error.code) from None
