"""If, Loop, Scan, sequences and optionals."""

import numpy as np
import pytest
from modelkit import parse, random
from nodekit import AUTO, Model, assert_same, session

GROWING_LOOP = """
g (int64 n, bool go, float[N] x, int64 stop) => (float[M] grown, float[T,N] steps) {
    grown, steps = Loop (n, go, x) <body = b (int64 i, bool c, float[K] so_far)
                                              => (bool more, float[L] next, float[N] step) {
        more = Less (i, stop)
        f = Cast <to = 1> (i)
        two = Constant <value = int64 {2}> ()
        early = Less (i, two)
        step = If (early) <then_branch = t () => (float[N] a) { a = Add (x, f) },
                           else_branch = e () => (float[N] m) { m = Mul (x, f) }>
        next = Concat <axis = 0> (so_far, step)
    }>
}"""


def loop_feeds(trips, go=True, stop=99, length=3):
    return {"n": np.array(trips), "go": np.array(go), "x": random(length), "stop": np.array(stop)}


@pytest.mark.parametrize("feeds", [loop_feeds(1), loop_feeds(20), loop_feeds(9, stop=3)])
def test_loop_with_captures_and_a_growing_value(feeds):
    Model(parse(GROWING_LOOP), feeds).matches_onnxruntime(tolerance=0)


@pytest.mark.parametrize("feeds", [loop_feeds(0), loop_feeds(-1), loop_feeds(5, go=False)])
def test_loop_that_never_runs(feeds):
    Model(parse(GROWING_LOOP), feeds).gives(feeds["x"], np.zeros((0, 0), np.float32))


@pytest.mark.parametrize("inputs", ['n, ""', '"", go', '"", ""'])
def test_the_body_ends_a_loop_whatever_is_left_out(inputs):
    model = parse(GROWING_LOOP.replace("(n, go, x)", f"({inputs}, x)"))
    assert Model(model, loop_feeds(9, stop=3)).run()[1].shape == (4, 3)


def test_collected_items_must_agree():
    model = parse(GROWING_LOOP.replace("float[N] step)", "float[L] next)"))
    Model(model, loop_feeds(2)).fails(r"output 1: cannot join items of shapes \[6\] and \[9\]")


def test_a_body_must_match_its_node():
    model = parse(GROWING_LOOP.replace("(n, go, x)", "(n, go, x, x)"))
    Model(model, {}).fails("body has 3 inputs; expected 4")


def test_if_takes_one_condition_and_branches_may_differ_in_shape():
    model = parse("""
    g (bool[C] c, float[N] x) => (float[M] y) {
        y = If (c) <then_branch = t () => (float[N] a) { a = Identity (x) },
                    else_branch = e () => (float[1] k) { k = Constant <value = float[1] {7}> () }>
    }""")
    loaded, x = session(model), random(4)
    for condition, expected in [(True, x), (False, np.float32([7])), (True, x)]:
        assert_same(loaded.run(None, {"c": np.array([condition]), "x": x}), [expected])
    Model(model, {"c": np.array([True, True]), "x": x}).fails("expected one value")


def scan(attributes, inputs="s, a, b", opset=21):
    text = f"""
    g (float[] s, float[] a, float[] b, int64[] lengths) => (float[] total, float[] sums) {{
        total, sums = Scan ({inputs}) <num_scan_inputs = 2, {attributes},
            body = body (float[3,3] t, float[3,3] p, float[3,3] q)
                     => (float[3,3] next, float[3,3] item) {{
                scaled = Mul (t, p)
                next = Add (scaled, q)
                item = Neg (next)
            }}>
    }}"""
    return parse(text, opset)


def scan_feeds(state, a, b, lengths=(0,)):
    arrays = [random(*shape, seed=seed) for seed, shape in enumerate([state, a, b])]
    return dict(zip("sab", arrays, strict=True), lengths=np.array(lengths))


@pytest.mark.parametrize("seed", range(12))
def test_scan_axes_and_directions(seed):
    rng = np.random.default_rng(seed)
    axes, directions = rng.integers(-3, 3, 3).tolist(), rng.integers(0, 2, 3).tolist()
    model = scan(
        f"scan_input_axes = {axes[:2]}, scan_input_directions = {directions[:2]},"
        f"scan_output_axes = {axes[2:]}, scan_output_directions = {directions[2:]}"
    )
    a, b = (np.insert([3, 3], axis % 3, 4) for axis in axes[:2])
    Model(model, scan_feeds((3, 3), a, b)).matches_onnxruntime(tolerance=1e-6)


def test_scan_of_nothing_and_of_unequal_lengths():
    model = scan("scan_output_axes = [1]")
    feeds = scan_feeds((3, 3), (0, 3, 3), (0, 3, 3))
    Model(model, feeds).gives(feeds["s"], np.zeros((3, 0, 3), np.float32))
    Model(model, scan_feeds((3, 3), (2, 3, 3), (4, 3, 3))).fails("lengths 2 and 4")


def test_batched_scan_of_opset_8():
    model = scan("directions = [0, 1]", "lengths, s, a, b", opset=8)
    shapes = (3, 3, 3), (3, 4, 3, 3), (3, 4, 3, 3)
    feeds = scan_feeds(*shapes, lengths=[2, 4, 0])
    totals, sums = feeds["s"].copy(), np.zeros(shapes[1], np.float32)
    for b, length in enumerate(feeds["lengths"]):
        for t in range(length):
            totals[b] = totals[b] * feeds["a"][b, t] + feeds["b"][b, length - 1 - t]
            sums[b, t] = -totals[b]
    Model(model, feeds).gives(totals, sums, tolerance=1e-6)
    Model(model, scan_feeds(*shapes, lengths=[2, 5, 0])).fails("length is 5; expected 0 to 4")


EDITS = """
g (seq(float[N]) s, float[M] x, int64 i, int64 j) => (seq(float[K]) edited, float[L] item) {
    longer = SequenceInsert (s, x, i)
    edited = SequenceErase (longer, j)
    item = SequenceAt (longer, j)
}"""


def edit_feeds(i, j):
    return {"s": [random(1), random(2)], "x": random(3), "i": np.array(i), "j": np.array(j)}


@pytest.mark.parametrize(("i", "j"), [(-2, -3), (-1, 2), (0, -1), (1, 0), (2, 1)])
def test_sequence_positions(i, j):
    Model(parse(EDITS), edit_feeds(i, j)).matches_onnxruntime(tolerance=0)


@pytest.mark.parametrize(("i", "j"), [(3, 0), (-3, 0), (0, 3), (0, -4), (-(2**63), 0)])
def test_sequence_positions_out_of_range(i, j):
    Model(parse(EDITS), edit_feeds(i, j)).fails("out of range for a sequence")


@pytest.mark.parametrize("kind", ["float", "string"])
@pytest.mark.parametrize("axis", [-1, 0, 1])
@pytest.mark.parametrize("split", [None, 2, [1, 0, 4]])
def test_split_and_join(kind, axis, split):
    model = parse(f"""
    g ({kind}[5,5,5] x, int64[] split) => (seq({kind}[]) parts, {kind}[] whole) {{
        parts = SplitToSequence <axis = {axis}, keepdims = 0> (x{", split" if split else ""})
        whole = ConcatFromSequence <axis = {axis}, new_axis = {int(not split)}> (parts)
    }}""")
    x = random(5, 5, 5) if kind == "float" else np.arange(125).reshape(5, 5, 5).astype(str)
    x = x if kind == "float" else x.astype(object)
    if split:
        parts = np.split(x, [2, 4] if split == 2 else [1, 1], axis)
    else:
        parts = list(np.moveaxis(x, axis, 0))
    Model(model, {"x": x, "split": np.array(split or 0)}).gives(parts, x)
    for wrong in ([1, 1], [6, -1], 0) if split else ():
        Model(model, {"x": x, "split": np.array(wrong)}).fails("add up|must be positive")


def test_sequence_map():
    model = parse("""
    g (seq(float[N]) s, seq(float[N]) t, float k) => (seq(int32[N]) y) {
        y = SequenceMap (s, k, t) <body = b (float[N] p, float q, float[N] r) => (int32[N] z) {
            sum = Sum (p, q, r, k)
            z = Cast <to = 6> (sum)
        }>
    }""")
    items, k = [random(2) * 9, random(5) * 9], np.array(3, np.float32)
    Model(model, {"s": items, "t": items, "k": k}).matches_onnxruntime(tolerance=0)
    assert Model(model, {"s": [], "t": [], "k": k}).run() == [[]]
    Model(model, {"s": items, "t": items[:1], "k": k}).fails("lengths 2 and 1")


@pytest.mark.parametrize(
    ("nodes", "saying"),
    [
        ("y = SequenceLength (x)", "the input is a tensor; expected a sequence"),
        ("y = SequenceConstruct (x, i)", "an item is int64; expected float32"),
        ("s = SequenceEmpty () y = SequenceInsert (s, i)", "the item is int64; expected float32"),
        ("s = SequenceEmpty () y = SequenceErase (s)", "out of range"),
        ("s = SequenceEmpty () y = ConcatFromSequence <axis = 0> (s)", "the sequence is empty"),
        ("o = Optional <type: type_proto = float[2]> () y = OptionalGetElement (o)", "is empty"),
        ("y = Optional ()", "needs an input"),
    ],
)
def test_wrong_values_are_refused(nodes, saying):
    model = parse(f"g (float[2] x, int64 i) => (y) {{ {nodes} }}")
    Model(model, {"x": random(2), "i": np.array(0)}).fails(saying)


def test_sequences_that_grow_from_one_stay_apart():
    model = parse(
        """
        g (float[1] a, float[1] b) => (seq(float) stem, seq(float) left, seq(float) right) {
            empty = SequenceEmpty()
            one = SequenceInsert(empty, a)
            stem = SequenceInsert(one, a)
            left = SequenceInsert(stem, a)
            right = SequenceInsert(stem, b)
        }"""
    )
    a, b = np.float32([1]), np.float32([2])
    Model(model, {"a": a, "b": b}).gives([a, a], [a, a, a], [a, a, b], on=AUTO)
