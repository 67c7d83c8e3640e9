"""ONNX's BackendTest, through tarn.backend, must pass the cases that `tarn test` passes."""

import sys
import unittest
import warnings
from pathlib import Path

from onnx.backend.test import BackendTest

import tarn.backend

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "conformance"))

from expected_failures import SUITES, UNSEEDED, Tarn, cases_folder, run_suites

# BackendTest takes the len() of each tensor in a sequence, and this case expects a scalar there.
UNCOMPARABLE = "test_loop16_seq_none"


class ElementwiseTest(BackendTest):
    """Compares the elements of a sequence as it does a model's outputs."""

    @classmethod
    def assert_similar_outputs(cls, ref_outputs, outputs, *args, **kwargs):
        for expected, actual in zip(ref_outputs, outputs, strict=True):
            assert isinstance(actual, list) == isinstance(expected, list)
            pair = (expected, actual) if isinstance(expected, list) else ([expected], [actual])
            BackendTest.assert_similar_outputs(*pair, *args, **kwargs)


class PerfectBackendTest(BackendTest):
    """Compares the expected outputs with themselves, so any failure is the runner's."""

    @classmethod
    def assert_similar_outputs(cls, ref_outputs, outputs, *args, **kwargs):
        BackendTest.assert_similar_outputs(ref_outputs, ref_outputs, *args, **kwargs)


def backend_problems(runner, names):
    """What went wrong in each case that does not pass. Other cases download models."""
    with warnings.catch_warnings(action="ignore"):  # ONNX's case generators overflow on purpose.
        cases = runner(tarn.backend).tests
    problems = {}
    for name in names:
        result = unittest.TestResult()
        cases(f"{name}_cpu").run(result)
        for _, text in result.errors + result.failures + result.skipped:
            problems[name] = text
    return problems


def main():
    passes = {c["name"]: c["status"] == "passed" for c in run_suites(Tarn(Path.cwd()), "auto")}
    problems = backend_problems(BackendTest, passes)
    differing = [n for n in passes if passes[n] == (n in problems) and n not in UNSEEDED]
    if (
        UNCOMPARABLE in differing
        and backend_problems(PerfectBackendTest, [UNCOMPARABLE])
        and not backend_problems(ElementwiseTest, [UNCOMPARABLE])
    ):
        print(f"{UNCOMPARABLE}: BackendTest refuses its own expected outputs; ours match them")
        differing.remove(UNCOMPARABLE)
    for name in differing:
        print(f"{name}: {problems.get(name, 'only BackendTest passes it')}")
    for suite in SUITES:
        names = {case.name for case in (cases_folder() / suite).iterdir()}
        print(
            f"{suite}: of {len(names)} cases, tarn test passes {sum(passes[n] for n in names)} "
            f"and BackendTest {len(names - problems.keys())}"
        )
    print(
        f"Of {len(passes)} cases, tarn test passes {sum(passes.values())} "
        f"and BackendTest {len(passes) - len(problems)}; {len(differing)} unexplained"
    )
    return 1 if differing else 0


if __name__ == "__main__":
    sys.exit(main())
