/* <tarn/pool.h>: shapes, gradients and refusals. The forward pass is a route of the other suites.
 */
#include "tests/unit/pool_generator.h"
#include "tests/unit/pool_routes.h"

#include <criterion/criterion.h>
#include <math.h>
#include <stdlib.h>

static tarn_pool pool_over(const tarn_pool_axis *axes, size_t count) {
    tarn_pool options = TARN_POOL_INIT;
    options.axes = axes;
    options.axis_count = count;
    return options;
}

static tarn_value *line_of(tarn_dtype type, int64_t length, const void *data) {
    tarn_value *value;
    assert_success(tarn_tensor_create(type, &length, 1, data, &value));
    return value;
}

Test(pool_api, defaults_and_negative_axes) {
    tarn_pool options = pool_over(&(tarn_pool_axis){.axis = -1, .kernel = 2}, 1);
    int64_t out[2];
    assert_success(tarn_pool_output_shape(&options, (int64_t[]){7, 3}, 2, out));
    cr_assert(out[0] == 7 && out[1] == 2);
    options.kind = TARN_POOL_LP;
    tarn_value *x = line_of(TARN_FLOAT32, 3, (float[]){3, -4, 0});
    tarn_value *y = line_of(TARN_FLOAT32, 2, NULL);
    assert_success(tarn_pool_forward(&options, x, y, NULL));
    cr_assert_arr_eq(tarn_tensor_data(y), ((float[]){5, 4}), 2 * sizeof(float));
    tarn_value_free(x);
    tarn_value_free(y);
}

Test(pool_api, every_small_shape) {
    static const int64_t limits[] = {8, 4, 4, 3, 4, 4, 2};
    int64_t at[COUNT_OF(limits)] = {0};
    do {
        pool_case c = {.input = {1, {at[0]}},
                       .axis_count = 1,
                       .axes = {{0, at[1] + 1, at[2] + 1, at[3] + 1, at[4], at[5]}},
                       .ceil_mode = at[6]};
        tarn_pool options = direct_options(&c, 1);
        int64_t length = -1, expected = oracle_shape(&c).dims[0];
        tarn_status_free(tarn_pool_output_shape(&options, c.input.dims, 1, &length));
        if (length != expected)
            cr_assert_fail(
                "%" PRId64 ", not %" PRId64 ", at %s", length, expected,
                shape_format(&(shape){7, {at[0], at[1], at[2], at[3], at[4], at[5], at[6]}}).text);
    } while (next_index(at, limits, COUNT_OF(limits)));
}

static void check_gradient(uint64_t *seed, const pool_case *c, int threads) {
    shape out = oracle_shape(c);
    double *x = random_pool_input(seed, c), *dy = new_array(shape_count(&out), sizeof(double));
    for (int64_t o = 0; o < shape_count(&out); o++)
        dy[o] = (double)random_between(seed, -64, 64) / 16;
    guarded_tensor input = guarded_tensor_new(c->type, &c->input, x);
    guarded_tensor y = guarded_tensor_new(c->type, &out, NULL);
    guarded_tensor indices = guarded_tensor_new(TARN_INT64, &out, NULL);
    guarded_tensor given = guarded_tensor_new(c->type, &out, dy);
    guarded_tensor dx = guarded_tensor_new(c->type, &c->input, NULL);
    tarn_value *winners = c->kind == TARN_POOL_MAX ? indices.value : NULL;
    tarn_pool options = direct_options(c, threads);
    assert_success(tarn_pool_forward(&options, input.value, y.value, winners));
    assert_success(tarn_pool_backward(&options, given.value, winners, dx.value));

    pool_answer expected = answer_new(&c->input);
    oracle_backward(c, x, dy, expected.values);
    for (int64_t o = 0; o < shape_count(&out); o++)
        dy[o] = fabs(dy[o]);
    oracle_backward(c, x, dy, expected.magnitudes);
    check_values(c, "tarn_pool_backward", dx.value, &expected);

    const guarded_tensor *all[] = {&input, &y, &indices, &given, &dx};
    for (size_t i = 0; i < COUNT_OF(all); i++)
        guarded_tensor_free(all[i]);
    answer_free(&expected);
    free(x);
    free(dy);
}

static void check_gradients(pool_style style, int count, int threads) {
    uint64_t seed = 77 + style;
    for (int left = pool_case_count(count); left > 0;) {
        pool_case c = random_pool(&seed, style);
        if (c.kind == TARN_POOL_LP || c.type == TARN_INT8 || c.type == TARN_UINT8)
            continue;
        c = oracle_explicit(&c);
        check_gradient(&seed, &c, threads);
        left--;
    }
}

Test(pool_api, random_gradients) {
    for (pool_style style = STYLE_ODD; style < STYLE_LARGE; style++)
        check_gradients(style, 25, 1);
    check_gradients(STYLE_LARGE, 6, 3);
}

Test(pool_api, max_gradients_accumulate_and_skip_minus_one) {
    tarn_pool options = pool_over(&(tarn_pool_axis){.kernel = 2, .pad_end = 2}, 1);
    tarn_value *dy = line_of(TARN_FLOAT32, 4, (float[]){1, 2, 4, 8});
    tarn_value *indices = line_of(TARN_INT64, 4, (int64_t[]){1, 1, 2, -1});
    tarn_value *dx = line_of(TARN_FLOAT32, 3, (float[]){9, 9, 9});
    assert_success(tarn_pool_backward(&options, dy, indices, dx));
    cr_assert_arr_eq(tarn_tensor_data(dx), ((float[]){0, 3, 4}), 3 * sizeof(float));
    static const int64_t strays[] = {3, -2, INT64_MAX, INT64_MIN};
    for (size_t i = 0; i < COUNT_OF(strays); i++) {
        ((int64_t *)tarn_tensor_data(indices))[2] = strays[i];
        assert_failure(tarn_pool_backward(&options, dy, indices, dx), TARN_INVALID_ARGUMENT,
                       "at position 2");
    }
    tarn_value_free(dy);
    tarn_value_free(indices);
    tarn_value_free(dx);
}

static void assert_refused(tarn_status *status, const char *part_of_message) {
    assert_failure(status, TARN_INVALID_ARGUMENT, part_of_message);
}

static tarn_status *shape_with(tarn_pool options) {
    int64_t out[2];
    return tarn_pool_output_shape(&options, (int64_t[]){4, 4}, 2, out);
}

static tarn_status *shape_over(tarn_pool_axis axis) {
    return shape_with(pool_over(&axis, 1));
}

Test(pool_api, bad_options_are_refused) {
    assert_refused(shape_over((tarn_pool_axis){2, 1}), "axis 2");
    assert_refused(shape_over((tarn_pool_axis){0, 0}), "kernel_shape holds 0");
    assert_refused(shape_over((tarn_pool_axis){0, 1, .stride = -1}), "stride");
    assert_refused(shape_over((tarn_pool_axis){0, 1, .pad_end = -1}), "pads");
    assert_refused(shape_over((tarn_pool_axis){0, 6}), "size is negative");
    assert_failure(shape_over((tarn_pool_axis){0, INT64_MAX}), TARN_LIMIT_EXCEEDED, "overflow");
    assert_failure(shape_over((tarn_pool_axis){0, 1, .pad_end = (int64_t)1 << 50}),
                   TARN_LIMIT_EXCEEDED, "limit");
    const tarn_pool_axis axes[] = {{1, 2}, {-1, 2}};
    assert_refused(shape_with(pool_over(axes, 2)), "axes[1]: axis 1 is pooled twice");
    assert_refused(shape_with(pool_over(NULL, 1)), "no axes");
    assert_refused(shape_with((tarn_pool){.axes = axes, .axis_count = 1}), "struct_size");
    assert_refused(shape_with((tarn_pool){sizeof(tarn_pool), .kind = 3}), "kind");
    assert_refused(shape_with((tarn_pool){sizeof(tarn_pool), .threads = -1}), "threads");
    assert_refused(shape_with((tarn_pool){sizeof(tarn_pool), .p = NAN}), "p is");
    int64_t dims[MAX_RANK + 1] = {-1};
    tarn_pool good = pool_over(axes, 1);
    assert_refused(tarn_pool_output_shape(NULL, (int64_t[]){1}, 1, dims), "no axes");
    assert_refused(tarn_pool_output_shape(&good, NULL, 2, dims), "NULL");
    assert_refused(tarn_pool_output_shape(&good, dims, 2, dims), "negative");
    assert_failure(tarn_pool_output_shape(&good, dims, MAX_RANK + 1, dims), TARN_LIMIT_EXCEEDED,
                   "rank");
}

Test(pool_api, bad_tensors_are_refused) {
    tarn_pool max = pool_over(&(tarn_pool_axis){.kernel = 2}, 1), average = max, lp = max;
    average.kind = TARN_POOL_AVERAGE;
    lp.kind = TARN_POOL_LP;
    tarn_value *x = line_of(TARN_FLOAT32, 3, NULL), *y = line_of(TARN_FLOAT32, 2, NULL);
    tarn_value *bytes = line_of(TARN_UINT8, 3, NULL), *indices = line_of(TARN_INT64, 2, NULL);
    tarn_value *inside_x;
    assert_success(tarn_tensor_wrap(TARN_FLOAT32, (int64_t[]){2}, 1,
                                    (float *)tarn_tensor_data(x) + 1, &inside_x));
    assert_refused(tarn_pool_forward(&max, NULL, y, NULL), "x is not a tensor");
    assert_refused(tarn_pool_forward(&max, x, x, NULL), "y has shape [3]; expected [2]");
    assert_refused(tarn_pool_forward(&max, x, indices, NULL), "y is int64");
    assert_refused(tarn_pool_forward(&max, x, y, y), "indices is float32");
    assert_refused(tarn_pool_forward(&max, x, inside_x, NULL), "overlaps");
    assert_refused(tarn_pool_forward(&average, bytes, y, NULL), "x is uint8");
    assert_refused(tarn_pool_forward(&average, x, y, indices), "only a max pool");
    assert_refused(tarn_pool_backward(&max, y, NULL, x), "needs its indices");
    assert_refused(tarn_pool_backward(&max, y, indices, bytes), "dx is uint8");
    assert_refused(tarn_pool_backward(&average, x, NULL, x), "dy has shape [3]");
    assert_failure(tarn_pool_backward(&lp, y, NULL, x), TARN_UNSUPPORTED, "Lp");
    tarn_value *all[] = {x, y, bytes, indices, inside_x};
    for (size_t i = 0; i < COUNT_OF(all); i++)
        tarn_value_free(all[i]);
}
