/* Attention on float32. The matrix of scores is never stored, so memory is linear in the keys. */
#ifndef TARN_BACKENDS_CPU_SIMD_ATTENTION_ATTENTION_H
#define TARN_BACKENDS_CPU_SIMD_ATTENTION_ATTENTION_H

#include "backends/cpu/simd/product/tile.h"
#include "graph/ops/nn/attention.h"

enum {
    BLOCK_QUERIES = 64, /* share each block of keys while it is in cache */
    BLOCK_KEYS = 16 * TILE_ROWS,
    GROUP_HEADS = 4, /* that share their keys, and take a query each at once */
};

/* One problem's keys or values, copied side by side. Rows keep their numbers. */
typedef struct packed_rows {
    float *data;
    int64_t pitch;
    float largest; /* in magnitude; not finite if any is not */
} packed_rows;

/* A thread's view of one problem: one head of one sample. */
typedef struct attending {
    const call *call;
    int64_t problem;
    packed_rows keys, values; /* with no data if they are read where they lie */
    float *room;
} attending;

/* Tiles take 4 or 6 rows, and so cover this many. */
static inline int64_t tiled_length(int64_t rows) {
    return max_i64(round_up(rows, 2), 4);
}

/* ---- blocks.c ---- */

int64_t SIMD(attention_block_room)(const attention_params *p);

/* For up to BLOCK_QUERIES queries, on packed keys and values. False, with nothing written, unless
 * every score and value is sure to be finite. */
bool SIMD(attend_block)(const attending *a, int64_t first, int64_t count);

/* ---- rows.c ---- */

int64_t SIMD(attention_row_room)(const attention_params *p);

/* For one query in each of up to GROUP_HEADS problems of one sample, which share keys and values.
 * It reads only those that the query sees. */
void SIMD(attend_rows)(const attending *a, int64_t query, int64_t heads);

#endif
