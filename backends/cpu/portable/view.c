/* Engines "reshape" and "view". */
#include "graph/ops/movement/view.h"

#include "backends/backend.h"
#include "backends/cpu/support/copy.h"

static tarn_status *prepare_reshape(prepare_context *context, step *s) {
    (void)context;
    tensor *in = &s->call.in[0], *out = &s->call.out[0];
    if (!shape_equal(&in->shape, &out->shape))
        in->layout = LAYOUT_PLAIN;
    out->layout = in->layout;
    s->is_view = true;
    return NULL;
}

typedef struct view_state {
    walk walk;
    int64_t offset;
} view_state;

static tarn_status *run_view(step *s) {
    const view_state *state = s->state;
    const tensor *in = &s->call.in[0];
    copy_strided(&state->walk, tarn_dtype_size(in->type), s->call.out[0].data,
                 tensor_at(in, state->offset));
    return NULL;
}

/* Plans the copy to an output in layout `l`. Returns whether it leaves every element in place. */
static bool plan_view(step *s, layout l) {
    view_state *state = s->state;
    tensor *in = &s->call.in[0], *out = &s->call.out[0];
    out->layout = l;
    state->walk = view_walk(s->call.params, in, out, &state->offset);
    return tensor_count(in) == tensor_count(out) && state->walk.rank == 1 &&
           walk_step(&state->walk, 0) == walk_step(&state->walk, 1);
}

static tarn_status *prepare_view(prepare_context *context, step *s) {
    const view *v = s->call.params;
    const tensor *in = &s->call.in[0];
    view_state *state;
    NEW(context->memory, state, 1);
    s->state = state;
    s->run = run_view;
    s->is_view = plan_view(s, LAYOUT_PLAIN);
    if (!s->is_view && s->call.out[0].shape.rank >= 3 && in->constancy == VARIABLE) {
        s->is_view = plan_view(s, LAYOUT_CHANNELS_LAST);
        bool keeps_channels = in->layout == LAYOUT_CHANNELS_LAST && v->axes[1].source == 1;
        if (!s->is_view && !keeps_channels)
            plan_view(s, LAYOUT_PLAIN);
    }
    if (!s->is_view)
        s->unaligned_inputs = INPUT(0);
    return NULL;
}

const kernel portable_view_kernels[] = {
    {"reshape", prepare_reshape, KERNEL_PICKS_LAYOUTS},
    {"view", prepare_view, KERNEL_PICKS_LAYOUTS},
    {0},
};
