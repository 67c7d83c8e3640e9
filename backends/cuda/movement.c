/* Transpose and the other views, Concat, Split, Pad and Trilu. */
#include "backends/cuda/kernels.h"
#include "graph/ops/movement/lines.h"
#include "graph/ops/movement/view.h"

/* A copy from one of a step's inputs to one of its outputs. The offsets count elements. */
typedef struct piece {
    copy_job job;
    const tensor *to, *from;
    int64_t to_offset, from_offset;
} piece;

/* The state is an array that ends with a zeroed piece. */
static tarn_status *run_pieces(step *s) {
    for (piece *p = s->state; p->to; p++) {
        p->job.to = tensor_at(p->to, p->to_offset);
        p->job.from = tensor_at(p->from, p->from_offset);
        p->job.element_size = element_size_of(p->to);
        p->job.count = walk_count(&p->job.positions);
        TRY(LAUNCH(s, copy, &p->job));
    }
    return NULL;
}

static tarn_status *new_pieces(region *memory, step *s, int most, piece **pieces) {
    NEW(memory, *pieces, (size_t)most + 1);
    s->state = *pieces;
    s->run = run_pieces;
    return NULL;
}

tarn_status *cuda_prepare_copy(region *memory, step *s) {
    piece *p;
    TRY(new_pieces(memory, s, 1, &p));
    *p = (piece){
        .job.positions = walk_broadcast(s->call.out, s->call.in, 1), s->call.out, s->call.in};
    return NULL;
}

tarn_status *cuda_prepare_view(const prepare_context *context, step *s) {
    piece *p;
    TRY(new_pieces(context->memory, s, 1, &p));
    p->to = s->call.out;
    p->from = s->call.in;
    p->job.positions = view_walk(s->call.params, p->from, p->to, &p->from_offset);
    return NULL;
}

static tarn_status *prepare_parts(const prepare_context *context, step *s, bool joining) {
    const call *c = &s->call;
    const tensor *whole = joining ? c->out : c->in, *parts = joining ? c->in : c->out;
    int count = joining ? c->inputs : c->outputs, axis = call_axis(c), rank = whole->shape.rank;
    for (int i = 0; i < c->outputs; i++)
        c->out[i].layout = c->in[0].layout;
    piece *p;
    TRY(new_pieces(context->memory, s, count, &p));
    int64_t offset = 0, strides[MAX_RANK];
    tensor_strides(whole, strides);
    for (const tensor *part = parts; part < parts + count; part++) {
        DECLINE_IF(!tensor_present(part), "the CUDA kernel needs every output");
        if (!tensor_count(part))
            continue;
        *p = joining ? (piece){.to = whole, .from = part, .to_offset = offset}
                     : (piece){.to = part, .from = whole, .from_offset = offset};
        walk *w = &p->job.positions;
        *w = (walk){.rank = rank};
        memcpy(w->dims, part->shape.dims, sizeof part->shape.dims);
        tensor_strides(p->to, w->strides[0]);
        tensor_strides(p->from, w->strides[1]);
        offset += part->shape.dims[axis] * strides[axis];

        walk_simplify(w);
        p++;
    }
    return NULL;
}

tarn_status *cuda_prepare_concat(const prepare_context *context, step *s) {
    return prepare_parts(context, s, true);
}

tarn_status *cuda_prepare_split(const prepare_context *context, step *s) {
    return prepare_parts(context, s, false);
}

static tarn_status *run_pad(step *s) {
    pad_job *job = s->state;
    const tensor *value = call_input(&s->call, 2);
    job->x = s->call.in[0].data;
    job->y = s->call.out[0].data;
    job->value = value->type == s->call.in[0].type && tensor_count(value) ? value->data : NULL;
    return LAUNCH(s, pad, job);
}

void describe_padding(const tensor *x, const tensor *y, const pad_axis *axes, pad_job *job) {
    int rank = job->in.rank = job->out.rank = x->shape.rank;
    job->element_size = element_size_of(x);
    job->count = tensor_count(y);
    for (int position = 0; position < rank; position++) {
        int a = layout_axis(x->layout, rank, position);
        job->in.dims[position] = x->shape.dims[a];
        job->out.dims[position] = y->shape.dims[a];
        job->axes[position] = axes[a];
    }
}

tarn_status *cuda_prepare_pad(const prepare_context *context, step *s) {
    const pad_params *p = s->call.params;
    const tensor *x = &s->call.in[0], *value = call_input(&s->call, 2);
    pad_job *job;
    NEW_JOB(context, s, job, run_pad);
    s->call.out[0].layout = x->layout;
    describe_padding(x, s->call.out, p->axes, job);
    job->mode = p->mode;
    /* Only an attribute has another type than the data, so it is a constant. */
    if (tensor_present(value) && value->type != x->type)
        store_real(x->type, &job->value_bits, 0, tensor_real(value, 0));
    return NULL;
}

static tarn_status *run_triangle(step *s) {
    const tensor *x = s->call.in;
    const int64_t *matrix = x->shape.dims + x->shape.rank - 2;
    triangle_job job = {.x = x->data,
                        .y = s->call.out[0].data,
                        .diagonal = operand_of(&s->call.in[1]),
                        .upper = ((const triangle_params *)s->call.params)->upper,
                        .element_size = element_size_of(x),
                        .count = tensor_count(x),
                        .rows = matrix[0],
                        .columns = matrix[1]};
    return LAUNCH(s, triangle, &job);
}

tarn_status *cuda_prepare_triangle(const prepare_context *context, step *s) {
    (void)context;
    s->run = run_triangle;
    return NULL;
}
