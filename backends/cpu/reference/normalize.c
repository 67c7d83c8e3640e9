/* Engine "normalize". */
#include "graph/ops/nn/normalize.h"
#include "backends/backend.h"
#include "base/parallel.h"

typedef enum summand { SUM_OF_VALUES, SUM_OF_DISTANCES, SUM_OF_SQUARES } summand;

/* Part of a run of the covered walk, within the group at `group`. */
static strip operand_strip(const normalizer *z, const tensor *t, int operand, const cursor *group,
                           const cursor *run, int64_t at) {
    int64_t stride = walk_step(&z->covered, operand);
    return tensor_strip(t, group->offset[operand] + run->offset[operand] + at * stride, stride);
}

static double sum_group(const normalizer *z, const cursor *group, summand what, double centre) {
    double sum = 0, x[NUMBER_BLOCK];
    for (cursor c = cursor_start(&z->covered, 0, z->count); c.length;
         cursor_next(&z->covered, &c)) {
        for (int64_t at = 0; at < c.length; at += NUMBER_BLOCK) {
            int64_t n = min_i64(NUMBER_BLOCK, c.length - at);
            load_reals(operand_strip(z, z->call->in, 0, group, &c, at), x, n);
            for (int64_t i = 0; i < n; i++) {
                double d = x[i] - centre;
                sum += what == SUM_OF_SQUARES ? d * d : what == SUM_OF_DISTANCES ? fabs(d) : d;
            }
        }
    }
    return sum;
}

static void write_group(const normalizer *z, const cursor *group, double centre, double factor) {
    const call *io = z->call;
    double x[NUMBER_BLOCK], other[NUMBER_BLOCK];
    for (cursor c = cursor_start(&z->covered, 0, z->count); c.length;
         cursor_next(&z->covered, &c)) {
        for (int64_t at = 0; at < c.length; at += NUMBER_BLOCK) {
            int64_t n = min_i64(NUMBER_BLOCK, c.length - at);
            load_reals(operand_strip(z, io->in, 0, group, &c, at), x, n);
            for (int64_t i = 0; i < n; i++)
                x[i] = (x[i] - centre) * factor;
            for (int k = 1; k <= 2 && tensor_present(call_input(io, k)); k++) {
                load_reals(operand_strip(z, &io->in[k], k, group, &c, at), other, n);
                for (int64_t i = 0; i < n; i++)
                    x[i] = k == 1 ? x[i] * other[i] : x[i] + other[i];
            }
            store_reals(operand_strip(z, io->out, 0, group, &c, at), x, n);
        }
    }
}

static void normalize_range(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const normalizer *z = context;
    const normalize_params *p = z->call->params;
    summand spread = p->kind == NORMALIZE_L1 ? SUM_OF_DISTANCES : SUM_OF_SQUARES;
    for (int64_t index = begin; index < end; index++) {
        cursor group = cursor_start(&z->kept, index, end);
        double centre =
            normalize_is_centred(p) ? sum_group(z, &group, SUM_OF_VALUES, 0) / (double)z->count : 0;
        double factor = normalize_factor(p, sum_group(z, &group, spread, centre), z->count);
        write_group(z, &group, centre, factor);
        normalize_report(z->call, index, centre, factor);
    }
}

static tarn_status *run_normalize(step *s) {
    normalizer z;
    normalizer_start(&z, &s->call);
    parallel_for(walk_count(&z.kept), 8 * z.count, normalize_range, &z);
    return NULL;
}

const kernel reference_normalize_kernels[] = {
    {"normalize", .run = run_normalize},
    {0},
};
