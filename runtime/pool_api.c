/* <tarn/pool.h>: checks the arguments, and hands them to the engines that models use. */
#include "backends/cpu/pool/gradient.h"
#include "backends/cpu/pool/pool.h"
#include "backends/cpu/reference/pool.h"
#include "base/parallel.h"
#include "base/stack.h"
#include "runtime/session.h"

#include <math.h>
#include <string.h>
#include <tarn/pool.h>

typedef struct pool_request {
    pool pool;
    shape output;
    int threads;
} pool_request;

/* The checks that are shared with models blame the model; here the fault is the caller's. */
static tarn_status *blame_caller(tarn_status *status) {
    if (tarn_status_code(status) != TARN_INVALID_MODEL)
        return status;
    tarn_status *blamed = fail(TARN_INVALID_ARGUMENT, "%s", tarn_status_message(status));
    tarn_status_free(status);
    return blamed;
}

static tarn_status *read_axis(const tarn_pool_axis *given, bool ceil_mode, pool *p,
                              uint32_t *seen) {
    int64_t axis = given->axis;
    TRY(resolve_axis(&axis, p->rank));
    REQUIRE(!(*seen >> axis & 1), "axis %" PRId64 " is pooled twice", axis);
    *seen |= 1u << axis;
    window_axis w = {.kernel = given->kernel,
                     .stride = given->stride ? given->stride : 1,
                     .dilation = given->dilation ? given->dilation : 1,
                     .pad_begin = given->pad_begin,
                     .pad_end = given->pad_end};
    TRY(window_check(&w));
    TRY(window_resolve(&w, p->axes[axis].in, PAD_EXPLICIT, ceil_mode));
    p->axes[axis] = w;
    return NULL;
}

static tarn_status *read_request(const tarn_pool *given, const shape *input, pool_request *r) {
    static const pool_kind kinds[] = {
        [TARN_POOL_MAX] = POOL_MAX, [TARN_POOL_AVERAGE] = POOL_AVERAGE, [TARN_POOL_LP] = POOL_LP};
    tarn_pool options;
    TRY(read_options(given, &options, sizeof options));
    REQUIRE((size_t)options.kind < COUNT_OF(kinds), "%d is not a kind of pool", (int)options.kind);
    REQUIRE(options.threads >= 0 && options.threads <= MAX_THREADS,
            "threads is %d; expected 0 to %d", options.threads, MAX_THREADS);
    REQUIRE(options.p >= 0 && isfinite(options.p), "p is %g; it must be positive", options.p);
    REQUIRE(options.axes && options.axis_count, "the pool has no axes");
    r->threads = options.threads;
    r->pool =
        (pool){.kind = kinds[options.kind],
               .count_padding = options.kind == TARN_POOL_AVERAGE && options.count_include_pad,
               .p = options.p > 0 ? options.p : 2};
    pool_start(&r->pool, input);
    uint32_t seen = 0;
    for (size_t i = 0; i < options.axis_count; i++)
        TRY(status_prefix(read_axis(&options.axes[i], options.ceil_mode, &r->pool, &seen),
                          "axes[%zu]", i));
    r->output = pool_output_shape(&r->pool);
    return shape_check(&r->output);
}

/* Returns the team to restore. The default is kept, as reading it takes longer than a small pool.
 */
static team use_threads(const pool_request *r) {
    static atomic_int usual;
    if (!r->threads && !usual)
        usual = available_cpus();
    return team_use(team_start(r->threads ? r->threads : usual));
}

static tarn_status *expect_tensor(const tarn_value *value, const char *what) {
    REQUIRE(value && value->kind == TARN_TENSOR, "%s is not a tensor", what);
    return NULL;
}

static bool overlap(const tensor *a, const tensor *b) {
    uintptr_t a_start = (uintptr_t)a->data, b_start = (uintptr_t)b->data;
    return tensor_count(a) && tensor_count(b) && a_start < b_start + tensor_bytes(b) &&
           b_start < a_start + tensor_bytes(a);
}

/* Checks the tensors on the output's side of a pool against `input`, forward or backward. */
static tarn_status *check_pooled(const pool_request *r, const tensor *input, const tensor *pooled,
                                 const char *what, const tarn_value *indices) {
    TRY(expect_same_type(pooled, what, input));
    TRY(expect_shape(pooled, what, &r->output));
    REQUIRE(!overlap(input, pooled), "%s overlaps another tensor", what);
    if (!indices)
        return NULL;
    const tensor *t = &indices->tensor;
    REQUIRE(r->pool.kind == POOL_MAX, "only a max pool has indices");
    TRY(expect_tensor(indices, "indices"));
    TRY(expect_type(t, "indices", TYPE(INT64)));
    TRY(expect_shape(t, "indices", &r->output));
    REQUIRE(!overlap(t, input) && !overlap(t, pooled), "indices overlaps another tensor");
    return NULL;
}

static tarn_status *output_shape(const tarn_pool *options, const int64_t *dims, size_t rank,
                                 int64_t *output_dims) {
    REQUIRE(dims && output_dims, "the dimensions or the result pointer are NULL");
    shape input;
    pool_request r;
    TRY(shape_from(dims, rank, &input));
    TRY(read_request(options, &input, &r));
    memcpy(output_dims, r.output.dims, rank * sizeof *output_dims);
    return NULL;
}

static tarn_status *run_engine(region *memory, const pool *p, const tensor *x, void *y,
                               int64_t *indices) {
    const pool_plan *native;
    cpu_description cpu;
    TRY(cpu_describe(&cpu));
    tarn_status *status = native_pool_plan(memory, &cpu, p, x->type, indices, &native);
    if (tarn_status_code(status) == TARN_UNSUPPORTED) {
        tarn_status_free(status);
        reference_pool(p, x->type, x->data, y, indices);
        return NULL;
    }
    TRY(status);
    void *scratch;
    TRY(region_buffer(memory, native_pool_scratch_bytes(native), &scratch));
    native_pool_run(native, x->data, y, indices, scratch);
    return NULL;
}

static tarn_status *forward(const tarn_pool *options, const tarn_value *x, tarn_value *y,
                            tarn_value *indices) {
    pool_request r;
    TRY(stack_require(0));
    TRY(expect_tensor(x, "x"));
    TRY(expect_tensor(y, "y"));
    TRY(read_request(options, &x->tensor.shape, &r));
    TRY(expect_type(&x->tensor, "x", TYPES_FLOAT | (r.pool.kind == POOL_MAX ? TYPES_BYTE : 0)));
    TRY(check_pooled(&r, &x->tensor, &y->tensor, "y", indices));
    if (shape_count(&r.output) == 0)
        return NULL;
    region memory = {0};
    team before = use_threads(&r);
    tarn_status *status = run_engine(&memory, &r.pool, &x->tensor, y->tensor.data,
                                     indices ? indices->tensor.data : NULL);
    team_use(before);
    region_free(&memory);
    return status;
}

static tarn_status *backward(const tarn_pool *options, const tarn_value *dy,
                             const tarn_value *indices, tarn_value *dx) {
    pool_request r;
    TRY(stack_require(0));
    TRY(expect_tensor(dy, "dy"));
    TRY(expect_tensor(dx, "dx"));
    TRY(read_request(options, &dx->tensor.shape, &r));
    if (r.pool.kind == POOL_LP)
        return fail(TARN_UNSUPPORTED, "an Lp pool has no backward pass");
    REQUIRE(indices || r.pool.kind != POOL_MAX, "a max pool's gradient needs its indices");
    TRY(expect_type(&dx->tensor, "dx", TYPES_FLOAT));
    TRY(check_pooled(&r, &dx->tensor, &dy->tensor, "dy", indices));
    team before = use_threads(&r);
    tarn_status *status =
        pool_gradient(&r.pool, &dy->tensor, indices ? indices->tensor.data : NULL, &dx->tensor);
    team_use(before);
    return status;
}

tarn_status *tarn_pool_output_shape(const tarn_pool *options, const int64_t *dims, size_t rank,
                                    int64_t *output_dims) {
    return blame_caller(output_shape(options, dims, rank, output_dims));
}

tarn_status *tarn_pool_forward(const tarn_pool *options, const tarn_value *x, tarn_value *y,
                               tarn_value *indices) {
    return blame_caller(forward(options, x, y, indices));
}

tarn_status *tarn_pool_backward(const tarn_pool *options, const tarn_value *dy,
                                const tarn_value *indices, tarn_value *dx) {
    return blame_caller(backward(options, dy, indices, dx));
}
