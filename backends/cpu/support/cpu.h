/* The one description of the CPU. Kernels and tile sizes are chosen from it, and from nothing else.
 */
#ifndef TARN_BACKENDS_CPU_SUPPORT_CPU_H
#define TARN_BACKENDS_CPU_SUPPORT_CPU_H

#include "backends/cpu/support/routines.h"
#include "base/status.h"

/* X(name, as it is shown). They form a set: few of them imply another. */
/* clang-format off */
#define CPU_FEATURES(X)                                                                            \
    X(AVX2, "avx2") X(FMA, "fma") X(F16C, "f16c") X(AVX_VNNI, "avx-vnni")                          \
    X(AVX512, "avx512") /* F, BW, DQ and VL */                                                     \
    X(AVX512_VNNI, "avx512-vnni") X(AVX512_BF16, "avx512-bf16")                                    \
    X(AMX_INT8, "amx-int8") X(AMX_BF16, "amx-bf16")                                                \
    X(NEON_DOT, "dotprod") X(NEON_I8MM, "i8mm") X(NEON_FP16, "fp16") X(NEON_BF16, "bf16")
/* clang-format on */

#define CPU_FEATURE_ENUM(name, text) CPU_FEATURE_##name,
enum { CPU_FEATURES(CPU_FEATURE_ENUM) CPU_FEATURE_COUNT };

typedef uint32_t cpu_features;
#define CPU(name) ((cpu_features)1 << CPU_FEATURE_##name)

/* Each file in simd/ is compiled once for each of these: X(name, the features that it needs, those
 * that TARN_MAX_ISA=name leaves). The last that the CPU can run is used. cmake/Kernels.cmake has
 * the compiler's flags. */
#if defined(__x86_64__)
#define CPU_AVX2_LEVEL (CPU(AVX2) | CPU(FMA) | CPU(F16C))
#ifdef TARN_WITHOUT_AVX512
#define AVX512_ISA(X)
#else
#define AVX512_ISA(X) X(avx512, CPU_AVX2_LEVEL | CPU(AVX512), UINT32_MAX)
#endif
#define COMPILED_ISAS(X)                                                                           \
    X(baseline, 0, 0)                                                                              \
    X(avx2, CPU_AVX2_LEVEL, CPU_AVX2_LEVEL | CPU(AVX_VNNI))                                        \
    AVX512_ISA(X)
#elif defined(__aarch64__)
#define COMPILED_ISAS(X) X(neon, 0, UINT32_MAX)
#else
#define COMPILED_ISAS(X) X(baseline, 0, 0)
#endif

#define ISA_ENUM(name, ...) ISA_##name,
typedef enum isa { COMPILED_ISAS(ISA_ENUM) ISA_COUNT } isa;

const char *isa_name(isa level);

/* Whether this CPU has it, whatever TARN_MAX_ISA says. */
bool isa_runs_here(isa level);

typedef struct cpu_description {
    cpu_features features;
    isa isa;
    const simd_routines *simd; /* that instruction set's */
    /* The data caches in bytes: two for each core, and one that is shared, which may be 0. */
    int64_t l1, l2, l3;
} cpu_description;

/* The hardware, less what the environment variable TARN_MAX_ISA hides. That is read at each call,
 * and an unknown value is an error. */
TARN_MUST_USE tarn_status *cpu_describe(cpu_description *cpu);

/* The bytes of cache that one thread can count on, at any level. */
int64_t cpu_cache_share(const cpu_description *cpu);

/* One line, for people. */
void cpu_format(const cpu_description *cpu, char *text, size_t size);

/* ---- hardware.c ---- */

/* Sets the features and the caches. */
void cpu_ask_hardware(cpu_description *cpu);

#endif
