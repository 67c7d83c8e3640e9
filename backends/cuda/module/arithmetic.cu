/* Elementwise arithmetic and Softmax, compiled for float and for double. */
#include "backends/cuda/module/numbers.cuh"

template <class Real> static DEVICE Real apply_unary(const unary &u, Real x) {
    Real a = u.a, b = u.b;
    switch (u.function) {
#define EXTRA_CASE(name, value)                                                                    \
    case UNARY_##name:                                                                             \
        return (Real)(value);
#define OP_CASE(name, since, types, a_name, a_default, b_name, b_default, value)                   \
    EXTRA_CASE(name, value)
        UNARY_EXTRAS(EXTRA_CASE)
        UNARY_OPS(OP_CASE)
    }
    return x;
}

template <class Real> static DEVICE Real apply_binary(binary_function function, Real x, Real y) {
    switch (function) {
#define BINARY_CASE(name, value, integer_value)                                                    \
    case BINARY_##name:                                                                            \
        return (Real)(value);
        BINARY_FUNCTIONS(BINARY_CASE)
    }
    return x;
}

template <class Real> static DEVICE Real combine(const map_job &job, const int64_t *at) {
    bool clips = job.form == MAP_CLIP;
    Real factor = (Real)job.factor, a = load<Real>(job.in[0], at[1]);
    Real b = job.in[1].data ? load<Real>(job.in[1], at[2]) : clips ? -INFINITY : 0;
    Real c = job.in[2].data ? load<Real>(job.in[2], at[3]) : clips ? INFINITY : 0;
    switch (job.form) {
    case MAP_BINARY:
        return apply_binary(job.function, a, b) / factor;
    case MAP_EPILOGUE:
        return a + factor * b + c;
    case MAP_CLIP:
        return UNARY_CLAMP(a, b, c);
    case MAP_WHERE:
        return a != 0 ? b : c;
    case MAP_NORM:
        a -= load<Real>(job.in[3], at[3]);
        return a / sqrt(load<Real>(job.in[4], at[3]) + factor) * b + c;
    default:
        return a;
    }
}

template <class Real> KERNEL map_elements(map_job job) {
    for (uint64_t i : grid_range<uint64_t>(job.count)) {
        int64_t at[WALK_OPERANDS];
        if (job.count <= NARROW_LIMIT)
            locate(job.positions, (uint32_t)i, at);
        else
            locate(job.positions, i, at);
        store(job.out, at[0], apply_unary(job.activation, combine<Real>(job, at)));
    }
}

cuda_result launch_map(cuda_queue *queue, const map_job *job) {
    bool wide = job->out.type == TARN_FLOAT64;
    for (const map_operand &in : job->in)
        wide |= in.type == TARN_FLOAT64;
    return launch(queue, wide ? map_elements<double> : map_elements<float>, job, job->count);
}

/* NaN need not win here: it reaches every output through the sum. */
template <class Real> struct peak {
    Real value;
    DEVICE void merge(const peak &other) {
        value = fmax(value, other.value);
    }
};

struct mass {
    double value;
    DEVICE void merge(const mass &other) {
        value += other.value;
    }
};

template <class Real> KERNEL softmax_rows(softmax_job job) {
    for (int64_t i : grid_range<int64_t>(whole_blocks(job.rows * job.team))) {
        int64_t row = i / job.team,
                start = row / job.inner * job.length * job.inner + row % job.inner;
        int64_t first = start + i % job.team * job.inner, step = job.team * job.inner;
        int64_t end = row < job.rows ? start + job.length * job.inner : 0;
        peak<Real> top = {-INFINITY};
#pragma unroll 1
        for (int64_t at = first; at < end; at += step)
            top.merge({load<Real>(job.x, at)});
        top = merge_team(top, job.team);
        mass sum = {0};
#pragma unroll 1
        for (int64_t at = first; at < end; at += step)
            sum.value += exp(load<Real>(job.x, at) - top.value);
        Real total = (Real)merge_team(sum, job.team).value;
#pragma unroll 1
        for (int64_t at = first; at < end; at += step) {
            Real x = load<Real>(job.x, at) - top.value;
            store(job.y, at, job.logarithm ? x - log(total) : exp(x) / total);
        }
    }
}

cuda_result launch_softmax(cuda_queue *queue, const softmax_job *job) {
    return launch(queue, job->x.type == TARN_FLOAT64 ? softmax_rows<double> : softmax_rows<float>,
                  job, job->rows * job->team);
}
