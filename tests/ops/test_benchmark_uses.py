"""The benchmark of single operators covers the whole table."""

import re
from pathlib import Path

import pytest
from nodekit import session

from bench.operators import SUBJECTS, USES

PAGE = (Path(__file__).parents[2] / "docs" / "operators.md").read_text()
FIRST_USES = {(use.domain or "ai.onnx", use.op): use for use in reversed(USES.values())}


def test_every_operator_has_a_use():
    sections = (section.partition("\n") for section in PAGE.split("\n## ")[1:])
    table = {
        (domain, op) for domain, _, rows in sections for op in re.findall(r"\| (\w+) \| \d", rows)
    }
    assert table == set(FIRST_USES)


def test_no_use_hides_another_by_its_name():
    assert len(USES) == sum(1 for subject in SUBJECTS for _ in subject.uses())


@pytest.mark.parametrize("use", FIRST_USES.values(), ids=lambda use: use.name)
def test_the_first_use_runs(use):
    model, feeds = use.build()
    assert len(session(model, threads=2).run(None, feeds)) == use.outputs
