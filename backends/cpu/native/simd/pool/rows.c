/* Pools an axis tap by tap, with vectors along the axes inside it. */
#include "backends/cpu/native/simd/pool/combine.h"

enum {
    GROUP_BYTES = POOL_GROUP * VECTOR_BYTES,
    PAIRWISE_TAPS = 512,
};

/* Output rows whose windows have equally many real taps. Places and steps are in bytes. */
typedef struct batch {
    const char *src, *src_offsets;
    char *dst, *dst_offsets;
    int64_t src_size, dst_size;
    int64_t from, to, from_step, to_step, tap_step;
    int64_t rows, bytes, taps, skipped;
    int32_t tap_offset;
    float divisor;
} batch;

/* A row narrower than a vector spills into those after it, but never past the job's end. */
INLINE cell load_tap(pool_op op, const batch *b, int64_t from, int64_t tap, bool narrow) {
    int64_t at = from + tap * b->tap_step, room = narrow ? b->src_size - at : VECTOR_BYTES;
    cell c = {load_within(b->src + at, room)};
    if (op == POOL_OP_ARGMAX) {
        if (b->src_offsets)
            c.offset = (vint)load_within(b->src_offsets + at, room);
        c.offset += (int32_t)(b->skipped + tap) * b->tap_offset;
    }
    return c;
}

INLINE void store_result(pool_op op, const batch *b, int64_t to, cell c, bool narrow) {
    int64_t room = narrow ? b->dst_size - to : VECTOR_BYTES;
    store_within(b->dst + to, finish(op, c.value, vsplat(b->divisor)), room);
    if (op == POOL_OP_ARGMAX)
        store_within(b->dst_offsets + to, (vfloat)c.offset, room);
}

INLINE void pool_vectors(pool_op op, const batch *b, int64_t from, int64_t to, int64_t taps,
                         int width, bool narrow) {
    cell results[POOL_GROUP];
    UNROLLED for (int i = 0; i < width; i++) results[i] =
        load_tap(op, b, from + i * VECTOR_BYTES, 0, narrow);
    int64_t tap = 1;
    for (; tap + 1 < taps; tap += 2) {
        UNROLLED for (int i = 0; i < width; i++) {
            int64_t at = from + i * VECTOR_BYTES;
            results[i] = merge_two(op, results[i], load_tap(op, b, at, tap, narrow),
                                   load_tap(op, b, at, tap + 1, narrow));
        }
    }
    if (tap < taps) {
        UNROLLED for (int i = 0; i < width; i++) results[i] =
            merge(op, results[i], load_tap(op, b, from + i * VECTOR_BYTES, tap, narrow));
    }
    UNROLLED for (int i = 0; i < width; i++)
        store_result(op, b, to + i * VECTOR_BYTES, results[i], narrow);
}

INLINE void pool_wide_rows(pool_op op, batch b, int64_t taps) {
    int64_t last = b.bytes - VECTOR_BYTES;
    for (int64_t row = 0; row < b.rows; row++, b.from += b.from_step, b.to += b.to_step) {
        int64_t at = 0;
        for (; op != POOL_OP_ARGMAX && at + GROUP_BYTES <= b.bytes; at += GROUP_BYTES)
            pool_vectors(op, &b, b.from + at, b.to + at, taps, POOL_GROUP, false);
        /* The last vector overlaps the one before. */
        for (; at < b.bytes; at += VECTOR_BYTES)
            pool_vectors(op, &b, b.from + min_i64(at, last), b.to + min_i64(at, last), taps, 1,
                         false);
    }
}

static vfloat sum_pairwise(const batch *b, int64_t from, int64_t taps) {
    if (taps > PAIRWISE_TAPS / 4) {
        int64_t half = taps / 2;
        return sum_pairwise(b, from, half) +
               sum_pairwise(b, from + half * b->tap_step, taps - half);
    }
    vfloat sum = {0};
    for (int64_t tap = 0; tap < taps; tap++)
        sum += load_tap(POOL_OP_MEAN, b, from, tap, true).value;
    return sum;
}

/* Windows with no taps, and sums too long to add in order. */
static void pool_rare_rows(pool_op op, const batch *b) {
    for (int64_t row = 0; row < b->rows; row++) {
        for (int64_t at = 0; at < b->bytes; at += VECTOR_BYTES) {
            vfloat result = neutral(op);
            if (b->taps)
                result = sum_pairwise(b, b->from + row * b->from_step + at, b->taps) / b->divisor;
            store_within(b->dst + b->to + row * b->to_step + at, result, b->bytes - at);
        }
    }
}

INLINE void pool_batch(pool_op op, batch b) {
    if (b.bytes < VECTOR_BYTES) {
        for (int64_t row = 0; row < b.rows; row++, b.from += b.from_step, b.to += b.to_step)
            pool_vectors(op, &b, b.from, b.to, b.taps, 1, true);
    } else if (b.taps == 2) {
        pool_wide_rows(op, b, 2);
    } else if (b.taps == 3) {
        pool_wide_rows(op, b, 3);
    } else {
        pool_wide_rows(op, b, b.taps);
    }
}

static void run_batch(pool_op op, const batch *b) {
    if (b->taps == 0 || (op == POOL_OP_MEAN && b->taps > PAIRWISE_TAPS))
        pool_rare_rows(op, b);
    else if (op == POOL_OP_MEAN)
        pool_batch(POOL_OP_MEAN, *b);
    else if (op == POOL_OP_MAX)
        pool_batch(POOL_OP_MAX, *b);
    else if (op == POOL_OP_ARGMAX)
        pool_batch(POOL_OP_ARGMAX, *b);
    else if (op == POOL_OP_MAX_UINT8)
        pool_batch(POOL_OP_MAX_UINT8, *b);
    else
        pool_batch(POOL_OP_MAX_INT8, *b);
}

void SIMD(pool_rows)(const pool_job *job) {
    const window_axis *a = &job->axis;
    pool_op op = job->pass->op;
    int64_t row_bytes = job->inner * pool_op_bytes(op);
    pool_range interior = pool_interior(a);
    batch b = {job->src,
               job->src_offsets,
               job->dst,
               job->dst_offsets,
               .src_size = job->planes * a->in * row_bytes,
               .dst_size = job->planes * a->out * row_bytes,
               .from_step = a->stride * row_bytes,
               .to_step = row_bytes,
               .tap_step = a->dilation * row_bytes,
               .tap_offset = job->pass->tap_offset};
    for (int64_t plane = 0; plane < job->planes; plane++) {
        for (int64_t o = 0, rows; o < a->out; o += rows) {
            taps t = window_taps(a, o);
            rows = o == interior.begin ? max_i64(interior.end - o, 1) : 1;
            b.from = t.count ? (plane * a->in + t.first) * row_bytes : 0;
            b.to = (plane * a->out + o) * row_bytes;
            b.taps = t.count;
            b.skipped = t.skipped;
            b.divisor = divisor_at(job, o);
            /* At stride 1 the rows follow on, and make one long row. */
            b.rows = a->stride == 1 ? 1 : rows;
            b.bytes = a->stride == 1 ? rows * row_bytes : row_bytes;
            run_batch(op, &b);
        }
    }
}
