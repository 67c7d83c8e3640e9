/* Softmax and LogSoftmax on float64, a line at a time. */
#include "backends/backend.h"
#include "backends/cpu/simd/elementwise/loops.h"
#include "backends/cpu/support/scratch.h"
#include "base/parallel.h"
#include "graph/ops/nn/softmax.h"

#include <math.h>

static void softmax_lines(void *context, int64_t begin, int64_t end, int thread) {
    const step *s = context;
    const softmax_params *p = s->call.params;
    const unary exponential = {UNARY_Exp};
    element_loop *exponentiate = SIMD(unary_loop)(&exponential, TARN_FLOAT64);
    int64_t length = p->length, inner = p->inner;
    double *terms = (double *)s->scratch + thread * length;
    for (int64_t line = begin; line < end; line++) {
        int64_t offset = line / inner * length * inner + line % inner, best = 0;
        const double *x = (const double *)s->call.in[0].data + offset;
        double *y = (double *)s->call.out[0].data + offset, largest = x[0];
        for (int64_t i = 1; i < length; i++) {
            if (x[i * inner] > largest)
                largest = x[(best = i) * inner];
        }
        for (int64_t i = 0; i < length; i++)
            terms[i] = x[i * inner] - largest;
        exponentiate(&(operands){terms, terms, .function = &exponential}, length);
        /* The largest term is 1, and would round away the others. */
        double others = 0, one = terms[best];
        terms[best] -= 1;
#pragma omp simd reduction(+ : others)
        for (int64_t i = 0; i < length; i++)
            others += terms[i];
        terms[best] = one;
        double log_sum = log1p(others), scale = 1 / (1 + others);
        for (int64_t i = 0; i < length; i++)
            y[i * inner] =
                p->kind == SOFTMAX_LOG ? x[i * inner] - largest - log_sum : terms[i] * scale;
    }
}

static tarn_status *run_softmax(step *s) {
    const softmax_params *p = s->call.params;
    parallel_for(p->outer * p->inner, 16 * p->length, softmax_lines, s);
    return NULL;
}

static tarn_status *prepare_softmax(prepare_context *context, step *s) {
    (void)context;
    const softmax_params *p = s->call.params;
    size_t at_start;
    if (s->call.in[0].type != TARN_FLOAT64 || p->kind == SOFTMAX_HARD)
        return declined();
    s->run = run_softmax;
    return scratch_reserve(s, min_i64(parallel_threads(), p->outer * p->inner), p->length,
                           sizeof(double), &at_start);
}

const kernel SIMD(double_softmax_kernels)[] = {{"softmax", prepare_softmax}, {0}};
