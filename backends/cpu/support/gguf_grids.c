/* The IQ formats, in which a code picks a row of 4 or 8 elements from a codebook. A block has 32
 * lanes of 8 elements, and each four lanes are a part. */
#include "backends/cpu/support/gguf_blocks.h"

enum { LANES_IN_BLOCK = 32, LANE = 8 };

typedef struct codebook {
    int width; /* of a row */
    int bits;  /* of an index */
    int8_t values[8];
    const uint8_t *indices; /* of the values, for each element of each row */
} codebook;

#include "gguf_codebooks.h"

static float entry(const codebook *book, int row, int i) {
    return book->values[gguf_bits(book->indices, (row * book->width + i) * book->bits, book->bits)];
}

/* Bit i of `signs` negates element i. */
static void signed_row(const codebook *book, int row, float scale, int signs, float *y) {
    for (int i = 0; i < book->width; i++)
        y[i] = (signs >> i & 1 ? -scale : scale) * entry(book, row, i);
}

/* The eighth sign makes the number of negative elements even. */
static int seven_signs(const uint8_t *bytes, int at) {
    int signs = gguf_bits(bytes, at, 7);
    return signs | __builtin_parity((unsigned)signs) << 7;
}

/* The block's scale times 2n + 1, for a stored n. */
static float odd_multiple(float scale, const uint8_t *bytes, int at, int bits) {
    return scale * (float)(2 * gguf_bits(bytes, at, bits) + 1);
}

void gguf_decode_iq2_xxs(const uint8_t *block, float *y) {
    float scale = gguf_half(block) / 8;
    for (int lane = 0; lane < LANES_IN_BLOCK; lane++, y += LANE) {
        int part = 2 + lane / 4 * 8;
        const uint8_t *extras = block + part + 4;
        signed_row(&iq2xxs_grid, block[part + lane % 4], odd_multiple(scale, extras, 28, 4),
                   seven_signs(extras, lane % 4 * 7), y);
    }
}

void gguf_decode_iq2_xs(const uint8_t *block, float *y) {
    float scale = gguf_half(block) / 8;
    for (int lane = 0; lane < LANES_IN_BLOCK; lane++, y += LANE)
        signed_row(&iq2xs_grid, gguf_bits(block + 2, 16 * lane, 9),
                   odd_multiple(scale, block + 66, lane / 2 * 4, 4),
                   seven_signs(block + 2, 16 * lane + 9), y);
}

void gguf_decode_iq2_s(const uint8_t *block, float *y) {
    float scale = gguf_half(block) / 8;
    for (int lane = 0; lane < LANES_IN_BLOCK; lane++, y += LANE)
        signed_row(&iq2s_grid, block[2 + lane] | gguf_bits(block + 66, 2 * lane, 2) << 8,
                   odd_multiple(scale, block + 74, lane / 2 * 4, 4), block[34 + lane], y);
}

void gguf_decode_iq3_xxs(const uint8_t *block, float *y) {
    float scale = gguf_half(block) / 4;
    for (int row = 0; row < 2 * LANES_IN_BLOCK; row++, y += LANE / 2) {
        int part = row / 8 * 32, signs = seven_signs(block + 66, part + row / 2 % 4 * 7);
        signed_row(&iq3xxs_grid, block[2 + row], odd_multiple(scale, block + 66, part + 28, 4),
                   signs >> row % 2 * 4, y);
    }
}

void gguf_decode_iq3_s(const uint8_t *block, float *y) {
    float scale = gguf_half(block);
    for (int row = 0; row < 2 * LANES_IN_BLOCK; row++, y += LANE / 2)
        signed_row(&iq3s_grid, block[2 + row] | gguf_bits(block + 66, row, 1) << 8,
                   odd_multiple(scale, block + 106, row / 8 * 4, 4),
                   gguf_bits(block + 74, 4 * row, 4), y);
}

static void shifted_row(int row, float scale, bool down, float *y) {
    for (int i = 0; i < LANE; i++)
        y[i] = scale * (entry(&iq1s_grid, row, i) + (down ? -0.125f : 0.125f));
}

void gguf_decode_iq1_s(const uint8_t *block, float *y) {
    float scale = gguf_half(block);
    const uint8_t *extras = block + 34;
    for (int lane = 0; lane < LANES_IN_BLOCK; lane++, y += LANE) {
        int part = lane / 4 * 16;
        shifted_row(block[2 + lane] | gguf_bits(extras, part + lane % 4 * 3, 3) << 8,
                    odd_multiple(scale, extras, part + 12, 3), gguf_bits(extras, part + 15, 1), y);
    }
}

void gguf_decode_iq1_m(const uint8_t *block, float *y) {
    const uint8_t *extras = block + 32, *scales = block + 48;
    /* The block's scale lies in the top nibbles of four words. */
    const uint8_t half[] = {scales[1] >> 4 | (scales[3] & 0xF0),
                            scales[5] >> 4 | (scales[7] & 0xF0)};
    float scale = gguf_half(half);
    for (int lane = 0; lane < LANES_IN_BLOCK; lane++, y += LANE)
        shifted_row(block[lane] | gguf_bits(extras, 4 * lane, 3) << 8,
                    odd_multiple(scale, scales, lane / 8 * 16 + lane % 8 / 2 * 3, 3),
                    gguf_bits(extras, 4 * lane + 3, 1), y);
}
