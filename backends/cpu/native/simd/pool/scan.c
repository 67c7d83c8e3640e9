/* Windows of stride 1 at a cost that does not grow with them (van Herk; Gil and Werman).
 *
 * The `kernel` windows that start in one block each cover a suffix of it and a prefix of the next.
 * Nothing is subtracted, so a NaN or a huge value reaches only the windows that hold it. */
#include "backends/cpu/native/simd/pool/combine.h"

/* Tap t is the t-th from the start of the block's first window. Those in [first, end) are real. */
typedef struct block {
    int64_t kernel, outputs, first, end;
    int64_t step; /* bytes between taps, and between outputs */
    const float *divisors;
} block;

/* `from` is the place of tap 0, which may lie before `src`. Suffixes wait in `dst`. */
INLINE void scan_column(pool_op op, block b, const char *src, int64_t from, char *dst, int width) {
    vfloat running[2] = {neutral(op), neutral(op)};
    int64_t t = b.kernel - 1;
    for (; t >= 0; t--) {
        UNROLLED for (int i = 0; i < width; i++) {
            int64_t at = t * b.step + i * VECTOR_BYTES;
            if ((uint64_t)(t - b.first) < (uint64_t)(b.end - b.first))
                running[i] = combine(op, running[i], vload(src + (from + at)));
            if (t < b.outputs)
                vstore(dst + at, running[i]);
        }
    }
    UNROLLED for (int i = 0; i < width; i++) {
        if (op == POOL_OP_MEAN)
            vstore(dst + i * VECTOR_BYTES, running[i] / b.divisors[0]);
        running[i] = neutral(op);
    }
    from += (b.kernel - 1) * b.step;
    for (t = 1; t < b.outputs; t++) {
        UNROLLED for (int i = 0; i < width; i++) {
            int64_t at = t * b.step + i * VECTOR_BYTES;
            if ((uint64_t)(t + b.kernel - 1 - b.first) < (uint64_t)(b.end - b.first))
                running[i] = combine(op, running[i], vload(src + (from + at)));
            vfloat result = combine(op, vload(dst + at), running[i]);
            vstore(dst + at, op == POOL_OP_MEAN ? result / b.divisors[t] : result);
        }
    }
}

INLINE void scan_block(pool_op op, const pool_job *job, block b, int64_t o) {
    const window_axis *a = &job->axis;
    int64_t row_bytes = job->inner * pool_op_bytes(op), last = row_bytes - VECTOR_BYTES;
    for (int64_t plane = 0; plane < job->planes; plane++) {
        const char *src = job->src;
        int64_t from = (plane * a->in + o - a->pad_begin) * row_bytes, at = 0;
        char *dst = job->dst + (plane * a->out + o) * row_bytes;
        for (; at + VECTOR_BYTES <= last; at += 2 * VECTOR_BYTES)
            scan_column(op, b, src, from + at, dst + at, 2);
        for (; at < row_bytes; at += VECTOR_BYTES)
            scan_column(op, b, src, from + min_i64(at, last), dst + min_i64(at, last), 1);
    }
}

void SIMD(pool_scan)(const pool_job *job) {
    const window_axis *a = &job->axis;
    pool_op op = job->pass->op;
    int64_t d = a->dilation, whole_divisors = 0;
    float divisors[POOL_SCAN_MAX_SUM];
    block b = {a->kernel, .step = d * job->inner * pool_op_bytes(op), .divisors = divisors};
    for (int64_t phase = 0; phase < d; phase++) {
        for (int64_t o = phase; o < a->out; o += a->kernel * d) {
            b.outputs = min_i64(a->kernel, ceil_div(a->out - o, d));
            b.first = ceil_div(a->pad_begin - o, d);
            b.end = ceil_div(a->in + a->pad_begin - o, d);
            if (op == POOL_OP_MEAN) {
                /* Blocks of whole windows, one after another, share their divisors. */
                bool whole = b.first <= 0 && b.end >= b.kernel + b.outputs - 1;
                for (int64_t t = whole ? whole_divisors : 0; t < b.outputs; t++)
                    divisors[t] = divisor_at(job, o + t * d);
                whole_divisors = whole ? b.outputs : 0;
                scan_block(POOL_OP_MEAN, job, b, o);
            } else if (op == POOL_OP_MAX) {
                scan_block(POOL_OP_MAX, job, b, o);
            } else if (op == POOL_OP_MAX_UINT8) {
                scan_block(POOL_OP_MAX_UINT8, job, b, o);
            } else {
                scan_block(POOL_OP_MAX_INT8, job, b, o);
            }
        }
    }
}
