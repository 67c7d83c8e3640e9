/* Transposes small blocks in 16-byte vectors, which every CPU has. */
#ifndef TARN_BACKENDS_CPU_SUPPORT_TRANSPOSE_H
#define TARN_BACKENDS_CPU_SUPPORT_TRANSPOSE_H

#include <stdint.h>

/* Element `column` of each of the target's rows is element `row` of one of the source's. Pitches
 * count bytes, and elements have 1, 2 or 4. */
typedef struct transposition {
    char *to;
    const char *from;
    int64_t rows, columns; /* of the target */
    int64_t to_pitch, from_pitch, size;
} transposition;

/* Does what suits vectors, and cuts `rows` and `columns` down to that. */
void transpose_most(transposition *t);

#endif
