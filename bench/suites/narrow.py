"""Files of 16 bits and fewer, through each runtime's ordinary Python `run`."""

from dataclasses import replace

from bench import problems
from bench.case import Case
from bench.problems import Problem
from bench.race import Race
from bench.suites.networks import COLUMNS, PEERS
from bench.table import Ratio, Table
from models.narrow import ORIGINALS

# The language model is in the suite "decoding".
MODELS = tuple(name for name in ORIGINALS if name != "smollm2_genai_int4")
ORIGINAL = "tarn on the original"


def _problem(name: str, like: str) -> Problem:
    """The peers' 8-bit sums saturate on some CPUs, so values are left to scripts/check-models."""
    feeds = problems.network(like).case.feeds
    case = Case(problems.network(name).case.path, feeds)
    return problems.called(replace(problems.network(name), case=case, expected=[]))


def speed(race: Race, names: list[str]) -> list[Table]:
    ratios = (
        Ratio("faster peer / tarn", PEERS, "tarn"),
        Ratio("original / tarn", (ORIGINAL,), "tarn"),
    )
    table = Table("Narrow files", race.threads, "ms", (*COLUMNS, ORIGINAL), ratios)
    for name in names:
        entries = {runtime: (runtime, _problem(name, name)) for runtime in COLUMNS}
        entries[ORIGINAL] = "tarn", _problem(ORIGINALS[name], name)
        table.add(name, race.run(name, entries, rounds=5, turn=0.15))
    return [table]
