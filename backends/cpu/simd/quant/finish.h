/* How integer sums become a product's outputs: int32, float32 or bytes. */
#ifndef TARN_BACKENDS_CPU_SIMD_QUANT_FINISH_H
#define TARN_BACKENDS_CPU_SIMD_QUANT_FINISH_H

#include "backends/cpu/simd/quant/sums.h"
#include "graph/ops/quant/quantized_product.h"

/* The same for a whole run. The output has a row of `pitch` elements for each pixel. */
typedef struct output_rule {
    product_operands operands;
    float a_scale, b_scale, y_scale;
    int32_t b_zero;                 /* this and `b_scale` are of the first column */
    bool has_b_scales, has_b_zeros; /* the other columns have their own */
    byte_range range;
    int64_t pitch;
} output_rule;

output_rule SIMD(output_rule_of)(const product_operands *o, int64_t pitch);

/* What the sums of one panel still hold, beside the products that are wanted. */
typedef struct raw_terms {
    const panel_row *column_sums;
    int32_t a_zero; /* of the rows, as they were multiplied */
    /* Whether the weights' zero points are still to come off, and what has. */
    bool has_b_zero;
    int32_t centre;
    int64_t depth;
} raw_terms;

/* The same for every row of a panel. */
typedef struct column_rule {
    panel_row start; /* what the sums must begin at */
    vint b_zero[PANEL_VECTORS];
    vfloat scale[PANEL_VECTORS], bias[PANEL_VECTORS];
    const output_rule *rule;
    int64_t width;
    bool needs_row_sums;
} column_rule;

/* The vectors that are read of each row of sums: a power of two. */
static inline int vectors_for(int64_t width) {
    return width <= LANES ? 1 : width <= 2 * LANES ? 2 : PANEL_VECTORS;
}

/* For `width` columns, the first of which has the scale, zero point and bias of index `line`. */
void SIMD(column_rule_of)(const output_rule *rule, const raw_terms *raw, int64_t line,
                          int64_t width, column_rule *c);

/* For needs_row_sums, before finish_rows. */
void SIMD(take_off_b_zeros)(const column_rule *c, const int32_t *row_sums, int64_t height,
                            panel_row *sums);

/* Stores rows from element `at` of the output on. Of activations,
 * it applies only those that clamp. */
void SIMD(finish_rows)(const column_rule *c, const panel_row *sums, int64_t height, int64_t at);

/* Applies any other activation, which is best done over many columns. */
void SIMD(activate_rows)(const output_rule *rule, int64_t height, int64_t width, int64_t at);

#endif
