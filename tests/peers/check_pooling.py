"""Compares the outputs, indices and gradients of random pools with PyTorch's."""

import argparse
import random
from collections import Counter
from dataclasses import dataclass

import torch
from torch.nn import functional

import tarn
from tarn.onnxruntime import OrtValue

FLOATS = [torch.float32, torch.float16, torch.float64, torch.bfloat16]
MAX, AVERAGE = "max", "average"


@dataclass
class Axis:
    axis: int
    kernel: int
    stride: int
    dilation: int
    pad: int


@dataclass
class Pool:
    kind: str
    axes: list[Axis]
    ceil_mode: bool
    count_include_pad: bool

    def in_tarn(self):
        return tarn.Pool(
            self.kind,
            [a.kernel for a in self.axes],
            axes=[a.axis for a in self.axes],
            strides=[a.stride for a in self.axes],
            dilations=[a.dilation for a in self.axes],
            pads=[a.pad for a in self.axes] * 2,
            ceil_mode=self.ceil_mode,
            count_include_pad=self.count_include_pad,
            threads=1,
        )


def as_tensor(array):
    """NumPy itself cannot hand over bfloat16."""
    return torch.from_dlpack(OrtValue(array))


def random_pool(rng):
    """A pool that PyTorch can express, with its axes at any places in the tensor, in order."""
    spatial, kind = rng.randint(1, 3), rng.choice((MAX, AVERAGE))
    axes, lengths = [], []
    for axis in sorted(rng.sample(range(spatial + 2), spatial)):
        kernel = rng.randint(1, 6)
        dilation = rng.choice((1, 1, 2, 3)) if kind == MAX else 1
        pad = rng.randint(0, kernel // 2)
        axes.append(Axis(axis, kernel, rng.randint(1, 4), dilation, pad))
        lengths.append(kernel * dilation + rng.randint(0, 36 // spatial))
    flags = rng.random() < 0.5, rng.random() < 0.5
    pool = Pool(kind, axes, *flags)
    return pool, [rng.randint(1, 3), rng.randint(1, 9), *lengths]


def torch_pool(pool, x):
    """The output, and for max the indices within each plane."""
    axes = pool.axes
    window = [a.kernel for a in axes], [a.stride for a in axes], [a.pad for a in axes]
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
    places = tuple(a.axis for a in pool.axes)

    def arranged(t, dtype=dtype):
        return t.detach().movedim(trailing, places).to(dtype).contiguous()

    ours, our_x = pool.in_tarn(), arranged(x)
    our_y, indices = ours.with_indices(our_x) if pool.kind == MAX else (ours(our_x), None)
    our_y, our_dx = as_tensor(our_y), as_tensor(ours.backward(arranged(dy), our_x.shape, indices))

    accumulator = torch.float64 if dtype == torch.float64 else torch.float32
    rounding = {"rtol": torch.finfo(dtype).eps, "atol": 16 * torch.finfo(accumulator).eps}
    output_error = rounding if pool.kind == AVERAGE else {"rtol": 0, "atol": 0}
    torch.testing.assert_close(our_y, arranged(y), equal_nan=True, **output_error)
    torch.testing.assert_close(our_dx, arranged(x.grad), **rounding)
    if indices is not None:
        offsets = torch.arange(x.numel()).reshape(our_x.shape).movedim(places, trailing)
        winners = offsets.flatten(2).gather(2, plane_indices.flatten(2)).reshape(y.shape)
        assert torch.equal(as_tensor(indices), arranged(winners, torch.int64)), "the indices differ"
    return f"{pool.kind} {len(pool.axes)}-d"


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
