/* Resize, one axis at a time, in the input's layout. Nearest copies any type; the other modes work
 * in float32. */
#ifndef TARN_BACKENDS_CPU_SIMD_RESIZE_RESIZE_H
#define TARN_BACKENDS_CPU_SIMD_RESIZE_RESIZE_H

#include "backends/backend.h"
#include "backends/cpu/simd/vector.h"
#include "graph/ops/nn/resize_filter.h"

/* From [outer, in, inner] to [outer, out, inner], within one slab. */
typedef struct pass {
    int64_t outer, in, out, inner_bytes;
    int axis;
    resize_filter filter;
    bool *outside;  /* for each output, whether it lies outside a crop */
    float *weights; /* NULL for nearest */
    /* Set where the sources of each vector of outputs start within one vector. For each such
     * vector: their distances from its first, their counts, and a vector of weights for each tap.
     */
    int32_t *lanes;
    int64_t *firsts;
    int64_t most_taps;
    int64_t copies; /* of each line, where a next pass would only repeat them */
} pass;

/* A slab is all that lies at one position of the leading axes that stay as they are. */
typedef struct resizer {
    const step *step;
    pass passes[MAX_RANK];
    int count;
    bool converts; /* to float32 and back */
    int64_t slabs, slab_in, slab_out;
    /* With enough slabs, each thread takes this many through every pass. Otherwise it is all. */
    int64_t together;
    size_t buffers[2], buffer_bytes[2]; /* between passes, in turn */
} resizer;

tarn_status *SIMD(run_resize)(step *s);

#endif
