/* 8-bit convolution and matrix products. A convolution's rows are the patches of a channels-last
 * input, and its columns are the filters. Every sum is exact: docs/quantisation.md says how. */
#ifndef TARN_BACKENDS_CPU_SIMD_QUANT_PRODUCT_H
#define TARN_BACKENDS_CPU_SIMD_QUANT_PRODUCT_H

#include "backends/cpu/simd/quant/finish.h"
#include "backends/cpu/simd/quant/weights.h"
#include "backends/cpu/support/patches.h"

enum { SUMMED_ROWS = 8 * TILE_ROWS }; /* whose sums wait in the cache to be finished together */

/* The parts of a thread's scratch. */
enum product_scratch {
    ROW_BYTES,
    ROW_WORDS,
    ROW_RANGES,
    ROW_SUMS,
    PANEL_COPY,
    RISKY_STEPS,
    PANEL_SUMS,
    PRODUCT_PARTS
};

/* `matrices` products of `rows` rows by a matrix of the form. */
typedef struct byte_product {
    byte_form form;
    int64_t matrices, rows; /* the groups and the pixels, or the batch and its rows */
    const conv_params *conv;
    patches patches;             /* no window if the rows are plain */
    const matmul_params *matmul; /* only if the matrices are a batch */
    /* Set by lay_out_product. */
    dot_kind dot;
    bool has_octets;
    int64_t block, blocks; /* of rows that a thread takes through all its panels */
    size_t parts[PRODUCT_PARTS], thread_bytes;
    /* Set for each run. */
    const void *weights;
    output_rule rule;
    char *scratch;
} byte_product;

/* For a convolution. */
static inline void use_channels_last(step *s, const product_operands *o) {
    for (int i = 0; i < s->call.inputs; i++)
        s->call.in[i].layout =
            !i || i == s->call.fused.residual ? LAYOUT_CHANNELS_LAST : LAYOUT_PLAIN;
    o->y.data->layout = LAYOUT_CHANNELS_LAST;
}

/* ---- plan.c ---- */

/* Needs the fields before `dot`. The scratch is `thread_bytes` for each thread. */
void SIMD(lay_out_product)(const cpu_description *cpu, byte_product *p);

/* For a "quantized_conv" or "quantized_matmul": the fields before `dot`, the layouts, and constant
 * `weights`. It declines what only the reference can do. */
TARN_MUST_USE tarn_status *SIMD(describe_product)(prepare_context *context, step *s,
                                                  byte_product *p);

/* Sets the rule and the scratch. */
void SIMD(bind_product)(const step *s, byte_product *p);

/* ---- depthwise.c, for filters of one channel, and winograd.c ---- */

TARN_MUST_USE tarn_status *SIMD(prepare_byte_depthwise)(prepare_context *context, step *s);
TARN_MUST_USE tarn_status *SIMD(prepare_byte_winograd)(prepare_context *context, step *s);

/* ---- rows.c ---- */

/* Rows of whole steps. */
typedef struct byte_rows {
    const char *data;
    int64_t pitch, height;
    int32_t zero; /* their zero point */
} byte_rows;

/* From row `first` of a matrix, in the form that the product's dot takes. They are copied to `room`
 * unless the input has them so, and `may_borrow` allows. */
byte_rows SIMD(find_rows)(const byte_product *p, int64_t matrix, int64_t first, int64_t height,
                          bool may_borrow, char *room);

/* Bytes of `room`. */
static inline int64_t rows_room(const byte_form *f, int64_t height) {
    return height * 4 * form_steps(f) + VECTOR_BYTES;
}

void SIMD(sum_each_row)(const byte_product *p, const byte_rows *rows, int32_t *sums);

/* ---- multiply.c ---- */

/* Threaded. */
void SIMD(multiply_bytes)(const byte_product *p);

/* For the sums of a panel of the only matrix, by rows with this zero point. */
void SIMD(rule_for_panel)(const byte_product *p, int64_t panel, int32_t a_zero, column_rule *c);

#endif
