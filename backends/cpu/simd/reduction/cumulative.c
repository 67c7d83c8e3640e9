/* CumSum and CumProd on elements of 32 and 64 bits. Totals of floats are kept in float64. */
#include "backends/backend.h"
#include "backends/cpu/simd/vector.h"
#include "base/parallel.h"
#include "graph/ops/movement/lines.h"

enum { COLUMNS = 1024, LEAST_FOR_VECTORS = 16, AT_ONCE = 3, ROWS_AT_ONCE = 64 };

/* `width` neighbouring lines, each of `length` elements that lie `pitch` apart. */
typedef struct lines {
    const void *x;
    void *y;
    int64_t width, length, pitch;
    bool exclusive;
} lines;

typedef void accumulator(const lines *l);

/* Takes `count` lines from line i through the rows up to `end`, with their totals in registers. */
#define IN_REGISTERS(Total, operator, count)                                                       \
    for (; i + (count) <= width; i += (count)) {                                                   \
        Total held[count];                                                                         \
        memcpy(held, totals + i, sizeof held);                                                     \
        for (int64_t at = row * pitch + i; at != end * pitch + i; at += pitch) {                   \
            UNROLLED for (int k = 0; k < (count); k++) y[at + later + k] =                         \
                (element)(held[k] = held[k] operator x[at + k]);                                   \
        }                                                                                          \
        memcpy(totals + i, held, sizeof held);                                                     \
    }

/* An exclusive total is the inclusive one, a place later. */
#define DEFINE(name, T, Total, identity, operator)                                                 \
    static void name(const lines *l) {                                                             \
        typedef T element;                                                                         \
        const element *x = l->x;                                                                   \
        element *y = l->y;                                                                         \
        Total totals[COLUMNS];                                                                     \
        int64_t width = l->width, pitch = l->pitch, rows = l->length - l->exclusive;               \
        for (int64_t i = 0; i < width; i++)                                                        \
            y[i] = (element)(totals[i] = (identity));                                              \
        int64_t later = l->exclusive ? pitch : 0;                                                  \
        for (int64_t row = 0; row < rows && width < LEAST_FOR_VECTORS; row += ROWS_AT_ONCE) {      \
            int64_t i = 0, end = min_i64(row + ROWS_AT_ONCE, rows);                                \
            IN_REGISTERS(Total, operator, AT_ONCE)                                                 \
            IN_REGISTERS(Total, operator, 1)                                                       \
        }                                                                                          \
        for (int64_t row = 0, at = 0; row < rows && width >= LEAST_FOR_VECTORS;                    \
             row++, at += pitch) {                                                                 \
            _Pragma("omp simd") for (int64_t i = 0; i < width; i++) y[at + later + i] =            \
                (element)(totals[i] = totals[i] operator x[at + i]);                               \
        }                                                                                          \
    }

DEFINE(sum_floats, float, double, 0, +)
DEFINE(sum_doubles, double, double, 0, +)
DEFINE(sum_32, uint32_t, uint32_t, 0, +)
DEFINE(sum_64, uint64_t, uint64_t, 0, +)
DEFINE(multiply_floats, float, double, 1, *)
DEFINE(multiply_doubles, double, double, 1, *)
DEFINE(multiply_32, uint32_t, uint32_t, 1, *)
DEFINE(multiply_64, uint64_t, uint64_t, 1, *)

typedef struct job {
    const call *call;
    int64_t length, inner;
} job;

static void accumulate(void *context, int64_t begin, int64_t end, int thread) {
    static accumulator *const by_product_real_and_wide[2][2][2] = {
        {{sum_32, sum_64}, {sum_floats, sum_doubles}},
        {{multiply_32, multiply_64}, {multiply_floats, multiply_doubles}},
    };
    (void)thread;
    const job *j = context;
    const cumulative_params *p = j->call->params;
    const tensor *x = j->call->in;
    accumulator *run =
        by_product_real_and_wide[p->product][dtype_is_float(x->type)][dtype_bits(x->type) == 64];
    while (begin < end) {
        int64_t column = begin % j->inner;
        int64_t at =
            (begin - column) * j->length + column + (p->reverse ? j->length - 1 : 0) * j->inner;
        int64_t width = min_i64(min_i64(COLUMNS, j->inner - column), end - begin);
        run(&(lines){tensor_at(x, at), tensor_at(j->call->out, at), width, j->length,
                     p->reverse ? -j->inner : j->inner, p->exclusive});
        begin += width;
    }
}

static tarn_status *run_cumulative(step *s) {
    const shape *in = &s->call.in[0].shape;
    int64_t axis = tensor_integer(&s->call.in[1], 0);
    TRY(resolve_axis(&axis, in->rank));
    job j = {&s->call, in->dims[axis], shape_span(in, (int)axis + 1, in->rank)};
    int64_t count = shape_count(in) / j.length;
    /* Threads that took a few neighbouring lines each would write to the same cache lines. */
    int64_t most_threads = j.inner > 1 && j.inner < 64 ? count / j.inner : count;
    parallel_for_groups(count, min_i64(j.inner, COLUMNS),
                        most_threads < 2 ? 0
                        : j.inner == 1   ? 2 * j.length
                                         : j.length / 4,
                        accumulate, &j);
    return NULL;
}

static tarn_status *prepare_cumulative(prepare_context *context, step *s) {
    (void)context;
    s->run = run_cumulative;
    return dtype_bits(s->call.in[0].type) >= 32 ? NULL : declined();
}

const kernel SIMD(cumulative_kernels)[] = {{"cumulative", prepare_cumulative}, {0}};
