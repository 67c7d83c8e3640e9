#include "base/number.h"

#include "base/arithmetic.h"

#include <math.h>
#include <string.h>

#define C_FLOATS(X) X(FLOAT32, float) X(FLOAT64, double)

/* The type, its storage, and the bits of the storage that it leaves unused. */
#define C_INTEGERS(X)                                                                              \
    X(INT8, int8_t, 0)                                                                             \
    X(INT16, int16_t, 0)                                                                           \
    X(INT32, int32_t, 0)                                                                           \
    X(INT64, int64_t, 0)                                                                           \
    X(UINT8, uint8_t, 0)                                                                           \
    X(UINT16, uint16_t, 0)                                                                         \
    X(UINT32, uint32_t, 0)                                                                         \
    X(UINT64, uint64_t, 0)                                                                         \
    X(INT4, int8_t, 4)                                                                             \
    X(UINT4, uint8_t, 4)                                                                           \
    X(INT2, int8_t, 6)                                                                             \
    X(UINT2, uint8_t, 6)

#define ELEMENT(s, T, i) ((char *)(s).data + ((s).offset + (i) * (s).stride) * (int64_t)sizeof(T))

#define LOAD_EACH(T, expression)                                                                   \
    for (int64_t i = 0; i < count; i++) {                                                          \
        T x;                                                                                       \
        memcpy(&x, ELEMENT(from, T, i), sizeof x);                                                 \
        to[i] = (expression);                                                                      \
    }

#define STORE_EACH(T, expression)                                                                  \
    for (int64_t i = 0; i < count; i++) {                                                          \
        T x = (T)(expression);                                                                     \
        memcpy(ELEMENT(to, T, i), &x, sizeof x);                                                   \
    }

static strip advance(strip s, int64_t count) {
    s.offset += count * s.stride;
    return s;
}

static void load_stored_integers(strip from, int64_t *to, int64_t count) {
    switch (from.type) {
#define CASE(name, T, unused)                                                                      \
    case TARN_##name:                                                                              \
        LOAD_EACH(T, (int64_t)((T)((uint64_t)x << (unused)) >> (unused)))                          \
        break;
        C_INTEGERS(CASE)
#undef CASE
    default:
        LOAD_EACH(uint8_t, x != 0)
    }
}

static void store_stored_integers(strip to, const int64_t *from, int64_t count) {
    switch (to.type) {
#define CASE(name, T, unused)                                                                      \
    case TARN_##name:                                                                              \
        STORE_EACH(T, (unused) ? from[i] & 0xFF >> (unused) : from[i])                             \
        break;
        C_INTEGERS(CASE)
#undef CASE
    default:
        STORE_EACH(uint8_t, from[i] != 0)
    }
}

/* So that loops over neighbouring elements can be vectorised, at any alignment. */
typedef float loose_float __attribute__((aligned(1), may_alias));

void load_reals(strip from, double *to, int64_t count) {
    if (from.type == TARN_FLOAT32 && from.stride == 1 && count) {
        const loose_float *x = (const loose_float *)ELEMENT(from, float, 0);
#pragma omp simd
        for (int64_t i = 0; i < count; i++)
            to[i] = x[i];
        return;
    }
    switch (from.type) {
#define CASE(name, T)                                                                              \
    case TARN_##name:                                                                              \
        LOAD_EACH(T, x)                                                                            \
        return;
        C_FLOATS(CASE)
#undef CASE
    case TARN_FLOAT16:
    case TARN_BFLOAT16:
        LOAD_EACH(uint16_t, minifloat_decode(from.type, x))
        return;
    case TARN_UINT64:
        LOAD_EACH(uint64_t, (double)x)
        return;
    default:
        break;
    }
    if (dtype_is_float(from.type)) {
        LOAD_EACH(uint8_t, minifloat_decode(from.type, x))
        return;
    }
    int64_t block[NUMBER_BLOCK];
    for (int64_t done = 0; done < count; done += NUMBER_BLOCK) {
        int64_t n = min_i64(NUMBER_BLOCK, count - done);
        load_stored_integers(advance(from, done), block, n);
        for (int64_t i = 0; i < n; i++)
            to[done + i] = (double)block[i];
    }
}

static void store_with_rules(strip to, const double *from, int64_t count, cast_rules rules) {
    if (to.type == TARN_FLOAT32 && to.stride == 1 && count) {
        loose_float *y = (loose_float *)ELEMENT(to, float, 0);
#pragma omp simd
        for (int64_t i = 0; i < count; i++)
            y[i] = (float)from[i];
        return;
    }
    switch (to.type) {
#define CASE(name, T)                                                                              \
    case TARN_##name:                                                                              \
        STORE_EACH(T, from[i])                                                                     \
        return;
        C_FLOATS(CASE)
#undef CASE
    case TARN_FLOAT16:
    case TARN_BFLOAT16:
        STORE_EACH(uint16_t, minifloat_encode(to.type, from[i], rules))
        return;
    default:
        break;
    }
    if (dtype_is_float(to.type)) {
        STORE_EACH(uint8_t, minifloat_encode(to.type, from[i], rules))
        return;
    }
    int64_t block[NUMBER_BLOCK];
    for (int64_t done = 0; done < count; done += NUMBER_BLOCK) {
        int64_t n = min_i64(NUMBER_BLOCK, count - done);
        for (int64_t i = 0; i < n; i++)
            block[i] = truncate_real(from[done + i], to.type);
        store_stored_integers(advance(to, done), block, n);
    }
}

void store_reals(strip to, const double *from, int64_t count) {
    store_with_rules(to, from, count, (cast_rules){0});
}

void load_integers(strip from, int64_t *to, int64_t count) {
    if (!dtype_is_float(from.type)) {
        load_stored_integers(from, to, count);
        return;
    }
    for (int64_t i = 0; i < count; i++)
        to[i] = truncate_real(load_real(from.type, from.data, advance(from, i).offset), TARN_INT64);
}

void store_integers(strip to, const int64_t *from, int64_t count) {
    if (!dtype_is_float(to.type)) {
        store_stored_integers(to, from, count);
        return;
    }
    for (int64_t i = 0; i < count; i++)
        store_real(to.type, to.data, advance(to, i).offset, (double)from[i]);
}

double load_real(tarn_dtype type, const void *data, int64_t offset) {
    double x;
    if (type == TARN_FLOAT32) {
        float narrow;
        memcpy(&narrow, (const char *)data + offset * (int64_t)sizeof narrow, sizeof narrow);
        return narrow;
    }
    load_reals((strip){type, (void *)data, offset, 1}, &x, 1);
    return x;
}

int64_t load_integer(tarn_dtype type, const void *data, int64_t offset) {
    int64_t x;
    if (type == TARN_INT64)
        memcpy(&x, (const char *)data + offset * (int64_t)sizeof x, sizeof x);
    else
        load_integers((strip){type, (void *)data, offset, 1}, &x, 1);
    return x;
}

void store_real(tarn_dtype type, void *data, int64_t offset, double x) {
    store_reals((strip){type, data, offset, 1}, &x, 1);
}

void store_integer(tarn_dtype type, void *data, int64_t offset, int64_t x) {
    store_integers((strip){type, data, offset, 1}, &x, 1);
}

void convert_numbers(strip from, strip to, int64_t count, cast_rules rules) {
    if (from.type == to.type && dtype_in(to.type, TYPES_NUMBER & ~TYPES_HALF) && from.stride == 1 &&
        to.stride == 1 && count) {
        int64_t size = (int64_t)tarn_dtype_size(to.type);
        memmove((char *)to.data + to.offset * size, (char *)from.data + from.offset * size,
                (size_t)(count * size));
        return;
    }
    bool integers = !dtype_is_float(from.type) && !dtype_is_float(to.type);
    for (int64_t done = 0; done < count; done += NUMBER_BLOCK) {
        int64_t n = min_i64(NUMBER_BLOCK, count - done);
        if (integers) {
            int64_t block[NUMBER_BLOCK];
            load_stored_integers(advance(from, done), block, n);
            store_stored_integers(advance(to, done), block, n);
        } else {
            double block[NUMBER_BLOCK];
            load_reals(advance(from, done), block, n);
            store_with_rules(advance(to, done), block, n, rules);
        }
    }
}

tarn_status *tarn_convert(tarn_dtype from, const void *source, tarn_dtype to, void *target,
                          size_t count) {
    if (!dtype_in(from, TYPES_REAL) || !dtype_in(to, TYPES_REAL))
        return fail(TARN_INVALID_ARGUMENT, "cannot convert %s to %s", tarn_dtype_name(from),
                    tarn_dtype_name(to));
    if (count && (!source || !target))
        return fail(TARN_INVALID_ARGUMENT, "a buffer to convert is NULL");
    convert_numbers((strip){from, (void *)source, 0, 1}, (strip){to, target, 0, 1}, (int64_t)count,
                    (cast_rules){0});
    return NULL;
}
