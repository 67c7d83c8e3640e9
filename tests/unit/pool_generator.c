#include "tests/unit/pool_generator.h"

#include "tests/unit/model_builder.h"

#include <math.h>
#include <stdlib.h>

int pool_case_count(int usual) {
    const char *rounds = getenv("TARN_TEST_ROUNDS");
    return usual * (int)clamp_i64(rounds ? strtol(rounds, NULL, 10) : 1, 1, 100000);
}

int64_t random_between(uint64_t *seed, int64_t least, int64_t most) {
    *seed = *seed * 6364136223846793005u + 1442695040888963407u;
    return least + (int64_t)(*seed >> 33) % (most - least + 1);
}

static bool one_in(uint64_t *seed, int odds) {
    return random_between(seed, 1, odds) == 1;
}

/* From 1 to `most`, with each power of two about as likely. */
static int64_t random_size(uint64_t *seed, int64_t most) {
    return (int64_t)pow((double)most + 1, (double)random_between(seed, 0, 999) / 1000);
}

static tarn_pool_axis random_window(uint64_t *seed, pool_style style) {
    tarn_pool_axis w = {.stride = 1, .dilation = 1};
    if (style == STYLE_CNN) {
        w.kernel = one_in(seed, 6) ? random_between(seed, 1, 7) : random_between(seed, 2, 3);
        w.stride = one_in(seed, 6) ? w.kernel : random_between(seed, 1, 2);
        w.pad_begin = w.pad_end = one_in(seed, 2) ? w.kernel / 2 : 0;
        return w;
    }
    bool large = style == STYLE_LARGE_WINDOW || (style == STYLE_LARGE && one_in(seed, 4));
    w.kernel = random_between(seed, 1, large ? 33 : style == STYLE_MANY_AXES ? 3 : 5);
    if (one_in(seed, large ? 4 : 1))
        w.stride = random_size(seed, large ? w.kernel + 1 : 5);
    if (one_in(seed, 4))
        w.dilation = random_between(seed, 2, 4);
    int64_t most_padding = one_in(seed, 6) ? w.kernel * w.dilation + 2 : w.kernel / 2;
    w.pad_begin = random_between(seed, 0, most_padding);
    w.pad_end = random_between(seed, 0, most_padding);
    return w;
}

static shape random_input_shape(uint64_t *seed, pool_style style) {
    shape s = {.rank = one_in(seed, 2) ? 4 : (int)random_between(seed, 3, 5)};
    if (style == STYLE_MANY_AXES)
        s.rank = (int)random_between(seed, 6, MAX_RANK);
    if (style == STYLE_ANY_AXES)
        s.rank = (int)random_between(seed, 1, 6);
    int64_t longest = style == STYLE_MANY_AXES ? 4 : style == STYLE_ODD ? 12 : 70;
    for (int a = 0; a < s.rank; a++)
        s.dims[a] = one_in(seed, 2) ? random_size(seed, longest) : random_between(seed, 1, longest);
    if (style == STYLE_ANY_AXES)
        return s;
    s.dims[0] = random_size(seed, 3);
    if (style != STYLE_CHANNELS_LAST)
        s.dims[1] = random_size(seed, longest);
    if (style == STYLE_LARGE || (s.rank == 3 && style != STYLE_ODD))
        s.dims[random_between(seed, 2, s.rank - 1)] *= random_size(seed, 2000);
    return s;
}

static void choose_axes(uint64_t *seed, pool_style style, pool_case *c) {
    int rank = c->input.rank;
    for (int a = 0; a < rank; a++)
        c->axes[a].axis = a + (style == STYLE_ANY_AXES ? 0 : style == STYLE_CHANNELS_LAST ? 1 : 2);
    c->axis_count = rank - 2;
    if (style != STYLE_ANY_AXES)
        return;
    for (int a = rank - 1; a > 0; a--) {
        tarn_pool_axis *other = &c->axes[random_between(seed, 0, a)], held = *other;
        *other = c->axes[a];
        c->axes[a] = held;
    }
    c->axis_count = (int)random_size(seed, rank);
}

static void choose_geometry(uint64_t *seed, pool_style style, pool_case *c) {
    static const char *const auto_pads[] = {"VALID", "SAME_UPPER", "SAME_LOWER"};
    c->input = random_input_shape(seed, style);
    choose_axes(seed, style, c);
    bool usual = style >= STYLE_ANY_AXES && one_in(seed, 2);
    bool square = (usual || style == STYLE_CNN) && !one_in(seed, 5);
    tarn_pool_axis w = {0};
    for (int i = 0; i < c->axis_count; i++) {
        if (c->global)
            w = (tarn_pool_axis){0, c->input.dims[c->axes[i].axis], 1, 1};
        else if (i == 0 || !square)
            w = random_window(seed, usual ? STYLE_CNN : style);
        w.axis = c->axes[i].axis;
        c->axes[i] = w;
    }
    if (c->global)
        return;
    c->ceil_mode = one_in(seed, 3);
    c->auto_pad = one_in(seed, 6) ? auto_pads[random_between(seed, 0, 2)] : NULL;
}

static bool affordable(uint64_t *seed, pool_style style, const pool_case *c) {
    double inputs = 1, outputs = 1, taps = 1;
    for (int a = 0; a < c->input.rank; a++)
        inputs *= (double)c->input.dims[a];
    if (style == STYLE_LARGE ? inputs < 40000 || inputs > 160000 : inputs > 16000)
        return false;
    shape out = oracle_shape(c);
    for (int a = 0; a < out.rank; a++) {
        if (out.dims[a] < 0)
            return false;
        outputs *= (double)out.dims[a];
    }
    for (int i = 0; i < c->axis_count; i++)
        taps *= (double)c->axes[i].kernel;
    if (outputs == 0)
        return one_in(seed, 40);
    return outputs * (taps + 3 * out.rank) <= (style == STYLE_LARGE ? 1500000 : 200000);
}

pool_case random_pool(uint64_t *seed, pool_style style) {
    static const tarn_dtype types[] = {TARN_FLOAT32, TARN_FLOAT32, TARN_FLOAT32,
                                       TARN_FLOAT32, TARN_FLOAT16, TARN_BFLOAT16,
                                       TARN_FLOAT64, TARN_INT8,    TARN_UINT8};
    pool_case c = {.global = style == STYLE_GLOBAL || (style == STYLE_LARGE && one_in(seed, 6))};
    c.kind = one_in(seed, 8) ? TARN_POOL_LP : one_in(seed, 3) ? TARN_POOL_AVERAGE : TARN_POOL_MAX;
    if (c.global && one_in(seed, 3))
        c.kind = TARN_POOL_AVERAGE;
    bool windowed_max = c.kind == TARN_POOL_MAX && !c.global;
    c.type = types[random_between(seed, 0, windowed_max ? 8 : 6)];
    c.indices = windowed_max && one_in(seed, 3);
    c.column_major =
        c.indices && style != STYLE_ANY_AXES && style != STYLE_CHANNELS_LAST && one_in(seed, 4);
    c.count_include_pad = c.kind == TARN_POOL_AVERAGE && !c.global && one_in(seed, 2);
    if (c.kind == TARN_POOL_LP)
        c.p = (double)random_between(seed, 1, 4);
    do
        choose_geometry(seed, style, &c);
    while (!affordable(seed, style, &c));
    return c;
}

/* Huge values stay small enough that no sum overflows float32. */
static double special_value(uint64_t *seed, const pool_case *c) {
    double huge = c->kind == TARN_POOL_LP ? 100 : c->type == TARN_FLOAT16 ? 60000 : 1e30;
    double values[] = {NAN, -NAN, INFINITY, -INFINITY, -INFINITY, huge, -huge};
    return values[random_between(seed, 0, COUNT_OF(values) - 1)];
}

double *random_pool_input(uint64_t *seed, const pool_case *c) {
    enum { SMOOTH, TIED, NEGATIVE, MOSTLY_LOWEST, FEW_SPECIAL, MANY_SPECIAL };
    static const double ties[] = {-1, -0.0, 0.0, -0.0, 0.0, 1};
    bool bytes = c->type == TARN_INT8 || c->type == TARN_UINT8;
    int mode = (int)random_between(seed, SMOOTH, bytes ? MOSTLY_LOWEST : MANY_SPECIAL);
    int64_t count = shape_count(&c->input), lowest = c->type == TARN_INT8 ? -128 : 0;
    double *x = new_array(count, sizeof(double));
    for (int64_t i = 0; i < count; i++) {
        x[i] = bytes
                   ? (double)random_between(seed, lowest, lowest + (mode == NEGATIVE ? 127 : 255))
                   : (double)random_between(seed, -4000000, mode == NEGATIVE ? -1 : 4000000) / 1e6;
        if (mode == TIED)
            x[i] = ties[random_between(seed, 0, COUNT_OF(ties) - 1)];
        if (mode == MOSTLY_LOWEST && c->kind == TARN_POOL_MAX && !one_in(seed, 12))
            x[i] = bytes ? (double)lowest : -INFINITY;
        if (mode == MANY_SPECIAL && one_in(seed, 12))
            x[i] = special_value(seed, c);
    }
    for (int i = 0; mode == FEW_SPECIAL && count && i < 2; i++)
        x[random_between(seed, 0, count - 1)] = special_value(seed, c);
    void *rounded = new_array(count, tarn_dtype_size(c->type));
    assert_success(tarn_convert(TARN_FLOAT64, x, c->type, rounded, (size_t)count));
    assert_success(tarn_convert(c->type, rounded, TARN_FLOAT64, x, (size_t)count));
    free(rounded);
    return x;
}
