/* TopK. A line is dealt into about 2k groups, and the kth best of the groups' best is a bound that
 * at least k elements reach, and seldom many more, whatever their order. Only those are sorted. */
#include "backends/backend.h"
#include "backends/cpu/simd/order/extremes.h"
#include "backends/cpu/support/copy.h"
#include "backends/cpu/support/scratch.h"
#include "backends/cpu/support/sort.h"
#include "backends/cpu/support/sort_keys.h"
#include "base/parallel.h"
#include "graph/ops/math/order.h"

enum { MOST_COUNTED = 128, LINES_AT_ONCE = 256 };

typedef struct selector {
    const step *step;
    search search;
    int64_t k, groups;
    int64_t room; /* for a line, in whole vectors */
    size_t keys_at, items_at;
} selector;

/* The largest key that at least k of `keys` reach. */
static int32_t kth_largest(const int32_t *keys, int64_t count, int64_t k, keyed *items) {
    if (count > MOST_COUNTED) {
        for (int64_t i = 0; i < count; i++)
            items[i] = (keyed){falling_key(keys[i]), i};
        return keys[sort_keyed(items, items + count, count)[k - 1].index];
    }
    int32_t bound = INT32_MIN;
    for (int64_t i = 0; i < count; i += LANES) {
        vint own = vload_int(keys + i), below = {0};
        for (int64_t j = 0; j < count; j++)
            below -= own > keys[j];
        vint reached = (vint)vselect(below <= (int32_t)(count - k), (vfloat)own,
                                     (vfloat)((vint){0} + INT32_MIN));
        for (int lane = 0; lane < LANES; lane++)
            bound = reached[lane] > bound ? reached[lane] : bound;
    }
    return bound;
}

static int32_t find_bound(const selector *t, const int32_t *keys, int32_t *bests, keyed *items) {
    int64_t groups = t->groups;
    if (2 * groups > t->room)
        return INT32_MIN;
    memcpy(bests, keys, (size_t)groups * sizeof *keys);
    for (int64_t at = groups; at < t->room; at += groups) {
        for (int64_t i = 0; i < min_i64(groups, t->room - at); i += LANES)
            vstore(bests + i, (vfloat)vmax_int(vload_int(bests + i), vload_int(keys + at + i)));
    }
    return kth_largest(bests, groups, t->k, items);
}

/* Lists those that reach the bound. Of exact keys that only equal it, k are enough. */
static int64_t list_candidates(const selector *t, const int32_t *keys, int32_t bound,
                               keyed *items) {
    int64_t count = 0, length = t->search.length;
    int64_t ties_left = keys_are_exact(t->search.ranking.type) ? t->k : length;
    for (int64_t at = 0; at < length; at += LANES) {
        vint v = vload_int(keys + at);
        for (unsigned lanes = vmask_bits(ties_left > 0 ? v >= bound : v > bound); lanes;
             lanes &= lanes - 1) {
            int64_t i = at + __builtin_ctz(lanes);
            if (i >= length)
                break;
            items[count++] = (keyed){falling_key(keys[i]), i};
            ties_left -= keys[i] == bound;
        }
    }
    return count;
}

static void take_exact_keys(const selector *t, int64_t offset, keyed *items, int64_t count) {
    const ranking *r = &t->search.ranking;
    uint64_t flip =
        (r->reversed ? 0 : UINT64_MAX) ^ (r->type == TARN_INT64 ? (uint64_t)1 << 63 : 0);
    for (int64_t i = 0; i < count; i++) {
        uint64_t bits = ((const uint64_t *)t->search.x)[offset + items[i].index * t->search.inner];
        items[i].key = (r->type == TARN_FLOAT64 ? float64_sort_key(bits) : bits) ^ flip;
    }
}

static void write_line(const selector *t, int64_t outer, int64_t column, const keyed *best) {
    const tensor *out = t->step->call.out;
    int64_t inner = t->search.inner, size = (int64_t)tarn_dtype_size(out->type);
    const char *from =
        (const char *)t->search.x + (outer * t->search.length * inner + column) * size;
    for (int64_t i = 0, at = outer * t->k * inner + column; i < t->k; i++, at += inner) {
        /* NOLINTNEXTLINE(clang-analyzer-core.*): k items were selected */
        copy_bytes((char *)out[0].data + at * size, from + best[i].index * inner * size,
                   (size_t)size);
        if (tensor_present(&out[1]))
            ((int64_t *)out[1].data)[at] = best[i].index;
    }
}

static void select_many(void *context, int64_t begin, int64_t end, int thread) {
    const selector *t = context;
    int32_t *keys = (int32_t *)scratch_at(t->step, t->keys_at) + 2 * t->room * thread;
    keyed *items = (keyed *)scratch_at(t->step, t->items_at) + 2 * t->room * thread;
    int64_t length = t->search.length, inner = t->search.inner;
    for (int64_t line = begin; line < end; line++) {
        int64_t offset = line / inner * length * inner + line % inner;
        SIMD(load_keys)
        (&t->search.ranking, tensor_at(t->step->call.in, offset), inner, length, keys);
        int64_t count = list_candidates(t, keys, find_bound(t, keys, keys + t->room, items), items);
        if (!keys_are_exact(t->search.ranking.type))
            take_exact_keys(t, offset, items, count);
        write_line(t, line / inner, line % inner, sort_keyed(items, items + count, count));
    }
}

static void select_one(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const selector *t = context;
    int64_t positions[LINES_AT_ONCE], inner = t->search.inner;
    for (int64_t line = begin; line < end; line++) {
        int64_t i = (line - begin) % LINES_AT_ONCE;
        if (!i)
            SIMD(find_extremes)(&t->search, line, min_i64(line + LINES_AT_ONCE, end), positions);
        write_line(t, line / inner, line % inner, &(keyed){.index = positions[i]});
    }
}

static tarn_status *run_top_k(step *s) {
    selector *t = s->state;
    t->step = s;
    t->search.x = s->call.in[0].data;
    parallel_for(tensor_count(s->call.out) / t->k, 2 * t->search.length + 32 * t->k,
                 t->k == 1 ? select_one : select_many, t);
    return NULL;
}

static tarn_status *prepare_top_k(prepare_context *context, step *s) {
    const tensor *x = s->call.in;
    int axis = call_axis(&s->call);
    int64_t length = x->shape.dims[axis], k = s->call.out[0].shape.dims[axis];
    if (length > INT32_MAX)
        return declined();
    selector *t;
    NEW(context->memory, t, 1);
    *t = (selector){.search = {{x->type, ((const rank_params *)s->call.params)->smallest},
                               .length = length,
                               shape_span(&x->shape, axis + 1, x->shape.rank)},
                    k,
                    round_up(2 * k, LANES),
                    round_up(length, LANES)};
    s->state = t;
    s->run = run_top_k;
    /* No more threads take part than there are lines. */
    int64_t threads = k == 1 ? 0 : min_i64(parallel_threads(), tensor_count(x) / length);
    TRY(scratch_reserve(s, threads, 2 * t->room, sizeof(int32_t), &t->keys_at));
    return scratch_reserve(s, threads, 2 * t->room, sizeof(keyed), &t->items_at);
}

const kernel SIMD(top_k_kernels)[] = {{"TopK", prepare_top_k}, {0}};
