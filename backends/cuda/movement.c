/* Transpose and the other views, Concat, Split and Pad. */
#include "backends/cuda/kernels.h"
#include "graph/ops/axis.h"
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
        p->job.element_size = (int)tarn_dtype_size(p->to->type);
        p->job.count = walk_count(&p->job.positions);
        TRY(ON_LANE(s->lane, copy, &p->job));
    }
    return NULL;
}

static tarn_status *new_pieces(region *memory, step *s, int most, piece **pieces) {
    NEW(memory, *pieces, (size_t)most + 1);
    s->state = *pieces;
    s->run = run_pieces;
    return NULL;
}

tarn_status *cuda_prepare_view(region *memory, step *s) {
    piece *p;
    TRY(new_pieces(memory, s, 1, &p));
    p->to = s->call.out;
    p->from = s->call.in;
    p->job.positions = view_walk(s->call.params, p->from, p->to, &p->from_offset);
    return NULL;
}

static tarn_status *prepare_parts(region *memory, step *s, bool joining) {
    const call *c = &s->call;
    const tensor *whole = joining ? c->out : c->in, *parts = joining ? c->in : c->out;
    int count = joining ? c->inputs : c->outputs, axis = call_axis(c), rank = whole->shape.rank;
    piece *p;
    TRY(new_pieces(memory, s, count, &p));
    int64_t offset = 0;
    for (const tensor *part = parts; part < parts + count; part++) {
        DECLINE_IF(!tensor_present(part), "the CUDA kernel needs every output");
        if (!tensor_count(part))
            continue;
        *p = joining ? (piece){.to = whole, .from = part, .to_offset = offset}
                     : (piece){.to = part, .from = whole, .from_offset = offset};
        walk *w = &p->job.positions;
        *w = (walk){
            .rank = 2,
            .dims = {shape_span(&part->shape, 0, axis), shape_span(&part->shape, axis, rank)},
            .strides = {{shape_span(&p->to->shape, axis, rank), 1},
                        {shape_span(&p->from->shape, axis, rank), 1}}};
        offset += w->dims[1];
        walk_simplify(w);
        p++;
    }
    return NULL;
}

tarn_status *cuda_prepare_concat(region *memory, step *s) {
    return prepare_parts(memory, s, true);
}

tarn_status *cuda_prepare_split(region *memory, step *s) {
    return prepare_parts(memory, s, false);
}

static tarn_status *run_pad(step *s) {
    pad_job *job = s->state;
    const tensor *value = call_input(&s->call, 2);
    job->x = s->call.in[0].data;
    job->y = s->call.out[0].data;
    job->value = value->type == s->call.in[0].type && tensor_count(value) ? value->data : NULL;
    return ON_LANE(s->lane, pad, job);
}

tarn_status *cuda_prepare_pad(region *memory, step *s) {
    const pad_params *p = s->call.params;
    const tensor *x = &s->call.in[0], *y = &s->call.out[0], *value = call_input(&s->call, 2);
    pad_job *job;
    NEW(memory, job, 1);
    *job = (pad_job){.element_size = (int)tarn_dtype_size(x->type),
                     .mode = p->mode,
                     .count = tensor_count(y),
                     .in = x->shape,
                     .out = y->shape};
    memcpy(job->axes, p->axes, sizeof job->axes);
    /* Only an attribute has another type than the data, so it is a constant. */
    if (tensor_present(value) && value->type != x->type)
        store_real(x->type, &job->value_bits, 0, tensor_real(value, 0));
    s->state = job;
    s->run = run_pad;
    return NULL;
}
