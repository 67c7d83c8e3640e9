/* Work for the GPU, as libtarn describes it to the module. Every pointer is to device memory. */
#ifndef TARN_BACKENDS_CUDA_JOBS_H
#define TARN_BACKENDS_CUDA_JOBS_H

#include "base/walk.h"
#include "graph/ops/contrib/group_query.h"
#include "graph/ops/math/broadcast.h"
#include "graph/ops/math/reduce.h"
#include "graph/ops/movement/pad.h"
#include "graph/ops/nn/attention.h"
#include "graph/ops/nn/normalize.h"
#include "graph/ops/nn/resize_filter.h"
#include "graph/ops/nn/softmax.h"
#include "graph/window.h"

/* Threads in a warp, and in every block. A team is a power of two of threads, up to a warp, or a
 * whole block, that share one output. */
enum { WARP = 32, BLOCK = 256 };

/* Counts up to this leave a 32-bit loop room for its last step. */
enum { NARROW_LIMIT = 1 << 30 };

/* What one instruction loads at most. Every tensor starts at a multiple of it. */
enum { PACKET_BYTES = 16 };

/* Of TYPES_NUMBER or bool. `data` is NULL for one that is left out. */
typedef struct operand {
    void *data;
    tarn_dtype type;
} operand;

/* The first bad value that a queue's kernels met, in memory that the host reads too. */
typedef struct fault {
    const void *source; /* NULL for none */
    int kind;
    int64_t value;
} fault;

typedef struct alarm_line {
    fault *record;
    const void *source;
} alarm_line;

typedef enum pool_reducer { REDUCER_MAX, REDUCER_SUM, REDUCER_POWER } pool_reducer;

typedef enum pool_method {
    METHOD_WIDE,     /* anything, with 64-bit offsets */
    METHOD_CHANNELS, /* CHANNELS_RANK axes, of which the last is not pooled and counts packets */
    METHOD_NARROW,   /* NARROW_RANK axes and 32-bit offsets, as for all that follow */
    METHOD_WINDOW,   /* the last axis is one of FIXED_WINDOWS */
    METHOD_TILES,    /* rows, then columns, in shared memory */
    METHOD_ROWS,     /* each output covers a whole row */
} pool_method;

/* A tile's input, and the same after its rows are reduced, in elements of shared memory. */
enum { NARROW_RANK = 4, CHANNELS_RANK = 5, TILE_PATCH = 4096, TILE_ROWS = 2048 };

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
    /* Scratch. For each output, one more than the last position in x that names it. */
    unsigned long long *sources;
    int64_t inputs, outputs;
    int element_size;
    alarm_line alarm;
} unpool_job;

/* What comes before the activation, in terms of the inputs a to e. */
typedef enum map_form {
    MAP_UNARY,     /* a */
    MAP_BINARY,    /* function(a, b) / factor */
    MAP_EPILOGUE,  /* a + factor * b + c */
    MAP_CLIP,      /* a between b and c */
    MAP_WHERE,     /* a ? b : c */
    MAP_NORM,      /* (a - d) / sqrt(e + factor) * b + c; d and e have the strides of c */
    MAP_GATED,     /* activation(a) * b, and nothing after it */
    MAP_RAMP,      /* first + position * step */
    MAP_TOKENS,    /* the same on top of a, which must be a token's position */
    MAP_KEY_FLAGS, /* 0 where a is positive, and else `first` */
    MAP_KEY_ENDS,  /* 0 where the place along the last axis is below a and not below b; else `first`
                    */
} map_form;

enum { MAP_INPUTS = 5 };

/* One number, as the kernels for reals and for integers need it. */
typedef struct scalar {
    double real;
    int64_t integer;
} scalar;

typedef struct map_job {
    operand out;
    operand in[MAP_INPUTS];
    map_form form;
    binary_function function;
    double factor;
    unary activation;
    scalar first, step;
    int64_t count;
    walk positions;
    alarm_line alarm;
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

/* Trilu. */
typedef struct triangle_job {
    const void *x;
    void *y;
    operand diagonal;
    bool upper;
    int element_size;
    int64_t count, rows, columns;
} triangle_job;

/* Each output is the element of x that a tuple of `depth` indices names. A fault's kind is the
 * index's place in its tuple. */
typedef struct gather_job {
    const void *x;
    void *y;
    operand indices;
    int element_size, depth;
    int64_t count;
    walk positions; /* over y, x where the indices are 0, and the first of the tuple */
    int64_t lengths[MAX_RANK], strides[MAX_RANK];
    alarm_line alarm;
} gather_job;

enum { RESIZED_AXES = 3 };

typedef struct resized_axis {
    const resize_span *spans;
    operand weights;
    int64_t width, stride;
} resized_axis;

typedef struct resize_job {
    operand x, y;
    double outside_value;
    int64_t count;
    walk positions; /* over y, and x along the axes that are kept */
    walk places;    /* the same positions, as coordinates along the resized axes */
    int rank;
    resized_axis axes[RESIZED_AXES];
} resize_job;

typedef struct reduce_job {
    operand x, y;
    reduction kind;
    bool gives_place, last_of_equals; /* for REDUCE_MAX and REDUCE_MIN */
    int team;
    int64_t outputs, count;
    walk kept, reduced; /* as from reduce_walks */
} reduce_job;

typedef struct cumulate_job {
    operand x, y;
    bool product, exclusive, reverse;
    int64_t lines, length, inner;
} cumulate_job;

typedef struct normalize_job {
    operand in[3], out[3];
    normalization kind;
    float epsilon;
    int team;
    int64_t statistics, count;
    walk kept, covered; /* as in a normalizer */
} normalize_job;

typedef struct angle_tables {
    operand cosines, sines;
    int64_t pairs;
    bool interleaved;
    int64_t second; /* from the angle of a pair's first element to that of its second */
} angle_tables;

/* The stacks of the angles give a token. That, or its entry in `positions`, is a row of the tables,
 * which are `pitch` apart. */
typedef struct rotate_job {
    operand x, y, positions;
    angle_tables angles;
    int64_t count, table_rows, pitch;
    matrix_stack from, to, cosines, sines;
    alarm_line alarm;
} rotate_job;

enum cache_fault { BAD_LENGTH, BAD_QUERY_COUNT, SHORT_PAST, BAD_POSITION };

/* Engine "KeyValueCache", without a window. */
typedef struct cache_job {
    cache_params params;
    operand in[CACHE_QUERY_COUNTS + 1], out[CACHE_QUERY_STARTS + 1];
    angle_tables angles;
    int64_t widths[3], rows, table_rows; /* a token's elements in each source; a present's rows */
    alarm_line alarm;
} cache_job;

typedef struct attention_job {
    attention_params params;
    operand in[3], past[3]; /* by attention_operand */
    operand masks[MOST_MASKS], key_counts, query_starts, sinks;
    operand out[ATTENTION_SCORES_OUTPUT + 1];
    int64_t sink_count;
    bool tiled;   /* many queries at once, which needs no scratch */
    void *scores; /* scratch */
    alarm_line alarm;
} attention_job;

typedef struct softmax_job {
    operand x, y;
    bool logarithm;
    int team;
    int64_t rows, length, inner;
} softmax_job;

/* ---- For the libraries. A problem is planned once, and a job runs that plan. ---- */

/* Row-major matrices, each `batch_stride` elements after the one before. */
typedef struct gemm_operand {
    bool transposed;
    int64_t leading, batch_stride;
    uint32_t alignment; /* in bytes */
} gemm_operand;

/* y = alpha * a b + bias + residual, where the last two are optional. The bias is one row. */
typedef struct gemm_problem {
    gemm_operand a, b, y;
    tarn_dtype type;
    int64_t m, n, k;
    int batch;
    double alpha;
    bool has_bias, has_residual, tf32;
} gemm_problem;

typedef struct gemm_job {
    struct gemm_plan *plan;
    const void *a, *b, *bias, *residual;
    void *y, *workspace;
    size_t workspace_bytes;
} gemm_job;

enum { CONV_RANK = 5 };

typedef struct conv_operand {
    int64_t dims[CONV_RANK], strides[CONV_RANK];
} conv_operand;

/* Two or three spatial axes, with equal pads at both ends. The channels imply the groups. */
typedef struct conv_problem {
    tarn_dtype type;
    int rank;
    conv_operand x, w, y;
    int64_t pads[CONV_RANK - 2], strides[CONV_RANK - 2], dilations[CONV_RANK - 2];
    bool transposed; /* the rest describes the convolution from y to x that this one undoes */
    bool tf32;
    bool direct; /* neither Winograd's method nor FFT */
} conv_problem;

typedef struct conv_job {
    struct conv_plan *plan;
    const void *x, *w;
    void *y, *workspace;
    size_t workspace_bytes;
} conv_job;

/* X(name): the module runs a name_job with launch_name. */
/* clang-format off */
#define CUDA_JOBS(X) \
    X(pool) X(unpool) X(map) X(copy) X(pad) X(triangle) X(gather) X(resize) X(reduce) \
    X(cumulate) X(normalize) X(softmax) X(rotate) X(cache) X(attention) X(gemm) X(conv)
/* clang-format on */

#endif
