/* Each transform is one of a line, applied to a tile's columns and then to its rows. */
#include "backends/cpu/simd/winograd/winograd.h"

#include "backends/cpu/simd/winograd/lines.h"
#include "base/shape.h"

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

/* Transforms all channels of a tile of `image`, which is NULL for padding. */
INLINE void input_channels(int side, const winograd *w, const float *image, winograd_reach rows,
                           winograd_reach columns, float *to) {
    int span = side + 2;
    int64_t channels = w->channels, pitch = w->input_pitch, c = 0;
    int64_t row_pitch = w->width.in * channels * w->height.dilation,
            column_pitch = channels * w->width.dilation;
    int64_t corner = (rows.input * w->width.in + columns.input) * channels;
    if (image && !rows.begin && !columns.begin && rows.end == span && columns.end == span) {
        for (; c + LANES <= channels; c += LANES, to += GROUP_TILES * LANES)
            input_tile(side, image + corner + c, row_pitch, column_pitch, to, pitch);
    }
    if (c == channels)
        return;
    vfloat padded[MAX_SPAN * MAX_SPAN];
    for (int i = 0; i < span * span; i++)
        padded[i] = vsplat(0);
    for (; c < channels; c += LANES, to += GROUP_TILES * LANES) {
        for (int64_t i = rows.begin; image && i < rows.end; i++) {
            for (int64_t j = columns.begin; j < columns.end; j++)
                padded[i * span + j] =
                    vload_lanes(image + (corner + i * row_pitch + j * column_pitch + c),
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
        winograd_reach rows = winograd_reach_of(w, &w->height, at[ROW]);
        winograd_reach columns = winograd_reach_of(w, &w->width, at[COLUMN]);
        int64_t member = t % GROUP_TILES;
        float *slot = to + (t - member) * w->terms + member * LANES;
        for (int64_t tap = 0; tap < w->depth.kernel; tap++, slot += tap_size) {
            int64_t plane = t < count ? winograd_plane(w, at, tap) : -1;
            const float *image = plane < 0 ? NULL : x + plane * image_size;
            if (w->side == 2)
                input_channels(2, w, image, rows, columns, slot);
            else
                input_channels(4, w, image, rows, columns, slot);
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
    winograd_reach rows = winograd_reach_of(w, &w->height, at[ROW]);
    winograd_reach columns = winograd_reach_of(w, &w->width, at[COLUMN]);
    int64_t pixel = (image * w->height.out + rows.output) * w->width.out + columns.output;
    return (patch){pixel * w->filters + filter, rows.outputs, columns.outputs,
                   min_i64(PANEL_FILTERS, w->filters - filter)};
}

void SIMD(winograd_write_tile)(const winograd *w, const call *c, const int64_t *at, int64_t panel,
                               winograd_pixel *tile) {
    patch p = patch_at(w, at, panel);
    const float *residual = call_residual(c)->data;
    const unary *activation = &c->fused.activation;
    float *y = c->out[0].data;
    int64_t side = w->side, column_pitch = w->filters * w->width.dilation,
            row_pitch = w->width.out * w->filters * w->height.dilation;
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
