"""ONNX's own test data must fail exactly where expected_failures.txt says."""

import pytest
from expected_failures import LIST, parse, regenerate, run_suites, surprises, without_luck
from onnx_cases import cases_folder

# Those of ONNX 1.24. A later version has more.
FEWEST_CASES = 2251


def expected_of(tarn):
    """The list, and ImageDecoder's cases if the build was told to leave that out."""
    listed = parse(LIST.read_text())
    settings = tarn.binary.with_name("CMakeCache.txt")
    if settings.exists() and "TARN_IMAGES:BOOL=OFF" in settings.read_text():
        listed |= {c.name: "left out" for c in cases_folder().glob("node/test_image_decoder_*")}
    return listed


def test_onnx_cases(tarn):
    """The other families are compared with the reference on random cases, in tests/ops."""
    cases = run_suites(tarn, "auto")
    assert len(cases) == len(list(cases_folder().glob("*/*/model.onnx"))) >= FEWEST_CASES
    if found := surprises(expected_of(tarn), cases):
        advice = "If this is intended, run tests/conformance/expected_failures.py."
        pytest.fail("\n".join([*found, advice]), pytrace=False)


def results(**messages):
    return [
        {"name": name, "status": "failed" if message else "passed", "message": message}
        for name, message in messages.items()
    ]


def test_every_kind_of_surprise_is_reported():
    listed = parse("# note\nfixed  why\nknown  why\ncrash  why\ngone  why\nbare\n")
    cases = results(fine="", fixed="", known="no", new="no", crash="crashed: Aborted", bare="no")
    names = [line.split()[0] for line in surprises(listed, cases)]
    assert names == ["fixed", "new", "crash", "gone", "bare"]


def test_a_match_by_chance_is_no_surprise_but_a_crash_is():
    listed = parse("test_bernoulli  why\ntest_bernoulli_double  why\nfixed  why\n")
    cases = results(test_bernoulli="", test_bernoulli_double="crashed: Aborted", fixed="")
    names = [line.split()[0] for line in surprises(listed, without_luck(cases))]
    assert names == ["test_bernoulli_double", "fixed"]


def test_regenerating_keeps_written_reasons_only():
    old = "# note\nfixed  why\nkept  our own words\nstale  tarn: old\n"
    cases = results(stale="model.onnx: new", kept="no", fixed="", added="no")
    new = "# note\nadded  tarn: no\nkept  our own words\nstale  tarn: new\n"
    assert regenerate(old, cases) == new
