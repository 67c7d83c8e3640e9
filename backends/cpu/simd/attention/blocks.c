/* Attention for many queries, a block of keys at a time, with a running softmax.
 *
 * Each query has a lane. So the softmax never works across lanes, a block's weights are a panel
 * just as they come out, and neither keys nor values are transposed. */
#include "backends/cpu/simd/attention/attention.h"
#include "backends/cpu/simd/attention/masks.h"
#include "backends/cpu/simd/lanes.h"
#include "backends/cpu/simd/spans.h"

#include <float.h>

#define EACH_VECTOR UNROLLED for (int v = 0; v < vectors; v++)

enum { PANELS = BLOCK_QUERIES / PANEL_WIDTH };

/* A weight of less than exp(-NEGLIGIBLE) counts as 0, which keeps subnormals out of the products.
 */
#define NEGLIGIBLE 80.f

/* The largest score or value for which no sum can overflow. */
#define SAFELY_FINITE 1e25f

/* Up to PANEL_WIDTH queries. Idle lanes repeat the last. */
typedef struct query_panel {
    vfloat highest[PANEL_VECTORS], total[PANEL_VECTORS]; /* of the scores and weights so far */
    key_range visible[PANEL_WIDTH];
    int64_t first, count, vectors;
    float *queries; /* [size][PANEL_WIDTH], scaled */
    float *mixed;   /* [tiled_length(size)][PANEL_WIDTH] */
    float score_bound;
} query_panel;

typedef struct key_block {
    const attending *head;
    query_panel *panel;
    int64_t first, count;
    float *scores, *mask; /* each [BLOCK_KEYS][PANEL_WIDTH] */
} key_block;

static int64_t panel_floats(const attention_params *p) {
    return (p->stacks[0].columns.length + tiled_length(p->result.columns.length)) * PANEL_WIDTH;
}

int64_t SIMD(attention_block_room)(const attention_params *p) {
    return PANELS * panel_floats(p) + 2 * BLOCK_KEYS * PANEL_WIDTH;
}

/* out[r] = out[r] * kept + the sum over k of left[r * row_stride + k * k_stride] * right[k]. */
typedef struct panel_product {
    const float *left;
    int64_t rows, row_stride, depth, k_stride;
    const float *right;
    float *out;
    const vfloat *kept; /* NULL for none */
} panel_product;

INLINE void multiply_tile(const int height, const int vectors, const panel_product *m,
                          int64_t first) {
    tile_sums sums = {0};
    const float *rows[TILE_ROWS], *right = m->right;
    UNROLLED for (int r = 0; r < height; r++) rows[r] = m->left + (first + r) * m->row_stride;
    _Pragma("GCC unroll 2") for (int64_t k = 0, left = m->depth, step = m->k_stride; left;
                                 left--, k += step, right += PANEL_WIDTH)
        tile_step(height, vectors, rows, k, right, sums);
    float *out = m->out + first * PANEL_WIDTH;
    const vfloat *kept = m->kept;
    UNROLLED for (int r = 0; r < height; r++) EACH_VECTOR {
        float *at = out + r * PANEL_WIDTH + v * LANES;
        vstore(at, kept ? vfma(vload(at), kept[v], sums[r][v]) : sums[r][v]);
    }
}

static void multiply(const panel_product *m, int64_t needed) {
    int64_t rows = tiled_length(m->rows);
    UNROLLED for (int vectors = 1; vectors <= PANEL_VECTORS; vectors++) {
        if (vectors != needed)
            continue;
        int64_t first = 0;
        for (; (rows - first) % TILE_ROWS; first += 4)
            multiply_tile(4, vectors, m, first);
        for (; first < rows; first += TILE_ROWS)
            multiply_tile(TILE_ROWS, vectors, m, first);
    }
}

static int64_t block_mask_offset(const key_block *b, const score_mask *m) {
    return mask_offset(m, b->head->problem, b->panel->first, b->first);
}

/* Whether the mask has one value all over the block, as it mostly has. */
static bool is_uniform(const key_block *b, const score_mask *m) {
    const tensor *mask = &b->head->call->in[m->input];
    size_t size = tarn_dtype_size(mask->type);
    const char *first = tensor_at(mask, block_mask_offset(b, m));
    size_t bytes = (size_t)(m->stack.columns.stride ? b->count : 1) * size;
    if (memcmp(first, first + size, bytes - size) != 0)
        return false;
    for (int64_t row = 1; m->stack.rows.stride && row < b->panel->count; row++) {
        if (memcmp(first, first + (size_t)(row * m->stack.rows.stride) * size, bytes) != 0)
            return false;
    }
    return true;
}

static void spread_mask(const key_block *b, const score_mask *m) {
    const tensor *mask = &b->head->call->in[m->input];
    int64_t offset = block_mask_offset(b, m), count = b->panel->count;
    int64_t pitch = m->stack.rows.stride, step = m->stack.columns.stride;
    for (int64_t lane = 0; lane < count; lane += LANES) {
        if (pitch && step == 1 && mask->type == TARN_FLOAT32) {
            SIMD(rows_to_lanes)
            ((const float *)mask->data + offset + lane * pitch, count - lane, pitch, b->count,
             b->mask + lane, PANEL_WIDTH);
            continue;
        }
        for (int64_t key = 0; key < b->count; key++) {
            float *to = b->mask + key * PANEL_WIDTH + lane;
            vstore(to, vsplat(mask_at(mask, offset + key * step)));
            for (int64_t i = 0; pitch && i < LANES; i++)
                to[i] = mask_at(mask, offset + min_i64(lane + i, count - 1) * pitch + key * step);
        }
    }
}

static void apply_mask(const key_block *b, const score_mask *m, bool uniform) {
    float value = mask_at(&b->head->call->in[m->input], block_mask_offset(b, m));
    if (uniform && m->action == MASK_ADDS && value == 0)
        return;
    if (!uniform)
        spread_mask(b, m);
    for (int64_t lane = 0; lane < b->panel->count; lane += LANES) {
        for (int64_t at = lane; at < b->count * PANEL_WIDTH; at += PANEL_WIDTH)
            vstore(b->scores + at,
                   masked(m, vload(b->scores + at), uniform ? vsplat(value) : vload(b->mask + at)));
    }
}

static void hide_unseen(const key_block *b) {
    const query_panel *q = b->panel;
    if (q->visible[q->count - 1].begin <= b->first && q->visible[0].end >= b->first + b->count)
        return;
    for (int64_t lane = 0; lane < q->count; lane += LANES) {
        vint begin = {0}, end = {0};
        for (int i = 0; i < LANES; i++) {
            begin[i] = (int32_t)clamp_i64(q->visible[lane + i].begin - b->first, 0, BLOCK_KEYS);
            end[i] = (int32_t)clamp_i64(q->visible[lane + i].end - b->first, 0, BLOCK_KEYS);
        }
        for (int32_t key = 0; key < b->count; key++) {
            float *at = b->scores + key * PANEL_WIDTH + lane;
            vstore(at, vselect((begin <= key) & (end > key), vload(at), vsplat(-INFINITY)));
        }
    }
}

static void cap_scores(const key_block *b, float cap) {
    for (int64_t lane = 0; lane < b->panel->count; lane += LANES) {
        for (int64_t at = lane; at < b->count * PANEL_WIDTH; at += PANEL_WIDTH)
            vstore(b->scores + at, cap * vtanh(vload(b->scores + at) / cap));
    }
}

INLINE vfloat weight_of(vfloat excess) {
    return (vfloat)((vint)vexp_moderate(excess) & ~(excess < -NEGLIGIBLE));
}

/* Turns one vector's scores into weights. Returns the share of the earlier ones that is kept. */
static vfloat weigh(const key_block *b, int v) {
    query_panel *q = b->panel;
    float *scores = b->scores + v * LANES;
    int64_t end = b->count * PANEL_WIDTH;
    vfloat before = q->highest[v], highest = before, other = before, total = {0};
    for (int64_t at = 0; at + PANEL_WIDTH < end; at += 2 * PANEL_WIDTH) {
        highest = vmax(vload(scores + at), highest);
        other = vmax(vload(scores + at + PANEL_WIDTH), other);
    }
    highest = vmax(vload(scores + end - PANEL_WIDTH), vmax(highest, other));
    _Pragma("GCC unroll 4") for (int64_t at = 0; at < end; at += PANEL_WIDTH) {
        vfloat weight = weight_of(vload(scores + at) - highest);
        vstore(scores + at, weight);
        total += weight;
    }
    vfloat kept = weight_of(before - highest);
    q->highest[v] = highest;
    q->total[v] = vfma(q->total[v], kept, total);
    return kept;
}

/* Whether the masks leave every weight of the block at 0, whatever the scores. */
static bool is_hidden(const key_block *b, const bool *uniform) {
    const call *c = b->head->call;
    const attention_params *p = c->params;
    vfloat bound = vsplat(b->panel->score_bound);
    for (int i = 0; i < p->mask_count; i++) {
        const score_mask *m = &p->masks[i];
        if (!uniform[i])
            return false;
        bound = masked(m, bound, vsplat(mask_at(&c->in[m->input], block_mask_offset(b, m))));
    }
    for (int v = 0; v < b->panel->vectors; v++) {
        if (vany(~(bound - b->panel->highest[v] < -NEGLIGIBLE)))
            return false;
    }
    return true;
}

static void take_block(const key_block *b) {
    const attention_params *p = b->head->call->params;
    const packed_rows *keys = &b->head->keys, *values = &b->head->values;
    query_panel *q = b->panel;
    bool uniform[MOST_MASKS] = {0};
    for (int i = 0; i < p->mask_count; i++)
        uniform[i] = is_uniform(b, &p->masks[i]);
    if (is_hidden(b, uniform))
        return;
    multiply(&(panel_product){keys->data + b->first * keys->pitch, b->count, keys->pitch,
                              p->stacks[0].columns.length, 1, q->queries, b->scores},
             q->vectors);
    if (p->softcap != 0)
        cap_scores(b, p->softcap);
    for (int i = 0; i < p->mask_count; i++)
        apply_mask(b, &p->masks[i], uniform[i]);
    hide_unseen(b);
    vfloat kept[PANEL_VECTORS];
    for (int v = 0; v < q->vectors; v++)
        kept[v] = weigh(b, v);
    multiply(&(panel_product){values->data + b->first * values->pitch, values->pitch, 1, b->count,
                              values->pitch, b->scores, q->mixed, kept},
             q->vectors);
}

static void load_queries(const attending *a, query_panel *q) {
    const attention_params *p = a->call->params;
    const matrix_stack *s = &p->stacks[0];
    const float *x = (const float *)a->call->in[0].data + stack_offset(s, a->problem, q->first);
    int64_t size = s->columns.length;
    for (int64_t lane = 0; lane < PANEL_WIDTH; lane += LANES) {
        int64_t row = min_i64(lane, q->count - 1);
        if (s->columns.stride == 1) {
            SIMD(rows_to_lanes)
            (x + row * s->rows.stride, q->count - row, s->rows.stride, size, q->queries + lane,
             PANEL_WIDTH);
            continue;
        }
        for (int64_t i = 0; i < size * LANES; i++)
            q->queries[i / LANES * PANEL_WIDTH + lane + i % LANES] =
                x[min_i64(lane + i % LANES, q->count - 1) * s->rows.stride +
                  i / LANES * s->columns.stride];
    }
    float scale = (float)p->scale;
    for (float *at = q->queries; at < q->queries + size * PANEL_WIDTH; at += LANES)
        vstore(at, vload(at) * scale);
    /* The margin is for rounding. */
    q->score_bound =
        vlargest(q->queries, size * PANEL_WIDTH) * a->keys.largest * (float)size * 1.1f;
}

static void start_panel(const attending *a, query_panel *q) {
    const call *c = a->call;
    for (int lane = 0; lane < PANEL_WIDTH; lane++)
        q->visible[lane] = attention_visible(c, a->problem, q->first + min_i64(lane, q->count - 1));
    vfloat sink = vsplat(attention_has_sinks(c) ? (float)attention_sink(c, a->problem) : -INFINITY);
    for (int v = 0; v < q->vectors; v++) {
        q->highest[v] = vmax(sink, vsplat(-FLT_MAX));
        q->total[v] = weight_of(sink - q->highest[v]);
    }
    memset(q->mixed, 0, (size_t)(a->values.pitch * PANEL_WIDTH) * sizeof(float));
    load_queries(a, q);
}

static void finish_panel(const attending *a, query_panel *q) {
    const attention_params *p = a->call->params;
    const matrix_stack *y = &p->result;
    for (int v = 0; v < q->vectors; v++) {
        vfloat total = q->total[v], factor = 1 / total;
        vint zeroed = p->lost_rows == LOST_ROWS_ARE_NAN    ? (vint){0}
                      : p->lost_rows == LOST_ROWS_ARE_ZERO ? ~(total > 0)
                                                           : total == 0;
        float *mixed = q->mixed + v * LANES;
        for (int64_t at = 0; at < y->columns.length * PANEL_WIDTH; at += PANEL_WIDTH)
            vstore(mixed + at, (vfloat)((vint)(vload(mixed + at) * factor) & ~zeroed));
        float *out =
            (float *)a->call->out[0].data + stack_offset(y, a->problem, q->first + v * LANES);
        SIMD(lanes_to_rows)
        (mixed, PANEL_WIDTH, q->count - v * LANES, y->rows.stride, y->columns.length, out);
    }
}

bool SIMD(attend_block)(const attending *a, int64_t first, int64_t count) {
    const attention_params *p = a->call->params;
    query_panel panels[PANELS];
    int64_t used = ceil_div(count, PANEL_WIDTH);
    for (int64_t i = 0; i < used; i++) {
        query_panel *q = &panels[i];
        q->first = first + i * PANEL_WIDTH;
        q->count = min_i64(PANEL_WIDTH, first + count - q->first);
        q->vectors = ceil_div(q->count, LANES);
        q->queries = a->room + i * panel_floats(p);
        q->mixed = q->queries + p->stacks[0].columns.length * PANEL_WIDTH;
        start_panel(a, q);
        if (!(q->score_bound < SAFELY_FINITE && a->values.largest < SAFELY_FINITE))
            return false;
    }
    key_block b = {a, .scores = a->room + PANELS * panel_floats(p)};
    b.mask = b.scores + BLOCK_KEYS * PANEL_WIDTH;
    int64_t end = attention_visible(a->call, a->problem, first + count - 1).end;
    for (int64_t key = attention_visible(a->call, a->problem, first).begin; key < end;
         key += BLOCK_KEYS) {
        for (b.panel = panels; b.panel < panels + used; b.panel++) {
            b.first = max_i64(key, b.panel->visible[0].begin);
            b.count = min_i64(key + BLOCK_KEYS, b.panel->visible[PANEL_WIDTH - 1].end) - b.first;
            if (b.count > 0)
                take_block(&b);
        }
    }
    for (int64_t i = 0; i < used; i++)
        finish_panel(a, &panels[i]);
    return true;
}
