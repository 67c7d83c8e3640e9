/* Lays out several arrays in a step's scratch memory. */
#ifndef TARN_BACKENDS_CPU_SUPPORT_SCRATCH_H
#define TARN_BACKENDS_CPU_SUPPORT_SCRATCH_H

#include "backends/backend.h"

/* Adds a rows by columns array of `size`-byte items to `scratch_bytes`, and tells where it is. */
TARN_MUST_USE static inline tarn_status *scratch_reserve(step *s, int64_t rows, int64_t columns,
                                                         size_t size, size_t *offset) {
    bool overflow = false;
    int64_t count = checked_mul(rows, columns, &overflow);
    *offset = s->scratch_bytes;
    if (overflow || count > MAX_ELEMENTS || (int64_t)*offset > 16 * MAX_ELEMENTS)
        return fail(TARN_LIMIT_EXCEEDED, "working memory is past the limit of 2^40 elements");
    s->scratch_bytes += (size_t)round_up(count * (int64_t)size, MEMORY_ALIGNMENT);
    return NULL;
}

static inline void *scratch_at(const step *s, size_t offset) {
    return (char *)s->scratch + offset;
}

#endif
