"""A loaded model."""

import logging
import os
import weakref
from collections.abc import Mapping, Sequence
from ctypes import byref, c_void_p, sizeof
from dataclasses import dataclass, replace
from typing import Any

from tarn import _dtypes, _native
from tarn._native import OPTIONAL, SEQUENCE, TENSOR, Binding, Error, c_string, check, encode, lib
from tarn._values import Value, from_value, to_value

_CPU, _CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"


@dataclass(slots=True, kw_only=True)
class SessionOptions:
    intra_op_num_threads: int = 0
    """Threads for one run; 0 for the CPUs that affinity and the cgroup quota allow."""
    kernels: str = "auto"
    """Which CPU kernels are tried first: "auto", "onednn", "native" or "reference"."""
    external_data_dir: str | os.PathLike[str] | None = None
    """Where external data lies. By default the model file's folder; for bytes, nowhere."""
    memory_limit: int = 0
    """The most bytes that the session may allocate; 0 for no limit."""
    no_winograd: bool = False
    """Compute 3x3 convolutions directly: slower, with less rounding."""
    allow_newer_opset: bool = False
    """Read a file of a newer opset as the newest that Tarn knows."""
    map_files: bool = False
    """Leave weights in their files, which must not change while the session is open."""


@dataclass(frozen=True)
class NodeArg:
    """An input or output, as the model declares it."""

    name: str
    type: str
    """Such as "tensor(float)" or "optional(seq(tensor(int64)))"."""
    shape: list[int | str | None]
    """A free dimension is its name, or None. Empty if the model gives no rank."""


def _describe(port: _native.Port) -> NodeArg:
    text = f"tensor({_dtypes.onnx_name(port.type)})"
    if SEQUENCE in (port.kind, port.item_kind):
        text = f"seq({text})"
    if port.kind == OPTIONAL:
        text = f"optional({text})"
    shape = [
        port.dims[axis] if port.dims[axis] >= 0 else _native.decode(port.dim_names[axis]) or None
        for axis in range(port.rank)
    ]
    return NodeArg(_native.decode(port.name), text, shape)


def _device(providers: Sequence[str]) -> int:
    for provider in providers:
        if provider not in (_CPU, _CUDA):
            raise Error(f"unknown provider {provider!r}; expected {_CPU!r} or {_CUDA!r}")
    if not providers or providers[0] == _CPU:
        return _native.DEVICE_CPU
    return _native.DEVICE_AUTO if _CPU in providers else _native.DEVICE_CUDA


def _log_warning(_user: int | None, message: bytes) -> None:
    logging.getLogger("tarn").warning("%s", message.decode(errors="replace"))


_on_warning = _native.WarningCallback(_log_warning)


def _open(model: str | bytes, options: SessionOptions, providers: Sequence[str]) -> c_void_p:
    if options.kernels not in _native.KERNELS:
        raise Error(f"unknown kernels {options.kernels!r}; expected one of {_native.KERNELS}")
    if not 0 <= options.intra_op_num_threads < 2**31:
        raise Error(f"intra_op_num_threads cannot be {options.intra_op_num_threads}")
    if not 0 <= options.memory_limit < 2**64:
        raise Error(f"memory_limit cannot be {options.memory_limit}")
    folder = options.external_data_dir
    # The session keeps its bytes for pickling, so the library need not copy them.
    in_place = options.map_files or isinstance(model, bytes)
    settings = _native.Options(
        struct_size=sizeof(_native.Options),
        on_warning=_on_warning,
        external_data_dir=None if folder is None else c_string(os.fsencode(folder)),
        threads=options.intra_op_num_threads,
        device=_device(providers),
        kernels=_native.KERNELS.index(options.kernels),
        storage=_native.STORAGE_BORROW if in_place else _native.STORAGE_COPY,
        memory_limit=options.memory_limit,
        allow_newer_opset=options.allow_newer_opset,
        no_winograd=options.no_winograd,
    )
    handle = c_void_p()
    if isinstance(model, bytes):
        check(lib.tarn_session_open_memory(model, len(model), byref(settings), byref(handle)))
    else:
        check(lib.tarn_session_open(c_string(os.fsencode(model)), byref(settings), byref(handle)))
    return handle


class InferenceSession:
    """A model, loaded from a path or from its bytes. Many threads may run it at once.

    `providers` lists "CUDAExecutionProvider", "CPUExecutionProvider" (the default) or both, in
    order of preference. Warnings go to the "tarn" logger. A pickle holds the path or the bytes,
    and unpickling loads the model again.
    """

    def __init__(
        self,
        path_or_bytes: str | os.PathLike[str] | bytes | bytearray | memoryview,
        sess_options: SessionOptions | None = None,
        providers: Sequence[str] | None = None,
    ) -> None:
        model: str | bytes
        if isinstance(path_or_bytes, bytes | bytearray | memoryview):
            model = bytes(path_or_bytes)
        else:
            model = os.path.join(os.getcwd(), path_or_bytes)  # A pickle may be loaded elsewhere.
        options = replace(sess_options or SessionOptions())
        self._arguments = (model, options, tuple(providers or ()))
        self._handle = _open(*self._arguments)
        # Not at exit, when a daemon thread may still be in a run.
        weakref.finalize(self, lib.tarn_session_free, self._handle).atexit = False

        info = lib.tarn_session_info(self._handle)[0]
        self._inputs = [port[0] for port in info.inputs[: info.input_count]]
        self._outputs = [port[0] for port in info.outputs[: info.output_count]]
        self._input_types = {
            _native.decode(port.name): (port.name, port.kind, port.item_kind, port.type)
            for port in self._inputs
        }
        self._output_names = [port.name for port in self._outputs]
        self._optional_inputs = {
            _native.decode(port.name): None for port in self._inputs if port.kind == OPTIONAL
        }

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._arguments

    def get_inputs(self) -> list[NodeArg]:
        return [_describe(port) for port in self._inputs if not port.has_default]

    def get_overridable_initializers(self) -> list[NodeArg]:
        """The inputs that have a default in the model."""
        return [_describe(port) for port in self._inputs if port.has_default]

    def get_outputs(self) -> list[NodeArg]:
        return [_describe(port) for port in self._outputs]

    def run(self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any]) -> list[Any]:
        """Returns the named outputs; all of them for None.

        A tensor is a NumPy array, a sequence is a list, and an optional is its content or None.
        Strings come back as arrays of str objects.
        """
        if self._optional_inputs:
            input_feed = {**self._optional_inputs, **input_feed}
        values = [self._bind(name, source) for name, source in input_feed.items()]
        inputs = (Binding * len(values))(*[Binding(name, value.handle) for name, value in values])
        names = [c_string(encode(n)) for n in output_names] if output_names else self._output_names
        outputs = (Binding * len(names))(*map(Binding, names))
        check(lib.tarn_session_run(self._handle, None, inputs, len(values), outputs, len(names)))
        # Own every result before converting any, so that an exception leaks none.
        results = [Value(output.value) for output in outputs]
        return [from_value(result) for result in results]

    def _bind(self, name: str, source: Any) -> tuple[bytes, Value]:
        # An unknown name goes on to the library, whose message lists the right ones.
        raw, kind, item_kind, declared = self._input_types.get(name) or (
            c_string(encode(name)),
            TENSOR,
            TENSOR,
            _dtypes.UNDEFINED,
        )
        try:
            return raw, to_value(source, kind, item_kind, declared)
        except Error as error:
            raise Error(f'input "{name}": {error}', error.code) from None
