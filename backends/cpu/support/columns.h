/* Adds columns [channel, tap, block] into planes of the output: all of Col2Im, and the second half
 * of ConvTranspose. */
#ifndef TARN_BACKENDS_CPU_SUPPORT_COLUMNS_H
#define TARN_BACKENDS_CPU_SUPPORT_COLUMNS_H

#include "backends/backend.h"

typedef struct folder {
    /* For the caller to set before each fold. */
    const step *step;
    tensor columns;
    int64_t first_plane;
    const tensor *bias; /* may be NULL */

    int64_t plane_size;
    int64_t blocks;
    int64_t taps;
    size_t sums_at; /* a plane of double or int64_t for each thread */
} folder;

/* For a step with fold_params. */
TARN_MUST_USE tarn_status *folder_prepare(step *s, folder *f);

void fold_columns(folder *f, int64_t planes);

#endif
