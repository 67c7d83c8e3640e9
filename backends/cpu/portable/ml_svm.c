#include "backends/cpu/support/scores.h"
#include "backends/cpu/support/scratch.h"
#include "base/parallel.h"
#include "graph/ops/ml/linear.h"

enum { KERNEL_COST = 32, MOST_COUPLING_ROUNDS = 100 };

/* Where each thread's arrays lie in its share of the scratch memory. */
typedef struct svm_run {
    const step *step;
    size_t share, row, kernels, scores, votes, odds;
} svm_run;

static double kernel_value(const svm_params *p, const float *x, const float *vector) {
    float sum = 0;
    if (p->kernel == SVM_RBF) {
#pragma omp simd reduction(+ : sum)
        for (int64_t i = 0; i < p->features; i++)
            sum += (x[i] - vector[i]) * (x[i] - vector[i]);
        return expf(-p->gamma * sum);
    }
#pragma omp simd reduction(+ : sum)
    for (int64_t i = 0; i < p->features; i++)
        sum += x[i] * vector[i];
    float scaled = p->gamma * sum + p->coef0;
    return p->kernel == SVM_POLY      ? powf(scaled, p->degree)
           : p->kernel == SVM_SIGMOID ? tanhf(scaled)
                                      : sum;
}

static double weigh(const float *weights, const double *kernels, int64_t begin, int64_t end) {
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int64_t v = begin; v < end; v++)
        sum += weights[v] * kernels[v];
    return sum;
}

/* Scores each pair of classes, and returns the class that wins most. */
static int64_t hold_contests(const svm_params *p, const double *kernels, int64_t *wins,
                             double *scores) {
    int64_t classes = tensor_count(&p->scoring.labels), pair = 0, best = 0;
    const int64_t *starts = p->class_starts;
    const float *weights = p->coefficients.values;
    memset(wins, 0, (size_t)classes * sizeof *wins);
    for (int64_t i = 0; i < classes; i++) {
        for (int64_t j = i + 1; j < classes; j++, pair++) {
            scores[pair] =
                weigh(weights + (j - 1) * p->vector_count, kernels, starts[i], starts[i + 1]) +
                weigh(weights + i * p->vector_count, kernels, starts[j], starts[j + 1]) +
                p->rho.values[pair];
            wins[scores[pair] > 0 ? i : j]++;
        }
        best = wins[i] > wins[best] ? i : best;
    }
    return best;
}

/* The matrix Q of Wu, Lin and Weng's second method of pairwise coupling. */
static void coupling_matrix(const svm_params *p, const double *scores, int64_t classes, double *q) {
    memset(q, 0, (size_t)(classes * classes) * sizeof *q);
    for (int64_t i = 0, pair = 0; i < classes; i++) {
        for (int64_t j = i + 1; j < classes; j++, pair++) {
            double wins =
                1 / (1 + exp(scores[pair] * p->prob_a.values[pair] + p->prob_b.values[pair]));
            wins = wins < 1e-7 ? 1e-7 : wins > 1 - 1e-7 ? 1 - 1e-7 : wins;
            q[i * classes + i] += (1 - wins) * (1 - wins);
            q[j * classes + j] += wins * wins;
            q[i * classes + j] = q[j * classes + i] = -wins * (1 - wins);
        }
    }
}

static double dot(const double *a, const double *b, int64_t count) {
    double sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

/* The probabilities that minimise p'Qp, a class at a time. It stops as early as LIBSVM does, since
 * the answers are to be the same. `q` has a spare row, for Qp. */
static void couple(double *q, int64_t classes, double *p) {
    double *slopes = q + classes * classes;
    for (int64_t i = 0; i < classes; i++)
        p[i] = 1 / (double)classes;
    for (int round = 0; round < MOST_COUPLING_ROUNDS; round++) {
        for (int64_t i = 0; i < classes; i++)
            slopes[i] = dot(q + i * classes, p, classes);
        double level = dot(p, slopes, classes), worst = 0;
        for (int64_t i = 0; i < classes; i++)
            worst = fmax(worst, fabs(slopes[i] - level));
        if (worst < 0.005 / (double)classes)
            return;
        for (int64_t i = 0; i < classes; i++) {
            double change = (dot(p, slopes, classes) - slopes[i]) / q[i * classes + i];
            p[i] += change;
            for (int64_t j = 0; j < classes; j++) {
                slopes[j] = (slopes[j] + change * q[i * classes + j]) / (1 + change);
                p[j] /= 1 + change;
            }
        }
    }
}

static void score_rows(void *context, int64_t begin, int64_t end, int thread) {
    const svm_run *r = context;
    const call *c = &r->step->call;
    const svm_params *p = c->params;
    char *own = scratch_at(r->step, (size_t)thread * r->share);
    float *x = (float *)(own + r->row);
    double *kernels = (double *)(own + r->kernels), *scores = (double *)(own + r->scores);
    for (int64_t row = begin; row < end; row++) {
        convert_numbers(tensor_strip(&c->in[0], row * p->features, 1),
                        (strip){TARN_FLOAT32, x, 0, 1}, p->features, (cast_rules){0});
        for (int64_t v = 0; v < p->vector_count; v++)
            kernels[v] = kernel_value(p, x, p->vectors.values + v * p->features);
        int64_t label = 0;
        if (p->form == SVM_PAIRS) {
            label = hold_contests(p, kernels, (int64_t *)(own + r->votes), scores);
            if (p->prob_a.count) {
                coupling_matrix(p, scores, p->scoring.count, (double *)(own + r->odds));
                couple((double *)(own + r->odds), p->scoring.count, scores);
            }
        } else if (p->form == SVM_WEIGHTED) {
            scores[0] =
                weigh(p->coefficients.values, kernels, 0, p->vector_count) + p->rho.values[0];
        } else {
            for (int64_t v = 0; v < p->vector_count; v++)
                scores[v] = kernels[v] + p->rho.values[0];
            label = scores_pick(&p->scoring, scores);
        }
        if (p->sign_only)
            scores[0] = scores[0] > 0 ? 1 : -1;
        scores_write(&p->scoring, c, row, scores, label);
    }
}

static tarn_status *run_svm(step *s) {
    const svm_params *p = s->call.params;
    svm_run *r = s->state;
    r->step = s;
    parallel_for(feature_rows(s->call.in), p->vector_count * (p->features + KERNEL_COST),
                 score_rows, r);
    return NULL;
}

static tarn_status *prepare_svm(prepare_context *context, step *s) {
    const svm_params *p = s->call.params;
    int64_t classes = p->form == SVM_PAIRS ? tensor_count(&p->scoring.labels) : 0;
    int64_t scores = max_i64(scoring_width(&p->scoring), p->rho.count);
    svm_run *r;
    NEW(context->memory, r, 1);
    TRY(scratch_reserve(s, 1, p->features, sizeof(float), &r->row));
    TRY(scratch_reserve(s, 1, p->vector_count, sizeof(double), &r->kernels));
    TRY(scratch_reserve(s, 1, scores, sizeof(double), &r->scores));
    TRY(scratch_reserve(s, 1, classes, sizeof(int64_t), &r->votes));
    TRY(scratch_reserve(s, p->prob_a.count ? classes + 1 : 0, classes, sizeof(double), &r->odds));
    r->share = s->scratch_bytes;
    s->scratch_bytes *= (size_t)parallel_threads();
    s->state = r;
    s->run = run_svm;
    return NULL;
}

const kernel portable_ml_svm_kernels[] = {
    {"svm", prepare_svm},
    {0},
};
