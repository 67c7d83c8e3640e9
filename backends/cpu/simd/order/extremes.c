/* ArgMax, ArgMin and Hardmax. */
#include "backends/cpu/simd/order/extremes.h"

#include "backends/backend.h"
#include "backends/cpu/support/copy.h"
#include "base/parallel.h"
#include "graph/ops/math/order.h"
#include "graph/ops/nn/softmax.h"

#include <math.h>

enum { BLOCK = 1024, LEAST_LONG_ROW = 2 * LANES };

static const char *element_at(const search *s, int64_t offset) {
    return (const char *)s->x + offset * (int64_t)tarn_dtype_size(s->ranking.type);
}

/* `count` lines whose first elements lie `step` apart. */
static void search_columns(const search *s, int64_t offset, int64_t step, int64_t count,
                           int64_t *positions) {
    _Alignas(VECTOR_BYTES) int32_t best[BLOCK], keys[BLOCK], found[BLOCK] = {0};
    SIMD(load_keys)(&s->ranking, element_at(s, offset), step, count, best);
    int32_t on_ties = -s->last_of_equals;
    for (int32_t row = 1; row < s->length; row++) {
        SIMD(load_keys)(&s->ranking, element_at(s, offset + row * s->inner), step, count, keys);
        for (int64_t i = 0; i < count; i += LANES) {
            vint key = vload_int(keys + i), most = vload_int(best + i);
            vint wins = (key > most) | ((key == most) & on_ties);
            vstore(best + i, (vfloat)vmax_int(key, most));
            vstore(found + i, (vfloat)vmax_int(vload_int(found + i), wins & row));
        }
    }
    for (int64_t i = 0; i < count; i++)
        positions[i] = found[i];
}

/* In every lane. */
INLINE vint largest_lane(vint v) {
    UNROLLED for (int apart = 1; apart < LANES; apart *= 2) v =
        vmax_int(v, vpermute(v, vlane_numbers() ^ apart));
    return v;
}

/* Reads whole vectors, and ignores what lies past `count` in them. */
INLINE int32_t best_of_block(const int32_t *keys, int32_t count, bool last, int32_t *position) {
    const vint least = (vint){0} + INT32_MIN, lanes = vlane_numbers();
    int32_t whole = (count - 1) / LANES * LANES, flip = last ? 0 : -1;
    vint exists = lanes < count - whole;
    vint tail = (vint)vselect(exists, vload(keys + whole), (vfloat)least), most = tail;
    for (int32_t i = 0; i < whole; i += LANES)
        most = vmax_int(most, vload_int(keys + i));
    most = largest_lane(most);
    /* The position that is wanted gets the highest mark, and none is 0. */
    vint marks = (tail == most) & exists & (((lanes + whole) ^ flip) + 2 * BLOCK);
    for (int32_t i = 0; i < whole; i += LANES)
        marks = vmax_int(marks, (vload_int(keys + i) == most) & (((lanes + i) ^ flip) + 2 * BLOCK));
    *position = (largest_lane(marks)[0] - 2 * BLOCK) ^ flip;
    return most[0];
}

static void search_rows(const search *s, int64_t offset, int64_t rows, int64_t *positions) {
    int32_t keys[BLOCK + LANES], position, length = (int32_t)s->length;
    for (int64_t row = 0, together = BLOCK / length; together && row < rows; row += together) {
        int64_t count = min_i64(together, rows - row);
        SIMD(load_keys)(&s->ranking, element_at(s, offset + row * length), 1, count * length, keys);
        for (int64_t i = 0; i < count; i++) {
            best_of_block(keys + i * length, length, s->last_of_equals, &position);
            positions[row + i] = position;
        }
    }
    for (int64_t row = 0; length > BLOCK && row < rows; row++) {
        for (int64_t at = 0, best = INT64_MIN; at < length; at += BLOCK) {
            int64_t count = min_i64(BLOCK, length - at);
            SIMD(load_keys)(&s->ranking, element_at(s, offset + row * length + at), 1, count, keys);
            int64_t key = best_of_block(keys, (int32_t)count, s->last_of_equals, &position);
            if (key + s->last_of_equals > best) {
                best = key;
                positions[row] = at + position;
            }
        }
    }
}

/* One line. Most elements lose to the best so far, in one comparison. */
static int64_t search_doubles(const search *s, int64_t offset) {
    const double *x = (const double *)s->x + offset;
    double sign = s->ranking.reversed ? -1 : 1, best = sign * x[0];
    bool nan_is_best = s->ranking.nan_wins || !s->ranking.reversed;
    int64_t position = 0;
    for (int64_t i = 1, length = s->length, inner = s->inner; i < length; i++) {
        double next = sign * x[i * inner];
        if (__builtin_expect(next < best, true))
            continue;
        bool ties = next == best || (isnan(next) && isnan(best));
        if (ties ? s->last_of_equals : isnan(next) ? nan_is_best : !isnan(best) || !nan_is_best) {
            best = next;
            position = i;
        }
    }
    return position;
}

static int64_t search_integers(const search *s, int64_t offset) {
    const uint64_t *x = (const uint64_t *)s->x + offset;
    uint64_t flip = (s->ranking.reversed ? UINT64_MAX : 0) ^
                    (uint64_t)(s->ranking.type == TARN_INT64) << 63,
             best = 0;
    int64_t position = 0;
    for (int64_t i = 0, length = s->length, inner = s->inner; i < length; i++) {
        uint64_t key = x[i * inner] ^ flip;
        if (__builtin_expect(key >= best, false) && (s->last_of_equals || key > best)) {
            best = key;
            position = i;
        }
    }
    return position;
}

void SIMD(find_extremes)(const search *s, int64_t begin, int64_t end, int64_t *positions) {
    for (int64_t count; begin < end; begin += count, positions += count) {
        int64_t column = begin % s->inner, offset = (begin - column) * s->length + column;
        count = min_i64(min_i64(BLOCK, end - begin), s->inner == 1 ? BLOCK : s->inner - column);
        int64_t step = s->inner == 1 ? s->length : 1;
        if (!keys_are_exact(s->ranking.type)) {
            for (int64_t i = 0; i < count; i++)
                positions[i] = (s->ranking.type == TARN_FLOAT64 ? search_doubles : search_integers)(
                    s, offset + i * step);
        } else if (s->inner == 1 && s->length >= LEAST_LONG_ROW) {
            search_rows(s, offset, count, positions);
        } else {
            search_columns(s, offset, step, count, positions);
        }
    }
}

typedef struct job {
    search search;
    const tensor *y;
} job;

static void write_positions(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const job *j = context;
    SIMD(find_extremes)(&j->search, begin, end, (int64_t *)j->y->data + begin);
}

static tarn_status *run_arg_extreme(step *s) {
    const rank_params *p = s->call.params;
    const tensor *x = s->call.in;
    int axis = call_axis(&s->call);
    bool is_innermost = x->layout == LAYOUT_CHANNELS_LAST;
    job j = {{{x->type, p->smallest, true},
              x->data,
              x->shape.dims[axis],
              is_innermost ? 1 : shape_span(&x->shape, axis + 1, x->shape.rank),
              p->last_of_equals},
             s->call.out};
    parallel_for(tensor_count(j.y), 2 * j.search.length, write_positions, &j);
    return NULL;
}

static tarn_status *prepare_arg_extreme(prepare_context *context, step *s) {
    (void)context;
    int axis = call_axis(&s->call);
    if (axis != 1)
        s->call.in[0].layout = LAYOUT_PLAIN;
    s->call.out[0].layout = LAYOUT_PLAIN;
    s->run = run_arg_extreme;
    return s->call.in[0].shape.dims[axis] <= INT32_MAX ? NULL : declined();
}

static void write_ones(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const job *j = context;
    int64_t positions[BLOCK] = {0}, length = j->search.length, inner = j->search.inner;
    size_t size = tarn_dtype_size(j->y->type);
    uint64_t one;
    store_real(j->y->type, &one, 0, 1);
    for (int64_t line = begin; line < end; line++) {
        if ((line - begin) % BLOCK == 0)
            SIMD(find_extremes)(&j->search, line, min_i64(line + BLOCK, end), positions);
        int64_t at =
            (line / inner * length + positions[(line - begin) % BLOCK]) * inner + line % inner;
        copy_bytes((char *)j->y->data + (size_t)at * size, &one, size);
    }
}

static tarn_status *run_hardmax(step *s) {
    const softmax_params *p = s->call.params;
    job j = {{{s->call.in[0].type}, s->call.in[0].data, p->length, p->inner}, s->call.out};
    fill_tensor(j.y, &(uint64_t){0});
    parallel_for(p->outer * p->inner, 2 * p->length, write_ones, &j);
    return NULL;
}

static tarn_status *prepare_hardmax(prepare_context *context, step *s) {
    (void)context;
    const softmax_params *p = s->call.params;
    s->run = run_hardmax;
    return p->kind == SOFTMAX_HARD && p->length <= INT32_MAX ? NULL : declined();
}

const kernel SIMD(extreme_kernels)[] = {
    {"arg_extreme", prepare_arg_extreme, KERNEL_PICKS_LAYOUTS},
    {"softmax", prepare_hardmax, .priority = PRIORITY_SPECIAL},
    {0},
};
