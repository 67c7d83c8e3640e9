/* Windows at a cost that does not grow with them (van Herk; Gil and Werman).
 *
 * The windows that start in a block of `kernel` taps each cover a suffix of it and a prefix of what
 * follows. Nothing is subtracted, so a NaN or a huge value reaches only the windows that hold it.
 */
#include "backends/cpu/simd/pool/combine.h"

/* Tap t is the t-th from the start of the block's first window. Those in [first, end) are real. */
typedef struct block {
    int64_t kernel, stride, outputs, first, end;
    int64_t step;  /* bytes between taps, and between outputs */
    int64_t ahead; /* from a tap to what should be fetched with it */
    const float *divisors;
    vfloat *suffixes;
} block;

/* Vectors side by side. The last may overlap the one before, to end where the row does. */
typedef struct columns {
    const char *src;
    int64_t from; /* the place of tap 0, which may lie before `src` */
    char *dst;
    int width;
    int64_t last;
} columns;

INLINE int64_t place_of(columns c, int i) {
    return i == c.width - 1 ? c.last : i * VECTOR_BYTES;
}

INLINE void take_tap(pool_op op, block b, columns c, int64_t t, vfloat *running) {
    const char *x = c.src + (c.from + t * b.step);
    UNROLLED for (int i = 0; i < c.width; i++) running[i] =
        combine(op, running[i], vload(x + place_of(c, i)));
    fetch_lines((uintptr_t)x + (uintptr_t)b.ahead, c.width * VECTOR_BYTES);
}

INLINE void keep_suffix(block b, columns c, int64_t t, const vfloat *running) {
    UNROLLED for (int i = 0; i < c.width; i++) b.suffixes[t * c.width + i] = running[i];
}

INLINE void put_output(pool_op op, block b, columns c, int64_t t, const vfloat *prefix) {
    float divisor = op == POOL_OP_MEAN ? b.divisors[t] : 1;
    UNROLLED for (int i = 0; i < c.width; i++) {
        vfloat result = combine(op, b.suffixes[t * c.width + i], prefix[i]);
        vstore(c.dst + t * b.step + place_of(c, i), finish(op, result, divisor));
    }
}

INLINE void scan_columns(pool_op op, block b, columns c) {
    vfloat suffix[POOL_GROUP], prefix[POOL_GROUP];
    UNROLLED for (int i = 0; i < c.width; i++) suffix[i] = prefix[i] = neutral(op);

    int64_t t = min_i64(b.end, b.kernel);
    for (int64_t o = b.outputs - 1; o >= 0; o--) {
        for (int64_t start = max_i64(o * b.stride, b.first); t > start;)
            take_tap(op, b, c, --t, suffix);
        keep_suffix(b, c, o, suffix);
    }
    t = max_i64(b.first, b.kernel);
    for (int64_t o = 0; o < b.outputs; o++) {
        for (int64_t stop = min_i64(o * b.stride + b.kernel, b.end); t < stop;)
            take_tap(op, b, c, t++, prefix);
        put_output(op, b, c, o, prefix);
    }
}

INLINE void scan_block(pool_op op, const pool_job *job, block b, int64_t o) {
    const window_axis *a = &job->axis;
    int64_t row_bytes = job->inner * pool_op_bytes(op);
    for (int64_t plane = 0; plane < job->planes; plane++) {
        int64_t from = (plane * a->in + o * a->stride - a->pad_begin) * row_bytes;
        char *dst = job->dst + (plane * a->out + o) * row_bytes;
        for (int64_t at = 0; at < row_bytes; at += POOL_GROUP * VECTOR_BYTES) {
            int64_t last = min_i64(row_bytes - at, POOL_GROUP * VECTOR_BYTES) - VECTOR_BYTES;
            if (last > 2 * VECTOR_BYTES)
                scan_columns(op, b, (columns){job->src, from + at, dst + at, 4, last});
            else if (last > VECTOR_BYTES)
                scan_columns(op, b, (columns){job->src, from + at, dst + at, 3, last});
            else if (last > 0)
                scan_columns(op, b, (columns){job->src, from + at, dst + at, 2, last});
            else
                scan_columns(op, b, (columns){job->src, from + at, dst + at, 1, last});
        }
    }
}

void SIMD(pool_scan)(const pool_job *job) {
    const window_axis *a = &job->axis;
    pool_op op = job->op;
    int64_t d = a->dilation, together = pool_scan_block(a), whole_divisors = 0;
    float divisors[POOL_SCAN_MAX_SUM];
    block b = {a->kernel, a->stride, .step = d * job->inner * pool_op_bytes(op),
               .divisors = divisors, .suffixes = job->suffixes};
    b.ahead = job->streams_src ? 2 * POOL_GROUP * VECTOR_BYTES : 0;
    for (int64_t phase = 0; phase < d; phase++) {
        int64_t left = ceil_div(a->out - phase, d);
        b.first = ceil_div(a->pad_begin - phase, d);
        b.end = ceil_div(a->in + a->pad_begin - phase, d);
        for (int64_t o = phase; left > 0; o += together * d) {
            b.outputs = min_i64(together, left);
            if (op == POOL_OP_MEAN) {
                /* Blocks of whole windows, one after another, share their divisors. */
                bool whole = job->leaves_sums ||
                             (b.first <= 0 && b.end >= b.kernel + (b.outputs - 1) * b.stride);
                for (int64_t t = whole ? whole_divisors : 0; t < b.outputs; t++)
                    divisors[t] = divisor_at(job, o + t * d);
                whole_divisors = whole ? b.outputs : 0;
            }
            WITH_OP(op, each != POOL_OP_ARGMAX, scan_block, job, b, o);
            left -= together;
            b.first -= together * a->stride;
            b.end -= together * a->stride;
        }
    }
}
