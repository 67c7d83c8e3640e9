"""Tree ensembles, through each runtime's Python `run`, with the ZipMap that converters add."""

import subprocess
import sys

from bench.case import Case
from bench.problems import Problem
from bench.race import Race
from bench.scripts import Requests
from bench.table import Ratio, Table
from models import store
from models.classical import as_array, run_onnxruntime
from models.compare import TOLERANCE

MODELS = (
    "forest_500",
    "forest_10_classes",
    "forest_regressor",
    "gradient_boosting",
    "lightgbm",
    "lightgbm_10_classes",
    "lightgbm_categories",
    "xgboost",
    "xgboost_regressor",
)
COLUMNS = ("tarn", "onnxruntime")
BATCHES = (1, 1000)


def _problem(name: str, batch: int) -> Problem:
    """Only the scores are checked, since a tie may give either label."""
    path = store.model_path(name)
    feeds = {key: x[:batch] for key, x in store.load_samples(name)[-1].items()}
    scores = as_array(run_onnxruntime(path, [feeds])[0][-1])
    return Problem(
        Case(path, feeds, script=Requests([feeds]), first_checked=-1), [scores], TOLERANCE
    )


def speed(race: Race, names: list[str]) -> list[Table]:
    # In another process, which keeps the trainers' threads out of this one.
    if missing := [name for name in names if not store.model_path(name).exists()]:
        command = [sys.executable, "-m", "models.classical", "--no-check", *missing]
        subprocess.run(command, cwd=store.ROOT, stdout=sys.stderr, check=True)
    ratio = Ratio("onnxruntime / tarn", ("onnxruntime",), "tarn")
    tables = []
    for batch in BATCHES:
        table = Table(f"Trees at batch {batch:,}", race.threads, "µs", COLUMNS, (ratio,))
        for name in names:
            problem = _problem(name, batch)
            entries = {runtime: (runtime, problem) for runtime in COLUMNS}
            table.add(name, race.run(name, entries, rounds=7, turn=0.15))
        tables.append(table)
    return tables
