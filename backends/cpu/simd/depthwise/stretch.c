/* Sums one stretch in registers. */
#include "backends/cpu/simd/depthwise/depthwise.h"

/* Kernel and stride along the last axis. */
#define DEPTHWISE_WINDOWS(X) X(3, 1) X(3, 2) X(5, 1) X(5, 2) X(7, 1) X(7, 2)

/* `inside` promises a whole stretch with no padding under it. */
INLINE void sum_stretch(const int kernel, const int stride, const bool inside, const stretch *s) {
    int64_t channels = s->channels;
    uint32_t real = s->real;
    for (int64_t vector = 0; vector * LANES < channels; vector++) {
        int64_t channel = first_channel(channels, vector);
        vfloat sums[STRETCH_OUTPUTS], bias = s->bias ? vload(s->bias + channel) : vsplat(0);
        UNROLLED for (int o = 0; o < STRETCH_OUTPUTS; o++) sums[o] = bias;
        for (int64_t line = 0; line < s->line_count; line++) {
            const float *from = s->weights + (vector * s->taps + s->lines[line].tap) * LANES;
            vfloat weights[MAX_KERNEL];
            UNROLLED for (int tap = 0; tap < kernel; tap++) weights[tap] =
                vload(from + tap * LANES);
            uintptr_t x = (uintptr_t)(s->lines[line].x + channel) + (uintptr_t)(s->start * 4);
            UNROLLED for (int at = 0; at < (STRETCH_OUTPUTS - 1) * stride + kernel; at++) {
                if (inside || __builtin_expect(real >> at & 1, 1)) {
                    vfloat v = vload((const void *)x);
                    UNROLLED for (int o = 0; o < STRETCH_OUTPUTS; o++) {
                        int tap = at - o * stride;
                        if (tap >= 0 && tap < kernel)
                            sums[o] = vfma(v, weights[tap], sums[o]);
                    }
                }
                x += (uintptr_t)channels * sizeof(float);
                /* Keeps the compiler from hoisting an offset for each position, and spilling them.
                 */
                __asm__("" : "+r"(x), "+r"(real));
            }
        }
        float *y = s->y + channel;
        clamp_bounds bounds = s->bounds;
        int64_t outputs = s->outputs;
        UNROLLED for (int o = 0; o < STRETCH_OUTPUTS; o++) {
            if (inside || o < outputs)
                vstore(y + o * channels, clamp_to(bounds, sums[o]));
        }
    }
}

#define DEFINE(kernel, stride)                                                                     \
    static void sum_##kernel##_##stride(const stretch *s) {                                        \
        if (s->outputs == STRETCH_OUTPUTS &&                                                       \
            s->real + 1 == 1u << ((STRETCH_OUTPUTS - 1) * (stride) + (kernel)))                    \
            sum_stretch(kernel, stride, true, s);                                                  \
        else                                                                                       \
            sum_stretch(kernel, stride, false, s);                                                 \
    }
DEPTHWISE_WINDOWS(DEFINE)

stretch_kernel *SIMD(stretch_kernel_for)(const window_axis *a) {
#define CHOOSE(k, s)                                                                               \
    if (a->kernel == (k) && a->stride == (s) && a->dilation == 1)                                  \
        return sum_##k##_##s;
    DEPTHWISE_WINDOWS(CHOOSE)
    return NULL;
}
