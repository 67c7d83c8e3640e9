"""Tarn: tarn_session_run, with bindings made beforehand."""

from ctypes import c_size_t

import tarn
from bench.case import Case
from bench.runtimes import Call, Runtime
from models.store import Array, Feeds
from tarn._native import TENSOR, Binding, check, lib
from tarn._values import Value, to_value


class Tarn(Runtime):
    version = tarn.__version__

    def load(self, case: Case) -> list[Array]:
        options = tarn.SessionOptions(intra_op_num_threads=self.threads, kernels=self.kernels)
        self.session = tarn.InferenceSession(case.path, options)
        self.feeds = case.feeds
        self.values: list[Value] = []
        return self.session.run(None, case.feeds)

    def _bindings(self, arrays: Feeds) -> tuple[object, c_size_t]:
        bindings = (Binding * len(arrays))()
        for binding, (name, array) in zip(bindings, arrays.items(), strict=True):
            self.values.append(to_value(array, TENSOR, TENSOR, 0))
            binding.name, binding.value = name.encode(), self.values[-1].handle
        return bindings, c_size_t(len(arrays))

    def bind(self, outputs: list[Array]) -> Call:
        names = [port.name for port in self.session.get_outputs()]
        results = self._bindings(dict(zip(names, outputs, strict=True)))
        arguments = (self.session._handle, None, *self._bindings(self.feeds), *results)
        run = lib.tarn_session_run
        return lambda: check(run(*arguments))
