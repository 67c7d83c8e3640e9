#include "backends/cpu/simd/blocks/stored.h"

#include "backends/cpu/simd/bytes.h"
#include "backends/cpu/simd/elementwise/loops.h"
#include "backends/cpu/simd/spans.h"

/* LANES codes. With `swapped`, the first of each byte is in its high bits. */
INLINE vint load_codes(const uint8_t *from, const int bits, int swapped) {
    if (bits == 8)
        return load_bytes(from, LANES);
    vint position = (vlane_numbers() ^ swapped) * bits;
    uint32_t words[2] = {0};
    memcpy(words, from, (size_t)(LANES * bits / 8));
    vuint own = (vuint){0} + words[0];
    if (LANES * bits > 32)
        own = (vuint)vselect(position < 32, (vfloat)own, (vfloat)((vuint){0} + words[1]));
    return (vint)(own >> (vuint)(position & 31)) & ((1 << bits) - 1);
}

INLINE void widen_linear(const block_weights *w, int64_t row, const int bits, float *to) {
    const block_format f = w->format;
    int64_t blocks = f.depth / f.block_size;
    const uint8_t *codes = (const uint8_t *)w->codes->data + row * f.depth * bits / 8;
    for (int64_t block = 0; block < blocks; block++) {
        float scale = (float)tensor_real(w->scales, row * blocks + block),
              zero = block_zero(w, row, block);
        for (float *end = to + f.block_size; to < end; to += LANES, codes += LANES * bits / 8)
            vstore(to, (vto_float(load_codes(codes, bits, false)) - zero) * scale);
    }
}

INLINE vfloat look_up(const float *table, vint codes) {
    vfloat found = (vfloat)vpermute(vload_int(table), codes & (LANES - 1));
    UNROLLED for (int first = LANES; first < 16; first += LANES) found = vselect(
        codes >= first, (vfloat)vpermute(vload_int(table + first), codes & (LANES - 1)), found);
    return found;
}

static void widen_levels(const block_weights *w, int64_t row, float *to) {
    const block_format f = w->format;
    float levels[16];
    memcpy(levels, block_levels(f.coding), sizeof levels);
    const uint8_t *codes = (const uint8_t *)w->codes->data + row * f.depth / 2;
    for (int64_t blocks = f.depth / f.block_size, block = row * blocks; blocks--; block++) {
        float scale = (float)tensor_real(w->scales, block);
        for (float *end = to + f.block_size; to < end; to += LANES, codes += LANES / 2)
            vstore(to, look_up(levels, load_codes(codes, 4, true)) * scale);
    }
}

const float *SIMD(stored_row)(const block_weights *w, int64_t row, float *room) {
    const block_format *f = &w->format;
    if (!f->bits && w->codes->type == TARN_FLOAT32)
        return (const float *)w->codes->data + row * f->depth;
    if (!f->bits)
        SIMD(convert)
    (w->codes->type, tensor_at(w->codes, row * f->depth), TARN_FLOAT32, room, f->depth);
    else if (f->depth % f->block_size || f->block_size % LANES || tensor_present(w->groups))
        widen_block_row(w, row, room, 1);
    else if (f->coding != CODING_LINEAR) widen_levels(w, row, room);
    else if (f->bits == 4) widen_linear(w, row, 4, room);
    else if (f->bits == 8) widen_linear(w, row, 8, room);
    else widen_linear(w, row, 2, room);
    return room;
}

float SIMD(dot_product)(const float *a, const float *b, int64_t count) {
    vfloat sums[4] = {0};
    for (; count >= 4 * LANES; count -= 4 * LANES, a += 4 * LANES, b += 4 * LANES)
        UNROLLED for (int v = 0; v < 4; v++) sums[v] =
            vfma(vload(a + v * LANES), vload(b + v * LANES), sums[v]);
    FOR_VECTORS(count, sums[0] = vfma(vload_lanes(a + i, n), vload_lanes(b + i, n), sums[0]));
    return vsum(sums[0] + sums[1] + (sums[2] + sums[3]));
}
