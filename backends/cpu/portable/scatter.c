/* Operators that write by index. Updates apply in order on one thread, as indices may repeat. */
#include "backends/backend.h"
#include "backends/cpu/support/copy.h"
#include "backends/cpu/support/indices.h"
#include "graph/ops/movement/gather.h"

#include <math.h>

static inline double combine_reals(scatter_reduction reduction, double a, double b) {
    if (reduction == SCATTER_ADD)
        return a + b;
    if (reduction == SCATTER_MUL)
        return a * b;
    return isnan(b) || (reduction == SCATTER_MAX ? b > a : b < a) ? b : a;
}

static int64_t combine_integers(scatter_reduction reduction, tarn_dtype type, int64_t a,
                                int64_t b) {
    if (reduction == SCATTER_ADD)
        return (int64_t)((uint64_t)a + (uint64_t)b);
    if (reduction == SCATTER_MUL)
        return (int64_t)((uint64_t)a * (uint64_t)b);
    bool larger = type == TARN_UINT64 ? (uint64_t)b > (uint64_t)a : b > a;
    return larger == (reduction == SCATTER_MAX) ? b : a;
}

static void reduce_block(scatter_reduction reduction, strip to, strip from, int64_t count) {
    if (dtype_is_float(to.type)) {
        double old[NUMBER_BLOCK], update[NUMBER_BLOCK];
        load_reals(to, old, count);
        load_reals(from, update, count);
        for (int64_t i = 0; i < count; i++)
            old[i] = combine_reals(reduction, old[i], update[i]);
        store_reals(to, old, count);
    } else {
        int64_t old[NUMBER_BLOCK], update[NUMBER_BLOCK];
        load_integers(to, old, count);
        load_integers(from, update, count);
        for (int64_t i = 0; i < count; i++)
            old[i] = combine_integers(reduction, to.type, old[i], update[i]);
        store_integers(to, old, count);
    }
}

/* For a mean, each element has one of these in scratch. No sum overflows it. */
typedef struct tally {
    union {
        long double real;
        __int128 integer;
    };
    int64_t count;
} tally;

static void tally_add(tally *t, const tensor *from, int64_t offset) {
    if (dtype_is_float(from->type))
        t->real += tensor_real(from, offset);
    else if (from->type == TARN_UINT64)
        t->integer += (uint64_t)tensor_integer(from, offset);
    else
        t->integer += tensor_integer(from, offset);
    t->count++;
}

static void finish_means(const step *s) {
    const tensor *y = s->call.out;
    tally *t = s->scratch;
    for (int64_t i = 0, count = s->scratch_bytes ? tensor_count(y) : 0; i < count; i++, t++) {
        if (!t->count)
            continue;
        tally_add(t, y, i);
        if (dtype_is_float(y->type))
            store_real(y->type, y->data, i, (double)(t->real / t->count));
        else
            store_integer(y->type, y->data, i,
                          (int64_t)(t->integer / t->count - (t->integer % t->count < 0)));
    }
}

/* Applies `count` neighbouring updates, from offset `source`, to the output at offset `target`. */
static inline __attribute__((always_inline)) void
apply_updates(const step *s, size_t size, int64_t target, int64_t source, int64_t count) {
    const call *c = &s->call;
    scatter_reduction reduction = ((const scatter_params *)c->params)->reduction;
    if (reduction == SCATTER_REPLACE) {
        copy_bytes((char *)c->out[0].data + target * size,
                   (const char *)c->in[2].data + source * size, (size_t)count * size);
        return;
    }
    if (reduction != SCATTER_MEAN && c->out[0].type == TARN_FLOAT32) {
        float *y = (float *)c->out[0].data + target;
        const float *x = (const float *)c->in[2].data + source;
        if (reduction == SCATTER_ADD) {
#pragma omp simd
            for (int64_t i = 0; i < count; i++)
                y[i] += x[i];
        }
        for (int64_t i = 0; i < count && reduction != SCATTER_ADD; i++)
            y[i] = (float)combine_reals(reduction, y[i], x[i]);
        return;
    }
    if (reduction == SCATTER_MEAN) {
        for (int64_t i = 0; i < count; i++)
            tally_add((tally *)s->scratch + target + i, &c->in[2], source + i);
        return;
    }
    for (int64_t done = 0; done < count; done += NUMBER_BLOCK)
        reduce_block(reduction, tensor_strip(&c->out[0], target + done, 1),
                     tensor_strip(&c->in[2], source + done, 1),
                     min_i64(NUMBER_BLOCK, count - done));
}

static void start_from_data(const step *s) {
    const call *c = &s->call;
    if (s->scratch_bytes)
        memset(s->scratch, 0, s->scratch_bytes);
    if (c->out[0].data != c->in[0].data)
        copy_tensor(&c->out[0], &c->in[0]);
}

static tarn_status *run_scatter_elements(step *s) {
    const call *c = &s->call;
    const tensor *data = &c->in[0], *indices = &c->in[1];
    int axis = call_axis(c);
    TRY(check_indices(indices, &data->shape, axis, 1));
    start_from_data(s);
    walk w = walk_element_indices(indices, data, axis);
    int64_t stride = shape_span(&data->shape, axis + 1, data->shape.rank);
    size_t size = tarn_dtype_size(data->type);
    for (cursor run = cursor_start(&w, 0, walk_count(&w)); run.length; cursor_next(&w, &run)) {
        for (int64_t i = 0, at = run.offset[0]; i < run.length; i++, at++) {
            int64_t position = index_position(indices, at, data->shape.dims[axis]);
            apply_updates(s, size, run.offset[1] + i * walk_step(&w, 1) + position * stride, at, 1);
        }
    }
    finish_means(s);
    return NULL;
}

static tarn_status *run_scatter_nd(step *s) {
    const call *c = &s->call;
    const tensor *data = &c->in[0], *indices = &c->in[1];
    int last = indices->shape.rank - 1, depth = (int)indices->shape.dims[last];
    TRY(check_indices(indices, &data->shape, 0, depth));
    start_from_data(s);
    int64_t strides[MAX_RANK], slice = shape_span(&data->shape, depth, data->shape.rank);
    tensor_strides(data, strides);
    size_t size = tarn_dtype_size(data->type);
    for (int64_t tuple = 0, tuples = shape_span(&indices->shape, 0, last); tuple < tuples; tuple++)
        apply_updates(s, size, tuple_offset(indices, tuple, &data->shape, 0, strides),
                      tuple * slice, slice);
    finish_means(s);
    return NULL;
}

static tarn_status *run_tensor_scatter(step *s) {
    const call *c = &s->call;
    const tensor *cache = &c->out[0], *update = &c->in[1], *starts = &c->in[2];
    int axis = call_axis(c);
    int64_t capacity = cache->shape.dims[axis], length = update->shape.dims[axis];
    int64_t per_batch = shape_span(&cache->shape, 1, axis);
    int64_t slice = shape_span(&cache->shape, axis + 1, cache->shape.rank);
    size_t slice_bytes = (size_t)slice * tarn_dtype_size(cache->type);
    start_from_data(s);
    for (int64_t line = 0; length && line < cache->shape.dims[0] * per_batch; line++) {
        int64_t start = tensor_present(starts) ? index_value(starts, line / per_batch) : 0;
        if (((const tensor_scatter_params *)c->params)->circular)
            start = (start % capacity + capacity) % capacity;
        else if (start < 0 || start > capacity - length)
            return fail(TARN_INVALID_ARGUMENT,
                        "an update of length %" PRId64 " at index %" PRId64
                        " does not fit a cache of length %" PRId64,
                        length, start, capacity);
        int64_t unwrapped = min_i64(length, capacity - start);
        char *to = tensor_at(cache, line * capacity * slice);
        const char *from = tensor_at(update, line * length * slice);
        memcpy(to + start * slice_bytes, from, unwrapped * slice_bytes);
        memcpy(to, from + unwrapped * slice_bytes, (length - unwrapped) * slice_bytes);
    }
    return NULL;
}

static tarn_status *prepare_scatter(prepare_context *context, step *s) {
    (void)context;
    const call *c = &s->call;
    s->run = op_has_engine(c->op, "ScatterElements") ? run_scatter_elements
             : op_has_engine(c->op, "ScatterND")     ? run_scatter_nd
                                                     : run_tensor_scatter;
    if (s->run != run_tensor_scatter &&
        ((const scatter_params *)c->params)->reduction == SCATTER_MEAN)
        s->scratch_bytes = (size_t)tensor_count(c->out) * sizeof(tally);
    s->in_place_inputs = INPUT(0);
    return NULL;
}

const kernel portable_scatter_kernels[] = {
    {"ScatterElements", prepare_scatter},
    {"ScatterND", prepare_scatter},
    {"TensorScatter", prepare_scatter},
    {0},
};
