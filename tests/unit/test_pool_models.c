/* Pools among other nodes, MaxUnpool, and the models that must be refused. */
#include "tests/unit/pool_generator.h"
#include "tests/unit/pool_routes.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

#define INTS(...) (int64_t[]){__VA_ARGS__}, sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t)
#define EACH_MODEL_ROUTE(route)                                                                    \
    for (const pool_route *route = pool_routes(); route->entry == ENTRY_MODEL; route++)

typedef struct outcome {
    tarn_status *status;
    tarn_value *y;
    int warnings;
    int transposes; /* steps */
} outcome;

static void count_warning(void *user, const char *message) {
    /* A build without oneDNN says so on the route that asks for it. */
    ((outcome *)user)->warnings += !strstr(message, "no oneDNN");
}

static void note_step(void *user, const tarn_step_info *step) {
    outcome *o = user;
    o->transposes += !strcmp(step->op, "Transpose");
}

/* Gives the model a float32 input "x", and runs it for its output "y". */
static outcome run(model_builder *m, const pool_route *route, shape s, const double *x) {
    outcome o = {0};
    builder_input(m, "x", TARN_FLOAT32, &s);
    tarn_session_options options = route_options(route, 1);
    options.on_warning = count_warning;
    options.user = &o;
    tarn_session *session;
    if ((o.status = builder_open(m, &options, &session)))
        return o;
    tarn_run_options steps = TARN_RUN_OPTIONS_INIT;
    steps.on_step = note_step;
    steps.user = &o;
    guarded_tensor input = guarded_tensor_new(TARN_FLOAT32, &s, x);
    tarn_binding output = {"y", NULL};
    o.status = tarn_session_run(session, &steps, &(tarn_binding){"x", input.value}, 1, &output, 1);
    o.y = output.value;
    guarded_tensor_free(&input);
    tarn_session_free(session);
    return o;
}

static model_builder new_model(void) {
    model_builder m = {.opset = 22};
    builder_output(&m, "y", TARN_FLOAT32, NULL);
    return m;
}

static void assert_output(outcome o, shape s, const double *values) {
    assert_success(o.status);
    cr_assert_eq(tarn_tensor_rank(o.y), (size_t)s.rank);
    cr_assert_arr_eq(tarn_tensor_dims(o.y), s.dims, (size_t)s.rank * sizeof *s.dims);
    const float *y = tarn_tensor_data(o.y);
    for (int64_t i = 0; i < shape_count(&s); i++) {
        if (y[i] != values[i])
            cr_assert_fail("element %" PRId64 " is %g, not %g", i, y[i], values[i]);
    }
    tarn_value_free(o.y);
}

static const double counting[] = {1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13,
                                  14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25};

static void add_pairs(model_builder *m, const char *op, const char *inputs, const char *outputs) {
    builder_node(m, op, inputs, outputs);
    builder_ints(m, "kernel_shape", INTS(2));
    builder_ints(m, "strides", INTS(2));
}

Test(pool_models, a_declared_shape_is_only_a_hint) {
    EACH_MODEL_ROUTE(route) {
        model_builder m = {.opset = 17};
        builder_node(&m, "MaxPool", "x", "y");
        builder_ints(&m, "kernel_shape", INTS(2, 2));
        builder_ints(&m, "strides", INTS(2, 2));
        builder_ints(&m, "pads", INTS(1, 1, 1, 1));
        builder_int(&m, "ceil_mode", 1);
        builder_output(&m, "y", TARN_FLOAT32, &(shape){4, {1, 1, 4, 4}});
        outcome o = run(&m, route, (shape){4, {1, 1, 5, 5}}, counting);
        assert_output(o, (shape){4, {1, 1, 3, 3}}, (double[]){1, 3, 5, 11, 13, 15, 21, 23, 25});
        cr_assert_eq(o.warnings, 1);
    }
}

Test(pool_models, a_pad_node_is_not_pooling_padding) {
    EACH_MODEL_ROUTE(route) {
        model_builder m = new_model();
        builder_constant(&m, "pads", TARN_INT64, &(shape){1, {6}}, (int64_t[]){0, 0, 1, 0, 0, 1});
        builder_node(&m, "Pad", "x,pads", "padded");
        builder_node(&m, "MaxPool", "padded", "y");
        builder_ints(&m, "kernel_shape", INTS(2));
        assert_output(run(&m, route, (shape){3, {1, 1, 2}}, (double[]){-1, -2}),
                      (shape){3, {1, 1, 3}}, (double[]){0, -1, 0});
    }
}

Test(pool_models, unpool_inverts_max_pool) {
    EACH_MODEL_ROUTE(route) {
        model_builder m = new_model();
        add_pairs(&m, "MaxPool", "x", "pooled,indices");
        builder_node(&m, "Shape", "x", "size");
        add_pairs(&m, "MaxUnpool", "pooled,indices,size", "y");
        shape s = {3, {1, 2, 5}};
        assert_output(run(&m, route, s, (double[]){2, 1, 3, 4, 9, 5, 6, 8, 7, 9}), s,
                      (double[]){2, 0, 0, 4, 0, 0, 6, 8, 0, 0});
    }
}

static outcome unpool(const pool_route *route, int64_t first, int64_t second) {
    model_builder m = new_model();
    shape s = {3, {1, 1, 2}};
    builder_constant(&m, "indices", TARN_INT64, &s, (int64_t[]){first, second});
    add_pairs(&m, "MaxUnpool", "x,indices", "y");
    return run(&m, route, s, counting);
}

Test(pool_models, unpool_skips_minus_one_and_refuses_other_strays) {
    EACH_MODEL_ROUTE(route) {
        assert_output(unpool(route, -1, 3), (shape){3, {1, 1, 4}}, (double[]){0, 0, 0, 2});
        assert_failure(unpool(route, 0, 4).status, TARN_INVALID_ARGUMENT,
                       "index 4 is out of range");
        assert_failure(unpool(route, -2, 0).status, TARN_INVALID_ARGUMENT, "index -2");
    }
}

static tarn_status *pool_with(const char *attribute, const int64_t *values, int count) {
    model_builder m = new_model();
    builder_node(&m, "MaxPool", "x", "y");
    builder_ints(&m, attribute, values, count);
    if (strcmp(attribute, "kernel_shape") != 0)
        builder_ints(&m, "kernel_shape", INTS(3));
    return run(&m, pool_routes(), (shape){3, {1, 1, 4}}, counting).status;
}

Test(pool_models, bad_windows_are_refused) {
    assert_failure(pool_with("strides", INTS(0)), TARN_INVALID_MODEL, "stride must be positive");
    assert_failure(pool_with("dilations", INTS(0)), TARN_INVALID_MODEL, "dilations holds 0");
    assert_failure(pool_with("pads", INTS(0, -1)), TARN_INVALID_MODEL, "pads holds -1");
    assert_failure(pool_with("pads", INTS(1, 1, 1)), TARN_INVALID_MODEL, "pads has 3 values");
    assert_failure(pool_with("kernel_shape", INTS(6)), TARN_INVALID_MODEL, "size is negative");
    assert_failure(pool_with("kernel_shape", INTS(2, 2)), TARN_INVALID_MODEL, "expected rank 4");
    assert_failure(pool_with("dilations", INTS(INT64_MAX)), TARN_LIMIT_EXCEEDED, "overflow");
}

/* The cost must follow the real taps, and no position may overflow. */
Test(pool_models, huge_windows_over_a_small_input, .timeout = 60) {
    const int64_t huge = (int64_t)1 << 58;
    EACH_MODEL_ROUTE(route) {
        for (int dilated = 0; dilated <= 1; dilated++) {
            model_builder m = new_model();
            builder_node(&m, "MaxPool", "x", "y");
            builder_ints(&m, "kernel_shape", INTS(dilated ? 2 : huge + 1, 1));
            builder_ints(&m, "dilations", INTS(dilated ? huge : 1, 1));
            builder_ints(&m, "strides", INTS(1, huge));
            builder_ints(&m, "pads", INTS(huge, 0, 0, 0));
            assert_output(run(&m, route, (shape){4, {1, 1, 3, 8}}, counting),
                          (shape){4, {1, 1, 3, 1}}, (double[]){1, 9, 17});
        }
    }
}

Test(pool_models, inverse_transposes_leave_the_plan) {
    uint64_t seed = 1;
    pool_case maxout = {
        .type = TARN_FLOAT32, .input = {4, {2, 8, 5, 7}}, .axis_count = 1, .axes = {{1, 4, 4, 1}}};
    double *x = new_array(shape_count(&maxout.input), sizeof(double));
    for (int64_t i = 0; i < shape_count(&maxout.input); i++)
        x[i] = (double)random_between(&seed, -99, 99);
    pool_answer expected = oracle_forward(&maxout, x);
    EACH_MODEL_ROUTE(route) {
        model_builder m = new_model();
        build_pool(&m, &maxout, "x");
        outcome o = run(&m, route, maxout.input, x);
        assert_output(o, expected.shape, expected.values);
        cr_assert_eq(o.transposes, 0);
    }
    answer_free(&expected);
    free(x);
}

/* Pools the channels of a [1,4,2] input in pairs. */
static model_builder maxout_into(const char *pool_outputs, const char *result, const int64_t *back,
                                 int rank) {
    model_builder m = new_model();
    builder_node(&m, "Transpose", "x", "moved");
    builder_ints(&m, "perm", INTS(0, 2, 1));
    add_pairs(&m, "MaxPool", "moved", pool_outputs);
    builder_node(&m, "Transpose", "pooled", result);
    builder_ints(&m, "perm", back, rank);
    return m;
}

Test(pool_models, transposes_stay_where_they_are_needed) {
    shape in = {3, {1, 4, 2}}, out = {3, {1, 2, 2}};
    EACH_MODEL_ROUTE(route) {
        model_builder other_order = maxout_into("pooled", "y", INTS(1, 2, 0));
        assert_output(run(&other_order, route, in, counting), (shape){3, {2, 2, 1}},
                      (double[]){3, 7, 4, 8});

        model_builder shared = maxout_into("pooled", "back", INTS(0, 2, 1));
        builder_node(&shared, "Sub", "pooled,back", "y");
        assert_output(run(&shared, route, in, counting), out, (double[]){0, 3, -3, 0});

        model_builder indexed = maxout_into("pooled,indices", "back", INTS(0, 2, 1));
        builder_node(&indexed, "CastLike", "indices,x", "offsets");
        builder_node(&indexed, "Add", "offsets,back", "y");
        assert_output(run(&indexed, route, in, counting), out, (double[]){4, 7, 12, 15});
    }
}

Test(pool_models, unused_indices_do_not_keep_the_transposes) {
    model_builder m = maxout_into("pooled,indices", "y", INTS(0, 2, 1));
    outcome o = run(&m, pool_routes(), (shape){3, {1, 4, 2}}, counting);
    assert_output(o, (shape){3, {1, 2, 2}}, (double[]){3, 4, 7, 8});
    cr_assert_eq(o.transposes, 0);
}
