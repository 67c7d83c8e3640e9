/* CumSum and CumProd. */
#include "backends/backend.h"
#include "backends/cpu/support/element.h"
#include "base/parallel.h"
#include "graph/ops/movement/lines.h"

/* Integers are unsigned here, so that they wrap. */
typedef struct running_total {
    double real;
    uint64_t integer;
} running_total;

#define ACCUMULATE(T, block, total)                                                                \
    for (int64_t i = 0; i < count; i++) {                                                          \
        T before = (total);                                                                        \
        (total) = p->product ? before * (block)[i] : before + (block)[i];                          \
        (block)[i] = p->exclusive ? before : (total);                                              \
    }

static void accumulate_block(const cumulative_params *p, strip from, strip to, int64_t count,
                             running_total *total) {
    if (dtype_is_float(from.type)) {
        double block[NUMBER_BLOCK];
        load_reals(from, block, count);
        ACCUMULATE(double, block, total->real)
        store_reals(to, block, count);
    } else {
        uint64_t block[NUMBER_BLOCK];
        load_integers(from, (int64_t *)block, count);
        ACCUMULATE(uint64_t, block, total->integer)
        store_integers(to, (int64_t *)block, count);
    }
}

typedef struct cumulative_job {
    const call *call;
    int64_t length;
    int64_t inner;
} cumulative_job;

static void accumulate_lines(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const cumulative_job *job = context;
    const cumulative_params *p = job->call->params;
    int64_t length = job->length, inner = job->inner, stride = p->reverse ? -inner : inner;
    for (int64_t line = begin; line < end; line++) {
        int64_t at = (line / inner * length + (p->reverse ? length - 1 : 0)) * inner + line % inner;
        running_total total = {p->product, p->product};
        for (int64_t done = 0; done < length; done += NUMBER_BLOCK, at += NUMBER_BLOCK * stride)
            accumulate_block(p, tensor_strip(job->call->in, at, stride),
                             tensor_strip(job->call->out, at, stride),
                             min_i64(NUMBER_BLOCK, length - done), &total);
    }
}

static tarn_status *run_cumulative(step *s) {
    const shape *in = &s->call.in[0].shape;
    int64_t axis = tensor_integer(&s->call.in[1], 0);
    TRY(resolve_axis(&axis, in->rank));
    cumulative_job job = {&s->call, in->dims[axis], shape_span(in, (int)axis + 1, in->rank)};
    parallel_for(shape_count(in) / job.length, 4 * job.length, accumulate_lines, &job);
    return NULL;
}

const kernel reference_cumulative_kernels[] = {{"cumulative", .run = run_cumulative}, {0}};
