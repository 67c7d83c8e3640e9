"""ONNX Runtime's floating-point operators."""

import contrib_cases as cases
import numpy as np
import onnxruntime
import pytest
from contrib_cases import Draw
from modelkit import Tarn, port, save
from nodekit import ROUNDING, THREADED, Node, Setting, assert_same, session

import tarn

I32 = np.int32
SEEDS = range(40)
PLAIN_AND_FAST = [Setting("reference"), Setting(fixed_shapes=True, threads=2)]


class TypedNode(Node):
    """ONNX Runtime cannot work out the type of MultiHeadAttention's scores."""

    def model(self, fixed_shapes=False):
        model = super().model(fixed_shapes)
        if model.graph.output[-1].name == "scores":
            model.graph.output[-1].CopyFrom(port("scores", None, self.inputs[0].dtype))
        return model


def build(case, constants=(), **changes):
    attributes = {k: v for k, v in (case.attributes | changes).items() if v is not None}
    return TypedNode(
        case.op,
        *case.inputs,
        outputs=list(case.outputs),
        constants=constants,
        domain=case.domain,
        **attributes,
    )


def first(kind, op=None, given=(), **attributes):
    """The first case with that operator, the `given` inputs and those attributes."""
    return next(
        case
        for case in (kind(Draw(seed)) for seed in range(1000))
        if op in (None, case.op)
        and all(case.inputs[i] is not None for i in given)
        and attributes.items() <= case.attributes.items()
    )


def with_input(case, index, value):
    inputs = case.inputs + [None] * (index + 1 - len(case.inputs))
    return case._replace(inputs=[value if i == index else x for i, x in enumerate(inputs)])


def specified(case, outputs):
    """Clears what GroupQueryAttention leaves open: the padding's results, and unused cache."""
    if case.op != "GroupQueryAttention":
        return outputs
    y, keys, values = (array.copy() for array in outputs)
    ends, counts, room = case.inputs[5] + 1, case.inputs[16], keys.shape[2]
    for sample, held in enumerate(ends):
        y[sample, held if counts is None else counts[sample] :] = 0
        while held > room:
            held -= room - case.attributes["local_window_size"] + 1
        keys[sample, :, held:] = values[sample, :, held:] = 0
    return [y, keys, values]


def check(case, expected, tolerance, on, constants=()):
    for label, outputs in build(case, constants).results(on):
        assert_same(specified(case, outputs), specified(case, expected), tolerance, label)


@pytest.mark.parametrize("kind", cases.EVERY_KIND)
def test_matches_onnxruntime(kind):
    for seed in SEEDS:
        case = kind(Draw(seed))
        constants = range(1, len(case.inputs)) if seed % 2 else ()
        on = THREADED if seed < 4 else PLAIN_AND_FAST
        check(case, build(case).onnxruntime(), ROUNDING, on, constants)


@pytest.mark.parametrize("kind", cases.EVERY_KIND)
def test_float16_matches_onnxruntime_on_the_same_numbers_in_float32(kind):
    for seed in SEEDS[:12]:
        case = kind(Draw(seed, np.float16))
        wide = [x if x is None or x.dtype != np.float16 else x.astype("f") for x in case.inputs]
        expected = build(case._replace(inputs=wide)).onnxruntime()
        outputs = build(case).run()
        if any(x is not None and x.dtype == np.float16 for x in case.inputs):
            assert outputs[0].dtype == np.float16
        widened = [y.astype(e.dtype) for y, e in zip(outputs, expected, strict=True)]
        assert_same(specified(case, widened), specified(case, expected), 1e-2, case.op)


def sparse_sample_in_onnxruntime(case, sample):
    """Alone, as in a batch it gets all but the longest samples wrong."""
    for i in (0, 1, 2, 3, 4, 8):
        if case.inputs[i] is not None:
            case = with_input(case, i, case.inputs[i][sample : sample + 1].copy())
    length = case.inputs[8][0]
    node = build(with_input(case, 7, length))
    peer = onnxruntime.InferenceSession(node.model().SerializeToString())
    binding = peer.io_binding()
    held = {name: onnxruntime.OrtValue.ortvalue_from_numpy(x) for name, x in node.feeds.items()}
    for name, value in held.items():
        binding.bind_ortvalue_input(name, value)
    binding.bind_output("y")
    binding.bind_ortvalue_output("keys", held["x3"])
    binding.bind_ortvalue_output("values", held["x4"])
    peer.run_with_iobinding(binding)
    y, keys, values = binding.copy_outputs_to_cpu()
    keys[:, :, length:] = values[:, :, length:] = 0
    return y, keys, values


def test_sparse_attention_matches_onnxruntime():
    for seed in SEEDS:
        case = cases.sparse_attention(Draw(seed))
        samples = [sparse_sample_in_onnxruntime(case, i) for i in range(len(case.inputs[0]))]
        expected = map(np.concatenate, zip(*samples, strict=True))
        build(case).gives(*expected, tolerance=ROUNDING, on=PLAIN_AND_FAST)


def test_a_sample_with_every_key_masked_attends_as_if_none_were():
    d = Draw(0)
    inputs = [*d.reals(3, 1, 4, 8), None]
    open_, hidden = (
        Node("MultiHeadAttention", *inputs, mask, domain="com.microsoft", num_heads=2)
        for mask in (None, np.zeros((1, 4), I32))
    )
    # Scores that have had 10000 taken off keep three decimals.
    hidden.gives(*open_.onnxruntime(), tolerance=2e-3)
    hidden.matches_onnxruntime(tolerance=2e-3)


def group_query(q, k, v, past, ends, **attributes):
    lengths = np.array(ends, I32) - 1, np.array(max(ends), I32)
    attributes |= {"num_heads": 4, "kv_num_heads": 2, "domain": "com.microsoft"}
    return Node("GroupQueryAttention", q, k, v, *past, *lengths, outputs=3, **attributes)


@pytest.mark.parametrize("room", [5, 7, 30])
def test_decoding_with_a_windowed_cache_equals_one_prompt(room):
    d = Draw(room)
    q, k, v = d.reals(1, 20, 32), *d.reals(2, 1, 20, 16)
    whole = group_query(q, k, v, [None] * 2, [20], local_window_size=5).onnxruntime()[0]
    past, begin = np.full((2, 1, 2, room, 8), np.nan, np.float32), 0
    for end in (3, 4, 5, 6, 15, 16, 17, 20):
        new = (x[:, begin:end] for x in (q, k, v))
        y, *past = group_query(*new, past, [end], local_window_size=5, sliding_window_cache=1).run()
        assert_same(y, whole[:, begin:end], ROUNDING)
        begin = end


@pytest.mark.parametrize("queries", [1, 4])
def test_a_layer_may_read_another_layers_cache(queries):
    d = Draw(0)
    q, (k, v), past = d.reals(1, queries, 32), d.reals(2, 1, 0, 16), d.reals(2, 1, 2, 9, 8)
    group_query(q, k, v, past, [9]).matches_onnxruntime()


@pytest.mark.parametrize(
    ("case", "steps"),
    [
        (first(cases.group_query, given=[3, 7, 11]), ["KeyValueCache", "Attention"]),
        (with_input(first(cases.multi_head, given=[6]), 3, None), ["KeyMask", "Attention"]),
    ],
)
def test_attention_takes_two_steps(case, steps, tmp_path):
    if case.op == "MultiHeadAttention":
        case = with_input(with_input(case, 5, None), 4, np.ones(len(case.inputs[0]), I32))
    model = build(case, constants=[6]).model(fixed_shapes=True)
    plan = Tarn(tmp_path).json("inspect", save(model, tmp_path / "m.onnx"), "--plan")["plan"]
    assert [step["op"] for step in plan] == steps


GROUP_QUERY = first(cases.group_query, given=[1, 3, 7], local_window_size=3)
MULTI_HEAD = first(cases.multi_head, given=[3, 6])
EXPERTS = first(cases.experts, activation_type="swiglu")
ROTARY = first(cases.rotary, "RotaryEmbedding", rotary_embedding_dim=8)
MULTIMODAL = first(cases.rotary, "MRotaryEmbedding")
CROSSED = [Draw(0).reals(1, length, 4) for length in (2, 3, 3)]
SPARSE = first(cases.sparse_attention)
ONE = np.ones(1, np.float32)


@pytest.mark.parametrize(
    ("case", "changes", "saying"),
    [
        (GROUP_QUERY, {"num_heads": None}, "num_heads"),
        (GROUP_QUERY, {"kv_num_heads": 0}, "kv_num_heads is 0"),
        (GROUP_QUERY, {"num_heads": 3, "kv_num_heads": 2}, "not a multiple"),
        (GROUP_QUERY, {"local_window_size": 0}, "local_window_size is 0"),
        (GROUP_QUERY, {"causal": 0}, "if causal"),
        (GROUP_QUERY, {"local_window_size": -1, "sliding_window_cache": 1}, "needs a local"),
        (GROUP_QUERY, {"k_quant_type": "PER_TENSOR"}, "quantised cache"),
        (GROUP_QUERY, {"qk_output": 1}, "qk_output is 1"),
        (with_input(GROUP_QUERY, 7, None), {}, "needs cos_cache"),
        (with_input(GROUP_QUERY, 2, None), {}, "given together"),
        (with_input(GROUP_QUERY, 5, None), {}, "seqlens_k"),
        (with_input(GROUP_QUERY, 14, ONE), {}, "q_norm_weight"),
        (MULTI_HEAD, {"num_heads": -1}, "num_heads is -1"),
        (with_input(MULTI_HEAD, 2, None), {}, "packed"),
        (with_input(MULTI_HEAD, 7, None), {}, "given together"),
        (with_input(MULTI_HEAD, 8, np.ones(1, I32)), {}, "past_sequence_length"),
        (first(cases.attention), {"qkv_hidden_sizes": [6, 12, 6]}, "first two are equal"),
        (first(cases.attention), {"qkv_hidden_sizes": [6, 6, 7], "num_heads": 2}, "holds 7"),
        (first(cases.attention), {"do_rotary": 1}, "do_rotary is 1"),
        (ROTARY, {"num_heads": None}, "needs num_heads"),
        (ROTARY, {"rotary_embedding_dim": 3}, "even"),
        (MULTIMODAL, {"mrope_section": [1, 1]}, "three counts"),
        (MULTIMODAL, {"mrope_section": [1, -1, 1]}, "holds -1"),
        (first(cases.skip_norm), {"epsilon": -1.0}, "epsilon is -1"),
        (with_input(first(cases.embed_norm, given=[1]), 4, None), {}, "given together"),
        (with_input(first(cases.embed_norm), 5, None), {}, "input 5 is required"),
        (first(cases.fused_gemm), {"activation": "Loop"}, '"Loop" is unknown'),
        (first(cases.fused_conv), {"activation": "Clip", "activation_params": [0.0]}, "needs 2"),
        (first(cases.recurrences), {"state_window": 2}, "state_window is 2"),
        (first(cases.gelu), {"colour": 1}, "colour"),
        (SPARSE, {"sparse_block_size": 0}, "sparse_block_size is 0"),
        (EXPERTS, {"k": 0}, "k is 0"),
        (EXPERTS, {"swiglu_fusion": 2}, "swiglu_fusion"),
        (EXPERTS, {"activation_type": "sine"}, "activation_type"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_is_refused_on_loading(case, changes, saying):
    with pytest.raises(tarn.Error, match=saying):
        session(build(case, **changes).model())


def test_lengths_that_do_not_fit_the_cache_are_refused():
    d = Draw(0)
    q, (k, v), past = d.reals(1, 1, 32), d.reals(2, 1, 1, 16), d.reals(2, 1, 2, 4, 8)
    group_query(q, k, v, past, [6]).fails("implies 5 earlier tokens, but past_key holds 4")
    group_query(q, k, v, past, [0]).fails("total_sequence_length is 0")
    group_query(q, k, v, past, [5], local_window_size=5, sliding_window_cache=1).fails("room for 4")
    lengths = GROUP_QUERY.inputs[5]
    for wrong in (-2, 1000, 2**31 - 1):
        build(with_input(GROUP_QUERY, 5, np.full_like(lengths, wrong))).fails(f"holds {wrong}")
    build(with_input(GROUP_QUERY, 16, np.full_like(lengths, 99))).fails("query_seqlens holds 99")
    positions = np.full(GROUP_QUERY.inputs[0].shape[:2], 99)
    build(with_input(GROUP_QUERY, 9, positions)).fails("position 99 is out of range")


@pytest.mark.parametrize(
    ("case", "saying"),
    [
        (with_input(MULTI_HEAD, 3, ONE), "the bias"),
        (with_input(MULTI_HEAD, 4, np.ones(7, I32)), "7 elements"),
        (with_input(MULTI_HEAD, 4, np.ones((1, 99), I32)), "does not fit"),
        (
            cases.case("MultiHeadAttention", CROSSED, num_heads=1, unidirectional=1),
            "no clear meaning for 2 queries and 3 new keys",
        ),
        (with_input(GROUP_QUERY, 11, np.ones(7, np.float32)), "head_sink"),
        (with_input(GROUP_QUERY, 10, np.ones((1, 1, 1, 0), np.float32)), "attention_bias"),
        (with_input(ROTARY, 1, np.array([-1])), "position -1"),
        (with_input(ROTARY, 1, np.array([9])), "position 9"),
        (with_input(SPARSE, 5, SPARSE.inputs[5] + 99), "must rise"),
        (with_input(SPARSE, 5, SPARSE.inputs[5][:, :1]), "too few blocks"),
        (with_input(SPARSE, 6, SPARSE.inputs[6] - 4), "block_col_indices holds -"),
        (with_input(EXPERTS, 1, ONE), "router_probs"),
        (EXPERTS._replace(attributes=EXPERTS.attributes | {"k": 9}), "k is 9"),
        (cases.case("Inverse", [np.ones((2, 3), np.float32)]), "square"),
        (cases.case("FusedMatMul", [ONE, ONE], transBatchA=1), "transBatchA"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_inputs_that_do_not_fit_are_refused(case, saying):
    build(case).fails(saying)
