#include "graph/ops/nn/linear_attention.h"

#include "graph/parser.h"

#include <math.h>

static tarn_status *parse_linear_attention(parser *p, void *params) {
    attr_require(p, "q_num_heads");
    attr_require(p, "kv_num_heads");
    attr_int(p, "chunk_size", 0); /* a hint that does not change the result */
    linear_attention_params *a = params;
    a->q_heads = attr_int(p, "q_num_heads", 0);
    a->kv_heads = attr_int(p, "kv_num_heads", 0);
    a->v_heads = parser_opset(p) >= 29 ? attr_int(p, "v_num_heads", 0) : 0;
    a->scale = attr_float(p, "scale", 0);
    REQUIRE(!a->v_heads || (a->v_heads > 0 && a->kv_heads > 0 && a->q_heads == a->kv_heads &&
                            a->v_heads % a->kv_heads == 0),
            "v_num_heads is %" PRId64
            "; it must be a multiple of kv_num_heads, which must equal q_num_heads",
            a->v_heads);
    int rule = attr_choice(p, "update_rule", "gated_delta|gated|delta|linear");
    bool gated = rule < 2, delta = rule % 2 == 0;
    REQUIRE(parser_has_input(p, LINEAR_DECAY) == gated, "this update_rule %s decay",
            gated ? "needs" : "takes no");
    REQUIRE(parser_has_input(p, LINEAR_BETA) == delta, "this update_rule %s beta",
            delta ? "needs" : "takes no");
    return NULL;
}

static tarn_status *read_packed(const call *c, int input, const char *what, const char *attribute,
                                int64_t count, heads *result) {
    TRY(expect_same_type(&c->in[input], what, &c->in[0]));
    TRY(expect_rank(&c->in[input], what, 3, 3));
    return read_heads(&c->in[input], what, attribute, count, result);
}

/* Decay and beta have the usual form unless their last axis fits the narrow one. */
static tarn_status *infer_gate(const call *c, int input, const char *what, heads usual,
                               heads narrow, heads *result) {
    const tensor *t = &c->in[input];
    *result = t->shape.rank == 3 && t->shape.dims[2] == narrow.count ? narrow : usual;
    shape expected;
    TRY(heads_shape(result, &expected));
    TRY(expect_same_type(t, what, &c->in[0]));
    return expect_shape(t, what, &expected);
}

static tarn_status *infer_linear_attention(call *c) {
    linear_attention_params *p = c->params;
    TRY(read_packed(c, 0, "Q", "q_num_heads", p->q_heads, &p->q));
    TRY(read_packed(c, 1, "K", "kv_num_heads", p->kv_heads, &p->k));
    TRY(read_packed(c, 2, "V", p->v_heads ? "v_num_heads" : "kv_num_heads",
                    p->v_heads ? p->v_heads : p->kv_heads, &p->v));
    heads one_for_each_key = p->v;
    one_for_each_key.count = p->k.count;
    TRY(expect_matching_heads(&p->q, &p->k, &one_for_each_key));
    REQUIRE(p->q.length == p->k.length,
            "the sequence lengths of Q and K differ: %" PRId64 " and %" PRId64, p->q.length,
            p->k.length);
    if (p->scale == 0)
        p->scale = 1 / sqrt((double)p->q.size);
    heads per_element = p->v, per_head = p->v, per_token = p->v;
    per_element.size = p->k.size;
    per_head.size = per_token.size = per_token.count = 1;
    TRY(infer_gate(c, LINEAR_DECAY, "decay", per_element, per_head, &p->decay));
    TRY(infer_gate(c, LINEAR_BETA, "beta", per_head, per_token, &p->beta));

    const tensor *past = &c->in[PAST_STATE_INPUT];
    c->out[1].type = tensor_present(past) ? past->type : c->in[0].type;
    c->out[1].shape = (shape){4, {p->v.batch, p->v.count, p->k.size, p->v.size}};
    TRY(shape_check(&c->out[1].shape));
    TRY(expect_type(past, "past_state", TYPES_FLOAT));
    TRY(expect_shape(past, "past_state", &c->out[1].shape));
    if (c->outputs > EVERY_STATE_OUTPUT)
        c->out[EVERY_STATE_OUTPUT] =
            (tensor){c->out[1].type,
                     .shape = {5, {p->v.batch, p->v.length, p->v.count, p->k.size, p->v.size}}};
    p->y = p->q;
    p->y.count = max_i64(p->q.count, p->v.count);
    p->y.size = p->v.size;
    return heads_shape(&p->y, &c->out[0].shape);
}

#define USING                                                                                      \
    TYPES_FLOAT, infer_linear_attention, PARAMS(parse_linear_attention, linear_attention_params),  \
        .flags = OP_WIDENS

const op_def linear_attention_ops[] = {
    {"LinearAttention", 27, 3, 6, USING, .max_outputs = 2, .until = 28},
    {"LinearAttention", 29, 3, 6, USING, .max_outputs = 3},
    {0},
};
