#include "graph/ops/nn/attention.h"

#include "graph/graph.h"
#include "graph/parser.h"

#include <math.h>

/* Past any key, yet safe to add to a position. */
#define FARTHEST (INT64_MAX / 4)

strip attention_row(const call *c, attention_operand operand, int64_t batch, int64_t head,
                    int64_t position) {
    const attention_params *p = c->params;
    const heads *h = operand == ATTENTION_KEY ? &p->k : &p->v;
    head /= p->q.count / h->count;
    if (position >= p->past)
        return tensor_strip(&c->in[operand], head_offset(h, batch, head, position - p->past), 1);
    heads past = {h->batch, h->count, p->past, h->size};
    return tensor_strip(&c->in[ATTENTION_MASK + operand], head_offset(&past, batch, head, position),
                        1);
}

key_range attention_visible(const call *c, int64_t batch, int64_t query) {
    const attention_params *p = c->params;
    int64_t end = p->mask_length, position = p->past + query;
    if (tensor_present(call_input(c, ATTENTION_KEY_COUNTS))) {
        int64_t keys = clamp_i64(tensor_integer(&c->in[ATTENTION_KEY_COUNTS], batch), 0, FARTHEST);
        end = min_i64(end, keys);
        /* In a cache that the caller keeps, the queries are the last tokens before the padding. */
        const tensor *starts = call_input(c, ATTENTION_QUERY_STARTS);
        position =
            (tensor_present(starts) ? tensor_integer(starts, batch) : keys - p->q.length) + query;
    }
    if (p->right_window >= 0)
        end = clamp_i64(position + p->right_window + 1, 0, end);
    return (key_range){p->left_window < 0 ? 0 : clamp_i64(position - p->left_window, 0, end), end};
}

tarn_status *resolve_attention(attention_params *p, const tensor *in, shape *out) {
    TRY(expect_same_type(&in[1], "K", &in[0]));
    TRY(expect_type(&in[2], "V", TYPES_FLOAT));
    TRY(read_heads(&in[0], "Q", "q_num_heads", p->q_heads, &p->q));
    int rank = in[p->mixes_ranks ? ATTENTION_KEY : 0].shape.rank;
    TRY(expect_rank(&in[1], "K", rank, rank));
    TRY(expect_rank(&in[2], "V", rank, rank));
    TRY(read_heads(&in[1], "K", "kv_num_heads", p->kv_heads, &p->k));
    TRY(read_heads(&in[2], "V", "kv_num_heads", p->kv_heads, &p->v));
    TRY(expect_matching_heads(&p->q, &p->k, &p->v));
    REQUIRE(p->q.count > 0 && p->q.size > 0, "Q has shape %s; its heads must not be empty",
            shape_format(&in[0].shape).text);
    if (!p->has_scale)
        p->scale = 1 / sqrt((double)p->q.size);
    p->total = p->mask_length = p->k.length;
    p->y = p->q;
    p->y.size = p->v.size;
    return heads_shape(&p->y, out);
}

static tarn_status *parse_shared(parser *p, attention_params *a) {
    a->has_scale = attr_present(p, "scale");
    a->scale = attr_float(p, "scale", 0);
    a->softmax_type = attr_dtype(p, "softmax_precision", TARN_UNDEFINED);
    return expect_type(&(tensor){.type = a->softmax_type}, "softmax_precision", TYPES_FLOAT);
}

static tarn_status *parse_window(parser *p, const char *name, int64_t *size) {
    *size = parser_opset(p) >= 25 ? min_i64(attr_int(p, name, -1), FARTHEST) : -1;
    REQUIRE(*size >= -1, "%s is %" PRId64 "; expected -1 for no bound, or 0 or more", name, *size);
    return NULL;
}

static tarn_status *parse_attention(parser *p, void *params) {
    attention_params *a = params;
    TRY(parse_window(p, "left_window_size", &a->left_window));
    TRY(parse_window(p, "right_window_size", &a->right_window));
    if (attr_flag(p, "is_causal", false))
        a->right_window = 0;
    a->softcap = attr_float(p, "softcap", 0);
    a->q_heads = attr_int(p, "q_num_heads", 0);
    a->kv_heads = attr_int(p, "kv_num_heads", 0);
    a->pads_mask = parser_opset(p) >= 24;
    int64_t stage = attr_int(p, "qk_matmul_output_mode", 0);
    REQUIRE(stage >= SCORES_RAW && stage <= SCORES_SOFTMAX,
            "qk_matmul_output_mode is %" PRId64 "; expected 0 to 3", stage);
    a->stage = (score_stage)stage;
    bool has_past = parser_has_input(p, ATTENTION_PAST_KEY);
    REQUIRE(has_past == parser_has_input(p, ATTENTION_PAST_VALUE),
            "past_key and past_value must be given together");
    REQUIRE(!has_past || !parser_has_input(p, ATTENTION_KEY_COUNTS),
            "nonpad_kv_seqlen cannot be given with past_key");
    return parse_shared(p, a);
}

static tarn_status *infer_cache(call *c, attention_operand operand, const char *what) {
    const attention_params *p = c->params;
    const heads *h = operand == ATTENTION_KEY ? &p->k : &p->v;
    const tensor *past = &c->in[ATTENTION_MASK + operand];
    c->out[operand].type = c->in[operand].type;
    c->out[operand].shape = (shape){4, {h->batch, h->count, p->total, h->size}};
    TRY(expect_same_type(past, what, &c->in[operand]));
    return expect_shape(past, what, &(shape){4, {h->batch, h->count, p->past, h->size}});
}

static tarn_status *infer_mask(attention_params *p, const tensor *mask, shape scores) {
    const shape *s = &mask->shape;
    TRY(expect_type(mask, "attn_mask", TYPES_NUMBER | TYPE(BOOL)));
    if (p->pads_mask && s->rank)
        scores.dims[3] = min_i64(scores.dims[3], s->dims[s->rank - 1]);
    p->mask_length = scores.dims[3];
    TRY(expect_broadcast(mask, "attn_mask", &scores));
    tensor_broadcast_strides(&(tensor){.shape = *s}, &scores, p->mask_strides);
    return NULL;
}

tarn_status *infer_attention(call *c) {
    attention_params *p = c->params;
    const tensor *past = &c->in[ATTENTION_PAST_KEY];
    TRY(resolve_attention(p, c->in, &c->out[0].shape));
    TRY(expect_rank(past, "past_key", 4, 4));
    p->past = tensor_present(past) ? past->shape.dims[2] : 0;
    p->total = p->mask_length = p->past + p->k.length;
    TRY(infer_cache(c, ATTENTION_KEY, "past_key"));
    TRY(infer_cache(c, ATTENTION_VALUE, "past_value"));
    TRY(expect_type(call_input(c, ATTENTION_KEY_COUNTS), "nonpad_kv_seqlen", TYPE(INT64)));
    TRY(expect_vector(call_input(c, ATTENTION_KEY_COUNTS), "nonpad_kv_seqlen", p->q.batch));
    shape scores = {4, {p->q.batch, p->q.count, p->q.length, p->total}};
    c->out[ATTENTION_SCORES_OUTPUT].shape = scores;
    const tensor *mask = &c->in[ATTENTION_MASK];
    return tensor_present(mask) ? infer_mask(p, mask, scores) : NULL;
}

static tarn_status *parse_modifier(parser *p, const char *name, bool *present) {
    *present = attr_present(p, name);
    const graph *g = *present ? attr_graph(p, name) : NULL;
    REQUIRE(!g || (g->inputs.count == (size_t)g->captures + 1 && g->outputs.count == 1),
            "%s must have one input and one output", name);
    return NULL;
}

static tarn_status *parse_flex(parser *p, void *params) {
    attention_params *a = params;
    TRY(parse_modifier(p, "score_mod", &a->has_score_mod));
    TRY(parse_modifier(p, "prob_mod", &a->has_prob_mod));
    return parse_shared(p, a);
}

#define USING                                                                                      \
    TYPES_FLOAT, infer_attention, PARAMS(parse_attention, attention_params), .max_outputs = 4

const op_def attention_ops[] = {
    {"Attention", 23, 3, 6, USING, .flags = OP_WIDENS, .until = 23},
    {"Attention", 24, 3, 7, USING, .flags = OP_WIDENS},
    {"FlexAttention", 1, 3, 3, TYPES_FLOAT, NULL, PARAMS(parse_flex, attention_params),
     .flags = OP_DYNAMIC, .domain = "ai.onnx.preview"},
    {0},
};
