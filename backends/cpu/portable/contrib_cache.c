/* GroupQueryAttention's cache of keys and values. */
#include "backends/backend.h"
#include "backends/cpu/support/rotation.h"
#include "base/parallel.h"
#include "graph/ops/contrib/group_query.h"

#include <string.h>

/* One sample's step, in positions from the start of its sequence. */
typedef struct span {
    int64_t first_query, first_new_key, end;
    int64_t first_past, first_present; /* what row 0 of each holds */
} span;

/* A cache with a window drops all but the window's last tokens each time that it is full. */
static int64_t first_kept(const cache_params *p, int64_t tokens) {
    return p->window && tokens > p->past_rows
               ? round_up(tokens - p->past_rows, p->past_rows - p->window + 1)
               : 0;
}

static span span_of(const call *c, int64_t sample) {
    const cache_params *p = c->params;
    const tensor *counts = &c->in[CACHE_QUERY_COUNTS];
    int64_t end = tensor_integer(&c->in[CACHE_LAST_POSITIONS], sample) + 1;
    int64_t queries =
        tensor_present(counts) ? tensor_integer(counts, sample) : min_i64(p->queries, end);
    int64_t first_new_key = p->new_keys ? end - queries : end;
    return (span){end - queries, first_new_key, end, first_kept(p, first_new_key),
                  first_kept(p, end)};
}

/* A token's row of the angles. A first prompt counts on from the first position that is given. */
static int64_t angle_row(const call *c, const span *s, int64_t sample, int64_t token) {
    const cache_params *p = c->params;
    const tensor *given = &c->in[CACHE_POSITIONS];
    if (!tensor_present(given))
        return s->first_query + token;
    if (p->total == p->queries && !tensor_present(&c->in[CACHE_QUERY_COUNTS]))
        return min_i64(tensor_integer(given, 0), INT64_MAX - p->queries) + token;
    return tensor_integer(given, sample * p->queries + token);
}

static tarn_status *check_sample(const call *c, int64_t sample) {
    const cache_params *p = c->params;
    span s = span_of(c, sample);
    int64_t queries = s.end - s.first_query;
    if (s.end < 0 || s.end > p->total)
        return fail(TARN_INVALID_ARGUMENT,
                    "seqlens_k holds %" PRId64 ", but total_sequence_length is %" PRId64, s.end - 1,
                    p->total);
    if (queries < 0 || queries > min_i64(p->queries, s.end))
        return fail(TARN_INVALID_ARGUMENT,
                    "query_seqlens holds %" PRId64 "; expected 0 to %" PRId64, queries,
                    min_i64(p->queries, s.end));
    if (s.first_new_key - s.first_past > p->past_rows)
        return fail(TARN_INVALID_ARGUMENT,
                    "seqlens_k implies %" PRId64 " earlier tokens, but past_key holds %" PRId64,
                    s.first_new_key, p->past_rows);
    for (int64_t token = 0; p->pairs && token < queries; token++) {
        int64_t row = angle_row(c, &s, sample, token), rows = c->in[CACHE_COS].shape.dims[0];
        if (row < 0 || row >= rows)
            return fail(TARN_INVALID_ARGUMENT,
                        "position %" PRId64 " is out of range for a cos_cache of %" PRId64, row,
                        rows);
    }
    return NULL;
}

/* Turns the pairs of the head that starts at element `at`. */
static void turn_head(const step *s, const tensor *t, int64_t at, int64_t row) {
    const cache_params *p = s->call.params;
    step_rotate(s, &(rotation){tensor_strip(t, at, 1), tensor_strip(t, at, 1),
                               tensor_strip(&s->call.in[CACHE_COS], row * p->pairs, 1),
                               tensor_strip(&s->call.in[CACHE_SIN], row * p->pairs, 1), p->pairs,
                               p->interleaved});
}

/* One head of Q, K or V, which `part` numbers from 0. */
typedef struct head {
    const step *step;
    const call *call;
    int part;
    int64_t sample, index;
    span span;
} head;

/* Writes the head's new token at element `at`. Padding is not turned: it may have no angle. */
static void place_token(const head *h, int64_t token, const tensor *to, int64_t at) {
    const cache_params *p = h->call->params;
    const tensor *from = &h->call->in[p->source[h->part]];
    int64_t source = (h->sample * p->queries + token) * from->shape.dims[2] +
                     p->first_column[h->part] + h->index * p->head_size;
    memcpy(tensor_at(to, at), tensor_at(from, source),
           (size_t)p->head_size * tarn_dtype_size(to->type));
    if (p->pairs && h->part != CACHE_VALUE && h->span.first_query + token < h->span.end)
        turn_head(h->step, to, at, angle_row(h->call, &h->span, h->sample, token));
}

/* Fills the head's rows of `cache` with the positions from `first` on, and then with zeros. If it
 * is the past's own memory, what is there already stays. */
static void write_cache(const head *h, const tensor *cache, int64_t first) {
    const cache_params *p = h->call->params;
    const span *s = &h->span;
    if (!tensor_present(cache) || !tensor_count(cache))
        return;
    const tensor *past = &h->call->in[CACHE_PAST_KEY + h->part - CACHE_KEY];
    int64_t size = p->head_size, plane = h->sample * p->kv_heads + h->index;
    int64_t start = plane * cache->shape.dims[2], used = s->end - first;
    size_t row_bytes = (size_t)size * tarn_dtype_size(cache->type);
    bool in_place = cache->data == past->data;
    if (s->first_new_key > first && (!in_place || first != s->first_past))
        memmove(tensor_at(cache, start * size),
                tensor_at(past, (plane * past->shape.dims[2] + first - s->first_past) * size),
                (size_t)(s->first_new_key - first) * row_bytes);
    for (int64_t at = max_i64(first, s->first_new_key); at < s->end; at++)
        place_token(h, at - s->first_new_key, cache, (start + at - first) * size);
    int64_t rows = in_place && !p->window ? max_i64(p->past_rows, p->total) : cache->shape.dims[2];
    int64_t kept = in_place ? max_i64(used, p->past_rows) : used;
    memset(tensor_at(cache, (start + kept) * size), 0, (size_t)(rows - kept) * row_bytes);
}

static void write_heads(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const step *s = context;
    const call *c = &s->call;
    const cache_params *p = c->params;
    int64_t group = p->q_heads / p->kv_heads;
    for (int64_t item = begin; item < end; item++) {
        head h = {s, c, .sample = item / p->kv_heads, .index = item % p->kv_heads};
        h.span = span_of(c, h.sample);
        for (h.part = CACHE_KEY; h.part <= CACHE_VALUE; h.part++) {
            write_cache(&h, &c->out[CACHE_ALL_KEYS + h.part - CACHE_KEY], h.span.first_past);
            write_cache(&h, &c->out[h.part], h.span.first_present);
        }
        h.part = CACHE_QUERY;
        for (int64_t i = 0; tensor_present(c->out) && i < p->queries * group; i++) {
            int64_t token = i / group, row = h.sample * p->queries + token;
            h.index = item % p->kv_heads * group + i % group;
            place_token(&h, token, c->out, (row * p->q_heads + h.index) * p->head_size);
        }
    }
}

static void store_length(const tensor *t, int64_t sample, int64_t length) {
    if (tensor_present(t))
        store_integer(t->type, t->data, sample, length);
}

static tarn_status *run_cache(step *s) {
    call *c = &s->call;
    const cache_params *p = c->params;
    for (int64_t sample = 0; sample < p->batch; sample++) {
        TRY(check_sample(c, sample));
        span at = span_of(c, sample);
        store_length(&c->out[CACHE_KEY_COUNTS], sample, at.end - at.first_past);
        store_length(&c->out[CACHE_QUERY_STARTS], sample, at.first_query - at.first_past);
    }
    int64_t rows = 2 * p->past_rows + 8 * p->queries * (2 + p->q_heads / p->kv_heads);
    parallel_for(p->batch * p->kv_heads, rows * p->head_size, write_heads, s);
    return NULL;
}

const kernel portable_contrib_cache_kernels[] = {
    {"KeyValueCache", prepare_rotation, .run = run_cache}, {0}};
