/* Asks the compiler's runtime and the C library what the CPU has. */
#include "backends/cpu/support/cpu.h"

#include <unistd.h>

#if defined(__x86_64__)
#include <cpuid.h>

/* The builtins also check that the system saves the registers, but Clang's lack the newer names. */
static cpu_features find_features(void) {
    __builtin_cpu_init();
    if (!__builtin_cpu_supports("avx2"))
        return 0;
    unsigned basic[4] = {0}, extended[4] = {0}, newer[4] = {0};
    __get_cpuid(1, basic, basic + 1, basic + 2, basic + 3);
    __get_cpuid_count(7, 0, extended, extended + 1, extended + 2, extended + 3);
    __get_cpuid_count(7, 1, newer, newer + 1, newer + 2, newer + 3);
    enum { AVX_VNNI_BIT = 1 << 4, AMX_BF16_BIT = 1 << 22, AMX_INT8_BIT = 1 << 25 };
    bool wide = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
    cpu_features emulated = 0;
#ifdef TARN_EMULATE_AVX512
    emulated = CPU(AVX512) | CPU(AVX512_VNNI) | CPU(AVX_VNNI);
#endif
    return emulated | CPU(AVX2) | (__builtin_cpu_supports("fma") ? CPU(FMA) : 0) |
           (basic[2] & bit_F16C ? CPU(F16C) : 0) | (newer[0] & AVX_VNNI_BIT ? CPU(AVX_VNNI) : 0) |
           (wide ? CPU(AVX512) : 0) |
           (__builtin_cpu_supports("avx512vnni") ? CPU(AVX512_VNNI) : 0) |
           (__builtin_cpu_supports("avx512bf16") ? CPU(AVX512_BF16) : 0) |
           (extended[3] & AMX_INT8_BIT ? CPU(AMX_INT8) : 0) |
           (extended[3] & AMX_BF16_BIT ? CPU(AMX_BF16) : 0);
}
#elif defined(__aarch64__)
#include <sys/auxv.h>

static cpu_features find_features(void) {
    unsigned long first = getauxval(AT_HWCAP), second = getauxval(AT_HWCAP2);
    return (first & HWCAP_ASIMDDP ? CPU(NEON_DOT) : 0) |
           (first & HWCAP_ASIMDHP ? CPU(NEON_FP16) : 0) |
           (second & HWCAP2_I8MM ? CPU(NEON_I8MM) : 0) |
           (second & HWCAP2_BF16 ? CPU(NEON_BF16) : 0);
}
#else
static cpu_features find_features(void) {
    return 0;
}
#endif

/* The C library knows no sizes on ARM. Most cores have at least the `usual` one. */
static int64_t cache_bytes(int name, int64_t usual) {
    long bytes = sysconf(name);
    return bytes > 0 ? bytes : usual;
}

void cpu_ask_hardware(cpu_description *cpu) {
    cpu->features = find_features();
    cpu->l1 = cache_bytes(_SC_LEVEL1_DCACHE_SIZE, 32 << 10);
    cpu->l2 = cache_bytes(_SC_LEVEL2_CACHE_SIZE, 512 << 10);
    cpu->l3 = cache_bytes(_SC_LEVEL3_CACHE_SIZE, 0);
}
