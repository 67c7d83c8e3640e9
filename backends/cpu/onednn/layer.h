/* What convolution and matrix products share: a primitive with weights, a bias and a residual. */
#ifndef TARN_BACKENDS_CPU_ONEDNN_LAYER_H
#define TARN_BACKENDS_CPU_ONEDNN_LAYER_H

#include "backends/cpu/onednn/primitive.h"
#include "backends/cpu/support/cpu.h"

typedef struct layer {
    primitive main;
    void *packed;      /* constant weights, in the primitive's format */
    primitive reorder; /* for other weights, if their format is not that one */
    const simd_routines *simd;
} layer;

/* Completes a step whose `main` is made. Its weights are input 1, which has format `given`. */
TARN_MUST_USE tarn_status *layer_prepare(prepare_context *context, step *s, layer *l,
                                         const_dnnl_memory_desc_t given);

/* Puts any residual in the output, for the primitive to add to, and gives the step's operands. */
TARN_MUST_USE tarn_status *layer_start(const step *s, const layer *l, operands *o);

/* Applies the activation. oneDNN could do that as it goes, but would turn NaN into a number. */
void layer_finish(const step *s, const layer *l);

#endif
