/* CDist. It sums squared differences, which unlike a product keeps near neighbours apart. */
#include "backends/backend.h"
#include "base/parallel.h"
#include "graph/ops/contrib/classical.h"

#include <math.h>

#define SQUARED_DISTANCE(name, T)                                                                  \
    static double name(const void *first, const void *second, int64_t count) {                     \
        const T *a = first, *b = second;                                                           \
        T sum = 0;                                                                                 \
        _Pragma("omp simd reduction(+ : sum)") for (int64_t i = 0; i < count; i++) {               \
            sum += (a[i] - b[i]) * (a[i] - b[i]);                                                  \
        }                                                                                          \
        return sum;                                                                                \
    }

SQUARED_DISTANCE(between_floats, float)
SQUARED_DISTANCE(between_doubles, double)

static void measure_rows(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const call *c = context;
    const tensor *a = &c->in[0], *b = &c->in[1];
    int64_t depth = a->shape.dims[1], others = b->shape.dims[0];
    size_t row_bytes = (size_t)depth * tarn_dtype_size(b->type);
    bool takes_root = ((const distance_params *)c->params)->takes_root;
    for (int64_t row = begin; row < end; row++) {
        const char *own = tensor_at(a, row * depth), *other = b->data;
        for (int64_t first = 0; first < others; first += NUMBER_BLOCK) {
            double distances[NUMBER_BLOCK];
            int64_t count = min_i64(NUMBER_BLOCK, others - first);
            for (int64_t i = 0; i < count; i++, other += row_bytes) {
                double squared = a->type == TARN_FLOAT32 ? between_floats(own, other, depth)
                                                         : between_doubles(own, other, depth);
                distances[i] = takes_root ? sqrt(squared) : squared;
            }
            store_reals(tensor_strip(&c->out[0], row * others + first, 1), distances, count);
        }
    }
}

static tarn_status *run_distance(step *s) {
    parallel_for(s->call.in[0].shape.dims[0], tensor_count(&s->call.in[1]), measure_rows, &s->call);
    return NULL;
}

const kernel reference_ml_distance_kernels[] = {
    {"CDist", .run = run_distance},
    {0},
};
