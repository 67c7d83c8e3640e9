"""Loads libtarn and declares what its headers do. ctypes releases the GIL during each call."""

import ctypes
import os
from ctypes import (
    POINTER,
    Structure,
    c_bool,
    c_char_p,
    c_double,
    c_int,
    c_int32,
    c_int64,
    c_size_t,
    c_uint64,
    c_void_p,
)
from pathlib import Path
from typing import Any

# The C enumerations, each in the order of its values.
TENSOR, SEQUENCE, OPTIONAL = range(3)
DEVICE_CPU, DEVICE_CUDA, DEVICE_AUTO = range(3)
STORAGE_DEFAULT, STORAGE_COPY, STORAGE_BORROW = range(3)
KERNELS = ("auto", "onednn", "native", "reference")
POOL_KINDS = ("max", "average", "lp")
CODES = (
    "ok",
    "invalid_argument",
    "invalid_model",
    "unsupported",
    "io_error",
    "out_of_memory",
    "limit_exceeded",
    "device_error",
    "cancelled",
    "internal_error",
)


class Error(RuntimeError):
    """A failure, with the library's message. `code` says what kind, such as "invalid_model"."""

    def __init__(self, message: str, code: str = "invalid_argument") -> None:
        super().__init__(message)
        self.code = code


WarningCallback = ctypes.CFUNCTYPE(None, c_void_p, c_char_p)


class String(Structure):
    _fields_ = (("data", c_void_p), ("size", c_size_t))


class Binding(Structure):
    _fields_ = (("name", c_char_p), ("value", c_void_p))


class Options(Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("on_warning", WarningCallback),
        ("user", c_void_p),
        ("external_data_dir", c_char_p),
        ("threads", c_int32),
        ("device", c_int),
        ("kernels", c_int),
        ("storage", c_int),
        ("describe_only", c_bool),
        ("no_fallback", c_bool),
        ("memory_limit", c_uint64),
        ("no_winograd", c_bool),
        ("name", c_char_p),
        ("allow_newer_opset", c_bool),
    )


class Port(Structure):
    _fields_ = (
        ("name", c_char_p),
        ("kind", c_int),
        ("item_kind", c_int),
        ("type", c_int),
        ("rank", c_int32),
        ("dims", POINTER(c_int64)),
        ("dim_names", POINTER(c_char_p)),
        ("has_default", c_bool),
    )


class ModelInfo(Structure):
    """Only the leading fields, which are the ones in use here."""

    _fields_ = (
        ("ir_version", c_int64),
        ("producer", c_char_p),
        ("inputs", POINTER(POINTER(Port))),
        ("input_count", c_size_t),
        ("outputs", POINTER(POINTER(Port))),
        ("output_count", c_size_t),
    )


class PoolAxis(Structure):
    _fields_ = tuple(
        (name, c_int64) for name in ("axis", "kernel", "stride", "dilation", "pad_begin", "pad_end")
    )


class PoolOptions(Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("kind", c_int),
        ("threads", c_int32),
        ("axes", POINTER(PoolAxis)),
        ("axis_count", c_size_t),
        ("ceil_mode", c_bool),
        ("count_include_pad", c_bool),
        ("p", c_double),
    )


_ptr = c_void_p
_SIGNATURES: dict[str, tuple[Any, ...]] = {  # the result, then the parameters
    "tarn_version": (c_char_p,),
    "tarn_status_code": (c_int, _ptr),
    "tarn_status_message": (c_char_p, _ptr),
    "tarn_status_free": (None, _ptr),
    "tarn_tensor_create": (_ptr, c_int, _ptr, c_size_t, _ptr, _ptr),
    "tarn_tensor_wrap": (_ptr, c_int, _ptr, c_size_t, _ptr, _ptr),
    "tarn_sequence_create": (_ptr, c_int, _ptr, c_size_t, _ptr),
    "tarn_optional_create": (_ptr, _ptr, _ptr),
    "tarn_value_free": (None, _ptr),
    "tarn_value_kind": (c_int, _ptr),
    "tarn_value_dtype": (c_int, _ptr),
    "tarn_value_item_count": (c_size_t, _ptr),
    "tarn_value_item": (_ptr, _ptr, c_size_t),
    "tarn_tensor_rank": (c_size_t, _ptr),
    "tarn_tensor_dims": (POINTER(c_int64), _ptr),
    "tarn_tensor_data": (_ptr, _ptr),
    "tarn_session_open": (_ptr, c_char_p, _ptr, _ptr),
    "tarn_session_open_memory": (_ptr, c_char_p, c_size_t, _ptr, _ptr),
    "tarn_session_free": (None, _ptr),
    "tarn_session_info": (POINTER(ModelInfo), _ptr),
    "tarn_session_run": (_ptr, _ptr, _ptr, _ptr, c_size_t, _ptr, c_size_t),
    "tarn_pool_output_shape": (_ptr, _ptr, _ptr, c_size_t, _ptr),
    "tarn_pool_forward": (_ptr, _ptr, _ptr, _ptr, _ptr),
    "tarn_pool_backward": (_ptr, _ptr, _ptr, _ptr, _ptr),
}


def _find_library() -> str:
    if chosen := os.environ.get("TARN_LIBRARY"):
        return chosen
    package = Path(__file__).resolve().parent
    places = (package / "lib" / "libtarn.so", package.parent.parent / "build" / "libtarn.so")
    for place in places:
        if place.exists():
            return str(place)
    raise ImportError(
        f"found neither {places[0]} nor {places[1]}; run scripts/build, or set TARN_LIBRARY"
    )


def _load() -> ctypes.CDLL:
    try:
        library = ctypes.CDLL(_find_library())
        for name, (result, *parameters) in _SIGNATURES.items():
            function = getattr(library, name)
            function.restype, function.argtypes = result, parameters
    except (OSError, AttributeError) as error:
        raise ImportError(f"cannot load libtarn: {error}") from None
    return library


lib = _load()


def check(status: int | None) -> None:
    """Frees a failed status and raises it."""
    if status:
        message, code = lib.tarn_status_message(status), lib.tarn_status_code(status)
        lib.tarn_status_free(status)
        raise Error(message.decode(errors="replace"), CODES[min(code, len(CODES) - 1)])


def encode(text: str) -> bytes:
    """A model's text may be any bytes; this and `decode` carry them through unchanged."""
    return text.encode(errors="surrogateescape")


def decode(raw: bytes) -> str:
    return raw.decode(errors="surrogateescape")


def c_string(raw: bytes) -> bytes:
    if b"\0" in raw:
        raise Error(f"{raw!r} holds a NUL character")
    return raw
