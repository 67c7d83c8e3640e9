/* Pad, a row at a time. A row runs along the innermost axis that changes; the axes inside that one
 * move together, as a cell. */
#include "graph/ops/movement/pad.h"

#include "backends/backend.h"
#include "backends/cpu/support/copy.h"
#include "base/parallel.h"

/* Its axes are in memory order, and end with the row's. */
typedef struct pad_job {
    pad_mode mode;
    int rank;
    pad_axis axes[MAX_RANK];
    shape out;
    int64_t strides[MAX_RANK]; /* of the input, in bytes */
    int64_t cell;              /* in elements */
    size_t size;
    char constant[LARGEST_ELEMENT];
    char *to;
    const char *from;
} pad_job;

static void pad_margin(const pad_job *job, char *to, const char *from, int64_t begin, int64_t end) {
    int64_t bytes = job->cell * (int64_t)job->size;
    if (job->mode == PAD_CONSTANT) {
        fill_elements(to + begin * bytes, job->constant, job->size, (end - begin) * job->cell);
        return;
    }
    for (int64_t o = begin; o < end; o++)
        copy_bytes(to + o * bytes,
                   from + pad_source(job->mode, &job->axes[job->rank - 1], o) * bytes,
                   (size_t)bytes);
}

/* The input row that an output row copies, or NULL if it is all padding. */
static const char *source_row(const pad_job *job, const int64_t *index) {
    if (!job->axes[job->rank - 1].kept)
        return NULL;
    int64_t offset = 0;
    for (int a = 0; a < job->rank - 1; a++) {
        int64_t position = pad_source(job->mode, &job->axes[a], index[a]);
        if (position < 0)
            return NULL;
        offset += position * job->strides[a];
    }
    return job->from + offset;
}

static void pad_rows(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const pad_job *job = context;
    int last = job->rank - 1;
    const pad_axis *row = &job->axes[last];
    int64_t index[MAX_RANK] = {0}, length = job->out.dims[last];
    int64_t bytes = job->cell * (int64_t)job->size;
    unravel_index(begin, job->out.dims, last, index);
    for (int64_t r = begin; r < end; r++, next_index(index, job->out.dims, last)) {
        char *to = job->to + r * length * bytes;
        const char *from = source_row(job, index);
        if (!from) {
            fill_elements(to, job->constant, job->size, length * job->cell);
            continue;
        }
        pad_margin(job, to, from, 0, row->before);
        memcpy(to + row->before * bytes, from + row->first * bytes, (size_t)(row->kept * bytes));
        pad_margin(job, to, from, row->before + row->kept, length);
    }
}

static void read_constant(const call *c, char *constant) {
    const tensor *given = call_input(c, 2);
    tarn_dtype type = c->out[0].type;
    if (!tensor_present(given) || !tensor_count(given))
        return;
    if (given->type == type)
        memcpy(constant, given->data, tarn_dtype_size(type));
    else
        store_real(type, constant, 0, tensor_real(given, 0));
}

static tarn_status *run_pad(step *s) {
    const pad_params *p = s->call.params;
    const tensor *in = &s->call.in[0], *out = &s->call.out[0];
    pad_job job = {p->mode, .cell = 1, .size = tarn_dtype_size(in->type), .to = out->data,
                   .from = in->data};
    int64_t strides[MAX_RANK];
    tensor_strides(in, strides);
    for (int i = 0; i < in->shape.rank; i++) {
        int axis = layout_axis(in->layout, in->shape.rank, i);
        int64_t length = in->shape.dims[axis];
        job.axes[i] = p->axes[axis];
        job.out.dims[i] = out->shape.dims[axis];
        job.strides[i] = strides[axis] * (int64_t)job.size;
        if (job.axes[i].kept != length || job.out.dims[i] != length)
            job.rank = i + 1;
    }
    if (!job.rank) {
        copy_tensor(out, in);
        return NULL;
    }
    job.cell = shape_span(&job.out, job.rank, in->shape.rank);
    read_constant(&s->call, job.constant);
    parallel_for(shape_span(&job.out, 0, job.rank - 1), job.out.dims[job.rank - 1] * job.cell,
                 pad_rows, &job);
    return NULL;
}

static tarn_status *prepare_pad(prepare_context *context, step *s) {
    (void)context;
    s->call.out[0].layout = s->call.in[0].layout;
    const pad_params *p = s->call.params;
    s->is_view = shape_equal(&s->call.in[0].shape, &s->call.out[0].shape);
    for (int a = 0; a < s->call.in[0].shape.rank; a++)
        s->is_view &= p->axes[a].kept == s->call.in[0].shape.dims[a];
    s->unaligned_inputs = s->is_view ? 0 : UINT32_MAX;
    s->run = run_pad;
    return NULL;
}

const kernel portable_pad_kernels[] = {
    {"Pad", prepare_pad, KERNEL_PICKS_LAYOUTS},
    {0},
};
