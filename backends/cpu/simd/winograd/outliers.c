/* Winograd's method mixes all the inputs of a tile, and relies on their cancelling again. An
 * infinity or a NaN does not cancel, and a huge value leaves its rounding error in outputs that
 * never read it. So a tile whose inputs outweigh those of one of its windows is computed directly.
 */
#include "backends/cpu/simd/vector_math.h"
#include "backends/cpu/simd/winograd/winograd.h"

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

INLINE void measure_pixels(const winograd *w, const float *x, const int count, float *energies) {
    int64_t channels = w->channels;
    vfloat sums[4] = {0};
    FOR_VECTORS(channels, {
        vfloat scale = vload_lanes(w->scales + i, n);
        _Pragma("GCC unroll 4") for (int p = 0; p < count; p++) {
            vfloat scaled = vload_lanes(x + p * channels + i, n) * scale;
            sums[p] = vfma(scaled, scaled, sums[p]);
        }
    });
#pragma GCC unroll 4
    for (int p = 0; p < count; p++)
        energies[p] = vsum(sums[p]);
}

void SIMD(winograd_energies)(const winograd *w, const float *x, int64_t begin, int64_t end,
                             float *energies) {
    for (; begin + 4 <= end; begin += 4)
        measure_pixels(w, x + begin * w->channels, 4, energies + begin);
    for (; begin < end; begin++)
        measure_pixels(w, x + begin * w->channels, 1, energies + begin);
}

static bool is_outlier(const winograd *w, const float *energies, const int64_t *at) {
    winograd_reach rows = winograd_reach_of(w, &w->height, at[ROW]);
    winograd_reach columns = winograd_reach_of(w, &w->width, at[COLUMN]);
    float tile[MAX_SPAN][MAX_SPAN] = {0}, total = 0;
    for (int64_t tap = 0; tap < w->depth.kernel; tap++) {
        int64_t plane = winograd_plane(w, at, tap);
        for (int64_t i = rows.begin; plane >= 0 && i < rows.end; i++) {
            int64_t row = plane * w->height.in + rows.input + i * w->height.dilation;
            float sum = 0;
            for (int64_t j = columns.begin; j < columns.end; j++) {
                float energy = energies[row * w->width.in + columns.input + j * w->width.dilation];
                tile[i][j] += energy;
                sum += energy;
            }
            total += sum;
        }
    }
    float least = total * (1 / MOST_ENERGY_RATIO);
    bool outlier = !(total <= FLT_MAX);
    for (int64_t i = 0; i < rows.outputs; i++) {
        float three[MAX_SPAN];
#pragma GCC unroll 6
        for (int j = 0; j < MAX_SPAN; j++)
            three[j] = tile[i][j] + tile[i + 1][j] + tile[i + 2][j];
#pragma GCC unroll 4
        for (int j = 0; j < MAX_SIDE; j++)
            outlier |= (j < columns.outputs) & (three[j] + three[j + 1] + three[j + 2] < least);
    }
    return outlier;
}

static bool is_sequence_outlier(const winograd *w, const float *energies, const int64_t *at) {
    int64_t columns = winograd_reach_of(w, &w->width, at[COLUMN]).outputs;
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
    int64_t down = pixel / w->side + tap / 3 % 3, along = pixel % w->side + tap % 3;
    int64_t plane = winograd_plane(w, at, tap / 9);
    int64_t row = winograd_reach_of(w, &w->height, at[ROW]).input + down * w->height.dilation;
    int64_t column = winograd_reach_of(w, &w->width, at[COLUMN]).input + along * w->width.dilation;
    if (plane < 0 || row < 0 || row >= w->height.in || column < 0 || column >= w->width.in)
        return -1;
    return (plane * w->height.in + row) * w->width.in + column;
}

/* A row for each of the tile's pixels, in the order of the packed filters. */
static void gather_windows(const winograd *w, const float *x, const int64_t *at, float *rows) {
    int64_t taps = w->term_taps, channels = w->channels;
    memset(rows, 0, (size_t)winograd_direct_scratch(w) * sizeof(float));
    for (int64_t pixel = 0; pixel < w->pixels; pixel++, rows += w->terms * taps) {
        for (int64_t tap = 0; tap < w->taps; tap++) {
            int64_t source = tap_source(w, at, pixel, tap);
            float *to = rows + tap % taps * w->terms + tap / taps * round_up(channels, LANES);
            if (source >= 0)
                memcpy(to, x + source * channels, (size_t)channels * sizeof(float));
        }
    }
}

void SIMD(winograd_direct_tile)(const winograd *w, const call *c, int64_t tile, float *scratch) {
    enum { MOST_PIXELS = MAX_SIDE * MAX_SIDE };
    int64_t at[GRID_RANK], depth = w->terms * w->term_taps;
    unravel_index(tile, w->grid.dims, GRID_RANK, at);
    gather_windows(w, c->in[0].data, at, scratch);
    const float *rows[MOST_PIXELS], *bias = call_bias(c)->data;
    SIMD(list_matrix_rows)(scratch, w->pixels, depth, depth, 1, rows, NULL);
    for (int64_t panel = 0; panel < winograd_panels(w); panel++) {
        winograd_pixel result[MOST_PIXELS] = {0};
        SIMD(multiply_panel)
        (&(product){rows, w->pixels, .runs = 1, .run_length = depth,
                    .panel = w->weights + panel * winograd_panel_size(w),
                    .width = min_i64(PANEL_FILTERS, w->filters - panel * PANEL_FILTERS), .scale = 1,
                    .bias = bias ? bias + panel * PANEL_FILTERS : NULL,
                    .activation = &(unary){UNARY_None}, .out = (float *)result,
                    .out_stride = PANEL_FILTERS});
        SIMD(winograd_write_tile)(w, c, at, panel, result);
    }
}
