"""OpenVINO, compiled for the input sizes, latency and f32, through a request on shared tensors."""

from functools import partial

import openvino

from bench.case import Case
from bench.runtimes import Call, Runtime
from models.store import Array

# Loading the CPU plugin is part of importing the runtime, and not of loading a model.
_core = openvino.Core()
_core.get_versions("CPU")


class OpenVino(Runtime):
    version = openvino.__version__.partition("-")[0]

    def load(self, case: Case) -> list[Array]:
        model = _core.read_model(case.path)
        model.reshape({name: list(x.shape) for name, x in case.feeds.items()})
        settings = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_PRECISION_HINT": "f32",
            "INFERENCE_NUM_THREADS": self.threads,
            "ENABLE_HYPER_THREADING": True,  # Else it may use fewer threads than the others.
        }
        self.request = _core.compile_model(model, "CPU", settings).create_infer_request()
        self.run = lambda _, feeds: self.request.infer(feeds).to_tuple()
        for name, x in case.feeds.items():
            self.request.set_tensor(name, openvino.Tensor(x, shared_memory=True))
        return list(self.request.infer(share_outputs=True).to_tuple())

    def bind(self, outputs: list[Array]) -> Call:
        for index, y in enumerate(outputs):
            self.request.set_output_tensor(index, openvino.Tensor(y, shared_memory=True))
        return partial(self.request.infer, share_outputs=True)
