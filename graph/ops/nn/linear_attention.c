#include "graph/ops/nn/linear_attention.h"

#include "graph/parser.h"

#include <math.h>

static tarn_status *parse_linear_attention(parser *p, void *params) {
    attr_require(p, "q_num_heads");
    attr_require(p, "kv_num_heads");
    attr_int(p, "chunk_size", 0); /* a hint that does not change the result */
    *(linear_attention_params *)params = (linear_attention_params){
        attr_int(p, "q_num_heads", 0), attr_int(p, "kv_num_heads", 0), attr_float(p, "scale", 0)};
    int rule = attr_choice(p, "update_rule", "gated_delta|gated|delta|linear");
    bool gated = rule < 2, delta = rule % 2 == 0;
    REQUIRE(parser_has_input(p, LINEAR_DECAY) == gated, "this update_rule %s decay",
            gated ? "needs" : "takes no");
    REQUIRE(parser_has_input(p, LINEAR_BETA) == delta, "this update_rule %s beta",
            delta ? "needs" : "takes no");
    return NULL;
}

static tarn_status *read_packed(const call *c, int input, const char *what, int64_t count,
                                heads *result) {
    TRY(expect_same_type(&c->in[input], what, &c->in[0]));
    TRY(expect_rank(&c->in[input], what, 3, 3));
    return read_heads(&c->in[input], what, input ? "kv_num_heads" : "q_num_heads", count, result);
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
    TRY(read_packed(c, 0, "Q", p->q_heads, &p->q));
    TRY(read_packed(c, 1, "K", p->kv_heads, &p->k));
    TRY(read_packed(c, 2, "V", p->kv_heads, &p->v));
    TRY(expect_matching_heads(&p->q, &p->k, &p->v));
    REQUIRE(p->q.length == p->k.length,
            "the sequence lengths of Q and K differ: %" PRId64 " and %" PRId64, p->q.length,
            p->k.length);
    if (p->scale == 0)
        p->scale = 1 / sqrt((double)p->q.size);
    heads per_head = p->k, per_token = p->k;
    per_head.size = per_token.size = per_token.count = 1;
    TRY(infer_gate(c, LINEAR_DECAY, "decay", p->k, per_head, &p->decay));
    TRY(infer_gate(c, LINEAR_BETA, "beta", per_head, per_token, &p->beta));

    const tensor *past = &c->in[PAST_STATE_INPUT];
    c->out[1].type = tensor_present(past) ? past->type : c->in[0].type;
    c->out[1].shape = (shape){4, {p->k.batch, p->k.count, p->k.size, p->v.size}};
    TRY(shape_check(&c->out[1].shape));
    TRY(expect_type(past, "past_state", TYPES_FLOAT));
    TRY(expect_shape(past, "past_state", &c->out[1].shape));
    p->y = p->q;
    p->y.size = p->v.size;
    return heads_shape(&p->y, &c->out[0].shape);
}

const op_def linear_attention_ops[] = {
    {"LinearAttention", 27, 3, 6, TYPES_FLOAT, infer_linear_attention,
     PARAMS(parse_linear_attention, linear_attention_params), .max_outputs = 2},
    {0},
};
