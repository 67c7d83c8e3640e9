"""The string operators, against Python's own."""

import re
from itertools import product

import numpy as np
import pytest
from nodekit import AUTO, Node, assert_same
from onnx import TensorProto, helper
from samples import cases, ints, strings


def words(c, alphabet, count=12):
    return ["".join(c.pick(alphabet) for _ in range(c.between(0, 7))) for _ in range(count)]


def test_concat_broadcasts():
    for c in cases(30):
        shape = c.shape()
        a = c.tensor([c.pick([1, d]) for d in shape], [object], spread=2)
        b = c.tensor(shape[c.between(0, len(shape)) :], [object], spread=2)
        Node("StringConcat", a, b).gives(strings(a + b), on=AUTO)


@pytest.mark.parametrize("delimiter", ["", " ", "é", "aa"])
def test_split(delimiter):
    for c in cases(15):
        texts, limit = words(c, "aaé \t"), c.between(-1, 2)
        pieces = [
            t.split(delimiter, limit) if delimiter else t.strip().split(None, limit) for t in texts
        ]
        counts = ints([len(p) for p in pieces])
        padded = strings([p + [""] * (counts.max() - len(p)) for p in pieces])
        y = Node(
            "StringSplit", strings(texts), delimiter=delimiter, maxsplit=limit, outputs=2
        ).run()
        assert_same(y, [padded, counts])


@pytest.mark.parametrize("pattern", ["", "a|ab", "a*?b?", "..", "[^a]+é", "(?i)(A|É)+", r"a\n?$"])
def test_regex_matches_whole_strings(pattern):
    texts = ["".join(t) for n in range(4) for t in product("abé\n", repeat=n)]
    expected = np.array([bool(re.fullmatch(pattern, t)) for t in texts])
    Node("RegexFullMatch", strings(texts), pattern=pattern).gives(expected, on=AUTO)


def test_regex_errors():
    Node("RegexFullMatch", strings(["a"]), pattern="(").fails("not valid")
    Node("RegexFullMatch", strings(["a" * 60 + "!"]), pattern="(a|aa)+").fails("too costly")
    Node("RegexFullMatch", strings([b"\xff"]), pattern=".*").gives(np.array([False]), on=AUTO)


def test_normalizer_knows_unicode_case():
    x = strings([["ÉCOLE", "Привет", "Ⱥ b", "école"]])
    y = Node("StringNormalizer", x, stopwords=["École"], case_change_action="LOWER").output()
    assert_same(y, strings([["привет", "ⱥ b"]]))
    y = Node(
        "StringNormalizer",
        x[0],
        stopwords=["ÉCOLE"],
        is_case_sensitive=1,
        case_change_action="UPPER",
    ).output()
    assert_same(y, strings(["ПРИВЕТ", "Ⱥ B", "ÉCOLE"]))
    Node("StringNormalizer", strings([b"a\xc3"]), case_change_action="UPPER").fails("UTF-8")
    Node("StringNormalizer", x, locale="tr_TR").fails("locale")
    Node("StringNormalizer", x.T).fails("shape")


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.int64, np.uint64])
def test_numbers_survive_a_trip_through_text(dtype):
    x = np.frombuffer(np.random.default_rng(0).bytes(2400), dtype)
    text = Node("Cast", x, to=TensorProto.STRING).output()
    Node("Cast", text, to=helper.np_dtype_to_tensor_dtype(x.dtype)).gives(x, on=AUTO)
    assert_same(np.array([(float if x.dtype.kind == "f" else int)(t) for t in text], dtype), x)


def test_cast_spellings():
    x = np.array([0.1, -100, 1e-7, np.nan, np.inf, -np.inf], np.float32)
    text = strings(["0.1", "-100", "0.0000001", "NaN", "INF", "-INF"])
    Node("Cast", x, to=TensorProto.STRING).gives(text, on=AUTO)
    text = strings(["1E-1", "-1e2", "1e-7", "nan", "+Inf", "-inF"])
    Node("Cast", text, to=TensorProto.FLOAT).gives(x, on=AUTO)
    Node("Cast", strings(["100.5", "1e3"]), to=TensorProto.INT64).gives(ints([100, 1000]), on=AUTO)
    for bad in ("", "1x", "1\0002"):
        Node("Cast", strings([bad]), to=TensorProto.INT32).fails("not a number")


def ngram_attributes(**changes):
    lengths = {"min_gram_length": 1, "max_gram_length": 3, "max_skip_count": 0}
    return {
        "mode": "TF",
        "ngram_counts": [0, 2, 6],
        "ngram_indexes": range(5),
        **lengths,
        **changes,
    }


@pytest.mark.parametrize("mode", ["TF", "IDF", "TFIDF"])
def test_tf_idf(mode):
    pool = [(2,), (0,), (1, 1), (0, 2), (1, 0, 1)]
    tokens = [token for ngram in pool for token in ngram]
    for c in cases(20):
        x = c.rng.integers(0, 3, (2, c.between(0, 20)))
        shortest, skips, columns = c.between(1, 3), c.between(0, 3), c.rng.permutation(5)
        counts = np.zeros((2, 5), np.float32)
        for row, (column, ngram) in product(range(2), zip(columns, pool, strict=True)):
            for stride in range(1, skips + 2 if len(ngram) > 1 else 2):
                found = [tuple(x[row, i::stride][: len(ngram)]) for i in range(x.shape[1])]
                counts[row, column] += found.count(ngram) * (len(ngram) >= shortest)
        weights = np.arange(2, 7, dtype=np.float32)
        expected = {"TF": counts, "IDF": (counts > 0) * weights, "TFIDF": counts * weights}[mode]
        options = ngram_attributes(
            mode=mode,
            min_gram_length=shortest,
            max_skip_count=skips,
            ngram_indexes=columns.tolist(),
            weights=weights.tolist(),
        )
        Node("TfIdfVectorizer", x, pool_int64s=tokens, **options).gives(expected, on=AUTO)
        text = x.astype(str).astype(object)
        Node("TfIdfVectorizer", text, pool_strings=map(str, tokens), **options).gives(
            expected, on=AUTO
        )


@pytest.mark.parametrize(
    ("saying", "changes"),
    [
        ("whole n-grams", {"ngram_counts": [0, 2, 99]}),
        ("4 values for 5", {"ngram_indexes": range(4)}),
        ("holds -1", {"ngram_indexes": range(-1, 4)}),
        ("weights has 1", {"weights": [1.0]}),
        ("min_gram_length", {"min_gram_length": 0}),
        ("twice", {"pool_int64s": [0] * 9}),
    ],
)
def test_tf_idf_checks_its_pool(saying, changes):
    options = ngram_attributes(**{"pool_int64s": range(9), **changes})
    Node("TfIdfVectorizer", ints([1]), **options).fails(saying)
