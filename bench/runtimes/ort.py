"""ONNX Runtime, fully optimised and told the input sizes, through an IOBinding."""

from functools import partial

import onnxruntime

from bench.case import Case
from bench.runtimes import Call, Runtime
from models.store import Array


class OnnxRuntime(Runtime):
    version = onnxruntime.__version__

    def load(self, case: Case) -> list[Array]:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = self.threads
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
        options.log_severity_level = 4
        for name, size in case.free_dims.items():
            options.add_free_dimension_override_by_name(name, size)
        self.session = onnxruntime.InferenceSession(case.path, options, ["CPUExecutionProvider"])
        self.feeds, self.run = case.feeds, self.session.run
        return list(self.session.run(None, case.feeds))

    def bind(self, outputs: list[Array]) -> Call:
        binding = self.session.io_binding()
        for name, x in self.feeds.items():
            binding.bind_input(name, "cpu", 0, x.dtype, x.shape, x.ctypes.data)
        for port, y in zip(self.session.get_outputs(), outputs, strict=True):
            binding.bind_output(port.name, "cpu", 0, y.dtype, y.shape, y.ctypes.data)
        return partial(self.session.run_with_iobinding, binding)
