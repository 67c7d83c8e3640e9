#include "backends/cpu/support/sort.h"

#include <string.h>

enum { MOST_INSERTED = 48, MOST_DIGIT_BITS = 11 };

static void insertion_sort(keyed *items, int64_t count) {
    for (int64_t i = 1; i < count; i++) {
        keyed next = items[i];
        int64_t at = i;
        for (; at && items[at - 1].key > next.key; at--)
            items[at] = items[at - 1];
        items[at] = next;
    }
}

static void sort_by_digit(const keyed *from, keyed *to, int64_t count, uint64_t least, int shift,
                          int bits) {
    int64_t starts[1 << MOST_DIGIT_BITS];
    uint64_t mask = ((uint64_t)1 << bits) - 1;
    memset(starts, 0, sizeof *starts << bits);
    for (int64_t i = 0; i < count; i++)
        starts[(from[i].key - least) >> shift & mask]++;
    for (int64_t digit = 0, before = 0; digit <= (int64_t)mask; digit++) {
        before += starts[digit];
        starts[digit] = before - starts[digit];
    }
    for (int64_t i = 0; i < count; i++)
        to[starts[(from[i].key - least) >> shift & mask]++] = from[i];
}

static int bit_length(uint64_t x) {
    return 64 - __builtin_clzll(x);
}

/* A radix sort over the bits in which the keys differ. Digits are narrower for fewer items. */
keyed *sort_keyed(keyed *items, keyed *spare, int64_t count) {
    if (count <= MOST_INSERTED) {
        insertion_sort(items, count);
        return items;
    }
    uint64_t least = UINT64_MAX, varying = 0;
    for (int64_t i = 0; i < count; i++)
        least = items[i].key < least ? items[i].key : least;
    for (int64_t i = 0; i < count; i++)
        varying |= items[i].key - least;
    if (!varying)
        return items;
    int low = __builtin_ctzll(varying), width = bit_length(varying) - low;
    int widest = bit_length((uint64_t)count) < MOST_DIGIT_BITS ? bit_length((uint64_t)count)
                                                               : MOST_DIGIT_BITS;
    int passes = (width + widest - 1) / widest, bits = (width + passes - 1) / passes;
    for (int shift = low; shift < low + width; shift += bits) {
        keyed *sorted = spare;
        sort_by_digit(items, sorted, count, least, shift, bits);
        spare = items;
        items = sorted;
    }
    return items;
}
