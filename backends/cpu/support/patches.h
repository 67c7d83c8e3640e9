/* Convolution as a matrix product whose rows are not copied out. In a channels-last image, the
 * patch under a window is a few runs of contiguous elements, so a row is a list of pointers. */
#ifndef TARN_BACKENDS_CPU_SUPPORT_PATCHES_H
#define TARN_BACKENDS_CPU_SUPPORT_PATCHES_H

#include "graph/ops/nn/conv.h"

typedef struct patches {
    const window *window;
    int64_t channels;
    int64_t taps_per_run;      /* 1, or the whole kernel along the last axis */
    int64_t runs;              /* in a patch */
    int64_t *offsets;          /* of each run from the window's corner, in elements */
    int64_t *tap_steps;        /* the same by axis, in positions: runs by the window's rank */
    int64_t strides[MAX_RANK]; /* of the spatial axes */
    int64_t image_size;
    const float *zeros; /* one run of padding */
} patches;

/* Joins the taps of the last axis into one run where they are contiguous and short. */
TARN_MUST_USE tarn_status *patches_plan(region *r, const conv_params *conv, int64_t channels,
                                        patches *p);

/* What the windows of one line of the output share: all but the last axis. */
typedef struct patch_line {
    int64_t corner[MAX_RANK]; /* their first position along each axis */
    int64_t start;            /* its offset */
    bool inside;              /* they meet no padding along those axes */
} patch_line;

/* Lines are counted over the batch. */
patch_line patches_line(const patches *p, int64_t index);

/* Floats of `spill` that one patch may need. */
static inline int64_t patches_spill(const patches *p) {
    return p->taps_per_run > 1 ? p->runs * p->taps_per_run * p->channels : 0;
}

/* Lists output pixels [first, first + count), counted over the batch, in groups of `group`:
 * rows[pixel / group][run][pixel % group]. A run that is partly padding is copied to `spill`. */
void patches_list(const patches *p, const float *images, int64_t first, int64_t count, int group,
                  const float **rows, float *spill);

#endif
