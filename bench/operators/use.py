"""A model of one node, with inputs that are drawn only when they are needed."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

F16, F32, F64 = "float16", "float32", "float64"
I8, U8, I32, I64, BOOL, TEXT = "int8", "uint8", "int32", "int64", "bool", "object"
MICROSOFT, ML = "com.microsoft", "ai.onnx.ml"

# What exporters write today, unless the operator is newer.
USUAL_OPSETS = {"": 21, ML: 3}

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Drawn:
    """A tensor of numbers from `low` up to `high`, or of as many different words."""

    shape: Shape
    dtype: str = F32
    low: float = -3
    high: float = 3
    constant: bool = False
    then: Callable[[Any], Any] = np.asarray
    """Makes the input of it, which may be a sequence or a map."""

    def draw(self, rng: np.random.Generator) -> Any:
        x: Any = rng.uniform(self.low, self.high, self.shape)
        if self.dtype == BOOL:
            x = np.greater(x, 0)
        elif self.dtype == TEXT:
            x = np.char.add("word", np.floor(x).astype(int).astype(str))
        elif np.dtype(self.dtype).kind != "f":
            x = np.floor(x)
        return self.then(np.asarray(x).astype(self.dtype))


def fed(shape: Shape, dtype: str = F32) -> Drawn:
    """Values of the size that the type usually holds."""
    ranges = {U8: (0, 256), I8: (-128, 128), TEXT: (0, 1000)}
    if dtype in ranges:
        return Drawn(shape, dtype, *ranges[dtype])
    kind = np.dtype(dtype).kind
    return Drawn(shape, dtype, *{"i": (-1000, 1000), "u": (0, 1000)}.get(kind, (-3, 3)))


def weight(*shape: int, dtype: str = F32, size: float = 0.1) -> Drawn:
    return Drawn(shape, dtype, -size, size, constant=True)


def codes(*shape: int, dtype: str = I8) -> Drawn:
    """Quantised weights. Signed ones stay where ONNX Runtime's products do not saturate."""
    return Drawn(shape, dtype, *((-64, 64) if dtype == I8 else (0, 256)), constant=True)


def scales(*shape: int) -> Drawn:
    return Drawn(shape, F32, 0.01, 0.02, constant=True)


def indices(shape: Shape, length: int, dtype: str = I64) -> Drawn:
    return Drawn(shape, dtype, 0, length)


def sequence(length: int, shape: Shape) -> Drawn:
    return Drawn((length, *shape), then=list)


def _element(x: Any) -> int:
    return int(helper.np_dtype_to_tensor_dtype(x.dtype))


def _port(name: str, x: Any) -> onnx.ValueInfoProto:
    if isinstance(x, list):
        return helper.make_tensor_sequence_value_info(name, _element(x[0]), None)
    if isinstance(x, dict):
        key = onnx.TensorProto.STRING if isinstance(next(iter(x)), str) else onnx.TensorProto.INT64
        values = helper.make_tensor_type_proto(onnx.TensorProto.FLOAT, [])
        return helper.make_value_info(name, helper.make_map_type_proto(key, values))
    return helper.make_tensor_value_info(name, _element(x), x.shape)


class Use:
    """An input is `Drawn`, None to leave it out, or else a constant: whatever NumPy makes an array
    of. Arguments other than the named ones are attributes."""

    def __init__(
        self,
        op: str,
        *inputs: Any,
        note: str = "",
        outputs: int = 1,
        domain: str = "",
        opset: int = 0,
        tolerance: float | None = 1e-3,
        **attributes: Any,
    ) -> None:
        """`tolerance` is a share of the largest output, or None for outputs that are random."""
        self.op, self.inputs, self.note, self.outputs = op, inputs, note, outputs
        self.domain, self.tolerance, self.attributes = domain, tolerance, attributes
        self.opset = opset or self._usual_opset()

    def _usual_opset(self) -> int:
        opset = USUAL_OPSETS.get(self.domain, 1)
        while self.domain in USUAL_OPSETS and not onnx.defs.has(self.op, opset, self.domain):
            opset += 1
        return opset

    @property
    def name(self) -> str:
        """Such as "Add float32[64,768] [768]"."""
        shown = [x for x in self.inputs if isinstance(x, Drawn)][:2]
        words = [f"[{','.join(map(str, x.shape))}]" for x in shown]
        if shown:
            words[0] = ("string" if shown[0].dtype == TEXT else shown[0].dtype) + words[0]
        op = self.op + ".ms" * (self.domain == MICROSOFT)
        return " ".join(filter(None, [op, *words, self.note]))

    def with_inputs(self, change: Callable[[Drawn], Drawn]) -> "Use":
        """A copy in which each input that is fed has been changed."""
        use = Use.__new__(Use)
        inputs = (change(x) if isinstance(x, Drawn) and not x.constant else x for x in self.inputs)
        use.__dict__ = self.__dict__ | {"inputs": tuple(inputs)}
        return use

    def build(self) -> tuple[onnx.ModelProto, dict[str, Any]]:
        """The model and its feeds."""
        rng = np.random.default_rng(0)
        names = ["" if x is None else f"x{i}" for i, x in enumerate(self.inputs)]
        feeds, constants = {}, []
        for name, x in zip(names, self.inputs, strict=True):
            value = x.draw(rng) if isinstance(x, Drawn) else x
            if isinstance(x, Drawn) and not x.constant:
                feeds[name] = value
            elif name:
                constants.append(numpy_helper.from_array(np.asarray(value), name))
        results = [f"y{i}" for i in range(self.outputs)]
        node = helper.make_node(self.op, names, results, domain=self.domain, **self.attributes)
        ports = [_port(*feed) for feed in feeds.items()]
        outputs = [onnx.ValueInfoProto(name=name) for name in results]
        graph = helper.make_graph([node], self.op, ports, outputs, constants)
        opsets = {"": USUAL_OPSETS[""], self.domain: self.opset}
        imports = [helper.make_opsetid(*pair) for pair in opsets.items()]
        return helper.make_model(graph, opset_imports=imports, ir_version=10), feeds


def within(x: Drawn, low: float, high: float) -> Drawn:
    return replace(x, low=low, high=high)
