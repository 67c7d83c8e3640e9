"""The libraries define the public API and nothing else. A name in the list must never go."""

import subprocess
from pathlib import Path

import pytest
from modelkit import Tarn

LISTED = Path(__file__).with_name("exported_symbols.txt").read_text().split()


@pytest.mark.parametrize(
    ("library", "table"), [("libtarn.so", "--dynamic"), ("libtarn.a", "--extern-only")]
)
def test_exported_symbols(library, table):
    command = ["nm", table, "--defined-only", "--portability", Tarn.binary.with_name(library)]
    lines = subprocess.check_output(command, text=True).splitlines()
    assert {line.split()[0] for line in lines if not line.endswith(":")} == set(LISTED)


def test_every_name_has_the_prefix():
    assert [name for name in LISTED if not name.startswith("tarn_")] == []
