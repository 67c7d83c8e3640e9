"""Whole models: speed, starting, and batches."""

import statistics

from bench import problems
from bench.race import Race
from bench.table import Ratio, Table

PEERS = ("onnxruntime", "openvino")
COLUMNS = ("tarn", *PEERS)


def speed(race: Race, names: list[str]) -> list[Table]:
    """Through each runtime's ordinary call."""
    ratios = [Ratio(f"{peer} / tarn", (peer,), "tarn") for peer in PEERS]
    ratios.append(Ratio("faster peer / tarn", PEERS, "tarn"))
    table = Table("Models at batch 1", race.threads, "ms", COLUMNS, tuple(ratios))
    for name in names:
        called = problems.called(problems.network(name))
        entries = {runtime: (runtime, called) for runtime in COLUMNS}
        table.add(name, race.run(name, entries, rounds=7, turn=0.15))
    return [table]


def startup(race: Race, names: list[str]) -> list[Table]:
    """Each load is a new process's first, after its imports, with the file in the page cache."""
    ratios = tuple(Ratio(f"tarn / {peer}", ("tarn",), peer) for peer in PEERS)
    times = Table("From loading to the first result", race.threads, "ms", COLUMNS, ratios)
    memory = Table("Peak memory for the model", race.threads, "MiB", COLUMNS, ratios)
    for name in names:
        entries = {runtime: (runtime, problems.network(name)) for runtime in COLUMNS}
        rounds = []
        for _ in range(1 if race.quick else 3):
            rounds.append(race.load(name, entries))
            race.close()
        loads = {c: [r[c] for r in rounds] for c in COLUMNS if all(c in r for r in rounds)}
        times.add(name, {c: statistics.median(x.seconds for x in loads[c]) for c in loads})
        memory.add(name, {c: statistics.median(x.peak_bytes for x in loads[c]) for c in loads})
    return [times, memory]


def batch(race: Race, names: list[str]) -> list[Table]:
    ratio = Ratio("batch 10 / batch 1", ("batch 10",), "batch 1")
    table = Table("Tarn by batch size", race.threads, "ms", ("batch 1", "batch 10"), (ratio,))
    for name in names:
        single = problems.network(name)
        entries = {"batch 1": ("tarn", single), "batch 10": ("tarn", problems.batched(single, 10))}
        table.add(name, race.run(name, entries, rounds=7, turn=0.3))
    return [table]
