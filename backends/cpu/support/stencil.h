/* The elements that one interpolated point reads. It is worked out once, for many channels. */
#ifndef TARN_BACKENDS_CPU_SUPPORT_STENCIL_H
#define TARN_BACKENDS_CPU_SUPPORT_STENCIL_H

#include "backends/cpu/support/element.h"

typedef struct stencil_tap {
    int64_t offset;
    double weight;
} stencil_tap;

/* Along one axis, where an offset is a position. */
typedef struct axis_taps {
    int count;
    stencil_tap taps[4];
} axis_taps;

/* `taps` needs room for the product of the axes' counts. */
typedef struct stencil {
    stencil_tap *taps;
    int64_t count;
} stencil;

/* Leaves out a position that is out of range, so that it reads as zero. */
static inline void axis_taps_add(axis_taps *t, double position, int64_t length, double weight) {
    if (position >= 0 && position < (double)length)
        t->taps[t->count++] = (stencil_tap){(int64_t)position, weight};
}

static inline stencil stencil_start(stencil_tap *room) {
    room[0] = (stencil_tap){0, 1};
    return (stencil){room, 1};
}

/* Adds an axis whose neighbours are `stride` elements apart. */
static inline void stencil_extend(stencil *s, const axis_taps *axis, int64_t stride) {
    for (int j = axis->count - 1; j >= 0; j--) {
        for (int64_t i = 0; i < s->count; i++)
            s->taps[j * s->count + i] =
                (stencil_tap){s->taps[i].offset + axis->taps[j].offset * stride,
                              s->taps[i].weight * axis->taps[j].weight};
    }
    s->count *= axis->count;
}

static inline double stencil_apply(const stencil *s, const tensor *t, int64_t origin) {
    double sum = 0;
    for (int64_t i = 0; i < s->count; i++)
        sum += s->taps[i].weight * element_get(t, origin + s->taps[i].offset);
    return sum;
}

#endif
