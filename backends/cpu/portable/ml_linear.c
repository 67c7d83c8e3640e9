#include "backends/cpu/support/gemm.h"
#include "backends/cpu/support/scores.h"
#include "backends/cpu/support/scratch.h"
#include "base/parallel.h"
#include "graph/ops/ml/linear.h"

enum { SCORE_COST = 32 };

typedef struct linear_run {
    const step *step;
    gemm_kernels kernels;
    const simd_routines *simd; /* NULL for the plain way */
    size_t products, scores;   /* in scratch: of every row, and of one for each thread */
} linear_run;

/* With one call for all the exponentials. */
static void softmax_rows(const simd_routines *simd, float *y, int64_t rows, int64_t width) {
    for (float *row = y; row < y + rows * width; row += width) {
        float most = row[0];
        for (int64_t t = 1; t < width; t++)
            most = row[t] > most ? row[t] : most;
        for (int64_t t = 0; t < width; t++)
            row[t] -= most;
    }
    simd->unary(&(unary){UNARY_Exp}, y, y, rows * width);
    for (float *row = y; row < y + rows * width; row += width) {
        double sum = 0;
        for (int64_t t = 0; t < width; t++)
            sum += row[t];
        float scale = (float)(1 / sum);
        for (int64_t t = 0; t < width; t++)
            row[t] *= scale;
    }
}

static void finish_rows(void *context, int64_t begin, int64_t end, int thread) {
    const linear_run *r = context;
    const linear_params *p = r->step->call.params;
    scoring own = p->scoring, *s = &own;
    const tensor *y = &r->step->call.out[tensor_present(&s->labels)];
    bool is_later = r->simd && tensor_present(y) &&
                    (s->transform == SCORE_SOFTMAX || s->transform == SCORE_LOGISTIC);
    if (is_later)
        s->transform = SCORE_NONE;
    const float *products = scratch_at(r->step, r->products);
    double *scores = (double *)scratch_at(r->step, r->scores) + thread * scoring_width(s);
    for (int64_t row = begin; row < end; row++) {
        for (int64_t t = 0; t < s->count; t++)
            scores[t] =
                products[row * s->count + t] + (p->intercepts.count ? p->intercepts.values[t] : 0);
        scores_write(s, &r->step->call, row, scores, scores_pick(s, scores));
    }
    if (!is_later)
        return;
    float *first = (float *)y->data + begin * scoring_width(s);
    if (p->scoring.transform == SCORE_SOFTMAX)
        softmax_rows(r->simd, first, end - begin, scoring_width(s));
    else
        r->simd->unary(&(unary){UNARY_Sigmoid}, first, first, (end - begin) * scoring_width(s));
}

static tarn_status *run_linear(step *s) {
    linear_run *r = s->state;
    const linear_params *p = s->call.params;
    const tensor *x = &s->call.in[0];
    int64_t rows = feature_rows(x), count = p->scoring.count;
    r->step = s;
    gemm_run(&(gemm){rows,
                     count,
                     p->features,
                     {x->type, x->data, p->features, 1},
                     {TARN_FLOAT32, p->coefficients.values, 1, p->features},
                     {TARN_FLOAT32, scratch_at(s, r->products), count, 1},
                     .kernels = r->kernels});
    parallel_for(rows, count * SCORE_COST, finish_rows, r);
    return NULL;
}

static tarn_status *prepare_linear(prepare_context *context, step *s) {
    const scoring *scores = &((const linear_params *)s->call.params)->scoring;
    linear_run *r;
    NEW(context->memory, r, 1);
    r->kernels = gemm_kernels_for(context);
    r->simd = r->kernels.native ? context->cpu->simd : NULL;
    s->state = r;
    s->run = run_linear;
    TRY(scratch_reserve(s, feature_rows(s->call.in), scores->count, sizeof(float), &r->products));
    return scratch_reserve(s, parallel_threads(), scoring_width(scores), sizeof(double),
                           &r->scores);
}

const kernel portable_ml_linear_kernels[] = {
    {"linear", prepare_linear},
    {0},
};
