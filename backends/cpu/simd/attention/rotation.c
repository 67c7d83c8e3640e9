/* backends/cpu/support/rotation.h for float32. */
#include "backends/cpu/support/rotation.h"

#include "backends/cpu/simd/routines.h"
#include "backends/cpu/simd/spans.h"

static float *start_of(strip s) {
    return (float *)s.data + s.offset;
}

void SIMD(rotate)(const rotation *r) {
    const float *x = start_of(r->x), *cosines = start_of(r->cosines), *sines = start_of(r->sines);
    float *y = start_of(r->y);
    int64_t pairs = r->pairs, second = r->second;
    for (int64_t i = 0; r->interleaved && i < pairs; i++) {
        float a = x[2 * i], b = x[2 * i + 1];
        y[2 * i] = a * cosines[i] - b * sines[i];
        y[2 * i + 1] = b * cosines[second + i] + a * sines[second + i];
    }
    FOR_VECTORS(r->interleaved ? 0 : pairs, {
        vfloat a = vload_lanes(x + i, n), b = vload_lanes(x + pairs + i, n);
        vstore_lanes(y + i, a * vload_lanes(cosines + i, n) - b * vload_lanes(sines + i, n), n);
        vstore_lanes(
            y + pairs + i,
            b * vload_lanes(cosines + second + i, n) + a * vload_lanes(sines + second + i, n), n);
    });
}
