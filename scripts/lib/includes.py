"""Checks that includes go one way: includes.py FILE...

A folder may include itself, and those of the layers below its own. Folders of one layer may include
each other, but never in a circle; nor may files.
"""

import graphlib
import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from fnmatch import fnmatch
from itertools import pairwise
from pathlib import Path

# Lowest first. docs/architecture.md describes them.
LIBRARY = [
    ["base"],
    ["graph"],
    ["graph/ops", "graph/ops/*"],
    ["graph/import", "graph/passes"],
    ["backends"],
    ["backends/cpu/support"],
    ["backends/cpu/reference"],
    ["backends/cpu/portable", "backends/cpu/pool", "backends/cpu/passes"],
    ["backends/cpu/simd"],
    ["backends/cpu/simd/*", "backends/cpu/onednn"],
    ["backends/cpu"],
    ["backends/cuda"],
    ["backends/cuda/module"],
    ["runtime"],
]
# These see the library only through <tarn/...>.
PROGRAMS = [
    ["server", "server/*"],
    ["cli/support"],
    ["cli/formats"],
    ["cli/testing"],
    ["cli/commands"],
    ["cli"],
    ["python/extension"],
]
# Each pair is a folder and one that it must not include, though that is lower.
APART = [("backends/cuda*", "backends/cpu*"), ("backends*", "graph/import")]
UNLAYERED = ["include/*", "tests*", "bench*", "examples*"]


def matches(folder: Path, patterns: Iterable[str]) -> bool:
    return any(fnmatch(str(folder), pattern) for pattern in patterns)


def place(folder: Path) -> tuple[int, int] | None:
    """Which of the two stacks it is in, and how high."""
    for stack, layers in enumerate((LIBRARY, PROGRAMS)):
        for height, patterns in enumerate(layers):
            if matches(folder, patterns):
                return stack, height
    return None


def included_by(file: Path) -> Iterator[Path]:
    """Generated headers are not found, and include nothing of ours."""
    for name in re.findall(r'^#\s*include "([^"]+)"', file.read_text(), re.MULTILINE):
        found = (path for path in (file.parent / name, Path(name)) if path.is_file())
        if path := next(found, None):
            yield path.resolve().relative_to(Path.cwd())


def goes_wrong_way(source: Path, target: Path) -> bool:
    own, other = place(source), place(target)
    if not own or not other or own[0] != other[0] or own[1] < other[1]:
        return True
    return any(matches(source, [upper]) and matches(target, [lower]) for upper, lower in APART)


def circles(edges: dict[Path, set[Path]]) -> Iterator[str]:
    try:
        graphlib.TopologicalSorter(edges).prepare()
    except graphlib.CycleError as error:
        steps = (f"{b} includes {a}" for a, b in pairwise(error.args[1]))
        yield "a circle: " + ", ".join(steps)


def findings(files: Iterable[Path]) -> Iterator[str]:
    between_files: dict[Path, set[Path]] = defaultdict(set)
    between_folders: dict[Path, set[Path]] = defaultdict(set)
    for file in files:
        if matches(file.parent, UNLAYERED):
            continue
        if not place(file.parent):
            yield f"{file}: its folder is in no layer of {Path(__file__).name}"
            continue
        for target in included_by(file):
            between_files[file].add(target)
            if goes_wrong_way(file.parent, target.parent):
                yield f"{file}: may not include {target}"
            elif target.parent != file.parent:
                between_folders[file.parent].add(target.parent)
    yield from circles(between_files)
    yield from circles(between_folders)


def main(*files: str) -> int:
    found = list(findings(map(Path, files)))
    print(*found, f"includes: {len(files)} files, {len(found)} findings", sep="\n")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
