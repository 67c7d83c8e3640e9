/* Element types, and sets of them. */
#ifndef TARN_BASE_DTYPE_H
#define TARN_BASE_DTYPE_H

#include "base/status.h"

enum { DTYPE_COUNT = TARN_FLOAT6E3M2 + 1 };

typedef uint32_t type_set;

#define TYPE(name) ((type_set)1 << TARN_##name)
#define TYPES_FLOAT (TYPE(FLOAT16) | TYPE(BFLOAT16) | TYPE(FLOAT32) | TYPE(FLOAT64))
#define TYPES_HALF (TYPE(FLOAT16) | TYPE(BFLOAT16))
#define TYPES_SIGNED (TYPE(INT8) | TYPE(INT16) | TYPE(INT32) | TYPE(INT64))
#define TYPES_UNSIGNED (TYPE(UINT8) | TYPE(UINT16) | TYPE(UINT32) | TYPE(UINT64))
#define TYPES_INTEGER (TYPES_SIGNED | TYPES_UNSIGNED)
#define TYPES_NUMBER (TYPES_FLOAT | TYPES_INTEGER)
#define TYPES_INDEX (TYPE(INT32) | TYPE(INT64))
#define TYPES_BYTE (TYPE(INT8) | TYPE(UINT8))
#define TYPES_FLOAT8                                                                               \
    (TYPE(FLOAT8E4M3FN) | TYPE(FLOAT8E4M3FNUZ) | TYPE(FLOAT8E5M2) | TYPE(FLOAT8E5M2FNUZ))
#define TYPES_FLOAT6 (TYPE(FLOAT6E2M3) | TYPE(FLOAT6E3M2))
#define TYPES_SMALL_FLOAT (TYPES_FLOAT8 | TYPES_FLOAT6 | TYPE(FLOAT8E8M0) | TYPE(FLOAT4E2M1))
#define TYPES_SMALL_INTEGER (TYPE(INT4) | TYPE(UINT4) | TYPE(INT2) | TYPE(UINT2))
/* Those that base/number.h can load and store. */
#define TYPES_REAL (TYPES_NUMBER | TYPES_SMALL_FLOAT | TYPES_SMALL_INTEGER | TYPE(BOOL))
#define TYPES_ALL (TYPES_REAL | TYPE(STRING) | TYPE(COMPLEX64) | TYPE(COMPLEX128))

/* Takes any integer, so that it can vet a number from a file. */
static inline bool dtype_in(int64_t type, type_set set) {
    return type > 0 && type < DTYPE_COUNT && (set >> type & 1);
}

static inline bool dtype_is_float(tarn_dtype type) {
    return dtype_in(type, TYPES_FLOAT | TYPES_SMALL_FLOAT);
}

/* Bits of an element in a file, where types of under 8 bits are packed. */
int dtype_bits(tarn_dtype type);

size_t dtype_alignment(tarn_dtype type);

typedef struct type_set_text {
    char text[320];
} type_set_text;

/* Such as "float32, float64". */
type_set_text type_set_format(type_set set);

#endif
