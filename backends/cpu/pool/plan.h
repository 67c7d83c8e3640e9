/* What the pooling engine's planner, its driver and its vector routines share.
 *
 * A pool is separable, so it runs as passes that each reduce one axis (or two, for small windows).
 * A pass sees its data as [planes, axis, inner] and cuts it into tiles: whole planes, or a band of
 * one. Each tile goes through the passes over the inner axes while it is still in cache. */
#ifndef TARN_BACKENDS_CPU_POOL_PLAN_H
#define TARN_BACKENDS_CPU_POOL_PLAN_H

#include "backends/cpu/pool/pool.h"

/* How taps combine. Types with no operation of their own are widened to float, tile by tile. */
typedef enum pool_op {
    POOL_OP_MEAN,
    POOL_OP_MAX,
    /* Stands in for POOL_OP_MAX until it meets a NaN, which it may lose: see nan_watch.h. */
    POOL_OP_QUICK_MAX,
    /* Each value travels with an int32 offset: its index less that of its window's corner. */
    POOL_OP_ARGMAX,
    POOL_OP_MAX_UINT8,
    POOL_OP_MAX_INT8,
    POOL_OP_COUNT,
} pool_op;

static inline int64_t pool_op_bytes(pool_op op) {
    return op == POOL_OP_MAX_UINT8 || op == POOL_OP_MAX_INT8 ? 1 : 4;
}

typedef enum pool_method {
    POOL_ROWS,    /* vectors along `inner`, tap by tap */
    POOL_SCAN,    /* the same by block prefixes and suffixes, for windows that overlap much */
    POOL_FOLD,    /* the last axis, with vectors along each long window */
    POOL_STENCIL, /* the last axis or two, with a small window held in registers */
    POOL_PIXELS,  /* a small window over two axes, with vectors along `inner` */
    POOL_METHOD_COUNT,
} pool_method;

/* The windows that have a stencil: kernel and stride down the rows, then along them. */
/* clang-format off */
#define POOL_STENCILS(X) \
    X(1, 1, 2, 1) X(1, 1, 3, 1) X(1, 1, 4, 1) X(1, 1, 5, 1) X(1, 1, 2, 2) X(1, 1, 3, 2) \
    X(1, 1, 4, 2) X(1, 1, 5, 2) X(1, 1, 3, 3) X(1, 1, 5, 3) X(1, 1, 4, 4) \
    X(2, 1, 2, 1) X(3, 1, 3, 1) X(4, 1, 4, 1) X(5, 1, 5, 1) X(2, 2, 2, 1) X(2, 2, 2, 2) \
    X(3, 2, 3, 2) X(4, 2, 4, 2) X(3, 3, 3, 3) X(5, 3, 5, 3) X(4, 4, 4, 4)
/* clang-format on */

/* Whether those with this kernel and stride along the rows are compiled for `op`. */
static inline bool pool_has_stencil(pool_op op, int64_t kernel, int64_t stride) {
    if (op == POOL_OP_ARGMAX)
        return kernel <= 3 || stride == 4;
    return pool_op_bytes(op) > 1 || stride == 1 || (stride == 2 && kernel <= 3);
}

/* A stencil masks the taps on either side of its middle one, which must always be on the input.
 * Two taps at stride 1 are often padded at both ends, so that stencil masks both. */
static inline bool pool_masks_every_tap(int64_t kernel, int64_t stride) {
    return kernel == 2 && stride == 1;
}

enum {
    /* A stencil loads up to this many bytes either side of its data, and masks them out. */
    POOL_MARGIN = 512,
    POOL_STENCIL_MAX_EXTENT = 33,
    /* The most taps that a scan adds one after another. */
    POOL_SCAN_MAX_SUM = 4096,
    /* Vectors that advance together, to hide latency and to visit a cache line once. */
    POOL_GROUP = 4,
};

typedef struct pool_pass {
    pool_op op;
    bool count_padding;
    pool_method method;
    /* The last axis, turned so that each lane holds a row and `method` applies. */
    bool transposed;
    /* If transposed: each window is reduced on its way out of the lanes. */
    bool reduces_on_the_way;
    /* The next pass divides for this one too. */
    bool leaves_sums;
    /* If it leaves sums or is a stencil of two axes: for each output of `axis`, over a tile's
     * planes. */
    const float *divisors;
    int stencil; /* its place in POOL_STENCILS */
    bool two_axes;
    window_axis axis;
    window_axis columns; /* the second of two axes */
    /* What one tap adds to an offset. */
    int32_t tap_offset, column_tap_offset;

    /* Elements at each position of `axis`: before and after this pass and all the inner ones. */
    int64_t inner_in, inner_out;
    int64_t inner_planes; /* the next pass's planes at each position */

    int64_t tile_planes, tile_band;
    int64_t set_rows, chunk; /* rows, and outputs of each, that are transposed at a time */
    /* Places in a thread's scratch, for what lies between this pass and the inner ones. */
    int64_t values_at, offsets_at;
} pool_pass;

/* One pass over one tile. */
typedef struct pool_job {
    const pool_pass *pass;
    pool_op op;
    window_axis axis;
    int64_t planes, inner;
    const char *src;
    char *dst;
    const char *src_offsets; /* NULL in the first pass */
    char *dst_offsets;
    bool leaves_sums;
    const float *row_divisors; /* of an outer axis, for each row of the last; may be NULL */
    uintptr_t upcoming;        /* the input of the next tile, if it is worth fetching */
    int64_t upcoming_bytes;
    bool has_margin;               /* POOL_MARGIN bytes either side of `src` can be read */
    bool may_spill;                /* a vector past the end of `dst` can be overwritten */
    bool streams_src, streams_dst; /* what follows in memory is the next tile's */
    char *work[3];                 /* for an input, an output, and its offsets or divisors */
    void *suffixes;                /* for a scan */
} pool_job;

typedef struct pool_routines {
    int vector_bytes;
    const struct pool_routines *narrower; /* with vectors half as wide; may be NULL */
    void (*run)(const pool_job *job);
    /* Takes POOL_OP_QUICK_MAX of a NaN. */
    void (*compare_nan)(void);
    void (*widen)(tarn_dtype type, const void *from, float *to, int64_t count);
    void (*narrow)(tarn_dtype type, const float *from, void *to, int64_t count);
    /* As in backends/cpu/simd/lanes.h. */
    void (*to_lanes)(const float *x, int64_t count, int64_t pitch, int64_t length, float *lanes,
                     int64_t width);
    void (*to_rows)(const float *lanes, int64_t width, int64_t count, int64_t pitch, int64_t length,
                    float *y);
    /* indices[i] = corner + i * step + offsets[i] */
    void (*resolve)(const int32_t *offsets, int64_t corner, int64_t step, int64_t *indices,
                    int64_t count);
} pool_routines;

struct pool_plan {
    const pool_routines *routines;
    int64_t l1_bytes;
    pool pool; /* with neighbouring axes merged where they can be */
    tarn_dtype type;
    pool_op op;
    bool widened;
    bool tries_quick_max;
    /* Inner axes are reduced before outer ones. */
    bool inner_first;
    /* Small planes are turned, a set at a time, so that each lane holds one. Then this is how many
     * there are, and the rest of the plan is for one set, whose planes are its last axis. */
    int64_t turned_planes;
    int64_t planes;
    int pass_count;
    pool_pass passes[MAX_RANK]; /* outermost first */

    int threads;
    int64_t thread_bytes;
    int64_t wide_in_at, wide_out_at, offsets_at, work_at[3], suffixes_at;
};

/* For a plan that has its passes, in this order. The second is false if it needs too much. */
void pool_choose_tiles(pool_plan *plan);
bool pool_lay_out_scratch(pool_plan *plan);

/* The elements that the outermost pass reads and writes. */
static inline int64_t pool_inputs(const pool_plan *plan) {
    return plan->planes * plan->passes->axis.in * plan->passes->inner_in;
}

static inline int64_t pool_outputs(const pool_plan *plan) {
    return plan->planes * plan->passes->axis.out * plan->passes->inner_out;
}

/* The windows that start within the first of them. A scan takes them together. */
static inline int64_t pool_scan_block(const window_axis *a) {
    return (a->kernel - 1) / a->stride + 1;
}

/* The most input positions in a band of `outputs`: the last one also takes what is left over. */
static inline int64_t pool_band_inputs(const window_axis *a, int64_t outputs) {
    return min_i64(a->in, outputs * a->stride + window_extent(a));
}

/* Positions of the pass's axis, over all the planes of a tile. */
static inline int64_t pool_tile_inputs(const pool_pass *pass) {
    return pass->tile_planes * pool_band_inputs(&pass->axis, pass->tile_band);
}

static inline int64_t pool_tile_outputs(const pool_pass *pass) {
    return pass->tile_planes * pass->tile_band;
}

/* A window with no taps has the sum 0, which is also its mean. */
static inline float pool_divisor(const window_axis *a, int64_t o, bool count_padding) {
    return (float)max_i64(window_divisor(a, o, count_padding), 1);
}

typedef struct pool_range {
    int64_t begin, end;
} pool_range;

/* The outputs whose taps are all real. */
static inline pool_range pool_interior(const window_axis *a) {
    int64_t begin = min_i64(ceil_div(a->pad_begin, a->stride), a->out);
    int64_t end = floor_div(a->in + a->pad_begin - window_extent(a), a->stride) + 1;
    return (pool_range){begin, clamp_i64(end, begin, a->out)};
}

/* Whether the windows cover the axis with no gap, overlap or padding. Then its planes can be taken
 * as one. */
static inline bool pool_tiles_exactly(const window_axis *a) {
    return a->kernel == a->stride && a->dilation == 1 && a->pad_begin == 0 &&
           a->in == a->out * a->stride;
}

/* Outputs [begin, end) as an axis of their own, whose input starts at position `*first`. */
static inline window_axis pool_band(const window_axis *a, int64_t begin, int64_t end,
                                    int64_t *first) {
    int64_t start = begin * a->stride - a->pad_begin;
    int64_t reach = start + (end - begin - 1) * a->stride + window_extent(a);
    int64_t stop = end == a->out ? a->in : clamp_i64(reach, 0, a->in);
    *first = clamp_i64(start, 0, a->in);
    window_axis band = *a;
    band.in = stop - *first;
    band.out = end - begin;
    band.pad_begin = *first - start;
    band.pad_end = a->in + a->pad_end - stop;
    return band;
}

#endif
