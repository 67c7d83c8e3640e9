/* Packed forms that only move a tensor's elements, and pad its axes with zeros to whole blocks.
 * Those of our products and of oneDNN are all of this kind, so one routine makes them and can turn
 * them back. */
#ifndef TARN_BACKENDS_CPU_SUPPORT_BLOCKED_H
#define TARN_BACKENDS_CPU_SUPPORT_BLOCKED_H

#include "backends/backend.h"

enum { BLOCKED_AXES = 6, BLOCKED_LEVELS = 4 };

/* Strides count elements. Every field is an int64_t, so that a form can be a key. */
typedef struct blocked_axis {
    int64_t length;
    int64_t source_stride;
    /* An index is split into digits, each of which has its own stride in the packed form. The
     * units fall to 1, and each divides the one before. */
    struct blocked_level {
        int64_t unit;
        int64_t stride;
    } levels[BLOCKED_LEVELS];
} blocked_axis;

typedef struct blocked_form {
    int64_t element_size;
    int64_t bytes; /* when packed */
    int64_t rank;
    blocked_axis axes[BLOCKED_AXES];
} blocked_form;

/* Threaded. The source may be misaligned. */
void blocked_pack(const blocked_form *form, const void *source, void *packed);

/* weights_pack for a constant. */
TARN_MUST_USE tarn_status *blocked_pack_constant(prepare_context *context, const tensor *source,
                                                 const blocked_form *form, void **packed);

#endif
