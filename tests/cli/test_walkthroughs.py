"""Runs the console blocks of the manual. Each line shown must appear, with ... for any text."""

import os
import re
import subprocess
import sys

from modelkit import ROOT

MANUAL = (ROOT / "docs" / "cli.md").read_text()


def pattern(shown):
    return ".*".join(r"\s+".join(map(re.escape, part.split())) for part in shown.split("..."))


def test_finding_a_fault(tarn, tmp_path):
    for folder in ("models", "examples"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    session = "".join(re.findall(r"```console\n(.*?)```", MANUAL, re.DOTALL))
    steps = [step.splitlines() for step in session.split("$ ")[1:]]
    assert len(steps) == 8
    for command, *shown in steps:
        result = subprocess.run(
            command.replace(".deps/venv/bin/python", sys.executable),
            shell=True,
            cwd=tmp_path,
            env={**os.environ, "PATH": str(tarn.binary.parent)},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=300,
        )
        finds_fault = any(line.startswith(("tarn:", "First to differ")) for line in shown)
        assert result.returncode == finds_fault, result.stdout
        # A table's rows follow each other; elsewhere, lines are left out.
        between = r".*\n\s*" if "--profile" in command else r"(?s:.*)"
        assert re.search(between.join(map(pattern, shown)), result.stdout), result.stdout
