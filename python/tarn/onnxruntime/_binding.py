"""Values that are held between runs, and inputs and outputs that are bound ahead of one."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from tarn import _dtypes, _values
from tarn._cache import Cache
from tarn._device import DeviceTensor
from tarn._library import core
from tarn.onnxruntime._exceptions import InvalidArgument, lacking

if TYPE_CHECKING:
    from tarn._core import Target, Value
    from tarn.onnxruntime._session import InferenceSession

Tensor = NDArray[Any] | DeviceTensor


def _is_gpu(device_type: str, device_id: int | None) -> bool:
    name = device_type.lower()
    if name not in ("cpu", "cuda"):
        raise lacking(f"inputs and outputs in the memory of {device_type!r}")
    if name == "cuda" and device_id:
        raise lacking("device_id; choose the GPU with CUDA_VISIBLE_DEVICES")
    return name == "cuda"


def _dtype(element_type: Any) -> np.dtype[Any]:
    """Takes NumPy's types and ONNX's numbers."""
    is_number = isinstance(element_type, int)
    return _dtypes.to_numpy(element_type) if is_number else np.dtype(element_type)


def _tensor_at(address: int, shape: Sequence[int], element_type: Any, on_gpu: bool) -> Tensor:
    """Over the caller's memory, which the caller keeps alive."""
    dtype, dims = _dtype(element_type), tuple(map(int, shape))
    if on_gpu:
        return DeviceTensor._at(address, dims, dtype)
    if 0 in dims:
        return np.empty(dims, dtype)
    if not address or dtype.hasobject:
        raise InvalidArgument("a pointer must be to numbers, and cannot be 0")
    interface = {"data": (address, False), "shape": dims, "typestr": f"|V{dtype.itemsize}"}
    return np.asarray(SimpleNamespace(__array_interface__=interface)).view(dtype)


@dataclass(frozen=True)
class OrtDevice:
    _on_gpu: bool = False

    @staticmethod
    def make(ort_device_name: str, device_id: int, vendor_id: int = -1) -> OrtDevice:
        return OrtDevice(_is_gpu(ort_device_name, device_id))

    def device_id(self) -> int:
        return 0

    def device_type(self) -> int:
        return int(self._on_gpu)


class OrtValue(_values.Holder):
    """An array, or any other value that `run` takes or gives. It shares the array's memory."""

    def __init__(self, content: Any) -> None:
        self.content = content

    @classmethod
    def ortvalue_from_numpy(
        cls,
        numpy_obj: NDArray[Any],
        device_type: str = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
    ) -> OrtValue:
        if _is_gpu(device_type, device_id):
            return cls(DeviceTensor(numpy_obj))
        return cls(np.require(np.asarray(numpy_obj), requirements=("C", "A")))

    @classmethod
    def ortvalue_from_numpy_with_onnx_type(
        cls, data: NDArray[Any], /, onnx_element_type: int
    ) -> OrtValue:
        dtype = _dtype(onnx_element_type)
        # Tarn gives each element of under 8 bits a byte, where ONNX Runtime packs them.
        if dtype.itemsize != data.itemsize or dtype.name.startswith(("int4", "uint4", "float4")):
            raise lacking(f"reading an array of {data.dtype} as {dtype}")
        return cls.ortvalue_from_numpy(data.view(dtype))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls,
        shape: Sequence[int],
        element_type: Any,
        device_type: str = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
    ) -> OrtValue:
        zeros = DeviceTensor.zeros if _is_gpu(device_type, device_id) else np.zeros
        return cls(zeros(shape, _dtype(element_type)))

    @classmethod
    def from_dlpack(cls, data: Any, /) -> OrtValue:
        return cls(DeviceTensor(data) if _values.is_on_gpu(data) else _values.to_array(data))

    def _tensor(self) -> Tensor:
        if not isinstance(self.content, np.ndarray | DeviceTensor):
            raise InvalidArgument("the value is not a tensor")
        return self.content

    def numpy(self) -> NDArray[Any]:
        """A copy, if it is on the GPU."""
        tensor = self._tensor()
        return tensor.numpy() if isinstance(tensor, DeviceTensor) else tensor

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return self.numpy().astype(dtype or self._tensor().dtype, copy=bool(copy))

    def __dlpack__(self, *, copy: bool | None = None, **_ignored: Any) -> object:
        tensor = self._tensor()
        if isinstance(tensor, DeviceTensor):
            return tensor.__dlpack__(copy=copy)
        return core.to_dlpack(_values.to_tensor(tensor.copy() if copy else tensor))

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.content.__dlpack_device__() if self.device_name() == "cuda" else (1, 0)

    def data_ptr(self) -> int:
        tensor = self._tensor()
        if isinstance(tensor, DeviceTensor):
            return tensor.data_ptr()
        return int(tensor.__array_interface__["data"][0])

    def device_name(self) -> str:
        return "cuda" if isinstance(self.content, DeviceTensor) else "cpu"

    def shape(self) -> list[int]:
        return list(self._tensor().shape)

    def element_type(self) -> int:
        return _dtypes.from_numpy(self._tensor().dtype)

    def data_type(self) -> str:
        if self.is_tensor_sequence() and self.content:
            return f"seq({OrtValue(self.content[0]).data_type()})"
        return f"tensor({_dtypes.onnx_name(self.element_type())})"

    def tensor_size_in_bytes(self) -> int:
        return math.prod(self.shape()) * self._tensor().dtype.itemsize

    def has_value(self) -> bool:
        return self.content is not None

    def is_tensor(self) -> bool:
        return isinstance(self.content, np.ndarray | DeviceTensor)

    def is_sparse_tensor(self) -> bool:
        return False

    def is_tensor_sequence(self) -> bool:
        items = self.content
        return isinstance(items, list) and all(isinstance(item, np.ndarray) for item in items)

    def update_inplace(self, data: NDArray[Any] | OrtValue) -> None:
        tensor, source = self._tensor(), np.asarray(data)
        if (source.dtype, source.size) != (tensor.dtype, math.prod(tensor.shape)):
            raise InvalidArgument("the new data must have the value's type and size")
        if isinstance(tensor, DeviceTensor):
            tensor.copy_from(source.reshape(tensor.shape))
        else:
            tensor[...] = source.reshape(tensor.shape)


class IOBinding:
    """Bound arrays are read and written in place, at each run."""

    def __init__(self, session: InferenceSession) -> None:
        self._inputs: dict[str, Any] = {}
        # For an output that each run allocates: None on the host, or True on the GPU.
        self._outputs: dict[str, tuple[OrtValue, Value] | Cache | Literal[True] | None] = {}
        self._results: dict[str, OrtValue] = {}

    def bind_cpu_input(self, name: str, arr_on_cpu: NDArray[Any]) -> None:
        self._inputs[name] = arr_on_cpu

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: Any,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        on_gpu = _is_gpu(device_type, device_id)
        self._inputs[name] = _tensor_at(buffer_ptr, shape, element_type, on_gpu)

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue | Cache) -> None:
        self._inputs[name] = ortvalue if isinstance(ortvalue, Cache) else ortvalue.content

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: Any = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        on_gpu = _is_gpu(device_type, device_id)
        if buffer_ptr is None:
            self._outputs[name] = True if on_gpu else None
        elif element_type is None or shape is None:
            raise ValueError("buffer_ptr needs element_type and shape")
        else:
            tensor = _tensor_at(buffer_ptr, shape, element_type, on_gpu)
            self.bind_ortvalue_output(name, OrtValue(tensor))

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue | Cache) -> None:
        self._outputs[name] = (
            ortvalue
            if isinstance(ortvalue, Cache)
            else (ortvalue, _values.to_target(ortvalue._tensor()))
        )

    def _targets(self) -> tuple[Target, ...]:
        return tuple(
            _values.to_target(bound)
            if isinstance(bound, Cache)
            else bound[1]
            if isinstance(bound, tuple)
            else bound
            for bound in self._outputs.values()
        )

    def _output(self, name: str) -> OrtValue:
        bound = self._outputs[name]
        if isinstance(bound, Cache):
            return OrtValue(bound.numpy())
        return bound[0] if isinstance(bound, tuple) else self._results.get(name, OrtValue(None))

    def get_outputs(self) -> list[OrtValue]:
        return list(map(self._output, self._outputs))

    def copy_outputs_to_cpu(self) -> list[Any]:
        values = self.get_outputs()
        return [np.array(value) if value.is_tensor() else value.content for value in values]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._outputs.clear()
        self._results.clear()

    def synchronize_inputs(self) -> None:
        """A run has finished when it returns."""

    synchronize_outputs = synchronize_inputs
