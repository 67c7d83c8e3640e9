/* Engine "normalize" on float32. */
#include "graph/ops/nn/normalize.h"
#include "backends/cpu/simd/in_double.h"
#include "backends/cpu/simd/norm/group_norm.h"
#include "backends/cpu/simd/spans.h"
#include "base/parallel.h"

static const float *data_or(const call *c, int input, const float *neutral) {
    return tensor_present(call_input(c, input)) ? c->in[input].data : neutral;
}

enum { ROWS_AT_ONCE = 8, LONGEST_SHORT_ROW = 256, COLUMNS = 512 };

/* Of x, the scale and the bias: where the elements of one statistic start. */
typedef struct origin {
    const float *x, *scale, *bias;
    float *y;
} origin;

static origin origin_at(const normalizer *z, const cursor *c, int64_t i) {
    static const float one = 1, zero = 0;
    int64_t at = c->offset[0] + i * walk_step(&z->kept, 0);
    return (origin){(const float *)z->call->in[0].data + at,
                    data_or(z->call, 1, &one) + c->offset[1] + i * walk_step(&z->kept, 1),
                    data_or(z->call, 2, &zero) + c->offset[2] + i * walk_step(&z->kept, 2),
                    (float *)z->call->out[0].data + at};
}

static fold spread_of(const normalize_params *p) {
    return p->kind == NORMALIZE_L1 ? FOLD_ABS : FOLD_SQUARE;
}

INLINE void apply_run(const walk *w, origin o, const int64_t *offsets, int64_t length, float centre,
                      float factor) {
    vfloat room[2];
    operand scale = operand_from(o.scale + offsets[1], walk_step(w, 1), &room[0]);
    operand bias = operand_from(o.bias + offsets[2], walk_step(w, 2), &room[1]);
    const float *x = o.x + offsets[0];
    float *y = o.y + offsets[0];
    FOR_VECTORS(length, {
        vfloat v = (vload_lanes(x + i, n) - centre) * factor;
        vstore_lanes(y + i, vfma(v, operand_load(scale, i, n), operand_load(bias, i, n)), n);
    });
}

static statistics apply(const normalizer *z, origin o, statistics found) {
    const walk *w = &z->covered;
    float centre = (float)found.centre, factor = (float)found.factor;
    if (!factor_is_sound(found.factor))
        return SIMD(normalize_in_double)(z->call->params, w, o.x, o.scale, o.bias, o.y);
    if (w->rank == 1) {
        apply_run(w, o, (int64_t[3]){0}, z->count, centre, factor);
    } else {
        for (cursor c = cursor_start(w, 0, z->count); c.length; cursor_next(w, &c))
            apply_run(w, o, c.offset, c.length, centre, factor);
    }
    return (statistics){found.centre, factor};
}

static void measure_rows(const normalizer *z, const float *x, int64_t rows, statistics *found) {
    const normalize_params *p = z->call->params;
    int64_t pitch = walk_step(&z->kept, 0);
    float centres[ROWS_AT_ONCE] = {0};
    double totals[ROWS_AT_ONCE] = {0};
    if (normalize_is_centred(p)) {
        /* Measuring from the first element keeps a large mean from swamping the variation. */
        for (int64_t i = 0; i < rows; i++)
            centres[i] = isfinite(x[i * pitch]) ? x[i * pitch] : 0;
        SIMD(fold_rows)(FOLD_SUM, x, rows, pitch, z->count, centres, totals);
    }
    for (int64_t i = 0; i < rows; i++) {
        found[i].centre = centres[i] + totals[i] / (double)z->count;
        centres[i] = (float)found[i].centre;
    }
    SIMD(fold_rows)(spread_of(p), x, rows, pitch, z->count, centres, totals);
    for (int64_t i = 0; i < rows; i++)
        found[i].factor = normalize_factor(p, totals[i], z->count);
}

static void normalize_rows(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const normalizer *z = context;
    int64_t together = z->count <= LONGEST_SHORT_ROW ? ROWS_AT_ONCE : 1;
    statistics found[ROWS_AT_ONCE];
    for (cursor c = cursor_start(&z->kept, begin, end); c.length; cursor_next(&z->kept, &c)) {
        for (int64_t first = 0; first < c.length; first += together) {
            int64_t rows = min_i64(together, c.length - first);
            measure_rows(z, origin_at(z, &c, first).x, rows, found);
            for (int64_t i = 0; i < rows; i++) {
                statistics used = apply(z, origin_at(z, &c, first + i), found[i]);
                normalize_report(z->call, begin++, used.centre, used.factor);
            }
        }
    }
}

/* LpNormalization along an outer axis. Its sums lie side by side. */
static void normalize_columns(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const normalizer *z = context;
    const normalize_params *p = z->call->params;
    int64_t pitch = walk_step(&z->covered, 0), extent = z->count * pitch;
    for (cursor c = cursor_start(&z->kept, begin, end); c.length; cursor_next(&z->kept, &c)) {
        for (int64_t first = 0; first < c.length; first += COLUMNS) {
            origin o = origin_at(z, &c, first);
            int64_t count = min_i64(COLUMNS, c.length - first);
            double factors[COLUMNS];
            SIMD(sum_columns_in_double)(spread_of(p), &z->covered, o.x, count, factors);
            for (int64_t i = 0; i < count; i++)
                factors[i] = normalize_factor(p, factors[i], z->count);
            for (int64_t at = 0; at < extent; at += pitch) {
#pragma omp simd
                for (int64_t i = 0; i < count; i++)
                    o.y[at + i] = (float)(o.x[at + i] * factors[i]);
            }
        }
    }
}

static bool has_rows(const normalizer *z) {
    return walk_count(&z->kept) == 1 || walk_step(&z->kept, 0) >= z->count;
}

static tarn_status *run_normalize(step *s) {
    normalizer *z = s->state;
    z->call = &s->call;
    parallel_for(walk_count(&z->kept), 3 * z->count,
                 has_rows(z) ? normalize_rows : normalize_columns, z);
    return NULL;
}

static tarn_status *prepare_normalize(prepare_context *context, step *s) {
    const call *c = &s->call;
    if (c->in[0].type != TARN_FLOAT32 || c->out[0].type != TARN_FLOAT32 || step_has_empty_input(s))
        return declined();
    normalizer *z;
    NEW(context->memory, z, 1);
    normalizer_start(z, c);
    if (!has_rows(z) && ((const normalize_params *)c->params)->kind < NORMALIZE_L1)
        return declined();
    s->in_place_inputs = INPUT(0);
    s->state = z;
    s->run = run_normalize;
    return NULL;
}

const kernel SIMD(normalize_kernels)[] = {
    {"normalize", SIMD(prepare_channels_last_groups), KERNEL_PICKS_LAYOUTS, PRIORITY_SPECIAL},
    {"normalize", prepare_normalize},
    {0},
};
