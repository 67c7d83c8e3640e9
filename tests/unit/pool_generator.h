/* Seeded random pools and inputs. */
#ifndef TARN_TESTS_UNIT_POOL_GENERATOR_H
#define TARN_TESTS_UNIT_POOL_GENERATOR_H

#include "tests/unit/pool_oracle.h"

typedef enum pool_style {
    STYLE_ODD,          /* small, with any padding, stride and dilation */
    STYLE_CNN,          /* the usual windows, on sizes round multiples of a vector */
    STYLE_LARGE_WINDOW, /* mostly at stride 1 */
    STYLE_MANY_AXES,
    STYLE_GLOBAL,
    STYLE_ANY_AXES,      /* any of them, in any order */
    STYLE_CHANNELS_LAST, /* all axes but the first and the last */
    STYLE_LARGE,         /* enough work for several threads */
} pool_style;

/* Advances `*seed`. The pool is valid, and cheap enough for brute force. */
pool_case random_pool(uint64_t *seed, pool_style style);

/* Values that the pool's type holds exactly: smooth, tied, negative, huge or not finite. */
double *random_pool_input(uint64_t *seed, const pool_case *c);

int64_t random_between(uint64_t *seed, int64_t least, int64_t most);

/* `usual`, times the environment variable TARN_TEST_ROUNDS. */
int pool_case_count(int usual);

#endif
