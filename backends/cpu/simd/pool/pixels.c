/* Pools small windows over two axes at once, with vectors along the channels inside them. */
#include "backends/cpu/simd/pool/combine.h"

/* Outputs of one row whose windows have the same real taps. Steps are in bytes. */
typedef struct pixels {
    const char *src;
    char *dst;
    int64_t count, bytes, src_step;
    int64_t height, width, row_step, tap_step;
    float divisor;
} pixels;

INLINE void pool_vectors(pool_op op, const pixels *p, int64_t at, int vectors) {
    vfloat results[POOL_GROUP];
    const char *x = p->src + at;
    UNROLLED for (int i = 0; i < vectors; i++) results[i] = vload(x + i * VECTOR_BYTES);
#pragma GCC unroll 3
    for (int64_t row = 0; row < p->height; row++) {
#pragma GCC unroll 3
        for (int64_t tap = !row; tap < p->width; tap++) {
            const char *from = x + row * p->row_step + tap * p->tap_step;
            UNROLLED for (int i = 0; i < vectors; i++) results[i] =
                combine(op, results[i], vload(from + i * VECTOR_BYTES));
        }
    }
    UNROLLED for (int i = 0; i < vectors; i++)
        vstore(p->dst + at + i * VECTOR_BYTES, finish(op, results[i], p->divisor));
}

/* `side` is that of a square window with no tap in the padding, or 0. */
INLINE void pool_run(pool_op op, pixels p, int side) {
    if (side) {
        p.height = p.width = side;
        p.divisor = (float)(side * side);
    }
    for (; p.count; p.count--, p.src += p.src_step, p.dst += p.bytes) {
        int64_t at = 0;
        for (; at + POOL_GROUP * VECTOR_BYTES <= p.bytes; at += POOL_GROUP * VECTOR_BYTES)
            pool_vectors(op, &p, at, POOL_GROUP);
        for (; at < p.bytes; at += VECTOR_BYTES)
            pool_vectors(op, &p, min_i64(at, p.bytes - VECTOR_BYTES), 1);
    }
}

INLINE void pool_any_run(pool_op op, const pixels *p) {
    bool square = p->height == p->width && p->divisor == (float)(p->height * p->width);
    if (square && p->width == 2)
        pool_run(op, *p, 2);
    else if (square && p->width == 3)
        pool_run(op, *p, 3);
    else
        pool_run(op, *p, 0);
}

static void pool_row(const pool_job *job, const char *x, int64_t row, char *y) {
    const window_axis *a = &job->pass->columns;
    int64_t row_bytes = job->inner * pool_op_bytes(job->op), bytes = row_bytes / a->in;
    pool_range interior = pool_interior(a);
    taps down = window_taps(&job->axis, row);
    float row_divisor = divisor_at(job, row);
    for (int64_t o = 0, count; o < a->out; o += count) {
        taps along = window_taps(a, o);
        count = o == interior.begin ? max_i64(interior.end - o, 1) : 1;
        /* At stride 1 the pixels follow on, and make one long one. */
        pixels p = {x + down.first * row_bytes + along.first * bytes,
                    y + o * bytes,
                    .count = a->stride == 1 ? 1 : count,
                    .bytes = a->stride == 1 ? count * bytes : bytes,
                    .src_step = a->stride * bytes,
                    .height = down.count,
                    .width = along.count,
                    .row_step = job->axis.dilation * row_bytes,
                    .tap_step = a->dilation * bytes,
                    .divisor = row_divisor * pool_divisor(a, o, job->pass->count_padding)};
        WITH_OP(job->op, each != POOL_OP_ARGMAX, pool_any_run, &p)
    }
}

void SIMD(pool_pixels)(const pool_job *job) {
    const window_axis *a = &job->axis;
    int64_t size = pool_op_bytes(job->op);
    for (int64_t plane = 0; plane < job->planes; plane++) {
        for (int64_t row = 0; row < a->out; row++)
            pool_row(job, job->src + plane * a->in * job->inner * size, row,
                     job->dst + (plane * a->out + row) * job->pass->inner_out * size);
    }
}
