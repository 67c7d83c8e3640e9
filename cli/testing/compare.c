#include "cli/testing/compare.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli/support/report.h"
#include "cli/support/values.h"

enum { CHUNK = 1024, DIGITS = 9 };

typedef struct differences {
    size_t count, first;
} differences;

static void note_difference(differences *found, size_t index) {
    if (found->count++ == 0)
        found->first = index;
}

static bool is_close(double actual, double expected, tolerance limit) {
    if (!isfinite(actual) || !isfinite(expected))
        return actual == expected || (isnan(actual) && isnan(expected));
    return fabs(actual - expected) <= limit.absolute + limit.relative * fabs(expected);
}

static bool compare_reals(const tarn_value *actual, const tarn_value *expected, tolerance limit,
                          differences *found) {
    size_t count = tarn_tensor_count(expected);
    double a[CHUNK], e[CHUNK];
    for (size_t first = 0; first < count; first += CHUNK) {
        size_t size = count - first < CHUNK ? count - first : CHUNK;
        if (!read_numbers(actual, first, size, a) || !read_numbers(expected, first, size, e))
            return false;
        for (size_t i = 0; i < size; i++)
            if (!is_close(a[i], e[i], limit))
                note_difference(found, first + i);
    }
    return true;
}

static double complex_part(const tarn_value *tensor, size_t index) {
    const void *data = tarn_tensor_data(tensor);
    return tarn_value_dtype(tensor) == TARN_COMPLEX64 ? ((const float *)data)[index]
                                                      : ((const double *)data)[index];
}

static bool is_close_complex(const tarn_value *actual, const tarn_value *expected, size_t index,
                             tolerance limit) {
    double ar = complex_part(actual, 2 * index), ai = complex_part(actual, 2 * index + 1);
    double er = complex_part(expected, 2 * index), ei = complex_part(expected, 2 * index + 1);
    if (!isfinite(er) || !isfinite(ei))
        return is_close(ar, er, limit) && is_close(ai, ei, limit);
    return hypot(ar - er, ai - ei) <= limit.absolute + limit.relative * hypot(er, ei);
}

static bool is_equal(const tarn_value *actual, const tarn_value *expected, size_t index) {
    tarn_dtype type = tarn_value_dtype(expected);
    size_t size = tarn_dtype_size(type);
    const void *a = (const char *)tarn_tensor_data(actual) + index * size;
    const void *e = (const char *)tarn_tensor_data(expected) + index * size;
    if (type == TARN_STRING) {
        const tarn_string *left = a, *right = e;
        return left->size == right->size &&
               (left->size == 0 || memcmp(left->data, right->data, left->size) == 0);
    }
    /* Only the low bits of a narrow integer's byte count. */
    int bits = type == TARN_INT4 || type == TARN_UINT4   ? 0x0F
               : type == TARN_INT2 || type == TARN_UINT2 ? 0x03
                                                         : 0;
    if (bits)
        return ((*(const uint8_t *)a ^ *(const uint8_t *)e) & bits) == 0;
    return memcmp(a, e, size) == 0;
}

static bool explain(const tarn_value *actual, const tarn_value *expected, differences found) {
    char *where = position_text(expected, found.first);

    char *got = element_text(actual, found.first, DIGITS);
    char *wanted = element_text(expected, found.first, DIGITS);
    set_failure("%zu of %zu elements differ; at %s, got %s, expected %s", found.count,
                tarn_tensor_count(expected), where, got, wanted);
    free(wanted);
    free(got);
    free(where);

    return false;
}

static bool compare_elements(const tarn_value *actual, const tarn_value *expected,
                             tolerance limit) {
    tarn_dtype type = tarn_value_dtype(expected);
    differences found = {0};
    /* ONNX's own runner allows two steps of bfloat16, one of which is more than the usual limit. */
    if (type == TARN_BFLOAT16)
        limit.relative = fmax(limit.relative, 0x1p-6);
    if (is_floating(type)) {
        if (!compare_reals(actual, expected, limit, &found))
            return false;
    } else {
        for (size_t i = 0; i < tarn_tensor_count(expected); i++)
            if (!(is_complex(type) ? is_close_complex(actual, expected, i, limit)
                                   : is_equal(actual, expected, i)))
                note_difference(&found, i);
    }
    return found.count == 0 || explain(actual, expected, found);
}

bool compare_values(const tarn_value *actual, const tarn_value *expected, tolerance limit) {
    actual = unwrap_optional(actual);
    expected = unwrap_optional(expected);
    /* The description holds all that must be equal: kind, length, type and shape. */
    char *got = value_text(actual), *wanted = value_text(expected);
    bool ok = strcmp(got, wanted) == 0 || fail("got %s, expected %s", got, wanted);
    free(wanted);
    free(got);
    if (ok && tarn_value_kind(expected) == TARN_TENSOR)
        return compare_elements(actual, expected, limit);
    for (size_t i = 0; ok && i < tarn_value_item_count(expected); i++)
        ok = compare_values(tarn_value_item(actual, i), tarn_value_item(expected, i), limit) ||
             fail_in("item %zu", i);
    return ok;
}
