"""Arrays and shapes for tests, most of them seeded and random."""

import numpy as np

# One type for each element size, and both kinds of 16 bytes.
ANY_TYPES = [np.uint8, np.float16, np.float32, np.int64, np.complex128, object]
NUMBER_TYPES = [np.int8, np.uint16, np.int32, np.int64, np.uint64, np.float16, np.float32, float]
SPECIAL = np.float32([0, -0.0, np.inf, -np.inf, np.nan, 1e-40, -1e-40, 1, -1, 0.5, 1.5, -2.5])


def ints(values):
    return np.array(values, np.int64)


def strings(values):
    return np.array(values, object)


def zero(dtype):
    return np.array("" if dtype == np.dtype(object) else 0, dtype)


def normal(rng, *shape, dtype=np.float32):
    return np.asarray(rng.standard_normal(shape), dtype)


def integers(rng, low, high, count):
    """A list of values from `low` to `high`, both included."""
    return rng.integers(low, high + 1, count).tolist()


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def random_shape(rng, least=0, most=4, empty=False):
    """Its lengths lie on both sides of every vector width."""
    sizes = [1, 1, 2, 3, 5, 8, 17, 35, 67] + [0] * empty
    while True:
        shape = [int(n) for n in rng.choice(sizes, rng.integers(least, most + 1))]
        if np.prod(shape) < 6000:
            return shape


def narrowed(rng, shape):
    """A shape that broadcasts to `shape`."""
    return [n if rng.random() < 0.6 else 1 for n in shape[rng.integers(len(shape) + 1) :]]


class Cases:
    """Seeded random shapes and tensors."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)

    def between(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def pick(self, choices):
        return choices[self.between(0, len(choices) - 1)]

    def shape(self, least_rank=0, most_rank=4, empty=True):
        rank = self.between(least_rank, most_rank)
        return [self.between(0 if empty and self.between(0, 3) == 0 else 1, 5) for _ in range(rank)]

    def axis(self, rank):
        return self.between(-rank, rank - 1)

    def tensor(self, shape, types=ANY_TYPES, spread=100):
        dtype = np.dtype(self.pick(types))
        values = np.asarray(self.rng.integers(-spread, spread + 1, shape))
        if dtype.kind == "O":
            return np.where(values == 0, "", values.astype(str)).astype(object)
        return np.asarray(values * 1j + values % 2 if dtype.kind == "c" else values).astype(dtype)

    def indices(self, shape, length):
        values = self.rng.integers(-length, length, shape)
        return np.asarray(values, self.pick([np.int32, np.int64]))


def cases(count=60):
    return (Cases(seed) for seed in range(count))
