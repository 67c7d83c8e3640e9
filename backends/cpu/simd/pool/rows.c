/* Pools an axis tap by tap, with vectors along the axes inside it. */
#include "backends/cpu/simd/pool/combine.h"

enum {
    GROUP_BYTES = POOL_GROUP * VECTOR_BYTES,
    PAIRWISE_TAPS = 512,
};

/* Output rows whose windows have equally many real taps. Places and steps are in bytes. */
typedef struct batch {
    const char *src, *src_offsets;
    char *dst, *dst_offsets;
    int64_t src_size, plane_end;
    int64_t from, to, from_step, to_step, tap_step;
    int64_t rows, bytes, taps, skipped;
    int64_t planes, from_plane_step, to_plane_step;
    int32_t tap_offset;
    float divisor;
} batch;

/* A row narrower than a vector spills into those after it, but never past its plane. */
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
    int64_t room = narrow ? b->plane_end - to : VECTOR_BYTES;
    store_within(b->dst + to, finish(op, c.value, b->divisor), room);
    if (op == POOL_OP_ARGMAX)
        store_within(b->dst_offsets + to, (vfloat)c.offset, room);
}

/* Vectors side by side, of which none starts after `last`. */
typedef struct span {
    int width;
    int64_t last;
    bool narrow;
} span;

#define EACH_VECTOR                                                                                \
    UNROLLED for (int64_t i = 0, at = 0; i < s.width; i++, at = min_i64(i * VECTOR_BYTES, s.last))

INLINE void pool_vectors(pool_op op, const batch *b, int64_t from, int64_t to, int64_t taps,
                         span s) {
    cell results[POOL_GROUP];
    EACH_VECTOR results[i] = load_tap(op, b, from + at, 0, s.narrow);
    int64_t tap = 1;
    for (; tap + 1 < taps; tap += 2) {
        EACH_VECTOR results[i] =
            merge_two(op, results[i], load_tap(op, b, from + at, tap, s.narrow),
                      load_tap(op, b, from + at, tap + 1, s.narrow));
    }
    if (tap < taps) {
        EACH_VECTOR results[i] = merge(op, results[i], load_tap(op, b, from + at, tap, s.narrow));
    }
    EACH_VECTOR store_result(op, b, to + at, results[i], s.narrow);
}

/* The last vector overlaps the one before. */
INLINE void pool_wide_row(pool_op op, const batch *b, int64_t from, int64_t to, int64_t taps) {
    int group = op == POOL_OP_ARGMAX ? 2 : POOL_GROUP;
    int64_t at = 0, last = b->bytes - VECTOR_BYTES;
    for (; at + group * VECTOR_BYTES <= b->bytes; at += group * VECTOR_BYTES)
        pool_vectors(op, b, from + at, to + at, taps, (span){group, GROUP_BYTES});
    if (group > 2 && last - at > VECTOR_BYTES)
        pool_vectors(op, b, from + at, to + at, taps, (span){group, last - at});
    else if (last > at)
        pool_vectors(op, b, from + at, to + at, taps, (span){2, last - at});
    else if (at < b->bytes)
        pool_vectors(op, b, from + last, to + last, taps, (span){1});
}

/* `taps` is 0 for narrow rows. */
INLINE void pool_planes(pool_op op, batch b, int64_t taps) {
    for (; b.planes; b.planes--, b.from += b.from_plane_step, b.to += b.to_plane_step) {
        int64_t from = b.from, to = b.to;
        b.plane_end += b.to_plane_step;
        for (int64_t row = b.rows; row; row--, from += b.from_step, to += b.to_step) {
            if (taps)
                pool_wide_row(op, &b, from, to, taps);
            else
                pool_vectors(op, &b, from, to, b.taps, (span){1, .narrow = true});
        }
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
    for (int64_t i = 0; i < b->planes * b->rows; i++) {
        int64_t plane = i / b->rows, row = i % b->rows;
        int64_t from = b->from + plane * b->from_plane_step + row * b->from_step;
        char *y = b->dst + b->to + plane * b->to_plane_step + row * b->to_step;
        for (int64_t at = 0; at < b->bytes; at += VECTOR_BYTES) {
            vfloat result =
                b->taps ? sum_pairwise(b, from + at, b->taps) / b->divisor : neutral(op);
            store_within(y + at, result, b->bytes - at);
        }
    }
}

INLINE void pool_batch(pool_op op, const batch *b) {
    if (b->bytes < VECTOR_BYTES)
        pool_planes(op, *b, 0);
    else if (b->taps == 2)
        pool_planes(op, *b, 2);
    else if (b->taps == 3)
        pool_planes(op, *b, 3);
    else if (b->taps)
        pool_planes(op, *b, b->taps);
}

static void run_batch(pool_op op, const batch *b) {
    if (b->taps == 0 || (op == POOL_OP_MEAN && b->taps > PAIRWISE_TAPS))
        pool_rare_rows(op, b);
    else
        WITH_OP(op, true, pool_batch, b);
}

void SIMD(pool_rows)(const pool_job *job) {
    const window_axis *a = &job->axis;
    pool_op op = job->op;
    int64_t row_bytes = job->inner * pool_op_bytes(op);
    pool_range interior = pool_interior(a);
    batch b = {job->src,
               job->src_offsets,
               job->dst,
               job->dst_offsets,
               .src_size = job->planes * a->in * row_bytes,
               .from_step = a->stride * row_bytes,
               .to_step = row_bytes,
               .tap_step = a->dilation * row_bytes,
               .tap_offset = job->pass->tap_offset,
               .planes = job->planes,
               .from_plane_step = a->in * row_bytes,
               .to_plane_step = a->out * row_bytes};
    for (int64_t o = 0, rows; o < a->out; o += rows) {
        taps t = window_taps(a, o);
        rows = o == interior.begin ? max_i64(interior.end - o, 1) : 1;
        b.from = t.count ? t.first * row_bytes : 0;
        b.to = o * row_bytes;
        b.taps = t.count;
        b.skipped = t.skipped;
        b.divisor = divisor_at(job, o);
        /* At stride 1 the rows follow on, and make one long row. */
        b.rows = a->stride == 1 ? 1 : rows;
        b.bytes = a->stride == 1 ? rows * row_bytes : row_bytes;
        run_batch(op, &b);
    }
}
