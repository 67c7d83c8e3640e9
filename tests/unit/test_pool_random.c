/* Random pools against brute force. TARN_TEST_ROUNDS=N runs N times as many. */
#include "backends/cpu/families.h"
#include "tests/unit/pool_generator.h"
#include "tests/unit/pool_routes.h"

#include <criterion/criterion.h>
#include <stdlib.h>

static void check_style(pool_style style, int count, int threads) {
    uint64_t seed = 1000 * (uint64_t)threads + style;
    for (int i = pool_case_count(count); i > 0; i--) {
        pool_case c = random_pool(&seed, style);
        double *x = random_pool_input(&seed, &c);
        pool_answer expected = oracle_forward(&c, x);
        check_pool(&c, x, &expected, threads);
        answer_free(&expected);
        free(x);
    }
    for (const pool_route *route = pool_routes(); route->isa; route++)
        cr_assert(route->runs > 0 || route->entry == ENTRY_AFTER_CONV);
}

Test(pool_random, odd_windows) {
    check_style(STYLE_ODD, 150, 1);
}

/* Also shows that the routes reach the kernels and layouts that they are there for. */
Test(pool_random, cnn_windows) {
    check_style(STYLE_CNN, 120, 1);
    bool has_onednn = onednn_family.tables[0];
    for (const pool_route *route = pool_routes(); route->entry != ENTRY_DIRECT; route++) {
        if (route->kernels == TARN_KERNELS_NATIVE)
            cr_assert_gt(route->native_runs, route->runs / 2);
        if (!has_onednn || route->kernels == TARN_KERNELS_REFERENCE || route->device)
            continue;
        if (route->kernels == TARN_KERNELS_ONEDNN)
            cr_assert_gt(route->onednn_runs, route->runs / 8);
        if (route->entry == ENTRY_AFTER_CONV)
            cr_assert_gt(route->channels_last_runs, route->runs / 2);
    }
}

Test(pool_random, large_windows) {
    check_style(STYLE_LARGE_WINDOW, 60, 1);
}

Test(pool_random, many_axes) {
    check_style(STYLE_MANY_AXES, 40, 1);
}

Test(pool_random, global) {
    check_style(STYLE_GLOBAL, 50, 1);
}

Test(pool_random, any_axes) {
    check_style(STYLE_ANY_AXES, 100, 1);
}

Test(pool_random, channels_last_axes) {
    check_style(STYLE_CHANNELS_LAST, 80, 1);
}

Test(pool_random, three_threads) {
    check_style(STYLE_LARGE, 12, 3);
}
