/* Takes the zero points off both operands, and lays them out as int16. */
#include "backends/cpu/simd/quant/product.h"

void SIMD(widen_weights)(const integer_product *product, int16_t *packed) {
    const tensor *b = product->operands.b.data;
    int flip = sign_flip(b->type);
    /* A column is [taps][channels] here, and [channels][taps] in a filter. */
    int64_t channels = product->conv ? b->shape.dims[1] : product->depth,
            taps = product->depth / channels;
    int64_t step = product->conv ? taps : product->matmul->b.row;
    memset(packed, 0, weight_bytes(product));
    for (int64_t line = 0; line < product->matrices * product->columns; line++) {
        int64_t matrix = line / product->columns, column = line % product->columns;
        int64_t start = product->conv
                            ? line * product->depth
                            : matrix_offset(product->matmul, &product->matmul->b, matrix) +
                                  column * product->matmul->b.column;
        const uint8_t *from = (const uint8_t *)b->data + start;
        int zero = (int)per_filter(product->operands.b.zero, product->conv ? line : column) + flip;
        int16_t *to = packed + ((matrix * product->panels + column / PANEL_COLUMNS) *
                                    product->pairs * PANEL_COLUMNS +
                                column % PANEL_COLUMNS) *
                                   2;
        for (int64_t tap = 0, k = 0; tap < taps; tap++) {
            for (int64_t c = 0; c < channels; c++, k += 1 + product->depthwise)
                to[(k >> 1) * PANEL_COLUMNS * 2 + (k & 1)] =
                    (int16_t)((from[c * step + tap] ^ flip) - zero);
        }
    }
}

static void widen(const integer_product *product, int64_t offset, int16_t *to, int64_t count) {
    const uint8_t *from = (const uint8_t *)product->operands.a.data->data + offset;
    int flip = sign_flip(product->operands.a.data->type), zero = product->a_zero + flip;
#pragma omp simd
    for (int64_t i = 0; i < count; i++)
        to[i] = (int16_t)((from[i] ^ flip) - zero);
}

static void widen_patch(const integer_product *product, int64_t group, int64_t row, int16_t *to) {
    const window *w = &product->conv->window;
    const shape *x = &product->operands.a.data->shape, *filter = &product->operands.b.data->shape;
    int64_t channels = x->dims[1] / product->matrices, corner[MAX_RANK], tap[MAX_RANK] = {0};
    for (int a = w->rank - 1; a >= 0; a--) {
        corner[a] = row % w->axes[a].out * w->axes[a].stride - w->axes[a].pad_begin;
        row /= w->axes[a].out;
    }
    /* Where the taps of the last axis are neighbours in memory and all inside, they are one run. */
    const window_axis *last = &w->axes[w->rank - 1];
    bool joined = product->matrices == 1 && last->dilation == 1 && corner[w->rank - 1] >= 0 &&
                  corner[w->rank - 1] + last->kernel <= last->in;
    int64_t run = joined ? channels * last->kernel : channels;
    do {
        int64_t pixel = row;
        for (int a = 0; a < w->rank && pixel >= 0; a++) {
            int64_t position = corner[a] + tap[a] * w->axes[a].dilation;
            pixel =
                position >= 0 && position < w->axes[a].in ? pixel * w->axes[a].in + position : -1;
        }
        if (pixel >= 0)
            widen(product, pixel * x->dims[1] + group * channels, to, run);
        else
            memset(to, 0, (size_t)run * sizeof *to);
        to += run;
    } while (next_index(tap, filter->dims + 2, w->rank - joined));
}

void SIMD(widen_row)(const integer_product *product, int64_t matrix, int64_t row, int16_t *to) {
    /* What follows the row is read, though it has no effect. */
    memset(to + product->row_length - PANEL_COLUMNS, 0, PANEL_COLUMNS * sizeof *to);
    if (product->conv)
        widen_patch(product, matrix, row, to);
    else
        widen(product,
              matrix_offset(product->matmul, &product->matmul->a, matrix) + row * product->depth,
              to, product->depth);
}
