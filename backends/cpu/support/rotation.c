#include "backends/cpu/support/rotation.h"

#include "backends/cpu/support/cpu.h"

static strip moved(strip s, int64_t offset, int64_t stride) {
    return (strip){s.type, s.data, s.offset + offset, stride};
}

static void rotate_plainly(const rotation *r) {
    double x[2][NUMBER_BLOCK], y[NUMBER_BLOCK], cosine[NUMBER_BLOCK], sine[NUMBER_BLOCK];
    int64_t stride = r->interleaved ? 2 : 1, partner = r->interleaved ? 1 : r->pairs;
    for (int64_t first = 0; first < r->pairs; first += NUMBER_BLOCK) {
        int64_t count = min_i64(NUMBER_BLOCK, r->pairs - first);
        for (int k = 0; k < 2; k++)
            load_reals(moved(r->x, first * stride + k * partner, stride), x[k], count);
        for (int k = 0; k < 2; k++) {
            load_reals(moved(r->cosines, first + k * r->second, 1), cosine, count);
            load_reals(moved(r->sines, first + k * r->second, 1), sine, count);
            for (int64_t i = 0; i < count; i++)
                y[i] = cosine[i] * x[k][i] + sine[i] * (k ? x[0][i] : -x[1][i]);
            store_reals(moved(r->y, first * stride + k * partner, stride), y, count);
        }
    }
}

tarn_status *prepare_rotation(prepare_context *context, step *s) {
    if (s->call.in[0].type == TARN_FLOAT32 && context->kernels != TARN_KERNELS_REFERENCE)
        s->state = (void *)context->cpu->simd;
    return NULL;
}

void step_rotate(const step *s, const rotation *r) {
    const simd_routines *simd = s->state;
    (simd ? simd->rotate : rotate_plainly)(r);
}
