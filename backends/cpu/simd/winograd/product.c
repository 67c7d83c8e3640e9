/* The products of a block of tiles with a panel of filters. The first group of tiles transforms
 * each weight as it takes it, and leaves it for the others. */
#include "backends/cpu/simd/winograd/lines.h"
#include "backends/cpu/simd/winograd/winograd.h"

enum { LINE = MEMORY_ALIGNMENT / sizeof(float) };

/* Three lists of weights, as [term][filter], that lie `gap` floats apart. */
typedef struct triple {
    float *first;
    int64_t gap;
} triple;

/* Some terms of the product. */
typedef struct chunk {
    const winograd *w;
    int64_t terms, tiles;
    const float *input;
    float *products;
    bool narrow, is_first;
    /* The next chunk's filters come from far away. Each point fetches one part of one tap. */
    uintptr_t next_filters, part_bytes, pace;
    int parts;
} chunk;

/* If there is something to make them `from`, the weights are yet to be its values at `place`. */
typedef struct point {
    int line, index, next; /* in the line, as is the next to be taken */
    float *weights;
    triple from;
    float place;
} point;

/* One group of tiles at one point. */
typedef struct group {
    const float *input;
    float *products;
    float factor;
    /* What follows is out of the first-level cache, and too scattered for the hardware to foresee.
     */
    uintptr_t next_input, next_filters, pace;
} group;

INLINE vfloat evaluate(triple t, int64_t at, vfloat place) {
    vfloat high = vfma(vload(t.first + at + 2 * t.gap), place, vload(t.first + at + t.gap));
    return vfma(high, place, vload(t.first + at));
}

#define EACH_SUM                                                                                   \
    UNROLLED for (int t = 0; t < tiles; t++)                                                       \
        UNROLLED for (int v = 0, at = t * PANEL_FILTERS; v < vectors; v++, at += LANES)

INLINE void multiply_group(const int tiles, const int vectors, const bool makes, const chunk *c,
                           const point *p, group g) {
    float *weights = p->weights;
    triple from = p->from;
    vfloat place = vsplat(p->place);
    tile_sums sums = {0};
    UNROLLED for (int at = 0; at < tiles * PANEL_FILTERS; at += LINE)
        __builtin_prefetch(g.products + at, 1);
    int64_t left = c->terms;
    do {
        UNROLLED for (int at = 0; at < GROUP_TILES * LANES; at += LINE)
            __builtin_prefetch((const float *)g.next_input + at);
        _Pragma("GCC unroll 8") for (int lane = 0; lane < LANES; lane++) {
            const float *rows[GROUP_TILES];
            vfloat right[PANEL_VECTORS];
            UNROLLED for (int t = 0; t < tiles; t++) rows[t] = g.input + t * LANES;
            UNROLLED for (int v = 0, at = lane * PANEL_FILTERS; v < vectors; v++, at += LANES) {
                right[v] = makes ? evaluate(from, at, place) : vload(weights + at);
                if (makes)
                    vstore(weights + at, right[v]);
            }
            __builtin_prefetch((const void *)g.next_filters, 0, 2);
            g.next_filters += g.pace;
            tile_add(tiles, vectors, rows, lane, right, sums);
        }
        g.input += GROUP_TILES * LANES;
        g.next_input += GROUP_TILES * VECTOR_BYTES;
        weights += LANES * PANEL_FILTERS;
        if (makes)
            from.first += LANES * PANEL_FILTERS;
    } while (left -= LANES);
    if (c->is_first) {
        EACH_SUM vstore(g.products + at, sums[t][v] * g.factor);
    } else {
        EACH_SUM vstore(g.products + at,
                        vfma(sums[t][v], vsplat(g.factor), vload(g.products + at)));
    }
}

INLINE void multiply_tiles(int64_t tiles, const bool makes, const chunk *c, const point *p,
                           group g) {
    /* Fewer sums than these cannot hide the latency of a multiply-add. */
    enum { SHORT_GROUP = 4 };
    if (NARROW_VECTORS < (int)PANEL_VECTORS && c->narrow)
        multiply_group(GROUP_TILES, NARROW_VECTORS, makes, c, p, g);
    else if (tiles > SHORT_GROUP)
        multiply_group(GROUP_TILES, PANEL_VECTORS, makes, c, p, g);
    else
        multiply_group(SHORT_GROUP, PANEL_VECTORS, makes, c, p, g);
}

static void multiply_point(const chunk *c, const point *p) {
    const winograd *w = c->w;
    int span = w->side + 2, number = p->line * span + p->index;
    int64_t tap = min_i64(number / c->parts, w->term_taps - 1), step = GROUP_TILES * w->terms;
    const float *next_point = p->line * span + p->next < w->points
                                  ? c->input + (p->line * span + p->next) * w->input_pitch
                                  : c->input + c->terms * GROUP_TILES;
    group g = {c->input + number * w->input_pitch, c->products + number * w->product_pitch,
               (float)((w->is_sequence ? 1 : weight_factor(w->side, p->line)) *
                       weight_factor(w->side, p->index)),
               .next_filters = c->next_filters +
                               (uintptr_t)(tap * winograd_tap_size(w)) * sizeof(float) +
                               (uintptr_t)(number % c->parts) * c->part_bytes,
               .pace = c->pace};
    for (int64_t left = c->tiles; left > 0; left -= GROUP_TILES) {
        g.next_input = (uintptr_t)(left > GROUP_TILES ? g.input + step : next_point);
        if (p->from.first && left == c->tiles)
            multiply_tiles(left, true, c, p, g);
        else
            multiply_tiles(left, false, c, p, g);
        g.input = (const float *)g.next_input;
        g.products += GROUP_TILES * PANEL_FILTERS;
        g.next_filters += g.pace * (uintptr_t)c->terms;
    }
}

/* A line's points come from a row of three weights: the filter's own first or last, or else values
 * of its columns. The row's ends are points themselves. A sequence's only line is like line 0. */
static void multiply_line(const chunk *c, float *filters, int line, float *room) {
    const winograd *w = c->w;
    int last = w->side + 1;
    int64_t tap = winograd_tap_size(w), list = w->chunk * PANEL_FILTERS;
    bool made = line && line < last;
    triple row = made ? (triple){room + list, list} : (triple){filters + (line ? 6 * tap : 0), tap};
    float place = weight_place(w->side, line);
    multiply_point(c, &(point){line, 0, last, row.first, {made ? filters : NULL, 3 * tap}, place});
    multiply_point(c, &(point){line,
                               last,
                               1,
                               row.first + 2 * row.gap,
                               {made ? filters + 2 * tap : NULL, 3 * tap},
                               place});
    for (int64_t at = 0; made && at < c->terms * PANEL_FILTERS; at += LANES)
        vstore(row.first + row.gap + at,
               evaluate((triple){filters + tap, 3 * tap}, at, vsplat(place)));
    for (int j = 1; j < last; j++)
        multiply_point(c, &(point){line, j, j + 1 < last ? j + 1 : last + 1, room, row,
                                   weight_place(w->side, j)});
}

void SIMD(winograd_multiply)(const winograd *w, const float *input, int64_t tiles, int64_t panel,
                             float *products, float *room) {
    float *filters = (float *)w->weights + panel * winograd_panel_size(w);
    chunk c = {w, .tiles = tiles, .products = products,
               .narrow = winograd_vectors(w, panel) < PANEL_VECTORS,
               .parts = (int)(w->points / w->term_taps)};
    c.part_bytes = (uintptr_t)(w->chunk * PANEL_FILTERS / c.parts) * sizeof(float);
    c.pace = (uintptr_t)ceil_div((int64_t)c.part_bytes, w->chunk * ceil_div(tiles, GROUP_TILES));
    /* After the last chunk of all comes the first, for the next block of tiles. */
    const float *next_panel =
        panel + 1 < winograd_panels(w) ? filters + winograd_panel_size(w) : w->weights;
    for (int64_t first = 0; first < w->terms; first += c.terms) {
        c.terms = min_i64(w->chunk, w->terms - first);
        c.input = input + first * GROUP_TILES;
        c.is_first = !first;
        c.next_filters =
            (uintptr_t)(first + c.terms < w->terms ? filters + (first + c.terms) * PANEL_FILTERS
                                                   : next_panel);
        for (int line = 0; line < (w->is_sequence ? 1 : w->side + 2); line++)
            multiply_line(&c, filters + first * PANEL_FILTERS, line, room);
    }
}
