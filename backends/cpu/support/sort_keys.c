#include "backends/cpu/support/sort_keys.h"

#include "base/arithmetic.h"

#include <string.h>

#define TOP_BIT ((uint64_t)1 << 63)

void load_sort_keys(strip from, uint64_t *keys, int64_t count) {
    if (!dtype_is_float(from.type)) {
        load_integers(from, (int64_t *)keys, count);
        for (int64_t i = 0; i < count && from.type != TARN_UINT64; i++)
            keys[i] ^= TOP_BIT;
        return;
    }
    for (int64_t done = 0; done < count; done += NUMBER_BLOCK) {
        double block[NUMBER_BLOCK];
        int64_t n = min_i64(NUMBER_BLOCK, count - done);
        load_reals(from, block, n);
        memcpy(keys + done, block, (size_t)n * sizeof *keys);
        for (int64_t i = done; i < done + n; i++)
            keys[i] = float64_sort_key(keys[i]);
        from.offset += n * from.stride;
    }
}

int compare_strings(const tarn_string *a, const tarn_string *b) {
    size_t common = a->size < b->size ? a->size : b->size;
    int order = common ? memcmp(a->data, b->data, common) : 0;
    return order ? order : (a->size > b->size) - (a->size < b->size);
}
