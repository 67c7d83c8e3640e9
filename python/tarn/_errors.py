"""The library's failures and warnings."""

import logging

# In the order of tarn_code.
_CODES = (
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


def make_error(message: str, code: int) -> Error:
    return Error(message, _CODES[min(code, len(_CODES) - 1)])


def warn(message: str) -> None:
    logging.getLogger("tarn").warning("%s", message)
