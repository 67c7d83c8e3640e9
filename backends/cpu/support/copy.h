/* Copies that depend only on the size of an element: 1, 2, 4, 8 or 16 bytes. Data may have any
 * alignment, and a target never overlaps its source. */
#ifndef TARN_BACKENDS_CPU_SUPPORT_COPY_H
#define TARN_BACKENDS_CPU_SUPPORT_COPY_H

#include "base/walk.h"

#include <string.h>

enum { LARGEST_ELEMENT = 16 };

/* Operand 0 is the target and operand 1 the source. The walk need not be simplified. Threaded. */
void copy_strided(const walk *w, size_t element_size, void *to, const void *from);

/* Between tensors of one shape and type, in any layouts. Threaded. */
void copy_tensor(const tensor *to, const tensor *from);

/* Sets every element to `*value`, which has the tensor's type. Threaded. */
void fill_tensor(const tensor *to, const void *value);

/* The same for `count` neighbours, on this thread. */
void fill_elements(void *to, const void *value, size_t element_size, int64_t count);

/* Makes neighbours of `count` elements that lie `step` elements apart, on this thread. */
void gather_elements(void *to, const void *from, size_t element_size, int64_t step, int64_t count);

/* memcpy, without the call for the sizes that elements have. */
static inline void copy_bytes(void *to, const void *from, size_t size) {
    switch (size) {
    case 1:
        memcpy(to, from, 1);
        break;
    case 2:
        memcpy(to, from, 2);
        break;
    case 4:
        memcpy(to, from, 4);
        break;
    case 8:
        memcpy(to, from, 8);
        break;
    default:
        memcpy(to, from, size);
    }
}

/* Runs the statement with `size` as a constant, for the usual sizes of an element. */
#define WITH_SIZE(bytes, ...)                                                                      \
    do {                                                                                           \
        if ((bytes) == 1) {                                                                        \
            const size_t size = 1;                                                                 \
            __VA_ARGS__;                                                                           \
        } else if ((bytes) == 4) {                                                                 \
            const size_t size = 4;                                                                 \
            __VA_ARGS__;                                                                           \
        } else {                                                                                   \
            const size_t size = (size_t)(bytes);                                                   \
            __VA_ARGS__;                                                                           \
        }                                                                                          \
    } while (0)

#endif
