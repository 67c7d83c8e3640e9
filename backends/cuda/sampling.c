/* Operators that read where a table says: the gathers, and Resize. */
#include "backends/cuda/kernels.h"
#include "graph/ops/axis.h"

static tarn_status *explain_index(const step *s, int place, int64_t index) {
    return fail(TARN_INVALID_ARGUMENT, "index %" PRId64 " is out of range for axis %d of shape %s",
                index, call_axis(&s->call) + place, shape_format(&s->call.in[0].shape).text);
}

static tarn_status *run_gather(step *s) {
    gather_job *job = s->state;
    job->x = s->call.in[0].data;
    job->y = s->call.out[0].data;
    job->indices = operand_of(&s->call.in[1]);
    job->alarm = alarm_of(s);
    return LAUNCH(s, gather, job);
}

/* `w` lacks the output's strides, which are dense. */
static tarn_status *prepare_gather(const prepare_context *context, step *s, walk w, int depth) {
    const shape *x = &s->call.in[0].shape;
    gather_job *job;
    NEW_JOB(context, s, job, run_gather);
    job->count = 1;
    for (int a = w.rank - 1; a >= 0; job->count *= w.dims[a--])
        w.strides[0][a] = job->count;
    walk_simplify(&w);
    job->positions = w;
    job->element_size = element_size_of(s->call.in);
    job->depth = depth;
    for (int k = 0, a = call_axis(&s->call); k < depth; k++, a++) {
        job->lengths[k] = x->dims[a];
        job->strides[k] = shape_span(x, a + 1, x->rank);
    }
    s->explain_fault = explain_index;
    return NULL;
}

tarn_status *cuda_prepare_gather(const prepare_context *context, step *s) {
    const shape *x = &s->call.in[0].shape;
    int axis = call_axis(&s->call);
    walk w = {
        3,
        {shape_span(x, 0, axis), tensor_count(&s->call.in[1]), shape_span(x, axis + 1, x->rank)},
        {{0}, {shape_span(x, axis, x->rank), 0, 1}, {0, 1, 0}}};
    return prepare_gather(context, s, w, 1);
}

tarn_status *cuda_prepare_gather_elements(const prepare_context *context, step *s) {
    const tensor *indices = &s->call.in[1];
    walk w = {.rank = indices->shape.rank};
    memcpy(w.dims, indices->shape.dims, sizeof indices->shape.dims);
    tensor_strides(s->call.in, w.strides[1]);
    tensor_strides(indices, w.strides[2]);
    w.strides[1][call_axis(&s->call)] = 0;
    return prepare_gather(context, s, w, 1);
}

tarn_status *cuda_prepare_gather_tuples(const prepare_context *context, step *s) {
    const shape *x = &s->call.in[0].shape, *indices = &s->call.in[1].shape;
    int axis = call_axis(&s->call), last = indices->rank - 1, depth = (int)indices->dims[last];
    int64_t tuples = shape_span(indices, axis, last);
    walk w = {3,
              {shape_span(x, 0, axis), tuples, shape_span(x, axis + depth, x->rank)},
              {{0}, {shape_span(x, axis, x->rank), 0, 1}, {tuples * depth, depth, 0}}};
    return prepare_gather(context, s, w, depth);
}

static tarn_status *run_resize(step *s) {
    resize_job *job = s->state;
    job->x = operand_of(s->call.in);
    job->y = operand_of(s->call.out);
    return LAUNCH(s, resize, job);
}

static tarn_status *upload_filter(region *memory, const step *s, int axis, resized_axis *result) {
    resize_filter f;
    TRY(resize_filter_make(memory, s->call.params, axis, &f));
    int64_t outputs = s->call.out[0].shape.dims[axis];
    tensor weights = {s->call.in[0].type == TARN_FLOAT64 ? TARN_FLOAT64 : TARN_FLOAT32,
                      .shape = {1, {outputs * f.width}}};
    TRY(region_buffer(memory, tensor_bytes(&weights), &weights.data));
    store_reals(tensor_strip(&weights, 0, 1), f.weights, tensor_count(&weights));
    void *spans;
    TRY(lane_upload(s->lane, memory, f.spans, (size_t)outputs * sizeof *f.spans, &spans));
    *result = (resized_axis){spans, {.type = weights.type}, f.width};
    return lane_upload(s->lane, memory, weights.data, tensor_bytes(&weights),
                       &result->weights.data);
}

tarn_status *cuda_prepare_resize(const prepare_context *context, step *s) {
    const resize_params *p = s->call.params;
    const tensor *x = s->call.in;
    tensor *y = s->call.out;
    resize_job *job;
    NEW_JOB(context, s, job, run_resize);
    y->layout = x->layout;
    job->count = tensor_count(y);
    job->outside_value = p->outside_value;
    int64_t from[MAX_RANK], to[MAX_RANK];
    tensor_strides(x, from);
    tensor_strides(y, to);
    job->positions.rank = job->places.rank = y->shape.rank;
    for (int position = 0; position < y->shape.rank; position++) {
        int a = layout_axis(y->layout, y->shape.rank, position);
        job->positions.dims[position] = job->places.dims[position] = y->shape.dims[a];
        job->positions.strides[0][position] = to[a];
        if (resize_keeps_axis(p, a)) {
            job->positions.strides[1][position] = from[a];
            continue;
        }
        DECLINE_IF(job->rank == RESIZED_AXES, "the CUDA kernel resizes at most %d axes",
                   RESIZED_AXES);
        TRY(upload_filter(context->memory, s, a, &job->axes[job->rank]));
        job->axes[job->rank].stride = from[a];
        job->places.strides[job->rank++][position] = 1;
    }
    return NULL;
}
