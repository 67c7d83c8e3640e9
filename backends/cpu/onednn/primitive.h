/* oneDNN's handles, owned by a region. Whatever oneDNN refuses becomes "declined". */
#ifndef TARN_BACKENDS_CPU_ONEDNN_PRIMITIVE_H
#define TARN_BACKENDS_CPU_ONEDNN_PRIMITIVE_H

#include "backends/backend.h"
#include "graph/window.h"

#include <dnnl.h>

enum { ONEDNN_SPATIAL_AXES = 3 };

TARN_MUST_USE tarn_status *onednn_check(dnnl_status_t status);

/* The process's CPU engine. NULL if it could not be made, which makes oneDNN refuse. */
dnnl_engine_t onednn_engine(void);

/* With NULL strides, the primitive picks the format. */
TARN_MUST_USE tarn_status *onednn_format(region *r, tarn_dtype type, const shape *s,
                                         const int64_t *strides, dnnl_memory_desc_t *format);

TARN_MUST_USE tarn_status *onednn_tagged_format(region *r, tarn_dtype type, const shape *s,
                                                dnnl_format_tag_t tag, dnnl_memory_desc_t *format);

/* Declines an image too large for the 32-bit offsets in oneDNN's kernels. */
TARN_MUST_USE tarn_status *onednn_image_format(region *r, const tensor *t, layout l,
                                               dnnl_memory_desc_t *format);

typedef struct onednn_window {
    dnnl_dims_t kernel, strides, gaps, pads_before, pads_after;
} onednn_window;

/* Declines more spatial axes, or larger numbers, than oneDNN takes. */
TARN_MUST_USE tarn_status *onednn_window_from(const window_axis *axes, int count, onednn_window *w);

/* output = scale * result + output, where the last term is optional. */
typedef struct onednn_epilogue {
    float scale;
    bool accumulates;
    bool in_bfloat16; /* the result may be computed from operands that are rounded so */
} onednn_epilogue;

/* Always asks for a user scratchpad: the library's own belongs to the thread that made it. `e` may
 * be NULL. */
TARN_MUST_USE tarn_status *onednn_attributes(region *r, const onednn_epilogue *e,
                                             dnnl_primitive_attr_t *attributes);

/* What a primitive reads and writes. NULL for what it lacks. */
typedef struct operands {
    const void *source;
    const void *weights;
    const void *bias;
    void *target;
    void *scratch;
} operands;

enum { OPERAND_COUNT = sizeof(operands) / sizeof(void *) };

typedef struct primitive {
    dnnl_primitive_desc_t choice; /* filled by the caller */
    bool allows_reference;        /* likewise */
    const char *name;
    size_t scratch_bytes;
    dnnl_primitive_t handle;
    dnnl_stream_t stream;
    dnnl_memory_t memories[OPERAND_COUNT];
} primitive;

/* Takes the status of the call that made `p->choice`. Declines oneDNN's reference code. */
TARN_MUST_USE tarn_status *primitive_create(region *r, primitive *p, dnnl_status_t chosen);

/* A copy from one format into another. */
TARN_MUST_USE tarn_status *primitive_create_reorder(region *r, primitive *p,
                                                    const_dnnl_memory_desc_t from,
                                                    const_dnnl_memory_desc_t to);

TARN_MUST_USE tarn_status *primitive_run(const primitive *p, operands o);

#endif
