/* Elementwise arithmetic: one kernel for anything, and one that moves whole packets for what layers
 * are made of. */
#include "backends/cuda/module/numbers.cuh"

extern "C" {
#include "graph/ops/math/integers.h"
}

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

template <class Real>
static DEVICE Real combine(const map_job &job, int64_t position, const int64_t *at) {
    bool clips = job.form == MAP_CLIP;
    Real factor = (Real)job.factor;
    Real a = job.in[0].data ? load_number<Real>(job.in[0], at[1]) : 0;
    Real b = job.in[1].data ? load_number<Real>(job.in[1], at[2]) : clips ? -INFINITY : 0;
    Real c = job.in[2].data ? load_number<Real>(job.in[2], at[3]) : clips ? INFINITY : 0;
    switch (job.form) {
    case MAP_BINARY:
        return apply_binary(job.function, a, b) / factor;
    case MAP_EPILOGUE:
        a = a + factor * b + c;
        break;
    case MAP_CLIP:
        return UNARY_CLAMP(a, b, c);
    case MAP_WHERE:
        return a != 0 ? b : c;
    case MAP_NORM:
        a -= load<Real>(job.in[3], at[3]);
        a = a / sqrt(load<Real>(job.in[4], at[3]) + factor) * b + c;
        break;
    case MAP_RAMP:
        return (Real)job.first.real +
               (position && job.step.real != 0 ? (Real)position * (Real)job.step.real : (Real)-0.0);
    case MAP_KEY_FLAGS:
        return a > 0 ? 0 : (Real)job.first.real;
    case MAP_KEY_ENDS:
        c = (Real)(position % job.positions.dims[job.positions.rank - 1]);
        return c >= b && c < a ? 0 : (Real)job.first.real;
    default:
        break;
    }
    a = apply_unary(job.activation, a);
    return job.form == MAP_GATED ? a * b : a;
}

static DEVICE int64_t apply_to_integer(unary_function function, int64_t x, bool is_unsigned) {
    bool negative = x < 0 && !is_unsigned;
    switch (function) {
    case UNARY_Relu:
        return negative ? 0 : x;
    case UNARY_Abs:
        return negative ? (int64_t)(0 - (uint64_t)x) : x;
    case UNARY_Neg:
        return (int64_t)(0 - (uint64_t)x);
    case UNARY_Sign:
        return negative ? -1 : x != 0;
    case UNARY_Not:
        return x == 0;
    case UNARY_BitwiseNot:
        return ~x;
    default:
        return x;
    }
}

template <>
DEVICE int64_t combine<int64_t>(const map_job &job, int64_t position, const int64_t *at) {
    bool clips = job.form == MAP_CLIP;
    int64_t a = job.in[0].data ? load_number<int64_t>(job.in[0], at[1]) : 0;
    int64_t b = job.in[1].data ? load_number<int64_t>(job.in[1], at[2]) : clips ? INT64_MIN : 0;
    int64_t c = job.in[2].data ? load_number<int64_t>(job.in[2], at[3]) : clips ? INT64_MAX : 0;
    integer_state state = {has_type(job.in[0], TYPES_UNSIGNED), has_type(job.in[1], TYPES_UNSIGNED),
                           false};
    switch (job.form) {
    case MAP_BINARY:
        a = integer_binary(job.function, &state, a, b);
        if (state.divided_by_zero)
            raise_alarm(job.alarm, MAP_BINARY, 0);
        return a;
    case MAP_CLIP:
        return clamp_i64(a, b, c);
    case MAP_WHERE:
        return a ? b : c;
    case MAP_TOKENS:
        if (a < 0 || a > INT32_MAX)
            raise_alarm(job.alarm, MAP_TOKENS, a);
        [[fallthrough]];
    case MAP_RAMP:
        return (int64_t)((uint64_t)a + (uint64_t)job.first.integer +
                         (uint64_t)position * (uint64_t)job.step.integer);
    default:
        return apply_to_integer(job.activation.function, a, state.is_unsigned);
    }
}

template <class Number> KERNEL map_elements(map_job job) {
    for (int64_t i : grid_range<int64_t>(job.count)) {
        int64_t at[WALK_OPERANDS];
        locate(job.positions, job.count, i, at);
        store_number(job.out, at[0], combine<Number>(job, i, at));
    }
}

template <class T> struct strand {
    static constexpr int count = PACKET_BYTES / sizeof(T);
    float items[count];

    /* Input `k` from `at` on: a packet, one element many times over, or `absent`. */
    DEVICE strand(const map_job &job, int k, int64_t at, float absent) {
        const void *data = job.in[k].data;
        bool runs = data && job.positions.strides[k + 1][job.positions.rank - 1];
        packet<T, count> loaded = {};
        if (runs)
            loaded = *global<packet<T, count>>((const T *)data + at);
        float repeated = data && !runs ? widen(global<T>(data)[at]) : absent;
#pragma unroll
        for (int j = 0; j < count; j++)
            items[j] = runs ? widen(loaded.items[j]) : repeated;
    }

    template <class Function> DEVICE void each(Function function) {
#pragma unroll
        for (int j = 0; j < count; j++)
            items[j] = function(items[j], j);
    }
};

#define PACKET_FUNCTIONS(X) X(Add) X(Sub) X(Mul) X(Div)

template <class T> KERNEL map_packets(map_job job) {
    constexpr int count = strand<T>::count;
    for (unsigned i : grid_range<unsigned>(job.count / count)) {
        int64_t at[WALK_OPERANDS];
        locate(job.positions, i * count, at);
        strand<T> a(job, 0, at[1], 0), b(job, 1, at[2], 0);
        if (job.form == MAP_EPILOGUE) {
            strand<T> c(job, 2, at[3], 0);
            a.each([&](float x, int j) { return x + b.items[j] + c.items[j]; });
        }
#define COMBINE(name)                                                                              \
    if (job.form == MAP_BINARY && job.function == BINARY_##name)                                   \
        a.each([&](float x, int j) { return apply_binary(BINARY_##name, x, b.items[j]); });
        PACKET_FUNCTIONS(COMBINE)
#define ACTIVATE(name)                                                                             \
    if (job.activation.function == UNARY_##name)                                                   \
        a.each([&](float x, int) {                                                                 \
            return apply_unary({UNARY_##name, job.activation.a, job.activation.b}, x);             \
        });
        FUSED_ACTIVATIONS(ACTIVATE)
        packet<T, count> result;
#pragma unroll
        for (int j = 0; j < count; j++)
            result.items[j] = T(job.form == MAP_GATED ? a.items[j] * b.items[j] : a.items[j]);
        *global<packet<T, count>>((T *)job.out.data + at[0]) = result;
    }
}

static bool suits_packets(const map_job &job, int count) {
#define IS(name) job.function == BINARY_##name ||
    bool is_common = job.form == MAP_UNARY || job.form == MAP_GATED || job.form == MAP_EPILOGUE ||
                     (job.form == MAP_BINARY && (PACKET_FUNCTIONS(IS) false));
    const walk &w = job.positions;
    bool suits = is_common && job.factor == 1 && job.count <= NARROW_LIMIT &&
                 w.dims[w.rank - 1] % count == 0 &&
                 (job.activation.function == UNARY_None || unary_fuses(&job.activation));
    for (int k = 1; suits && k < WALK_OPERANDS; k++) {
        int64_t step = walk_step(&w, k);
        if (!job.in[k - 1].data)
            continue;
        suits = job.in[k - 1].type == job.out.type && (step == 0 || step == 1);
        for (int a = 0; step && a < w.rank - 1; a++)
            suits &= w.strides[k][a] % count == 0;
    }
    return suits;
}

template <class T> static cuda_result launch_floats(cuda_queue *queue, const map_job *job) {
    if (suits_packets(*job, strand<T>::count))
        return launch(queue, map_packets<T>, job, job->count / strand<T>::count);
    return launch(queue, map_elements<float>, job, job->count);
}

/* A float holds every integer of up to 16 bits. A ramp's positions need more. */
cuda_result launch_map(cuda_queue *queue, const map_job *job) {
    type_set types = 0;
    for (const operand &in : job->in)
        types |= in.data ? 1u << in.type : 0;
    bool wide = types & (TYPES_INDEX | TYPE(UINT32) | TYPE(UINT64)) || job->step.real != 0;
    types |= 1u << job->out.type;
    if (!(types & TYPES_FLOAT))
        return launch(queue, map_elements<int64_t>, job, job->count);
    if (wide || types & TYPE(FLOAT64))
        return launch(queue, map_elements<double>, job, job->count);
    return job->out.type == TARN_FLOAT16    ? launch_floats<__half>(queue, job)
           : job->out.type == TARN_BFLOAT16 ? launch_floats<__nv_bfloat16>(queue, job)
           : job->out.type == TARN_FLOAT32  ? launch_floats<float>(queue, job)
                                            : launch(queue, map_elements<float>, job, job->count);
}
