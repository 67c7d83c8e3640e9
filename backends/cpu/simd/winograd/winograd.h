/* Winograd's F(2x2, 3x3) and F(4x4, 3x3) on channels-last float32, and F(4, 3) for sequences.
 *
 * Each tile of the input and each filter is transformed into `points` numbers. At each point, the
 * convolution is then a matrix product of tiles by filters, summed over "terms": the channels of
 * every tap along the depth. A last transform turns the points into a tile of the output.
 *
 * Transformed filters are up to four times as large. To spare that memory they are made during the
 * product, a few terms at a time. */
#ifndef TARN_BACKENDS_CPU_SIMD_WINOGRAD_WINOGRAD_H
#define TARN_BACKENDS_CPU_SIMD_WINOGRAD_WINOGRAD_H

#include "backends/cpu/simd/product/panel.h"
#include "backends/cpu/simd/spans.h"
#include "backends/cpu/support/cpu.h"
#include "graph/window.h"

enum { MAX_SIDE = 4, MAX_SPAN = MAX_SIDE + 2 };

/* The axes of the grid of tiles. */
enum { BATCH, DEPTH, ROW, COLUMN, GRID_RANK };

/* The product keeps a group of tiles by a panel of filters in registers. */
enum { GROUP_TILES = TILE_ROWS, PANEL_FILTERS = PANEL_WIDTH };

/* A last panel may use only this many of its vectors. With fewer, multiply-adds would wait. */
enum { NARROW_VECTORS = 2 };

typedef struct winograd {
    window_axis depth, height, width; /* a 2-D image has depth 1 */
    bool is_sequence;                 /* only a width, with any kernel and dilation */
    int64_t channels, filters;
    int side;          /* of an output tile */
    int64_t pixels;    /* in it */
    int64_t points;    /* side + 2, for each of its axes */
    int64_t taps;      /* of a filter, for each channel */
    int64_t terms;     /* with each tap's channels padded to whole vectors */
    int64_t term_taps; /* 9, or 3 in a sequence */
    int64_t chunk;     /* terms whose weights are transformed at a time */
    shape grid;        /* of tiles */

    /* A block of tiles is transformed once, and stays in cache while the panels pass. */
    int64_t block_tiles;
    /* Floats from one point to the next in the transformed input, [point][group][vector of terms]
     * [tile][lane], and in the products of one panel, [point][tile][filter]. */
    int64_t input_pitch, product_pitch;

    const float *weights; /* [panel][term's tap][term][filter] */
    const float *scales;  /* see winograd_channel_scales */
    banding bands;
} winograd;

static inline int64_t winograd_panels(const winograd *w) {
    return ceil_div(w->filters, PANEL_FILTERS);
}

static inline int winograd_vectors(const winograd *w, int64_t panel) {
    bool narrow = w->filters - panel * PANEL_FILTERS <= NARROW_VECTORS * LANES;
    return narrow ? NARROW_VECTORS : PANEL_VECTORS;
}

static inline int64_t winograd_tap_size(const winograd *w) {
    return w->terms * PANEL_FILTERS;
}

static inline int64_t winograd_panel_size(const winograd *w) {
    return w->term_taps * winograd_tap_size(w);
}

/* ---- costs.c ---- */

/* The tiling that costs least. False if the method does not apply. */
bool SIMD(winograd_choose)(const prepare_context *context, const call *c, winograd *w);

double SIMD(winograd_cost)(const prepare_context *context, const call *c);

/* ---- run.c ---- */

size_t SIMD(winograd_scratch_bytes)(const winograd *w, int threads);
tarn_status *SIMD(run_winograd)(step *s);
void SIMD(winograd_band)(const void *state, const band *b);

/* ---- transforms.c, sequences.c and product.c ---- */

/* One plane of the input for the tiles at `at`, as the number of an image; -1 if it is padding. */
static inline int64_t winograd_plane(const winograd *w, const int64_t *at, int64_t tap) {
    const window_axis *depth = &w->depth;
    int64_t z = at[DEPTH] * depth->stride - depth->pad_begin + tap * depth->dilation;
    return z >= 0 && z < depth->in ? at[BATCH] * depth->in + z : -1;
}

/* The first output of tile `index` along an axis. Its others follow a dilation apart, so each of
 * the dilation's phases has tiles of its own. */
static inline int64_t winograd_first(const winograd *w, const window_axis *a, int64_t index) {
    int64_t phase = a->dilation > 1 ? index % a->dilation : 0;
    return (index - phase) * w->side + phase;
}

/* How many positions from `first` on, a dilation apart, lie below `end`; at most `most`. */
static inline int64_t winograd_count(const window_axis *a, int64_t first, int64_t end,
                                     int64_t most) {
    return clamp_i64(a->dilation > 1 ? ceil_div(end - first, a->dilation) : end - first, 0, most);
}

/* Where a tile lies along an axis. Its inputs in [begin, end) are not padding. */
typedef struct winograd_reach {
    int64_t output, outputs;
    int64_t input, begin, end;
} winograd_reach;

static inline winograd_reach winograd_reach_of(const winograd *w, const window_axis *a,
                                               int64_t index) {
    int64_t output = winograd_first(w, a, index), input = output - a->pad_begin;
    return (winograd_reach){output, winograd_count(a, output, a->out, w->side), input,
                            winograd_count(a, input, 0, w->side + 2),
                            winograd_count(a, input, a->in, w->side + 2)};
}

/* For a sequence: a tile's input `step` dilations from its first, counted over the batch; -1 if it
 * is padding. */
static inline int64_t winograd_position(const winograd *w, const int64_t *at, int64_t step) {
    int64_t x =
        winograd_first(w, &w->width, at[COLUMN]) + step * w->width.dilation - w->width.pad_begin;
    return x >= 0 && x < w->width.in ? at[BATCH] * w->width.in + x : -1;
}

/* Tiles [first, first + count) of the grid. The rest of the last group becomes zeros. */
void SIMD(winograd_input)(const winograd *w, const float *x, int64_t first, int64_t count,
                          float *to);

void SIMD(winograd_sequence_input)(const winograd *w, const float *x, int64_t first, int64_t count,
                                   float *to);

/* `room` is for a chunk's transformed weights: a point, and a row of three. */
void SIMD(winograd_multiply)(const winograd *w, const float *input, int64_t tiles, int64_t panel,
                             float *products, float *room);

static inline int64_t winograd_chunk_size(const winograd *w) {
    return (1 + 3) * w->chunk * PANEL_FILTERS;
}

/* Writes those tiles of the call's output for one panel, with bias, residual and activation, but
 * not those whose bit is set in `skipped`. */
void SIMD(winograd_output)(const winograd *w, const call *c, const float *products, int64_t first,
                           int64_t count, uint64_t skipped, int64_t panel);

/* The sums of one pixel for one panel. */
typedef vfloat winograd_pixel[PANEL_VECTORS];

/* The same for the tile at `at`, given its sums with their bias, row by row. It overwrites them. */
void SIMD(winograd_write_tile)(const winograd *w, const call *c, const int64_t *at, int64_t panel,
                               winograd_pixel *tile);

/* ---- outliers.c ---- */

/* How much each channel can add to an output, from 0 to 1. `scales` has room for a whole filter. */
void SIMD(winograd_channel_scales)(const winograd *w, const float *weights, float *scales);

/* For pixels [begin, end) of the input, the sum of their scaled channels' squares. */
void SIMD(winograd_energies)(const winograd *w, const float *x, int64_t begin, int64_t end,
                             float *energies);

/* A bit for each of those tiles, at most 64, that Winograd's method would spoil. */
uint64_t SIMD(winograd_find_outliers)(const winograd *w, const float *energies, int64_t first,
                                      int64_t count);

/* Writes one tile of the output for all filters, by plain sums of products. */
void SIMD(winograd_direct_tile)(const winograd *w, const call *c, int64_t tile, float *scratch);

static inline int64_t winograd_filter_size(const winograd *w) {
    return w->channels * w->taps;
}

static inline int64_t winograd_direct_scratch(const winograd *w) {
    return w->pixels * w->terms * w->term_taps;
}

#endif
