#include "tests/unit/pool_routes.h"

#include "tests/unit/this_cpu.h"

#include <criterion/criterion.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool has_gpu(void) {
    model_builder m = {.opset = 22};
    builder_input(&m, "x", TARN_FLOAT32, NULL);
    builder_node(&m, "GlobalMaxPool", "x", "y");
    builder_output(&m, "y", TARN_FLOAT32, NULL);
    tarn_session_options options = TARN_SESSION_OPTIONS_INIT;
    options.device = TARN_DEVICE_CUDA;
    tarn_session *session = NULL;
    tarn_status *status = builder_open(&m, &options, &session);
    bool usable = !status;
    tarn_status_free(status);
    tarn_session_free(session);
    return usable;
}

pool_route *pool_routes(void) {
    static pool_route routes[2 * (4 + ISA_COUNT) + ISA_COUNT + 1];
    if (routes[0].isa)
        return routes;
    pool_route *next = routes;
    const char *best = isa_name((isa)(usable_isas() - 1));
    bool gpu = has_gpu();
    for (pool_entry entry = ENTRY_MODEL; entry <= ENTRY_DIRECT; entry++) {
        for (isa level = 0; (int)level < usable_isas(); level++)
            *next++ = (pool_route){entry, TARN_KERNELS_NATIVE, .isa = isa_name(level)};
        if (entry == ENTRY_DIRECT)
            break;
        *next++ = (pool_route){entry, TARN_KERNELS_REFERENCE, .isa = best};
        *next++ = (pool_route){entry, TARN_KERNELS_ONEDNN, .isa = best};
        *next++ = (pool_route){entry, TARN_KERNELS_AUTO, .isa = best};
        if (gpu)
            *next++ = (pool_route){entry, TARN_KERNELS_AUTO, TARN_DEVICE_CUDA, best};
    }
    return routes;
}

tarn_session_options route_options(const pool_route *route, int threads) {
    setenv("TARN_MAX_ISA", route->isa, 1);
    tarn_session_options options = TARN_SESSION_OPTIONS_INIT;
    options.threads = threads;
    options.kernels = route->kernels;
    options.device = route->device;
    return options;
}

tarn_pool direct_options(const pool_case *c, int threads) {
    tarn_pool options = TARN_POOL_INIT;
    options.kind = c->kind;
    options.threads = threads;
    options.axes = c->axes;
    options.axis_count = (size_t)c->axis_count;
    options.ceil_mode = c->ceil_mode;
    options.count_include_pad = c->count_include_pad;
    options.p = c->p;
    return options;
}

guarded_tensor guarded_tensor_new(tarn_dtype type, const shape *s, const double *values) {
    static uint32_t state;
    state = state * 1664525 + 1013904223;
    size_t count = (size_t)shape_count(s);
    guarded_tensor t = {guarded_new(count, tarn_dtype_size(type), (state >> 16) % GUARD_SIDES)};
    if (values) {
        assert_success(tarn_convert(TARN_FLOAT64, values, type, t.buffer.data, count));
        guarded_freeze(&t.buffer);
    }
    assert_success(tarn_tensor_wrap(type, s->dims, (size_t)s->rank, t.buffer.data, &t.value));
    return t;
}

void guarded_tensor_free(const guarded_tensor *t) {
    tarn_value_free(t->value);
    guarded_free(&t->buffer);
}

static const char *describe(const pool_case *c) {
    static const char *const kinds[] = {"max", "average", "Lp"};
    static char text[2048];
    FILE *to = fmemopen(text, sizeof text, "w");
    fprintf(to, "%s of %s %s", kinds[c->kind], tarn_dtype_name(c->type),
            shape_format(&c->input).text);
    for (const tarn_pool_axis *w = c->axes; w < c->axes + c->axis_count; w++)
        fprintf(to, ", axis %d k%d s%d d%d pads %d,%d", (int)w->axis, (int)w->kernel,
                (int)w->stride, (int)w->dilation, (int)w->pad_begin, (int)w->pad_end);
    fprintf(to, "; %s global=%d ceil=%d count_include_pad=%d indices=%d storage_order=%d p=%g",
            c->auto_pad ? c->auto_pad : "NOTSET", c->global, c->ceil_mode, c->count_include_pad,
            c->indices, c->column_major, c->p);
    fclose(to);
    return text;
}

/* One rounding to the type, and a few dozen in the accumulator. */
static double tolerance(tarn_dtype type, double value, double magnitude) {
    if (magnitude == 0)
        return 0;
    if (type == TARN_FLOAT64)
        return 0x1p-47 * magnitude;
    double rounding = type == TARN_FLOAT16    ? 0x1p-11 * fabs(value) + 0x1p-25
                      : type == TARN_BFLOAT16 ? 0x1p-8 * fabs(value)
                                              : 0;
    return rounding + 0x1p-18 * magnitude;
}

void check_values(const pool_case *c, const char *how, const tarn_value *actual,
                  const pool_answer *expected) {
    int64_t count = shape_count(&expected->shape);
    double *values = new_array(count, sizeof(double));
    assert_success(
        tarn_convert(c->type, tarn_tensor_data(actual), TARN_FLOAT64, values, (size_t)count));
    for (int64_t o = 0; o < count; o++) {
        double want = expected->values[o], got = values[o];
        if (got == want || (isnan(got) && isnan(want)))
            continue;
        if (!isfinite(want) ||
            !(fabs(got - want) <= tolerance(c->type, want, expected->magnitudes[o])))
            cr_assert_fail("%s: element %" PRId64 " is %.17g, not %.17g: %s", how, o, got, want,
                           describe(c));
    }
    free(values);
}

/* With Indices, even the sign of a zero is the winner's. */
static void check_indices(const pool_case *c, const char *how, const tarn_value *y,
                          const int64_t *indices, const pool_answer *expected) {
    for (int64_t o = 0, count = shape_count(&expected->shape); o < count; o++) {
        if (indices[o] != expected->indices[o])
            cr_assert_fail("%s: index %" PRId64 " is %" PRId64 ", not %" PRId64 ": %s", how, o,
                           indices[o], expected->indices[o], describe(c));
        if (!y || expected->values[o] != 0)
            continue;
        double zero;
        const char *at = (char *)tarn_tensor_data(y) + (size_t)o * tarn_dtype_size(c->type);
        assert_success(tarn_convert(c->type, at, TARN_FLOAT64, &zero, 1));
        if (!signbit(zero) != !signbit(expected->values[o]))
            cr_assert_fail("%s: zero %" PRId64 " has the wrong sign: %s", how, o, describe(c));
    }
}

static void build_window(model_builder *m, const pool_case *c) {
    int64_t kernel[MAX_RANK], strides[MAX_RANK], dilations[MAX_RANK], pads[2 * MAX_RANK];
    int rank = c->input.rank - 2, passive = rank - c->axis_count;
    bool dilated = false;
    for (int a = 0; a < rank; a++) {
        tarn_pool_axis w = a < passive ? (tarn_pool_axis){0, 1, 1, 1} : c->axes[a - passive];
        kernel[a] = w.kernel;
        strides[a] = w.stride;
        dilations[a] = w.dilation;
        pads[a] = w.pad_begin;
        pads[rank + a] = w.pad_end;
        dilated |= w.dilation > 1;
    }
    builder_ints(m, "kernel_shape", kernel, rank);
    builder_ints(m, "strides", strides, rank);
    builder_ints(m, "pads", pads, 2 * rank);
    if (dilated)
        builder_ints(m, "dilations", dilations, rank);
    if (c->auto_pad)
        builder_text(m, "auto_pad", c->auto_pad);
    if (c->ceil_mode)
        builder_int(m, "ceil_mode", 1);
    if (c->count_include_pad)
        builder_int(m, "count_include_pad", 1);
    if (c->column_major)
        builder_int(m, "storage_order", 1);
}

/* The order that puts the pooled axes last. Returns whether any axis moves. */
static bool pooled_axes_last(const pool_case *c, int64_t *order) {
    int rank = c->input.rank, placed = 0;
    bool pooled[MAX_RANK] = {false}, moves = false;
    for (int i = 0; i < c->axis_count; i++) {
        order[rank - c->axis_count + i] = c->axes[i].axis;
        pooled[c->axes[i].axis] = true;
    }
    for (int a = 0; a < rank; a++) {
        if (!pooled[a])
            order[placed++] = a;
    }
    for (int a = 0; a < rank; a++)
        moves |= order[a] != a;
    return moves;
}

void build_pool(model_builder *m, const pool_case *c, const char *input) {
    static const char *const ops[2][3] = {{"MaxPool", "AveragePool", "LpPool"},
                                          {"GlobalMaxPool", "GlobalAveragePool", "GlobalLpPool"}};
    int64_t order[MAX_RANK], inverse[MAX_RANK];
    bool transposed = pooled_axes_last(c, order);
    if (transposed) {
        builder_node(m, "Transpose", input, "moved");
        builder_ints(m, "perm", order, c->input.rank);
    }
    builder_node(m, ops[c->global][c->kind], transposed ? "moved" : input,
                 transposed   ? "pooled"
                 : c->indices ? "y,indices"
                              : "y");
    if (!c->global)
        build_window(m, c);
    if (c->kind == TARN_POOL_LP && m->opset == 1)
        builder_float(m, "p", (float)c->p);
    else if (c->kind == TARN_POOL_LP)
        builder_int(m, "p", (int64_t)c->p);
    if (transposed) {
        for (int a = 0; a < c->input.rank; a++)
            inverse[order[a]] = a;
        builder_node(m, "Transpose", "pooled", "y");
        builder_ints(m, "perm", inverse, c->input.rank);
    }
}

/* Depthwise, so that a NaN or an infinity stays in its channel. */
static void build_identity_conv(model_builder *m, const shape *x) {
    shape weights = {.rank = x->rank};
    for (int a = 0; a < x->rank; a++)
        weights.dims[a] = a ? 1 : x->dims[1];
    float *ones = new_array(x->dims[1], sizeof(float));
    for (int64_t i = 0; i < x->dims[1]; i++)
        ones[i] = 1;
    builder_constant(m, "ones", TARN_FLOAT32, &weights, ones);
    builder_node(m, "Conv", "x,ones", "convolved");
    builder_int(m, "group", x->dims[1]);
    free(ones);
}

static bool route_takes(const pool_route *route, const pool_case *c) {
    if (route->entry == ENTRY_DIRECT)
        return !c->column_major;
    int64_t order[MAX_RANK];
    int rank = c->input.rank;
    if (rank < c->axis_count + 2 || (pooled_axes_last(c, order) && c->indices))
        return false;
    return route->entry == ENTRY_MODEL ||
           (c->type == TARN_FLOAT32 && rank >= 3 && rank <= 5 && shape_count(&c->input) > 0);
}

typedef struct attempt {
    pool_route *route;
    char how[200];
} attempt;

static void note_step(void *user, const tarn_step_info *step) {
    attempt *a = user;
    if (!strstr(step->op, "Pool"))
        return;
    snprintf(a->how, sizeof a->how, "%s %s, %s, %s", step->device, step->kernel, a->route->isa,
             step->layout);
    a->route->native_runs += !strncmp(step->kernel, "native", 6);
    a->route->onednn_runs += !strncmp(step->kernel, "onednn", 6);
    a->route->channels_last_runs += !strcmp(step->layout, "channels_last");
}

static tarn_status *run_model(attempt *a, const pool_case *c, int threads, tarn_value *x,
                              tarn_value *y, tarn_value *indices) {
    model_builder m = {.opset = c->opset ? c->opset : 22};
    builder_input(&m, "x", c->type, NULL);
    if (a->route->entry == ENTRY_AFTER_CONV)
        build_identity_conv(&m, &c->input);
    build_pool(&m, c, a->route->entry == ENTRY_AFTER_CONV ? "convolved" : "x");
    builder_output(&m, "y", c->type, NULL);
    if (indices)
        builder_output(&m, "indices", TARN_INT64, NULL);
    tarn_session_options options = route_options(a->route, threads);
    tarn_session *session;
    TRY(builder_open(&m, &options, &session));
    tarn_run_options run = TARN_RUN_OPTIONS_INIT;
    run.on_step = note_step;
    run.user = a;
    tarn_binding outputs[] = {{"y", y}, {"indices", indices}};
    tarn_status *status =
        tarn_session_run(session, &run, &(tarn_binding){"x", x}, 1, outputs, indices ? 2 : 1);
    tarn_session_free(session);
    return status;
}

static tarn_status *run_direct(attempt *a, const pool_case *c, int threads, tarn_value *x,
                               tarn_value *y, tarn_value *indices) {
    setenv("TARN_MAX_ISA", a->route->isa, 1);
    snprintf(a->how, sizeof a->how, "tarn_pool_forward, %s", a->route->isa);
    pool_case plain = oracle_explicit(c);
    tarn_pool options = direct_options(&plain, threads);
    return tarn_pool_forward(&options, x, y, indices);
}

void check_pool(const pool_case *c, const double *x, const pool_answer *expected, int threads) {
    guarded_tensor input = guarded_tensor_new(c->type, &c->input, x);
    for (pool_route *route = pool_routes(); route->isa; route++) {
        if (!route_takes(route, c))
            continue;
        attempt a = {route, "a model"};
        guarded_tensor y = guarded_tensor_new(c->type, &expected->shape, NULL), indices = {0};
        if (c->indices)
            indices = guarded_tensor_new(TARN_INT64, &expected->shape, NULL);
        tarn_status *status = (route->entry == ENTRY_DIRECT ? run_direct : run_model)(
            &a, c, threads, input.value, y.value, indices.value);
        if (status)
            cr_assert_fail("%s: %s: %s", a.how, tarn_status_message(status), describe(c));
        check_values(c, a.how, y.value, expected);
        if (c->indices) {
            /* The Conv turns -0 into +0. */
            check_indices(c, a.how, route->entry == ENTRY_AFTER_CONV ? NULL : y.value,
                          indices.buffer.data, expected);
            guarded_tensor_free(&indices);
        }
        guarded_tensor_free(&y);
        route->runs++;
    }
    guarded_tensor_free(&input);
}
