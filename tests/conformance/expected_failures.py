#!/usr/bin/env python3
"""Rewrites expected_failures.txt from what $TARN_BINARY (default: build/tarn) fails today.

Prints the cases that newly fail.
"""

import argparse
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from modelkit import Tarn
from onnx_cases import SUITES, cases_folder

LIST = Path(__file__).with_suffix(".txt")
GENERATED = "tarn: "
# These draw ten bits without a seed, and match the expected ones up to once in 160 runs.
UNSEEDED = {
    "test_bernoulli",
    "test_bernoulli_double",
    "test_bernoulli_double_expanded",
    "test_bernoulli_expanded",
}


def run_suites(tarn, kernels, *more_flags):
    """The result of every case, as `tarn test --json` gives it."""
    folders = [cases_folder() / suite for suite in SUITES]
    flags = ["--kernels", kernels, "--threads", 2, *more_flags]
    return without_luck(tarn.json("test", *folders, *flags, status=None, timeout=3600)["cases"])


def without_luck(cases):
    """Counts a match by chance as the failure that it usually is."""
    lucky = {"status": "failed", "message": "it matched by chance"}
    return [c | lucky if c["name"] in UNSEEDED and c["status"] == "passed" else c for c in cases]


def parse(text):
    """Maps each listed case to its reason."""
    lines = [line for line in text.splitlines() if line.strip() and not line.startswith("#")]
    return {name: reason.strip() for name, _, reason in (line.partition(" ") for line in lines)}


def regenerate(text, cases):
    written = {name: why for name, why in parse(text).items() if not why.startswith(GENERATED)}
    lines = [line for line in text.splitlines() if line.startswith("#")]
    for case in sorted(cases, key=lambda case: case["name"]):
        if case["status"] != "passed":
            message = case["message"].removeprefix("test_data_set_0: ").removeprefix("model.onnx: ")
            lines.append(f"{case['name']}  {written.get(case['name']) or GENERATED + message}")
    return "\n".join(lines) + "\n"


def surprises(listed, cases):
    """One line for each way in which the results differ from the list."""
    found = []
    for case in cases:
        name, message = case["name"], case["message"]
        if case["status"] == "passed":
            if name in listed:
                found.append(f"{name} is listed, but passes")
        # No listing excuses a crash or a hang.
        elif name not in listed or message.startswith(("crashed", "timed out")):
            found.append(f"{name} fails: {message}")
    names = {case["name"] for case in cases}
    found += [f"{name} is listed, but does not exist" for name in listed if name not in names]
    return found + [f"{name} is listed without a reason" for name in listed if not listed[name]]


def unlisted_failures(listed, cases):
    """Maps each to its message."""
    failures = {c["name"]: c["message"] for c in cases if c["status"] != "passed"}
    return {name: message for name, message in failures.items() if name not in listed}


def report_new_failures(tarn, listed, cases):
    """Sets apart those that fail only because Tarn does not yet claim their opset."""
    new = unlisted_failures(listed, cases)
    if not new:
        return
    still = unlisted_failures(listed, run_suites(tarn, "auto", "--allow-newer-opset"))
    for name, message in still.items():
        print(f"{name}: {message}")
    if refused := new.keys() - still.keys():
        print(f"{len(refused)} more pass with --allow-newer-opset")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--kernels",
        nargs="+",
        default=[],
        choices=["reference", "native", "onednn"],
        help="also print what only these families fail",
    )
    families = parser.parse_args().kernels
    tarn = Tarn(Path.cwd())
    cases = run_suites(tarn, "auto")
    old = LIST.read_text()
    report_new_failures(tarn, parse(old), cases)
    new = regenerate(old, cases)
    LIST.write_text(new)
    before, after = parse(old).keys(), parse(new).keys()
    for family in families:
        for name, message in unlisted_failures(after, run_suites(tarn, family)).items():
            print(f"{name}, with --kernels {family}: {message}")
    print(
        f"{len(cases) - len(after)} of {len(cases)} cases pass; "
        f"{len(after - before)} added to the list, {len(before - after)} removed"
    )


if __name__ == "__main__":
    main()
