/* Each transform is one of a line, applied to a tile's columns and then to its rows. */
#include "backends/cpu/simd/winograd/winograd.h"

#include "backends/cpu/simd/winograd/lines.h"
#include "base/shape.h"

/* ---- Weights ---- */

INLINE void weight_tile(int side, float g[9][LANES], float *to, int64_t pitch) {
    vfloat columns[3][MAX_SPAN], u[MAX_SPAN];
    UNROLLED for (int j = 0; j < 3; j++)
        weight_line(side, (vfloat[]){vload(g[j]), vload(g[3 + j]), vload(g[6 + j])}, columns[j]);
    for (int i = 0; i < side + 2; i++) {
        weight_line(side, (vfloat[]){columns[0][i], columns[1][i], columns[2][i]}, u);
        UNROLLED for (int j = 0; j < side + 2; j++, to += pitch) vstore(to, u[j]);
    }
}

void SIMD(winograd_weights)(const winograd *w, const float *weights, int64_t panel, float *to) {
    int64_t taps = w->depth.kernel, padded_channels = w->terms / taps;
    for (int64_t term = 0; term < w->terms; term++) {
        int64_t tap = term / padded_channels, channel = term % padded_channels;
        for (int v = 0; v < PANEL_VECTORS; v++, to += LANES) {
            int64_t filter = panel * PANEL_FILTERS + v * LANES;
            int64_t lanes = channel < w->channels ? min_i64(LANES, w->filters - filter) : 0;
            float g[9][LANES] = {0};
            for (int64_t lane = 0; lane < lanes; lane++) {
                const float *from =
                    weights + (((filter + lane) * w->channels + channel) * taps + tap) * 9;
                _Pragma("GCC unroll 9") for (int i = 0; i < 9; i++) g[i][lane] = from[i];
            }
            if (w->side == 2)
                weight_tile(2, g, to, w->terms * PANEL_FILTERS);
            else
                weight_tile(4, g, to, w->terms * PANEL_FILTERS);
        }
    }
}

/* ---- Input ---- */

INLINE void input_tile(int side, const float *x, int64_t row_pitch, int64_t column_pitch, float *to,
                       int64_t pitch) {
    vfloat columns[MAX_SPAN][MAX_SPAN], d[MAX_SPAN], v[MAX_SPAN];
    for (int j = 0; j < side + 2; j++) {
        UNROLLED for (int i = 0; i < side + 2; i++) d[i] =
            vload(x + i * row_pitch + j * column_pitch);
        input_line(side, d, columns[j]);
    }
    for (int i = 0; i < side + 2; i++) {
        UNROLLED for (int j = 0; j < side + 2; j++) d[j] = columns[j][i];
        input_line(side, d, v);
        UNROLLED for (int j = 0; j < side + 2; j++, to += pitch) vstore(to, v[j]);
    }
}

/* Transforms all channels of the tile at (top, left) of `image`, which is NULL for padding. */
INLINE void input_channels(int side, const winograd *w, const float *image, int64_t top,
                           int64_t left, float *to) {
    int span = side + 2;
    int64_t channels = w->channels, row_pitch = w->width.in * channels, pitch = w->input_pitch;
    int64_t first_row = max_i64(0, -top), rows_end = image ? min_i64(span, w->height.in - top) : 0;
    int64_t first_column = max_i64(0, -left), columns_end = min_i64(span, w->width.in - left);
    int64_t c = 0;
    if (!first_row && !first_column && rows_end == span && columns_end == span) {
        for (; c + LANES <= channels; c += LANES, to += GROUP_TILES * LANES)
            input_tile(side, image + top * row_pitch + left * channels + c, row_pitch, channels, to,
                       pitch);
    }
    if (c == channels)
        return;
    vfloat padded[MAX_SPAN * MAX_SPAN];
    for (int i = 0; i < span * span; i++)
        padded[i] = vsplat(0);
    for (; c < channels; c += LANES, to += GROUP_TILES * LANES) {
        for (int64_t i = first_row; i < rows_end; i++) {
            for (int64_t j = first_column; j < columns_end; j++)
                padded[i * span + j] =
                    vload_lanes(image + (top + i) * row_pitch + (left + j) * channels + c,
                                min_i64(LANES, channels - c));
        }
        input_tile(side, (const float *)padded, span * LANES, LANES, to, pitch);
    }
}

void SIMD(winograd_input)(const winograd *w, const float *x, int64_t first, int64_t count,
                          float *to) {
    int64_t at[GRID_RANK], image_size = w->height.in * w->width.in * w->channels;
    int64_t tap_size = round_up(w->channels, LANES) * GROUP_TILES;
    unravel_index(first, w->grid.dims, GRID_RANK, at);
    for (int64_t t = 0; t < round_up(count, GROUP_TILES); t++) {
        int64_t top = at[ROW] * w->side - w->height.pad_begin, member = t % GROUP_TILES;
        int64_t left = at[COLUMN] * w->side - w->width.pad_begin;
        float *slot = to + (t - member) * w->terms + member * LANES;
        for (int64_t tap = 0; tap < w->depth.kernel; tap++, slot += tap_size) {
            int64_t plane = t < count ? winograd_plane(w, at, tap) : -1;
            const float *image = plane < 0 ? NULL : x + plane * image_size;
            if (w->side == 2)
                input_channels(2, w, image, top, left, slot);
            else
                input_channels(4, w, image, top, left, slot);
        }
        next_index(at, w->grid.dims, GRID_RANK);
    }
}

/* ---- Output ---- */

INLINE void output_tile(int side, int vectors, const float *products, int64_t pitch,
                        const winograd_pixel bias, winograd_pixel *tile) {
    for (int v = 0; v < vectors; v++) {
        vfloat columns[MAX_SPAN][MAX_SIDE], m[MAX_SPAN], y[MAX_SIDE];
        for (int j = 0; j < side + 2; j++) {
            UNROLLED for (int i = 0; i < side + 2; i++) m[i] =
                vload(products + (i * (side + 2) + j) * pitch + v * LANES);
            output_line(side, m, columns[j]);
        }
        for (int i = 0; i < side; i++) {
            UNROLLED for (int j = 0; j < side + 2; j++) m[j] = columns[j][i];
            output_line(side, m, y);
            UNROLLED for (int j = 0; j < side; j++) tile[i * side + j][v] = y[j] + bias[v];
        }
    }
}

INLINE void output_sequence_tile(int vectors, const float *products, int64_t pitch,
                                 const winograd_pixel bias, winograd_pixel *tile) {
    for (int v = 0; v < vectors; v++) {
        vfloat m[MAX_SPAN], y[MAX_SIDE];
        UNROLLED for (int i = 0; i < MAX_SPAN; i++) m[i] = vload(products + i * pitch + v * LANES);
        output_line(MAX_SIDE, m, y);
        UNROLLED for (int i = 0; i < MAX_SIDE; i++) tile[i][v] = y[i] + bias[v];
    }
}

/* Where a tile lies in the output, for one panel. */
typedef struct patch {
    int64_t offset, rows, columns, filters;
} patch;

INLINE void copy_filters(void *to, const void *from, int64_t filters) {
    if (filters < PANEL_FILTERS) {
        FOR_VECTORS(filters,
                    vstore_lanes((float *)to + i, vload_lanes((const float *)from + i, n), n));
        return;
    }
    UNROLLED for (int v = 0; v < PANEL_VECTORS; v++)
        vstore((float *)to + v * LANES, vload((const float *)from + v * LANES));
}

static patch patch_at(const winograd *w, const int64_t *at, int64_t panel) {
    int64_t image = at[BATCH] * w->depth.out + at[DEPTH], filter = panel * PANEL_FILTERS;
    int64_t top = at[ROW] * w->side, left = winograd_left(w, at);
    return (patch){((image * w->height.out + top) * w->width.out + left) * w->filters + filter,
                   min_i64(w->side, w->height.out - top), winograd_columns(w, left),
                   min_i64(PANEL_FILTERS, w->filters - filter)};
}

void SIMD(winograd_write_tile)(const winograd *w, const call *c, const int64_t *at, int64_t panel,
                               winograd_pixel *tile) {
    patch p = patch_at(w, at, panel);
    const float *residual = call_residual(c)->data;
    const unary *activation = &c->fused.activation;
    float *y = c->out[0].data;
    int64_t side = w->side, column_pitch = w->filters * w->width.dilation,
            row_pitch = w->width.out * w->filters;
    for (int64_t row = 0; residual && row < p.rows; row++) {
        for (int64_t column = 0; column < p.columns; column++) {
            const float *from = residual + p.offset + row * row_pitch + column * column_pitch;
            float *to = (float *)tile[row * side + column];
            FOR_VECTORS(p.filters, vstore(to + i, vload(to + i) + vload_lanes(from + i, n)));
        }
    }
    if (activation->function != UNARY_None)
        SIMD(unary_span)(activation, (float *)tile, (float *)tile, w->pixels * PANEL_FILTERS);
    for (int64_t row = 0; row < p.rows; row++) {
        for (int64_t column = 0; column < p.columns; column++)
            copy_filters(y + p.offset + row * row_pitch + column * column_pitch,
                         tile[row * side + column], p.filters);
    }
}

void SIMD(winograd_output)(const winograd *w, const call *c, const float *products, int64_t first,
                           int64_t count, uint64_t skipped, int64_t panel) {
    int64_t filter = panel * PANEL_FILTERS, at[GRID_RANK];
    int vectors = winograd_vectors(w, panel);
    winograd_pixel bias = {0}, tile[MAX_SIDE * MAX_SIDE];
    if (vectors < PANEL_VECTORS)
        memset(tile, 0, sizeof tile);
    if (tensor_present(call_bias(c)))
        copy_filters(bias, (const float *)call_bias(c)->data + filter,
                     min_i64(PANEL_FILTERS, w->filters - filter));
    unravel_index(first, w->grid.dims, GRID_RANK, at);
    for (int64_t t = 0; t < count; t++, next_index(at, w->grid.dims, GRID_RANK)) {
        if (skipped >> t & 1)
            continue;
        if (w->is_sequence)
            output_sequence_tile(vectors, products + t * PANEL_FILTERS, w->product_pitch, bias,
                                 tile);
        else if (w->side == 2)
            output_tile(2, vectors, products + t * PANEL_FILTERS, w->product_pitch, bias, tile);
        else
            output_tile(4, vectors, products + t * PANEL_FILTERS, w->product_pitch, bias, tile);
        SIMD(winograd_write_tile)(w, c, at, panel, tile);
    }
}
