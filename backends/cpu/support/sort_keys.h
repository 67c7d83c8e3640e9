/* One order for every element type, so that ranking and sorting are written once. */
#ifndef TARN_BACKENDS_CPU_SUPPORT_SORT_KEYS_H
#define TARN_BACKENDS_CPU_SUPPORT_SORT_KEYS_H

#include "base/number.h"

#define NAN_SORT_KEY UINT64_MAX

/* Keys compare as the numbers do. Both zeros have one key, and every NaN has the largest. */
void load_sort_keys(strip from, uint64_t *keys, int64_t count);

/* By bytes, which for UTF-8 is by code point. Negative, zero or positive. */
int compare_strings(const tarn_string *a, const tarn_string *b);

#endif
