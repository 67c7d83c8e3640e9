/* Work for the GPU, as libtarn describes it to the module. Every pointer is to device memory. */
#ifndef TARN_BACKENDS_CUDA_JOBS_H
#define TARN_BACKENDS_CUDA_JOBS_H

#include "base/walk.h"
#include "graph/ops/math/broadcast.h"
#include "graph/ops/movement/pad.h"
#include "graph/ops/nn/softmax.h"
#include "graph/window.h"

/* Threads in a warp, and in every block. A team is a power of two of threads, up to a warp, or a
 * whole block, that share one output. */
enum { WARP = 32, BLOCK = 256 };

/* Counts up to this leave a 32-bit loop room for its last step. */
enum { NARROW_LIMIT = 1 << 30 };

typedef enum pool_reducer { REDUCER_MAX, REDUCER_SUM, REDUCER_POWER } pool_reducer;

typedef enum pool_method {
    METHOD_WIDE,   /* anything, with 64-bit offsets */
    METHOD_NARROW, /* NARROW_RANK axes and 32-bit offsets, as for all that follow */
    METHOD_WINDOW, /* the last axis is one of FIXED_WINDOWS */
    METHOD_TILES,  /* rows, then columns, in shared memory */
    METHOD_ROWS,   /* each output covers a whole row */
} pool_method;

/* A tile's input, and the same after its rows are reduced, in elements of shared memory. */
enum { NARROW_RANK = 4, TILE_PATCH = 4096, TILE_ROWS = 2048 };

/* X(kernel, stride, pad before) */
#define FIXED_WINDOWS(X) X(2, 2, 0) X(3, 2, 0) X(3, 2, 1) X(3, 1, 1)

typedef struct pool_job {
    const void *x;
    void *y;
    int64_t *indices; /* or NULL */
    tarn_dtype type;
    pool_reducer reducer;
    pool_method method;
    bool average;
    bool count_padding;
    double p;
    int64_t outputs;
    int team;
    int tile_height, tile_width;
    int rank;
    window_axis axes[MAX_RANK];
    /* Turns an offset in x into an index. Rank 0 leaves it as it is. */
    shape index_shape;
    int64_t index_strides[MAX_RANK];
} pool_job;

typedef struct unpool_job {
    const void *x;
    const int64_t *indices;
    void *y;
    /* Scratch. For each output, one more than the last position in x that names it; then
     * the same for the indices that are out of range. */
    unsigned long long *sources;
    int64_t inputs, outputs;
    int element_size;
} unpool_job;

/* What comes before the activation, in terms of the inputs a to e. */
typedef enum map_form {
    MAP_UNARY,    /* a */
    MAP_BINARY,   /* function(a, b) / factor */
    MAP_EPILOGUE, /* a + factor * b + c */
    MAP_CLIP,     /* a between b and c */
    MAP_WHERE,    /* a ? b : c */
    MAP_NORM,     /* (a - d) / sqrt(e + factor) * b + c; d and e have the strides of c */
} map_form;

enum { MAP_INPUTS = 5 };

/* Of TYPES_FLOAT or bool. `data` is NULL for an input that is left out. */
typedef struct map_operand {
    void *data;
    tarn_dtype type;
} map_operand;

typedef struct map_job {
    map_operand out;
    map_operand in[MAP_INPUTS];
    map_form form;
    binary_function function;
    double factor;
    unary activation;
    int64_t count;
    walk positions;
} map_job;

typedef struct copy_job {
    void *to;
    const void *from;
    int element_size;
    int64_t count;
    walk positions; /* operand 0 is `to` */
} copy_job;

typedef struct pad_job {
    const void *x;
    void *y;
    const void *value; /* if NULL, the first bytes of `value_bits` */
    uint64_t value_bits;
    int element_size;
    pad_mode mode;
    int64_t count;
    shape in, out;
    pad_axis axes[MAX_RANK];
} pad_job;

typedef struct softmax_job {
    map_operand x, y;
    bool logarithm;
    int team;
    int64_t rows, length, inner;
} softmax_job;

/* Row-major matrices, each `batch_stride` elements after the one before. */
typedef struct gemm_operand {
    const void *data;
    bool transposed;
    int leading;
    int64_t batch_stride;
} gemm_operand;

/* c = alpha * a b, where the matrices of c are dense and adjacent. */
typedef struct gemm_job {
    gemm_operand a, b;
    void *c;
    tarn_dtype type;
    int m, n, k, batch;
    double alpha;
    bool tf32;
} gemm_job;

enum { CONV_RANK = 5 };

/* Dense, with two or three spatial axes and equal pads at both ends. */
typedef struct conv_problem {
    tarn_dtype type;
    int rank;
    int x[CONV_RANK], w[CONV_RANK], y[CONV_RANK];
    int pads[CONV_RANK - 2], strides[CONV_RANK - 2], dilations[CONV_RANK - 2];
    int groups;
    bool tf32;
    bool direct; /* neither Winograd's method nor FFT */
} conv_problem;

typedef struct conv_plan conv_plan;

typedef struct conv_job {
    conv_plan *plan;
    const void *x, *w;
    void *y, *workspace;
    size_t workspace_bytes;
} conv_job;

#endif
