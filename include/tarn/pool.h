/* Pooling along any axes of a tensor, with no model file. It runs on the CPU.
 *
 * docs/pooling.md has the rules, and <tarn/tarn.h> the conventions. The caller makes every tensor,
 * and none may overlap another of the same call. After an error, results are unspecified. */
#ifndef TARN_POOL_H
#define TARN_POOL_H

#include <tarn/tarn.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum tarn_pool_kind {
    TARN_POOL_MAX = 0,
    TARN_POOL_AVERAGE = 1,
    TARN_POOL_LP = 2
} tarn_pool_kind;

/* Output o reads the input at o * stride - pad_begin + j * dilation, for j below kernel. */
typedef struct tarn_pool_axis {
    int64_t axis; /* negative counts from the end */
    int64_t kernel;
    int64_t stride;   /* default 1 */
    int64_t dilation; /* default 1 */
    int64_t pad_begin;
    int64_t pad_end;
} tarn_pool_axis;

typedef struct tarn_pool {
    size_t struct_size;
    tarn_pool_kind kind;
    /* Default: the CPUs that affinity and the cgroup quota allow. */
    int32_t threads;
    /* In any order. The other axes pass through. */
    const tarn_pool_axis *axes;
    size_t axis_count;
    bool ceil_mode;
    bool count_include_pad; /* for an average */
    double p;               /* for Lp; default 2 */
} tarn_pool;

#define TARN_POOL_INIT                                                                             \
    { .struct_size = sizeof(tarn_pool) }

/* Writes `rank` dimensions to `output_dims`. */
TARN_API TARN_MUST_USE tarn_status *tarn_pool_output_shape(const tarn_pool *options,
                                                           const int64_t *dims, size_t rank,
                                                           int64_t *output_dims);

/* Fills `y`, which has the output shape and the type of `x`: float16, bfloat16, float32 or float64,
 * and for max also int8 or uint8. For max, `indices` may be an int64 tensor of the output shape. It
 * gets each winner's row-major offset in `x`, or -1 for a window that holds only padding. */
TARN_API TARN_MUST_USE tarn_status *tarn_pool_forward(const tarn_pool *options, const tarn_value *x,
                                                      tarn_value *y, tarn_value *indices);

/* Overwrites `dx`, which has the input's shape, with the gradient for output gradient `dy`. Both
 * have one floating-point type. Max needs the `indices` of the forward call; average takes NULL. Lp
 * is unsupported. */
TARN_API TARN_MUST_USE tarn_status *tarn_pool_backward(const tarn_pool *options,
                                                       const tarn_value *dy,
                                                       const tarn_value *indices, tarn_value *dx);

#ifdef __cplusplus
}
#endif

#endif
