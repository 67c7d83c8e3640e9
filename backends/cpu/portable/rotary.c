/* RotaryEmbedding. */
#include "graph/ops/nn/rotary.h"
#include "backends/backend.h"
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

/* Turns `count` pairs, from pair `first` on, in every head of a token. */
static void rotate_pairs(const call *c, int64_t batch, int64_t position, int64_t first,
                         int64_t count) {
    const rotary_params *p = c->params;
    double cosine[NUMBER_BLOCK], sine[NUMBER_BLOCK], x[NUMBER_BLOCK], y[NUMBER_BLOCK];
    int64_t angles = cache_row(c, batch, position) * p->pairs + first;
    load_reals(tensor_strip(&c->in[ROTARY_COS], angles, 1), cosine, count);
    load_reals(tensor_strip(&c->in[ROTARY_SIN], angles, 1), sine, count);
    int64_t stride = p->interleaved ? 2 : 1, partner = p->interleaved ? 1 : p->pairs;
    for (int64_t head = 0; head < p->x.count; head++) {
        int64_t at = head_offset(&p->x, batch, head, position) + first * stride;
        load_reals(tensor_strip(c->in, at, stride), x, count);
        load_reals(tensor_strip(c->in, at + partner, stride), y, count);
        for (int64_t i = 0; i < count; i++) {
            double turned = cosine[i] * x[i] - sine[i] * y[i];
            y[i] = sine[i] * x[i] + cosine[i] * y[i];
            x[i] = turned;
        }
        store_reals(tensor_strip(c->out, at, stride), x, count);
        store_reals(tensor_strip(c->out, at + partner, stride), y, count);
    }
}

static void rotary_range(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const call *c = context;
    const rotary_params *p = c->params;
    for (int64_t token = begin; token < end; token++) {
        for (int64_t first = 0; first < p->pairs; first += NUMBER_BLOCK)
            rotate_pairs(c, token / p->x.length, token % p->x.length, first,
                         min_i64(NUMBER_BLOCK, p->pairs - first));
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
    parallel_for(p->x.batch * p->x.length, 8 * p->x.count * p->pairs, rotary_range, c);
    return NULL;
}

const kernel portable_rotary_kernels[] = {
    {"RotaryEmbedding", .run = run_rotary},
    {0},
};
