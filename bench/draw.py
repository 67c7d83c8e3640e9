"""Plain float32 pools, drawn at random from the kinds that models use."""

import math
import random

from bench.pool import Pool

CHANNELS = (3, 8, 16, 21, 24, 32, 48, 64, 80, 96, 128, 192, 256, 384, 512, 768, 1024, 2048)
ELEMENTS = (50_000, 3_000_000)
# The peers visit every tap of every window, which past this takes seconds.
MOST_TAPS = 300_000_000


def _between(generator: random.Random, least: int, most: int) -> int:
    """Each doubling is as likely as any other."""
    return min(int(math.exp(generator.uniform(math.log(least), math.log(most + 1)))), most)


def _extents(generator: random.Random) -> tuple[int, ...]:
    axes = generator.choices((1, 2, 3), weights=(1, 4, 1))[0]
    if axes == 1:
        return (_between(generator, 7 * 7, 500 * 500),)
    height = _between(generator, 7, 500 if axes == 2 else 112)
    width = generator.choice((height, height, min(_between(generator, 7, 500), 2 * height)))
    return (height, width) if axes == 2 else (_between(generator, 4, 32), height, width)


def _pool(generator: random.Random) -> Pool:
    extents = _extents(generator)
    largest = min(50, *extents[-2:])
    kernels_to_draw = (2, 3, _between(generator, 2, largest), _between(generator, 4, largest))
    kernel = generator.choice(kernels_to_draw)
    stride = generator.choice((1, 2, kernel, generator.randint(1, kernel)))
    pad = generator.choice((0, (kernel - 1) // 2))
    window = [(kernel, stride, pad)] * len(extents)
    if len(extents) == 3 and (kernel > min(extents[0], 5) or generator.random() < 0.3):
        window[0] = (1, 1, 0)
    planes = _between(generator, *ELEMENTS) / math.prod(extents)
    batch = generator.choice((1, 1, 1, 2, 4)) if planes > 64 else 1
    channels = min((1, *CHANNELS), key=lambda count: abs(math.log(count * batch / planes)))
    kernels, strides, pads = zip(*window, strict=True)
    return Pool(
        generator.choice(("Max", "Average")),
        (batch, channels, *extents),
        kernels,
        strides,
        pads,
        ceil=generator.random() < 0.2,
        count_pads=generator.random() < 0.5,
    )


def _name(pool: Pool) -> str:
    shape, kernel = ("x".join(map(str, sizes)) for sizes in (pool.shape, pool.kernels))
    window = f"k{kernel}_s{pool.strides[-1]}_p{pool.pads[-1]}{'_ceil' * pool.ceil}"
    return f"{pool.operator.lower()}_{shape}_{window}"


def draw_pools(seed: int, count: int) -> dict[str, Pool]:
    generator = random.Random(seed)
    pools: dict[str, Pool] = {}
    while len(pools) < count:
        pool = _pool(generator)
        if math.prod(pool.output_shape) * math.prod(pool.kernels) <= MOST_TAPS:
            pools[_name(pool)] = pool
    return pools
