/* 8-bit weights in panels, as signed bytes, with four of a column together.
 *
 * Packing also finds how small they are, which decides what ways to multiply them are exact. */
#ifndef TARN_BACKENDS_CPU_SIMD_QUANT_WEIGHTS_H
#define TARN_BACKENDS_CPU_SIMD_QUANT_WEIGHTS_H

#include "backends/backend.h"
#include "backends/cpu/simd/quant/sums.h"
#include <stdatomic.h>

/* `count` matrices, one after the other. A column runs through the channels of each tap in turn.
 * Every field is an int64_t, so that a form can be a key. */
typedef struct byte_form {
    int64_t type;
    int64_t zero; /* about where the weights lie: a zero point of theirs, if one is known */
    int64_t count, taps, channels, columns;
    int64_t tap_stride, channel_stride, column_stride;
} byte_form;

static inline int64_t form_steps(const byte_form *f) {
    return ceil_div(f->taps * f->channels, 4);
}

static inline int64_t form_panels(const byte_form *f) {
    return ceil_div(f->columns, PANEL_WIDTH);
}

typedef struct byte_facts {
    int32_t centre; /* what has been taken off each weight */
    /* The most that a column's positive weights, or its negative ones, add up to. */
    _Atomic int64_t heaviest;
    struct panel_facts {
        bool pairs_fit;  /* DOT_PAIRS is exact for any rows */
        uint8_t typical; /* the root mean square of the weights */
    } panels[];
} byte_facts;

typedef struct byte_matrix {
    panel_row *panels;
    panel_row *column_sums;
    byte_facts *facts;
} byte_matrix;

static inline int64_t packed_matrix_bytes(const byte_form *f) {
    return round_up(form_panels(f) * ((form_steps(f) + 1) * (int64_t)sizeof(panel_row) +
                                      (int64_t)sizeof(struct panel_facts)) +
                        (int64_t)sizeof(byte_facts),
                    MEMORY_ALIGNMENT);
}

static inline byte_matrix packed_matrix(const byte_form *f, const void *packed, int64_t index) {
    panel_row *panels = (panel_row *)((const char *)packed + index * packed_matrix_bytes(f));
    panel_row *sums = panels + form_panels(f) * form_steps(f);
    return (byte_matrix){panels, sums, (byte_facts *)(sums + form_panels(f))};
}

/* Threaded. */
void SIMD(pack_bytes)(const byte_form *f, const void *source, void *packed);

/* weights_pack for a constant. */
TARN_MUST_USE tarn_status *SIMD(pack_constant_bytes)(prepare_context *context, const tensor *source,
                                                     const byte_form *f, const void **packed);

#endif
