"""ONNX Runtime's exceptions. Each is a tarn.Error too."""

import os

from tarn._errors import Error


class Fail(Error): ...


class InvalidArgument(Error): ...


class InvalidGraph(Error): ...


class InvalidProtobuf(Error): ...


class NoSuchFile(Error): ...


class NotImplemented(Error): ...


class RuntimeException(Error): ...


class EPFail(Error): ...


# Tarn never raises these, but programs name them.
class DeviceReset(Error): ...


class EngineError(Error): ...


class ModelLoadCanceled(Error): ...


class ModelLoaded(Error): ...


class ModelRequiresCompilation(Error): ...


class NoModel(Error): ...


class NotFound(Error): ...


_OF_A_RUN = {
    "invalid_argument": InvalidArgument,
    "unsupported": NotImplemented,
    "device_error": EPFail,
    "out_of_memory": RuntimeException,
}
# The library's words for a file that does not parse at all.
_NOT_PROTOBUF = ("not an ONNX", "cut short, or", "this is a", "the file is empty")


def of_run(error: Error) -> Error:
    return _OF_A_RUN.get(error.code, Fail)(str(error), error.code)


def of_load(error: Error, model: str | bytes) -> Error:
    if error.code == "io_error" and isinstance(model, str) and not os.path.exists(model):
        return NoSuchFile(str(error), error.code)
    if error.code != "invalid_model":
        return of_run(error)
    unparsed = any(words in str(error) for words in _NOT_PROTOBUF)
    return (InvalidProtobuf if unparsed else InvalidGraph)(str(error), error.code)


def lacking(feature: str) -> Error:
    return NotImplemented(f"Tarn does not offer {feature}", "unsupported")
