/* Makes x86's product of byte pairs exact, and lets several be summed in 16 bits.
 *
 * That instruction takes a third to half less work than widening, but its sums can overflow. They
 * seldom come near it: within a block of rows, most positions cover a small part of the 256 values.
 * So each position's least value is taken off, and is multiplied once for the block. What is left
 * bounds every sum, and the few steps that could overflow are done apart, the slow way. */
#ifndef TARN_BACKENDS_CPU_SIMD_QUANT_RANGES_H
#define TARN_BACKENDS_CPU_SIMD_QUANT_RANGES_H

#include "backends/cpu/simd/quant/product.h"

typedef struct row_ranges {
    byte_rows rows;    /* less `least`, with room for an even number of steps */
    const char *least; /* NULL if all are 0 */
    const char *most;  /* of `rows` */
    float typical;     /* the root mean square of those */
} row_ranges;

/* Bytes of `room` for measure_rows. */
static inline int64_t ranges_room(int64_t steps, int64_t height) {
    return (height + 2) * round_up(4 * steps + 4, VECTOR_BYTES);
}

row_ranges SIMD(measure_rows)(const byte_rows *rows, int64_t steps, char *room);

/* A panel, for rows of known ranges. */
typedef struct bounded_panel {
    panel_row start; /* for the caller, who adds the product of the rows' `least` */
    panel_row *safe; /* a copy with zeros for the risky steps; it needs room for one more */
    int32_t *risky;
    int64_t risky_count;
    int64_t group; /* as in panel_product */
} bounded_panel;

/* Fills `b`, which has its two arrays. `typical_weight` is the panel's root mean square. False if
 * so many steps are risky that widening is faster. */
bool SIMD(bound_panel)(const row_ranges *ranges, const panel_row *panel, int64_t steps,
                       int typical_weight, bounded_panel *b);

#endif
