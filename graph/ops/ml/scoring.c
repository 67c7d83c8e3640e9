#include "graph/ops/ml/scoring.h"

#include "graph/parser.h"

tarn_status *parse_vector(parser *p, const char *name, type_set types, int64_t length, tensor *t) {
    *t = attr_tensor(p, name, types);
    REQUIRE(tensor_present(t), "attribute %s is required, but missing", name);
    return expect_vector(t, name, length == ANY_LENGTH ? tensor_count(t) : length);
}

tarn_status *parse_either(parser *p, const char *integers, const char *strings, tensor *t) {
    tensor numbers = attr_tensor(p, integers, TYPE(INT64));
    tensor texts = attr_tensor(p, strings, TYPE(STRING));
    bool has_numbers = tensor_present(&numbers) && tensor_count(&numbers);
    bool has_texts = tensor_present(&texts) && tensor_count(&texts);
    REQUIRE(has_numbers != has_texts, "it needs exactly one of %s and %s", integers, strings);
    *t = has_numbers ? numbers : texts;
    return expect_rank(t, has_numbers ? integers : strings, 1, 1);
}

score_transform parse_transform(parser *p) {
    return (score_transform)attr_choice(p, "post_transform",
                                        "NONE|SOFTMAX|LOGISTIC|SOFTMAX_ZERO|PROBIT");
}

score_transform transform_for_targets(score_transform transform, int64_t targets) {
    return targets > 1 || transform == SCORE_PROBIT ? transform : SCORE_NONE;
}

void scoring_pair(scoring *s, score_pairing pairing) {
    s->count = 1;
    s->pairing = s->transform == SCORE_LOGISTIC ? PAIR_NEGATIVE : pairing;
    if (s->transform != SCORE_LOGISTIC)
        s->transform = transform_for_targets(s->transform, 1);
}

tarn_status *expect_below(int64_t value, const char *what, int64_t limit) {
    REQUIRE(value >= 0 && value < limit, "%s holds %" PRId64 "; expected 0 to %" PRId64, what,
            value, limit - 1);
    return NULL;
}

tarn_status *infer_scores(call *c, const scoring *s) {
    TRY(expect_rank(&c->in[0], "the input", 1, 2));
    int64_t rows = feature_rows(&c->in[0]);
    bool classifies = tensor_present(&s->labels);
    if (classifies) {
        c->out[0].type = s->labels.type;
        c->out[0].shape = (shape){1, {rows}};
    }
    c->out[classifies].type = TARN_FLOAT32;
    c->out[classifies].shape = (shape){2, {rows, scoring_width(s)}};
    return NULL;
}
