/* The transforms for one spatial axis. The kernel is cut into pieces of three taps, the last padded
 * with zeros, and each piece has terms of its own. */
#include "backends/cpu/simd/winograd/lines.h"
#include "backends/cpu/simd/winograd/winograd.h"

/* `rows` are NULL for padding. */
static void input_piece(const winograd *w, const float *const *rows, float *to) {
    int64_t pitch = w->input_pitch;
    FOR_VECTORS(w->channels, {
        vfloat d[MAX_SPAN], v[MAX_SPAN];
        UNROLLED for (int k = 0; k < MAX_SPAN; k++) d[k] =
            rows[k] ? vload_lanes(rows[k] + i, n) : vsplat(0);
        input_line(MAX_SIDE, d, v);
        UNROLLED for (int k = 0; k < MAX_SPAN; k++) vstore(to + i * GROUP_TILES + k * pitch, v[k]);
    });
}

void SIMD(winograd_sequence_input)(const winograd *w, const float *x, int64_t first, int64_t count,
                                   float *to) {
    int64_t at[GRID_RANK], piece_size = round_up(w->channels, LANES) * GROUP_TILES;
    unravel_index(first, w->grid.dims, GRID_RANK, at);
    for (int64_t t = 0; t < round_up(count, GROUP_TILES); t++) {
        int64_t member = t % GROUP_TILES;
        float *slot = to + (t - member) * w->terms + member * LANES;
        for (int64_t tap = 0; tap < w->taps; tap += 3, slot += piece_size) {
            const float *rows[MAX_SPAN];
            for (int k = 0; k < MAX_SPAN; k++) {
                int64_t position = t < count ? winograd_position(w, at, tap + k) : -1;
                rows[k] = position < 0 ? NULL : x + position * w->channels;
            }
            input_piece(w, rows, slot);
        }
        next_index(at, w->grid.dims, GRID_RANK);
    }
}
