/* Decodes one block of each of GGUF's formats, in float32 arithmetic as they are defined. */
#ifndef TARN_BACKENDS_CPU_SUPPORT_GGUF_BLOCKS_H
#define TARN_BACKENDS_CPU_SUPPORT_GGUF_BLOCKS_H

#include "graph/ops/quant/gguf.h"

typedef void gguf_decoder(const uint8_t *block, float *y);

#define DECLARE_DECODER(name, ...) gguf_decoder gguf_decode_##name;
GGUF_FORMATS(DECLARE_DECODER)

/* `count` bits, at most 16, from bit `at` of a little-endian stream. */
static inline int gguf_bits(const uint8_t *bytes, int at, int count) {
    int bits = 0;
    for (int byte = (at + count - 1) / 8; byte >= at / 8; byte--)
        bits = bits << 8 | bytes[byte];
    return bits >> at % 8 & ((1 << count) - 1);
}

static inline float gguf_half(const uint8_t *bytes) {
    return (float)minifloat_decode(TARN_FLOAT16, (uint32_t)gguf_bits(bytes, 0, 16));
}

#endif
