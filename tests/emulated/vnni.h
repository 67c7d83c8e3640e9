/* Put before each file of the AVX2 and AVX-512 copies by TARN_EMULATE_AVX512. SIMDe stands in for
 * the instruction that backends/cpu/simd/dot.h writes in assembly. */
#ifndef TARN_TESTS_EMULATED_VNNI_H
#define TARN_TESTS_EMULATED_VNNI_H

#include <simde/x86/avx512/dpbusd.h>

static inline void emulated_vnni_dot(void *sum, const void *u, const void *s, size_t bytes) {
    for (size_t at = 0; at < bytes; at += sizeof(simde__m256i)) {
        simde__m256i result =
            simde_mm256_dpbusd_epi32(simde_mm256_loadu_si256((char *)sum + at),
                                     simde_mm256_loadu_si256((const char *)u + at),
                                     simde_mm256_loadu_si256((const char *)s + at));
        simde_mm256_storeu_si256((char *)sum + at, result);
    }
}

#define VNNI_DOT(sum, u, s) emulated_vnni_dot(&(sum), &(u), &(s), sizeof(sum))

#endif
