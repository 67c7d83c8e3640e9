/* Lays out a product's operands. */
#include "backends/cpu/simd/lanes.h"
#include "backends/cpu/simd/product/panel.h"
#include "backends/cpu/simd/routines.h"
#include "backends/cpu/support/blocked.h"

const int SIMD(panel_width) = PANEL_WIDTH;

tarn_status *SIMD(pack_weights)(prepare_context *context, const tensor *weights,
                                const weight_matrices *w, const float **panels) {
    int64_t each = w->depth * round_up(w->columns, PANEL_WIDTH);
    int64_t size = (int64_t)tarn_dtype_size(weights->type);
    blocked_form form = {
        size,
        w->count * each * size,
        3,
        {{w->count, w->depth * w->columns, {{1, each}}},
         {w->depth, w->row_stride, {{1, PANEL_WIDTH}}},
         {w->columns, w->column_stride, {{PANEL_WIDTH, w->depth * PANEL_WIDTH}, {1, 1}}}}};
    void *packed;
    TRY(blocked_pack_constant(context, weights, &form, &packed));
    *panels = packed;
    return NULL;
}

void SIMD(pack_panel)(const void *from, int64_t depth, int64_t k_stride, int64_t width,
                      int64_t column_stride, float *panel) {
    if (k_stride == 1 && width == PANEL_WIDTH && (uintptr_t)from % sizeof(float) == 0) {
        for (int64_t lane = 0; lane < PANEL_WIDTH; lane += LANES)
            SIMD(rows_to_lanes)
        ((const float *)from + lane * column_stride, LANES, column_stride, depth, panel + lane,
         PANEL_WIDTH);
        return;
    }
    for (int64_t k = 0; k < depth; k++, panel += PANEL_WIDTH) {
        const char *row = (const char *)from + k * k_stride * (int64_t)sizeof(float);
        if (column_stride == 1 && width == PANEL_WIDTH) {
            memcpy(panel, row, PANEL_WIDTH * sizeof(float));
            continue;
        }
        if (width < PANEL_WIDTH)
            memset(panel, 0, PANEL_WIDTH * sizeof(float));
        for (int64_t c = 0; c < width; c++)
            memcpy(panel + c, row + c * column_stride * (int64_t)sizeof(float), sizeof(float));
    }
}

void SIMD(list_matrix_rows)(const float *a, int64_t count, int64_t row_stride, int64_t depth,
                            int64_t k_stride, const float **rows, float *copies) {
    for (int64_t r = 0; r < count; r++)
        rows[r] = k_stride == 1 ? a + r * row_stride : copies + r * depth;
    for (int64_t k = 0; k_stride != 1 && k < depth; k++) {
        for (int64_t r = 0; r < count; r++)
            copies[r * depth + k] = a[r * row_stride + k * k_stride];
    }
}
