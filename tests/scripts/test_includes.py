"""The check that keeps includes going one way."""

import subprocess
import sys

import pytest
from modelkit import ROOT

TREES = {
    "0 findings": {"graph/a.h": "base/b.h", "base/b.h": None},
    "may not include graph/a.h": {"base/b.h": "graph/a.h", "graph/a.h": None},
    "may not include base/b.h": {"cli/main.c": "base/b.h", "base/b.h": None},
    "may not include runtime/r.h": {"base/b.h": "../runtime/r.h", "runtime/r.h": None},
    "may not include backends/cpu/c.h": {
        "backends/cuda/g.c": "backends/cpu/c.h",
        "backends/cpu/c.h": None,
    },
    "base/a.h includes base/b.h": {"base/a.h": "b.h", "base/b.h": "a.h"},
    "graph/ops/nn includes graph/ops/math": {
        "graph/ops/nn/a.c": "graph/ops/math/b.h",
        "graph/ops/math/b.c": "graph/ops/nn/a.h",
        "graph/ops/nn/a.h": None,
        "graph/ops/math/b.h": None,
    },
    "in no layer": {"elsewhere/a.c": None},
}


@pytest.mark.parametrize("saying", TREES)
def test_a_tree(tmp_path, saying):
    for name, included in TREES[saying].items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f'#include "{included}"\n' if included else "")
    command = [sys.executable, ROOT / "scripts/lib/includes.py", *TREES[saying]]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert saying in result.stdout
    assert result.returncode == (saying != "0 findings")
