/* The formats that store a code for each element. gguf_grids.c has the others. */
#include "backends/cpu/support/gguf_blocks.h"

#include <math.h>

/* Code `i` of those that are interleaved in runs of `run` bytes: the lowest `bits` of each byte of
 * a run come first, then the next `bits` of each, and so on. */
static inline int code(const uint8_t *bytes, int bits, int run, int i) {
    int planes = 8 / bits, plane = i / run;
    return bytes[plane / planes * run + i % run] >> (plane % planes * bits) & ((1 << bits) - 1);
}

static void scale_codes(float scale, const uint8_t *codes, int bits, int run, int zero, int count,
                        float *y) {
    for (int i = 0; i < count; i++)
        y[i] = scale * (float)(code(codes, bits, run, i) - zero);
}

static void scale_bytes(float scale, const uint8_t *bytes, int count, float *y) {
    for (int i = 0; i < count; i++)
        y[i] = scale * (float)(int8_t)bytes[i];
}

/* Looks up the codes of one run of nibbles. */
static void scale_levels(float scale, const int8_t *levels, const uint8_t *codes, int count,
                         float *y) {
    for (int i = 0; i < count; i++)
        y[i] = scale * (float)levels[code(codes, 4, count / 2, i)];
}

/* ---- One scale for a block ---- */

static void add_offset(float offset, float *y) {
    for (int i = 0; i < 32; i++)
        y[i] += offset;
}

static void scale_five_bits(float scale, const uint8_t *high, int zero, float *y) {
    for (int i = 0; i < 32; i++)
        y[i] = scale * (float)(code(high + 4, 4, 16, i) + 16 * gguf_bits(high, i, 1) - zero);
}

void gguf_decode_q1_0(const uint8_t *block, float *y) {
    float scale = gguf_half(block);
    for (int i = 0; i < 128; i++)
        y[i] = gguf_bits(block + 2, i, 1) ? scale : -scale;
}

void gguf_decode_q2_0(const uint8_t *block, float *y) {
    scale_codes(gguf_half(block), block + 2, 2, 1, 1, 64, y);
}

void gguf_decode_q4_0(const uint8_t *block, float *y) {
    scale_codes(gguf_half(block), block + 2, 4, 16, 8, 32, y);
}

void gguf_decode_q4_1(const uint8_t *block, float *y) {
    scale_codes(gguf_half(block), block + 4, 4, 16, 0, 32, y);
    add_offset(gguf_half(block + 2), y);
}

void gguf_decode_q5_0(const uint8_t *block, float *y) {
    scale_five_bits(gguf_half(block), block + 2, 16, y);
}

void gguf_decode_q5_1(const uint8_t *block, float *y) {
    scale_five_bits(gguf_half(block), block + 4, 0, y);
    add_offset(gguf_half(block + 2), y);
}

void gguf_decode_q8_0(const uint8_t *block, float *y) {
    scale_bytes(gguf_half(block), block + 2, 32, y);
}

void gguf_decode_q8_1(const uint8_t *block, float *y) {
    scale_bytes(gguf_half(block), block + 4, 32, y);
}

void gguf_decode_q8_k(const uint8_t *block, float *y) {
    scale_bytes((float)load_real(TARN_FLOAT32, block, 0), block + 4, 256, y);
}

/* A byte is a fraction of 256, whose digits in base 3 are the codes. */
void gguf_decode_tq1_0(const uint8_t *block, float *y) {
    static const struct { int bytes, digits; } runs[] = {{32, 5}, {16, 5}, {4, 4}};
    float scale = gguf_half(block + 52);
    for (size_t r = 0; r < COUNT_OF(runs); block += runs[r++].bytes) {
        for (int digit = 0, power = 1; digit < runs[r].digits; digit++, power *= 3) {
            for (int i = 0; i < runs[r].bytes; i++)
                *y++ = scale * (float)(((uint8_t)(block[i] * power) * 3 >> 8) - 1);
        }
    }
}

void gguf_decode_tq2_0(const uint8_t *block, float *y) {
    scale_codes(gguf_half(block + 64), block, 2, 32, 1, 256, y);
}

/* ---- A small integer multiplies the block's scale for each 16 or 32 elements ---- */

void gguf_decode_q2_k(const uint8_t *block, float *y) {
    float scale = gguf_half(block + 80), offset = gguf_half(block + 82);
    for (int i = 0; i < 256; i++)
        y[i] = scale * (float)(block[i / 16] & 15) * (float)code(block + 16, 2, 32, i) -
               offset * (float)(block[i / 16] >> 4);
}

void gguf_decode_q3_k(const uint8_t *block, float *y) {
    float scale = gguf_half(block + 108);
    for (int i = 0; i < 256; i++) {
        int factor = code(block + 96, 4, 8, i / 16) + 16 * code(block + 104, 2, 4, i / 16) - 32;
        y[i] = scale * (float)factor *
               (float)(code(block + 32, 2, 32, i) + 4 * code(block, 1, 32, i) - 4);
    }
}

/* Twelve bytes hold 6 bits of scale (`which` is 0) and of offset (1) for each of eight parts. */
static int six_bits(const uint8_t *bytes, int which, int part) {
    int own = bytes[4 * which + part % 4];
    return part < 4 ? own & 63 : (bytes[4 + part] >> 4 * which & 15) | own >> 6 << 4;
}

static void scale_with_offsets(const uint8_t *block, const uint8_t *low, const uint8_t *high,
                               float *y) {
    for (int part = 0; part < 8; part++) {
        float scale = gguf_half(block) * (float)six_bits(block + 4, 0, part);
        float offset = gguf_half(block + 2) * (float)six_bits(block + 4, 1, part);
        for (int i = 32 * part; i < 32 * part + 32; i++)
            y[i] = scale * (float)(code(low, 4, 32, i) + (high ? 16 * code(high, 1, 32, i) : 0)) -
                   offset;
    }
}

void gguf_decode_q4_k(const uint8_t *block, float *y) {
    scale_with_offsets(block, block + 16, NULL, y);
}

void gguf_decode_q5_k(const uint8_t *block, float *y) {
    scale_with_offsets(block, block + 48, block + 16, y);
}

void gguf_decode_q6_k(const uint8_t *block, float *y) {
    float scale = gguf_half(block + 208);
    for (int i = 0; i < 256; i++)
        y[i] = scale * (float)(int8_t)block[192 + i / 16] *
               (float)(code(block, 4, 64, i) + 16 * code(block + 128, 2, 32, i) - 32);
}

/* ---- Codes that stand for unevenly spaced levels ---- */

static const int8_t iq4_levels[] = {-127, -104, -83, -65, -49, -35, -22, -10,
                                    1,    13,   25,  38,  53,  69,  89,  113};

/* The values of float4e2m1, doubled. */
static const int8_t fp4_levels[] = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};

void gguf_decode_iq4_nl(const uint8_t *block, float *y) {
    scale_levels(gguf_half(block), iq4_levels, block + 2, 32, y);
}

void gguf_decode_iq4_xs(const uint8_t *block, float *y) {
    const uint8_t *codes = block + 8;
    for (int part = 0; part < 8; part++, codes += 16, y += 32) {
        int factor =
            gguf_bits(block + 4, 4 * part, 4) + 16 * gguf_bits(block + 2, 2 * part, 2) - 32;
        scale_levels(gguf_half(block) * (float)factor, iq4_levels, codes, 32, y);
    }
}

void gguf_decode_mxfp4(const uint8_t *block, float *y) {
    scale_levels(ldexpf(1, block[0] - 128), fp4_levels, block + 1, 32, y);
}

/* A scale is a float8e4m3fn whose sign is ignored. The byte 0x7F means 0, and 0xFF means 480. */
void gguf_decode_nvfp4(const uint8_t *block, float *y) {
    const uint8_t *codes = block + 4;
    for (int part = 0; part < 4; part++, codes += 8, y += 16) {
        double scale = block[part] == 0x7F ? 0
                       : block[part] == 0xFF
                           ? 480
                           : minifloat_decode(TARN_FLOAT8E4M3FN, block[part] & 0x7F);
        scale_levels((float)scale / 2, fp4_levels, codes, 16, y);
    }
}
