/* The part of Criterion that the pooling tests use, for a cross-build. Criterion itself starts each
 * test by executing its own program again, which fails under a user-mode emulator. */
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

typedef struct emulated_test {
    const char *name;
    void (*body)(void);
    double timeout; /* ignored: it is meant for real hardware */
    struct emulated_test *next;
} emulated_test;

void register_test(emulated_test *test);
_Noreturn void skip_test(void);
/* `format` starts with a blank, so that it is never empty. */
_Noreturn void fail_test(const char *file, int line, const char *format, ...);

#define Test(suite, title, ...)                                                                    \
    static void suite##_##title(void);                                                             \
    __attribute__((constructor)) static void register_##suite##_##title(void) {                    \
        static emulated_test test = {#suite "/" #title, suite##_##title, __VA_ARGS__};             \
        register_test(&test);                                                                      \
    }                                                                                              \
    static void suite##_##title(void)

#define TestSuite(suite, ...) _Static_assert(true, #suite)

#define cr_skip_test(...) skip_test()
#define cr_assert_fail(...) fail_test(__FILE__, __LINE__, " " __VA_ARGS__)
#define cr_assert(condition, ...) ((condition) ? (void)0 : cr_assert_fail(__VA_ARGS__))
#define cr_assert_not(condition, ...) cr_assert(!(condition), __VA_ARGS__)
#define cr_assert_null(pointer, ...) cr_assert((pointer) == NULL, __VA_ARGS__)
#define cr_assert_not_null(pointer, ...) cr_assert((pointer) != NULL, __VA_ARGS__)
#define cr_assert_eq(a, b, ...) cr_assert((a) == (b), __VA_ARGS__)
#define cr_assert_neq(a, b, ...) cr_assert((a) != (b), __VA_ARGS__)
#define cr_assert_gt(a, b, ...) cr_assert((a) > (b), __VA_ARGS__)
#define cr_assert_lt(a, b, ...) cr_assert((a) < (b), __VA_ARGS__)
#define cr_assert_float_eq(a, b, error, ...) cr_assert(fabs((a) - (b)) <= (error), __VA_ARGS__)
#define cr_assert_arr_eq(a, b, size, ...) cr_assert(!memcmp(a, b, size), __VA_ARGS__)
