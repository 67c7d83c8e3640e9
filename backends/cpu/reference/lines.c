#include "graph/ops/lines.h"

#include "backends/backend.h"
#include "backends/cpu/copy.h"
#include "base/parallel.h"

#include <math.h>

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

static tarn_status *run_reverse(step *s) {
    const tensor *in = &s->call.in[0], *out = &s->call.out[0];
    int batch_axis = ((const reverse_params *)s->call.params)->batch_axis;
    int64_t strides[MAX_RANK], steps = in->shape.dims[1 - batch_axis];
    tensor_strides(in, strides);
    size_t bytes = (size_t)strides[1] * tarn_dtype_size(in->type);
    for (int64_t batch = 0; batch < in->shape.dims[batch_axis]; batch++) {
        int64_t length = tensor_integer(&s->call.in[1], batch), at = batch * strides[batch_axis];
        if (length < 0 || length > steps)
            return fail(TARN_INVALID_ARGUMENT,
                        "sequence_lens holds %" PRId64 "; expected 0 to %" PRId64, length, steps);
        for (int64_t t = 0, stride = strides[1 - batch_axis]; t < steps; t++)
            copy_bytes(tensor_at(out, at + t * stride),
                       tensor_at(in, at + (t < length ? length - 1 - t : t) * stride), bytes);
    }
    return NULL;
}

static tarn_status *run_triangle(step *s) {
    const tensor *in = &s->call.in[0], *diagonal = &s->call.in[1];
    bool upper = ((const triangle_params *)s->call.params)->upper;
    int64_t rows = in->shape.dims[in->shape.rank - 2], columns = in->shape.dims[in->shape.rank - 1];
    int64_t k =
        tensor_present(diagonal) ? clamp_i64(tensor_integer(diagonal, 0), -rows, columns) : 0;
    size_t size = tarn_dtype_size(in->type);
    memset(s->call.out[0].data, 0, tensor_bytes(in));
    for (int64_t row = 0, count = tensor_count(in) / columns; row < count; row++) {
        int64_t border = clamp_i64(row % rows + k + !upper, 0, columns);
        int64_t at = row * columns + (upper ? border : 0), kept = upper ? columns - border : border;
        memcpy(tensor_at(&s->call.out[0], at), tensor_at(in, at), (size_t)kept * size);
    }
    return NULL;
}

/* Gaussian elimination with partial pivoting, which overwrites the matrix. */
static double determinant(double *matrix, int64_t n) {
    double result = 1;
    for (int64_t k = 0; k < n; k++) {
        double *top = matrix + k * n, *pivot = top;
        for (double *row = top + n; row < matrix + n * n; row += n) {
            if (fabs(row[k]) > fabs(pivot[k]) || isnan(row[k]))
                pivot = row;
        }
        for (int64_t j = k; j < n; j++) {
            double swapped = top[j];
            top[j] = pivot[j];
            pivot[j] = swapped;
        }
        result *= pivot == top ? top[k] : -top[k];
        for (double *row = top + n; row < matrix + n * n && top[k] != 0; row += n) {
            double factor = row[k] / top[k];
            for (int64_t j = k + 1; j < n; j++)
                row[j] -= factor * top[j];
        }
    }
    return result;
}

static tarn_status *run_determinant(step *s) {
    const tensor *in = &s->call.in[0], *out = &s->call.out[0];
    int64_t n = in->shape.dims[in->shape.rank - 1];
    for (int64_t i = 0, count = tensor_count(out); i < count; i++) {
        load_reals(tensor_strip(in, i * n * n, 1), s->scratch, n * n);
        store_real(out->type, out->data, i, determinant(s->scratch, n));
    }
    return NULL;
}

static tarn_status *prepare_determinant(prepare_context *context, step *s) {
    (void)context;
    const shape *in = &s->call.in[0].shape;
    s->scratch_bytes = (size_t)shape_span(in, in->rank - 2, in->rank) * sizeof(double);
    s->run = run_determinant;
    return NULL;
}

const kernel reference_line_kernels[] = {
    {"cumulative", .run = run_cumulative},
    {"ReverseSequence", .run = run_reverse},
    {"Trilu", .run = run_triangle},
    {"Det", prepare_determinant},
    {0},
};
