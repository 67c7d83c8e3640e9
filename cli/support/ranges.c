#include "cli/support/ranges.h"

#include <math.h>

#include "cli/support/alloc.h"
#include "cli/support/values.h"

enum { CHUNK = 1024 };

static void widen(range *r, const tarn_value *value) {
    value = unwrap_map(value);
    for (size_t i = 0; i < tarn_value_item_count(value); i++)
        widen(r, tarn_value_item(value, i));
    size_t count = holds_real_numbers(value) ? tarn_tensor_count(value) : 0;
    double numbers[CHUNK];
    for (size_t first = 0; first < count; first += CHUNK) {
        size_t size = count - first < CHUNK ? count - first : CHUNK;
        if (!read_numbers(value, first, size, numbers))
            return;
        for (size_t i = 0; i < size; i++) {
            double x = numbers[i];
            *(isnan(x) ? &r->nans : &r->numbers) += 1;
            r->sum += isnan(x) ? 0 : x;
            r->low = x < r->low ? x : r->low;
            r->high = x > r->high ? x : r->high;
        }
    }
}

range range_of(const tarn_value *value) {
    range r = {.low = INFINITY, .high = -INFINITY};
    widen(&r, value);
    return r;
}

char *range_text(range r) {
    char *text = r.numbers
                     ? format("  min %g  max %g  mean %g", r.low, r.high, r.sum / (double)r.numbers)
                     : format("%s", "");
    if (r.nans)
        append(&text, "  %zu NaN", r.nans);
    return text;
}
