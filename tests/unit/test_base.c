#include "base/map.h"
#include "base/number.h"
#include "base/parallel.h"

#include <criterion/criterion.h>
#include <math.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static const tarn_dtype small_floats[] = {TARN_FLOAT16,        TARN_BFLOAT16,   TARN_FLOAT8E4M3FN,
                                          TARN_FLOAT8E4M3FNUZ, TARN_FLOAT8E5M2, TARN_FLOAT8E5M2FNUZ,
                                          TARN_FLOAT6E2M3,     TARN_FLOAT6E3M2, TARN_FLOAT4E2M1};

Test(base, small_floats_round_to_the_nearest_code_with_ties_to_even) {
    const cast_rules rules = {0};
    for (size_t t = 0; t < COUNT_OF(small_floats); t++) {
        tarn_dtype type = small_floats[t];
        for (uint32_t code = 0; code + 1 < 1u << (dtype_bits(type) - 1); code++) {
            double low = minifloat_decode(type, code), high = minifloat_decode(type, code + 1);
            if (!isfinite(high))
                break;
            double middle = (low + high) / 2;
            cr_assert(low < high && minifloat_encode(type, low, rules) == code &&
                          minifloat_encode(type, nextafter(middle, low), rules) == code &&
                          minifloat_encode(type, middle, rules) == code + code % 2 &&
                          minifloat_encode(type, nextafter(middle, high), rules) == code + 1,
                      "%s code %u", tarn_dtype_name(type), code);
        }
    }
}

Test(base, known_codes_and_overflow) {
    cr_assert(minifloat_decode(TARN_FLOAT16, 0x3C00) == 1);
    cr_assert(minifloat_decode(TARN_FLOAT16, 0x8001) == -0x1p-24);
    cr_assert(minifloat_decode(TARN_BFLOAT16, 0x4049) == 3.140625);
    cr_assert(minifloat_decode(TARN_FLOAT8E4M3FN, 0x7E) == 448);
    cr_assert_eq(minifloat_encode(TARN_FLOAT16, 65520, (cast_rules){0}), 0x7C00);
    cr_assert_eq(minifloat_encode(TARN_FLOAT8E4M3FN, 1e9, (cast_rules){0}), 0x7E);
    cr_assert_eq(minifloat_encode(TARN_FLOAT8E4M3FN, 1e9, (cast_rules){.overflow = true}), 0x7F);
    cr_assert_eq(minifloat_encode(TARN_FLOAT8E5M2FNUZ, -0.0, (cast_rules){0}), 0);
}

Test(base, integers_convert_without_passing_through_double) {
    int64_t wide[2] = {INT64_MAX - 1, -9};
    uint64_t same[2];
    int8_t nibbles[2];
    cr_assert_null(tarn_convert(TARN_INT64, wide, TARN_UINT64, same, 2));
    cr_assert(same[0] == INT64_MAX - 1 && same[1] == UINT64_MAX - 8);
    cr_assert_null(tarn_convert(TARN_INT64, wide, TARN_INT4, nibbles, 2));
    cr_assert(load_integer(TARN_INT4, nibbles, 0) == -2 &&
              load_integer(TARN_INT4, nibbles, 1) == 7);
}

Test(base, messages_hold_no_control_characters) {
    tarn_status *status =
        status_prefix(fail(TARN_IO_ERROR, "a\033[2J\n"), "%s", "\xC2\x9B\xC3\xA9");
    cr_assert_str_eq(tarn_status_message(status), "??\xC3\xA9: a?[2J?");
    tarn_status_free(status);
}

Test(base, a_map_keeps_everything_as_it_grows) {
    region r = {0};
    map m = {0};
    static int keys[5000];
    for (int i = 0; i < 5000; i++) {
        keys[i] = i;
        cr_assert_null(map_put(&r, &m, &keys[i], sizeof(int), &keys[i]));
    }
    for (int i = 0; i < 6000; i++)
        cr_assert(map_get(&m, &i, sizeof i) == (i < 5000 ? &keys[i] : NULL));
    region_free(&r);
}

static void mark(void *visits, int64_t begin, int64_t end, int thread) {
    for (int64_t i = begin; i < end; i++)
        ((int *)visits)[i] += 1 + 100 * thread;
}

Test(base, one_group_gives_each_thread_its_own_share) {
    int visits[7] = {0};
    team_use(team_start(3));
    parallel_for_groups(7, 7, 1 << 20, mark, visits);
    cr_assert_arr_eq(visits, ((int[]){1, 1, 1, 101, 101, 201, 201}), sizeof visits);
}

Test(base, parallel_for_visits_each_item_once) {
    unsigned seed = 1;
    team_use(team_start(3));
    for (int trial = 0; trial < 300; trial++) {
        int visits[200] = {0}, count = rand_r(&seed) % 200;
        parallel_for_groups(count, 1 + rand_r(&seed) % 9, 1 << rand_r(&seed) % 20, mark, visits);
        for (int i = 0; i < 200; i++)
            cr_assert_eq(visits[i] % 100, i < count, "trial %d, item %d", trial, i);
    }
}

/* Thread 1 is stuck in its first range until every other item is done. */
static void stall_one_thread(void *context, int64_t begin, int64_t end, int thread) {
    atomic_int *left = context;
    *left -= (int)(end - begin);
    while (thread == 1 && *left > 0)
        sched_yield();
}

Test(base, a_thread_that_is_behind_gets_help, .timeout = 20) {
    atomic_int left = 64;
    team_use(team_start(2));
    parallel_for(left, 1 << 20, stall_one_thread, &left);
    cr_assert_eq(left, 0);
}

static void write_file(const char *path, const char *text) {
    FILE *file = fopen(path, "w");
    cr_assert(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

Test(base, the_tightest_cgroup_quota_counts) {
    char root[] = "/tmp/tarn-cgroup-XXXXXX";
    cr_assert(mkdtemp(root) && chdir(root) == 0 && mkdir("a", 0700) == 0 &&
              mkdir("a/b", 0700) == 0);
    write_file("a/b/cpu.max", "max 100000\n");
    cr_assert_eq(cgroup_cpu_quota(root, "/a/b"), 0);
    write_file("a/cpu.max", "250000 100000\n");
    cr_assert_eq(cgroup_cpu_quota(root, "/a/b"), 3);
    write_file("cpu.cfs_quota_us", "50000\n");
    write_file("cpu.cfs_period_us", "100000\n");
    cr_assert_eq(cgroup_cpu_quota(root, "/a/b"), 1);
    const char *made[] = {"a/b/cpu.max",       "a/b", "a/cpu.max", "a", "cpu.cfs_quota_us",
                          "cpu.cfs_period_us", root};
    for (size_t i = 0; i < COUNT_OF(made); i++)
        cr_assert_eq(remove(made[i]), 0);
}
