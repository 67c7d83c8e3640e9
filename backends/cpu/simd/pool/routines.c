#include "backends/cpu/simd/routines.h"
#include "backends/cpu/simd/lanes.h"
#include "backends/cpu/simd/pool/combine.h"

static void run(const pool_job *job) {
    static pool_routine *const methods[POOL_METHOD_COUNT] = {
        [POOL_ROWS] = SIMD(pool_rows),     [POOL_SCAN] = SIMD(pool_scan),
        [POOL_FOLD] = SIMD(pool_fold),     [POOL_STENCIL] = SIMD(pool_stencil),
        [POOL_PIXELS] = SIMD(pool_pixels),
    };
    pool_routine *method = methods[job->pass->method];
    if (job->pass->transposed)
        SIMD(pool_transposed)(job, method);
    else
        method(job);
}

static void compare_nan(void) {
    volatile vfloat nan = vsplat(NAN), result = combine(POOL_OP_QUICK_MAX, nan, vsplat(0));
    (void)result;
}

static void resolve(const int32_t *offsets, int64_t corner, int64_t step, int64_t *indices,
                    int64_t count) {
    enum { WIDTH = LANES / 2 };
    typedef int64_t vlong __attribute__((vector_size(VECTOR_BYTES)));
    vlong corners;
    for (int lane = 0; lane < WIDTH; lane++)
        corners[lane] = corner + lane * step;
    int64_t i = 0;
    for (; i + WIDTH <= count; i += WIDTH, corners += WIDTH * step) {
        vlong wide;
#pragma GCC unroll 8
        for (int lane = 0; lane < WIDTH; lane++)
            wide[lane] = offsets[i + lane];
        vstore(indices + i, (vfloat)(wide + corners));
    }
    for (; i < count; i++)
        indices[i] = corner + i * step + offsets[i];
}

#ifdef __AVX512F__
extern const pool_routines pool_routines_avx2;
#define NARROWER &pool_routines_avx2
#else
#define NARROWER NULL
#endif

const pool_routines SIMD(pool_routines) = {VECTOR_BYTES,
                                           NARROWER,
                                           run,
                                           compare_nan,
                                           SIMD(pool_widen),
                                           SIMD(pool_narrow),
                                           SIMD(rows_to_lanes),
                                           SIMD(lanes_to_rows),
                                           resolve};
