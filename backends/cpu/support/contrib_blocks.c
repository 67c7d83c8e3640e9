#include "backends/cpu/support/contrib_blocks.h"

/* The levels of bitsandbytes' two formats, which the QLoRA paper defines. */
static const float levels[][16] = {
    {0, 1 / 192.f, 2 / 3.f, 1, 1 / 3.f, 1 / 2.f, 1 / 6.f, 1 / 4.f, -0.f, -1 / 192.f, -2 / 3.f, -1,
     -1 / 3.f, -1 / 2.f, -1 / 6.f, -1 / 4.f},
    {-1, -0.696192801f, -0.525073051f, -0.394917488f, -0.284441382f, -0.18477343f, -0.0910500363f,
     0, 0.0795802996f, 0.160930201f, 0.246112302f, 0.337915242f, 0.440709829f, 0.562617004f,
     0.722956836f, 1},
};

const float *block_levels(block_coding coding) {
    return levels[coding - CODING_FP4];
}

block_weights block_weights_of(const call *c) {
    return (block_weights){((const block_matmul_params *)c->params)->format, &c->in[BLOCK_CODES],
                           &c->in[BLOCK_SCALES], call_input(c, BLOCK_ZEROS),
                           call_input(c, BLOCK_GROUPS)};
}

tarn_status *check_block_groups(const block_weights *w) {
    int64_t blocks = blocks_in_row(&w->format);
    for (int64_t k = 0; tensor_present(w->groups) && k < w->format.depth; k++) {
        int64_t block = tensor_integer(w->groups, k);
        if (block < 0 || block >= blocks)
            return fail(TARN_INVALID_ARGUMENT,
                        "g_idx holds %" PRId64 "; it must be from 0 to %" PRId64, block,
                        blocks - 1);
    }
    return NULL;
}

float block_zero(const block_weights *w, int64_t row, int64_t block) {
    int bits = w->format.bits;
    int64_t blocks = blocks_in_row(&w->format);
    if (!tensor_present(w->zeros))
        return (float)(1 << (bits - 1));
    if (w->zeros->type != TARN_UINT8)
        return (float)tensor_real(w->zeros, row * blocks + block);
    if (w->zero_rows) {
        blocks = w->zero_rows;
        block = row % blocks;
        row /= blocks;
    }
    return (float)packed_code(tensor_at(w->zeros, row * bytes_of_codes(blocks, bits)), block, bits);
}

static void widen_levels(const block_weights *w, int64_t row, float *to, int64_t stride) {
    const block_format *f = &w->format;
    const float *level = block_levels(f->coding);
    for (int64_t at = row * f->depth, end = at + f->depth; at < end;) {
        float scale = (float)tensor_real(w->scales, at / f->block_size);
        for (int64_t stop = min_i64(round_up(at + 1, f->block_size), end); at < stop;
             at++, to += stride)
            *to = level[packed_code(w->codes->data, at ^ 1, 4)] * scale;
    }
}

static void widen_linear(const block_weights *w, int64_t row, float *to, int64_t stride) {
    const block_format *f = &w->format;
    bool grouped = tensor_present(w->groups);
    int64_t blocks = blocks_in_row(f), run = grouped ? 1 : f->block_size;
    const void *codes = tensor_at(w->codes, row * bytes_of_codes(blocks * f->block_size, f->bits));
    for (int64_t k = 0; k < f->depth;) {
        int64_t block = grouped ? tensor_integer(w->groups, k) : k / f->block_size;
        float scale = (float)tensor_real(w->scales, row * blocks + block);
        float zero = block_zero(w, row, block);
        for (int64_t stop = min_i64(k + run, f->depth); k < stop; k++)
            to[k * stride] = ((float)packed_code(codes, k, f->bits) - zero) * scale;
    }
}

void widen_block_row(const block_weights *w, int64_t row, float *to, int64_t stride) {
    (w->format.coding == CODING_LINEAR ? widen_linear : widen_levels)(w, row, to, stride);
}
