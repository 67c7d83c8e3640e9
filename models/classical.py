"""Trains classical models on seeded data, converts them with their converters' defaults, and
compares Tarn with ONNX Runtime on each. Files that exist are not made again."""

import argparse
import sys
from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from models import store
from models.compare import TOLERANCE, MismatchError, compare
from models.store import Array, Feeds

TRAINING_ROWS, SAMPLE_ROWS, FEATURES = 5000, 1000, 30
TIE = 1e-5  # Scores this close may give either label.

# A model, and inputs that it was not trained on.
Made = tuple[Any, Feeds]


def _new(path: str, *arguments: Any, **options: Any) -> Any:
    """Calls "module.name". The trainers are imported only to make a file."""
    module, _, name = path.rpartition(".")
    return getattr(import_module(module), name)(*arguments, **options)


def _numbers(classes: int, rows: int = TRAINING_ROWS) -> tuple[Array, Array, Array]:
    """Training rows, their targets, and other rows. With no classes, the targets are numbers."""
    shape = {"n_samples": rows + SAMPLE_ROWS, "n_features": FEATURES, "n_informative": 15}
    if classes:
        x, y = _new(
            "sklearn.datasets.make_classification", **shape, n_classes=classes, random_state=0
        )
    else:
        x, y = _new("sklearn.datasets.make_regression", **shape, noise=5, random_state=0)
    return x[:rows].astype(np.float32), y[:rows], x[rows:].astype(np.float32)


def _sklearn(estimator: str, classes: int, rows: int = TRAINING_ROWS, **options: Any) -> Made:
    x, y, unseen = _numbers(classes, rows)
    model = _new(f"sklearn.{estimator}", **options).fit(x, y)
    return _new("skl2onnx.to_onnx", model, x[:1]), {"X": unseen}


def _boosted(estimator: str, classes: int, categories: int = 0) -> Made:
    """A twentieth of the values are missing. The first `categories` features are such."""
    x, y, unseen = _numbers(classes)
    for rows in (x, unseen):
        rows[:, :categories] = np.floor(np.abs(rows[:, :categories]) * 3)
        rows[np.random.default_rng(0).random(rows.shape) < 0.05] = np.nan
    library = estimator.partition(".")[0]
    quiet = {"verbose": -1} if library == "lightgbm" else {}
    model = _new(estimator, n_jobs=1, random_state=0, **quiet)
    model.fit(x, y, **({"categorical_feature": list(range(categories))} if categories else {}))
    port = _new("onnxmltools.convert.common.data_types.FloatTensorType", [None, FEATURES])
    return _new(f"onnxmltools.convert_{library}", model, initial_types=[("X", port)]), {"X": unseen}


def _pipeline(*steps: Any) -> Any:
    return _new("sklearn.pipeline.make_pipeline", *steps)


def _logistic() -> Any:
    return _new("sklearn.linear_model.LogisticRegression")


def _columns() -> Made:
    """A table of numbers with gaps, words and integers, with classes that have names."""
    rng, rows = np.random.default_rng(0), 2 * SAMPLE_ROWS
    table = {
        "age": np.where(rng.random(rows) < 0.1, np.nan, rng.normal(40, 9, rows)).astype(np.float32),
        "fare": rng.exponential(30, rows).astype(np.float32),
        "port": rng.choice(["Cobh", "Łódź", "Oslo"], rows),
        "deck": rng.integers(0, 4, rows),
    }
    y = np.where(
        table["fare"] + 9 * table["deck"] + 20 * (table["port"] == "Oslo") > 50, "yes", "no"
    )
    numeric = _pipeline(
        _new("sklearn.impute.SimpleImputer"), _new("sklearn.preprocessing.StandardScaler")
    )
    one_hot = partial(_new, "sklearn.preprocessing.OneHotEncoder", handle_unknown="ignore")
    parts = [("numbers", numeric, ["age", "fare"]), ("words", one_hot(), ["port"])]
    parts.append(("integers", one_hot(), ["deck"]))
    forest = _new("sklearn.ensemble.RandomForestClassifier", random_state=0)
    model = _pipeline(_new("sklearn.compose.ColumnTransformer", parts), forest)
    frame = _new("pandas.DataFrame", table).astype({"port": object})[:SAMPLE_ROWS]
    model.fit(frame, y[:SAMPLE_ROWS])
    feeds = {name: column[SAMPLE_ROWS:, None] for name, column in table.items()}
    feeds["port"][0] = "Bern"
    return _new("skl2onnx.to_onnx", model, frame[:1]), feeds


def _text() -> Made:
    rng = np.random.default_rng(0)
    words = ["The", "a", "tarn", "lake", "peak", "café", "42", "ice-bound", "walk,", "swim!"]
    texts = np.array([" ".join(rng.choice(words, rng.integers(1, 20))) for _ in range(400)])
    y = ["lake" in text for text in texts] + 2 * np.array(["peak" in text for text in texts])
    counts = _new("sklearn.feature_extraction.text.TfidfVectorizer", ngram_range=(1, 2))
    model = _pipeline(counts, _logistic()).fit(texts[:300], y[:300])
    port = _new("skl2onnx.common.data_types.StringTensorType", [None, 1])
    # By default ONNX Runtime wants en_US.UTF-8, which many machines lack.
    options = {id(counts): {"locale": "C.UTF-8"}}
    converted = _new("skl2onnx.to_onnx", model, initial_types=[("X", port)], options=options)
    return converted, {"X": texts[300:, None]}


def _dicts() -> Made:
    """Its samples are saved as rows; see `_samples`."""
    x, y, unseen = _numbers(3, 300)
    model = _pipeline(_new("sklearn.feature_extraction.DictVectorizer"), _logistic())
    model.fit([_as_dict(row) for row in x], y)
    types = "skl2onnx.common.data_types"
    key, value = _new(f"{types}.StringTensorType", [1]), _new(f"{types}.FloatTensorType", [1])
    port = _new(f"{types}.DictionaryType", key, value)
    return _new("skl2onnx.to_onnx", model, initial_types=[("X", port)]), {"X": unseen[:20]}


def _as_dict(row: Array) -> dict[str, float]:
    return {f"feature {i}": float(x) for i, x in enumerate(row) if x > 0}


_forest = partial(_sklearn, "ensemble.RandomForestClassifier", random_state=0)

RECIPES: dict[str, Callable[[], Made]] = {
    "forest_500": partial(_forest, 2, n_estimators=500),
    "forest_10_classes": partial(_forest, 10, 2000),
    "forest_regressor": partial(
        _sklearn, "ensemble.RandomForestRegressor", 0, 2000, max_features="sqrt", random_state=0
    ),
    "gradient_boosting": partial(
        _sklearn, "ensemble.GradientBoostingClassifier", 3, 500, random_state=0
    ),
    "logistic_regression": partial(_sklearn, "linear_model.LogisticRegression", 5),
    "svc": partial(_sklearn, "svm.SVC", 4, 500),
    "svc_probabilities": partial(_sklearn, "svm.SVC", 3, 500, probability=True, random_state=0),
    "svr": partial(_sklearn, "svm.SVR", 0, 500),
    "column_pipeline": _columns,
    "text_pipeline": _text,
    "dict_pipeline": _dicts,
    "lightgbm": partial(_boosted, "lightgbm.LGBMClassifier", 2),
    "lightgbm_10_classes": partial(_boosted, "lightgbm.LGBMClassifier", 10),
    "lightgbm_categories": partial(_boosted, "lightgbm.LGBMRegressor", 0, categories=8),
    "xgboost": partial(_boosted, "xgboost.XGBClassifier", 2),
    "xgboost_regressor": partial(_boosted, "xgboost.XGBRegressor", 0),
}


def make(name: str) -> None:
    model, feeds = RECIPES[name]()
    store.save_samples(name, [{key: x[:1] for key, x in feeds.items()}, feeds])
    unfinished = store.model_path(name).with_suffix(".part")
    unfinished.write_bytes(model.SerializeToString())
    unfinished.rename(store.model_path(name))


def _samples(name: str) -> Sequence[dict[str, Any]]:
    samples = store.load_samples(name)
    if RECIPES[name] is _dicts:
        return [{"X": _as_dict(row)} for row in samples[-1]["X"]]
    return samples


def as_array(output: Any) -> Array:
    """A list of maps becomes a matrix, with its columns in the keys' order."""
    if isinstance(output, list) and output and isinstance(output[0], dict):
        return np.array([[row[key] for key in sorted(row)] for row in output], np.float32)
    return np.asarray(output)


def run_onnxruntime(path: Path, samples: Sequence[dict[str, Any]]) -> list[list[Any]]:
    options = _new("onnxruntime.SessionOptions")
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = _new("onnxruntime.InferenceSession", path, options, ["CPUExecutionProvider"])
    return [session.run(None, feeds) for feeds in samples]


def compare_outputs(actual: Sequence[Any], expected: Sequence[Any]) -> float:
    """The error of the scores, which come last. Labels may differ only where the best two tie."""
    scores = as_array(expected[-1])
    if isinstance(expected[-1], list) and [*map(sorted, actual[-1])] != [
        *map(sorted, expected[-1])
    ]:
        raise MismatchError("the maps' keys differ")
    if len(expected) == 2:
        best = np.sort(scores)[:, -2:]
        decided = best[:, -1] - best[:, 0] > TIE
        compare([actual[0][decided]], [expected[0][decided]], 0)
    return compare([as_array(actual[-1])], [scores], TOLERANCE)


def check(name: str) -> float:
    path, samples = store.model_path(name), _samples(name)
    session = _new("tarn.InferenceSession", path)
    results = zip(samples, run_onnxruntime(path, samples), strict=True)
    return max(compare_outputs(session.run(None, feeds), expected) for feeds, expected in results)


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m models.classical", description=__doc__)
    parser.add_argument("names", nargs="*", help="names or globs; default: all")
    parser.add_argument("--no-check", action="store_true", help="only make the files")
    args = parser.parse_args(arguments)
    failed = False
    for name in store.select(args.names, RECIPES):
        if not store.model_path(name).exists():
            make(name)
        if args.no_check:
            continue
        try:
            print(f"{name}: ok, off by {check(name):.1e}", flush=True)
        except (MismatchError, import_module("tarn").Error) as error:
            print(f"{name}: FAILED: {error}", flush=True)
            failed = True
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
