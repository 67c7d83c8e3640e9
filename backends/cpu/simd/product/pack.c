/* Lays out operands that change from run to run. */
#include "backends/cpu/simd/product/panel.h"

void SIMD(pack_panel)(const void *from, int64_t depth, int64_t k_stride, int64_t width,
                      int64_t column_stride, float *panel) {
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
