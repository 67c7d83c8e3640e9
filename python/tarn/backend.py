"""Tarn behind ONNX's backend interface, as onnx.backend.test uses it. Needs the onnx package."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
import onnx
from onnx import helper
from onnx.backend import base

from tarn import Error, InferenceSession, SessionOptions

__all__ = ["Backend", "BackendRep", "prepare", "run_model", "run_node", "supports_device"]

_PROVIDERS = {"CPU": "CPUExecutionProvider", "CUDA": "CUDAExecutionProvider"}
_PROVIDERS["CUDA:0"] = _PROVIDERS["CUDA"]


def _by_name(names: list[str], inputs: Any) -> Mapping[str, Any]:
    if isinstance(inputs, Mapping):
        return inputs
    values = inputs if isinstance(inputs, list | tuple) else [inputs]
    if len(values) != len(names):
        raise Error(f"got {len(values)} inputs; expected {len(names)}: {', '.join(names)}")
    return dict(zip(names, values, strict=True))


def _declare(name: str, value: Any) -> onnx.ValueInfoProto:
    is_sequence = isinstance(value, list)
    dtype = np.asarray(value[0] if is_sequence and value else value).dtype
    element = helper.np_dtype_to_tensor_dtype(dtype)
    if is_sequence:
        return helper.make_tensor_sequence_value_info(name, element, None)
    return helper.make_tensor_value_info(name, element, np.shape(value))


def _newest_opset(node: onnx.NodeProto) -> int:
    if not onnx.defs.has(node.op_type, node.domain):
        raise Error(f"ONNX has no operator {node.op_type!r}", "unsupported")
    return onnx.defs.get_schema(node.op_type, node.domain).since_version


@cache
def _usable(device: str) -> bool:
    try:
        Backend.run_node(helper.make_node("Relu", ["x"], ["y"]), [np.zeros(1, np.float32)], device)
    except Error:
        return False
    return True


class BackendRep(base.BackendRep):
    def __init__(self, session: InferenceSession) -> None:
        self._session = session
        self._input_names = [port.name for port in session.get_inputs()]
        self._outputs = base.namedtupledict("Outputs", [p.name for p in session.get_outputs()])

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes a list in the model's order, a mapping, or one array. Outputs index by name too."""
        return self._outputs(*self._session.run(None, _by_name(self._input_names, inputs)))


class Backend(base.Backend):
    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> BackendRep:
        """Keyword arguments set the SessionOptions of those names; others are ignored."""
        if device not in _PROVIDERS:
            raise Error(f"unknown device {device!r}; expected one of {', '.join(_PROVIDERS)}")
        known = {key: kwargs[key] for key in SessionOptions.__dataclass_fields__ if key in kwargs}
        options = SessionOptions(**known)
        return BackendRep(
            InferenceSession(model.SerializeToString(), options, [_PROVIDERS[device]])
        )

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Any = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        """Runs one node, by default in the newest opset; `opset_version` chooses another."""
        feeds = _by_name([name for name in node.input if name], inputs)
        graph = helper.make_graph(
            [node],
            node.op_type,
            [_declare(name, value) for name, value in feeds.items()],
            [helper.make_empty_tensor_value_info(name) for name in node.output if name],
        )
        version = kwargs.get("opset_version") or _newest_opset(node)
        opset = helper.make_opsetid(node.domain, version)
        model = onnx.shape_inference.infer_shapes(helper.make_model(graph, opset_imports=[opset]))
        return cls.prepare(model, device, **kwargs).run(feeds)

    @classmethod
    def supports_device(cls, device: str) -> bool:
        return _usable(device)


# onnx.backend.test takes a module with these names.
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
