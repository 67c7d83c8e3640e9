/* Rotary embedding, alone and on the way into a cache of keys and values. */
#include "backends/cuda/module/numbers.cuh"

/* Element `i` of the head at `head`, turned by the angles from `cosine` and `sine` on. */
template <class Real>
static DEVICE Real turned(const operand &x, int64_t head, int64_t i, const angle_tables &a,
                          int64_t cosine, int64_t sine) {
    Real own = load<Real>(x, head + i);
    if (i >= 2 * a.pairs)
        return own;
    bool is_second = a.interleaved ? i & 1 : i >= a.pairs;
    int64_t gap = a.interleaved ? 1 : a.pairs;
    int64_t angle = (a.interleaved ? i / 2 : i - is_second * a.pairs) + is_second * a.second;
    Real other = is_second ? load<Real>(x, head + i - gap) : -load<Real>(x, head + i + gap);
    return own * load<Real>(a.cosines, cosine + angle) + other * load<Real>(a.sines, sine + angle);
}

/* Finding a row takes several divisions, so a thread does a few of its elements. */
enum { ROW_TEAM = 8 };

template <class Real> KERNEL rotate_rows(rotate_job job) {
    int64_t size = job.to.columns.length;
    for (int64_t matrix : grid_range<int64_t>(job.count / size * ROW_TEAM)) {
        int64_t first = split_off(matrix, ROW_TEAM), row = split_off(matrix, job.to.rows.length);
        int64_t from = stack_offset(&job.from, matrix, row),
                to = stack_offset(&job.to, matrix, row);
        int64_t cosine = stack_offset(&job.cosines, matrix, row),
                sine = stack_offset(&job.sines, matrix, row);
        if (job.positions.data) {
            int64_t position = load_number<int64_t>(job.positions, cosine);
            if (position < -job.table_rows || position >= job.table_rows) {
                raise_alarm(job.alarm, 0, position);
                continue;
            }
            cosine = sine = position < 0 ? position + job.table_rows : position;
        }
        for (int64_t i = first; i < size; i += ROW_TEAM)
            store(job.y, to + i,
                  turned<Real>(job.x, from, i, job.angles, cosine * job.pitch, sine * job.pitch));
    }
}

cuda_result launch_rotate(cuda_queue *queue, const rotate_job *job) {
    return with_real(job->x, [=](auto real) {
        return launch(queue, rotate_rows<decltype(real)>, job,
                      job->count / job->to.columns.length * ROW_TEAM);
    });
}

/* One sample's step, in positions from the start of its sequence. After a fault it is empty. */
struct sample_step {
    int64_t sample, first_query = 0, first_new_key = 0, end = 0;

    DEVICE sample_step(const cache_job &job, int64_t index) : sample(index) {
        const cache_params &p = job.params;
        const operand &counts = job.in[CACHE_QUERY_COUNTS];
        int64_t length = load_number<int64_t>(job.in[CACHE_LAST_POSITIONS], sample) + 1;
        int64_t most = min_i64(p.queries, length);
        int64_t queries = counts.data ? load_number<int64_t>(counts, sample) : most;
        int64_t old = p.new_keys ? length - queries : length;
        if (length < 0 || length > p.total) {
            raise_alarm(job.alarm, BAD_LENGTH, length - 1);
        } else if (queries < 0 || queries > most) {
            raise_alarm(job.alarm, BAD_QUERY_COUNT, queries);
        } else if (old > p.past_rows) {
            raise_alarm(job.alarm, SHORT_PAST, old);
        } else {
            first_query = length - queries;
            first_new_key = old;
            end = length;
        }
    }

    /* A first prompt counts on from the first position that is given. */
    DEVICE int64_t angle_row(const cache_job &job, int64_t token) const {
        const cache_params &p = job.params;
        const operand &given = job.in[CACHE_POSITIONS];
        if (!given.data)
            return first_query + token;
        if (p.total == p.queries && !job.in[CACHE_QUERY_COUNTS].data)
            return min_i64(load_number<int64_t>(given, 0), INT64_MAX - p.queries) + token;
        return load_number<int64_t>(given, sample * p.queries + token);
    }

    /* Element `i` of a new token's head of Q, K or V. Padding is not turned: it may have no angle.
     */
    template <class Real>
    DEVICE Real element(const cache_job &job, int part, int64_t token, int64_t head,
                        int64_t i) const {
        const cache_params &p = job.params;
        const operand &x = job.in[p.source[part]];
        int64_t at = (sample * p.queries + token) * job.widths[part] + p.first_column[part] +
                     head * p.head_size;
        if (!p.pairs || part == CACHE_VALUE || first_query + token >= end)
            return load<Real>(x, at + i);
        int64_t row = angle_row(job, token);
        if (row >= 0 && row < job.table_rows)
            return turned<Real>(x, at, i, job.angles, row * p.pairs, row * p.pairs);
        raise_alarm(job.alarm, BAD_POSITION, row);
        return 0;
    }
};

template <class Real> static DEVICE void write_queries(const cache_job &job) {
    const cache_params &p = job.params;
    for (int64_t at : grid_range<int64_t>(p.batch * p.queries * p.q_heads * p.head_size)) {
        int64_t sample = at, i = split_off(sample, p.head_size),
                head = split_off(sample, p.q_heads);
        int64_t token = split_off(sample, p.queries);
        store(job.out[0], at,
              sample_step(job, sample).element<Real>(job, CACHE_QUERY, token, head, i));
    }
}

/* If the present is the past's own memory, what is there already stays. */
template <class Real> static DEVICE void write_present(const cache_job &job, int part) {
    const cache_params &p = job.params;
    const operand &past = job.in[CACHE_PAST_KEY + part - CACHE_KEY], &present = job.out[part];
    for (int64_t line : grid_range<int64_t>(p.batch * p.kv_heads * job.rows * ROW_TEAM)) {
        int64_t first = split_off(line, ROW_TEAM), plane = line, row = split_off(plane, job.rows);
        sample_step s(job, plane / p.kv_heads);
        bool is_new = row >= s.first_new_key && row < s.end;
        for (int64_t i = first; i < p.head_size && (is_new || past.data != present.data);
             i += ROW_TEAM) {
            Real x = is_new
                         ? s.element<Real>(job, part, row - s.first_new_key, plane % p.kv_heads, i)
                     : row < s.end ? load<Real>(past, (plane * p.past_rows + row) * p.head_size + i)
                                   : 0;
            store(present, line * p.head_size + i, x);
        }
    }
}

template <class Real> KERNEL update_cache(cache_job job) {
    for (int64_t sample : grid_range<int64_t>(job.params.batch)) {
        sample_step s(job, sample);
        if (job.out[CACHE_KEY_COUNTS].data)
            store_number(job.out[CACHE_KEY_COUNTS], sample, s.end);
        if (job.out[CACHE_QUERY_STARTS].data)
            store_number(job.out[CACHE_QUERY_STARTS], sample, s.first_query);
    }
    if (job.out[0].data)
        write_queries<Real>(job);
#pragma unroll 1
    for (int part = CACHE_KEY; part <= CACHE_VALUE; part++) {
        if (job.out[part].data)
            write_present<Real>(job, part);
    }
}

cuda_result launch_cache(cuda_queue *queue, const cache_job *job) {
    const cache_params &p = job->params;
    int64_t items =
        p.batch * max_i64(p.queries * p.q_heads * p.head_size, p.kv_heads * job->rows * ROW_TEAM);
    return with_real(job->in[0], [=](auto real) {
        return launch(queue, update_cache<decltype(real)>, job, items);
    });
}
