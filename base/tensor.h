/* A description of dense data. It owns nothing. */
#ifndef TARN_BASE_TENSOR_H
#define TARN_BASE_TENSOR_H

#include "base/number.h"
#include "base/shape.h"

/* The order of the axes in memory. Shapes are always in ONNX's order. */
typedef enum layout {
    LAYOUT_PLAIN,
    LAYOUT_CHANNELS_LAST, /* axis 1 is innermost */
} layout;

/* How long a tensor's data stays as it is. */
typedef enum constancy {
    VARIABLE,
    PLAN_CONSTANT,  /* for one plan */
    MODEL_CONSTANT, /* for the session; only these may be misaligned, as they lie in the file */
} constancy;

typedef struct tensor {
    tarn_dtype type; /* TARN_UNDEFINED for an optional input or output that is left out */
    enum layout layout;
    enum constancy constancy;
    /* For a caller's cache, which no kernel sees: each matrix has room for this many rows. */
    int32_t capacity;
    struct shape shape;
    void *data;
} tensor;

static inline bool tensor_present(const tensor *t) {
    return t->type != TARN_UNDEFINED;
}

static inline int64_t tensor_count(const tensor *t) {
    return shape_count(&t->shape);
}

static inline size_t tensor_bytes(const tensor *t) {
    return (size_t)tensor_count(t) * tarn_dtype_size(t->type);
}

/* From the first byte to the end of the room. */
static inline size_t tensor_extent(const tensor *t) {
    tensor whole = *t;
    if (t->capacity)
        whole.shape.dims[t->shape.rank - 2] = t->capacity;
    return tensor_bytes(&whole);
}

static inline double tensor_real(const tensor *t, int64_t offset) {
    return load_real(t->type, t->data, offset);
}

static inline int64_t tensor_integer(const tensor *t, int64_t offset) {
    return load_integer(t->type, t->data, offset);
}

static inline strip tensor_strip(const tensor *t, int64_t offset, int64_t stride) {
    return (strip){t->type, t->data, offset, stride};
}

/* The address of an element. */
static inline char *tensor_at(const tensor *t, int64_t offset) {
    return (char *)t->data + offset * (int64_t)tarn_dtype_size(t->type);
}

static inline bool tensor_aligned(const tensor *t) {
    return (uintptr_t)t->data % dtype_alignment(t->type) == 0;
}

/* The axis that comes `position`th in memory, outermost first. */
static inline int layout_axis(layout l, int rank, int position) {
    if (l == LAYOUT_PLAIN || rank < 3 || position == 0)
        return position;
    return position == rank - 1 ? 1 : position + 1;
}

/* Whether both layouts put this shape's elements in the same order. */
bool layouts_coincide(const shape *s);

const char *layout_name(layout l);

/* Copies between plain tensors of one type and shape, either of which may be a cache. */
void tensor_copy_rows(const tensor *to, const tensor *from);

/* Elements between neighbours along each axis. */
void tensor_strides(const tensor *t, int64_t *strides);

/* The same for `t` broadcast to `to`: `to->rank` strides, 0 along the axes that repeat. */
void tensor_broadcast_strides(const tensor *t, const shape *to, int64_t *strides);

#endif
