#include "backends/cpu/families.h"

#include <criterion/criterion.h>

typedef struct rows {
    const kernel *items[1024];
    size_t count;
} rows;

static void add_rows(rows *r, const kernel_family *family) {
    for (const kernel *const *table = family->tables; *table; table++) {
        for (const kernel *k = *table; k->engine; k++) {
            cr_assert_lt(r->count, COUNT_OF(r->items));
            r->items[r->count++] = k;
        }
    }
}

static size_t kernels_of(const rows *r, const char *engine) {
    size_t count = 0;
    for (size_t i = 0; i < r->count; i++)
        count += !strcmp(r->items[i]->engine, engine);
    return count;
}

static void expect_no_ties(const rows *r) {
    for (size_t i = 0; i < r->count; i++) {
        for (size_t j = 0; j < i; j++) {
            const kernel *a = r->items[i], *b = r->items[j];
            cr_expect(strcmp(a->engine, b->engine) != 0 || a->priority != b->priority ||
                          (a->cost && b->cost),
                      "two kernels of %s need a priority or a cost", a->engine);
        }
    }
}

/* Otherwise, which kernel runs would depend on the order of the files. */
Test(kernel_rows, the_kernels_of_an_engine_never_tie) {
    for (isa level = 0; level < ISA_COUNT; level++) {
        rows fast = {0}, oracles = {0};
        add_rows(&fast, native_family(level));
        add_rows(&fast, &onednn_family);
        add_rows(&oracles, &reference_family);
        expect_no_ties(&fast);
        expect_no_ties(&oracles);
        for (size_t i = 0; i < fast.count; i++) {
            const char *engine = fast.items[i]->engine;
            cr_expect_leq(kernels_of(&fast, engine) + kernels_of(&oracles, engine),
                          MOST_KERNELS_OF_AN_ENGINE);
        }
    }
}

Test(kernel_rows, each_oracle_has_a_faster_kernel) {
    cpu_description cpu;
    cr_assert_null(cpu_describe(&cpu));
    rows fast = {0}, oracles = {0};
    add_rows(&fast, native_family(cpu.isa));
    add_rows(&oracles, &reference_family);
    for (size_t i = 0; i < oracles.count; i++)
        cr_expect(kernels_of(&fast, oracles.items[i]->engine), "%s belongs in portable/",
                  oracles.items[i]->engine);
}
