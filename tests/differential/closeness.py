"""When two results count as the same."""

import numpy as np

# As a share of an element's size plus the mean size of its tensor's. Other types must be equal.
TOLERANCES = {np.dtype("f2"): 2e-3, np.dtype("f4"): 1e-5, np.dtype("f8"): 1e-12}


def allowance(expected):
    sizes = np.abs(np.nan_to_num(expected.astype(float), posinf=0, neginf=0))
    rounding = TOLERANCES[expected.dtype] * (sizes + sizes.sum() / max(sizes.size, 1))
    return rounding + np.finfo(expected.dtype).smallest_subnormal


def differing(actual, expected, extra=0):
    """Marks the elements that differ, in arrays of one shape and type."""
    if expected.dtype.kind != "f":
        return actual != expected
    with np.errstate(invalid="ignore", over="ignore"):
        near = np.abs(actual.astype(float) - expected) <= allowance(expected) + extra
    return ~(near | (actual == expected) | (np.isnan(actual) & np.isnan(expected)))


def alike(actual, expected):
    return (actual.dtype, actual.shape) == (expected.dtype, expected.shape)


def agree(actual, expected):
    """For lists of arrays."""
    pairs = zip(actual, expected, strict=True)
    return all(alike(a, e) and not differing(a, e).any() for a, e in pairs)


def describe(actual, expected):
    for number, (a, e) in enumerate(zip(actual, expected, strict=True)):
        if not alike(a, e):
            return f"output {number} is {a.dtype}{list(a.shape)}, not {e.dtype}{list(e.shape)}"
        if (marks := differing(a, e)).any():
            where = tuple(np.argwhere(marks)[0].tolist())
            first = f"{a[where]}, not {e[where]}, at {where}"
            return f"{marks.sum()} of {a.size} differ in output {number}: {first}"
    return "nothing differs"
