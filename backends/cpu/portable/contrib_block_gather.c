/* GatherBlockQuantized: only the weights that are picked are widened. */
#include "backends/backend.h"
#include "backends/cpu/support/contrib_blocks.h"
#include "backends/cpu/support/element.h"
#include "backends/cpu/support/indices.h"
#include "base/parallel.h"

/* Element `column` of a line along the last axis, of the data or of the zero points. */
static float code_at(const tensor *t, int bits, int64_t line, int64_t column) {
    int64_t start = line * t->shape.dims[t->shape.rank - 1];
    return bits ? (float)packed_code(tensor_at(t, start), column, bits)
                : (float)tensor_real(t, start + column);
}

static float weight_at(const call *c, const int64_t *index) {
    const block_gather_params *p = c->params;
    const tensor *scales = &c->in[BLOCK_GATHER_SCALES], *zeros = &c->in[BLOCK_GATHER_ZEROS];
    int last = p->table.rank - 1;
    int64_t line = 0, block_line = 0, block = 0;
    for (int a = 0; a <= last; a++) {
        int64_t blocks = scales->shape.dims[a];
        block = blocks == 1 ? 0 : a == p->block_axis ? index[a] / p->block_size : index[a];
        if (a < last) {
            line = line * p->table.dims[a] + index[a];
            block_line = block_line * blocks + block;
        }
    }
    float zero = tensor_present(zeros) ? code_at(zeros, p->bits, block_line, block)
                                       : (float)(p->bits ? 1 << (p->bits - 1) : 0);
    return (code_at(&c->in[0], p->bits, line, index[last]) - zero) *
           code_at(scales, 0, block_line, block);
}

static int64_t slice_length(const block_gather_params *p) {
    return shape_span(&p->table, (int)p->gather_axis + 1, p->table.rank);
}

/* The usual table: packed rows with their blocks along them, and one row for each index. */
static bool picks_rows(const call *c) {
    const block_gather_params *p = c->params;
    return p->bits && p->table.rank == 2 && p->gather_axis == 0 && p->block_axis == 1 &&
           c->in[BLOCK_GATHER_SCALES].shape.dims[0] == p->table.dims[0] &&
           c->in[BLOCK_GATHER_SCALES].shape.dims[1] == ceil_div(p->table.dims[1], p->block_size);
}

static void widen_row(const call *c, int64_t row, int64_t offset) {
    const block_gather_params *p = c->params;
    const tensor *scales = &c->in[BLOCK_GATHER_SCALES], *zeros = &c->in[BLOCK_GATHER_ZEROS],
                 y = c->out[0];
    const char *codes = tensor_at(c->in, row * c->in[0].shape.dims[1]);
    int bits = p->bits;
    for (int64_t block = 0, at = 0; at < p->table.dims[1]; block++) {
        float scale = code_at(scales, 0, row, block);
        float zero =
            tensor_present(zeros) ? code_at(zeros, bits, row, block) : (float)(1 << (bits - 1));
        int64_t end = min_i64(at + p->block_size, p->table.dims[1]);
        for (; bits == 4 && y.type == TARN_FLOAT32 && at + 16 <= end && at % 2 == 0; at += 16) {
            float *out = (float *)y.data + offset + at;
#pragma omp simd
            for (int i = 0; i < 8; i++) {
                int pair = (uint8_t)codes[at / 2 + i];
                out[2 * i] = ((float)(pair & 15) - zero) * scale;
                out[2 * i + 1] = ((float)(pair >> 4) - zero) * scale;
            }
        }
        for (; at < end; at++)
            element_put(&y, offset + at, ((float)packed_code(codes, at, bits) - zero) * scale);
    }
}

/* An item is what one index picks, at one position of the axes before. */
static void gather_slices(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const call *c = context;
    const block_gather_params *p = c->params;
    const tensor *indices = &c->in[BLOCK_GATHER_INDICES], *y = &c->out[0];
    int axis = (int)p->gather_axis;
    int64_t count = tensor_count(indices), length = p->table.dims[axis], inner = slice_length(p);
    for (int64_t item = begin; item < end; item++) {
        int64_t index[MAX_RANK] = {0};
        unravel_index(item / count, p->table.dims, axis, index);
        index[axis] = index_position(indices, item % count, length);
        /* Unlike Gather, it is defined to give zeros outside the table. */
        bool inside = index[axis] >= 0 && index[axis] < length;
        if (inside && picks_rows(c)) {
            widen_row(c, index[0], item * inner);
            continue;
        }
        for (int64_t i = 0; i < inner; i++) {
            store_real(y->type, y->data, item * inner + i, inside ? weight_at(c, index) : 0);
            next_index(index + axis + 1, p->table.dims + axis + 1, p->table.rank - axis - 1);
        }
    }
}

static tarn_status *run_gather(step *s) {
    int64_t inner = slice_length(s->call.params);
    parallel_for(tensor_count(&s->call.out[0]) / inner, 16 * inner, gather_slices, &s->call);
    return NULL;
}

static tarn_status *prepare_gather(prepare_context *context, step *s) {
    (void)context;
    s->unaligned_inputs = ~INPUT(BLOCK_GATHER_INDICES);
    s->run = run_gather;
    return NULL;
}

const kernel portable_block_gather_kernels[] = {{"GatherBlockQuantized", prepare_gather}, {0}};
