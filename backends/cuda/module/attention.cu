/* Attention: one kernel for tiles of queries, which never stores the scores, and one for a few. */
#include "backends/cuda/module/numbers.cuh"

/* One problem's queries, keys or values. */
struct matrix {
    operand past, fresh;
    int64_t past_rows, past_start, start, pitch, step, size;

    DEVICE matrix(const attention_job &job, int which, int64_t problem)
        : past(job.past[which]), fresh(job.in[which]) {
        const attention_params &p = job.params;
        const matrix_stack &s = p.stacks[which];
        size = s.columns.length;
        past_rows = which ? p.past : 0;
        past_start = past_rows ? problem / (p.q.count / p.k.count) * past_rows * size : 0;
        start = stack_offset(&s, problem, -past_rows);
        pitch = s.rows.stride;
        step = s.columns.stride;
    }
    template <class Real> DEVICE Real at(int64_t row, int64_t column) const {
        return row < past_rows ? load<Real>(past, past_start + row * size + column)
                               : load<Real>(fresh, start + row * pitch + column * step);
    }
};

/* What decides a problem's scores, besides the products. */
struct score_rules {
    int64_t keys, first_position, mask_starts[MOST_MASKS];

    DEVICE score_rules(const attention_job &job, int64_t problem) {
        const attention_params &p = job.params;
        keys = p.total;
        first_position = p.past;
        if (job.key_counts.data) {
            int64_t sample = problem / p.q.count,
                    given = load_number<int64_t>(job.key_counts, sample);
            keys = clamp_i64(given, 0, p.total);
            if (keys != given)
                raise_alarm(job.alarm, 0, given);
            first_position = job.query_starts.data ? load_number<int64_t>(job.query_starts, sample)
                                                   : keys - p.queries;
        }
#pragma unroll
        for (int m = 0; m < MOST_MASKS; m++)
            mask_starts[m] = m < p.mask_count ? stack_offset(&p.masks[m].stack, problem, 0) : 0;
    }
    DEVICE key_range visible(const attention_job &job, int64_t query) const {
        return attention_window(&job.params, keys, first_position + query);
    }
    template <class Real>
    DEVICE Real masked(const attention_job &job, int64_t query, int64_t key, Real score) const {
        key_range seen = visible(job, query);
        if (key < seen.begin || key >= seen.end)
            return -INFINITY;
#pragma unroll
        for (int k = 0; k < MOST_MASKS; k++) {
            if (k >= job.params.mask_count)
                break;
            const score_mask &m = job.params.masks[k];
            Real x = load_number<Real>(job.masks[k], mask_starts[k] + query * m.stack.rows.stride +
                                                         key * m.stack.columns.stride);
            if (m.action == MASK_ADDS)
                score += job.masks[k].type != TARN_BOOL ? x : x != 0 ? 0 : -INFINITY;
            else if (m.action == MASK_RAISES)
                score = score > x || isnan(score) ? score : x;
            else if ((x != 0) != (m.action == MASK_KEEPS))
                score = m.fill;
        }
        return score;
    }
};

template <class Real> static DEVICE Real capped(const attention_params &p, Real score) {
    return p.softcap != 0 ? p.softcap * tanh(score / p.softcap) : score;
}

template <class Real> static DEVICE Real sink_of(const attention_job &job, int64_t problem) {
    return job.sinks.data ? load<Real>(job.sinks, problem % job.sink_count) : -INFINITY;
}

/* ---- A block for each query ---- */

template <class Real> struct query_row {
    const attention_job &job;
    int64_t index, problem, query;
    Real *scores;

    DEVICE void show(score_stage stage, int64_t key, Real score) const {
        const operand &out = job.out[ATTENTION_SCORES_OUTPUT];
        if (out.data && job.params.stage == stage)
            store(out, index * job.params.total + key, score);
    }

    /* Fills `scores` over `keys`, and gives the highest that this thread met. */
    DEVICE peak<Real> score(const score_rules &rules, key_range keys) const {
        matrix q(job, 0, problem), k(job, ATTENTION_KEY, problem);
        peak<Real> top = {sink_of<Real>(job, problem)};
#pragma unroll 1
        for (int64_t key = keys.begin + threadIdx.x; key < keys.end; key += BLOCK) {
            Real sum = 0;
#pragma unroll 4
            for (int64_t i = 0; i < q.size; i++)
                sum += q.at<Real>(query, i) * k.at<Real>(key, i);
            show(SCORES_RAW, key, sum *= (Real)job.params.scale);
            show(SCORES_CAPPED, key, sum = capped(job.params, sum));
            show(SCORES_BIASED, key, sum = rules.masked(job, query, key, sum));
            top.merge({global<Real>(scores)[key] = sum});
        }
        return top;
    }

    DEVICE void weigh(key_range keys, Real top) const {
        careful_sum<Real> mass = {};
        for (int64_t key = keys.begin + threadIdx.x; key < keys.end; key += BLOCK)
            mass.add(exp(scores[key] - top));
        Real total = merge_team(mass, BLOCK).value + exp(sink_of<Real>(job, problem) - top);
        bool zeroed = attention_zeroes_row(&job.params, top);
        for (int64_t key = keys.begin + threadIdx.x; key < keys.end; key += BLOCK)
            show(SCORES_SOFTMAX, key, scores[key] = zeroed ? 0 : exp(scores[key] - top) / total);
    }

    /* A lane has a column, and each warp its share of the keys. */
    DEVICE void mix(key_range keys) const {
        __shared__ Real parts[BLOCK];
        matrix v(job, ATTENTION_VALUE, problem);
        int64_t start = stack_offset(&job.params.result, problem, query);
        for (int64_t left = 0; left < v.size; left += WARP) {
            int64_t column = left + threadIdx.x % WARP;
            Real sum = 0;
            __syncthreads();
#pragma unroll 4
            for (int64_t key = keys.begin + threadIdx.x / WARP; key < keys.end && column < v.size;
                 key += BLOCK / WARP)
                sum += scores[key] * v.at<Real>(key, column);
            parts[threadIdx.x] = sum;
            __syncthreads();
            if (threadIdx.x >= WARP || column >= v.size)
                continue;
            for (int k = threadIdx.x + WARP; k < BLOCK; k += WARP)
                sum += parts[k];
            store(job.out[0], start + column, sum);
        }
    }
};

template <class Real> KERNEL attend_rows(attention_job job) {
    const attention_params &p = job.params;
    for (int64_t thread : grid_range<int64_t>(p.problems * p.queries * BLOCK)) {
        int64_t index = thread / BLOCK;
        query_row<Real> row = {job, index, index / p.queries, index % p.queries,
                               (Real *)job.scores + index * p.total};
        score_rules rules(job, row.problem);
        key_range seen = rules.visible(job, row.query);
        key_range scored = job.out[ATTENTION_SCORES_OUTPUT].data ? key_range{0, p.total} : seen;
        row.weigh(scored, merge_team(row.score(rules, scored), BLOCK).value);
        /* Padding may hold anything. */
        if (job.out[0].data)
            row.mix(seen);
    }
}

/* ---- A block for each tile of queries ----
 *
 * Keys pass by a warp's width at a time, and the sums so far are rescaled whenever a higher score
 * comes. A warp has OWN queries. A lane has one key while scoring, and then some columns. */

enum {
    OWN = 4,
    WARPS = BLOCK / WARP,
    TILE_QUERIES = OWN * WARPS,
    CHUNK = 128,
    SPREAD = CHUNK / WARP
};

using own_floats = packet<float, OWN>;

struct own_peaks {
    peak<float> each[OWN];
    DEVICE void merge(const own_peaks &other) {
#pragma unroll
        for (int i = 0; i < OWN; i++)
            each[i].merge(other.each[i]);
    }
};

/* The extra columns keep a warp's lanes in different banks. */
struct tile_memory {
    own_floats queries[CHUNK][WARPS + 1], weights[WARPS][WARP];
    float rows[WARP][CHUNK + 1];
};

/* Calls `put` with each element of WARP rows from `top`, and `width` columns from `left`. Rows from
 * `end` on are 0. */
template <class Put>
static DEVICE void stage(const matrix &m, int64_t top, int64_t end, int64_t left, int width,
                         Put put) {
    for (int row = threadIdx.x / WARP; row < WARP; row += WARPS) {
        for (int column = threadIdx.x % WARP; column < width; column += WARP)
            put(row, column, top + row < end ? m.at<float>(top + row, left + column) : 0);
    }
}

static_assert(TILE_QUERIES == (int)WARP, "queries are staged as keys are");

struct query_tile {
    const attention_job &job;
    tile_memory &shared;
    int64_t problem, first_query, left;
    key_range keys;
    own_peaks top;
    float mass[OWN], sums[OWN][SPREAD];

    DEVICE int64_t query(int i) const {
        return first_query + threadIdx.x / WARP * OWN + i;
    }
    DEVICE void stage_rows(const matrix &m, int64_t key, int64_t from, int width) const {
        stage(m, key, keys.end, from, width,
              [&](int row, int column, float x) { shared.rows[row][column] = x; });
    }

    DEVICE own_floats multiply(const matrix &q, const matrix &k, int64_t key) const {
        own_floats scores = {};
        for (int64_t from = 0; from < q.size; from += CHUNK) {
            int width = (int)min_i64(CHUNK, q.size - from);
            __syncthreads();
            if (q.size > CHUNK || key == keys.begin)
                stage(q, first_query, job.params.queries, from, width,
                      [&](int row, int column, float x) {
                          shared.queries[column][row / OWN].items[row % OWN] = x;
                      });
            stage_rows(k, key, from, width);
            __syncthreads();
#pragma unroll 8
            for (int column = 0; column < width; column++) {
                own_floats x = shared.queries[column][threadIdx.x / WARP];
#pragma unroll
                for (int i = 0; i < OWN; i++)
                    scores.items[i] += x.items[i] * shared.rows[threadIdx.x % WARP][column];
            }
        }
        return scores;
    }

    DEVICE void weigh(const score_rules &rules, own_floats scores, int64_t key) {
        own_peaks higher = top;
#pragma unroll
        for (int i = 0; i < OWN; i++) {
            float &score = scores.items[i];
            score = capped(job.params, score * (float)job.params.scale);
            score = query(i) < job.params.queries ? rules.masked(job, query(i), key, score) : 0;
            higher.each[i].merge({score});
        }
        higher = merge_team(higher, WARP);
#pragma unroll
        for (int i = 0; i < OWN; i++) {
            float base = higher.each[i].value == -INFINITY ? 0 : higher.each[i].value;
            float shrink = exp(top.each[i].value - base);
            scores.items[i] = exp(scores.items[i] - base);
            mass[i] = mass[i] * shrink + scores.items[i];
#pragma unroll
            for (float &sum : sums[i])
                sum *= shrink;
        }
        top = higher;
        shared.weights[threadIdx.x / WARP][threadIdx.x % WARP] = scores;
    }

    DEVICE void mix(const matrix &v, int64_t key, int width) {
        __syncthreads();
        stage_rows(v, key, left, width);
        __syncthreads();
#pragma unroll
        for (int j = 0; j < SPREAD; j++) {
            int column = j * WARP + threadIdx.x % WARP;
#pragma unroll 8
            for (int row = 0; row < (column < width ? WARP : 0); row++) {
                own_floats weights = shared.weights[threadIdx.x / WARP][row];
#pragma unroll
                for (int i = 0; i < OWN; i++)
                    sums[i][j] += weights.items[i] * shared.rows[row][column];
            }
        }
    }

    DEVICE void write(int width) const {
        int64_t start = stack_offset(&job.params.result, problem, 0) + left;
#pragma unroll
        for (int i = 0; i < OWN; i++) {
            float total = merge_team(careful_sum<float>{mass[i], 0}, WARP).value;
            bool zeroed = attention_zeroes_row(&job.params, top.each[i].value);
#pragma unroll
            for (int j = 0; j < SPREAD; j++) {
                int column = j * WARP + threadIdx.x % WARP;
                if (query(i) < job.params.queries && column < width)
                    store(job.out[0], start + query(i) * job.params.result.rows.stride + column,
                          zeroed ? 0 : sums[i][j] / total);
            }
        }
    }
};

SHARED_INLINE int64_t tile_count(const attention_params &p) {
    return p.problems * ceil_div(p.queries, TILE_QUERIES) *
           ceil_div(p.result.columns.length, CHUNK);
}

KERNEL attend_tiles(attention_job job) {
    __shared__ tile_memory shared;
    const attention_params &p = job.params;
    for (int64_t thread : grid_range<int64_t>(tile_count(p) * BLOCK)) {
        query_tile t = {job, shared, thread / BLOCK};
        t.left = split_off(t.problem, ceil_div(p.result.columns.length, CHUNK)) * CHUNK;
        t.first_query = split_off(t.problem, ceil_div(p.queries, TILE_QUERIES)) * TILE_QUERIES;
        score_rules rules(job, t.problem);
        t.keys = {rules.visible(job, t.first_query).begin,
                  rules.visible(job, min_i64(t.first_query + TILE_QUERIES, p.queries) - 1).end};
#pragma unroll
        for (int i = 0; i < OWN; i++) {
            t.top.each[i].value = sink_of<float>(job, t.problem);
            t.mass[i] = job.sinks.data && threadIdx.x % WARP == 0;
        }
        matrix q(job, 0, t.problem), k(job, ATTENTION_KEY, t.problem),
            v(job, ATTENTION_VALUE, t.problem);
        int width = (int)min_i64(CHUNK, v.size - t.left);
#pragma unroll 1
        for (int64_t key = t.keys.begin; key < t.keys.end; key += WARP) {
            t.weigh(rules, t.multiply(q, k, key), key + threadIdx.x % WARP);
            t.mix(v, key, width);
        }
        t.write(width);
    }
}

/* ---- The cache ---- */

SHARED_INLINE int64_t present_count(const attention_params &p, int which) {
    return p.k.batch * p.k.count * p.total * p.stacks[which].columns.length;
}

template <class Real> KERNEL join_present(attention_job job) {
    const attention_params &p = job.params;
#pragma unroll 1
    for (int which = ATTENTION_KEY; which <= ATTENTION_VALUE; which++) {
        for (int64_t at : grid_range<int64_t>(job.out[which].data ? present_count(p, which) : 0)) {
            int64_t head = at, column = split_off(head, p.stacks[which].columns.length),
                    row = split_off(head, p.total);
            store(job.out[which], at,
                  matrix(job, which, head * (p.q.count / p.k.count)).at<Real>(row, column));
        }
    }
}

cuda_result launch_attention(cuda_queue *queue, const attention_job *job) {
    const attention_params &p = job->params;
    return with_real(job->in[0], [&](auto real) {
        if (job->out[ATTENTION_KEY].data || job->out[ATTENTION_VALUE].data)
            CHECK(
                launch(queue, join_present<decltype(real)>, job, present_count(p, ATTENTION_KEY)));
        if (job->tiled && job->out[0].data)
            return launch(queue, attend_tiles, job, tile_count(p) * BLOCK);
        return job->tiled ? cuda_result{}
                          : launch(queue, attend_rows<decltype(real)>, job,
                                   p.problems * p.queries * BLOCK);
    });
}
