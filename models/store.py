"""Where exported models and their sample inputs lie. Reading them needs only NumPy."""

import subprocess
import sys
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Feeds = dict[str, Array]

ROOT = Path(__file__).resolve().parent.parent
FOLDER = ROOT / "models" / "exported"


def model_path(name: str) -> Path:
    return FOLDER / f"{name}.onnx"


def save_samples(name: str, samples: Sequence[Feeds]) -> None:
    folder = FOLDER / f"{name}.inputs"
    folder.mkdir(parents=True, exist_ok=True)
    for stale in folder.glob("*.npz"):
        stale.unlink()
    for index, feeds in enumerate(samples):
        np.savez(folder / f"{index}.npz", allow_pickle=False, **feeds)


def load_samples(name: str) -> list[Feeds]:
    """Inputs of several sizes. The first has batch 1, and is the one that benchmarks use."""
    files = (FOLDER / f"{name}.inputs").glob("*.npz")
    return [dict(np.load(file)) for file in sorted(files, key=lambda file: int(file.stem))]


def export_missing(names: Iterable[str]) -> None:
    """Exports in another process, which keeps PyTorch and its threads out of this one."""
    if missing := [name for name in names if not model_path(name).exists()]:
        command = [sys.executable, "-m", "models.export", *missing]
        subprocess.run(command, cwd=ROOT, stdout=sys.stderr, check=True)


def select(patterns: Sequence[str], names: Iterable[str]) -> list[str]:
    """The names that are given or match a glob, in their own order; all of them for no patterns."""
    known = list(names)
    chosen = set() if patterns else set(known)
    for pattern in patterns:
        matches = [name for name in known if name == pattern or fnmatchcase(name, pattern)]
        if not matches:
            nearest = ", ".join(get_close_matches(pattern, known, 30, 0))
            sys.exit(f"nothing matches {pattern!r}; the nearest names are: {nearest}")
        chosen.update(matches)
    return [name for name in known if name in chosen]


def next_feeds(feeds: Feeds, outputs: Sequence[Array]) -> Feeds:
    """The likeliest token, on top of the cache. The outputs after the logits are the next past."""
    logits, *presents = outputs
    pasts = [name for name in feeds if name.startswith("past")]
    feeds = feeds | dict(zip(pasts, presents, strict=True))
    feeds["input_ids"] = np.array([[logits[0, -1].argmax()]], np.int64)
    if "attention_mask" in feeds:
        feeds["attention_mask"] = np.ones((1, presents[0].shape[2] + 1), np.int64)
    return feeds
