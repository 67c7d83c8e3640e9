"""The errors that docs/semantics.md states for the functions, in units in the last place.

TARN_ULP_STEP=61 tries one float32 in that many, as for the figures there.
"""

import os
import re
from pathlib import Path

import numpy as np
import pytest
from nodekit import NATIVE, Node

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

STEP = int(os.environ.get("TARN_ULP_STEP", "65521"))
PAGE = (Path(__file__).parents[2] / "docs" / "semantics.md").read_text()
ROWS = re.findall(r"^\| (float\d\d) \| ([\d.]+) \| (.*) \|$", PAGE, re.MULTILINE)
BOUNDS = [(dtype, op, float(ulps)) for dtype, ulps, ops in ROWS for op in ops.split(", ")]
LONG = {"Sigmoid": lambda x: 1 / (1 + np.exp(-x)), "Pow": np.power}
LONG |= {op: getattr(np, "arc" + op[1:]) for op in ("Asin", "Acos", "Atan")}


def arguments(dtype, op):
    """Evenly spaced in their bits, and so of every size; and as many where the functions bend."""
    for first in range(0, 2**32, STEP << 20):
        bits = np.arange(first, min(first + (STEP << 20), 2**32), STEP).astype(np.uint32)
        rng = np.random.default_rng(first)
        wide = (bits.astype(np.uint64) << np.uint64(32)) + bits[::-1]
        x = bits.view(dtype) if dtype == "float32" else wide.view(dtype)
        x = np.concatenate([x, (rng.uniform(-2, 2, len(x)) ** 7).astype(dtype)])
        if op == "Pow":
            yield np.abs(x), (rng.uniform(-105, 89, len(x)) / np.log(np.abs(x))).astype(dtype)
        else:
            yield (x,)


def largest_error(dtype, op):
    worst = 0
    for inputs in arguments(dtype, op):
        if dtype == "float32":
            exact = Node(op, *map(np.float64, inputs)).output(kernels="reference")
        else:
            exact = (LONG.get(op) or getattr(np, op.lower()))(*map(np.longdouble, inputs))
        rounded = exact.astype(dtype)
        finite = np.isfinite(rounded)
        unit = np.spacing(np.minimum(np.abs(rounded[finite]), np.finfo(dtype).max / 2 * 1.5))
        for label, (y,) in Node(op, *inputs).results(NATIVE[:-1]):
            np.testing.assert_array_equal(y[~finite], rounded[~finite], err_msg=label)
            worst = np.max(np.abs(y[finite] - exact[finite]) / unit, initial=worst)
    return worst


def test_the_page_has_the_table():
    assert len(BOUNDS) > 30


@pytest.mark.parametrize(("dtype", "op", "ulps"), BOUNDS)
def test_errors_are_as_stated(dtype, op, ulps):
    assert largest_error(dtype, op) <= ulps


def test_powers_just_below_the_largest_float_are_finite():
    x, y = np.float32(
        [[5923.05859375, 0.01380827184766531], [10.213748931884766, -20.717594146728516]]
    )
    Node("Pow", x, y).gives(np.float32(np.float64(x) ** y), tolerance=1e-6)


@pytest.mark.parametrize(("op", "ulps"), [("Swish", 55), ("Mish", 55), ("Gelu", 250)])
def test_negative_tails(op, ulps):
    assert largest_error("float32", op) <= ulps
