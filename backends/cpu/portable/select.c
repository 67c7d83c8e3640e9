/* NonZero, Compress and Unique. */
#include "backends/cpu/support/indices.h"
#include "backends/cpu/support/sort.h"
#include "backends/cpu/support/sort_keys.h"
#include "backends/cpu/support/value_parts.h"
#include "graph/ops/math/order.h"

#include <stdlib.h>

/* The type of the two halves of a complex number; for any other type, itself. */
static tarn_dtype part_type(tarn_dtype type) {
    return type == TARN_COMPLEX64 ? TARN_FLOAT32 : type == TARN_COMPLEX128 ? TARN_FLOAT64 : type;
}

static int64_t part_count(tarn_dtype type) {
    return part_type(type) == type ? 1 : 2;
}

static tensor position_list(int64_t *positions, int64_t count) {
    return (tensor){TARN_INT64, .shape = {1, {count}}, .data = positions};
}

/* Which of `count` elements are not zero, false or empty. */
static const uint8_t *test_elements(const tensor *t, int64_t start, int64_t count, uint8_t *room) {
    if (t->type == TARN_BOOL)
        return (const uint8_t *)t->data + start;
    double block[2 * NUMBER_BLOCK];
    int64_t parts = part_count(t->type);
    if (t->type != TARN_STRING)
        load_reals((strip){part_type(t->type), t->data, start * parts, 1}, block, count * parts);
    for (int64_t i = 0; i < count; i++)
        room[i] = t->type == TARN_STRING
                      ? ((const tarn_string *)t->data)[start + i].size > 0
                      : (block[i * parts] != 0) | (block[(i + 1) * parts - 1] != 0);
    return room;
}

/* Their row-major positions. */
static tarn_status *find_nonzero(region *r, const tensor *t, tensor *found) {
    int64_t total = tensor_count(t), count = 0;
    void *memory;
    TRY(region_buffer(r, (size_t)total * sizeof(int64_t), &memory));
    int64_t *positions = memory;
    for (int64_t start = 0; start < total; start += NUMBER_BLOCK) {
        uint8_t room[NUMBER_BLOCK];
        int64_t n = min_i64(NUMBER_BLOCK, total - start);
        const uint8_t *tests = test_elements(t, start, n, room);
#pragma GCC unroll 4
        for (int64_t i = 0; i < n; i++) {
            positions[count] = start + i;
            count += tests[i] != 0;
        }
    }
    *found = position_list(positions, count);
    return NULL;
}

static tarn_status *evaluate_nonzero(evaluation *e) {
    tensor in, found;
    TRY(tensor_input(e, 0, "the input", TYPES_ALL, &in));
    TRY(find_nonzero(e->memory, &in, &found));
    int64_t count = tensor_count(&found), index[MAX_RANK] = {0};
    TRY(value_new_tensor(TARN_INT64, &(shape){2, {in.shape.rank, count}}, &e->out[0]));
    int64_t *out = e->out[0]->tensor.data;
    const int64_t *positions = found.data;
    /* Those of one row differ only along the last axis. */
    for (int64_t i = 0, last = in.shape.rank - 1; last >= 0 && i < count;) {
        unravel_index(positions[i], in.shape.dims, in.shape.rank, index);
        int64_t first = i, row = positions[i] - index[last], length = in.shape.dims[last];
        for (; i < count && positions[i] - row < length; i++)
            out[last * count + i] = positions[i] - row;
        for (int a = 0; a < last; a++) {
            for (int64_t k = first; k < i; k++)
                out[a * count + k] = index[a];
        }
    }
    return NULL;
}

/* Input 0, flattened if the node has no axis. */
static tarn_status *read_data(const evaluation *e, tensor *data, int *axis) {
    const select_params *p = e->node->params;
    TRY(tensor_input(e, 0, "the input", TYPES_ALL, data));
    if (p->flattens)
        data->shape = (shape){1, {tensor_count(data)}};
    int64_t resolved = p->axis;
    TRY(resolve_axis(&resolved, data->shape.rank));
    *axis = (int)resolved;
    return NULL;
}

static tarn_status *take_slices(const tensor *data, int axis, const tensor *positions,
                                tarn_value **out) {
    shape taken = data->shape;
    taken.dims[axis] = tensor_count(positions);
    TRY(value_new_tensor(data->type, &taken, out));
    gather_along(data, axis, positions, (*out)->tensor.data);
    return value_own_text(*out);
}

static tarn_status *evaluate_compress(evaluation *e) {
    tensor data, condition, positions;
    int axis;
    TRY(read_data(e, &data, &axis));
    TRY(tensor_input(e, 1, "condition", TYPE(BOOL), &condition));
    TRY(expect_rank(&condition, "condition", 1, 1));
    TRY(find_nonzero(e->memory, &condition, &positions));
    TRY(status_prefix(check_indices(&positions, &data.shape, axis, 1), "condition"));
    return take_slices(&data, axis, &positions, &e->out[0]);
}

/* The slices along an axis, as `outer` runs of `inner` sort keys or strings each. */
typedef struct slices {
    int64_t outer;
    int64_t count;
    int64_t inner;
    const uint64_t *keys;
    const tarn_string *strings;
} slices;

static int compare_slices(const slices *s, int64_t a, int64_t b) {
    for (int64_t o = 0; o < s->outer; o++) {
        int64_t x = (o * s->count + a) * s->inner, y = (o * s->count + b) * s->inner;
        for (int64_t end = x + s->inner; x < end; x++, y++) {
            int order = s->keys ? (s->keys[x] > s->keys[y]) - (s->keys[x] < s->keys[y])
                                : compare_strings(&s->strings[x], &s->strings[y]);
            if (order)
                return order;
        }
    }
    return 0;
}

static int compare_positions(const void *first, const void *second, void *context) {
    int64_t a = *(const int64_t *)first, b = *(const int64_t *)second;
    int order = compare_slices(context, a, b);
    return order ? order : (a > b) - (a < b);
}

static tarn_status *read_slices(region *r, const tensor *data, int axis, slices *s) {
    const shape *dims = &data->shape;
    *s = (slices){tensor_count(data) ? shape_span(dims, 0, axis) : 0, dims->dims[axis],
                  shape_span(dims, axis + 1, dims->rank) * part_count(data->type)};
    if (data->type == TARN_STRING) {
        s->strings = data->data;
        return NULL;
    }
    int64_t count = s->outer * s->count * s->inner;
    void *keys;
    TRY(region_buffer(r, (size_t)count * sizeof(uint64_t), &keys));
    load_sort_keys((strip){part_type(data->type), data->data, 0, 1}, keys, count);
    s->keys = keys;
    return NULL;
}

/* Equal slices keep their order. Those of a few numbers are sorted by each in turn, the last first.
 */
static tarn_status *sort_slices(region *r, slices *s, int64_t *order) {
    enum { MOST_NUMBERS = 8 };
    for (int64_t i = 0; i < s->count; i++)
        order[i] = i;
    if (!s->keys || s->outer * s->inner > MOST_NUMBERS) {
        qsort_r(order, (size_t)s->count, sizeof *order, compare_positions, s);
        return NULL;
    }
    void *memory;
    TRY(region_buffer(r, 2 * (size_t)s->count * sizeof(keyed), &memory));
    keyed *items = memory;
    for (int64_t k = s->outer * s->inner - 1; k >= 0; k--) {
        const uint64_t *keys = s->keys + k / s->inner * s->count * s->inner + k % s->inner;
        for (int64_t i = 0; i < s->count; i++)
            items[i] = (keyed){keys[order[i] * s->inner], order[i]};
        const keyed *sorted = sort_keyed(items, items + s->count, s->count);
        for (int64_t i = 0; i < s->count; i++)
            order[i] = sorted[i].index;
    }
    return NULL;
}

static tarn_status *evaluate_unique(evaluation *e) {
    tensor data;
    int axis;
    slices s;
    TRY(read_data(e, &data, &axis));
    TRY(read_slices(e->memory, &data, axis, &s));
    void *memory;
    TRY(region_buffer(e->memory, 5 * (size_t)s.count * sizeof(int64_t), &memory));
    int64_t *order = memory, *earliest = order + s.count, *firsts = earliest + s.count;
    int64_t *groups = firsts + s.count, *sizes = groups + s.count, found = 0;
    TRY(sort_slices(e->memory, &s, order));
    bool are_numbers = s.keys && s.outer * s.inner == 1;
    for (int64_t i = 0, first = 0; i < s.count; i++) {
        bool repeats = i && (are_numbers ? s.keys[first] == s.keys[order[i]]
                                         : !compare_slices(&s, first, order[i]));
        first = earliest[order[i]] = repeats ? first : order[i];
    }
    /* In either order, a slice comes after the earliest of its equals. */
    for (int64_t i = 0; i < s.count; i++) {
        int64_t slice = ((const select_params *)e->node->params)->sorted ? order[i] : i;
        if (earliest[slice] == slice) {
            groups[slice] = found;
            sizes[found] = 0;
            firsts[found++] = slice;
        }
        groups[slice] = groups[earliest[slice]];
        sizes[groups[slice]]++;
    }
    tensor lists[] = {position_list(firsts, found), position_list(groups, s.count),
                      position_list(sizes, found)};
    for (int i = 0; i < 3; i++)
        TRY(value_copy_tensor(&lists[i], &e->out[i + 1]));
    return take_slices(&data, axis, &lists[0], &e->out[0]);
}

const kernel portable_select_kernels[] = {
    {"NonZero", .evaluate = evaluate_nonzero},
    {"Compress", .evaluate = evaluate_compress},
    {"Unique", .evaluate = evaluate_unique},
    {0},
};
