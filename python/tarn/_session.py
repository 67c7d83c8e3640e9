"""A loaded model."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from tarn import _dtypes
from tarn._errors import Error
from tarn._library import core
from tarn._values import MAP, MAP_ROWS, OPTIONAL, SEQUENCE, to_target

if TYPE_CHECKING:
    from tarn._core import Port, Session, Target

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"

# Each in the order of its C enumeration.
_DEVICE_CPU, _DEVICE_CUDA, _DEVICE_AUTO = range(3)
_STORAGE_COPY, _STORAGE_BORROW = 1, 2
_KERNELS = ("auto", "onednn", "native", "reference")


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
    bfloat16_math: bool = False
    """Let float32 products round their operands to bfloat16, on a CPU with AMX."""
    allow_newer_opset: bool = False
    """Read a file of a newer opset as the newest that Tarn knows."""
    no_fallback: bool = False
    """With a GPU, make it an error for a node to run on the CPU."""
    seed: int = 0
    """Makes random operators that have no seed of their own repeat; 0 for none."""
    map_files: bool = False
    """Leave weights in their files, which must not change while the session is open."""
    extra_outputs: Sequence[str] = ()
    """Inner tensors that become outputs too, after the model's own."""


@dataclass(frozen=True)
class NodeArg:
    """An input or output, as the model declares it."""

    name: str
    type: str
    """Such as "tensor(float)" or "optional(seq(tensor(int64)))"."""
    shape: list[int | str | None]
    """A free dimension is its name, or None. Empty if the model gives no rank."""


@dataclass(frozen=True)
class ModelMetadata:
    """What a model says about itself."""

    custom_metadata_map: dict[str, str]
    """Its metadata_props."""
    producer_name: str
    producer_version: str
    domain: str
    version: int
    description: str
    graph_name: str
    graph_description: str


def _describe(port: Port) -> NodeArg:
    name, kind, item_kind, element, key, shape, _ = port
    text = f"tensor({_dtypes.onnx_name(element)})"
    if {MAP, MAP_ROWS} & {kind, item_kind}:
        text = f"map({_dtypes.onnx_name(key)},{text})"
    if {SEQUENCE, MAP_ROWS} & {kind, item_kind}:
        text = f"seq({text})"
    return NodeArg(name, f"optional({text})" if kind == OPTIONAL else text, list(shape))


def _device(providers: Sequence[str]) -> int:
    for provider in providers:
        if provider not in (CPU, CUDA):
            raise Error(f"unknown provider {provider!r}; expected {CPU!r} or {CUDA!r}")
    if not providers or providers[0] == CPU:
        return _DEVICE_CPU
    return _DEVICE_AUTO if CPU in providers else _DEVICE_CUDA


def _c_path(path: str | os.PathLike[str]) -> bytes:
    raw = os.fsencode(path)
    if b"\0" in raw:
        raise Error(f"{raw!r} holds a NUL character")
    return raw


def _open(model: str | bytes, options: SessionOptions, providers: Sequence[str]) -> Session:
    if options.kernels not in _KERNELS:
        raise Error(f"unknown kernels {options.kernels!r}; expected one of {_KERNELS}")
    for name, bits in (("intra_op_num_threads", 31), ("memory_limit", 64), ("seed", 64)):
        if not 0 <= getattr(options, name) < 2**bits:
            raise Error(f"{name} cannot be {getattr(options, name)}")
    if isinstance(options.extra_outputs, str) or any(
        "\0" in name for name in options.extra_outputs
    ):
        raise Error("extra_outputs must be a list of names, without NUL characters")
    folder = options.external_data_dir
    # The session keeps its bytes for pickling, so the library need not copy them.
    in_place = options.map_files or isinstance(model, bytes)
    return core.Session(
        model if isinstance(model, bytes) else _c_path(model),
        isinstance(model, str),
        None if folder is None else _c_path(folder),
        options.intra_op_num_threads,
        _device(providers),
        _KERNELS.index(options.kernels),
        _STORAGE_BORROW if in_place else _STORAGE_COPY,
        options.no_fallback,
        options.memory_limit,
        options.no_winograd,
        options.allow_newer_opset,
        options.seed,
        options.bfloat16_math,
        tuple(name.encode(errors="surrogateescape") for name in options.extra_outputs),
    )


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
        self._native = _open(*self._arguments)
        inputs, self._outputs, properties, about = self._native.describe()
        self._required = [port for port in inputs if not port[-1]]
        self._overridable = [port for port in inputs if port[-1]]
        self._optional_inputs = {port[0]: None for port in inputs if port[1] == OPTIONAL}
        self._metadata = ModelMetadata(dict(properties), **about)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._arguments

    def get_inputs(self) -> list[NodeArg]:
        return [_describe(port) for port in self._required]

    def get_overridable_initializers(self) -> list[NodeArg]:
        """The inputs that have a default in the model."""
        return [_describe(port) for port in self._overridable]

    def get_outputs(self) -> list[NodeArg]:
        return [_describe(port) for port in self._outputs]

    def get_modelmeta(self) -> ModelMetadata:
        return self._metadata

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        *,
        into: Mapping[str, Any] | None = None,
        on_gpu: bool = False,
    ) -> list[Any]:
        """Returns the named outputs; all of them for None.

        A tensor is a NumPy array, a sequence is a list, a map is a dict, and an optional is its
        content or None. Strings come back as arrays of str objects. The outputs that `into` names
        are written there, whether or not they are returned. With `on_gpu`, the other tensors of
        numbers are returned as DeviceTensors.
        """
        if not into and not on_gpu:
            return self._run(output_names, input_feed, None, None)
        into = into or {}
        returned = list(output_names or (port[0] for port in self._outputs))
        names = list(dict.fromkeys([*returned, *into]))
        new: Target = True if on_gpu else None
        targets = tuple(to_target(into[name]) if name in into else new for name in names)
        results = dict(zip(names, self._run(names, input_feed, targets, None), strict=True))
        return [into.get(name, results[name]) for name in returned]

    def _run(
        self,
        names: Sequence[str] | None,
        feed: Mapping[str, Any],
        targets: tuple[Target, ...] | None,
        stop: bytearray | None,
    ) -> list[Any]:
        if self._optional_inputs or type(feed) is not dict:
            feed = {**self._optional_inputs, **feed}
        return self._native.run(tuple(names) if names else None, feed, targets, stop)
