#include "backends/cpu/simd/lanes.h"

#include "backends/cpu/simd/pool/shuffle.h"

void SIMD(rows_to_lanes)(const float *x, int64_t count, int64_t pitch, int64_t length, float *lanes,
                         int64_t width) {
    int64_t places[LANES];
    place_rows(places, count, pitch);
    if (length < 4) {
        for (int64_t i = 0; i < length * LANES; i++)
            lanes[i / LANES * width + i % LANES] = x[places[i % LANES] + i / LANES];
        return;
    }
    for (int64_t next = 0; next < length; next += 4) {
        int64_t at = min_i64(next, length - 4);
        four_to_lanes(x + at, places, lanes + at * width, width);
    }
}

void SIMD(lanes_to_rows)(const float *lanes, int64_t width, int64_t count, int64_t pitch,
                         int64_t length, float *y) {
    int64_t places[LANES];
    place_rows(places, count, pitch);
    if (length < 4) {
        for (int64_t i = 0; i < length * LANES; i++)
            memcpy(y + places[i % LANES] + i / LANES, lanes + i / LANES * width + i % LANES,
                   sizeof(float));
        return;
    }
    for (int64_t next = 0; next < length; next += 4) {
        int64_t at = min_i64(next, length - 4);
        vfloat v[4];
        UNROLLED for (int i = 0; i < 4; i++) v[i] = vload(lanes + (at + i) * width);
        four_to_rows(v, places, y + at);
    }
}
