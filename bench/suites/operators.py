"""Single operators through each runtime's Python `run`, and how Tarn's time follows the input."""

import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import onnx

from bench.case import Case
from bench.operators import USES
from bench.operators.use import F32, Drawn, Use
from bench.problems import Problem
from bench.race import Race
from bench.scripts import Requests
from bench.table import Ratio, Table
from models import store
from models.store import Array

COLUMNS = ("tarn", "onnxruntime")

# Their work is the product of two lengths.
PAIRWISE = (
    "MatMul",
    "Einsum",
    "Attention",
    "MultiHeadAttention",
    "FlexAttention",
    "FusedMatMul",
    "TransposeMatMul",
    "Det",
    "Inverse",
)

# What becomes of each float32 input that is fed.
VALUES: dict[str, Callable[[Any], Any]] = {
    "ordinary": np.asarray,
    "times 100": lambda x: x * np.float32(100),
    "times 1e18": lambda x: x * np.float32(1e18),
    "times 1e-20": lambda x: x * np.float32(1e-20),
    "denormal": lambda x: x * np.float32(1e-40),
    "rising": lambda x: np.sort(x, axis=None).reshape(x.shape),
    "falling": lambda x: -np.sort(-x, axis=None).reshape(x.shape),
    "equal": lambda x: np.full_like(x, x.flat[0]),
}


def _problem(use: Use) -> Problem:
    """The file stays until the next row's, for `tarn bench` and profilers."""
    model, feeds = use.build()
    path = store.FOLDER / "operator.onnx"
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(model, path)
    return Problem(Case(path, feeds, script=Requests([feeds])), [], 0)


def _turn(race: Race) -> float:
    """Threads that have just been woken may share a CPU for some milliseconds."""
    return 0.012 if race.threads == 1 else 0.05


def _agree(ours: Array, theirs: Array, tolerance: float) -> bool:
    if (ours.dtype, ours.shape) != (theirs.dtype, theirs.shape):
        return False
    if (ours.dtype.kind != "f" and ours.itemsize > 2) or not ours.size:
        return np.array_equal(ours, theirs)
    a, b = ours.astype(float), theirs.astype(float)
    return np.allclose(a, b, 0, tolerance * np.abs(b).max())


def speed(race: Race, names: list[str]) -> list[Table]:
    ratio = Ratio("onnxruntime / tarn", ("onnxruntime",), "tarn")
    table = Table("Single operators, the slowest first", race.threads, "µs", COLUMNS, (ratio,))
    for name in names:
        use = USES[name]
        entries = dict.fromkeys(COLUMNS, _problem(use))
        columns = {runtime: (runtime, problem) for runtime, problem in entries.items()}
        ready = race.load(name, columns)
        if len(ready) == len(COLUMNS) and use.tolerance is not None:
            pairs = zip(*(loaded.outputs for loaded in ready.values()), strict=True)
            if not all(_agree(ours, theirs, use.tolerance) for ours, theirs in pairs):
                print(f"{name}: tarn is left out: the outputs differ", file=sys.stderr)
                race.tarn_failed = True
                del ready["tarn"]
        table.add(name, race.time(columns, ready, rounds=5, turn=_turn(race)))
    table.sort(ratio)
    return [table]


def _time_alone(race: Race, use: Use) -> float | None:
    """None where the operator refuses such an input."""
    failed = race.tarn_failed
    seconds = race.run(use.name, {"tarn": ("tarn", _problem(use))}, rounds=3, turn=_turn(race) / 2)
    race.tarn_failed = failed
    return seconds.get("tarn")


def _changed(x: Drawn, change: Callable[[Any], Any]) -> Drawn:
    return replace(x, then=change) if x.dtype == F32 and x.then is np.asarray else x


def by_values(race: Race, names: list[str]) -> list[Table]:
    ratio = Ratio("ordinary / slowest", ("ordinary",), "slowest")
    table = Table("Time by the values", race.threads, "µs", (*VALUES, "slowest"), (ratio,))
    for name in names:
        times = {
            kind: _time_alone(race, USES[name].with_inputs(partial(_changed, change=change)))
            for kind, change in VALUES.items()
        }
        row = {kind: seconds for kind, seconds in times.items() if seconds}
        table.add(name, row | {"slowest": max(row.values())})
    table.sort(ratio)
    return [table]


def _tensors(use: Use, dtype: str | None = None) -> list[Drawn]:
    """Those that are fed."""
    drawn = (x for x in use.inputs if isinstance(x, Drawn) and not x.constant and x.shape)
    return [x for x in drawn if dtype in (None, x.dtype)]


def _longest(use: Use) -> int:
    return max(max(x.shape) for x in _tensors(use))


def _stretches(use: Use) -> bool:
    """Whether that makes each input at most ten times as large, and the work too."""
    tensors = _tensors(use)
    return (
        use.op not in PAIRWISE
        and bool(tensors)
        and all(x.shape.count(_longest(use)) <= 1 and x.shape == tensors[0].shape for x in tensors)
    )


def _stretched(use: Use) -> Use:
    """Wherever the longest length stands in the inputs that are fed, it is ten times as long."""
    longest = _longest(use)
    return use.with_inputs(
        lambda x: replace(x, shape=tuple(n * 10 if n == longest else n for n in x.shape))
    )


def by_size(race: Race, names: list[str]) -> list[Table]:
    ratio = Ratio("10 ordinary / stretched", ("10 ordinary",), "stretched")
    columns = ("10 ordinary", "stretched")
    table = Table("Time at ten times the length", race.threads, "µs", columns, (ratio,))
    for name in names:
        use = USES[name]
        ordinary, stretched = _time_alone(race, use), _time_alone(race, _stretched(use))
        if ordinary and stretched:
            table.add(name, dict(zip(columns, (10 * ordinary, stretched), strict=True)))
    table.sort(ratio)
    return [table]


WITH_FLOATS = [name for name, use in USES.items() if _tensors(use, F32)]
STRETCHING = [name for name, use in USES.items() if _stretches(use)]
