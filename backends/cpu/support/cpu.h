/* Instruction sets. Each file in simd/ is compiled once for each, and chosen at run time. */
#ifndef TARN_BACKENDS_CPU_SUPPORT_CPU_H
#define TARN_BACKENDS_CPU_SUPPORT_CPU_H

#include "base/status.h"

/* Weakest first. The build's list is in cmake/Kernels.cmake. */
#if defined(__x86_64__)
#define COMPILED_ISAS(X) X(baseline) X(avx2) X(avx512)
#elif defined(__aarch64__)
#define COMPILED_ISAS(X) X(neon)
#else
#define COMPILED_ISAS(X) X(baseline)
#endif

#define ISA_ENUM(name) ISA_##name,
typedef enum isa { COMPILED_ISAS(ISA_ENUM) ISA_COUNT } isa;

const char *isa_name(isa level);

/* The best that this CPU has. */
isa isa_detect(void);

/* The same, lowered by the environment variable TARN_MAX_ISA. */
TARN_MUST_USE tarn_status *isa_choose(isa *level);

#endif
