"""Compares the outputs, indices and gradients of random pools with PyTorch's."""

import argparse
import ctypes
import random
from collections import Counter
from contextlib import ExitStack
from ctypes import POINTER, c_bool, c_double, c_int, c_int32, c_int64, c_size_t, c_void_p

import torch
from torch.nn import functional

from tarn._native import check, lib

TYPES = {torch.float32: 1, torch.int64: 7, torch.float16: 10, torch.float64: 11, torch.bfloat16: 16}
FLOATS = [dtype for dtype in TYPES if dtype.is_floating_point]
MAX, AVERAGE = range(2)


class Axis(ctypes.Structure):
    _fields_ = tuple(
        (name, c_int64) for name in ("axis", "kernel", "stride", "dilation", "pad_begin", "pad_end")
    )


class Pool(ctypes.Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("kind", c_int),
        ("threads", c_int32),
        ("axes", POINTER(Axis)),
        ("axis_count", c_size_t),
        ("ceil_mode", c_bool),
        ("count_include_pad", c_bool),
        ("p", c_double),
    )


for function in (lib.tarn_pool_forward, lib.tarn_pool_backward):
    function.restype, function.argtypes = c_void_p, [c_void_p] * 4


def call(function, pool, *tensors):
    with ExitStack() as stack:
        values = [c_void_p() for _ in tensors]
        for t, value in zip(tensors, values, strict=True):
            if t is not None:
                described = TYPES[t.dtype], (c_int64 * t.dim())(*t.shape), t.dim()
                check(lib.tarn_tensor_wrap(*described, t.data_ptr(), ctypes.byref(value)))
                stack.callback(lib.tarn_value_free, value)
        check(function(ctypes.byref(pool), *values))


def random_pool(rng):
    """A pool that PyTorch can express, with its axes at any places in the tensor, in order."""
    spatial, kind = rng.randint(1, 3), rng.choice((MAX, AVERAGE))
    axes, lengths = [], []
    for axis in sorted(rng.sample(range(spatial + 2), spatial)):
        kernel = rng.randint(1, 6)
        dilation = rng.choice((1, 1, 2, 3)) if kind == MAX else 1
        pad = rng.randint(0, kernel // 2)
        axes.append(Axis(axis, kernel, rng.randint(1, 4), dilation, pad, pad))
        lengths.append(kernel * dilation + rng.randint(0, 36 // spatial))
    flags = rng.random() < 0.5, rng.random() < 0.5
    pool = Pool(ctypes.sizeof(Pool), kind, 1, (Axis * spatial)(*axes), spatial, *flags)
    return pool, [rng.randint(1, 3), rng.randint(1, 9), *lengths]


def torch_pool(pool, x):
    """The output, and for max the indices within each plane."""
    axes = pool.axes[: pool.axis_count]
    window = [a.kernel for a in axes], [a.stride for a in axes], [a.pad_begin for a in axes]
    if pool.kind == AVERAGE:
        average = getattr(functional, f"avg_pool{len(axes)}d")
        return average(x, *window, pool.ceil_mode, pool.count_include_pad), None
    maximum = getattr(functional, f"max_pool{len(axes)}d_with_indices")
    return maximum(x, *window, [a.dilation for a in axes], pool.ceil_mode)


def compare(rng):
    pool, shape = random_pool(rng)
    dtype = rng.choice(FLOATS)
    x = torch.randn(shape, dtype=torch.float64)
    if rng.random() < 0.5:
        x = x.round()  # ties
    if rng.random() < 0.25:
        for special in (torch.nan, torch.inf, -torch.inf):
            x[torch.rand(shape) < 0.02] = special
    # PyTorch works in float64 on the same values, so that only Tarn's rounding is measured.
    x = x.to(dtype).double().requires_grad_()
    y, plane_indices = torch_pool(pool, x)
    dy = torch.randn(y.shape).to(dtype)
    y.backward(dy.double())

    trailing = tuple(range(2, len(shape)))
    places = tuple(a.axis for a in pool.axes[: pool.axis_count])

    def arranged(t, dtype=dtype):
        return t.detach().movedim(trailing, places).to(dtype).contiguous()

    our_x, our_y, our_dx = arranged(x), arranged(y).clone().fill_(7), arranged(x).clone()
    indices = torch.empty(our_y.shape, dtype=torch.int64) if pool.kind == MAX else None
    call(lib.tarn_pool_forward, pool, our_x, our_y, indices)
    call(lib.tarn_pool_backward, pool, arranged(dy), indices, our_dx)

    accumulator = torch.float64 if dtype == torch.float64 else torch.float32
    rounding = {"rtol": torch.finfo(dtype).eps, "atol": 16 * torch.finfo(accumulator).eps}
    output_error = rounding if pool.kind == AVERAGE else {"rtol": 0, "atol": 0}
    torch.testing.assert_close(our_y, arranged(y), equal_nan=True, **output_error)
    torch.testing.assert_close(our_dx, arranged(x.grad), **rounding)
    if indices is not None:
        offsets = torch.arange(x.numel()).reshape(our_x.shape).movedim(places, trailing)
        winners = offsets.flatten(2).gather(2, plane_indices.flatten(2)).reshape(y.shape)
        assert torch.equal(indices, arranged(winners, torch.int64)), "the indices differ"
    return f"{('max', 'average')[pool.kind]} {pool.axis_count}-d"


def main():
    parser = argparse.ArgumentParser(prog="scripts/check-pooling", description=__doc__)
    parser.add_argument("--count", type=int, default=2000, help="pools to try (default: 2000)")
    parser.add_argument("--seed", type=int, default=0, help="the first pool's seed (default: 0)")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    passed = Counter()
    for seed in range(arguments.seed, arguments.seed + arguments.count):
        torch.manual_seed(seed)
        try:
            passed[compare(random.Random(seed))] += 1
        except AssertionError as error:
            print(f"seed {seed}: {error}")
    for kind, count in sorted(passed.items()):
        print(f"{kind}: {count}")
    print(f"{passed.total()} of {arguments.count} match PyTorch {torch.__version__}")
    return passed.total() != arguments.count


if __name__ == "__main__":
    raise SystemExit(main())
