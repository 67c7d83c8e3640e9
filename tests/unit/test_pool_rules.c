/* Pools that other runtimes have got wrong, with answers worked from docs/pooling.md. */
#include "tests/unit/pool_routes.h"

#include <criterion/criterion.h>
#include <math.h>
#include <stdlib.h>

typedef struct numbers {
    int64_t count;
    const double *values;
} numbers;

#define NUMBERS(...)                                                                               \
    (numbers) {                                                                                    \
        sizeof((double[]){__VA_ARGS__}) / sizeof(double), (double[]) {                             \
            __VA_ARGS__                                                                            \
        }                                                                                          \
    }
#define LINE(length) .input = {3, {1, 1, length}}
#define MAX_OF .kind = TARN_POOL_MAX
#define AVERAGE_OF .kind = TARN_POOL_AVERAGE
#define PADDED_AVERAGE_OF AVERAGE_OF, .count_include_pad = true

typedef struct example {
    pool_case pool; /* float32, over ONNX's axes, with strides and dilations of 1 unless set */
    numbers x;      /* repeated as needed; default 1, 2, 3... */
    numbers y;
    numbers indices;
} example;

static pool_case with_defaults(pool_case c) {
    c.type = c.type ? c.type : TARN_FLOAT32;
    c.axis_count = c.input.rank - 2;
    for (int i = 0; i < c.axis_count; i++) {
        tarn_pool_axis *w = &c.axes[i];
        w->axis = i + 2;
        w->kernel = c.global ? c.input.dims[i + 2] : w->kernel;
        w->stride = max_i64(w->stride, 1);
        w->dilation = max_i64(w->dilation, 1);
    }
    return c;
}

/* Holds the oracle to the answer as well. */
static void check(example e) {
    pool_case c = with_defaults(e.pool);
    double *x = new_array(shape_count(&c.input), sizeof(double));
    for (int64_t i = 0; i < shape_count(&c.input); i++)
        x[i] = e.x.count ? e.x.values[i % e.x.count] : (double)i + 1;
    pool_answer answer = oracle_forward(&c, x);
    cr_assert_eq(shape_count(&answer.shape), e.y.count);
    for (int64_t o = 0; o < e.y.count; o++) {
        cr_assert(answer.values[o] == e.y.values[o] ||
                  (isnan(answer.values[o]) && isnan(e.y.values[o])));
        cr_assert(!e.indices.count || answer.indices[o] == (int64_t)e.indices.values[o]);
    }
    check_pool(&c, x, &answer, 1);
    c.indices = c.kind == TARN_POOL_MAX && !c.global;
    if (c.indices)
        check_pool(&c, x, &answer, 1);
    answer_free(&answer);
    free(x);
}

Test(pool_rules, ceil_mode_drops_a_window_that_starts_past_the_input) {
    check((example){
        {MAX_OF, LINE(4), .axes = {{.kernel = 1, .stride = 2}}, .ceil_mode = true, .opset = 12},
        .y = NUMBERS(1, 3)});
    check((example){{MAX_OF, LINE(5),
                     .axes = {{.kernel = 3, .stride = 3, .pad_begin = 1, .pad_end = 1}},
                     .ceil_mode = true, .opset = 14},
                    .y = NUMBERS(2, 5)});
}

Test(pool_rules, ceil_mode_keeps_a_partial_window) {
    example e = {{MAX_OF, LINE(5), .axes = {{.kernel = 2, .stride = 2}}, .ceil_mode = true},
                 .y = NUMBERS(2, 4, 5)};
    check(e);
    e.pool.auto_pad = "VALID";
    e.pool.axes[0].pad_begin = 1;
    check(e);
}

Test(pool_rules, the_overhang_of_ceil_mode_never_counts) {
    check((example){{PADDED_AVERAGE_OF, LINE(6),
                     .axes = {{.kernel = 3, .stride = 2, .pad_begin = 1, .pad_end = 1}},
                     .ceil_mode = true, .opset = 18},
                    .y = NUMBERS(1, 3, 5, 3)});
    check((example){
        {PADDED_AVERAGE_OF, LINE(5), .axes = {{.kernel = 2, .stride = 2}}, .ceil_mode = true},
        .y = NUMBERS(1.5, 3.5, 5)});
}

Test(pool_rules, end_padding_counts_on_every_axis) {
    check((example){{PADDED_AVERAGE_OF, .input = {4, {1, 1, 2, 2}},
                     .axes = {{.kernel = 2, .pad_end = 1}, {.kernel = 2, .pad_end = 1}}},
                    NUMBERS(1),
                    NUMBERS(1, .5, .5, .25)});
}

Test(pool_rules, same_padding_is_never_negative) {
    check((example){
        {MAX_OF, LINE(20), .axes = {{.kernel = 5, .stride = 10}}, .auto_pad = "SAME_UPPER"},
        .y = NUMBERS(5, 15)});
}

Test(pool_rules, same_padding_allows_for_dilation) {
    check((example){
        {MAX_OF, LINE(5), .axes = {{.kernel = 2, .dilation = 2}}, .auto_pad = "SAME_UPPER"},
        .y = NUMBERS(2, 3, 4, 5, 4)});
}

Test(pool_rules, same_padding_places_the_odd_unit) {
    check((example){{MAX_OF, LINE(3), .axes = {{.kernel = 2}}, .auto_pad = "SAME_UPPER"},
                    .y = NUMBERS(2, 3, 3)});
    check((example){{MAX_OF, LINE(3), .axes = {{.kernel = 2}}, .auto_pad = "SAME_LOWER"},
                    .y = NUMBERS(1, 2, 3)});
}

Test(pool_rules, a_pad_may_exceed_the_kernel) {
    example e = {{PADDED_AVERAGE_OF, LINE(5),
                  .axes = {{.kernel = 2, .stride = 2, .pad_begin = 2, .pad_end = 3}}},
                 .y = NUMBERS(0, 1.5, 3.5, 2.5, 0)};
    check(e);
    e.pool.count_include_pad = false;
    e.y = NUMBERS(0, 1.5, 3.5, 5, 0);
    check(e);
}

Test(pool_rules, padding_keeps_the_dilation_phase) {
    check((example){
        {MAX_OF, LINE(5), .axes = {{.kernel = 2, .dilation = 2, .pad_begin = 1, .pad_end = 1}}},
        NUMBERS(1, 9, 2, 8, 3),
        NUMBERS(9, 2, 9, 3, 8),
        NUMBERS(1, 2, 1, 4, 3)});
}

Test(pool_rules, padding_is_not_a_value) {
    check((example){{MAX_OF, LINE(3), .axes = {{.kernel = 2, .pad_begin = 1, .pad_end = 1}}},
                    NUMBERS(-1, -2, -3),
                    NUMBERS(-1, -1, -2, -3)});
}

Test(pool_rules, a_window_without_real_taps) {
    example e = {
        {MAX_OF, LINE(1), .axes = {{.kernel = 2, .dilation = 2, .pad_begin = 1, .pad_end = 1}}},
        .y = NUMBERS(-INFINITY),
        .indices = NUMBERS(-1)};
    check(e);
    e.pool.type = TARN_INT8;
    e.y = NUMBERS(-128);
    check(e);
    check((example){{.kind = TARN_POOL_LP, .p = 2, LINE(1), .axes = {e.pool.axes[0]}},
                    .y = NUMBERS(0)});
}

Test(pool_rules, an_empty_input_with_padding) {
    check((example){{MAX_OF, LINE(0), .axes = {{.kernel = 1, .pad_begin = 1, .pad_end = 1}}},
                    .y = NUMBERS(-INFINITY, -INFINITY),
                    .indices = NUMBERS(-1, -1)});
    check((example){{AVERAGE_OF, LINE(0), .axes = {{.kernel = 2, .pad_begin = 1, .pad_end = 1}}},
                    .y = NUMBERS(0)});
}

Test(pool_rules, size_zero_is_an_empty_tensor) {
    check((example){{MAX_OF, LINE(2), .axes = {{.kernel = 3, .stride = 2}}}});
}

Test(pool_rules, max_propagates_nan) {
    check((example){{MAX_OF, LINE(6), .axes = {{.kernel = 2, .stride = 2}}},
                    NUMBERS(NAN, 1, 1, NAN, NAN, NAN),
                    NUMBERS(NAN, NAN, NAN),
                    NUMBERS(0, 3, 5)});
}

Test(pool_rules, the_lowest_value_has_an_index) {
    check((example){{MAX_OF, LINE(2), .axes = {{.kernel = 2, .stride = 2}}},
                    NUMBERS(-INFINITY),
                    NUMBERS(-INFINITY),
                    NUMBERS(0)});
    check((example){
        {MAX_OF, .type = TARN_UINT8, .input = {3, {1, 2, 2}}, .axes = {{.kernel = 2, .stride = 2}}},
        NUMBERS(0),
        NUMBERS(0, 0),
        NUMBERS(0, 2)});
}

Test(pool_rules, column_major_indices_keep_the_plane_offset) {
    check((example){{MAX_OF, .input = {4, {1, 2, 2, 3}},
                     .axes = {{.kernel = 1}, {.kernel = 2, .stride = 2}}, .column_major = true},
                    .y = NUMBERS(2, 5, 8, 11),
                    .indices = NUMBERS(2, 3, 8, 9)});
}

Test(pool_rules, lp_takes_absolute_values) {
    check((example){{.kind = TARN_POOL_LP, .p = 1, LINE(2), .axes = {{.kernel = 2}}},
                    NUMBERS(-1, -2),
                    NUMBERS(3)});
    check((example){{.kind = TARN_POOL_LP, .p = .5, LINE(2), .axes = {{.kernel = 2}}, .opset = 1},
                    NUMBERS(-4, 9),
                    NUMBERS(25)});
}

Test(pool_rules, half_precision_sums_do_not_stall) {
    example e = {{AVERAGE_OF, .type = TARN_FLOAT16, .input = {4, {1, 1, 64, 64}}, .global = true},
                 NUMBERS(1),
                 NUMBERS(1)};
    check(e);
    e.pool.type = TARN_BFLOAT16;
    check(e);
}

Test(pool_rules, sizes_are_not_computed_in_float) {
    pool_case c =
        with_defaults((pool_case){MAX_OF, .type = TARN_UINT8, .input = {3, {0, 1, (1 << 25) + 3}},
                                  .axes = {{.kernel = 2, .stride = 2}}, .ceil_mode = true});
    pool_answer empty = answer_new(&(shape){3, {0, 1, 16777218}});
    check_pool(&c, NULL, &empty, 1);
    cr_assert_gt(pool_routes()->runs, 0);
    answer_free(&empty);
}

Test(pool_rules, four_spatial_axes) {
    example e = {{MAX_OF, .input = {6, {1, 1, 2, 2, 2, 3}},
                  .axes = {{.kernel = 2}, {.kernel = 2}, {.kernel = 2}, {.kernel = 2}}},
                 .y = NUMBERS(23, 24),
                 .indices = NUMBERS(22, 23)};
    check(e);
    e.pool.kind = TARN_POOL_AVERAGE;
    e.y = NUMBERS(12, 13);
    e.indices = (numbers){0};
    check(e);
}

/* The repeats move the tensors between their guard pages. */
Test(pool_rules, byte_pools_stay_inside_their_tensors) {
    static const int64_t channels[] = {1, 5, 17, 31, 32, 33, 49};
    for (size_t i = 0; i < 12 * COUNT_OF(channels); i++) {
        pool_case c = with_defaults((pool_case){MAX_OF, .type = i % 2 ? TARN_UINT8 : TARN_INT8,
                                                .input = {4, {1, channels[i / 12], 11, 5}},
                                                .axes = {{.kernel = 2}, {.kernel = 2}}});
        double *x = new_array(shape_count(&c.input), sizeof(double));
        for (int64_t k = 0; k < shape_count(&c.input); k++)
            x[k] = (double)(k * 37 % 101);
        pool_answer answer = oracle_forward(&c, x);
        check_pool(&c, x, &answer, 1);
        answer_free(&answer);
        free(x);
    }
}
