#include "backends/cpu/simd/quant/sums.h"
#include "base/memory.h"

#define EACH_ROW UNROLLED for (int r = 0; r < height; r++)
#define EACH_VECTOR UNROLLED for (int v = 0; v < vectors; v++)

/* Where a tile starts. */
typedef struct corner {
    int64_t row;
    int vector;
} corner;

INLINE const panel_row *start_of(const panel_product *p) {
    static const panel_row zeros;
    return p->start ? p->start : &zeros;
}

INLINE void sum_tile(panel_product *p, corner at, const dot_kind kind, const int height,
                     const int vectors) {
    const char *rows[TILE_ROWS];
    vint sums[TILE_ROWS][PANEL_VECTORS];
    panel_row *out = p->sums + at.row;
    const panel_row *start = start_of(p);
    EACH_ROW {
        rows[r] = p->rows + (at.row + r) * p->pitch;
        EACH_VECTOR sums[r][v] = p->accumulates ? out[r].v[at.vector + v] : start->v[at.vector + v];
    }
    const vint *weights = p->panel->v + at.vector;
    uintptr_t ahead = p->ahead, pace = p->pace;
    for (int64_t k = 0, end = 4 * p->steps; k < end; k += 4, weights += PANEL_VECTORS) {
        vint w[PANEL_VECTORS];
        EACH_VECTOR {
            w[v] = weights[v];
            if (v * VECTOR_BYTES % MEMORY_ALIGNMENT == 0) {
                __builtin_prefetch((const void *)ahead, 0, 2);
                ahead += pace;
            }
        }
        EACH_ROW {
            vint a = vspread(rows[r] + k);
            EACH_VECTOR sums[r][v] = add_dot(kind, sums[r][v], a, w[v]);
        }
    }
    p->ahead = ahead;
    EACH_ROW EACH_VECTOR out[r].v[at.vector + v] = sums[r][v];
}

/* Two steps, from byte `k` of the rows. */
INLINE void add_in_words(const char *const *rows, int64_t k, const vint *weights, const bool starts,
                         const int height, const int vectors, vushort sums[][PANEL_VECTORS]) {
    UNROLLED for (int step = 0; step < 2; step++) {
        vint w[PANEL_VECTORS];
        EACH_VECTOR {
            w[v] = weights[step * PANEL_VECTORS + v];
            KEEP_IN_REGISTER(w[v]);
        }
        EACH_ROW {
            vint a = vspread(rows[r] + k + 4 * step);
            EACH_VECTOR {
                vushort products = multiply_pairs(a, w[v]);
                sums[r][v] = starts && !step ? products : sums[r][v] + products;
                KEEP_IN_REGISTER(sums[r][v]);
            }
        }
    }
}

/* The 16-bit sums take all the registers, so the 32-bit ones stay in memory. */
INLINE void sum_tile_in_groups(panel_product *p, corner at, const int height, const int vectors) {
    const char *rows[TILE_ROWS];
    vint *out = p->sums[at.row].v + at.vector;
    const vint *weights = p->panel->v + at.vector, *start = start_of(p)->v + at.vector;
    EACH_ROW {
        rows[r] = p->rows + (at.row + r) * p->pitch;
        EACH_VECTOR out[r * PANEL_VECTORS + v] = start[v];
    }
    uintptr_t ahead = p->ahead;
    for (int64_t k = 0, last = 4 * p->steps; k < last;) {
        int64_t end = min_i64(k + 4 * p->group, last);
        vushort sums[TILE_ROWS][PANEL_VECTORS];
        add_in_words(rows, k, weights, true, height, vectors, sums);
        for (;;) {
            EACH_VECTOR if (v * VECTOR_BYTES % MEMORY_ALIGNMENT == 0) {
                __builtin_prefetch((const void *)ahead, 0, 2);
                ahead += 2 * p->pace;
            }
            k += 8;
            weights += 2 * PANEL_VECTORS;
            if (k >= end)
                break;
            add_in_words(rows, k, weights, false, height, vectors, sums);
        }
        EACH_ROW EACH_VECTOR out[r * PANEL_VECTORS + v] =
            vadd_wrapping(out[r * PANEL_VECTORS + v], add_words(sums[r][v]));
    }
    p->ahead = ahead;
}

void SIMD(sum_listed_steps)(const panel_product *p, const panel_row *panel, const int32_t *steps,
                            int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        vint even[PANEL_VECTORS], odd[PANEL_VECTORS];
        UNROLLED for (int v = 0; v < PANEL_VECTORS; v++) {
            even[v] = (vint)even_signed(panel[steps[i]].v[v]);
            odd[v] = (vint)odd_signed(panel[steps[i]].v[v]);
        }
        const char *row = p->rows + 4 * (int64_t)steps[i];
        for (panel_row *out = p->sums, *end = out + p->height; out < end; out++) {
            vint a = vspread(row + (out - p->sums) * p->pitch);
            UNROLLED for (int v = 0; v < PANEL_VECTORS; v++) out->v[v] =
                add_dot(DOT_WORDS, add_dot(DOT_WORDS, out->v[v], (vint)even_unsigned(a), even[v]),
                        (vint)odd_unsigned(a), odd[v]);
        }
    }
}

#if defined(__aarch64__)
/* A whole tile, two steps at a time. Each instruction gives two rows of two columns. */
static void sum_octets(panel_product *p, int64_t first) {
    enum { ROW_PAIRS = TILE_ROWS / 2 };
    vint sums[ROW_PAIRS][PANEL_VECTORS][2] = {0};
    const char *rows = p->rows + first * p->pitch;
    for (int64_t k = 0; k < p->steps; k += 2, rows += 8) {
        int8x16_t a[ROW_PAIRS];
        UNROLLED for (int r = 0; r < ROW_PAIRS; r++) a[r] =
            vcombine_s8(vld1_s8((const int8_t *)rows + 2 * r * p->pitch),
                        vld1_s8((const int8_t *)rows + (2 * r + 1) * p->pitch));
        UNROLLED for (int v = 0; v < PANEL_VECTORS; v++) {
            vint now = p->panel[k].v[v], next = p->panel[k + 1].v[v];
            vint w[] = {vzip1q_s32(now, next), vzip2q_s32(now, next)};
            UNROLLED for (int i = 0; i < 2 * ROW_PAIRS;
                          i++) __asm__(ALLOW_NEWER_NEON "smmla %0.4s, %1.16b, %2.16b" :
                                       "+w"(sums[i / 2][v][i % 2]) : "w"(a[i / 2]), "w"(w[i % 2]));
        }
    }
    UNROLLED for (int r = 0; r < ROW_PAIRS; r++) UNROLLED for (int v = 0; v < PANEL_VECTORS; v++) {
        int64x2_t left = (int64x2_t)sums[r][v][0], right = (int64x2_t)sums[r][v][1];
        vint start = start_of(p)->v[v];
        p->sums[first + 2 * r].v[v] = vadd_wrapping(start, (vint)vzip1q_s64(left, right));
        p->sums[first + 2 * r + 1].v[v] = vadd_wrapping(start, (vint)vzip2q_s64(left, right));
    }
}
#endif

INLINE void sum_any_tile(panel_product *p, corner at, const dot_kind kind, const bool grouped,
                         const int height, const int vectors) {
    if (grouped)
        sum_tile_in_groups(p, at, height, vectors);
    else
        sum_tile(p, at, kind, height, vectors);
}

INLINE void sum_columns(panel_product *p, corner at, const dot_kind kind, const bool grouped,
                        const int vectors) {
    for (; kind != DOT_SPLIT && at.row + TILE_ROWS <= p->height; at.row += TILE_ROWS)
        sum_any_tile(p, at, kind, grouped, TILE_ROWS, vectors);
    for (; kind != DOT_SPLIT && vectors == PANEL_VECTORS && at.row + 4 <= p->height; at.row += 4)
        sum_any_tile(p, at, kind, grouped, 4, vectors);
    for (; kind != DOT_SPLIT && vectors == PANEL_VECTORS && at.row + 2 <= p->height; at.row += 2)
        sum_any_tile(p, at, kind, grouped, 2, vectors);
    for (; at.row < p->height; at.row++)
        sum_any_tile(p, at, kind, grouped, 1, vectors);
}

INLINE void sum_rows(panel_product *p, int64_t first, const dot_kind kind, const bool grouped) {
    corner at = {first, 0};
    if (p->vectors == PANEL_VECTORS) {
        sum_columns(p, at, kind, grouped, PANEL_VECTORS);
        return;
    }
    for (; PANEL_VECTORS > 2 && at.vector + 2 <= p->vectors; at.vector += 2)
        sum_columns(p, at, kind, grouped, 2);
    for (; at.vector < p->vectors; at.vector++)
        sum_columns(p, at, kind, grouped, 1);
}

#define DEFINE(name, kind, grouped)                                                                \
    __attribute__((noinline)) static void name(panel_product *p, int64_t first) {                  \
        sum_rows(p, first, kind, grouped);                                                         \
    }
DEFINE(sum_words, DOT_WORDS, false)
DEFINE(sum_split, DOT_SPLIT, false)
DEFINE(sum_pairs, DOT_PAIRS, false)
DEFINE(sum_groups, DOT_PAIRS, true)
DEFINE(sum_quads, DOT_QUADS, false)

void SIMD(sum_panel)(panel_product *p) {
    int64_t first = 0;
#if defined(__aarch64__)
    if (p->has_octets && p->vectors == PANEL_VECTORS && p->steps % 2 == 0) {
        for (; first + TILE_ROWS <= p->height; first += TILE_ROWS)
            sum_octets(p, first);
    }
#endif
    if (QUADS_FEATURE != 0 && p->kind == DOT_QUADS)
        sum_quads(p, first);
    else if (HAS_PAIRS && p->kind == DOT_PAIRS)
        (p->group ? sum_groups : sum_pairs)(p, first);
    else
        (p->kind == DOT_WORDS ? sum_words : sum_split)(p, first);
}
