/* Winograd's method mixes all the inputs of a tile, and relies on their cancelling again. An
 * infinity or a NaN does not cancel, and a huge value leaves its rounding error in outputs that
 * never read it. So a tile whose inputs outweigh those of one of its windows is computed directly.
 */
#include "backends/cpu/simd/vector_math.h"
#include "backends/cpu/simd/winograd/winograd.h"
#include "base/parallel.h"

#include <float.h>

/* A tile's energy over its weakest window's. An even tile has 4, and rounding grows as the root. */
#define MOST_ENERGY_RATIO 256.0f

/* Keeps a channel that the filters all but ignore from hiding a value near float32's limit. */
#define LEAST_SCALE 0x1p-20f

void SIMD(winograd_channel_scales)(const winograd *w, const float *weights, float *scales) {
    int64_t size = winograd_filter_size(w), taps = w->taps;
    memset(scales, 0, (size_t)size * sizeof(float));
    for (int64_t filter = 0; filter < w->filters; filter++, weights += size) {
        FOR_VECTORS(size, {
            vfloat largest = vmax(vabs(vload_lanes(weights + i, n)), vload_lanes(scales + i, n));
            vstore_lanes(scales + i, largest, n);
        });
    }
    /* An infinite weight gives a scale of NaN, so that every tile is an outlier. */
    float largest = fmaxf((float)SIMD(fold_span)(FOLD_MAX, scales, size, 0), FLT_MIN);
    for (int64_t c = 0; c < w->channels; c++) {
        float scale = (float)SIMD(fold_span)(FOLD_MAX, scales + c * taps, taps, 0) / largest;
        scales[c] = scale < LEAST_SCALE ? LEAST_SCALE : scale;
    }
}

typedef struct energy_job {
    const float *x, *scales;
    int64_t channels;
    float *energies;
} energy_job;

INLINE void measure_pixels(const energy_job *job, int64_t first, const int count) {
    const float *x = job->x + first * job->channels;
    vfloat sums[4] = {0};
    FOR_VECTORS(job->channels, {
        vfloat scale = vload_lanes(job->scales + i, n);
        _Pragma("GCC unroll 4") for (int p = 0; p < count; p++) {
            vfloat scaled = vload_lanes(x + p * job->channels + i, n) * scale;
            sums[p] = vfma(scaled, scaled, sums[p]);
        }
    });
#pragma GCC unroll 4
    for (int p = 0; p < count; p++)
        job->energies[first + p] = vsum(sums[p]);
}

static void measure_range(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const energy_job job = *(const energy_job *)context;
    for (; begin + 4 <= end; begin += 4)
        measure_pixels(&job, begin, 4);
    for (; begin < end; begin++)
        measure_pixels(&job, begin, 1);
}

void SIMD(winograd_energies)(const winograd *w, const float *x, const float *scales,
                             float *energies) {
    parallel_for(w->grid.dims[BATCH] * w->depth.in * w->height.in * w->width.in, w->channels,
                 measure_range, &(energy_job){x, scales, w->channels, energies});
}

static bool is_outlier(const winograd *w, const float *energies, const int64_t *at) {
    int64_t side = w->side, top = at[ROW] * side, left = at[COLUMN] * side;
    int64_t rows = min_i64(side, w->height.out - top), columns = min_i64(side, w->width.out - left);
    top -= w->height.pad_begin;
    left -= w->width.pad_begin;
    int64_t rows_end = min_i64(side + 2, w->height.in - top);
    int64_t columns_end = min_i64(side + 2, w->width.in - left);
    float tile[MAX_SPAN][MAX_SPAN] = {0}, total = 0;
    for (int64_t tap = 0; tap < w->depth.kernel; tap++) {
        int64_t plane = winograd_plane(w, at, tap);
        for (int64_t i = max_i64(0, -top); plane >= 0 && i < rows_end; i++) {
            int64_t row = (plane * w->height.in + top + i) * w->width.in + left;
            float sum = 0;
            for (int64_t j = max_i64(0, -left); j < columns_end; j++) {
                tile[i][j] += energies[row + j];
                sum += energies[row + j];
            }
            total += sum;
        }
    }
    float least = total * (1 / MOST_ENERGY_RATIO);
    bool outlier = !(total <= FLT_MAX);
    for (int64_t i = 0; i < rows; i++) {
        float three[MAX_SPAN];
#pragma GCC unroll 6
        for (int j = 0; j < MAX_SPAN; j++)
            three[j] = tile[i][j] + tile[i + 1][j] + tile[i + 2][j];
#pragma GCC unroll 4
        for (int j = 0; j < MAX_SIDE; j++)
            outlier |= (j < columns) & (three[j] + three[j + 1] + three[j + 2] < least);
    }
    return outlier;
}

static bool is_sequence_outlier(const winograd *w, const float *energies, const int64_t *at) {
    int64_t columns = winograd_columns(w, winograd_left(w, at));
    float total = 0, windows[MAX_SIDE] = {0};
    for (int64_t step = 0; step < round_up(w->taps, 3) + MAX_SIDE - 1; step++) {
        int64_t position = winograd_position(w, at, step);
        float energy = position < 0 ? 0 : energies[position];
        total += energy;
        for (int64_t j = 0; j < MAX_SIDE; j++)
            windows[j] += step >= j && step < j + w->taps ? energy : 0;
    }
    bool outlier = !(total <= FLT_MAX);
    for (int64_t j = 0; j < columns; j++)
        outlier |= windows[j] < total * (1 / MOST_ENERGY_RATIO);
    return outlier;
}

uint64_t SIMD(winograd_find_outliers)(const winograd *w, const float *energies, int64_t first,
                                      int64_t count) {
    int64_t at[GRID_RANK];
    uint64_t outliers = 0;
    unravel_index(first, w->grid.dims, GRID_RANK, at);
    for (int64_t t = 0; t < count; t++, next_index(at, w->grid.dims, GRID_RANK))
        outliers |= (uint64_t)(w->is_sequence ? is_sequence_outlier : is_outlier)(w, energies, at)
                    << t;
    return outliers;
}

/* What a tap of one of the tile's pixels reads, as the number of a pixel; -1 for padding. */
static int64_t tap_source(const winograd *w, const int64_t *at, int64_t pixel, int64_t tap) {
    if (w->is_sequence)
        return winograd_position(w, at, pixel + tap);
    int64_t plane = winograd_plane(w, at, tap / 9);
    int64_t row = at[ROW] * w->side + pixel / w->side - w->height.pad_begin + tap / 3 % 3;
    int64_t column = at[COLUMN] * w->side + pixel % w->side - w->width.pad_begin + tap % 3;
    if (plane < 0 || row < 0 || row >= w->height.in || column < 0 || column >= w->width.in)
        return -1;
    return (plane * w->height.in + row) * w->width.in + column;
}

/* The filters, as they lie in Conv's input, are the rows of a product whose columns are the tile's
 * pixels. This packs those: [panel][channel][tap][PANEL_WIDTH]. */
static void gather_windows(const winograd *w, const float *x, const int64_t *at, float *panels) {
    int64_t size = winograd_filter_size(w), taps = w->taps;
    memset(panels, 0, (size_t)winograd_direct_scratch(w) * sizeof(float));
    for (int64_t pixel = 0; pixel < w->pixels; pixel++) {
        float *to = panels + pixel / PANEL_WIDTH * size * PANEL_WIDTH + pixel % PANEL_WIDTH;
        for (int64_t tap = 0; tap < taps; tap++) {
            int64_t source = tap_source(w, at, pixel, tap);
            for (int64_t c = 0; source >= 0 && c < w->channels; c++)
                to[(c * taps + tap) * PANEL_WIDTH] = x[source * w->channels + c];
        }
    }
}

void SIMD(winograd_direct_tile)(const winograd *w, const call *c, int64_t tile, float *scratch) {
    enum { MOST_PIXELS = MAX_SIDE * MAX_SIDE };
    int64_t at[GRID_RANK], size = winograd_filter_size(w), pixels = w->pixels;
    unravel_index(tile, w->grid.dims, GRID_RANK, at);
    gather_windows(w, c->in[0].data, at, scratch);
    const float *rows[PANEL_FILTERS], *bias = call_bias(c)->data;
    float sums[PANEL_FILTERS][MOST_PIXELS];
    product p = {rows,
                 .runs = 1,
                 .run_length = size,
                 .scale = 1,
                 .activation = &(unary){UNARY_None},
                 .out_stride = MOST_PIXELS};
    for (int64_t first = 0; first < w->filters; first += PANEL_FILTERS) {
        p.height = min_i64(PANEL_FILTERS, w->filters - first);
        for (int64_t f = 0; f < p.height; f++)
            rows[f] = (const float *)c->in[1].data + (first + f) * size;
        for (int64_t pixel = 0; pixel < pixels; pixel += PANEL_WIDTH) {
            p.panel = scratch + pixel * size;
            p.width = min_i64(PANEL_WIDTH, pixels - pixel);
            p.out = &sums[0][pixel];
            SIMD(multiply_panel)(&p);
        }
        winograd_pixel result[MOST_PIXELS] = {0};
        for (int64_t f = 0; f < p.height; f++) {
            for (int64_t pixel = 0; pixel < pixels; pixel++)
                result[pixel][f / LANES][f % LANES] = sums[f][pixel] + (bias ? bias[first + f] : 0);
        }
        SIMD(winograd_write_tile)(w, c, at, first / PANEL_FILTERS, result);
    }
}
