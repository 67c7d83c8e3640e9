"""scripts/gpu-check's bundle, run on the shim."""

import json
import os
import subprocess
import sys
from itertools import groupby

import pytest
from modelkit import Tarn
from pack import assemble

pytestmark = pytest.mark.skipif(Tarn.is_sanitized(), reason="the bundle holds no sanitizer")


@pytest.fixture(scope="module")
def check(tmp_path_factory):
    bundle = tmp_path_factory.mktemp("packed") / "gpu-check"
    assemble(Tarn.binary.parent, bundle)

    def run(*arguments, status, **variables):
        env = os.environ | {"PYTHON": sys.executable, "PYTHONPATH": ""} | variables
        done = subprocess.run(
            [bundle / "check", "--small", *arguments], env=env, capture_output=True, text=True
        )
        assert done.returncode == status, done.stdout[-3000:] + done.stderr[-3000:]
        assert "this says nothing about a GPU" in done.stdout
        return [json.loads(line) for line in (bundle / "results.jsonl").read_text().splitlines()]

    return run


def test_the_whole_bundle(check):
    rows = check(status=0)
    stages = [stage for stage, _ in groupby(row["stage"] for row in rows)]
    assert stages == ["pooling", "pool speed", "models", "operators", "sanitizer"]
    assert sum(row["verdict"] == "passed" for row in rows) > 300
    assert all({"tarn", "copy"} <= row["us"].keys() for row in rows if row["stage"] == "pool speed")


@pytest.mark.parametrize("failure", ["SHIM_FAIL_CALL", "SHIM_LOSE_AT_CALL"])
def test_rows_go_on_after_one_fails(check, failure):
    rows = check("pooling: test_maxpool_2d_*", status=1, **{failure: "40"})
    verdicts = [row["verdict"] for row in rows]
    assert "passed" in verdicts[verdicts.index("failed") :]


def test_rows_go_on_after_a_crash(check):
    rows = check("pooling: any_windows_*int8", status=1, SHIM_MAX_BLOCKS="0")
    assert [row["why"] for row in rows] == ["the process ended with status -6"] * 2


def test_time_is_bounded(check):
    rows = check("pooling: *", "--seconds", "0.25", status=1)
    assert "no answer" in rows[0]["why"] and {row["verdict"] for row in rows[1:]} == {"unrun"}
