/* SIMD code for kernels that are not themselves compiled for each instruction set. */
#ifndef TARN_BACKENDS_CPU_SUPPORT_ROUTINES_H
#define TARN_BACKENDS_CPU_SUPPORT_ROUTINES_H

#include "graph/op.h"

struct byte_multiplier;
struct byte_projection;
struct gemm;
struct prepare_context;
struct rotation;
struct step;
struct weight_matrices;

typedef struct simd_routines {
    int vector_bytes;
    int vector_registers;
    /* Threaded. Needs aligned elements of one type, a depth, and for float32 contiguous rows of c.
     */
    void (*gemm)(const struct gemm *g);
    /* Threaded. Takes any activation that is fused. `y` may be `x`. */
    void (*unary)(const unary *u, const float *x, float *y, int64_t count);
    const struct pool_routines *pool;
    void (*rotate)(const struct rotation *r);
    /* Each matrix becomes panels of `panel_width` columns, the last of them padded. */
    tarn_status *(*pack_weights)(struct prepare_context *context, const tensor *weights,
                                 const struct weight_matrices *w, const float **panels);
    const int *panel_width;
    /* Packs constant weights, sets `fast`, and adds to the scratch that the plain way needs. */
    tarn_status *(*prepare_projection)(struct prepare_context *context, struct byte_projection *p,
                                       size_t *scratch_bytes);
    void (*project)(const struct byte_projection *p);
    /* A kernel's `prepare` for the engines of 8-bit products. The multiplier has only its own. */
    tarn_status *(*prepare_with_multiplier)(struct prepare_context *context, struct step *s,
                                            const struct byte_multiplier *outline);
} simd_routines;

#endif
