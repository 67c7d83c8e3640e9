/* Attention on float32. A few queries at a time go from scores to output, so the scores stay in
 * cache and their matrix is never stored. */
#include "backends/backend.h"
#include "backends/cpu/simd/product/tile.h"
#include "backends/cpu/simd/spans.h"
#include "backends/cpu/support/attention_cache.h"
#include "base/parallel.h"

#include <math.h>

enum { QUERIES = TILE_ROWS, PANEL = PANEL_WIDTH };

typedef struct matrix {
    float *data;
    int64_t stride;
} matrix;

static matrix matrix_at(strip s, int64_t stride) {
    return (matrix){(float *)s.data + s.offset, stride};
}

static matrix from_column(matrix m, int64_t column) {
    return (matrix){m.data + column, m.stride};
}

/* c += a b, for `rows` of at most `height` and `columns` that fit in `vectors`. */
INLINE void add_tile(const int height, const int vectors, matrix a, matrix b, matrix c,
                     int64_t rows, int64_t columns, int64_t depth) {
    tile_sums sums = {0}, results;
    const float *a_rows[QUERIES];
    UNROLLED for (int r = 0; r < height; r++) a_rows[r] = a.data + min_i64(r, rows - 1) * a.stride;
    for (int64_t k = 0; k < depth; k++) {
        vfloat right[PANEL_VECTORS];
        UNROLLED for (int v = 0; v < vectors; v++) {
            int64_t first = min_i64(v * LANES, columns);
            right[v] = vload_lanes(b.data + k * b.stride + first, min_i64(columns - first, LANES));
        }
        tile_add(height, vectors, a_rows, k, right, sums);
    }
    /* A copy for the loop of unknown length, so that the sums can stay in registers. */
    UNROLLED for (int r = 0; r < height; r++) {
        UNROLLED for (int v = 0; v < vectors; v++) results[r][v] = sums[r][v];
    }
    for (int64_t r = 0; r < rows; r++) {
        float *out = c.data + r * c.stride;
        FOR_VECTORS(columns,
                    vstore_lanes(out + i, vload_lanes(out + i, n) + results[r][i / LANES], n));
    }
}

static void add_panel(matrix a, matrix b, matrix c, int64_t rows, int64_t columns, int64_t depth) {
    if (columns == PANEL / 2)
        add_tile(QUERIES, PANEL_VECTORS / 2, a, b, c, rows, PANEL / 2, depth);
    else if (columns < PANEL)
        add_tile(QUERIES, PANEL_VECTORS, a, b, c, rows, columns, depth);
    else if (rows == 1)
        add_tile(1, PANEL_VECTORS, a, b, c, 1, PANEL, depth);
    else
        add_tile(QUERIES, PANEL_VECTORS, a, b, c, rows, PANEL, depth);
}

/* Up to QUERIES queries of one head. */
typedef struct block {
    const call *call;
    int64_t batch, head, first, rows;
    key_range keys; /* those that any of them sees */
    matrix scores;
    float *panels; /* the head's keys, transposed PANEL at a time */
} block;

static matrix key_rows(const block *b, attention_operand operand, int64_t position) {
    const attention_params *p = b->call->params;
    const heads *h = operand == ATTENTION_KEY ? &p->k : &p->v;
    return matrix_at(attention_row(b->call, operand, b->batch, b->head, position),
                     position < p->past ? h->size : head_stride(h));
}

/* Transposing the keys repays only if several queries use them. */
static bool uses_panels(const attention_params *p) {
    return p->q.length > 2;
}

static void pack_keys(const block *b) {
    const attention_params *p = b->call->params;
    int64_t size = p->k.size, count = attention_visible(b->call, b->batch, p->q.length - 1).end;
    int64_t first = attention_visible(b->call, b->batch, 0).begin / PANEL * PANEL;
    memset(b->panels + count / PANEL * PANEL * size, 0,
           (size_t)(count % PANEL ? PANEL * size : 0) * sizeof(float));
    for (int64_t key = first; key < count; key++) {
        const float *from = key_rows(b, ATTENTION_KEY, key).data;
        float *to = b->panels + key / PANEL * PANEL * size + key % PANEL;
        for (int64_t i = 0; i < size; i++)
            to[i * PANEL] = from[i];
    }
}

static float dot(const float *x, const float *y, int64_t count) {
    vfloat sum = {0};
    FOR_VECTORS(count, sum = vfma(vload_lanes(x + i, n), vload_lanes(y + i, n), sum));
    return vsum(sum);
}

static void clear_span(float *x, int64_t begin, int64_t end) {
    memset(x + begin, 0, (size_t)(end - begin) * sizeof(float));
}

/* Where the block's keys stop lying one after the other: the past ones are apart from the new. */
static int64_t stretch_end(const block *b, int64_t key) {
    const attention_params *p = b->call->params;
    return key < p->past ? min_i64(p->past, b->keys.end) : b->keys.end;
}

static void score_keys(const block *b) {
    const attention_params *p = b->call->params;
    int64_t size = p->k.size;
    matrix q = {(float *)b->call->in[0].data + head_offset(&p->q, b->batch, b->head, b->first),
                head_stride(&p->q)};
    if (uses_panels(p)) {
        int64_t first = b->keys.begin / PANEL * PANEL;
        for (int64_t r = 0; r < b->rows; r++)
            clear_span(b->scores.data + r * b->scores.stride, first, b->scores.stride);
        for (int64_t key = first; key < b->keys.end; key += PANEL)
            add_panel(q, (matrix){b->panels + key * size, PANEL}, from_column(b->scores, key),
                      b->rows, PANEL, size);
        return;
    }
    for (int64_t key = b->keys.begin; key < b->keys.end;) {
        matrix k = key_rows(b, ATTENTION_KEY, key);
        for (int64_t end = stretch_end(b, key); key < end; key++) {
            for (int64_t r = 0; r < b->rows; r++)
                b->scores.data[r * b->scores.stride + key] =
                    dot(q.data + r * q.stride, k.data, size);
            k.data += k.stride;
        }
    }
}

static void scale_span(float *x, int64_t count, float factor) {
    FOR_VECTORS(count, vstore_lanes(x + i, vload_lanes(x + i, n) * factor, n));
}

static void add_mask(const block *b, int64_t query, int64_t first_key, float *scores,
                     int64_t count) {
    const attention_params *p = b->call->params;
    const tensor *mask = &b->call->in[ATTENTION_MASK];
    int64_t step = p->mask_strides[3];
    int64_t offset = attention_mask_offset(p, b->batch, b->head, query) + first_key * step;
    if (mask->type == TARN_BOOL) {
        static const float biases[] = {-INFINITY, 0};
        const uint8_t *allowed = (const uint8_t *)mask->data + offset;
        for (int64_t i = 0; i < count; i++)
            scores[i] += biases[allowed[i * step] != 0];
    } else if (mask->type == TARN_FLOAT32 && count) {
        vfloat room;
        operand bias = operand_from((const float *)mask->data + offset, step, &room);
        FOR_VECTORS(count, vstore_lanes(scores + i,
                                        vload_lanes(scores + i, n) + operand_load(bias, i, n), n));
    }
}

static bool is_all_masked(const float *scores, int64_t count) {
    /* From both ends, so that padding on one side does not make the search long. */
    for (int64_t first = 0, last = count - 1; first <= last; first++, last--) {
        if (scores[first] != -INFINITY || scores[last] != -INFINITY)
            return false;
    }
    return true;
}

static void weigh_keys(const block *b, int64_t row) {
    const attention_params *p = b->call->params;
    key_range keys = attention_visible(b->call, b->batch, b->first + row);
    float *line = b->scores.data + row * b->scores.stride, *scores = line + keys.begin;
    int64_t visible = keys.end - keys.begin;
    scale_span(scores, visible, (float)(p->softcap != 0 ? p->scale / p->softcap : p->scale));
    if (p->softcap != 0) {
        SIMD(unary_span)(&(unary){UNARY_Tanh}, scores, scores, visible);
        scale_span(scores, visible, p->softcap);
    }
    add_mask(b, b->first + row, keys.begin, scores, visible);
    if (attention_has_sinks(b->call))
        scores[visible++] = (float)attention_sink(b->call, b->head);
    if (is_all_masked(scores, visible))
        keys.end = keys.begin;
    else
        SIMD(softmax_span)(scores, scores, visible, false);
    clear_span(line, b->keys.begin, keys.begin);
    clear_span(line, keys.end, b->keys.end);
}

static void mix_values(const block *b) {
    const attention_params *p = b->call->params;
    int64_t size = p->v.size;
    matrix y = {(float *)b->call->out[0].data + head_offset(&p->y, b->batch, b->head, b->first),
                head_stride(&p->y)};
    for (int64_t r = 0; r < b->rows; r++)
        FOR_VECTORS(size, vstore_lanes(y.data + r * y.stride + i, vsplat(0), n));
    /* Enough values to repay a tile's start, and few enough to stay in cache between tiles. */
    enum { VALUES = 128 };
    for (int64_t key = b->keys.begin, count; key < b->keys.end; key += count) {
        count = min_i64(VALUES, stretch_end(b, key) - key);
        matrix v = key_rows(b, ATTENTION_VALUE, key);
        for (int64_t column = 0; column < size; column += PANEL)
            add_panel(from_column(b->scores, key), from_column(v, column), from_column(y, column),
                      b->rows, min_i64(PANEL, size - column), count);
    }
}

/* A sink's score follows the keys'. */
static int64_t score_room(const call *c, int64_t keys) {
    return round_up(keys + attention_has_sinks(c), PANEL);
}

static size_t thread_room(const call *c) {
    const attention_params *p = c->params;
    return (size_t)(score_room(c, p->total) * (QUERIES + (uses_panels(p) ? p->k.size : 0)));
}

static void attention_range(void *context, int64_t begin, int64_t end, int thread) {
    const step *s = context;
    const attention_params *p = s->call.params;
    int64_t blocks = ceil_div(p->q.length, QUERIES), packed_for = -1;
    block b = {&s->call};
    b.scores.data = (float *)s->scratch + (size_t)thread * thread_room(b.call);
    b.panels = b.scores.data + QUERIES * score_room(b.call, p->total);
    for (int64_t index = begin; index < end; index++) {
        int64_t head = index / blocks, key_head = head / (p->q.count / p->k.count);
        b.batch = head / p->q.count;
        b.head = head % p->q.count;
        b.first = index % blocks * QUERIES;
        b.rows = min_i64(QUERIES, p->q.length - b.first);
        b.keys.begin = attention_visible(&s->call, b.batch, b.first).begin;
        b.keys.end = attention_visible(&s->call, b.batch, b.first + b.rows - 1).end;
        b.scores.stride = score_room(b.call, b.keys.end);
        if (uses_panels(p) && key_head != packed_for)
            pack_keys(&b);
        packed_for = key_head;
        score_keys(&b);
        for (int64_t row = 0; row < b.rows && b.keys.end; row++)
            weigh_keys(&b, row);
        mix_values(&b);
    }
}

static tarn_status *run_attention(step *s) {
    const attention_params *p = s->call.params;
    TRY(attention_update_cache(&s->call));
    int64_t blocks = ceil_div(p->q.length, QUERIES);
    parallel_for_groups(p->q.batch * p->q.count * blocks, blocks * (p->q.count / p->k.count),
                        p->total * (p->k.size + p->v.size), attention_range, s);
    return NULL;
}

static tarn_status *prepare_attention(prepare_context *context, step *s) {
    (void)context;
    const call *c = &s->call;
    const attention_params *p = c->params;
    const tensor *mask = &c->in[ATTENTION_MASK];
    if (c->in[0].type != TARN_FLOAT32 || c->in[ATTENTION_VALUE].type != TARN_FLOAT32 ||
        (tensor_present(mask) && !dtype_in(mask->type, TYPE(BOOL) | TYPE(FLOAT32))) ||
        p->softmax_type == TARN_FLOAT64 || tensor_present(&c->out[ATTENTION_SCORES_OUTPUT]) ||
        p->total == 0 || tensor_count(&c->out[0]) == 0)
        return declined();
    s->scratch_bytes = (size_t)parallel_threads() * thread_room(c) * sizeof(float);
    s->run = run_attention;
    return NULL;
}

const kernel SIMD(attention_kernels)[] = {
    {"Attention", prepare_attention},
    {0},
};
