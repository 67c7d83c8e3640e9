#include "cli/commands/summary.h"

#include <math.h>
#include <stdlib.h>

#include "cli/support/table.h"
#include "cli/support/text.h"
#include "cli/support/values.h"

enum { CHUNK = 1024, SHOWN_ELEMENTS = 8, SHOWN_ITEMS = 8, SHOWN_ROWS = 64, DIGITS = 6 };

static bool holds_real_numbers(const tarn_value *value) {
    tarn_dtype type = tarn_value_dtype(value);
    return tarn_value_kind(value) == TARN_TENSOR && type != TARN_STRING && !is_complex(type);
}

static bool append_range(char **line, const tarn_value *tensor) {
    size_t count = tarn_tensor_count(tensor), nans = 0;
    double numbers[CHUNK], low = INFINITY, high = -INFINITY, sum = 0;
    for (size_t first = 0; first < count; first += CHUNK) {
        size_t size = count - first < CHUNK ? count - first : CHUNK;
        if (!read_numbers(tensor, first, size, numbers))
            return false;
        for (size_t i = 0; i < size; i++) {
            nans += isnan(numbers[i]) != 0;
            sum += isnan(numbers[i]) ? 0 : numbers[i];
            low = numbers[i] < low ? numbers[i] : low;
            high = numbers[i] > high ? numbers[i] : high;
        }
    }
    if (nans < count)
        append(line, "  min %g  max %g  mean %g", low, high, sum / (double)(count - nans));
    if (nans > 0)
        append(line, "  %zu NaN", nans);
    return true;
}

static void print_elements(const tarn_value *tensor) {
    size_t count = tarn_tensor_count(tensor);
    char *line = NULL;
    for (size_t i = 0; i < count && i < SHOWN_ELEMENTS; i++) {
        char *element = element_text(tensor, i, DIGITS);
        append(&line, " %s", element);
        free(element);
    }
    if (line)
        print_line(stdout, " %s%s", line, count > SHOWN_ELEMENTS ? " ..." : "");
    free(line);
}

static void print_maps(const tarn_value *maps) {
    const tarn_value *keys = tarn_map_keys(maps), *values = tarn_map_values(maps);
    size_t count = tarn_tensor_count(keys);
    size_t rows = tarn_value_kind(maps) == TARN_MAP ? 1 : (size_t)tarn_tensor_dims(values)[0];
    for (size_t row = 0; row < rows && row < SHOWN_ITEMS; row++) {
        char *line = format("{");
        for (size_t i = 0; i < count && i < SHOWN_ELEMENTS; i++) {
            char *key = element_text(keys, i, DIGITS);
            char *element = element_text(values, row * count + i, DIGITS);
            append(&line, "%s%s: %s", i ? ", " : "", key, element);
            free(element);
            free(key);
        }
        print_line(stdout, "  %s%s}", line, count > SHOWN_ELEMENTS ? ", ..." : "");
        free(line);
    }
    if (rows > SHOWN_ITEMS)
        puts("  ...");
}

bool print_summary(const char *name, const tarn_value *value) {
    value = unwrap_optional(value);
    char *line = value_text(value);
    bool ok = !holds_real_numbers(unwrap_map(value)) || append_range(&line, unwrap_map(value));
    print_line(stdout, "%s: %s", name, line);
    free(line);
    if (is_map(tarn_value_kind(value)))
        print_maps(value);
    print_elements(value);
    for (size_t i = 0; ok && i < tarn_value_item_count(value) && i < SHOWN_ITEMS; i++) {
        char *item_name = format("%s[%zu]", name, i);
        ok = print_summary(item_name, tarn_value_item(value, i));
        free(item_name);
    }
    return ok;
}

size_t class_count(const tarn_value *value) {
    value = unwrap_map(value);
    size_t rank = tarn_tensor_rank(value);
    if (!holds_real_numbers(value) || rank == 0 || tarn_tensor_count(value) == 0)
        return 0;
    const int64_t *dims = tarn_tensor_dims(value);
    while (rank > 2 && dims[rank - 1] == 1)
        rank--; /* classifiers that end in a pool give [N, C, 1, 1] */
    return (size_t)dims[rank - 1];
}

/* Highest first, NaN last, and ties in class order. */
static int by_score(const void *left, const void *right) {
    const double *a = *(const double *const *)left, *b = *(const double *const *)right;
    if (!isnan(*a) != !isnan(*b))
        return isnan(*a) ? 1 : -1;
    if (*a > *b || *a < *b)
        return *a > *b ? -1 : 1;
    return (a > b) - (a < b);
}

/* A class is known by its key, or else by its position. */
static void print_ranking(const double *scores, size_t classes, size_t top, const labels *l,
                          const tarn_value *keys) {
    const double **order = allocate(classes, sizeof *order);
    for (size_t i = 0; i < classes; i++)
        order[i] = &scores[i];
    qsort(order, classes, sizeof *order, by_score);
    table rows = {.columns = "rllr"};
    bool named = l->count == classes;
    if (!named)
        rows.columns = "rlr";
    for (size_t i = 0; i < top && i < classes; i++) {
        size_t index = (size_t)(order[i] - scores);
        table_add(&rows, "%zu.", i + 1);
        if (named)
            table_add(&rows, "%s", l->names[index]);
        char *key = keys ? element_text(keys, index, DIGITS) : format("%zu", index);
        table_add(&rows, "class %s", key);
        free(key);
        table_add(&rows, "%g", *order[i]);
    }
    table_print(&rows);
    free(order);
}

bool print_top(const tarn_value *value, size_t top, const labels *l) {
    size_t classes = class_count(value);
    if (classes == 0)
        return true;
    const tarn_value *keys = tarn_map_keys(unwrap_optional(value));
    value = unwrap_map(value);
    size_t rows = tarn_tensor_count(value) / classes;
    double *scores = allocate(classes, sizeof *scores);
    bool ok = true;
    for (size_t row = 0; ok && row < rows && row < SHOWN_ROWS; row++) {
        if (rows > 1)
            printf("  row %zu:\n", row);
        ok = read_numbers(value, row * classes, classes, scores);
        if (ok)
            print_ranking(scores, classes, top, l, keys);
    }
    if (rows > SHOWN_ROWS)
        printf("  ... and %zu more row%s\n", rows - SHOWN_ROWS, plural(rows - SHOWN_ROWS));
    free(scores);
    return ok;
}
