"""Python values to Tarn's and back: arrays are tensors, lists sequences, None an empty optional."""

import ctypes
import math
from ctypes import byref, c_int64, c_void_p
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tarn import _dtypes
from tarn._native import OPTIONAL, SEQUENCE, TENSOR, Error, String, check, decode, encode, lib


class Value:
    """Owns one reference to a tarn_value, and keeps alive whatever memory that value wraps."""

    __slots__ = ("__array_interface__", "handle", "memory")
    __array_interface__: dict[str, Any]

    def __init__(self, handle: int | None, memory: object = None) -> None:
        self.handle = handle
        self.memory = memory

    # A default argument, because the module's names may be gone when the interpreter exits.
    def __del__(self, free: Any = lib.tarn_value_free) -> None:
        free(self.handle)


@lru_cache(maxsize=256)
def _c_dims(shape: tuple[int, ...]) -> ctypes.Array[c_int64]:
    return (c_int64 * len(shape))(*shape)


def _string_tensor(array: NDArray[Any]) -> Value:
    texts = [encode(item) if isinstance(item, str) else item for item in array.ravel().tolist()]
    strings = (String * len(texts))()
    for string, text in zip(strings, texts, strict=True):
        if not isinstance(text, bytes):
            raise Error(f"an array of objects must hold str or bytes, not {type(text).__name__}")
        string.data, string.size = ctypes.cast(ctypes.c_char_p(text), c_void_p), len(text)
    handle, dims = c_void_p(), _c_dims(array.shape)
    check(lib.tarn_tensor_create(_dtypes.STRING, dims, array.ndim, strings, byref(handle)))
    return Value(handle.value)


def _as_array(source: Any, declared: int) -> NDArray[Any]:
    """Python's own numbers and lists take the declared type; an array is never converted."""
    if declared == _dtypes.UNDEFINED or hasattr(source, "__array__"):
        return np.asarray(source)
    try:
        return np.array(source, _dtypes.to_numpy(declared))
    except (OverflowError, TypeError, ValueError) as error:
        raise Error(f"cannot make a tensor of {_dtypes.onnx_name(declared)}: {error}") from None


def _tensor(source: Any, declared: int) -> Value:
    if source is None:
        raise Error("expected a tensor, not None")
    array = source if type(source) is np.ndarray else _as_array(source, declared)
    number = _dtypes.from_numpy(array.dtype)
    if number == _dtypes.STRING:
        return _string_tensor(array)
    flags = array.flags
    if not (flags.c_contiguous and flags.aligned and array.dtype.isnative):
        array = array.astype(_dtypes.to_numpy(number), order="C")
    handle, dims = c_void_p(), _c_dims(array.shape)
    check(lib.tarn_tensor_wrap(number, dims, array.ndim, array.ctypes.data, byref(handle)))
    return Value(handle.value, array)


def to_value(source: Any, kind: int, item_kind: int, declared: int) -> Value:
    """Makes the kind of value that a model's input declares. Ordinary arrays are not copied."""
    if kind == TENSOR:
        return _tensor(source, declared)
    handle = c_void_p()
    if kind == OPTIONAL:
        item = None if source is None else to_value(source, item_kind, TENSOR, declared)
        check(lib.tarn_optional_create(item and item.handle, byref(handle)))
        return Value(handle.value, item)
    if not isinstance(source, list | tuple):
        raise Error(f"expected a list of tensors, not {type(source).__name__}")
    items = [_tensor(element, declared) for element in source]
    handles = (c_void_p * len(items))(*(element.handle for element in items))
    number = lib.tarn_value_dtype(handles[0]) if items else declared
    check(lib.tarn_sequence_create(number, handles, len(items), byref(handle)))
    return Value(handle.value, items)


def _array(handle: int | None, owner: Value) -> NDArray[Any]:
    number = lib.tarn_value_dtype(handle)
    dtype = _dtypes.to_numpy(number)
    rank = lib.tarn_tensor_rank(handle)
    shape = tuple(lib.tarn_tensor_dims(handle)[:rank]) if rank else ()
    if 0 in shape:
        return np.empty(shape, dtype)
    data = lib.tarn_tensor_data(handle)
    if number == _dtypes.STRING:
        strings = (String * math.prod(shape)).from_address(data)
        texts = [decode(ctypes.string_at(s.data, s.size)) if s.size else "" for s in strings]
        return np.array(texts, dtype).reshape(shape)
    # NumPy reads this once, and keeps the owner alive as the array's base.
    raw = f"|V{dtype.itemsize}"
    owner.__array_interface__ = {"data": (data, False), "shape": shape, "typestr": raw}
    return np.asarray(owner).view(dtype)


def _item(container: int | None, index: int, owner: Value) -> Any:
    handle = lib.tarn_value_item(container, index)
    if lib.tarn_value_kind(handle) == TENSOR:
        # Containers may share their tensors with each other, so a write must not reach them.
        return _array(handle, owner).copy()
    return _container(handle, owner)


def _container(handle: int | None, owner: Value) -> Any:
    items = [_item(handle, index, owner) for index in range(lib.tarn_value_item_count(handle))]
    if lib.tarn_value_kind(handle) == SEQUENCE:
        return items
    return items[0] if items else None


def from_value(value: Value) -> Any:
    """A numeric tensor becomes an array over the value's own memory."""
    if lib.tarn_value_kind(value.handle) == TENSOR:
        return _array(value.handle, value)
    return _container(value.handle, value)
