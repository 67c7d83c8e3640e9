#include "graph/ops/contrib/group_query.h"

#include "graph/ops/contrib/microsoft.h"
#include "graph/ops/nn/attention.h"

#include <string.h>

static tarn_status *infer_new_tokens(const call *c, cache_params *p) {
    const tensor *q = &c->in[CACHE_QUERY], *k = &c->in[CACHE_KEY], *v = &c->in[CACHE_VALUE];
    bool packed = !tensor_present(k);
    int64_t heads = p->q_heads + (packed ? 2 * p->kv_heads : 0);
    TRY(expect_rank(q, "the query", 3, 3));
    TRY(expect_rank(k, "the key", 3, 3));
    REQUIRE(q->shape.dims[2] > 0 && q->shape.dims[2] % heads == 0,
            "the query has shape %s, which does not divide into %" PRId64 " heads",
            shape_format(&q->shape).text, heads);
    p->batch = q->shape.dims[0];
    p->queries = q->shape.dims[1];
    p->head_size = q->shape.dims[2] / heads;
    /* A layer that shares another's cache brings no keys. */
    p->new_keys = packed || k->shape.dims[1] ? p->queries : 0;
    for (int i = 1; i < 3; i++) {
        p->source[i] = packed ? CACHE_QUERY : i;
        p->first_column[i] = packed ? (p->q_heads + (i - 1) * p->kv_heads) * p->head_size : 0;
    }
    shape expected = {3, {p->batch, p->new_keys, p->kv_heads * p->head_size}};
    TRY(expect_same_type(k, "the key", q));
    TRY(expect_same_type(v, "the value", q));
    TRY(expect_shape(k, "the key", &expected));
    return expect_shape(v, "the value", &expected);
}

static tarn_status *expect_counts(const tensor *t, const char *what, int64_t count) {
    TRY(expect_type(t, what, TYPE(INT32)));
    REQUIRE(!tensor_present(t) || tensor_count(t) == count,
            "%s has shape %s; expected %" PRId64 " elements", what, shape_format(&t->shape).text,
            count);
    return NULL;
}

static tarn_status *infer_lengths(const call *c, cache_params *p) {
    const tensor *past = &c->in[CACHE_PAST_KEY];
    TRY(expect_counts(&c->in[CACHE_LAST_POSITIONS], "seqlens_k", p->batch));
    TRY(expect_counts(&c->in[CACHE_QUERY_COUNTS], "query_seqlens", p->batch));
    TRY(expect_counts(&c->in[CACHE_TOTAL], "total_sequence_length", 1));
    TRY(expect_rank(past, "past_key", 4, 4));
    p->past_rows = tensor_present(past) ? past->shape.dims[2] : 0;
    p->total = tensor_integer(&c->in[CACHE_TOTAL], 0);
    REQUIRE(p->total >= p->queries,
            "total_sequence_length is %" PRId64 ", but there are %" PRId64 " queries", p->total,
            p->queries);
    REQUIRE(p->past_rows >= p->window,
            "the cache has room for %" PRId64 " tokens, but local_window_size is %" PRId64,
            p->past_rows, p->window);
    const tensor *bias = &c->in[CACHE_SCORE_BIAS];
    TRY(expect_type(bias, "attention_bias", TYPES_FLOAT));
    TRY(expect_rank(bias, "attention_bias", 4, 4));
    REQUIRE(!tensor_present(bias) || bias->shape.dims[3] >= p->total,
            "attention_bias has shape %s, but total_sequence_length is %" PRId64,
            shape_format(&bias->shape).text, p->total);
    shape expected = {4, {p->batch, p->kv_heads, p->past_rows, p->head_size}};
    for (int i = 0; i < 2; i++) {
        const char *what = i ? "past_value" : "past_key";
        TRY(expect_same_type(past + i, what, &c->in[0]));
        TRY(expect_shape(past + i, what, &expected));
    }
    return NULL;
}

static tarn_status *infer_angles(const call *c, cache_params *p) {
    const tensor *cosines = &c->in[CACHE_COS], *positions = &c->in[CACHE_POSITIONS];
    TRY(expect_same_type(cosines, "cos_cache", &c->in[0]));
    TRY(expect_rank(cosines, "cos_cache", 2, 2));
    TRY(expect_same_type(&c->in[CACHE_SIN], "sin_cache", &c->in[0]));
    TRY(expect_shape(&c->in[CACHE_SIN], "sin_cache", &cosines->shape));
    p->pairs = tensor_present(cosines) ? cosines->shape.dims[1] : 0;
    REQUIRE(p->pairs <= p->head_size / 2,
            "cos_cache turns %" PRId64 " pairs, but a head has %" PRId64 " elements", p->pairs,
            p->head_size);
    TRY(expect_type(positions, "position_ids", TYPE(INT64)));
    return expect_shape(positions, "position_ids", &(shape){2, {p->batch, p->queries}});
}

static tarn_status *infer_cache(call *c) {
    cache_params *p = c->params;
    TRY(infer_new_tokens(c, p));
    TRY(infer_lengths(c, p));
    TRY(infer_angles(c, p));
    int64_t rows = p->window ? p->past_rows : max_i64(p->past_rows, p->total);
    c->out[0].shape.dims[2] = p->q_heads * p->head_size;
    for (int i = 0; i < 2; i++) {
        c->out[1 + i].shape = (shape){4, {p->batch, p->kv_heads, rows, p->head_size}};
        c->out[CACHE_ALL_KEYS + i].shape = c->out[1 + i].shape;
        c->out[CACHE_ALL_KEYS + i].shape.dims[2] = p->past_rows + p->new_keys;
        c->out[CACHE_KEY_COUNTS + i].type = TARN_INT64;
        c->out[CACHE_KEY_COUNTS + i].shape = (shape){1, {p->batch}};
    }
    return NULL;
}

static const op_def cache_row = {"KeyValueCache",
                                 1,
                                 1,
                                 CACHE_QUERY_COUNTS + 1,
                                 TYPES_FLOAT,
                                 infer_cache,
                                 .params_size = sizeof(cache_params),
                                 .max_outputs = CACHE_ALL_VALUES + 1,
                                 .value_inputs = INPUT(CACHE_TOTAL),
                                 .updates = {0, 1 + CACHE_PAST_KEY, 1 + CACHE_PAST_VALUE},
                                 .shape_only_inputs = INPUT(CACHE_SCORE_BIAS)};

static tarn_status *infer_cached_attention(call *c) {
    const attention_params *p = c->params;
    const tensor *sinks = &c->in[ATTENTION_SINKS];
    TRY(expect_type(sinks, "head_sink", TYPES_FLOAT));
    if (sinks->shape.rank)
        TRY(expect_vector(sinks, "head_sink", p->q_heads));
    return infer_attention(c);
}

static const op_def cached_attention_row = {"Attention",
                                            1,
                                            3,
                                            ATTENTION_SINKS + 1,
                                            TYPES_FLOAT,
                                            infer_cached_attention,
                                            .params_size = sizeof(attention_params),
                                            .max_outputs = 4,
                                            .flags = OP_WIDENS,
                                            .stack_of = attention_stack_of};

/* The node's inputs that differ from the cache's. */
enum { SINKS = CACHE_SCORE_BIAS + 1, K_SCALE, V_SCALE, Q_NORM, K_NORM, QUERY_COUNTS };

static tarn_status *refuse_extras(parser *p) {
    if (strcmp(attr_string(p, "k_quant_type", "NONE"), "NONE") != 0 ||
        strcmp(attr_string(p, "v_quant_type", "NONE"), "NONE") != 0 || node_input(p, K_SCALE) ||
        node_input(p, V_SCALE))
        return fail(TARN_UNSUPPORTED, "a quantised cache of keys and values is not supported");
    TRY(refuse_input(p, Q_NORM, "q_norm_weight"));
    TRY(refuse_input(p, K_NORM, "k_norm_weight"));
    /* These mean nothing without the above. */
    attr_present(p, "kv_cache_bit_width");
    attr_present(p, "qk_norm_epsilon");
    attr_present(p, "q_norm_epsilon");
    attr_present(p, "k_norm_epsilon");
    return refuse_unless(p, "qk_output", 0);
}

/* Plain causal attention to a cache. */
static tarn_status *parse_heads(parser *p, attention_params *a) {
    *a = (attention_params){.left_window = -1,
                            .scale = attr_float(p, "scale", 0),
                            .pads_mask = true,
                            .mixes_ranks = true};
    a->has_scale = a->scale != 0;
    TRY(read_count(p, "num_heads", &a->q_heads));
    TRY(read_count(p, "kv_num_heads", &a->kv_heads));
    REQUIRE(a->q_heads % a->kv_heads == 0,
            "num_heads is %" PRId64 ", which is not a multiple of kv_num_heads, %" PRId64,
            a->q_heads, a->kv_heads);
    return NULL;
}

static tarn_status *parse_scores(parser *p, attention_params *a) {
    TRY(parse_heads(p, a));
    /* The window counts the query's own token. */
    int64_t window = attr_int(p, "local_window_size", -1);
    bool causal = attr_flag(p, "causal", true);
    REQUIRE(window == -1 || (window > 0 && window <= INT32_MAX && causal),
            "local_window_size is %" PRId64 "; expected -1 or, if causal, a positive number",
            window);
    a->left_window = window < 0 ? -1 : window - 1;
    a->right_window = causal ? 0 : -1;
    float softcap = attr_float(p, "softcap", 0);
    a->softcap = softcap > 0 ? softcap : 0;
    return NULL;
}

/* Checks the cache's inputs, and drops the angles if nothing is to be turned. */
static tarn_status *check_cache_inputs(parser *p, edge **in) {
    bool turns = attr_flag(p, "do_rotary", false);
    if (!turns)
        in[CACHE_COS] = in[CACHE_SIN] = in[CACHE_POSITIONS] = NULL;
    REQUIRE(!in[CACHE_KEY] == !in[CACHE_VALUE], "key and value must be given together");
    REQUIRE(!in[CACHE_PAST_KEY] == !in[CACHE_PAST_VALUE],
            "past_key and past_value must be given together");
    REQUIRE(in[CACHE_LAST_POSITIONS] && in[CACHE_TOTAL],
            "seqlens_k and total_sequence_length are required");
    REQUIRE(!turns || (in[CACHE_COS] && in[CACHE_SIN]), "do_rotary needs cos_cache and sin_cache");
    return NULL;
}

static tarn_status *expand_group_query(parser *p, void *params) {
    (void)params;
    attention_params a;
    edge *in[CACHE_QUERY_COUNTS + 1] = {0}, *out[CACHE_ALL_VALUES + 1], *y;
    TRY(refuse_extras(p));
    TRY(parse_scores(p, &a));
    for (int i = 0; i <= CACHE_QUERY_COUNTS; i++)
        in[i] = node_input(p, i == CACHE_QUERY_COUNTS ? QUERY_COUNTS : i);
    TRY(check_cache_inputs(p, in));
    cache_params cache = {a.q_heads, a.kv_heads, attr_flag(p, "rotary_interleaved", false)};
    if (attr_flag(p, "sliding_window_cache", false)) {
        REQUIRE(a.left_window >= 0, "sliding_window_cache needs a local_window_size");
        TRY(refuse_input(p, CACHE_SCORE_BIAS, "attention_bias, with sliding_window_cache,"));
        cache.window = a.left_window + 1;
    }
    emit_row(p, &cache_row, &cache, (edge_list){in, COUNT_OF(in)},
             cache.window ? CACHE_ALL_VALUES + 1 : CACHE_ALL_KEYS, out);
    edge **keys = out + (cache.window ? CACHE_ALL_KEYS : 1), *sinks = node_input(p, SINKS);
    if (attr_int(p, "smooth_softmax", 0) == 1 && !sinks)
        sinks = emit_float(p, 0);
    emit_row(p, &cached_attention_row, &a,
             EDGES(out[0], keys[0], keys[1], in[CACHE_SCORE_BIAS], NULL, NULL,
                   out[CACHE_KEY_COUNTS], out[CACHE_QUERY_STARTS], sinks),
             1, &y);
    emit_output(p, 0, y);
    emit_output(p, 1, out[1]);
    emit_output(p, 2, out[2]);
    return NULL;
}

static tarn_status *infer_block_mask(call *c) {
    const block_mask_params *p = c->params;
    const tensor *starts = &c->in[BLOCK_ROW_STARTS], *columns = &c->in[BLOCK_COLUMNS];
    TRY(expect_type(starts, "block_row_indices", TYPE(INT32)));
    TRY(expect_rank(starts, "block_row_indices", 2, 2));
    TRY(expect_same_type(columns, "block_col_indices", starts));
    TRY(expect_rank(columns, "block_col_indices", 2, 2));
    int64_t layouts = starts->shape.dims[0], total = tensor_integer(&c->in[BLOCK_TOTAL], 0);
    REQUIRE(layouts > 0 && layouts == columns->shape.dims[0] && p->heads % layouts == 0,
            "the block indices have %" PRId64 " and %" PRId64 " layouts, for %" PRId64 " heads",
            layouts, columns->shape.dims[0], p->heads);
    REQUIRE(ceil_div(total, p->side) < starts->shape.dims[1],
            "block_row_indices has too few blocks for %" PRId64 " tokens", total);
    const int64_t *q = c->in[BLOCK_QUERY].shape.dims;
    c->out[0].type = TARN_BOOL;
    c->out[0].shape = (shape){4, {q[0], p->heads, q[1], total}};
    return NULL;
}

static tarn_status *expand_sparse(parser *p, void *params) {
    (void)params;
    enum { ROW_STARTS = CACHE_PAST_VALUE + 1, COLUMNS, TOTAL, LENGTHS, COS, SIN };
    static const op_def mask_row = {"BlockMask",
                                    1,
                                    5,
                                    5,
                                    0,
                                    infer_block_mask,
                                    .params_size = sizeof(block_mask_params),
                                    .value_inputs = INPUT(BLOCK_TOTAL),
                                    .shape_only_inputs = INPUT(BLOCK_QUERY)};
    attention_params a;
    TRY(parse_heads(p, &a));
    block_mask_params blocks = {.heads = a.q_heads};
    TRY(read_count(p, "sparse_block_size", &blocks.side));
    for (int i = ROW_STARTS; i <= LENGTHS; i++)
        REQUIRE(node_input(p, i), "input %d is required, but missing", i);
    edge *in[CACHE_QUERY_COUNTS + 1] = {0}, *out[CACHE_ALL_KEYS], *mask, *y;
    for (int i = 0; i <= CACHE_PAST_VALUE; i++)
        in[i] = node_input(p, i);
    in[CACHE_LAST_POSITIONS] =
        EMIT(p, "Sub", node_input(p, LENGTHS), emit_cast(p, EMIT_INTS(p, 1), TARN_INT32));
    in[CACHE_TOTAL] = node_input(p, TOTAL);
    in[CACHE_COS] = node_input(p, COS);
    in[CACHE_SIN] = node_input(p, SIN);
    TRY(check_cache_inputs(p, in));
    cache_params cache = {a.q_heads, a.kv_heads, attr_flag(p, "rotary_interleaved", false)};
    emit_row(p, &cache_row, &cache, (edge_list){in, COUNT_OF(in)}, COUNT_OF(out), out);
    emit_row(p, &mask_row, &blocks,
             EDGES(node_input(p, ROW_STARTS), node_input(p, COLUMNS), out[CACHE_QUERY_STARTS],
                   out[0], in[CACHE_TOTAL]),
             1, &mask);
    emit_row(p, &cached_attention_row, &a,
             EDGES(out[0], out[1], out[2], mask, NULL, NULL, out[CACHE_KEY_COUNTS],
                   out[CACHE_QUERY_STARTS]),
             1, &y);
    for (int i = 0; i < 3; i++)
        emit_output(p, i, i ? out[i] : y);
    return NULL;
}

const op_def microsoft_group_query_ops[] = {
    MICROSOFT_EXPANDS("SparseAttention", 1, 11, 3, expand_sparse),
    MICROSOFT_EXPANDS("GroupQueryAttention", 1, QUERY_COUNTS + 1, 4, expand_group_query),
    {0},
};
