/* Reads and writes any of TYPES_REAL as double or int64_t, so that plain loops are written once.
 * Data may have any alignment. Offsets and strides count elements.
 *
 * uint64 travels through int64_t as its bit pattern. Storing an integer keeps its low bits. Storing
 * a double in an integer type truncates it, with NaN as 0. */
#ifndef TARN_BASE_NUMBER_H
#define TARN_BASE_NUMBER_H

#include "base/arithmetic.h"
#include "base/minifloat.h"

/* Equally spaced elements of one type. */
typedef struct strip {
    tarn_dtype type;
    void *data;
    int64_t offset;
    int64_t stride;
} strip;

/* A good length for buffers on the stack. */
enum { NUMBER_BLOCK = 256 };

/* A real as an integer, of which `type` keeps the low bits. */
SHARED_INLINE int64_t truncate_real(double x, tarn_dtype type) {
    if (type == TARN_BOOL)
        return x != 0;
    if (x >= 0x1p63) {
        if (type != TARN_UINT64)
            return INT64_MAX;
        return x >= 0x1p64 ? -1 : (int64_t)(uint64_t)x;
    }
    return x != x ? 0 : x < -0x1p63 ? INT64_MIN : (int64_t)x;
}

void load_reals(strip from, double *to, int64_t count);
void load_integers(strip from, int64_t *to, int64_t count);
void store_reals(strip to, const double *from, int64_t count);
void store_integers(strip to, const int64_t *from, int64_t count);

double load_real(tarn_dtype type, const void *data, int64_t offset);
int64_t load_integer(tarn_dtype type, const void *data, int64_t offset);
void store_real(tarn_dtype type, void *data, int64_t offset, double x);
void store_integer(tarn_dtype type, void *data, int64_t offset, int64_t x);

/* ONNX's Cast. */
void convert_numbers(strip from, strip to, int64_t count, cast_rules rules);

#endif
