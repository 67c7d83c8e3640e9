/* Sizes at which float32 stops counting and int32 overflows. TARN_TEST_HUGE=1 adds the slow ones.
 */
#include "tests/unit/pool_routes.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <sys/mman.h>

/* Pages that are only read take no memory. */
static void *map_zeros(size_t size) {
    void *zeros = mmap(NULL, size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    cr_assert_neq(zeros, MAP_FAILED);
    return zeros;
}

static bool wants_huge(void) {
    const char *wanted = getenv("TARN_TEST_HUGE");
    return wanted && *wanted == '1';
}

static void run_route(const pool_route *route, const pool_case *c, void *data, tarn_value *y,
                      tarn_value *indices) {
    tarn_value *x;
    assert_success(tarn_tensor_wrap(c->type, c->input.dims, (size_t)c->input.rank, data, &x));
    tarn_session_options options = route_options(route, 2);
    if (route->entry == ENTRY_DIRECT) {
        tarn_pool direct = direct_options(c, 2);
        assert_success(tarn_pool_forward(&direct, x, y, indices));
    } else {
        model_builder m = {.opset = 22};
        builder_input(&m, "x", c->type, NULL);
        build_pool(&m, c, "x");
        builder_output(&m, "y", c->type, NULL);
        if (indices)
            builder_output(&m, "indices", TARN_INT64, NULL);
        tarn_session *session;
        assert_success(builder_open(&m, &options, &session));
        tarn_binding outputs[] = {{"y", y}, {"indices", indices}};
        assert_success(
            tarn_session_run(session, NULL, &(tarn_binding){"x", x}, 1, outputs, indices ? 2 : 1));
        tarn_session_free(session);
    }
    tarn_value_free(x);
}

/* The offset of the tap of output `o` that is `j` steps along each axis's kernel. */
static int64_t tap_offset(const pool_case *c, const shape *out, int64_t o, int64_t j) {
    int64_t at[MAX_RANK], offset = 0;
    unravel_index(o, out->dims, out->rank, at);
    for (int i = 0; i < c->axis_count; i++)
        at[i + 2] = at[i + 2] * c->axes[i].stride + j % c->axes[i].kernel;
    for (int a = 0; a < out->rank; a++)
        offset = offset * c->input.dims[a] + at[a];
    return offset;
}

/* Puts a 1 among the zeros of some of the windows, which must not overlap or be padded. */
static void check_far_indices(pool_case c, int64_t beyond) {
    enum { MARKED = 97 };
    c.indices = true;
    shape out = oracle_shape(&c);
    size_t size = (size_t)shape_count(&c.input) * tarn_dtype_size(c.type);
    int64_t count = shape_count(&out), every = count / MARKED + 1;
    void *x = map_zeros(size);
    pool_answer expected = answer_new(&out);
    for (int64_t o = 0; o < count; o++) {
        bool marked = (count - 1 - o) % every == 0;
        expected.values[o] = marked;
        expected.indices[o] = tap_offset(&c, &out, o, marked ? o : 0);
        char *at = (char *)x + (size_t)expected.indices[o] * tarn_dtype_size(c.type);
        if (marked)
            assert_success(tarn_convert(TARN_FLOAT64, &expected.values[o], c.type, at, 1));
    }
    cr_assert_gt(expected.indices[count - 1], beyond);
    for (const pool_route *route = pool_routes(); route->isa; route++) {
        if (route->entry == ENTRY_AFTER_CONV)
            continue;
        guarded_tensor y = guarded_tensor_new(c.type, &out, NULL);
        guarded_tensor indices = guarded_tensor_new(TARN_INT64, &out, NULL);
        run_route(route, &c, x, y.value, indices.value);
        check_values(&c, route->isa, y.value, &expected);
        cr_assert_arr_eq(indices.buffer.data, expected.indices, indices.buffer.size);
        guarded_tensor_free(&y);
        guarded_tensor_free(&indices);
    }
    answer_free(&expected);
    munmap(x, size);
}

/* Long strides reach far with little work. One axis, one plane, then many planes. */
static void check_indices_beyond(tarn_dtype type, int bits) {
    int64_t beyond = (int64_t)1 << bits, rows = beyond / 4096 * 5 / 4;
    check_far_indices((pool_case){.type = type,
                                  .input = {3, {1, 1, beyond / 4 * 5}},
                                  .axis_count = 1,
                                  .axes = {{2, 3, beyond / 1024 + 1, 1}}},
                      beyond);
    check_far_indices((pool_case){.type = type,
                                  .input = {4, {1, 1, rows, 4099}},
                                  .axis_count = 2,
                                  .axes = {{2, 2, rows / 16, 1}, {3, 3, 3, 1}}},
                      beyond);
    check_far_indices((pool_case){.type = type,
                                  .input = {4, {2, 5, rows / 10, 4099}},
                                  .axis_count = 2,
                                  .axes = {{2, 2, rows / 20, 1}, {3, 2, 2, 1}}},
                      beyond);
}

Test(pool_large, indices_past_2_to_the_24) {
    check_indices_beyond(TARN_FLOAT32, 24);
    check_indices_beyond(TARN_UINT8, 24);
}

Test(pool_large, indices_past_2_to_the_31) {
    if (!wants_huge())
        cr_skip_test("set TARN_TEST_HUGE=1");
    check_indices_beyond(TARN_UINT8, 31);
    check_indices_beyond(TARN_UINT8, 32);
    /* Every element is read. */
    check_far_indices((pool_case){.type = TARN_UINT8,
                                  .input = {4, {1, 1, 34 * 1000, 66 * 1000}},
                                  .axis_count = 2,
                                  .axes = {{2, 100, 100, 1}, {3, 1000, 1000, 1}}},
                      INT32_MAX);
}

/* Added one by one in float32, tenths are 1% off after a million, and ones stall at 2^24. */
Test(pool_large, long_sums_keep_their_precision) {
    int64_t count = wants_huge() ? 100000000 : 1000000;
    double value = wants_huge() ? 1 : 0.1f;
    float *x = new_array(count, sizeof *x);
    for (int64_t i = 0; i < count; i++)
        x[i] = (float)value;
    pool_case c = {TARN_POOL_AVERAGE, TARN_FLOAT32, {3, {1, 1, count}}, 1, {{2, count, 1, 1}}};
    pool_answer expected = {{3, {1, 1, 1}}, .values = &value, .magnitudes = &value};
    for (const pool_route *route = pool_routes(); route->isa; route++) {
        for (int global = 0; route->entry != ENTRY_AFTER_CONV && global <= 1; global++) {
            c.global = global;
            guarded_tensor y = guarded_tensor_new(c.type, &expected.shape, NULL);
            run_route(route, &c, x, y.value, NULL);
            check_values(&c, route->isa, y.value, &expected);
            guarded_tensor_free(&y);
        }
    }
    free(x);
}
