/* Plans the loop round a section of backends/cpu/passes/batch_sections.h.
 *
 * Two marks enclose its steps. They run nothing, but the first has the whole results as outputs,
 * and the last has those and the whole operands as inputs, so the arena keeps them all in between.
 */
#include "runtime/planner.h"

static tarn_status *add_mark(planner *pl, batch_loop *loop, size_t buffers, planned_step **mark) {
    TRY(new_step(pl, NULL, (int)buffers + 1, mark));
    (*mark)->loop = loop;
    return list_append(&pl->plan->memory, &pl->plan->steps, *mark);
}

static void make_slice(buffer *b, buffer *whole, const batch_loop *loop, const edge *slice) {
    *b =
        (buffer){BUFFER_SLICE, .whole = whole, .loop = loop, .bytes = tensor_bytes(&slice->tensor)};
}

/* The same data as `like`, in its layout, for another number of samples. */
static tarn_status *place_like(planner *pl, const edge *e, const placed *like, buffer *b) {
    tensor t = like->tensor;
    t.shape = e->tensor.shape;
    return place(pl, &t, b, &pl->edges[e->id].original);
}

tarn_status *open_batch_loop(planner *pl, const batch_section *section, batch_loop **result) {
    batch_loop *loop;
    NEW(&pl->plan->memory, loop, 1);
    for (size_t i = 0; i < section->entering.count; i++) {
        const crossing *c = section->entering.items[i];
        placed *whole;
        buffer *b;
        TRY(find_original(pl, c->whole, &whole));
        if (!whole->buffer) /* a view of a constant */
            TRY(add_copy(pl, c->whole, whole, whole->tensor.layout, &whole));
        NEW(&pl->plan->memory, b, 1);
        make_slice(b, whole->buffer, loop, c->slice);
        TRY(place_like(pl, c->slice, whole, b));
        pl->edges[c->whole->id].original = whole;
    }
    *loop = (batch_loop){pl->plan->steps.count, section->batch, section->samples};
    *result = loop;
    planned_step *mark;
    return add_mark(pl, loop, section->leaving.count, &mark);
}

/* A result is written straight into the whole, unless its memory is already spoken for. */
static tarn_status *leave(planner *pl, const crossing *c, const batch_loop *loop, buffer **whole) {
    placed *slice;
    TRY(find_original(pl, c->slice, &slice));
    if (slice->buffer->kind != BUFFER_ARENA)
        TRY(add_copy(pl, c->slice, slice, slice->tensor.layout, &slice));
    TRY(new_buffer(pl, tensor_bytes(&c->whole->tensor), false, whole));
    make_slice(slice->buffer, *whole, loop, c->slice);
    return place_like(pl, c->whole, slice, *whole);
}

tarn_status *close_batch_loop(planner *pl, const batch_section *section, batch_loop *loop) {
    size_t results = section->leaving.count, operands = section->entering.count;
    planned_step *first = pl->plan->steps.items[loop->first_mark], *last;
    for (size_t i = 0; i < results; i++)
        TRY(leave(pl, section->leaving.items[i], loop, &first->buffers[i]));
    first->step.call.outputs = (int)results;
    TRY(add_mark(pl, loop, results + operands, &last));
    memcpy(last->buffers, first->buffers, results * sizeof(buffer *));
    for (size_t i = 0; i < operands; i++) {
        const crossing *c = section->entering.items[i];
        last->buffers[results + i] = pl->edges[c->whole->id].original->buffer;
    }
    last->step.call.inputs = (int)(results + operands);
    return NULL;
}
