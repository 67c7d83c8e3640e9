"""ONNX's BackendTest, through tarn.backend, must pass the cases that `tarn test` passes."""

import sys
import unittest
import warnings
from pathlib import Path

import onnx.backend.test

import tarn.backend

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "conformance"))

from expected_failures import UNSEEDED, Tarn, run_suites

# BackendTest takes the len() of each tensor in a sequence, and this case's holds a scalar.
RUNNER_FAULTS = {"test_loop16_seq_none": "TypeError: len() of unsized object"}


def backend_problems(names):
    """What went wrong in each case that does not pass. Other cases download models."""
    with warnings.catch_warnings(action="ignore"):  # ONNX's case generators overflow on purpose.
        cases = onnx.backend.test.BackendTest(tarn.backend).tests
    problems = {}
    for name in names:
        result = unittest.TestResult()
        cases(f"{name}_cpu").run(result)
        for _, text in result.errors + result.failures + result.skipped:
            problems[name] = text
    return problems


def main():
    passes = {c["name"]: c["status"] == "passed" for c in run_suites(Tarn(Path.cwd()), "auto")}
    problems = backend_problems(passes)
    differing = [n for n in passes if passes[n] == (n in problems) and n not in UNSEEDED]
    for name, fault in RUNNER_FAULTS.items():
        if name in differing and fault in problems.get(name, ""):
            print(f"{name}: BackendTest cannot compare its outputs ({fault})")
            differing.remove(name)
    for name in differing:
        print(f"{name}: {problems.get(name, 'only BackendTest passes it')}")
    print(
        f"Of {len(passes)} cases, tarn test passes {sum(passes.values())} "
        f"and BackendTest {len(passes) - len(problems)}; {len(differing)} unexplained"
    )
    return 1 if differing else 0


if __name__ == "__main__":
    sys.exit(main())
