/* Makes sweeps of a tile, and copies what a sweep would overrun. */
#include "backends/cpu/simd/pool/stencil.h"

#include "backends/cpu/simd/pool/combine.h"

enum { LONG_ROW_VECTORS = 16 };

/* For one axis with long rows: the vectors of a row's interior stand in for a column's rows. */
static void walk_along(sweep *sw, int64_t size) {
    int64_t lanes = VECTOR_BYTES / size;
    pool_range interior = pool_interior(&sw->columns);
    int64_t begin = round_up(interior.begin, lanes), vectors = (interior.end - begin) / lanes;
    if (vectors < max_i64(LONG_ROW_VECTORS, sw->rows.out)) {
        SIMD(pool_walk_columns)(sw);
        return;
    }
    sweep along = *sw;
    along.planes = 1;
    along.rows = window_identity(vectors);
    along.src_pitch = VECTOR_BYTES * sw->columns.stride;
    along.dst_pitch = VECTOR_BYTES;
    along.begin = begin;
    along.end = begin + 1;
    for (int64_t row = 0; row < sw->rows.out; row++) {
        along.src = sw->src + row * sw->src_pitch;
        along.dst = sw->dst + row * sw->dst_pitch;
        along.dst_offsets = sw->dst_offsets ? sw->dst_offsets + row * sw->dst_pitch : NULL;
        SIMD(pool_walk_columns)(&along);
    }
    sw->end = begin;
    SIMD(pool_walk_columns)(sw);
    sw->begin = begin + vectors * lanes;
    sw->end = sw->columns.out;
    SIMD(pool_walk_columns)(sw);
}

static sweep sweep_of(const pool_job *job) {
    const pool_pass *pass = job->pass;
    const window_axis *a = &job->axis;
    sweep sw = {pass,        job->op, job->src,     job->dst, job->dst_offsets,
                job->planes, *a,      pass->columns};
    if (!pass->two_axes) {
        sw.planes = 1;
        sw.rows = window_identity(job->planes);
        sw.columns = *a;
    }
    sw.src_pitch = sw.columns.in * pool_op_bytes(pass->op);
    sw.dst_pitch = sw.columns.out * pool_op_bytes(pass->op);
    sw.end = sw.columns.out;
    return sw;
}

void SIMD(pool_stencil)(const pool_job *job) {
    const pool_pass *pass = job->pass;
    sweep sw = sweep_of(job);
    size_t src_bytes = (size_t)(sw.planes * sw.rows.in * sw.src_pitch);
    size_t dst_bytes = (size_t)(sw.planes * sw.rows.out * sw.dst_pitch);
    sw.src_ahead = (uintptr_t)job->src + (job->streams_src ? src_bytes : 0);
    sw.dst_ahead = (uintptr_t)job->dst + (job->streams_dst ? dst_bytes : 0);
    if (!job->has_margin)
        sw.src = memcpy(job->work[0], job->src, src_bytes);
    bool spills = sw.dst_pitch < VECTOR_BYTES && !job->may_spill;
    if (spills) {
        sw.dst = job->work[1];
        sw.dst_offsets = job->work[2];
    }

    if (pass->two_axes) {
        sw.row_divisors = job->row_divisors;
        SIMD(pool_walk_columns)(&sw);
    } else {
        walk_along(&sw, pool_op_bytes(pass->op));
    }

    if (spills)
        memcpy(job->dst, sw.dst, dst_bytes);
    if (spills && job->dst_offsets)
        memcpy(job->dst_offsets, sw.dst_offsets, dst_bytes);
}
