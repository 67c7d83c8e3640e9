/* NonZero, Compress and Unique. */
#include "backends/cpu/support/copy.h"
#include "backends/cpu/support/indices.h"
#include "backends/cpu/support/sort.h"
#include "backends/cpu/support/sort_keys.h"
#include "backends/cpu/support/value_parts.h"
#include "base/map.h"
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

/* The slices along an axis, each as `width` neighbouring sort keys or strings. */
typedef struct slices {
    int64_t count, width;
    const uint64_t *keys;
    const tarn_string *strings;
} slices;

static tarn_status *read_slices(region *r, const tensor *data, int axis, slices *s) {
    const shape *dims = &data->shape;
    int64_t outer = tensor_count(data) ? shape_span(dims, 0, axis) : 0,
            parts = part_count(data->type);
    int64_t inner = shape_span(dims, axis + 1, dims->rank) * parts;
    *s = (slices){dims->dims[axis], outer * inner};
    size_t size = data->type == TARN_STRING ? sizeof(tarn_string) : sizeof(uint64_t);
    void *stored = data->data, *gathered;
    if (data->type != TARN_STRING) {
        TRY(region_buffer(r, (size_t)(s->count * s->width) * size, &stored));
        load_sort_keys((strip){part_type(data->type), data->data, 0, 1}, stored,
                       s->count * s->width);
    }
    gathered = stored;
    if (outer > 1) {
        TRY(region_buffer(r, (size_t)(s->count * s->width) * size, &gathered));
        walk w = {
            3, {s->count, outer, inner}, {{s->width, inner, 1}, {inner, s->count * inner, 1}}};
        copy_strided(&w, size, gathered, stored);
    }
    s->keys = data->type == TARN_STRING ? NULL : gathered;
    s->strings = gathered;
    return NULL;
}

/* Bytes that are equal only for equal slices. */
static tarn_status *identify(region *r, const slices *s, int64_t slice, tarn_string *bytes) {
    if (s->keys) {
        *bytes = (tarn_string){(const char *)(s->keys + slice * s->width),
                               (size_t)s->width * sizeof *s->keys};
        return NULL;
    }
    const tarn_string *texts = s->strings + slice * s->width;
    size_t size = 0;
    for (int64_t i = 0; i < s->width; i++)
        /* NOLINTNEXTLINE(clang-analyzer-core.*): without keys there are strings */
        size += sizeof size + texts[i].size;
    char *next;
    NEW(r, next, size + 1);
    *bytes = (tarn_string){next, size};
    for (int64_t i = 0; i < s->width; next += sizeof size + texts[i++].size) {
        memcpy(next, &texts[i].size, sizeof size);
        memcpy(next + sizeof size, texts[i].size ? texts[i].data : "", texts[i].size);
    }
    return NULL;
}

/* Equal slices form a group. For each group there is its first slice and its size. */
typedef struct grouping {
    int64_t count;
    int64_t *firsts, *sizes, *groups;
} grouping;

/* Numbers the groups as they first occur. */
static tarn_status *find_groups(region *r, const slices *s, grouping *g) {
    void *memory;
    TRY(region_buffer(r, 3 * (size_t)s->count * sizeof(int64_t), &memory));
    *g = (grouping){0, memory, (int64_t *)memory + s->count, (int64_t *)memory + 2 * s->count};
    map known = {0};
    for (int64_t slice = 0; slice < s->count; slice++) {
        tarn_string bytes;
        TRY(identify(r, s, slice, &bytes));
        int64_t *size = map_get(&known, bytes.data, bytes.size);
        if (!size) {
            g->firsts[g->count] = slice;
            *(size = &g->sizes[g->count++]) = 0;
            TRY(map_put(r, &known, bytes.data, bytes.size, size));
        }
        ++*size;
        g->groups[slice] = size - g->sizes;
    }
    return NULL;
}

static int compare_slices(const void *first, const void *second, void *context) {
    const slices *s = context;
    int64_t a = ((const keyed *)first)->index * s->width,
            b = ((const keyed *)second)->index * s->width;
    int order = 0;
    for (int64_t end = a + s->width; a < end && !order; a++, b++)
        order = s->keys ? (s->keys[a] > s->keys[b]) - (s->keys[a] < s->keys[b])
                        : compare_strings(&s->strings[a], &s->strings[b]);
    return order;
}

/* Numbers them by their values. */
static tarn_status *sort_groups(region *r, slices *s, grouping *g) {
    void *memory;
    TRY(region_buffer(r, (size_t)g->count * (2 * sizeof(keyed) + sizeof(int64_t)), &memory));
    keyed *items = memory;
    int64_t *renumbered = (int64_t *)(items + 2 * g->count);
    bool are_numbers = s->keys && s->width == 1;
    for (int64_t i = 0; i < g->count; i++)
        items[i] = (keyed){are_numbers ? s->keys[g->firsts[i]] : 0, g->firsts[i]};
    if (are_numbers)
        items = sort_keyed(items, items + g->count, g->count);
    else
        qsort_r(items, (size_t)g->count, sizeof *items, compare_slices, s);
    for (int64_t i = 0; i < g->count; i++) {
        g->firsts[i] = items[i].index;
        g->sizes[i] = 0;
        renumbered[g->groups[items[i].index]] = i;
    }
    for (int64_t slice = 0; slice < s->count; slice++)
        g->sizes[g->groups[slice] = renumbered[g->groups[slice]]]++;
    return NULL;
}

static tarn_status *evaluate_unique(evaluation *e) {
    tensor data;
    int axis;
    slices s;
    grouping g;
    TRY(read_data(e, &data, &axis));
    TRY(read_slices(e->memory, &data, axis, &s));
    TRY(find_groups(e->memory, &s, &g));
    if (((const select_params *)e->node->params)->sorted)
        TRY(sort_groups(e->memory, &s, &g));
    tensor lists[] = {position_list(g.firsts, g.count), position_list(g.groups, s.count),
                      position_list(g.sizes, g.count)};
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
