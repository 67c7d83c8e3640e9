"""One operator on given arrays, and what ONNX Runtime and ONNX's reference make of it."""

from dataclasses import dataclass, replace

import numpy as np
import onnx
import onnxruntime
from modelkit import make_model, node, port
from onnx.reference import ReferenceEvaluator
from onnxruntime.capi import onnxruntime_pybind11_state as errors

onnxruntime.set_default_logger_severity(4)

REFUSALS = (
    errors.Fail,
    errors.InvalidArgument,
    errors.InvalidGraph,
    errors.NotImplemented,
    errors.RuntimeException,
)


def model_of(nodes, feeds, weights, outputs, opset):
    inputs = [port(name, value.shape, value.dtype) for name, value in feeds.items()]
    model = make_model(
        nodes, inputs, [onnx.ValueInfoProto(name=n) for n in outputs], weights, opset
    )
    model.ir_version = 12
    return model


def run_onnxruntime(model, feeds):
    """With its graph rewrites off: they change what a quantised graph computes."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    options.enable_cpu_mem_arena = False
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), options, ["CPUExecutionProvider"], enable_fallback=0
    )
    return session.run(None, feeds)


@dataclass(frozen=True)
class Call:
    op: str
    opset: int
    inputs: list  # None for one that is left out
    attributes: dict
    outputs: int = 1
    constant: frozenset = frozenset()  # the numbers of the inputs that are weights

    def __str__(self):
        def show(x):
            if x is None:
                return "-"
            return f"{x.dtype}{list(x.shape)}" + (f"={x.tolist()}" if x.size <= 8 else "")

        return f"{self.op}-{self.opset}({', '.join(map(show, self.inputs))}) {self.attributes}"

    def input(self, number):
        return self.inputs[number] if number < len(self.inputs) else None

    def with_inputs(self, changes):
        """`changes` maps the numbers of inputs to their new values."""
        count = max(len(self.inputs), *(number + 1 for number in changes))
        return replace(self, inputs=[changes.get(i, self.input(i)) for i in range(count)])

    def with_attributes(self, **changes):
        """None removes an attribute."""
        merged = self.attributes | changes
        return replace(self, attributes={k: v for k, v in merged.items() if v is not None})

    def as_type(self, old, new):
        def convert(x):
            return x.astype(new) if x is not None and x.dtype == old else x

        return replace(self, inputs=[convert(x) for x in self.inputs])

    def model_and_feeds(self):
        names = ["" if x is None else f"x{i}" for i, x in enumerate(self.inputs)]
        feeds = {name: np.asarray(x) for name, x in zip(names, self.inputs, strict=True) if name}
        weights = {names[i]: feeds.pop(names[i]) for i in sorted(self.constant) if names[i]}
        outputs = [f"y{i}" for i in range(self.outputs)]
        nodes = [node(self.op, names, outputs, **self.attributes)]
        return model_of(nodes, feeds, weights, outputs, self.opset), feeds

    def onnxruntime(self):
        return run_onnxruntime(*self.model_and_feeds())

    def reference(self):
        model, feeds = self.model_and_feeds()
        with np.errstate(all="ignore"):
            return [np.asarray(y) for y in ReferenceEvaluator(model).run(None, feeds)]
