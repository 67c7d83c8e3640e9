/* Pools the last axis with one row in each lane, which suits any window, stride and row length. */
#include "backends/cpu/simd/lanes.h"
#include "backends/cpu/simd/pool/combine.h"

/* Rows that are transposed together. Places and pitches count floats. */
typedef struct row_set {
    int64_t count, from, from_pitch, to, to_pitch;
} row_set;

/* Outputs [begin, end) of each row. */
static void pool_row_set(const pool_job *job, pool_routine *by_rows, row_set rows, int64_t begin,
                         int64_t end) {
    int64_t width = round_up(rows.count, LANES);
    pool_job turned = {job->pass,
                       job->op,
                       .planes = 1,
                       .inner = width,
                       .src = job->work[0],
                       .dst = job->work[1],
                       .dst_offsets = job->work[2],
                       .suffixes = job->suffixes};
    for (int64_t o = begin, first; o < end; o += job->pass->chunk) {
        turned.axis = pool_band(&job->axis, o, min_i64(o + job->pass->chunk, end), &first);
        for (int64_t r = 0; r < rows.count; r += LANES)
            SIMD(rows_to_lanes)
        ((const float *)job->src + rows.from + r * rows.from_pitch + first, rows.count - r,
         rows.from_pitch, turned.axis.in, (float *)job->work[0] + r, width);
        by_rows(&turned);
        for (int64_t r = 0; r < rows.count; r += LANES) {
            int64_t to = rows.to + r * rows.to_pitch + o;
            SIMD(lanes_to_rows)
            ((const float *)turned.dst + r, width, rows.count - r, rows.to_pitch, turned.axis.out,
             (float *)job->dst + to);
            if (job->dst_offsets)
                SIMD(lanes_to_rows)
            ((const float *)turned.dst_offsets + r, width, rows.count - r, rows.to_pitch,
             turned.axis.out, (float *)job->dst_offsets + to);
        }
    }
}

void SIMD(pool_transposed)(const pool_job *job, pool_routine *by_rows) {
    const window_axis *a = &job->axis;
    pool_range interior = pool_interior(a);
    /* The last output is left out, as its band takes all that remains of the row. */
    int64_t segment = (interior.end - interior.begin - 1) / LANES;
    for (int64_t row = 0; row < job->planes; row += job->pass->set_rows) {
        row_set rows = {min_i64(job->pass->set_rows, job->planes - row), row * a->in, a->in,
                        row * a->out, a->out};
        if (rows.count > LANES / 2 || segment * a->stride < max_i64(window_extent(a), 8)) {
            pool_row_set(job, by_rows, rows, 0, a->out);
            continue;
        }
        /* Too few rows to fill the lanes, so each lane takes a segment of one row's interior. */
        pool_row_set(job, by_rows, rows, 0, interior.begin);
        for (int64_t r = row; r < row + rows.count; r++) {
            row_set segments = {LANES, r * a->in, segment * a->stride, r * a->out, segment};
            pool_row_set(job, by_rows, segments, interior.begin, interior.begin + segment);
        }
        pool_row_set(job, by_rows, rows, interior.begin + LANES * segment, a->out);
    }
}
