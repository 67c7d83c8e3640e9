/* Packs block-quantised weights, and picks the way to multiply them. */
#include "backends/cpu/simd/blocks/blocks.h"
#include "backends/cpu/support/blocked.h"

/* For a constant with `length` 32-bit items for each column. Its own memory is given back. */
static tarn_status *interleave(prepare_context *context, const block_product *m, const tensor *t,
                               int64_t length, void **packed) {
    tensor items = {TARN_UINT32, .constancy = t->constancy,
                    .shape = {2, {m->sizes.columns, length}}, .data = t->data};
    blocked_form form = {
        sizeof(uint32_t),
        m->panels * length * PANEL_WIDTH * (int64_t)sizeof(uint32_t),
        2,
        {{length, 1, {{1, PANEL_WIDTH}}},
         {m->sizes.columns, length, {{PANEL_WIDTH, length * PANEL_WIDTH}, {1, 1}}}}};
    return blocked_pack_constant(context, &items, &form, packed);
}

/* Each zero point gets a byte of its own. */
static tarn_status *spread_zeros(const packing *p, void *target) {
    const block_product *m = p->context;
    block_weights w = {m->sizes.format, .zeros = p->source};
    uint8_t *to = memset(target, 0, p->bytes);
    for (int64_t column = 0; column < m->sizes.columns; column++) {
        for (int64_t block = 0; block < m->blocks; block++)
            to[(column / PANEL_WIDTH * m->blocks + block) * PANEL_WIDTH + column % PANEL_WIDTH] =
                (uint8_t)block_zero(&w, column, block);
    }
    return NULL;
}

static tarn_status *pack_weights(prepare_context *context, step *s, block_product *m) {
    block_weights w = block_weights_of(&s->call);
    if (w.format.coding != CODING_LINEAR || tensor_present(w.groups) ||
        w.codes->constancy == VARIABLE || w.scales->constancy == VARIABLE ||
        (tensor_present(w.zeros) && w.zeros->constancy == VARIABLE))
        return NULL;
    void *words, *scales, *zeros = NULL, *real_zeros = NULL;
    TRY(interleave(context, m, w.codes, m->words, &words));
    TRY(interleave(context, m, w.scales, m->blocks, &scales));
    if (w.zeros->type == TARN_FLOAT32) {
        TRY(interleave(context, m, w.zeros, m->blocks, &real_zeros));
    } else if (tensor_present(w.zeros)) {
        int64_t format[] = {(intptr_t)spread_zeros, w.format.bits, m->sizes.columns, m->blocks};
        size_t bytes = (size_t)(m->panels * m->blocks * PANEL_WIDTH);
        TRY(weights_pack(context->weights, context->memory,
                         &(packing){w.zeros, format, sizeof format, bytes, spread_zeros, m},
                         &zeros));
    }
    m->packed = (interleaved){words, scales, zeros, real_zeros};
    s->packed_inputs = INPUT(BLOCK_CODES) | INPUT(BLOCK_SCALES) | INPUT(BLOCK_ZEROS);
    return NULL;
}

static tarn_status *prepare_block_matmul(prepare_context *context, step *s) {
    const block_matmul_params *p = s->call.params;
    const block_format *f = &p->format;
    for (int i = 0; i < s->call.inputs; i++) {
        if (dtype_in(s->call.in[i].type, TYPES_HALF))
            return declined();
    }
    if (p->no_weights)
        return declined();
    block_product *m;
    NEW(context->memory, m, 1);
    *m = (block_product){s, *p, ceil_div(p->columns, PANEL_WIDTH), blocks_in_row(f),
                         .dot = best_byte_dot(context->cpu)};
    m->words = m->blocks * f->block_size * f->bits / WORD_BITS;
    TRY(pack_weights(context, s, m));
    s->in_place_inputs = call_residual_input(&s->call);
    s->state = m;
    return p->allows_bytes && m->packed.words ? SIMD(prepare_blocks_by_bytes)(s)
                                              : SIMD(prepare_blocks_by_floats)(s);
}

const kernel SIMD(block_matmul_kernels)[] = {{"block_matmul", prepare_block_matmul}, {0}};
