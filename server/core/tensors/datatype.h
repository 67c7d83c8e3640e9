/* The protocol's element types. */
#ifndef TARN_SERVER_CORE_TENSORS_DATATYPE_H
#define TARN_SERVER_CORE_TENSORS_DATATYPE_H

#include <tarn/tarn.h>

typedef struct datatype {
    const char *name;
    tarn_dtype type;
    /* Numbers pass through this, to and from text: TARN_INT64, TARN_UINT64 or TARN_FLOAT64. */
    tarn_dtype wide;
    int64_t min; /* of an integer */
    uint64_t max;
} datatype;

/* NULL for a type that the protocol lacks. */
const datatype *datatype_of(tarn_dtype type);

/* One element of any `wide` type. */
typedef union wide_number {
    int64_t integer;
    uint64_t natural;
    double real;
} wide_number;

#endif
