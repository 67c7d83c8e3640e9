/* Another library's product of bytes, which our 8-bit kernels can use for their sums. They still
 * gather the rows, pack the weights and round the results. */
#ifndef TARN_BACKENDS_CPU_SUPPORT_BYTE_MULTIPLIER_H
#define TARN_BACKENDS_CPU_SUPPORT_BYTE_MULTIPLIER_H

#include "backends/backend.h"

enum { MULTIPLIER_ROWS = 32, MULTIPLIER_DEPTH = 64 };

/* Dense uint8 rows, by int8 weights as [panel][depth / 4][panel_width][4], to dense int32 sums. */
typedef struct byte_multiplier {
    /* `rows` and `depth` are multiples of the numbers above, and `columns` is whole panels. */
    int64_t rows, depth, columns, panel_width;
    /* Sets the fields after it, or declines. */
    tarn_status *(*prepare)(prepare_context *context, struct byte_multiplier *m);
    tarn_status *(*run)(const struct byte_multiplier *m, const void *rows, const void *weights,
                        void *sums, void *scratch);
    void *state;
    size_t scratch_bytes;
    const char *name;
} byte_multiplier;

#endif
