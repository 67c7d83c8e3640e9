#include "graph/ops/movement/generate.h"

#include "backends/backend.h"
#include "backends/cpu/support/copy.h"

static tarn_status *run_shape(step *s) {
    const shape_params *p = s->call.params;
    store_integers(tensor_strip(&s->call.out[0], 0, 1), s->call.in[0].shape.dims + p->start,
                   p->end - p->start);
    return NULL;
}

static tarn_status *run_size(step *s) {
    *(int64_t *)s->call.out[0].data = tensor_count(&s->call.in[0]);
    return NULL;
}

static tarn_status *run_fill(step *s) {
    fill_tensor(&s->call.out[0], ((const fill_params *)s->call.params)->value.data);
    return NULL;
}

/* In vector types, because GCC 12 vectorises an array of running values wrongly. */
#define COUNT_UP(T)                                                                                \
    typedef T element;                                                                             \
    typedef element run __attribute__((vector_size(16)));                                          \
    enum { RUN = sizeof(run) / sizeof(element) };                                                  \
    run next = {0};                                                                                \
    for (unsigned i = 0; i < RUN; i++)                                                             \
        next[i] = (element)(value + i * gap);                                                      \
    int64_t at = 0;                                                                                \
    for (; at + 4 * RUN <= count; at += 4 * RUN, next += (element)(4 * RUN * gap)) {               \
        _Pragma("GCC unroll 4") for (unsigned k = 0; k < 4; k++) {                                 \
            run later = next + (element)(k * RUN * gap);                                           \
            memcpy((element *)to + at + k * RUN, &later, sizeof later);                            \
        }                                                                                          \
    }                                                                                              \
    for (; at < count; at++)                                                                       \
        ((element *)to)[at] = (element)(value + (uint64_t)at * gap);

static tarn_status *run_range(step *s) {
    const tensor *out = &s->call.out[0], *start = &s->call.in[0], *delta = &s->call.in[2];
    int64_t count = out->shape.dims[0];
    if (dtype_is_float(out->type)) {
        double first = tensor_real(start, 0), gap = tensor_real(delta, 0), block[NUMBER_BLOCK];
        for (int64_t at = 0; at < count; at += NUMBER_BLOCK) {
            int length = (int)min_i64(NUMBER_BLOCK, count - at);
#pragma omp simd
            for (int i = 0; i < length; i++)
                block[i] = first + ((double)at + i) * gap;
            store_reals(tensor_strip(out, at, 1), block, length);
        }
        store_real(out->type, out->data, 0, first);
        return NULL;
    }
    /* Unsigned, as the step past the last element may wrap. */
    uint64_t value = (uint64_t)tensor_integer(start, 0), gap = (uint64_t)tensor_integer(delta, 0);
    void *to = out->data;
    if (out->type == TARN_INT64) {
        COUNT_UP(uint64_t)
    } else if (out->type == TARN_INT32) {
        COUNT_UP(uint32_t)
    } else {
        for (int64_t i = 0; i < count; i++, value += gap)
            store_integer(out->type, to, i, (int64_t)value);
    }
    return NULL;
}

static tarn_status *run_eye(step *s) {
    const tensor *out = &s->call.out[0];
    int64_t rows = out->shape.dims[0], columns = out->shape.dims[1];
    int64_t k = clamp_i64(((const eye_params *)s->call.params)->diagonal, -rows, columns);
    memset(out->data, 0, tensor_bytes(out));
    for (int64_t r = max_i64(-k, 0); r < rows && r + k < columns; r++)
        store_integer(out->type, out->data, r * columns + r + k, 1);
    return NULL;
}

static tarn_status *run_one_hot(step *s) {
    const one_hot_params *p = s->call.params;
    const tensor *indices = &s->call.in[0], *values = &s->call.in[2], *out = &s->call.out[0];
    int axis = call_axis(&s->call);
    int64_t depth = out->shape.dims[axis],
            inner = shape_span(&out->shape, axis + 1, out->shape.rank);
    bool wraps = p->wraps && indices->type != TARN_UINT64;
    fill_tensor(out, values->data);
    for (int64_t i = 0, count = tensor_count(indices); i < count; i++) {
        int64_t hot = tensor_integer(indices, i);
        if (hot < 0 && wraps)
            hot += depth;
        if (hot >= 0 && hot < depth)
            copy_bytes(tensor_at(out, (i / inner * depth + hot) * inner + i % inner),
                       tensor_at(values, 1), tarn_dtype_size(out->type));
    }
    return NULL;
}

const kernel portable_generate_kernels[] = {
    {"Shape", .run = run_shape},
    {"Size", .run = run_size},
    {"ConstantOfShape", .run = run_fill},
    {"Range", .run = run_range},
    {"EyeLike", .run = run_eye},
    {"OneHot", .run = run_one_hot},
    {0},
};
