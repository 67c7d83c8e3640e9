"""Einsum, against NumPy."""

import numpy as np
import pytest
from nodekit import Node, every_kernel
from samples import integers, pick


def check(equation, *operands, threads=1):
    expected = np.asarray(np.einsum(equation, *operands)).astype(operands[0].dtype)
    Node("Einsum", *operands, equation=equation).gives(expected, on=every_kernel(threads=threads))


def test_random_equations():
    rng = np.random.default_rng(1)
    for _ in range(150):
        lengths = dict(zip("abcXY", integers(rng, 1, 5, 5), strict=True))
        dtype, terms, operands = pick(rng, "f4", "f4", "f8", "i4", "i8", "u1"), [], []
        for _ in range(pick(rng, 1, 2, 2, 3)):
            letters = rng.choice(list(lengths), rng.integers(5)).tolist()
            broadcast = pick(rng, None, None, *letters[:1])
            shape = [1 if letter == broadcast else lengths[letter] for letter in letters]
            if rng.integers(3) == 0:
                at = rng.integers(len(letters) + 1)
                letters.insert(at, "...")
                shape[at:at] = pick(rng, [], [3], [1], [2, 3], [2, 1])
            terms.append("".join(letters))
            operands.append(np.asarray(rng.integers(-3, 4, shape)).astype(dtype))
        equation = ",".join(terms)
        if rng.integers(4):
            kept = [letter for letter in lengths if letter in equation and rng.integers(2)]
            equation += "->" + "".join(rng.permutation([*kept, "..."]))
        check(equation, *operands)


@pytest.mark.parametrize(
    "equation, shapes",
    [
        ("bqhd,bkhd->bhqk", [(2, 30, 3, 16), (2, 31, 3, 16)]),
        ("bqc, bchw -> bqhw", [(1, 20, 16), (1, 16, 30, 9)]),
        ("ij,jk->ik", [(3, 0), (0, 4)]),
        ("ij,jk->ik", [(0, 3), (3, 4)]),
    ],
)
@pytest.mark.parametrize("dtype", ["f2", "f4"])
def test_large_and_empty(equation, shapes, dtype):
    rng = np.random.default_rng(2)
    check(equation, *(rng.integers(-3, 4, s).astype(dtype) for s in shapes), threads=2)


def test_int64_is_exact():
    check("ij,j->", np.array([[2**55 + 1, 3]]), np.array([3, 5]))
    check("ij->", np.array([[2**60 + 1, 2]]))


@pytest.mark.parametrize(
    "equation, saying",
    [
        ("ij", "1 terms for 2 inputs"),
        ("ij,jk", "another axis"),
        ("ii,kl", "another axis"),
        ("ijk,ij", "3 letters"),
        ("ij,ij->ii", "twice"),
        ("ij,ij->k", "no input"),
        ("ij,ij->i->j", "more than one output"),
        ("i1,ij", "only letters"),
        ("...i...,ij", "only letters"),
    ],
)
def test_bad_equations(equation, saying):
    x = np.ones((2, 3), np.float32)
    Node("Einsum", x, x, equation=equation).fails(saying)
