"""The yardsticks of bench/native/floor.c."""

from ctypes import c_size_t, c_void_p
from functools import partial

from bench.case import Case
from bench.runtimes import Call, Runtime, aligned_zeros
from bench.runtimes.compiler import load_c
from models.store import Array

_lib = load_c("floor", "-fopenmp")
INDEX_BYTES = 8


class Floor(Runtime):
    """One pass that reads a pool's input and writes as many bytes as its outputs have."""

    def load(self, case: Case) -> list[Array]:
        pool, self.x = case.require_pool(), case.feeds["x"]
        return [
            aligned_zeros((*pool.output_shape, self.x.itemsize + pool.indices * INDEX_BYTES), "u1")
        ]

    def bind(self, outputs: list[Array]) -> Call:
        source = c_void_p(self.x.ctypes.data), c_size_t(self.x.nbytes)
        target = c_void_p(outputs[0].ctypes.data), c_size_t(outputs[0].nbytes)
        return partial(_lib.floor_pass, *source, *target, self.threads)


class Copy(Runtime):
    """A memcpy of the input."""

    def load(self, case: Case) -> list[Array]:
        self.x = case.feeds["x"]
        return [self.x]

    def bind(self, outputs: list[Array]) -> Call:
        pointers = c_void_p(self.x.ctypes.data), c_void_p(outputs[0].ctypes.data)
        return partial(_lib.copy_pass, *pointers, c_size_t(self.x.nbytes), self.threads)
