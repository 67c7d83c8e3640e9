"""The compiled extension, from python/extension."""

from collections.abc import Callable
from typing import Any, Literal, final

from numpy.typing import NDArray

@final
class Value:
    """A value of the library's, which keeps alive whatever memory it wraps."""

# Where an output goes: into a value, a new array, or a new tensor on the GPU.
Target = Value | None | Literal[True]
# Name, kind, item kind, element type, key type, shape, and whether it has a default.
Port = tuple[str, int, int, int, int, list[int | str | None], bool]
# Kind, threads, the axes' structs, ceil_mode, count_include_pad and p.
PoolOptions = tuple[int, int, bytes, bool, bool, float]

@final
class Session:
    def __new__(
        cls,
        model: bytes,
        is_path: bool,
        external_data_dir: bytes | None,
        threads: int,
        device: int,
        kernels: int,
        storage: int,
        no_fallback: bool,
        memory_limit: int,
        no_winograd: bool,
        allow_newer_opset: bool,
        seed: int,
        bfloat16_math: bool,
        extra_outputs: tuple[bytes, ...],
        /,
    ) -> Session: ...
    def describe(self) -> tuple[list[Port], list[Port], list[tuple[str, str]], dict[str, Any]]:
        """The inputs, the outputs, the metadata_props, and the rest of the metadata."""
    def run(
        self,
        names: tuple[str, ...] | None,
        feed: dict[str, Any],
        targets: tuple[Target, ...] | None,
        stop: bytearray | None,
        /,
    ) -> list[Any]:
        """An output with a target is written there, and returned as None. The run ends early once
        the first byte of `stop` is set."""

def load(path: bytes, /) -> tuple[str, str]:
    """Loads libtarn, and gives its version and build information."""

def set_hooks(
    make_error: Callable[[str, int], Exception],
    warn: Callable[[str], None],
    to_value: Callable[[Any, str, int, int, int, int], Value],
    to_dtype: Callable[[int], Any],
    ndarray: type,
    device_tensor: Callable[[Value], Any],
    /,
) -> None: ...
def plain_tensor(source: Any, /) -> Value | None:
    """None unless it is an array that needs no conversion."""

def tensor(array: NDArray[Any], element_type: int, /) -> Value: ...
def cache(array: NDArray[Any], element_type: int, rows: int, /) -> Value: ...
def shape(tensor: Value, /) -> tuple[int, ...]: ...
def strings(texts: list[str | bytes], shape: tuple[int, ...], /) -> Value: ...
def sequence(items: tuple[Value, ...], type_if_empty: int, /) -> Value: ...
def optional(item: Value | None, /) -> Value: ...
def mapping(keys: Value, values: Value, /) -> Value: ...
def to_python(value: Value, /) -> Any: ...
def on_gpu(shape: tuple[int, ...], element_type: int, address: int | None, /) -> Value:
    """Over the caller's memory, or zeros in memory of its own."""

def locate(tensor: Value, /) -> tuple[bool, int, int]:
    """Whether it is on the GPU, its element type, and its address."""

def copy(source: Value, target: Value, /) -> None: ...
def from_dlpack(capsule: object, /) -> Value | None:
    """None, with the capsule untouched, if its elements are not dense and in order."""

def to_dlpack(value: Value, /) -> object: ...
def pool_output_shape(options: PoolOptions, shape: tuple[int, ...], /) -> tuple[int, ...]: ...
def pool_run(
    options: PoolOptions, backward: bool, given: Value, result: Value, indices: Value | None, /
) -> None: ...
