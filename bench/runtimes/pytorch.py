"""PyTorch's pooling functions, which allocate their own outputs."""

import math
from functools import partial

import numpy as np
import torch

from bench.case import Case
from bench.runtimes import Call, Runtime
from models.store import Array

torch.set_grad_enabled(False)


class PyTorch(Runtime):
    version = str(torch.__version__)

    def load(self, case: Case) -> list[Array]:
        torch.set_num_threads(self.threads)
        pool = case.require_pool()
        axes = len(pool.kernels)
        window = (torch.from_numpy(case.feeds["x"]), pool.kernels, pool.strides, pool.pads)
        if pool.operator == "Average":
            function = getattr(torch.nn.functional, f"avg_pool{axes}d")
            self.call = partial(function, *window, pool.ceil, pool.count_pads)
        elif pool.indices:
            function = getattr(torch.nn.functional, f"max_pool{axes}d_with_indices")
            self.call = partial(function, *window, pool.dilations, pool.ceil)
        else:
            function = getattr(torch, f"max_pool{axes}d")
            self.call = partial(function, *window, pool.dilations, pool.ceil)

        self.results = [y.numpy() for y in (self.call() if pool.indices else [self.call()])]
        if pool.indices:  # PyTorch counts within a plane, and ONNX within the tensor.
            planes = np.arange(math.prod(pool.shape[:2])).reshape(pool.shape[:2] + (1,) * axes)
            self.results[1] += planes * math.prod(pool.shape[2:])
        return self.results

    def bind(self, outputs: list[Array]) -> Call:
        for output, result in zip(outputs, self.results, strict=True):
            output[...] = result
        return self.call
