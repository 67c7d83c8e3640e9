/* Reads block-quantised weights as they are stored, one at a time. */
#ifndef TARN_BACKENDS_CPU_SUPPORT_CONTRIB_BLOCKS_H
#define TARN_BACKENDS_CPU_SUPPORT_CONTRIB_BLOCKS_H

#include "graph/ops/contrib/quantised_blocks.h"

/* Code `index` of those that are packed from the low bits of each byte up. */
static inline int packed_code(const void *bytes, int64_t index, int bits) {
    int64_t bit = index * bits;
    return ((const uint8_t *)bytes)[bit >> 3] >> (bit & 7) & ((1 << bits) - 1);
}

/* The tensors may be misaligned. `zeros` and `groups` need not be present. */
typedef struct block_weights {
    block_format format;
    const tensor *codes, *scales, *zeros, *groups;
    /* If not 0, a row is one block, and the zero points of this many rows are packed together. */
    int64_t zero_rows;
} block_weights;

/* Those of a "block_matmul". */
block_weights block_weights_of(const call *c);

/* Whether `groups` names only blocks that there are. The functions below rely on it. */
TARN_MUST_USE tarn_status *check_block_groups(const block_weights *w);

/* What the 16 codes of the other codings stand for. */
const float *block_levels(block_coding coding);

/* For CODING_LINEAR. */
float block_zero(const block_weights *w, int64_t row, int64_t block);

/* Writes the `depth` weights of a row, `stride` apart. */
void widen_block_row(const block_weights *w, int64_t row, float *to, int64_t stride);

#endif
