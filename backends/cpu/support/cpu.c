#include "backends/cpu/support/cpu.h"

#include <stdlib.h>
#include <strings.h>

#define NAME(name) #name,
#define SPACED(name) " " #name

const char *isa_name(isa level) {
    static const char *const names[] = {COMPILED_ISAS(NAME)};
    return names[level];
}

isa isa_detect(void) {
#if defined(__x86_64__)
    __builtin_cpu_init();
    /* Every CPU with AVX2 and FMA has F16C too. */
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma"))
        return ISA_baseline;
    if (!__builtin_cpu_supports("avx512f") || !__builtin_cpu_supports("avx512bw") ||
        !__builtin_cpu_supports("avx512dq") || !__builtin_cpu_supports("avx512vl"))
        return ISA_avx2;
#endif
    return ISA_COUNT - 1;
}

tarn_status *isa_choose(isa *level) {
    const char *cap = getenv("TARN_MAX_ISA");
    *level = isa_detect();
    if (!cap || !*cap)
        return NULL;
    for (isa i = 0; i < ISA_COUNT; i++) {
        if (!strcasecmp(cap, i ? isa_name(i) : "baseline") || !strcasecmp(cap, isa_name(i))) {
            *level = i < *level ? i : *level;
            return NULL;
        }
    }
    return fail(TARN_INVALID_ARGUMENT, "TARN_MAX_ISA is \"%s\"; expected one of:%s", cap,
                COMPILED_ISAS(SPACED));
}
