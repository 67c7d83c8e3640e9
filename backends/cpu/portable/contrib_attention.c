/* The small steps that bring ONNX Runtime's masks, biases and positions into ONNX's forms. */
#include "backends/backend.h"
#include "graph/ops/contrib/attention.h"
#include "graph/ops/contrib/group_query.h"

#include <string.h>

static tarn_status *run_key_mask(step *s) {
    const key_mask_params *p = s->call.params;
    const int32_t *mask = s->call.in[0].data;
    const int64_t *dims = s->call.out[0].shape.dims;
    float *bias = s->call.out[0].data;
    for (int64_t row = 0; row < dims[0] * dims[2]; row++) {
        int64_t sample = row / dims[2], first = sample * p->steps[0] + row % dims[2] * p->steps[1];
        int64_t start = p->has_starts ? mask[dims[0] + sample] : 0;
        for (int64_t key = 0; key < dims[3]; key++) {
            bool seen = p->has_ends ? key >= start && key < mask[sample]
                                    : mask[first + key * p->steps[2]] > 0;
            *bias++ = seen ? 0 : p->hidden;
        }
    }
    return NULL;
}

/* Marks the keys of the blocks in one row of a layout. */
static tarn_status *mark_blocks(const call *c, int64_t layout, int64_t position, uint8_t *seen) {
    const tensor *starts = &c->in[BLOCK_ROW_STARTS], *columns = &c->in[BLOCK_COLUMNS];
    int64_t side = ((const block_mask_params *)c->params)->side, keys = c->out[0].shape.dims[3];
    int64_t row = layout * starts->shape.dims[1] + position / side, room = columns->shape.dims[1];
    int64_t begin = tensor_integer(starts, row), end = tensor_integer(starts, row + 1);
    if (begin < 0 || begin > end || end > room)
        return fail(TARN_INVALID_ARGUMENT, "block_row_indices must rise from 0 to at most %" PRId64,
                    room);
    for (int64_t i = begin; i < end; i++) {
        int64_t block = tensor_integer(columns, layout * room + i), first = block * side;
        if (block < 0 || block >= starts->shape.dims[1] - 1)
            return fail(TARN_INVALID_ARGUMENT, "block_col_indices holds %" PRId64, block);
        if (first < keys)
            memset(seen + first, 1, (size_t)min_i64(side, keys - first));
    }
    return NULL;
}

static tarn_status *run_block_mask(step *s) {
    const call *c = &s->call;
    const int64_t *dims = c->out[0].shape.dims;
    uint8_t *seen = c->out[0].data;
    memset(seen, 0, tensor_bytes(c->out));
    for (int64_t row = 0; row < dims[0] * dims[1] * dims[2]; row++, seen += dims[3]) {
        int64_t head = row / dims[2];
        int64_t position =
            tensor_integer(&c->in[BLOCK_QUERY_STARTS], head / dims[1]) + row % dims[2];
        TRY(mark_blocks(c, head % c->in[BLOCK_ROW_STARTS].shape.dims[0], position, seen));
    }
    return NULL;
}

static tarn_status *run_split_bias(step *s) {
    const char *from = s->call.in[0].data;
    for (int i = 0; i < 3; i++) {
        const tensor *part = &s->call.out[i];
        size_t bytes = tensor_bytes(part);
        if (!part->shape.rank) {
            memset(part->data, 0, bytes);
        } else if (bytes) {
            memcpy(part->data, from, bytes);
            from += bytes;
        }
    }
    return NULL;
}

static tarn_status *run_token_positions(step *s) {
    const tensor *given = &s->call.in[0];
    int64_t *positions = s->call.out[0].data;
    bool listed = given->shape.rank > 1;
    for (int64_t i = 0, count = tensor_count(s->call.out); i < count; i++) {
        int64_t position = tensor_integer(given, listed ? i : 0);
        if (position < 0 || position > INT32_MAX)
            return fail(TARN_INVALID_ARGUMENT, "position %" PRId64 " is out of range", position);
        positions[i] = listed ? position : position + i;
    }
    return NULL;
}

const kernel portable_contrib_attention_kernels[] = {
    {"KeyMask", .run = run_key_mask},
    {"BlockMask", .run = run_block_mask},
    {"SplitBias", .run = run_split_bias},
    {"TokenPositions", .run = run_token_positions},
    {0},
};
