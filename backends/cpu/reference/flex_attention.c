#include "graph/ops/flex_attention.h"

#include "backends/cpu/reference/value_parts.h"

#include <math.h>

enum { BATCH, HEADS, LENGTH, DEPTH, RANK };

typedef struct attention {
    const tensor *q, *k, *v;
    tarn_value **scores; /* then the probabilities */
    /* Each as long as the longest row of any operand. */
    double *row, *other, *result;
} attention;

static tarn_status *check_operands(const evaluation *e, const attention *a) {
    for (int i = 0; i < 3; i++) {
        const char *name = i == 0 ? "Q" : i == 1 ? "K" : "V";
        TRY(expect_kind(e->in[i], name, TARN_TENSOR));
        TRY(expect_type(&e->in[i]->tensor, name, TYPES_FLOAT));
        TRY(expect_same_type(&e->in[i]->tensor, name, a->q));
        TRY(expect_rank(&e->in[i]->tensor, name, RANK, RANK));
    }
    const int64_t *q = a->q->shape.dims, *k = a->k->shape.dims, *v = a->v->shape.dims;
    TRY(expect_shape(a->k, "K", &(shape){RANK, {q[BATCH], k[HEADS], k[LENGTH], q[DEPTH]}}));
    TRY(expect_shape(a->v, "V", &(shape){RANK, {q[BATCH], k[HEADS], k[LENGTH], v[DEPTH]}}));
    REQUIRE(k[HEADS] ? q[HEADS] % k[HEADS] == 0 : !q[HEADS],
            "Q has %" PRId64 " heads, which is not a multiple of K's %" PRId64, q[HEADS], k[HEADS]);
    return NULL;
}

static strip row_of(const tensor *t, int64_t row) {
    return tensor_strip(t, row * t->shape.dims[DEPTH], 1);
}

static int64_t row_count(const tensor *t) {
    return tensor_count(t) ? shape_span(&t->shape, 0, DEPTH) : 0;
}

/* The first row of K and V that a row of Q attends to. */
static int64_t first_key(const attention *a, int64_t query) {
    const int64_t *q = a->q->shape.dims, *k = a->k->shape.dims;
    return query / q[LENGTH] / (q[HEADS] / k[HEADS]) * k[LENGTH];
}

static void compute_scores(const attention *a, double scale) {
    const tensor *scores = &(*a->scores)->tensor;
    int64_t depth = a->q->shape.dims[DEPTH], keys = a->k->shape.dims[LENGTH];
    for (int64_t query = 0; query < row_count(scores); query++) {
        load_reals(row_of(a->q, query), a->row, depth);
        for (int64_t key = 0; key < keys; key++) {
            load_reals(row_of(a->k, first_key(a, query) + key), a->other, depth);
            double sum = 0;
            for (int64_t i = 0; i < depth; i++)
                sum += a->row[i] * a->other[i];
            a->result[key] = sum * scale;
        }
        store_reals(row_of(scores, query), a->result, keys);
    }
}

static void normalise_scores(const attention *a) {
    const tensor *scores = &(*a->scores)->tensor;
    int64_t keys = scores->shape.dims[DEPTH];
    for (int64_t query = 0; query < row_count(scores); query++) {
        load_reals(row_of(scores, query), a->row, keys);
        double most = -INFINITY, sum = 0;
        for (int64_t key = 0; key < keys; key++)
            most = fmax(most, a->row[key]);
        for (int64_t key = 0; key < keys; key++)
            sum += a->row[key] = exp(a->row[key] - most);
        for (int64_t key = 0; key < keys; key++)
            a->row[key] /= sum;
        store_reals(row_of(scores, query), a->row, keys);
    }
}

static void weigh_values(const attention *a, const tensor *y) {
    int64_t depth = y->shape.dims[DEPTH], keys = a->k->shape.dims[LENGTH];
    for (int64_t query = 0; query < row_count(y); query++) {
        load_reals(row_of(&(*a->scores)->tensor, query), a->row, keys);
        memset(a->result, 0, (size_t)depth * sizeof *a->result);
        for (int64_t key = 0; key < keys; key++) {
            load_reals(row_of(a->v, first_key(a, query) + key), a->other, depth);
            for (int64_t i = 0; i < depth; i++)
                a->result[i] += a->row[key] * a->other[i];
        }
        store_reals(row_of(y, query), a->result, depth);
    }
}

static tarn_status *modify(evaluation *e, size_t subgraph, const char *name, tarn_value **scores) {
    tensor before = (*scores)->tensor;
    tarn_value *changed = NULL;
    TRY(status_prefix(e->run_subgraph(e, subgraph, scores, &changed), "%s", name));
    value_replace(scores, changed);
    TRY(expect_kind(changed, name, TARN_TENSOR));
    TRY(expect_same_type(&changed->tensor, name, &before));
    TRY(expect_shape(&changed->tensor, name, &before.shape));
    return value_detach(scores);
}

static tarn_status *evaluate_flex(evaluation *e) {
    const flex_params *p = e->node->params;
    attention a = {&e->in[0]->tensor, &e->in[1]->tensor, &e->in[2]->tensor};
    TRY(check_operands(e, &a));
    shape scores = a.q->shape, y = a.q->shape;
    scores.dims[DEPTH] = a.k->shape.dims[LENGTH];
    y.dims[DEPTH] = a.v->shape.dims[DEPTH];
    int64_t depth = a.q->shape.dims[DEPTH];
    size_t longest = (size_t)max_i64(depth, max_i64(scores.dims[DEPTH], y.dims[DEPTH]));
    NEW(e->memory, a.row, 3 * longest);
    a.other = a.row + longest;
    a.result = a.other + longest;
    list *held;
    TRY(value_list(e->memory, 1, &held));
    a.scores = values_of(held);
    tarn_dtype usual = a.q->type == TARN_FLOAT64 ? TARN_FLOAT64 : TARN_FLOAT32;
    TRY(value_new_tensor(p->precision ? p->precision : usual, &scores, a.scores));
    TRY(value_new_tensor(a.q->type, &y, &e->out[0]));

    compute_scores(&a, p->has_scale ? p->scale : 1 / sqrt((double)depth));
    if (p->changes_scores)
        TRY(modify(e, 0, "score_mod", a.scores));
    normalise_scores(&a);
    if (p->changes_probabilities)
        TRY(modify(e, p->changes_scores, "prob_mod", a.scores));
    weigh_values(&a, &e->out[0]->tensor);
    return NULL;
}

const kernel flex_attention_kernels[] = {
    {"FlexAttention", .evaluate = evaluate_flex},
    {0},
};
