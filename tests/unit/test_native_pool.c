/* The native pooling engine against the reference, on each instruction set that the CPU has. */
#include "backends/cpu/pool/plan.h"
#include "backends/cpu/reference/pool.h"
#include "base/parallel.h"
#include "tests/unit/this_cpu.h"

#include <criterion/criterion.h>
#include <fenv.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static uint64_t seed = 1;

static int64_t between(int64_t low, int64_t high) {
    seed = seed * 6364136223846793005u + 1442695040888963407u;
    return low + (int64_t)((seed >> 33) % (uint64_t)(high - low + 1));
}

static bool one_in(int64_t n) {
    return between(1, n) == 1;
}

/* Memory that starts or ends at a page which faults. */
typedef struct fenced {
    char *pages, *data;
    size_t size;
} fenced;

static fenced fence(size_t bytes, bool at_end) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE), inside = (bytes + page - 1) / page * page;
    fenced f = {.size = inside + 2 * page};
    f.pages = mmap(NULL, f.size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (f.pages == MAP_FAILED || mprotect(f.pages + page, inside, PROT_READ | PROT_WRITE))
        cr_assert_fail("cannot map %zu bytes", bytes);
    f.data = f.pages + page + (at_end ? inside - bytes : 0);
    return f;
}

static void release(fenced f) {
    munmap(f.pages, f.size);
}

typedef struct problem {
    pool pool;
    tarn_dtype type;
    bool with_indices;
} problem;

static int64_t count_of(const pool *p, bool outputs) {
    int64_t count = 1;
    for (int a = 0; a < p->rank; a++)
        count *= outputs ? p->axes[a].out : p->axes[a].in;
    return count;
}

static const char *describe(const problem *q) {
    static char text[1024];
    int n = sprintf(text, "%s kind %d type %d indices %d count_padding %d", getenv("TARN_MAX_ISA"),
                    q->pool.kind, q->type, q->with_indices, q->pool.count_padding);
    for (const window_axis *a = q->pool.axes; a < q->pool.axes + q->pool.rank; a++)
        n += sprintf(text + n, " [%d>%d k%d s%d d%d p%d,%d]", (int)a->in, (int)a->out,
                     (int)a->kernel, (int)a->stride, (int)a->dilation, (int)a->pad_begin,
                     (int)a->pad_end);
    return text;
}

/* Few distinct values make ties, and sums that are exact in any order. */
static void fill(const problem *q, void *x) {
    static const double specials[] = {NAN, INFINITY, -INFINITY};
    int64_t count = count_of(&q->pool, false), range = one_in(3) ? 2 : 127;
    int64_t rarity = one_in(3) ? between(2, 400) : 0;
    bool integer = tarn_dtype_size(q->type) == 1, lowest = one_in(8);
    double scale = one_in(4) ? 0x1p-20 : 0.25;
    for (int64_t i = 0; i < count; i++) {
        int64_t n = between(-range - 1, range);
        bool low = lowest && !one_in(8);
        if (integer)
            store_integer(q->type, x, i, low ? (q->type == TARN_INT8 ? INT8_MIN : 0) : n);
        else if (rarity && one_in(rarity))
            store_real(q->type, x, i, specials[between(0, 2)]);
        else
            store_real(q->type, x, i, low ? -INFINITY : (double)n * scale);
    }
}

static bool agree(const problem *q, double got, double expected, double magnitude) {
    if (got == expected || (isnan(got) && isnan(expected)))
        return true;
    if (q->pool.kind == POOL_MAX || !isfinite(expected))
        return false;
    /* float32's rounding, which may tip the result to its neighbour in a narrower type. */
    double allowed = 1e-6 * magnitude;
    if (q->type == TARN_FLOAT16)
        allowed += fmax(0x1p-10 * fabs(expected), 0x1p-24);
    if (q->type == TARN_BFLOAT16)
        allowed += 0x1p-7 * fabs(expected);
    return fabs(got - expected) <= allowed;
}

static double largest_finite(tarn_dtype type, const void *x, int64_t count) {
    double largest = 0;
    for (int64_t i = 0; i < count; i++) {
        double v = fabs(load_real(type, x, i));
        largest = isfinite(v) && v > largest ? v : largest;
    }
    return largest;
}

static unsigned methods_seen;
static int turned_plans;

/* False if the engine declines. */
static bool run_native(const problem *q, const void *x, void *y, int64_t *indices) {
    region memory = {0};
    const pool_plan *plan;
    cpu_description cpu = this_cpu();
    tarn_status *status =
        native_pool_plan(&memory, &cpu, &q->pool, q->type, q->with_indices, &plan);
    if (status) {
        cr_assert_eq(tarn_status_code(status), TARN_UNSUPPORTED);
        tarn_status_free(status);
    } else {
        size_t bytes = native_pool_scratch_bytes(plan);
        fenced scratch = fence(bytes, one_in(2));
        memset(scratch.data, 0xFF, bytes);
        native_pool_run(plan, x, y, indices, scratch.data);
        release(scratch);
        turned_plans += plan->turned_planes > 0;
        for (const pool_pass *p = plan->passes; p < plan->passes + plan->pass_count; p++)
            methods_seen |= 1u << (p->method + POOL_METHOD_COUNT * (p->transposed || p->two_axes));
    }
    region_free(&memory);
    return !status;
}

static bool check(const problem *q) {
    size_t size = tarn_dtype_size(q->type);
    int64_t inputs = count_of(&q->pool, false), outputs = count_of(&q->pool, true);
    fenced x = fence(inputs * size, one_in(2)), y = fence(outputs * size, !one_in(4));
    fenced indices = fence(outputs * sizeof(int64_t), true);
    void *expected = malloc(outputs * size);
    int64_t *expected_indices = q->with_indices ? malloc(outputs * sizeof(int64_t)) : NULL;
    fill(q, x.data);
    reference_pool(&q->pool, q->type, x.data, expected, expected_indices);
    double magnitude = q->pool.kind == POOL_MAX ? 0 : largest_finite(q->type, x.data, inputs);

    bool accepted = true;
    for (isa level = 0; accepted && (int)level < usable_isas(); level++) {
        setenv("TARN_MAX_ISA", isa_name(level), 1);
        memset(y.data, 0x55, outputs * size);
        memset(indices.data, 0x55, outputs * sizeof(int64_t));
        int64_t *found = (int64_t *)indices.data;
        accepted = run_native(q, x.data, y.data, found);
        for (int64_t i = 0; accepted && i < outputs; i++) {
            double got = load_real(q->type, y.data, i), wanted = load_real(q->type, expected, i);
            if (!agree(q, got, wanted, magnitude))
                cr_assert_fail("%s: output %d is %g, not %g", describe(q), (int)i, got, wanted);
            if (expected_indices && found[i] != expected_indices[i])
                cr_assert_fail("%s: index %d is %d, not %d", describe(q), (int)i, (int)found[i],
                               (int)expected_indices[i]);
        }
    }
    free(expected);
    free(expected_indices);
    release(x);
    release(y);
    release(indices);
    return accepted;
}

static window_axis small_window(void) {
#define ALONG_ROWS(rows_kernel, rows_stride, kernel, stride) {kernel, stride},
    static const int64_t common[][2] = {POOL_STENCILS(ALONG_ROWS)};
    const int64_t *pick = common[between(0, COUNT_OF(common) - 1)];
    window_axis a = {
        .kernel = pick[0], .stride = pick[1], .dilation = one_in(5) ? between(2, 4) : 1};
    a.pad_begin = between(0, (a.kernel - !one_in(3)) / 2 * a.dilation);
    a.pad_end = between(0, a.kernel / 2 * a.dilation);
    return a;
}

static window_axis any_window(void) {
    window_axis a = {.kernel = between(1, one_in(2) ? 8 : 40),
                     .dilation = one_in(4) ? between(2, 3) : 1};
    a.stride = one_in(2) ? 1 : between(1, a.kernel + 2);
    int64_t most = one_in(6) ? window_extent(&a) + 3 : window_extent(&a) / 2;
    a.pad_begin = between(0, most);
    a.pad_end = between(0, most);
    return a;
}

/* Pools axis `a` with `w`, unless that leaves no output. */
static void apply(pool *p, int a, window_axis w) {
    tarn_status *status = window_resolve(&w, p->axes[a].in, PAD_EXPLICIT, one_in(3));
    if (!status && w.out > 0)
        p->axes[a] = w;
    tarn_status_free(status);
}

static problem random_problem(shape s) {
    static const tarn_dtype types[] = {TARN_FLOAT32,  TARN_FLOAT32, TARN_FLOAT32, TARN_FLOAT16,
                                       TARN_BFLOAT16, TARN_UINT8,   TARN_INT8};
    problem q = {.type = types[between(0, COUNT_OF(types) - 1)]};
    pool_start(&q.pool, &s);
    q.pool.kind = tarn_dtype_size(q.type) > 1 && one_in(3) ? POOL_AVERAGE : POOL_MAX;
    q.pool.count_padding = q.pool.kind == POOL_AVERAGE && one_in(2);
    q.with_indices = q.pool.kind == POOL_MAX && one_in(3);
    if (one_in(3)) {
        for (int a = 0; a < s.rank; a++)
            q.pool.index_strides[a] = shape_span(&s, 0, a);
    }
    return q;
}

/* What the reference has to visit. */
static int64_t taps_of(const pool *p) {
    int64_t total = 1;
    for (int a = 0; a < p->rank; a++)
        total *= p->axes[a].out * min_i64(p->axes[a].kernel, p->axes[a].in);
    return total;
}

static void check_many(problem (*make)(void), int count, int64_t most_taps) {
    int accepted = 0;
    for (int done = 0; done < count;) {
        problem q = make();
        if (max_i64(taps_of(&q.pool), count_of(&q.pool, false)) > most_taps)
            continue;
        team_use(team_start(one_in(8) ? 3 : 1));
        accepted += check(&q);
        done++;
    }
    cr_assert_gt(accepted, count * 3 / 4);
}

static problem make_stencil(void) {
    problem q = random_problem((shape){
        3, {between(1, 5), between(1, one_in(4) ? 90 : 12), between(1, one_in(2) ? 150 : 20)}});
    window_axis w = small_window();
    apply(&q.pool, 2, w);
    if (!one_in(4))
        apply(&q.pool, 1, one_in(4) ? small_window() : w);
    return q;
}

static problem make_channels_last(void) {
    problem q = random_problem((shape){
        4, {between(1, 3), between(1, 14), between(1, 14), between(1, one_in(2) ? 150 : 20)}});
    window_axis w = small_window();
    apply(&q.pool, 2, w);
    apply(&q.pool, 1, one_in(4) ? small_window() : w);
    return q;
}

static problem make_small_planes(void) {
    problem q = random_problem((shape){3, {between(60, 300), between(2, 14), between(2, 12)}});
    apply(&q.pool, 2, one_in(4) ? small_window() : any_window());
    apply(&q.pool, 1, one_in(4) ? small_window() : any_window());
    return q;
}

static problem make_any(void) {
    shape s = {.rank = (int)between(1, 5)};
    for (int a = 0; a < s.rank; a++)
        s.dims[a] = between(1, one_in(2) ? 6 : 70);
    problem q = random_problem(s);
    for (int a = 0, certain = (int)between(0, s.rank - 1); a < s.rank; a++) {
        if (a != certain && one_in(3))
            continue;
        window_axis whole = {.kernel = s.dims[a], .stride = 1, .dilation = 1};
        apply(&q.pool, a, one_in(5) ? whole : one_in(2) ? small_window() : any_window());
    }
    return q;
}

/* Long enough for bands, chunks, segments and threads. */
static problem make_long(void) {
    shape s = {3, {between(1, 3), between(1, 3), between(1, 3)}};
    int longest = (int)between(1, 2);
    s.dims[longest] = between(300, one_in(2) ? 3000 : 40000);
    if (one_in(2))
        s.dims[3 - longest] = between(4, 40);
    problem q = random_problem(s);
    window_axis w = one_in(2) ? small_window() : any_window();
    if (one_in(6))
        w = (window_axis){.kernel = s.dims[longest] - between(0, 2), .stride = 1, .dilation = 1};
    apply(&q.pool, longest, w);
    if (one_in(2))
        apply(&q.pool, 3 - longest, w);
    return q;
}

TestSuite(native_pool, .timeout = 120);

Test(native_pool, small_windows) {
    check_many(make_stencil, 1200, 60000);
}

Test(native_pool, small_windows_outside_channels) {
    check_many(make_channels_last, 400, 60000);
    cr_assert(methods_seen & 1u << (POOL_PIXELS + POOL_METHOD_COUNT));
}

Test(native_pool, many_small_planes) {
    check_many(make_small_planes, 200, 60000);
    cr_assert_gt(turned_plans, 10);
}

Test(native_pool, any_windows_on_any_axes) {
    check_many(make_any, 1500, 60000);
    unsigned turned = 1u << POOL_ROWS | 1u << POOL_SCAN | 1u << POOL_STENCIL | 1u << POOL_PIXELS;
    cr_assert_eq(methods_seen, turned << POOL_METHOD_COUNT | ((1u << POOL_PIXELS) - 1));
}

Test(native_pool, long_axes) {
    check_many(make_long, 200, 400000);
}

static problem pool_of_row(pool_kind kind, tarn_dtype type, shape s, window_axis w) {
    problem q = {{kind}, type};
    pool_start(&q.pool, &s);
    cr_assert_null(window_resolve(&w, s.dims[0], PAD_EXPLICIT, false));
    q.pool.axes[0] = w;
    return q;
}

Test(native_pool, long_sums_do_not_drift) {
    enum { COUNT = 3 << 20 };
    fenced x = fence(COUNT * sizeof(float), true);
    for (int i = 0; i < COUNT; i++)
        ((float *)x.data)[i] = 0.1f;
    for (int inner = 1; inner <= 3; inner += 2) {
        window_axis whole = {.kernel = COUNT / inner, .stride = 1, .dilation = 1};
        problem q =
            pool_of_row(POOL_AVERAGE, TARN_FLOAT32, (shape){2, {COUNT / inner, inner}}, whole);
        float y[3];
        cr_assert(run_native(&q, x.data, y, NULL));
        for (int i = 0; i < inner; i++)
            cr_assert_float_eq(y[i], 0.1f, 3e-7);
    }
    release(x);
}

Test(native_pool, every_16_bit_float_survives) {
    enum { COUNT = 1 << 16 };
    static uint16_t x[2 * COUNT], y[COUNT];
    for (int i = 0; i < 2 * COUNT; i++)
        x[i] = (uint16_t)(i / 2);
    for (int run = 0; run < 2 * usable_isas(); run++) {
        tarn_dtype type = run % 2 ? TARN_FLOAT16 : TARN_BFLOAT16;
        window_axis pairs = {.kernel = 2, .stride = 2, .dilation = 1};
        problem q = pool_of_row(POOL_MAX, type, (shape){1, {2 * COUNT}}, pairs);
        setenv("TARN_MAX_ISA", isa_name(run / 2), 1);
        cr_assert(run_native(&q, x, y, NULL));
        for (int i = 0; i < COUNT; i++) {
            if (isnan(load_real(type, x, 2 * i)) ? !isnan(load_real(type, y, i)) : y[i] != i)
                cr_assert_fail("%s: %#x became %#x", describe(&q), i, y[i]);
        }
    }
}

/* Pages that are only read take no memory, so the input can be huge. */
Test(native_pool, indices_past_32_bits) {
    enum { STRIDE = (1 << 20) + 1, OUTPUTS = 4100 };
    int64_t length = (int64_t)STRIDE * OUTPUTS, last = length - STRIDE + 1;
    window_axis sparse = {.kernel = 2, .stride = STRIDE, .dilation = 1};
    problem q = pool_of_row(POOL_MAX, TARN_UINT8, (shape){1, {length}}, sparse);
    q.with_indices = true;
    fenced x = fence((size_t)length, true);
    x.data[last] = 7;
    static uint8_t y[OUTPUTS];
    static int64_t indices[OUTPUTS];
    cr_assert(run_native(&q, x.data, y, indices));
    for (int64_t o = 0; o < OUTPUTS - 1; o++) {
        if (y[o] != 0 || indices[o] != o * STRIDE)
            cr_assert_fail("output %d", (int)o);
    }
    cr_assert_eq(y[OUTPUTS - 1], 7);
    cr_assert_eq(indices[OUTPUTS - 1], last);
    release(x);
}

Test(native_pool, scratch_does_not_grow_with_planes_or_height) {
    team_use(team_start(1));
    for (int64_t kernel = 3; kernel <= 31; kernel += 28) {
        pool p = {POOL_MAX};
        pool_start(&p, &(shape){3, {100, 100000, 640}});
        for (int a = 1; a < 3; a++)
            apply(&p, a, (window_axis){.kernel = kernel, .stride = 1, .dilation = 1});
        region memory = {0};
        const pool_plan *plan;
        cpu_description cpu = this_cpu();
        cr_assert_null(native_pool_plan(&memory, &cpu, &p, TARN_FLOAT32, false, &plan));
        cr_assert_lt(native_pool_scratch_bytes(plan), 256 << 10);
        region_free(&memory);
    }
}

/* The quick maximum uses this flag, which is the caller's. */
Test(native_pool, a_late_nan_is_kept_and_the_invalid_flag_is_left_alone) {
    enum { COUNT = 1 << 16 };
    static float x[2 * COUNT], y[COUNT];
    window_axis pairs = {.kernel = 2, .stride = 2, .dilation = 1};
    problem q = pool_of_row(POOL_MAX, TARN_FLOAT32, (shape){1, {2 * COUNT}}, pairs);
    team_use(team_start(1));
    feraiseexcept(FE_INVALID);
    cr_assert(run_native(&q, x, y, NULL));
    cr_assert(fetestexcept(FE_INVALID));
    feclearexcept(FE_INVALID);
    cr_assert(run_native(&q, x, y, NULL));
    cr_assert_not(fetestexcept(FE_INVALID));
    for (int at = COUNT; at < COUNT + 2; at++) {
        x[at] = NAN;
        cr_assert(run_native(&q, x, y, NULL));
        for (int i = 0; i < COUNT; i++) {
            if (i == at / 2 ? !isnan(y[i]) : y[i] != 0)
                cr_assert_fail("output %d is %g", i, (double)y[i]);
        }
        x[at] = 0;
    }
}
