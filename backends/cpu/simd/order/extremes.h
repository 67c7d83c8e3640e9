#ifndef TARN_BACKENDS_CPU_SIMD_ORDER_EXTREMES_H
#define TARN_BACKENDS_CPU_SIMD_ORDER_EXTREMES_H

#include "backends/cpu/simd/order/keys.h"

/* A search along the middle axis of [outer, length, inner], where `length` is 1 to INT32_MAX. */
typedef struct search {
    ranking ranking;
    const void *x;
    int64_t length, inner;
    bool last_of_equals;
} search;

/* The position of the best element in each of the lines [begin, end), on this thread. */
void SIMD(find_extremes)(const search *s, int64_t begin, int64_t end, int64_t *positions);

#endif
