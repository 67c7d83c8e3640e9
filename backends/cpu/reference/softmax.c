/* Engine "softmax". */
#include "backends/cpu/reference/softmax.h"

#include "backends/backend.h"

#include <math.h>

void reference_softmax(softmax_kind kind, double *x, int64_t length) {
    int64_t best = 0;
    for (int64_t i = 1; i < length && !isnan(x[best]); i++) {
        if (x[i] > x[best] || isnan(x[i]))
            best = i;
    }
    if (kind == SOFTMAX_HARD) {
        for (int64_t i = 0; i < length; i++)
            x[i] = i == best;
        return;
    }
    /* The largest term is 1, and would round away the others. If it is not finite, this is NaN. */
    double largest = x[best], others = 0 * largest;
    for (int64_t i = 0; i < length; i++)
        others += i == best ? 0 : exp(x[i] - largest);
    double sum = 1 + others, log_sum = log1p(others);
    for (int64_t i = 0; i < length; i++)
        x[i] = kind == SOFTMAX_LOG ? x[i] - largest - log_sum : exp(x[i] - largest) / sum;
}

static tarn_status *run_softmax(step *s) {
    const softmax_params *p = s->call.params;
    for (int64_t row = 0; row < p->outer * p->inner; row++) {
        int64_t at = row / p->inner * p->length * p->inner + row % p->inner;
        load_reals(tensor_strip(s->call.in, at, p->inner), s->scratch, p->length);
        reference_softmax(p->kind, s->scratch, p->length);
        store_reals(tensor_strip(s->call.out, at, p->inner), s->scratch, p->length);
    }
    return NULL;
}

static tarn_status *prepare_softmax(prepare_context *context, step *s) {
    (void)context;
    const softmax_params *p = s->call.params;
    s->scratch_bytes = (size_t)p->length * sizeof(double);
    s->run = run_softmax;
    return NULL;
}

const kernel reference_softmax_kernels[] = {
    {"softmax", prepare_softmax},
    {0},
};
