#include "cli/testing/difference.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli/support/report.h"
#include "cli/support/values.h"

enum { CHUNK = 1024, DIGITS = 7 };

double usual_rtol(tarn_dtype type) {
    return type == TARN_FLOAT16                              ? 1e-2
           : tarn_dtype_size(type) <= 2 && is_floating(type) ? 5e-2
                                                             : 1e-3;
}

static bool is_measured(tarn_dtype type) {
    return type != TARN_BOOL && (is_floating(type) || tarn_dtype_size(type) == 1);
}

static bool have_one_shape(const tarn_value *a, const tarn_value *b) {
    return tarn_tensor_rank(a) == tarn_tensor_rank(b) &&
           memcmp(tarn_tensor_dims(a), tarn_tensor_dims(b),
                  tarn_tensor_rank(a) * sizeof(int64_t)) == 0;
}

typedef struct widest_gap {
    double gap, largest_expected;
    size_t index;
} widest_gap;

static widest_gap find_widest_gap(const tarn_value *actual, const tarn_value *expected) {
    widest_gap found = {0};
    size_t count = tarn_tensor_count(expected);
    double a[CHUNK], e[CHUNK];
    for (size_t first = 0; first < count; first += CHUNK) {
        size_t size = count - first < CHUNK ? count - first : CHUNK;
        if (!read_numbers(actual, first, size, a) || !read_numbers(expected, first, size, e))
            return (widest_gap){INFINITY};
        for (size_t i = 0; i < size; i++) {
            bool same = a[i] == e[i] || (isnan(a[i]) && isnan(e[i]));
            double gap = same ? 0 : isnan(a[i] - e[i]) ? INFINITY : fabs(a[i] - e[i]);
            if (gap > found.gap)
                found = (widest_gap){gap, found.largest_expected, first + i};
            /* A mask's huge numbers would hide the errors in all the others. */
            if (fabs(e[i]) < (same ? 1e30 : INFINITY))
                found.largest_expected = fmax(found.largest_expected, fabs(e[i]));
        }
    }
    return found;
}

static char *gap_text(const tarn_value *actual, const tarn_value *expected, difference d,
                      size_t index) {
    if (d.absolute == 0)
        return format("equal");
    char *where = position_text(expected, index), *got = element_text(actual, index, DIGITS),
         *wanted = element_text(expected, index, DIGITS);
    char *text = format("error %.3g, or %.3g of the largest value; at %s, %s against %s",
                        d.absolute, d.relative, where, got, wanted);
    free(wanted);
    free(got);
    free(where);
    return text;
}

difference measure_difference(const tarn_value *actual, const tarn_value *expected,
                              tolerance limit) {
    tarn_dtype own = tarn_value_dtype(actual), other = tarn_value_dtype(expected);

    bool are_numbers = holds_real_numbers(actual) && holds_real_numbers(expected) &&
                       have_one_shape(actual, expected);
    if (!are_numbers || (own == other && !is_measured(own))) {
        bool same = compare_values(actual, expected, limit);
        return same ? (difference){.text = format("no difference")}
                    : (difference){true, INFINITY, INFINITY, format("%s", last_failure())};
    }
    widest_gap found = find_widest_gap(actual, expected);
    difference d = {found.gap > limit.absolute + limit.relative * found.largest_expected, found.gap,
                    found.gap == 0 ? 0 : found.gap / found.largest_expected};
    d.text = gap_text(actual, expected, d, found.index);
    return d;
}
