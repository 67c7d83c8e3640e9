#include "backends/cpu/support/cpu.h"

#include "base/arithmetic.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

typedef struct instruction_set {
    const char *name;
    cpu_features needs, leaves;
    const simd_routines *routines;
} instruction_set;

#define DECLARE(name, ...) extern const simd_routines routines_##name;
#define ROW(name, needs, leaves) {#name, needs, leaves, &routines_##name},
#define SPACED(name, ...) " " #name
COMPILED_ISAS(DECLARE)
static const instruction_set sets[] = {COMPILED_ISAS(ROW)};

static cpu_description found;

static void ask_once(void) {
    cpu_ask_hardware(&found);
}

static const cpu_description *hardware(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, ask_once);
    return &found;
}

const char *isa_name(isa level) {
    return sets[level].name;
}

bool isa_runs_here(isa level) {
    return !(sets[level].needs & ~hardware()->features);
}

static tarn_status *hide_features(cpu_features *features) {
    const char *cap = getenv("TARN_MAX_ISA");
    if (!cap || !*cap)
        return NULL;
    const cpu_features dots =
        CPU(AVX_VNNI) | CPU(AVX512_VNNI) | CPU(AMX_INT8) | CPU(NEON_DOT) | CPU(NEON_I8MM);
    for (isa i = 0; i < ISA_COUNT; i++) {
        size_t length = strlen(sets[i].name);
        if (strncasecmp(cap, sets[i].name, length) != 0)
            continue;
        if (!cap[length] || !strcasecmp(cap + length, "-nodot")) {
            *features &= sets[i].leaves & ~(cap[length] ? dots : 0);
            return NULL;
        }
    }
    /* A build that lacks it, or "baseline", still takes it as a cap. */
    if (!strcasecmp(cap, "avx512"))
        return NULL;
    *features = 0;
    if (!strcasecmp(cap, "baseline"))
        return NULL;
    return fail(TARN_INVALID_ARGUMENT, "TARN_MAX_ISA is \"%s\"; expected one of:%s", cap,
                COMPILED_ISAS(SPACED));
}

tarn_status *cpu_describe(cpu_description *cpu) {
    *cpu = *hardware();
    TRY(hide_features(&cpu->features));
    for (isa i = 0; i < ISA_COUNT; i++) {
        if (!(sets[i].needs & ~cpu->features))
            cpu->isa = i;
    }
    cpu->simd = sets[cpu->isa].routines;
    return NULL;
}

/* A virtual machine sees all of L3, but not the neighbours that it shares it with. Large CPUs have
 * about this much for each core. */
enum { MOST_L3_PER_CORE = 2 << 20, USUAL_SHARERS = 4 };

int64_t cpu_cache_share(const cpu_description *cpu) {
    return max_i64(cpu->l2, min_i64(cpu->l3 / USUAL_SHARERS, MOST_L3_PER_CORE));
}

void cpu_format(const cpu_description *cpu, char *text, size_t size) {
#define SHOWN(name, shown) " " shown,
    static const char *const names[] = {CPU_FEATURES(SHOWN)};
    char features[256] = " none";
    for (int i = 0, used = 0; i < CPU_FEATURE_COUNT; i++) {
        if (cpu->features >> i & 1)
            used += sprintf(features + used, "%s", names[i]);
    }
    snprintf(text, size,
             "instruction set %s (of%s), with %d registers of %d bytes; features:%s; "
             "caches: %" PRId64 ", %" PRId64 " and %" PRId64 " KiB",
             isa_name(cpu->isa), COMPILED_ISAS(SPACED), cpu->simd->vector_registers,
             cpu->simd->vector_bytes, features, cpu->l1 >> 10, cpu->l2 >> 10, cpu->l3 >> 10);
}
