#include "graph/ops/nn/dropout.h"

#include "graph/parser.h"

static tarn_status *parse_dropout(parser *p, void *params) {
    dropout_params *dropout = params;
    dropout->mask_is_bool = parser_opset(p) >= 10;
    if (parser_opset(p) < 12) {
        attr_present(p, "ratio");
        attr_present(p, "is_test");
    }
    return parse_random_stream(p, (uint64_t)attr_int(p, "seed", 0), &dropout->stream);
}

static tarn_status *infer_dropout(call *c) {
    TRY(expect_type(&c->in[1], "ratio", TYPES_FLOAT | TYPES_SMALL_FLOAT));
    TRY(expect_scalar(&c->in[1], "ratio"));
    TRY(expect_type(&c->in[2], "training_mode", TYPE(BOOL)));
    TRY(expect_scalar(&c->in[2], "training_mode"));
    if (((dropout_params *)c->params)->mask_is_bool)
        c->out[1].type = TARN_BOOL;
    return NULL;
}

const op_def dropout_ops[] = {
    {"Dropout", 1, 1, 3, TYPES_FLOAT | TYPES_SMALL_FLOAT, infer_dropout,
     PARAMS(parse_dropout, dropout_params), .max_outputs = 2, .flags = OP_RANDOM},
    {0},
};
