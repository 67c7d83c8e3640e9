/* What a pool does with its taps. `add` takes them in row-major order, with their offsets in the
 * input; `merge` takes another reducer's work in any order. */
#ifndef TARN_BACKENDS_CUDA_MODULE_REDUCERS_CUH
#define TARN_BACKENDS_CUDA_MODULE_REDUCERS_CUH

#include "backends/cuda/module/numbers.cuh"

/* Sums start afresh after this many additions, so that small terms are not lost in large totals. */
enum { SUM_BLOCK = 512 };

struct plain_reducer {
    static constexpr bool indexed = false;
    static constexpr bool divides = false;
    DEVICE void store_index(const pool_job &, uint64_t) const {}
};

template <class T> struct largest : plain_reducer {
    using element = T;
    arithmetic<T> value;

    static DEVICE largest start() {
        if constexpr (sizeof(T) == 1)
            return {{}, std::is_signed_v<T> ? INT8_MIN : 0};
        else
            return {{}, -INFINITY};
    }
    DEVICE void add(const pool_job &, arithmetic<T> x, uint64_t = 0) {
        merge({{}, x});
    }
    DEVICE void merge(const largest &other) {
        value = other.value > value || other.value != other.value ? other.value : value;
    }
    DEVICE T result(const pool_job &, arithmetic<T>) const {
        return T(value);
    }
};

template <class T, class Index> struct largest_at {
    using element = T;
    static constexpr bool indexed = true;
    static constexpr bool divides = false;
    static constexpr Index nowhere = ~(Index)0;
    arithmetic<T> value;
    Index at;

    static DEVICE largest_at start() {
        return {largest<T>::start().value, nowhere};
    }
    DEVICE void add(const pool_job &, arithmetic<T> x, Index offset) {
        if (x > value || x != x || at == nowhere)
            *this = {x, offset};
    }
    /* The last NaN wins, or else the first maximum. `nowhere` comes after every offset. */
    DEVICE void merge(const largest_at &other) {
        if (other.value != other.value
                ? value == value || other.at > at
                : other.value > value || (other.value == value && other.at < at))
            *this = other;
    }
    DEVICE T result(const pool_job &, arithmetic<T>) const {
        return T(value);
    }
    DEVICE void store_index(const pool_job &job, uint64_t output) const {
        global<int64_t>(job.indices)[output] = at == nowhere ? -1 : (int64_t)at;
    }
};

template <class T> struct total : plain_reducer {
    using element = T;
    static constexpr bool divides = true;
    arithmetic<T> value;

    static DEVICE total start() {
        return {{}, 0};
    }
    DEVICE void add(const pool_job &, arithmetic<T> x, uint64_t = 0) {
        value += x;
    }
    DEVICE void merge(const total &other) {
        value += other.value;
    }
    DEVICE T result(const pool_job &job, arithmetic<T> divisor) const {
        return T(job.average && divisor > 0 ? value / divisor : value);
    }
};

/* The same reducer for each element of a packet. */
template <class Reducer> struct abreast : plain_reducer {
    using T = typename Reducer::element;
    static constexpr int count = PACKET_BYTES / sizeof(T);
    static constexpr bool divides = Reducer::divides;
    using element = packet<T, count>;
    arithmetic<T> values[count];

    static DEVICE abreast start() {
        abreast all;
#pragma unroll
        for (auto &value : all.values)
            value = Reducer::start().value;
        return all;
    }
    DEVICE void join(int k, arithmetic<T> x) {
        Reducer one = {{}, values[k]};
        one.merge({{}, x});
        values[k] = one.value;
    }
    DEVICE void add(const pool_job &, const element &x, uint64_t) {
#pragma unroll
        for (int k = 0; k < count; k++)
            join(k, widen(x.items[k]));
    }
    DEVICE void merge(const abreast &other) {
#pragma unroll
        for (int k = 0; k < count; k++)
            join(k, other.values[k]);
    }
    DEVICE element result(const pool_job &job, arithmetic<T> divisor) const {
        element all;
#pragma unroll
        for (int k = 0; k < count; k++)
            all.items[k] = Reducer{{}, values[k]}.result(job, divisor);
        return all;
    }
};

/* One copy of pow's long code serves every kernel. */
static __device__ __noinline__ inline double raise_to(double x, double p) {
    return p == 0.5 ? sqrt(x) : pow(x, p);
}

/* In double, as the powers may leave float32's range when the norm does not. */
template <class T> struct lp_norm : plain_reducer {
    using element = T;
    double value;

    static DEVICE lp_norm start() {
        return {{}, 0};
    }
    DEVICE void add(const pool_job &job, arithmetic<T> x, uint64_t = 0) {
        double size = fabs((double)x);
        value += job.p == 2 ? size * size : job.p == 1 ? size : raise_to(size, job.p);
    }
    DEVICE void merge(const lp_norm &other) {
        value += other.value;
    }
    DEVICE T result(const pool_job &job, arithmetic<T>) const {
        return T(job.p == 1 ? value : raise_to(value, 1 / job.p));
    }
};

/* What a method is compiled for, beyond Max and sums of types of up to 32 bits. */
enum { WITH_INDICES = 1, WITH_DOUBLES = 2, WITH_POWERS = 4 };

static inline cuda_result no_such_kernel() {
    return {TARN_INTERNAL_ERROR, "pooling", "the chosen method lacks this type or reducer"};
}

template <unsigned With, class Index, class T, class Use>
static cuda_result with_reducer_of(const pool_job *job, Use use) {
    if (job->reducer == REDUCER_MAX && !job->indices)
        return use(largest<T>{});
    if constexpr ((With & WITH_INDICES) != 0) {
        if (job->reducer == REDUCER_MAX)
            return use(largest_at<T, Index>{});
    }
    if constexpr (sizeof(T) > 1) {
        if (job->reducer == REDUCER_SUM)
            return use(total<T>{});
        if constexpr ((With & WITH_POWERS) != 0)
            return use(lp_norm<T>{});
    }
    return no_such_kernel();
}

/* Calls `use` with a value of the job's reducer type. */
template <unsigned With, class Index, class Use>
static cuda_result with_reducer(const pool_job *job, Use use) {
    if constexpr ((With & WITH_DOUBLES) != 0) {
        if (job->type == TARN_FLOAT64)
            return with_reducer_of<With, Index, double>(job, use);
    }
    switch (job->type) {
    case TARN_FLOAT32:
        return with_reducer_of<With, Index, float>(job, use);
    case TARN_FLOAT16:
        return with_reducer_of<With, Index, __half>(job, use);
    case TARN_BFLOAT16:
        return with_reducer_of<With, Index, __nv_bfloat16>(job, use);
    case TARN_INT8:
        return with_reducer_of<With, Index, int8_t>(job, use);
    case TARN_UINT8:
        return with_reducer_of<With, Index, uint8_t>(job, use);
    default:
        return no_such_kernel();
    }
}

#endif
