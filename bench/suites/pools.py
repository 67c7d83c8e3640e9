"""Single pools: beside the peers, and how Tarn's cost grows."""

from dataclasses import replace

from bench import problems
from bench.pool import Pool
from bench.race import Entries, Race
from bench.table import Ratio, Table
from bench.workloads import POOLS

PEERS = ("onnxruntime", "openvino", "pytorch")
COLUMNS = ("tarn", *PEERS, "onednn", "floor")

# Each is measured as it is and with a 31x31 window.
WINDOWS = {
    "window_max": Pool("Max", (1, 8, 240, 320), 7, 1, 3),
    "window_average": Pool("Average", (1, 8, 240, 320), 7, 1, 3),
}
# Each has 64 MiB, and is measured as it is and ten times as long on the given axis.
SIZES = {
    "size_planes": (Pool("Max", (1, 64, 512, 512), 3, 2, 1), 1),
    "size_one_plane": (Pool("Max", (1, 1, 4096, 4096), 3, 2, 1), 2),
}
SCALING = (*WINDOWS, *SIZES, "maxout")


DRAWN = 60
RATIOS = (Ratio("fastest peer / tarn", PEERS, "tarn"), Ratio("tarn / floor", ("tarn",), "floor"))


def speed(race: Race, names: list[str]) -> list[Table]:
    table = Table("Pooling", race.threads, "µs", COLUMNS, RATIOS)
    for name in names:
        problem = problems.pooling(name, POOLS[name])
        entries = {runtime: (runtime, problem) for runtime in COLUMNS}
        table.add(name, race.run(name, entries, rounds=11, turn=0.04))
    return [table]


def drawn(pools: dict[str, Pool], race: Race, names: list[str]) -> list[Table]:
    """Through each runtime's ordinary call, which allocates its output."""
    table = Table("Random pools", race.threads, "µs", ("tarn", *PEERS, "floor"), RATIOS)
    for name in names:
        bound = problems.pooling("drawn", pools[name])
        called = problems.called(bound)
        entries = {runtime: (runtime, called) for runtime in ("tarn", "onnxruntime", "openvino")}
        entries |= {runtime: (runtime, bound) for runtime in ("pytorch", "floor")}
        table.add(name, race.run(name, entries, rounds=7, turn=0.02))
    return [table]


def _pair(title: str, threads: int, unit: str, base: str, other: str) -> Table:
    return Table(title, threads, unit, (base, other), (Ratio(f"{other} / {base}", (other,), base),))


def _tarn_on(name: str, pools: dict[str, Pool]) -> Entries:
    return {c: ("tarn", problems.pooling(f"{name}_{c}", pool)) for c, pool in pools.items()}


def scaling(race: Race, names: list[str]) -> list[Table]:
    windows = _pair("Window size at stride 1", race.threads, "µs", "7x7", "31x31")
    sizes = _pair("Input size, out of cache", race.threads, "ms", "64MiB", "640MiB")
    scratch = Table("Memory beyond input and output", race.threads, "MiB", sizes.columns, ())
    maxout = _pair("Max over groups of 4 channels", race.threads, "µs", "copy", "tarn")
    for name in names:
        if name in WINDOWS:
            small = WINDOWS[name]
            entries = _tarn_on(name, {"7x7": small, "31x31": replace(small, kernel=31, pad=15)})
            windows.add(name, race.run(name, entries, rounds=11, turn=0.05))
        elif name in SIZES:
            small, axis = SIZES[name]
            shape = tuple(size * 10 if i == axis else size for i, size in enumerate(small.shape))
            entries = _tarn_on(name, {"64MiB": small, "640MiB": replace(small, shape=shape)})
            race.close()  # Memory that an earlier load freed would hide this one's.
            ready = race.load(name, entries)
            sizes.add(name, race.time(entries, ready, rounds=7, turn=0.2))
            scratch.add(name, {c: x.peak_bytes - x.outputs[0].nbytes for c, x in ready.items()})
        else:
            problem = problems.maxout((1, 64, 56, 56), group=4)
            entries = {runtime: (runtime, problem) for runtime in maxout.columns}
            maxout.add(name, race.run(name, entries, rounds=11, turn=0.05))
    return [table for table in (windows, sizes, scratch, maxout) if table.rows]
