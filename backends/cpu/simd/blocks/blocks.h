/* MatMulNBits and MatMulBnb4, a panel of columns at a time.
 *
 * The codes keep their width, but their 32-bit words are interleaved so that each lane of a vector
 * has one column. A shift and a mask then give a row of the panel. A few rows of A multiply that in
 * registers; for more, the panel is widened once and goes to a register tile. */
#ifndef TARN_BACKENDS_CPU_SIMD_BLOCKS_BLOCKS_H
#define TARN_BACKENDS_CPU_SIMD_BLOCKS_BLOCKS_H

#include "backends/cpu/simd/dot.h"
#include "backends/cpu/simd/product/output.h"
#include "backends/cpu/support/contrib_blocks.h"
#include "backends/cpu/support/scratch.h"

enum {
    WORD_BITS = 32,
    MANY_ROWS = 32 * TILE_ROWS, /* that share one widening of a panel */
    READ_AHEAD = 2048,          /* bytes, where a few rows only wait for the memory */
};

/* Each is [panels][words or blocks][PANEL_WIDTH]. With neither kind of zero point, it is the middle
 * code. */
typedef struct interleaved {
    const uint32_t *words;
    const float *scales;
    const uint8_t *zeros;
    const float *real_zeros;
} interleaved;

typedef struct block_product {
    const step *step;
    block_matmul_params sizes;
    int64_t panels, blocks, words;
    interleaved packed; /* no words if the weights are read as they are stored */
    dot_kind dot;
    /* Where in the scratch: each thread's panel, and the rows as bytes with their scales. */
    size_t panels_at, bytes_at, scales_at;
} block_product;

static inline interleaved panel_of(const block_product *m, int64_t panel) {
    const interleaved *all = &m->packed;
    int64_t first = panel * m->blocks * PANEL_WIDTH;
    return (interleaved){all->words + panel * m->words * PANEL_WIDTH, all->scales + first,
                         all->zeros ? all->zeros + first : NULL,
                         all->real_zeros ? all->real_zeros + first : NULL};
}

INLINE vfloat zeros_at(const interleaved *panel, int64_t offset, const int bits) {
    return panel->zeros        ? vto_float(load_bytes(panel->zeros + offset, LANES))
           : panel->real_zeros ? vload(panel->real_zeros + offset)
                               : vsplat((float)(1 << (bits - 1)));
}

/* The output of the rows from `first` on, for one panel. */
static inline product aim_at_panel(const block_product *m, int64_t first, int64_t panel) {
    product p = {.height = min_i64(MANY_ROWS, m->sizes.rows - first),
                 .width = min_i64(PANEL_WIDTH, m->sizes.columns - panel * PANEL_WIDTH),
                 .scale = 1,
                 .out_stride = m->sizes.columns};
    product_aim(&p, &m->step->call, first, panel * PANEL_WIDTH);
    return p;
}

static inline void store_totals(const product *p, const output_stage *stage, int64_t row,
                                const vfloat *totals) {
    store_row(stage, totals, p->residual ? p->residual + row * p->out_stride : NULL,
              p->out + row * p->out_stride, 0);
}

/* For an item, which is one panel of MANY_ROWS rows, of a thread's range. */
static inline void activate_if_last(const block_product *m, const product *p, int64_t item,
                                    int64_t begin, int64_t end) {
    if (item + 1 == end || (item + 1) % m->panels == 0)
        SIMD(product_activate)(p, min_i64(item % m->panels, item - begin) * PANEL_WIDTH);
}

/* Each completes a step whose state is its block_product: with A as it is, or rounded to bytes. */
TARN_MUST_USE tarn_status *SIMD(prepare_blocks_by_floats)(step *s);
TARN_MUST_USE tarn_status *SIMD(prepare_blocks_by_bytes)(step *s);

#endif
