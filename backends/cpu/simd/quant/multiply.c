/* Multiplies the widened operands, and scales the sums to the output. */
#include "backends/cpu/simd/quant/product.h"
#include "base/parallel.h"

typedef uint32_t vsums __attribute__((vector_size(VECTOR_BYTES))); /* unsigned, as they may wrap */

/* Each lane is two int16, and becomes the sum of their products. */
INLINE vsums multiply_pairs(vint a, vint b) {
#ifdef X86
    typedef long long raw __attribute__((vector_size(VECTOR_BYTES)));
    return (vsums)X86(madd_epi16)((raw)a, (raw)b);
#else
    vint a_low = (vint)((vsums)a << 16) >> 16, b_low = (vint)((vsums)b << 16) >> 16;
    return (vsums)(a_low * b_low + (a >> 16) * (b >> 16));
#endif
}

typedef vsums panel_sums[PANEL_COLUMNS / LANES];

INLINE void multiply_rows(const integer_product *product, const int16_t *a, const int16_t *weights,
                          int rows, panel_sums *result) {
    panel_sums sums[REGISTER_ROWS] = {0};
    for (int64_t pair = 0; pair < product->pairs; pair++, weights += PANEL_COLUMNS * 2) {
        vint left = (vint)vload(weights), right = (vint)vload(weights + LANES * 2);
#pragma GCC unroll 4
        for (int r = 0; r < rows; r++) {
            int32_t both;
            memcpy(&both, a + r * product->row_length + pair * 2, sizeof both);
            sums[r][0] += multiply_pairs((vint){0} + both, left);
            sums[r][1] += multiply_pairs((vint){0} + both, right);
        }
    }
#pragma GCC unroll 4
    for (int r = 0; r < rows; r++) {
        result[r][0] = sums[r][0];
        result[r][1] = sums[r][1];
    }
}

/* Here the second weight of each pair is 0. */
static void multiply_channels(const integer_product *product, const int16_t *a,
                              const int16_t *weights, panel_sums *result) {
    for (int half = 0; half < 2; half++) {
        vsums sum = {0};
        for (int64_t tap = 0; tap < product->pairs; tap++) {
            lane_shorts x;
            memcpy(&x, a + tap * product->columns + half * LANES, sizeof x);
            sum += multiply_pairs(__builtin_convertvector(x, vint),
                                  (vint)vload(weights + (tap * PANEL_COLUMNS + half * LANES) * 2));
        }
        (*result)[half] = sum;
    }
}

static void store_row(const integer_product *product, int64_t matrix, int64_t row, int64_t column,
                      const vsums *sums) {
    const tensor *y = product->operands.y.data;
    int64_t at = (product->conv ? row * product->matrices + matrix : matrix * product->rows + row) *
                 product->columns;
    int64_t first_line = product->conv ? matrix * product->columns : 0;
    for (int64_t end = min_i64(column + PANEL_COLUMNS, product->columns); column < end;
         column += LANES) {
        int64_t count = min_i64(LANES, end - column), line = first_line + column;
        vint sum = (vint)(*sums++ + (vsums)vload(product->biases + line));
        if (y->type == TARN_INT32)
            vstore_part((int32_t *)y->data + at + column, (vfloat)sum, count);
        else
            store_quantized((uint8_t *)y->data + at + column,
                            __builtin_convertvector(sum, vfloat) * vload(product->scales + line),
                            product->y_range, count);
    }
}

/* An item is one panel of one block of rows. */
static void multiply_range(void *context, int64_t begin, int64_t end, int thread) {
    const integer_product *product = context;
    int16_t *block = product->widened + thread * BLOCK_ROWS * product->row_length;
    for (int64_t item = begin; item < end; item++) {
        int64_t panel = item % product->panels, matrix = item / product->panels / product->blocks;
        int64_t first = item / product->panels % product->blocks * BLOCK_ROWS;
        int64_t rows = min_i64(BLOCK_ROWS, product->rows - first);
        for (int64_t r = 0; (item == begin || panel == 0) && r < rows; r++)
            SIMD(widen_row)(product, matrix, first + r, block + r * product->row_length);

        const int16_t *weights = product->weights + (matrix * product->panels + panel) *
                                                        product->pairs * PANEL_COLUMNS * 2;
        panel_sums sums[BLOCK_ROWS];
        int64_t r = 0;
        for (; product->depthwise && r < rows; r++)
            multiply_channels(product, block + r * product->row_length + panel * PANEL_COLUMNS,
                              weights, sums + r);
        for (; r + REGISTER_ROWS <= rows; r += REGISTER_ROWS)
            multiply_rows(product, block + r * product->row_length, weights, REGISTER_ROWS,
                          sums + r);
        for (; r < rows; r++)
            multiply_rows(product, block + r * product->row_length, weights, 1, sums + r);
        for (r = 0; r < rows; r++)
            store_row(product, matrix, first + r, panel * PANEL_COLUMNS, sums[r]);
    }
}

tarn_status *SIMD(run_integer_product)(step *s) {
    integer_product *product = s->state;
    const product_operands *o = &product->operands;
    product->operands = product_operands_of(&s->call);
    product->widened = (int16_t *)((char *)s->scratch + product->weight_scratch);
    if (product->weight_scratch) {
        product->weights = s->scratch;
        SIMD(widen_weights)(product, product->weights);
    }
    product->a_zero = (int)per_filter(o->a.zero, 0);
    product->y_range = byte_range_of(o->y.data->type, (int)per_filter(o->y.zero, 0));
    double a_scale = per_filter(o->a.scale, 0), y_scale = per_filter(o->y.scale, 0);
    for (int64_t line = 0; tensor_present(o->y.scale) && line < line_count(product); line++) {
        product->scales[line] = product_scale(a_scale, per_filter(o->b.scale, line), y_scale);
        product->biases[line] = (int32_t)per_filter(o->bias, line);
    }
    parallel_for_groups(product->matrices * product->blocks * product->panels, product->panels,
                        min_i64(BLOCK_ROWS, product->rows) * product->pairs * 4, multiply_range,
                        product);
    return NULL;
}
