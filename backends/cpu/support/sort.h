/* Sorting by the keys of sort_keys.h. */
#ifndef TARN_BACKENDS_CPU_SUPPORT_SORT_H
#define TARN_BACKENDS_CPU_SUPPORT_SORT_H

#include <stdint.h>

typedef struct keyed {
    uint64_t key;
    int64_t index;
} keyed;

/* Sorts by rising key, in linear time, and keeps the order of equals. `spare` is as long as
 * `items`. Returns the one of the two that holds the result. */
keyed *sort_keyed(keyed *items, keyed *spare, int64_t count);

#endif
