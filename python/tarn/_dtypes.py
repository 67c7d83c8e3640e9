"""Element types: their numbers in ONNX, and their names there and in NumPy."""

from functools import cache
from typing import Any

import numpy as np

from tarn._errors import Error

UNDEFINED, STRING = 0, 8

# By number: ONNX's name, then NumPy's or that of the ml_dtypes package.
_NAMES = {
    1: ("float", "float32"),
    2: ("uint8", "uint8"),
    3: ("int8", "int8"),
    4: ("uint16", "uint16"),
    5: ("int16", "int16"),
    6: ("int32", "int32"),
    7: ("int64", "int64"),
    8: ("string", "object"),
    9: ("bool", "bool"),
    10: ("float16", "float16"),
    11: ("double", "float64"),
    12: ("uint32", "uint32"),
    13: ("uint64", "uint64"),
    14: ("complex64", "complex64"),
    15: ("complex128", "complex128"),
    16: ("bfloat16", "bfloat16"),
    17: ("float8e4m3fn", "float8_e4m3fn"),
    18: ("float8e4m3fnuz", "float8_e4m3fnuz"),
    19: ("float8e5m2", "float8_e5m2"),
    20: ("float8e5m2fnuz", "float8_e5m2fnuz"),
    21: ("uint4", "uint4"),
    22: ("int4", "int4"),
    23: ("float4e2m1", "float4_e2m1fn"),
    24: ("float8e8m0", "float8_e8m0fnu"),
    25: ("uint2", "uint2"),
    26: ("int2", "int2"),
}
_FIRST_ML_DTYPE = 16
_NUMBERS = {numpy_name: number for number, (_, numpy_name) in _NAMES.items()}


def onnx_name(number: int) -> str:
    return _NAMES[number][0] if number in _NAMES else "undefined"


@cache
def to_numpy(number: int) -> np.dtype[Any]:
    name = _NAMES[number][1]
    if number < _FIRST_ML_DTYPE:
        return np.dtype(name)
    try:
        import ml_dtypes

        dtype: np.dtype[Any] = np.dtype(getattr(ml_dtypes, name))
    except (ImportError, AttributeError):
        raise Error(f"{name} tensors need a recent ml_dtypes package", "unsupported") from None
    return dtype


@cache
def from_numpy(dtype: np.dtype[Any]) -> int:
    if dtype.kind in "STU":
        return STRING
    if dtype.name not in _NUMBERS:
        raise Error(f"ONNX has no type for arrays of {dtype}")
    return _NUMBERS[dtype.name]
