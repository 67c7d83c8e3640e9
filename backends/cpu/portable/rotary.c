/* RotaryEmbedding, and the same as a model spells it out. */
#include "graph/ops/nn/rotary.h"
#include "backends/backend.h"
#include "backends/cpu/support/rotation.h"
#include "base/parallel.h"

#include <string.h>

static int64_t cache_row(const call *c, int64_t batch, int64_t position) {
    const rotary_params *p = c->params;
    int64_t token = batch * p->token_strides[0] + position * p->token_strides[1];
    if (!tensor_present(&c->in[ROTARY_POSITIONS]))
        return token;
    int64_t row = tensor_integer(&c->in[ROTARY_POSITIONS], token);
    return row < 0 ? row + c->in[ROTARY_COS].shape.dims[0] : row;
}

/* An item is a token, or where the heads lie apart, a head. So memory is read in order. */
static void rotary_range(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const step *s = context;
    const call *c = &s->call;
    const rotary_params *p = c->params;
    bool packed = p->x.packed;
    int64_t items = packed ? p->x.length : p->x.count, rows = packed ? p->x.count : p->x.length;
    rotation r = {tensor_strip(c->in, begin * rows * p->x.size, 1),
                  tensor_strip(c->out, 0, 1),
                  tensor_strip(&c->in[ROTARY_COS], 0, 1),
                  tensor_strip(&c->in[ROTARY_SIN], 0, 1),
                  p->pairs,
                  p->interleaved};
    for (int64_t item = begin; item < end; item++) {
        int64_t batch = item / items, own = item % items;
        for (int64_t row = 0; row < rows; row++, r.x.offset += p->x.size) {
            if (!row || !packed)
                r.cosines.offset = r.sines.offset =
                    cache_row(c, batch, packed ? own : row) * p->pairs;
            r.y.offset = r.x.offset;
            step_rotate(s, &r);
        }
    }
}

static tarn_status *run_rotary(step *s) {
    call *c = &s->call;
    const rotary_params *p = c->params;
    const tensor *positions = &c->in[ROTARY_POSITIONS];
    int64_t rows = c->in[ROTARY_COS].shape.dims[0];
    for (int64_t i = 0; tensor_present(positions) && i < tensor_count(positions); i++) {
        int64_t row = tensor_integer(positions, i);
        if (row < -rows || row >= rows)
            return fail(TARN_INVALID_ARGUMENT,
                        "position %" PRId64 " is out of range for a cache of %" PRId64, row, rows);
    }
    if (2 * p->pairs < p->x.size)
        memcpy(c->out[0].data, c->in[0].data, tensor_bytes(c->out));
    int64_t items = p->x.batch * (p->x.packed ? p->x.length : p->x.count);
    parallel_for(items, 2 * tensor_count(c->out) / items, rotary_range, s);
    return NULL;
}

/* An item is one matrix. */
static void halves_range(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const step *s = context;
    const rotate_params *p = s->call.params;
    int64_t rows = p->stacks->rows.length;
    for (int64_t matrix = begin; matrix < end; matrix++) {
        rotation r = {.y = tensor_strip(s->call.out, matrix * rows * 2 * p->half, 1),
                      .pairs = p->half,
                      .second = p->half};
        strip *operands[] = {&r.x, &r.cosines, &r.sines};
        for (int i = 0; i <= ROTARY_SIN; i++)
            *operands[i] = tensor_strip(&s->call.in[i], stack_offset(&p->stacks[i], matrix, 0), 1);
        for (int64_t row = 0; row < rows; row++, r.y.offset += 2 * p->half) {
            step_rotate(s, &r);
            for (int i = 0; i <= ROTARY_SIN; i++)
                operands[i]->offset += p->stacks[i].rows.stride;
        }
    }
}

static tarn_status *run_halves(step *s) {
    const rotate_params *p = s->call.params;
    parallel_for(stack_count(p->stacks), 4 * p->stacks->rows.length * p->half, halves_range, s);
    return NULL;
}

const kernel portable_rotary_kernels[] = {
    {"RotaryEmbedding", prepare_rotation, .run = run_rotary},
    {"rotate_halves", prepare_rotation, .run = run_halves},
    {0},
};
