#include "backends/cpu/support/copy.h"
#include "base/parallel.h"

#include <criterion/criterion.h>
#include <stdlib.h>

TestSuite(copy, .timeout = 60);

static int64_t pick(unsigned *seed, int64_t choices) {
    return rand_r(seed) % choices;
}

/* Lays an operand's axes out in a random order, with gaps, reversals and, in a source, repeats.
 * Returns the elements that it spans. */
static int64_t scatter_axes(unsigned *seed, walk *w, int operand, int64_t *origin) {
    int order[WALK_RANK] = {0};
    for (int a = 0; a < w->rank; a++) {
        int64_t at = pick(seed, a + 1);
        order[a] = order[at];
        order[at] = a;
    }
    int64_t span = 1;
    *origin = 0;
    for (int i = 0; i < w->rank; i++) {
        int a = order[i];
        int64_t kind = pick(seed, 10), stride = kind == 0 ? 2 * span : span;
        if (kind == 1 && operand == 1)
            continue;
        w->strides[operand][a] = kind == 2 ? -stride : stride;
        *origin += kind == 2 ? stride * (w->dims[a] - 1) : 0;
        span = stride * w->dims[a];
    }
    return span;
}

static void check_random_copy(unsigned seed) {
    static const int64_t longest[] = {1, 20000, 300, 40, 12, 6};
    unsigned first_seed = seed;
    size_t size = (size_t)1 << pick(&seed, 5);
    walk w = {.rank = (int)pick(&seed, 6)};
    for (int a = 0; a < w.rank; a++)
        w.dims[a] = 1 + pick(&seed, pick(&seed, 4) ? longest[w.rank] : 5);
    int64_t to_origin, from_origin, index[WALK_RANK] = {0};
    size_t to_bytes = (size_t)scatter_axes(&seed, &w, 0, &to_origin) * size + 1;
    size_t from_bytes = (size_t)scatter_axes(&seed, &w, 1, &from_origin) * size + 1;
    char *from = malloc(from_bytes), *to = calloc(to_bytes, 1), *expected = calloc(to_bytes, 1);
    for (size_t i = 0; i < from_bytes; i++)
        from[i] = (char)(i * 2654435761u >> 13);
    do {
        int64_t target = to_origin, source = from_origin;
        for (int a = 0; a < w.rank; a++) {
            target += index[a] * w.strides[0][a];
            source += index[a] * w.strides[1][a];
        }
        memcpy(expected + 1 + target * size, from + 1 + source * size, size);
    } while (next_index(index, w.dims, w.rank));
    copy_strided(&w, size, to + 1 + to_origin * size, from + 1 + from_origin * size);
    cr_assert(!memcmp(to, expected, to_bytes), "seed %u", first_seed);
    free(from);
    free(to);
    free(expected);
}

Test(copy, random_misaligned_walks_match_a_plain_loop) {
    for (unsigned seed = 0; seed < 1500; seed++) {
        team_use(team_start(seed < 100 ? 3 : 1));
        check_random_copy(seed);
    }
}

Test(copy, reorders_to_channels_last) {
    int16_t plain[] = {1, 2, 3, 4, 5, 6}, reordered[6], expected[] = {1, 4, 2, 5, 3, 6};
    tensor from = {TARN_INT16, .shape = {3, {1, 2, 3}}, .data = plain};
    tensor to = {TARN_INT16, LAYOUT_CHANNELS_LAST, .shape = from.shape, .data = reordered};
    copy_tensor(&to, &from);
    cr_assert_arr_eq(reordered, expected, sizeof expected);
}
