/* Kernels in which a team of threads goes along some axes. */
#include "backends/cuda/module/numbers.cuh"

/* One thread's share of the elements that make one result. */
struct share {
    int64_t result, first, end;
    int team;

    DEVICE share(int64_t thread, int team, int64_t results, int64_t count)
        : end(count), team(team) {
        result = thread >> (__ffs(team) - 1);
        first = thread & (team - 1);
        if (result >= results)
            result = end = 0;
    }

    DEVICE bool leads() const {
        return end && !first;
    }
    /* Calls `visit` with each element's number, and its offsets in `w`. */
    template <int Operands, class Visit> DEVICE void each(const walk &w, Visit visit) const {
#pragma unroll 2
        for (int64_t k = first; k < end; k += team) {
            int64_t at[Operands];
            locate(w, end, k, at);
            visit(k, at);
        }
    }
};

/* NaN wins, and then the first of equals or the last. */
template <class Number> struct extreme {
    Number value;
    int64_t place; /* -1 for none yet */
    int smallest, last_of_equals;

    DEVICE void merge(const extreme &other) {
        bool lost = value != value, other_lost = other.value != other.value;
        bool equal = other.value == value || (lost && other_lost);
        bool better = other_lost || (smallest ? other.value < value : other.value > value);
        if (other.place >= 0 &&
            (place < 0 || (equal ? (other.place > place) == (last_of_equals != 0) : better)))
            *this = other;
    }
};

/* Integers wrap. Reals are folded in double, as the pools take the reductions that layers use. */
template <class Number> struct fold {
    using wide = std::conditional_t<std::is_integral_v<Number>, uint64_t, double>;
    wide value;
    int64_t multiplies;

    DEVICE void merge(const fold &other) {
        value = multiplies ? value * other.value : value + other.value;
    }
};

template <class Number>
static DEVICE extreme<Number> find_extreme(const reduce_job &job, const share &mine,
                                           int64_t start) {
    extreme<Number> best = {0, -1, job.kind == REDUCE_MIN, job.last_of_equals};
    mine.each<1>(job.reduced, [&](int64_t k, const int64_t *at) {
        best.merge(
            {load_number<Number>(job.x, start + at[0]), k, best.smallest, best.last_of_equals});
    });
    return merge_team(best, job.team);
}

template <class Number>
static DEVICE Number fold_elements(const reduce_job &job, const share &mine, int64_t start,
                                   Number largest) {
    using wide = typename fold<Number>::wide;
    bool multiplies = job.kind == REDUCE_PRODUCT;
    fold<Number> total = {(wide)multiplies, multiplies};
    mine.each<1>(job.reduced, [&](int64_t, const int64_t *at) {
        Number loaded = load_number<Number>(job.x, start + at[0]);
        wide x = (wide)loaded;
        if (job.kind == REDUCE_SUM_SQUARE)
            x *= x;
        else if (job.kind == REDUCE_L1 && loaded < 0)
            x = 0 - x;
        else if constexpr (std::is_floating_point_v<Number>)
            x = job.kind == REDUCE_LOG_SUM_EXP ? exp(loaded - largest) : x;
        total.merge({x, multiplies});
    });
    wide all = merge_team(total, job.team).value;
    if constexpr (std::is_integral_v<Number>)
        return job.kind == REDUCE_MEAN ? (int64_t)all / job.count : (int64_t)all;
    else if (job.kind == REDUCE_LOG_SUM_EXP)
        return isfinite(largest) ? (Number)(largest + log(all)) : largest;
    else
        return (Number)(job.kind == REDUCE_LOG_SUM ? log(all) : all);
}

template <class Number> KERNEL reduce_axes(reduce_job job) {
    bool picks = job.kind == REDUCE_MAX || job.kind == REDUCE_MIN;
    for (int64_t i : grid_range<int64_t>(whole_blocks(job.outputs * job.team))) {
        share mine(i, job.team, job.outputs, job.count);
        int64_t at[2];
        locate(job.kept, job.outputs, mine.result, at);
        extreme<Number> best = {};
        if (picks || job.kind == REDUCE_LOG_SUM_EXP)
            best = find_extreme<Number>(job, mine, at[1]);
        Number result = picks ? best.value : fold_elements(job, mine, at[1], best.value);
        if (mine.leads() && job.gives_place)
            store_number(job.y, at[0], best.place);
        else if (mine.leads())
            store_number(job.y, at[0], result);
    }
}

cuda_result launch_reduce(cuda_queue *queue, const reduce_job *job) {
    return with_number(job->x, [=](auto number) {
        return launch(queue, reduce_axes<decltype(number)>, job, job->outputs * job->team);
    });
}

/* A thread for each line. */
template <class Number> KERNEL cumulate_lines(cumulate_job job) {
    using wide = typename fold<Number>::wide;

    for (int64_t line : grid_range<int64_t>(job.lines)) {
        int64_t column = split_off(line, job.inner);
        int64_t at = (line * job.length + (job.reverse ? job.length - 1 : 0)) * job.inner + column;
        fold<Number> total = {(wide)job.product, job.product};
        for (int64_t k = 0; k < job.length; k++, at += job.reverse ? -job.inner : job.inner) {
            wide before = total.value;
            total.merge({(wide)load_number<Number>(job.x, at), job.product});
            store_number(job.y, at, (Number)(job.exclusive ? before : total.value));
        }
    }
}

cuda_result launch_cumulate(cuda_queue *queue, const cumulate_job *job) {
    return with_number(job->x, [=](auto number) {
        return launch(queue, cumulate_lines<decltype(number)>, job, job->lines);
    });
}

/* The largest terms, which are 1, are counted apart, or a logarithm near 0 would lose the others.
 */
template <class Real> struct softmax_mass {
    careful_sum<Real> peaks, lesser;
    DEVICE void add(Real exponent) {
        peaks.add(exponent == 0);
        lesser.add(exponent == 0 ? 0 : exp(exponent));
    }
    DEVICE void merge(const softmax_mass &other) {
        peaks.merge(other.peaks);
        lesser.merge(other.lesser);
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
        softmax_mass<Real> mass = {};
#pragma unroll 1
        for (int64_t at = first; at < end; at += step)
            mass.add(load<Real>(job.x, at) - top.value);
        mass = merge_team(mass, job.team);
        Real rest = mass.lesser.value + (mass.peaks.value - 1);
        Real total = job.logarithm ? log1p(rest) : 1 + rest;

#pragma unroll 1
        for (int64_t at = first; at < end; at += step) {
            Real x = load<Real>(job.x, at) - top.value;
            store(job.y, at, job.logarithm ? x - total : exp(x) / total);
        }
    }
}

cuda_result launch_softmax(cuda_queue *queue, const softmax_job *job) {
    return with_real(job->x, [=](auto real) {
        return launch(queue, softmax_rows<decltype(real)>, job, job->rows * job->team);
    });
}

/* As normalize_factor, which computes in double. */
template <class Real> static DEVICE Real factor_of(const normalize_job &job, Real spread) {
    if (job.kind == NORMALIZE_L1 || job.kind == NORMALIZE_L2)
        return spread == 0 ? 0 : 1 / (job.kind == NORMALIZE_L1 ? spread : sqrt(spread));
    Real variance = spread / (Real)job.count;
    return 1 / (job.kind == NORMALIZE_MEAN_VARIANCE ? sqrt(variance) + job.epsilon
                                                    : sqrt(variance + job.epsilon));
}

/* The second and third reading of a row come from the cache. Returns false, having written nothing,
 * if the squares of any row in the block leave float32's range. */
template <class Real>
static DEVICE bool normalize_share(const normalize_job &job, const share &mine) {
    int64_t start[3];
    locate(job.kept, job.statistics, mine.result, start);
    auto element = [&](const int64_t *at) { return load<Real>(job.in[0], start[0] + at[0]); };
    careful_sum<Real> sum = {}, spread = {};
    if (job.kind < NORMALIZE_RMS) {
        mine.each<1>(job.covered, [&](int64_t, const int64_t *at) { sum.add(element(at)); });
        sum = merge_team(sum, job.team);
    }
    Real centre = sum.value / (Real)job.count;
    mine.each<1>(job.covered, [&](int64_t, const int64_t *at) {
        Real distance = element(at) - centre;
        spread.add(job.kind == NORMALIZE_L1 ? fabs(distance) : distance * distance);
    });
    spread = merge_team(spread, job.team);
    if constexpr (std::is_same_v<Real, float>) {
        bool in_range = spread.value < 1e37f && spread.value + job.epsilon * job.epsilon > 1e-28f;
        if (__syncthreads_or(mine.end && !in_range))
            return false;
    }
    Real factor = factor_of(job, spread.value);
    mine.each<3>(job.covered, [&](int64_t, const int64_t *at) {
        Real y = (element(at) - centre) * factor;
        if (job.in[1].data)
            y *= load<Real>(job.in[1], start[1] + at[1]);
        if (job.in[2].data)
            y += load<Real>(job.in[2], start[2] + at[2]);
        store(job.out[0], start[0] + at[0], y);
    });
    for (int k = 1; k < 3 && mine.leads(); k++) {
        if (job.out[k].data)
            store(job.out[k], mine.result, k == 1 ? centre : factor);
    }
    return true;
}

KERNEL normalize_rows(normalize_job job) {
    for (int64_t i : grid_range<int64_t>(whole_blocks(job.statistics * job.team))) {
        share mine(i, job.team, job.statistics, job.count);
        if (job.in[0].type == TARN_FLOAT64 || !normalize_share<float>(job, mine))
            normalize_share<double>(job, mine);
    }
}

cuda_result launch_normalize(cuda_queue *queue, const normalize_job *job) {
    return launch(queue, normalize_rows, job, job->statistics * job->team);
}
