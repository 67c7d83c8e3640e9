/* LogCumSumExp. */
#include "backends/backend.h"
#include "backends/cpu/support/element.h"
#include "base/parallel.h"
#include "graph/ops/movement/lines.h"

#include <math.h>

typedef struct lines {
    const call *call;
    int64_t length, inner;
} lines;

/* log(exp(a) + exp(b)) */
static double add_logarithms(double a, double b) {
    /* Equal infinities have no difference. */
    return a == b ? a + M_LN2 : fmax(a, b) + log1p(exp(-fabs(a - b)));
}

static void accumulate_logarithms(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const lines *job = context;
    int64_t length = job->length, inner = job->inner;
    for (int64_t line = begin; line < end; line++) {
        double total = -INFINITY;
        for (int64_t i = 0, at = line / inner * length * inner + line % inner; i < length;
             i++, at += inner) {
            total = add_logarithms(total, element_get(job->call->in, at));
            element_put(job->call->out, at, total);
        }
    }
}

static tarn_status *run_log_cumulative(step *s) {
    const shape *in = &s->call.in[0].shape;
    int64_t axis = call_axis(&s->call);
    TRY(resolve_axis(&axis, in->rank));
    lines job = {&s->call, in->dims[axis], shape_span(in, (int)axis + 1, in->rank)};
    parallel_for(shape_count(in) / job.length, 4 * job.length, accumulate_logarithms, &job);
    return NULL;
}

const kernel portable_log_cumulative_kernels[] = {{"LogCumSumExp", .run = run_log_cumulative}, {0}};
