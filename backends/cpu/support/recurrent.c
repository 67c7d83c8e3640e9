#include "backends/cpu/support/recurrent.h"

#include "backends/cpu/support/byte_projection.h"
#include "backends/cpu/support/gemm.h"
#include "backends/cpu/support/scratch.h"
#include "base/parallel.h"

#include <string.h>

enum buffer { FROM_INPUT, FROM_HIDDEN, STATE_H, STATE_C, BIASES, PEEPHOLES, BUFFER_COUNT };

typedef struct recurrence {
    const step *step;
    const recurrent_params *params;
    cell_function *reset;
    cell_function *update;
    tarn_dtype type; /* of the buffers */
    gemm_kernels kernels;
    const float *panels[2]; /* W and R, if they are packed */
    int64_t panel_width;
    byte_projection projections[2]; /* if they are bytes */
    void (*project_fast)(const byte_projection *p);
    size_t projection_at;
    size_t offsets[BUFFER_COUNT], way_bytes; /* each direction has its own buffers */
    int64_t longest;
    /* Where the loop is. */
    int way;
    int64_t taken;
    cell_function *phase;
} recurrence;

static void *buffer_at(const recurrence *r, enum buffer b, int64_t element) {
    return scratch_at(r->step, (size_t)r->way * r->way_bytes + r->offsets[b] +
                                   (size_t)element * tarn_dtype_size(r->type));
}

/* Zeros if `from` is not present. */
static void load_buffer(const recurrence *r, void *to, const tensor *from, int64_t offset,
                        int64_t count) {
    if (tensor_present(from))
        convert_numbers(tensor_strip(from, offset, 1), (strip){r->type, to, 0, 1}, count,
                        (cast_rules){0});
    else
        memset(to, 0, (size_t)count * tarn_dtype_size(r->type));
}

static void store_state(const recurrence *r, void *from, const tensor *to, int64_t row) {
    int64_t hidden = r->params->hidden;
    if (to->type == r->type)
        memcpy(tensor_at(to, row * hidden), from, (size_t)hidden * tarn_dtype_size(r->type));
    else if (tensor_present(to))
        convert_numbers((strip){r->type, from, 0, 1}, tensor_strip(to, row * hidden, 1), hidden,
                        (cast_rules){0});
}

static int64_t sequence_length(const recurrence *r, int64_t b) {
    const tensor *lengths = call_input(&r->step->call, RECURRENT_LENGTHS);
    return tensor_present(lengths) ? ((const int32_t *)lengths->data)[b] : r->params->steps;
}

static int64_t state_row(const recurrence *r, int64_t b) {
    const recurrent_params *p = r->params;
    return p->batch_first ? b * p->directions + r->way : r->way * p->batch + b;
}

static void run_cells(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const recurrence *r = context;
    const recurrent_params *p = r->params;
    const call *c = &r->step->call;
    int64_t width = p->gates * p->hidden;
    for (int64_t b = begin; b < end; b++) {
        int64_t length = sequence_length(r, b);
        if (r->taken >= length)
            continue;
        int64_t time = r->way || p->direction == RUN_REVERSE ? length - 1 - r->taken : r->taken;
        int64_t row = p->batch_first ? b * p->steps + time : time * p->batch + b;
        cell one = {
            .params = p,
            .activations = p->activations[r->way],
            .kind = (cell_kind)c->op->variant,
            .type = r->type,
            .from_input = buffer_at(r, FROM_INPUT, row * width),
            .from_hidden = buffer_at(r, FROM_HIDDEN, b * width),
            .input_bias = buffer_at(r, BIASES, 0),
            .hidden_bias = buffer_at(r, BIASES, width),
            .peepholes = tensor_present(call_input(c, RECURRENT_PEEPHOLES))
                             ? buffer_at(r, PEEPHOLES, 0)
                             : NULL,
            .h = buffer_at(r, STATE_H, b * p->hidden),
            .c = buffer_at(r, STATE_C, b * p->hidden),
        };
        r->phase(&one);
        if (r->phase == r->update)
            store_state(r, one.h, &c->out[0],
                        p->batch_first ? row * p->directions + r->way
                                       : (time * p->directions + r->way) * p->batch + b);
    }
}

static void run_phase(recurrence *r, cell_function *phase) {
    r->phase = phase;
    parallel_for(r->params->batch, 8 * r->params->gates * r->params->hidden, run_cells, r);
}

static void project_bytes(const recurrence *r, const float *x, int input, float *y) {
    const call *c = &r->step->call;
    byte_projection p = r->projections[input - RECURRENT_W];
    p = (byte_projection){p.rows,
                          &c->in[input],
                          recurrent_scale(c, input),
                          recurrent_scale(c, input) + 1,
                          r->way,
                          x,
                          y,
                          scratch_at(r->step, (size_t)r->way * r->way_bytes + r->projection_at),
                          p.fast};
    (p.fast ? r->project_fast : project_plainly)(&p);
}

/* Multiplies the rows of `a` by the part of W or R for gates [first, last). */
static void project(const recurrence *r, gemm_matrix a, int64_t rows, int input, int first,
                    int last) {
    const tensor *weights = &r->step->call.in[input];
    const float *panels = r->panels[input - RECURRENT_W];
    int64_t hidden = r->params->hidden, width = r->params->gates * hidden, depth = a.row_stride;
    void *out = buffer_at(r, input == RECURRENT_W ? FROM_INPUT : FROM_HIDDEN, first * hidden);
    if (has_byte_weights(&r->step->call)) {
        project_bytes(r, a.data, input, out);
        return;
    }
    gemm g = {rows, (last - first) * hidden,       depth,
              a,    .c = {r->type, out, width, 1}, .kernels = r->kernels};
    if (panels)
        g.panels = panels + (r->way * round_up(width, r->panel_width) + first * hidden) * depth;
    else
        g.b = (gemm_matrix){
            weights->type, tensor_at(weights, (r->way * width + first * hidden) * depth), 1, depth};
    gemm_run(&g);
}

static void project_state(const recurrence *r, enum buffer state, int first, int last) {
    gemm_matrix rows = {r->type, buffer_at(r, state, 0), r->params->hidden, 1};
    project(r, rows, r->params->batch, RECURRENT_R, first, last);
}

static bool resets_first(const call *c) {
    return c->op->variant == CELL_GRU &&
           !((const recurrent_params *)c->params)->linear_before_reset;
}

static void start_direction(const recurrence *r) {
    const recurrent_params *p = r->params;
    const call *c = &r->step->call;
    const tensor *x = &c->in[0];
    int64_t hidden = p->hidden, width = p->gates * hidden, depth = x->shape.dims[2];
    load_buffer(r, buffer_at(r, BIASES, 0), call_input(c, RECURRENT_BIAS), r->way * 2 * width,
                2 * width);
    load_buffer(r, buffer_at(r, PEEPHOLES, 0), call_input(c, RECURRENT_PEEPHOLES),
                r->way * 3 * hidden, 3 * hidden);
    for (int64_t b = 0; b < p->batch; b++) {
        for (int k = 0; k < 2; k++)
            load_buffer(r, buffer_at(r, STATE_H + k, b * hidden),
                        sequence_length(r, b) ? call_input(c, RECURRENT_INITIAL_H + k)
                                              : &(tensor){0},
                        state_row(r, b) * hidden, hidden);
    }
    project(r, (gemm_matrix){x->type, x->data, depth, 1}, p->steps * p->batch, RECURRENT_W, 0,
            p->gates);
}

static void run_direction(recurrence *r) {
    const recurrent_params *p = r->params;
    const call *c = &r->step->call;
    for (r->taken = 0; r->taken < r->longest; r->taken++) {
        project_state(r, STATE_H, 0, p->gates - resets_first(c));
        if (resets_first(c)) {
            run_phase(r, r->reset);
            project_state(r, STATE_C, 2, 3);
        }
        run_phase(r, r->update);
    }
    for (int i = 1; i < c->outputs; i++) {
        for (int64_t b = 0; b < p->batch; b++)
            store_state(r, buffer_at(r, STATE_H + i - 1, b * p->hidden), &c->out[i],
                        state_row(r, b));
    }
}

static void run_directions(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    recurrence r = *(const recurrence *)context;
    for (r.way = (int)begin; r.way < end; r.way++)
        run_direction(&r);
}

static tarn_status *run_recurrent(step *s) {
    recurrence *r = s->state;
    const recurrent_params *p = r->params;
    r->step = s;
    int64_t shortest = p->steps, longest = 0;
    for (int64_t b = 0; b < p->batch; b++) {
        int64_t length = sequence_length(r, b);
        if (length < 0 || length > p->steps)
            return fail(TARN_INVALID_ARGUMENT,
                        "sequence_lens holds %" PRId64 "; it must be from 0 to %" PRId64, length,
                        p->steps);
        shortest = min_i64(shortest, length);
        longest = max_i64(longest, length);
    }
    if (shortest < p->steps && tensor_present(&s->call.out[0]))
        memset(s->call.out[0].data, 0, tensor_bytes(&s->call.out[0]));
    r->longest = longest;
    for (r->way = 0; r->way < p->directions; r->way++)
        start_direction(r);
    /* A thread for each direction needs no meeting at each step, but leaves any others idle. */
    enum { WORK_FOR_A_TEAM = 1 << 22 };
    int64_t work = min_i64(p->batch * p->gates * p->hidden, WORK_FOR_A_TEAM) * p->hidden;
    if (parallel_threads() <= p->directions || work < WORK_FOR_A_TEAM)
        parallel_for(p->directions, min_i64(work, WORK_FOR_A_TEAM) * longest, run_directions, r);
    else
        run_directions(r, 0, p->directions, 0);
    return NULL;
}

static tarn_status *pack_weights(prepare_context *context, step *s, recurrence *r) {
    const recurrent_params *p = r->params;
    r->panel_width = *context->cpu->simd->panel_width;
    for (int input = RECURRENT_W; input <= RECURRENT_R; input++) {
        const tensor *w = &s->call.in[input];
        bool splits_a_panel =
            input == RECURRENT_R && resets_first(&s->call) && 2 * p->hidden % r->panel_width;
        if (w->constancy == VARIABLE || !tensor_count(w) || splits_a_panel)
            continue;
        int64_t depth = w->shape.dims[2];
        TRY(context->cpu->simd->pack_weights(
            context, w, &(weight_matrices){p->directions, depth, p->gates * p->hidden, 1, depth},
            &r->panels[input - RECURRENT_W]));
        s->packed_inputs |= INPUT(input);
    }
    return NULL;
}

static tarn_status *prepare_projections(prepare_context *context, step *s, recurrence *r) {
    const recurrent_params *p = r->params;
    size_t most = 0;
    r->project_fast = context->cpu->simd->project;
    for (int input = RECURRENT_W; input <= RECURRENT_R; input++) {
        const tensor *w = &s->call.in[input];
        byte_projection *projection = &r->projections[input - RECURRENT_W];
        *projection = (byte_projection){(input == RECURRENT_W ? p->steps : 1) * p->batch, w,
                                        .zeros = recurrent_scale(&s->call, input) + 1};
        size_t bytes = (size_t)round_up(projection->rows * w->shape.dims[1], MEMORY_ALIGNMENT);
        if (r->kernels.native && w->constancy != VARIABLE && bytes && tensor_count(w)) {
            TRY(context->cpu->simd->prepare_projection(context, projection, &bytes));
            s->packed_inputs |= INPUT(input);
        }
        most = bytes > most ? bytes : most;
    }
    return scratch_reserve(s, 1, (int64_t)most, 1, &r->projection_at);
}

tarn_status *recurrent_prepare(prepare_context *context, step *s, cell_function *reset,
                               cell_function *update) {
    const recurrent_params *p = s->call.params;
    recurrence *r;
    NEW(context->memory, r, 1);
    *r = (recurrence){
        s, p, reset, update, gemm_work_type(s->call.in[0].type), gemm_kernels_for(context)};
    const int64_t rows[BUFFER_COUNT] = {
        [FROM_INPUT] = p->steps * p->batch * p->gates,
        [FROM_HIDDEN] = p->batch * p->gates,
        [STATE_H] = p->batch,
        [STATE_C] = p->batch,
        [BIASES] = 2 * p->gates,
        [PEEPHOLES] = 3,
    };
    for (int b = 0; b < BUFFER_COUNT; b++)
        TRY(scratch_reserve(s, rows[b], p->hidden, tarn_dtype_size(r->type), &r->offsets[b]));
    if (has_byte_weights(&s->call))
        TRY(prepare_projections(context, s, r));
    r->way_bytes = s->scratch_bytes;
    s->scratch_bytes *= (size_t)p->directions;
    if (s->call.in[RECURRENT_W].type == TARN_FLOAT32 && r->kernels.native &&
        context->kernels != TARN_KERNELS_ONEDNN)
        TRY(pack_weights(context, s, r));
    s->state = r;
    s->run = run_recurrent;
    return NULL;
}
