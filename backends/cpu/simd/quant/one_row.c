#include "backends/cpu/simd/quant/one_row.h"

#define EACH_VECTOR UNROLLED for (int v = 0; v < PANEL_VECTORS; v++)

enum { READ_AHEAD = 2048 };

void SIMD(prepare_one_row)(const one_row *row) {
    uint32_t *low = row->nibbles, *high = low + row->steps;
    int64_t steps = row->dot == DOT_PAIRS ? row->steps : 0;
#pragma omp simd
    for (int64_t k = 0; k < steps; k++) {
        uint32_t bytes;
        memcpy(&bytes, row->bytes + 4 * k, sizeof bytes);
        low[k] = bytes & 0x0F0F0F0F;
        high[k] = bytes >> 4 & 0x0F0F0F0F;
    }
}

INLINE void read_ahead(const panel_row *weights) {
    UNROLLED for (size_t line = 0; line < sizeof *weights; line += MEMORY_ALIGNMENT)
        __builtin_prefetch((const void *)((uintptr_t)weights + READ_AHEAD + line));
}

INLINE void sum_whole(const one_row *row, const panel_row *panel, const dot_kind kind,
                      panel_row *out) {
    /* Two sums for each vector hide the latency of the dot product. */
    vint sums[2][PANEL_VECTORS] = {0};
    int64_t k = row->steps % 2;
    EACH_VECTOR sums[0][v] =
        k ? add_dot(kind, (vint){0}, vspread(row->bytes), panel->v[v]) : (vint){0};
    for (; k < row->steps; k += 2) {
        UNROLLED for (int i = 0; i < 2; i++) {
            vint a = vspread(row->bytes + 4 * (k + i));
            read_ahead(panel + k + i);
            EACH_VECTOR sums[i][v] = add_dot(kind, sums[i][v], a, panel[k + i].v[v]);
        }
    }
    EACH_VECTOR out->v[v] = vadd_wrapping(sums[0][v], sums[1][v]);
}

/* Products of four bits can be summed in 16 for several steps, whatever the weights. */
INLINE void sum_nibbles(const one_row *row, const panel_row *panel, panel_row *out) {
    enum { GROUP = INT16_MAX / (2 * 15 * 128) };
    const uint32_t *low = row->nibbles, *high = low + row->steps;
    vint totals[PANEL_VECTORS] = {0};
    for (int64_t k = 0; k < row->steps;) {
        vushort lows[PANEL_VECTORS] = {0}, highs[PANEL_VECTORS] = {0};
        _Pragma("GCC unroll 2") for (int64_t end = min_i64(k + GROUP, row->steps); k < end; k++) {
            vint a_low = vspread(low + k), a_high = vspread(high + k);
            read_ahead(panel + k);
            EACH_VECTOR {
                lows[v] += multiply_pairs(a_low, panel[k].v[v]);
                highs[v] += multiply_pairs(a_high, panel[k].v[v]);
            }
        }
        EACH_VECTOR totals[v] = vadd_wrapping(
            totals[v], add_words(lows[v]) + multiply_words((vshort)highs[v], (vshort){0} + 16));
    }
    EACH_VECTOR out->v[v] = totals[v];
}

void SIMD(sum_one_row)(const one_row *row, const byte_matrix *m, int64_t first, int64_t count,
                       panel_row *sums) {
    for (int64_t i = first; i < first + count; i++, sums++) {
        const panel_row *panel = m->panels + i * row->steps;
        if (QUADS_FEATURE != 0 && row->dot == DOT_QUADS)
            sum_whole(row, panel, DOT_QUADS, sums);
        else if (!HAS_PAIRS)
            sum_whole(row, panel, DOT_SPLIT, sums);
        else if (m->facts->panels[i].pairs_fit)
            sum_whole(row, panel, DOT_PAIRS, sums);
        else
            sum_nibbles(row, panel, sums);
    }
}
