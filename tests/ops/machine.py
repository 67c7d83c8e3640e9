"""What the build under test has, and what this CPU runs of it, as `tarn --version` reports."""

import os
import re
from contextlib import contextmanager

import pytest
from modelkit import ROOT, Tarn


def _version(isa):
    return Tarn(ROOT)("--version", env={**os.environ, "TARN_MAX_ISA": isa}).stdout


_VERSION = _version("")
HAS_ONEDNN = "with oneDNN" in _VERSION
FEATURES = re.search(r"features: ([^;]+);", _VERSION)[1].split()
L2_BYTES = 1024 * int(re.search(r"caches: \d+, (\d+)", _VERSION)[1])
COMPILED_ISAS = re.search(r"instruction set \S+ \(of ([^)]+)\)", _VERSION)[1].split()
# Those that run here. A cap above what the CPU has would only repeat a lower set.
ISAS = [isa for isa in COMPILED_ISAS if f"instruction set {isa} " in _version(isa)]

# Those sets again without their dot products of bytes, where that takes something away.
UNDOTTED = [f"{isa}-nodot" for isa in ISAS if _version(f"{isa}-nodot") != _version(isa)]

needs_onednn = pytest.mark.skipif(not HAS_ONEDNN, reason="this build has no oneDNN")


def needs_isa(isa):
    lacking = "CPU" if isa in COMPILED_ISAS else "build"
    return pytest.mark.skipif(isa not in ISAS, reason=f"this {lacking} lacks {isa}")


ISA_PARAMS = [pytest.param(isa, marks=needs_isa(isa)) for isa in COMPILED_ISAS]


@contextmanager
def capped_at(isa):
    """Caps the sessions and programs that start inside it. None changes nothing."""
    before = os.environ.get("TARN_MAX_ISA")
    if isa:
        os.environ["TARN_MAX_ISA"] = isa
    try:
        yield
    finally:
        if before is None:
            os.environ.pop("TARN_MAX_ISA", None)
        else:
            os.environ["TARN_MAX_ISA"] = before
