#include "backends/cpu/support/gemm.h"
#include "base/team.h"
#include "tests/unit/this_cpu.h"

#include <criterion/criterion.h>
#include <stdlib.h>

TestSuite(gemm, .timeout = 120);

/* Small whole numbers, so that every order of summing gives the same result. */
static gemm_matrix random_matrix(tarn_dtype type, int64_t rows, int64_t columns, unsigned *seed) {
    int64_t gap = rand_r(seed) % 3, spacing = rand_r(seed) % 8 ? 1 : 2;
    gemm_matrix m = {type, NULL, columns * spacing + gap, spacing};
    if (rand_r(seed) % 2)
        m = (gemm_matrix){type, NULL, spacing, rows * spacing + gap};
    int64_t count = rows * m.row_stride + columns * m.column_stride + 1;
    m.data = malloc((size_t)count * tarn_dtype_size(type));
    for (int64_t i = 0; i < count; i++)
        store_integer(type, m.data, i, rand_r(seed) % 7 - 3);
    return m;
}

static double element(const gemm_matrix *m, int64_t row, int64_t column) {
    return load_real(m->type, m->data, row * m->row_stride + column * m->column_stride);
}

Test(gemm, matches_the_definition_for_any_strides) {
    static const int64_t sizes[] = {0, 1, 1, 2, 7, 17, 260};
    static const tarn_dtype types[] = {TARN_FLOAT32, TARN_FLOAT32, TARN_FLOAT64, TARN_INT32};
    static const tarn_kernels choices[] = {TARN_KERNELS_AUTO, TARN_KERNELS_NATIVE,
                                           TARN_KERNELS_REFERENCE};
    unsigned seed = 1;
    for (int trial = 0; trial < 400; trial++) {
        tarn_dtype type = types[trial % 4];
        setenv("TARN_MAX_ISA", isa_name((isa)(trial / 12 % usable_isas())), 1);
        team_use(team_start(1 + trial % 2));
        cpu_description cpu = this_cpu();
        prepare_context context = {.cpu = &cpu, .kernels = choices[trial % 3]};
        gemm g = {sizes[rand_r(&seed) % (trial % 5 ? 6 : 7)], sizes[rand_r(&seed) % 7],
                  sizes[rand_r(&seed) % 7], .accumulate = rand_r(&seed) % 2,
                  .kernels = gemm_kernels_for(&context)};
        g.a = random_matrix(type, g.rows, g.depth, &seed);
        g.b = random_matrix(type, g.depth, g.columns, &seed);
        unsigned same_seed = seed;
        gemm_matrix before = random_matrix(type, g.rows, g.columns, &same_seed);
        g.c = random_matrix(type, g.rows, g.columns, &seed);
        gemm_run(&g);
        int wrong = 0;
        for (int64_t i = 0; i < g.rows; i++) {
            for (int64_t j = 0; j < g.columns; j++) {
                double sum = g.accumulate ? element(&before, i, j) : 0;
                for (int64_t k = 0; k < g.depth; k++)
                    sum += element(&g.a, i, k) * element(&g.b, k, j);
                wrong += sum != element(&g.c, i, j);
            }
        }
        cr_assert_eq(wrong, 0, "trial %d", trial);
        free(g.a.data);
        free(g.b.data);
        free(g.c.data);
        free(before.data);
    }
}
