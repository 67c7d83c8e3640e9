"""Transformers, speech and changing shapes, through each runtime's ordinary Python `run`."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bench import problems
from bench.case import Case
from bench.race import Race
from bench.scripts import Requests, Script, Tokens
from bench.suites.networks import COLUMNS, PEERS
from bench.table import Ratio, Table
from models import store

TRANSFORMERS = (
    "minilm",
    "minilm_optimised",
    "bert",
    "bert_optimised",
    "gpt2",
    "smollm2",
    "t5_encoder",
    "whisper_encoder",
    "whisper_decoder",
    "vit",
    "dinov2",
    "swin_t",
    "piper",
    "kokoro",
    "bilstm",
)
CHANGING = ("minilm", "minilm_optimised", "bert", "small_cnn", "loop_sequence")
DECODERS = ("smollm2", "smollm2_genai", "smollm2_genai_int4", "gpt2")

# A vocoder's phase amplifies rounding, and each runtime rounds to 8 bits in its own way.
# scripts/check-models has measures for these.
UNCOMPARED = ("kokoro", "smollm2_genai_int4")

AGAINST_ORT = ("tarn", "onnxruntime")
ORT_RATIO = Ratio("onnxruntime / tarn", ("onnxruntime",), "tarn")


def _per_run(race: Race, name: str, script: Script, runtimes: Sequence[str]) -> dict[str, float]:
    checked = problems.network(name)
    problem = replace(
        checked,
        case=Case(checked.case.path, checked.case.feeds, script=script),
        tolerance=math.inf if name in UNCOMPARED else checked.tolerance,
    )
    entries = {runtime: (runtime, problem) for runtime in runtimes}
    times = race.run(name, entries, rounds=5, turn=0.15)
    return {runtime: seconds / script.runs for runtime, seconds in times.items()}


def transformers(race: Race, names: list[str]) -> list[Table]:
    ratio = Ratio("faster peer / tarn", PEERS, "tarn")
    table = Table("Transformers and speech", race.threads, "ms", COLUMNS, (ratio,))
    for name in names:
        feeds = problems.network(name).case.feeds
        table.add(name, _per_run(race, name, Requests([feeds]), COLUMNS))
    return [table]


def _changing_feeds(name: str) -> list[store.Feeds]:
    """For text, every third length from 5 to 60, which are more than Tarn keeps plans for."""
    store.export_missing([name])
    samples = store.load_samples(name)
    if "input_ids" not in samples[0]:
        return samples
    lengths = np.random.default_rng(0).permutation(range(5, 61, 3))
    return [{key: x[:, :n].copy() for key, x in samples[0].items()} for n in lengths]


def changing(race: Race, names: list[str]) -> list[Table]:
    table = Table("A new shape in each request", race.threads, "ms", AGAINST_ORT, (ORT_RATIO,))
    for name in names:
        table.add(name, _per_run(race, name, Requests(_changing_feeds(name)), AGAINST_ORT))
    return [table]


def decoding(race: Race, names: list[str]) -> list[Table]:
    table = Table("Decoding", race.threads, "ms", AGAINST_ORT, (ORT_RATIO,))
    store.export_missing(names)
    for name in names:
        for prompt in store.load_samples(name)[:2]:
            length = prompt["input_ids"].shape[1]
            for what, script in ("prompt of", Requests([prompt])), ("token after", Tokens(prompt)):
                table.add(f"{name}, {what} {length}", _per_run(race, name, script, AGAINST_ORT))
    return [table]
