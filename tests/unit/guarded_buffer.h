/* Buffers between pages that cannot be touched. They catch overruns in vector and generated code,
 * which the sanitizers do not see. */
#ifndef TARN_TESTS_UNIT_GUARDED_BUFFER_H
#define TARN_TESTS_UNIT_GUARDED_BUFFER_H

#include <stddef.h>

typedef enum guard_side {
    GUARD_END,     /* the data ends where a guard page starts */
    GUARD_START,   /* it starts where one ends */
    GUARD_SHIFTED, /* it starts one element later, so that no vector is aligned */
    GUARD_SIDES,
} guard_side;

typedef struct guarded_buffer {
    void *data;
    size_t size;
    unsigned char *pages;
    size_t pages_size;
} guarded_buffer;

guarded_buffer guarded_new(size_t count, size_t element_size, guard_side side);

/* Makes a write to the data a crash. */
void guarded_freeze(const guarded_buffer *b);

/* Fails the test if the bytes between the data and the guard pages have changed. */
void guarded_free(const guarded_buffer *b);

#endif
