#include "graph/ops/nn/attention.h"

#include "graph/graph.h"
#include "graph/parser.h"

#include <math.h>

/* Past any key, yet safe to add to a position. */
#define FARTHEST (INT64_MAX / 4)

matrix_stack *attention_stack_of(void *params, int input) {
    attention_params *p = params;
    for (int i = 0; i < p->mask_count; i++) {
        if (p->masks[i].input == input)
            return &p->masks[i].stack;
    }
    return input == STACK_OF_OUTPUT   ? &p->result
           : input <= ATTENTION_VALUE ? &p->stacks[input]
                                      : NULL;
}

strip attention_row(const call *c, attention_operand operand, int64_t problem, int64_t position) {
    const attention_params *p = c->params;
    const matrix_stack *s = &p->stacks[operand];
    if (position >= p->past)
        return tensor_strip(&c->in[operand], stack_offset(s, problem, position - p->past),
                            s->columns.stride);
    int64_t head = problem / (p->q.count / p->k.count);
    const tensor *past = &c->in[ATTENTION_MASK + operand];
    return tensor_strip(past, (head * past->shape.dims[2] + position) * s->columns.length, 1);
}

key_range attention_visible(const call *c, int64_t problem, int64_t query) {
    const attention_params *p = c->params;
    if (!tensor_present(call_input(c, ATTENTION_KEY_COUNTS)))
        return attention_window(p, p->total, p->past + query);
    int64_t batch = problem / p->q.count;
    int64_t keys = clamp_i64(tensor_integer(&c->in[ATTENTION_KEY_COUNTS], batch), 0, FARTHEST);
    /* In a cache that the caller keeps, the queries are the last tokens before the padding. */
    const tensor *starts = call_input(c, ATTENTION_QUERY_STARTS);
    int64_t start = tensor_present(starts) ? tensor_integer(starts, batch) : keys - p->queries;
    return attention_window(p, keys, start + query);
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
    heads y = p->q;
    y.size = p->v.size;
    TRY(heads_shape(&y, out));
    p->problems = y.batch * y.count;
    p->queries = y.length;
    p->result = heads_stack(&y, 1);
    p->stacks[0] = heads_stack(&p->q, 1);
    p->stacks[ATTENTION_KEY] = heads_stack(&p->k, y.count / p->k.count);
    p->stacks[ATTENTION_VALUE] = heads_stack(&p->v, y.count / p->k.count);
    return NULL;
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
    p->mask_count = 1;
    p->masks[0] = (score_mask){MASK_ADDS, .input = ATTENTION_MASK};
    stack_broadcast(s, &scores, &p->masks[0].stack);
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
    TYPES_FLOAT, infer_attention, PARAMS(parse_attention, attention_params), .max_outputs = 4,     \
                                                                             ATTENTION_ENGINE

const op_def attention_ops[] = {
    {"Attention", 23, 3, 6, USING, .flags = OP_WIDENS, .until = 23},
    {"Attention", 24, 3, 7, USING, .flags = OP_WIDENS},
    {"FlexAttention", 1, 3, 3, TYPES_FLOAT, NULL, PARAMS(parse_flex, attention_params),
     .flags = OP_DYNAMIC, .domain = "ai.onnx.preview"},
    {0},
};
