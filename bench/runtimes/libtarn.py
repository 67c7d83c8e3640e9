"""Tarn, with its outputs bound beforehand."""

import tarn
from bench.case import Case
from bench.runtimes import Call, Runtime
from models.store import Array
from tarn._values import to_target


class Tarn(Runtime):
    version = tarn.__version__

    def load(self, case: Case) -> list[Array]:
        options = tarn.SessionOptions(intra_op_num_threads=self.threads, kernels=self.kernels)
        self.session = tarn.InferenceSession(case.path, options)
        self.feeds, self.run = case.feeds, self.session.run
        return list(self.session.run(None, case.feeds))

    def bind(self, outputs: list[Array]) -> Call:
        targets = tuple(map(to_target, outputs))
        return lambda: self.session._run(None, self.feeds, targets, None)
