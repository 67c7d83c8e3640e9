#include "graph/ops/contrib/attention.h"

#include "graph/ops/contrib/microsoft.h"
#include "graph/ops/nn/attention.h"

/* The tokens of [batch, tokens, columns] or [batch, heads, tokens, size]. */
static int64_t token_count(const tensor *t) {
    return tensor_present(t) ? t->shape.dims[t->shape.rank - 2] : 0;
}

static tarn_status *infer_key_mask(call *c) {
    key_mask_params *p = c->params;
    const tensor *mask = &c->in[0], *q = &c->in[KEY_MASK_QUERY];
    TRY(expect_type(mask, "the mask", TYPE(INT32)));
    TRY(expect_rank(mask, "the mask", 1, 3));
    TRY(expect_type(q, "the query", TYPES_FLOAT));
    TRY(expect_rank(q, "the query", 3, 3));
    TRY(expect_rank(&c->in[KEY_MASK_KEY], "the key", 3, 4));
    TRY(expect_rank(&c->in[KEY_MASK_PAST], "the past", 4, 4));
    int64_t batch = q->shape.dims[0], rows = mask->shape.rank == 3 ? token_count(q) : 1;
    int64_t keys = token_count(&c->in[KEY_MASK_KEY]) + token_count(&c->in[KEY_MASK_PAST]);
    c->out[0].type = TARN_FLOAT32;
    c->out[0].shape = (shape){4, {batch, 1, rows, keys}};
    TRY(shape_check(&c->out[0].shape));
    if (mask->shape.rank == 1) {
        int64_t length = mask->shape.dims[0];
        p->has_ends = true;
        p->has_starts = length == 2 * batch;
        REQUIRE(length == batch || p->has_starts,
                "the mask has %" PRId64 " elements; expected 1 or 2 for each of %" PRId64
                " samples",
                length, batch);
        return NULL;
    }
    shape given = mask->shape, full = {3, {batch, rows, keys}};
    if (given.rank == 2)
        given = (shape){3, {given.dims[0], 1, given.dims[1]}};
    REQUIRE(shape_broadcasts_to(&given, &full),
            "the mask has shape %s, which does not fit %" PRId64 " samples of %" PRId64
            " queries and %" PRId64 " keys",
            shape_format(&mask->shape).text, batch, token_count(q), keys);
    tensor_broadcast_strides(&(tensor){.shape = given}, &full, p->steps);
    return NULL;
}

/* The sum of a mask and a bias, either of which may be NULL. */
static edge *emit_score_bias(parser *p, edge *mask, edge *bias, edge *q, edge *k, edge *past) {
    static const op_def row = {"KeyMask",
                               1,
                               3,
                               4,
                               0,
                               infer_key_mask,
                               .params_size = sizeof(key_mask_params),
                               .shape_only_inputs = INPUT(1) | INPUT(2) | INPUT(3)};
    key_mask_params params = {attr_float(p, "mask_filter_value", -10000)};
    if (!mask)
        return bias;
    emit_row(p, &row, &params, EDGES(mask, q, k, past), 1, &mask);
    return emit_optional_sum(p, mask, bias ? emit_cast(p, bias, TARN_FLOAT32) : NULL);
}

static tarn_status *infer_multi_head(call *c) {
    attention_params *p = c->params;
    TRY(expect_rank(&c->in[0], "the query", 3, 3));
    TRY(infer_attention(c));
    /* ONNX Runtime lets the last query see every key, and lines the others up with the first keys.
     * That is causal only if there is one query, or no key comes after the last. */
    if (p->q.length == 1)
        p->right_window = -1;
    REQUIRE(p->right_window < 0 || !p->q.length || p->k.length <= p->q.length,
            "unidirectional has no clear meaning for %" PRId64 " queries and %" PRId64 " new keys",
            p->q.length, p->k.length);
    return NULL;
}

/* `in` is as for ONNX's Attention, as are the first `count` outputs. */
static tarn_status *emit_multi_head(parser *p, edge_list in, int count, edge **out) {
    static const op_def row = {"Attention",
                               1,
                               3,
                               6,
                               TYPES_FLOAT,
                               infer_multi_head,
                               .params_size = sizeof(attention_params),
                               .max_outputs = 4,
                               .flags = OP_WIDENS,
                               ATTENTION_ENGINE};
    attention_params a = {.left_window = -1,
                          .right_window = attr_flag(p, "unidirectional", false) ? 0 : -1,
                          .scale = attr_float(p, "scale", 0),
                          .stage = SCORES_BIASED,
                          .mixes_ranks = true};
    a.has_scale = a.scale != 0;
    TRY(read_count(p, "num_heads", &a.q_heads));
    a.kv_heads = a.q_heads;
    emit_row(p, &row, &a, in, count, out);
    return NULL;
}

static tarn_status *split_projection(parser *p, edge *qkv, edge **parts) {
    int64_t heads;
    TRY(read_count(p, "num_heads", &heads));
    small_list sizes = attr_list(p, "qkv_hidden_sizes");
    if (!sizes.count) {
        emit_several(p, "Split", EDGES(qkv),
                     ATTRS(ATTR_INT("axis", -1), ATTR_INT("num_outputs", 3)), 3, parts);
        return NULL;
    }
    REQUIRE(sizes.count == 3 && sizes.values[0] == sizes.values[1],
            "qkv_hidden_sizes must be three sizes, of which the first two are equal");
    for (int i = 0; i < 3; i++)
        REQUIRE(sizes.values[i] > 0 && sizes.values[i] % heads == 0,
                "qkv_hidden_sizes holds %" PRId64 ", which does not divide into %" PRId64 " heads",
                sizes.values[i], heads);
    emit_several(p, "Split", EDGES(qkv, emit_ints(p, sizes.values, 3)), ATTRS(ATTR_INT("axis", -1)),
                 3, parts);
    return NULL;
}

tarn_status *emit_projected_attention(parser *p, edge *qkv, edge *mask_index, edge *past,
                                      edge *attention_bias) {
    /* ONNX Runtime has these only on a GPU. */
    TRY(refuse_unless(p, "do_rotary", 0));
    TRY(refuse_unless(p, "past_present_share_buffer", 0));
    attr_int(p, "rotary_embedding_dim", 0);
    edge *parts[3], *cache[2] = {0}, *out[3];
    TRY(split_projection(p, qkv, parts));
    if (past)
        emit_several(p, "Split", EDGES(past, EMIT_INTS(p, 1, 1)), NULL, 2, cache);
    for (int i = 0; past && i < 2; i++)
        cache[i] = EMIT(p, "Squeeze", cache[i], EMIT_INTS(p, 0));
    edge *bias = emit_score_bias(p, mask_index, attention_bias, parts[0], parts[1], cache[0]);
    bool has_present = parser_has_output(p, 1);
    TRY(emit_multi_head(p, EDGES(parts[0], parts[1], parts[2], bias, cache[0], cache[1]),
                        has_present ? 3 : 1, out));
    emit_output(p, 0, out[0]);
    if (!has_present)
        return NULL;
    for (int i = 0; i < 2; i++)
        cache[i] = EMIT(p, "Unsqueeze", out[1 + i], EMIT_INTS(p, 0));
    emit_output(p, 1, emit(p, "Concat", EDGES(cache[0], cache[1]), ATTRS(ATTR_INT("axis", 0))));
    return NULL;
}

static tarn_status *expand_attention(parser *p, void *params) {
    (void)params;
    edge *qkv = EMIT(p, "MatMul", node_input(p, 0), node_input(p, 1));
    return emit_projected_attention(p, emit_optional_sum(p, qkv, node_input(p, 2)),
                                    node_input(p, 3), node_input(p, 4), node_input(p, 5));
}

static tarn_status *infer_split_bias(call *c) {
    int64_t total = 0;
    for (int i = 0; i < 3; i++) {
        const shape *s = &c->in[1 + i].shape;
        TRY(expect_rank(&c->in[1 + i], "each of the query, key and value", 3, i ? 4 : 3));
        c->out[i].shape = s->rank == 3 ? (shape){1, {s->dims[2]}} : (shape){0};
        total += s->rank == 3 ? s->dims[2] : s->dims[1] * s->dims[3];
    }
    REQUIRE(c->in[2].shape.rank == c->in[3].shape.rank, "the key and the value differ in rank");
    return expect_vector(&c->in[0], "the bias", total);
}

enum { QUERY, KEY, VALUE, BIAS, MASK, SCORE_BIAS, PAST_KEY, PAST_VALUE, PAST_LENGTH, BEAMS };

static tarn_status *expand_multi_head(parser *p, void *params) {
    (void)params;
    static const op_def split_bias = {"SplitBias",
                                      1,
                                      4,
                                      4,
                                      TYPES_FLOAT,
                                      infer_split_bias,
                                      .max_outputs = 3,
                                      .flags = OP_WIDENS,
                                      .shape_only_inputs = INPUT(1) | INPUT(2) | INPUT(3)};
    edge *x[] = {node_input(p, QUERY), node_input(p, KEY), node_input(p, VALUE)};
    edge *past = node_input(p, PAST_KEY), *biases[3] = {0}, *out[4];
    if (!x[KEY] || !x[VALUE])
        return fail(TARN_UNSUPPORTED, "a key or a value packed in another input is not supported");
    TRY(refuse_input(p, PAST_LENGTH, "past_sequence_length"));
    TRY(refuse_input(p, BEAMS, "cache_indirection"));
    REQUIRE(!past == !node_input(p, PAST_VALUE), "past_key and past_value must be given together");
    if (node_input(p, BIAS))
        emit_row(p, &split_bias, NULL, EDGES(node_input(p, BIAS), x[0], x[1], x[2]), 3, biases);
    for (int i = 0; i < 3; i++)
        x[i] = emit_optional_sum(p, x[i], biases[i]);
    edge *bias =
        emit_score_bias(p, node_input(p, MASK), node_input(p, SCORE_BIAS), x[QUERY], x[KEY], past);
    int count = 4;
    while (count > 1 && !parser_has_output(p, count - 1))
        count--;
    TRY(emit_multi_head(p, EDGES(x[0], x[1], x[2], bias, past, node_input(p, PAST_VALUE)), count,
                        out));
    for (int i = 0; i < count; i++)
        emit_output(p, i, out[i]);
    return NULL;
}

const op_def microsoft_attention_ops[] = {
    MICROSOFT_EXPANDS("Attention", 2, 7, 2, expand_attention),
    MICROSOFT_EXPANDS("MultiHeadAttention", 1, 10, 4, expand_multi_head),
    {0},
};
