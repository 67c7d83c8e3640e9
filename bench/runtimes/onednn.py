"""oneDNN alone, through bench/native/onednn_pool.c. It takes its threads from OMP_NUM_THREADS."""

import os
import weakref
from ctypes import POINTER, Structure, byref, c_int, c_int64, c_void_p
from functools import partial
from pathlib import Path

from bench.case import Case
from bench.runtimes import Call, Runtime, aligned_zeros
from bench.runtimes.compiler import load_c
from models.store import ROOT, Array

MAX_AXES = 3
Dims = c_int64 * 12

# Where scripts/build puts it. If that folder is absent, the compiler finds the system's.
_prefix = Path(os.environ.get("TARN_DEPS", ROOT / ".deps"), "onednn")
_lib = load_c(
    "onednn_pool", f"-I{_prefix}/include", f"-L{_prefix}/lib", f"-Wl,-rpath,{_prefix}/lib", "-ldnnl"
)
_lib.pool_create.restype = c_void_p
_lib.pool_version.restype = POINTER(c_int)


class Spec(Structure):
    _fields_ = (
        *((name, c_int64) for name in ("axes", "average", "count_pads", "is_uint8")),
        *((name, Dims) for name in ("input", "output", "kernel", "strides", "gaps")),
        *((name, Dims) for name in ("pads_before", "pads_after")),
    )


class OneDnn(Runtime):
    version = ".".join(map(str, _lib.pool_version()[:3]))

    def load(self, case: Case) -> list[Array]:
        pool, self.x = case.require_pool(), case.feeds["x"]
        if pool.indices or len(pool.kernels) > MAX_AXES:
            raise NotImplementedError("has no indices, and at most three spatial axes")
        self.spec = Spec(
            axes=len(pool.kernels),
            average=pool.operator == "Average",
            count_pads=pool.count_pads,
            is_uint8=pool.dtype == "uint8",
            input=pool.shape,
            output=pool.output_shape,
            kernel=pool.kernels,
            strides=pool.strides,
            gaps=tuple(dilation - 1 for dilation in pool.dilations),
            pads_before=pool.pads,
            pads_after=tuple(map(sum, zip(pool.pads, pool.overhangs, strict=True))),
        )
        outputs = [aligned_zeros(pool.output_shape, pool.dtype)]
        self.bind(outputs)()
        return outputs

    def bind(self, outputs: list[Array]) -> Call:
        pointers = c_void_p(self.x.ctypes.data), c_void_p(outputs[0].ctypes.data)
        handle = c_void_p(_lib.pool_create(byref(self.spec), *pointers))
        if not handle:
            raise NotImplementedError("declined the pool")
        weakref.finalize(self, _lib.pool_free, handle)
        return partial(_lib.pool_run, handle)
