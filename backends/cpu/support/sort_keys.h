/* One order for every element type, so that ranking and sorting are written once. */
#ifndef TARN_BACKENDS_CPU_SUPPORT_SORT_KEYS_H
#define TARN_BACKENDS_CPU_SUPPORT_SORT_KEYS_H

#include "base/number.h"

#define NAN_SORT_KEY UINT64_MAX

/* Keys compare as the numbers do. Both zeros have one key, and every NaN has the largest. */
void load_sort_keys(strip from, uint64_t *keys, int64_t count);

/* The same from the bits of a float64. */
static inline uint64_t float64_sort_key(uint64_t bits) {
    uint64_t size = bits & INT64_MAX, sign = -(bits >> 63);
    return size > 0x7FF0000000000000 ? NAN_SORT_KEY : ((uint64_t)1 << 63) + (size ^ sign) - sign;
}

/* By bytes, which for UTF-8 is by code point. Negative, zero or positive. */
int compare_strings(const tarn_string *a, const tarn_string *b);

#endif
