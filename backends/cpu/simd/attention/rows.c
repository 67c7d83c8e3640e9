/* Attention for single queries, as in decoding: one pass over the keys, and one over the values. */
#include "backends/cpu/simd/attention/attention.h"
#include "backends/cpu/simd/attention/masks.h"
#include "backends/cpu/simd/spans.h"

#define EACH_HEAD UNROLLED for (int h = 0; h < heads; h++)

/* Sums are made in pieces, to keep their precision and their values in cache. */
enum { PIECE_KEYS = 64, SUM_VECTORS = 2, PREFETCH_ROWS = 16 };

/* Rows that lie at one pitch. */
typedef struct stretch {
    const float *data;
    int64_t pitch, count;
} stretch;

/* Each head's part of the room. A sink's score follows the keys'. */
typedef struct lines {
    float *scores, *query, *result;
    int64_t pitch;
} lines;

static int64_t line_pitch(const attention_params *p) {
    return round_up(p->total + 1, LANES) + round_up(p->stacks[0].columns.length, LANES) +
           round_up(p->result.columns.length, SUM_VECTORS * LANES);
}

int64_t SIMD(attention_row_room)(const attention_params *p) {
    return GROUP_HEADS * line_pitch(p);
}

static stretch stretch_at(const attending *a, attention_operand operand, int64_t key, int64_t end) {
    const attention_params *p = a->call->params;
    const packed_rows *packed = operand == ATTENTION_KEY ? &a->keys : &a->values;
    end = min_i64(end, key + PIECE_KEYS);
    if (packed->data)
        return (stretch){packed->data + key * packed->pitch, packed->pitch, end - key};
    strip row = attention_row(a->call, operand, a->problem, key);
    return (stretch){(const float *)row.data + row.offset, attention_pitch(p, operand, key),
                     attention_stretch_end(p, key, end) - key};
}

INLINE void fetch(const float *row, int64_t ahead) {
    __builtin_prefetch((const void *)((uintptr_t)row + (uintptr_t)ahead * sizeof(float)));
}

INLINE void score_keys(const int heads, lines l, stretch keys, int64_t size, float *scores) {
    for (int64_t key = 0; key < keys.count; key++) {
        const float *row = keys.data + key * keys.pitch;
        vfloat sums[GROUP_HEADS] = {0};
        FOR_VECTORS(size, {
            vfloat k = vload_lanes(row + i, n);
            fetch(row + i, PREFETCH_ROWS * keys.pitch);
            EACH_HEAD sums[h] = vfma(k, vload(l.query + h * l.pitch + i), sums[h]);
        });
        EACH_HEAD scores[h * l.pitch + key] = vsum(sums[h]);
    }
}

/* Adds to `width` columns from `column`. */
INLINE void mix_columns(const int heads, lines l, stretch values, const float *weights,
                        int64_t column, const int64_t width) {
    vfloat sums[GROUP_HEADS][SUM_VECTORS] = {0};
    for (int64_t key = 0; key < values.count; key++) {
        const float *row = values.data + key * values.pitch + column;
        fetch(row, PIECE_KEYS * values.pitch);
        UNROLLED for (int v = 0; v < SUM_VECTORS; v++) {
            int64_t first = min_i64(v * LANES, width);
            vfloat x = vload_lanes(row + first, min_i64(width - first, LANES));
            EACH_HEAD sums[h][v] = vfma(vsplat(weights[h * l.pitch + key]), x, sums[h][v]);
        }
    }
    EACH_HEAD UNROLLED for (int v = 0; v < SUM_VECTORS; v++) {
        float *out = l.result + h * l.pitch + column + v * LANES;
        vstore(out, vload(out) + sums[h][v]);
    }
}

INLINE void mix_values(const int heads, lines l, stretch values, int64_t size, float *weights) {
    int64_t column = 0;
    for (; column + SUM_VECTORS * LANES <= size; column += SUM_VECTORS * LANES)
        mix_columns(heads, l, values, weights, column, SUM_VECTORS * LANES);
    if (column < size)
        mix_columns(heads, l, values, weights, column, size - column);
}

static void pass_over(const attending *a, attention_operand operand, int64_t heads, lines l,
                      key_range keys) {
    int64_t size = ((const attention_params *)a->call->params)->stacks[operand].columns.length;
    for (int64_t key = keys.begin; key < keys.end;) {
        stretch rows = stretch_at(a, operand, key, keys.end);
        UNROLLED for (int count = 1; count <= GROUP_HEADS; count++) {
            if (heads == count && operand == ATTENTION_KEY)
                score_keys(count, l, rows, size, l.scores + key);
            else if (heads == count)
                mix_values(count, l, rows, size, l.scores + key);
        }
        key += rows.count;
    }
}

static void scale_span(float *x, int64_t count, float factor) {
    FOR_VECTORS(count, vstore_lanes(x + i, vload_lanes(x + i, n) * factor, n));
}

static void apply_mask(const score_mask *m, const tensor *mask, int64_t offset, float *scores,
                       int64_t count) {
    int64_t step = m->stack.columns.stride;
    FOR_VECTORS(count, {
        vfloat values = {0};
        if (mask->type == TARN_FLOAT32 && step == 1)
            values = vload_lanes((const float *)mask->data + offset + i, n);
        else
            for (int64_t lane = 0; lane < n; lane++)
                values[lane] = mask_at(mask, offset + (i + lane) * step);
        vstore_lanes(scores + i, masked(m, vload_lanes(scores + i, n), values), n);
    });
}

static void weigh_keys(const call *c, int64_t problem, int64_t query, key_range keys,
                       float *scores) {
    const attention_params *p = c->params;
    int64_t count = keys.end - keys.begin;
    scale_span(scores, count, (float)(p->softcap != 0 ? p->scale / p->softcap : p->scale));
    if (p->softcap != 0) {
        SIMD(unary_span)(&(unary){UNARY_Tanh}, scores, scores, count);
        scale_span(scores, count, p->softcap);
    }
    for (const score_mask *m = p->masks; m < p->masks + p->mask_count; m++)
        apply_mask(m, &c->in[m->input], mask_offset(m, problem, query, keys.begin), scores, count);
    if (attention_has_sinks(c))
        scores[count++] = (float)attention_sink(c, problem);
    if (attention_zeroes_row(p, SIMD(fold_span)(FOLD_MAX, scores, count, 0)))
        memset(scores, 0, (size_t)count * sizeof(float));
    else
        SIMD(softmax_span)(scores, scores, count, false);
}

void SIMD(attend_rows)(const attending *a, int64_t query, int64_t heads) {
    const call *c = a->call;
    const attention_params *p = c->params;
    const matrix_stack *q = &p->stacks[0];
    key_range keys = attention_visible(c, a->problem, query);
    lines l = {a->room, a->room + round_up(p->total + 1, LANES), .pitch = line_pitch(p)};
    l.result = l.query + round_up(q->columns.length, LANES);
    for (int64_t h = 0; h < heads; h++) {
        const float *from = (const float *)c->in[0].data + stack_offset(q, a->problem + h, query);
        memset(l.query + h * l.pitch, 0, (size_t)(l.pitch - (l.query - l.scores)) * sizeof(float));
        for (int64_t i = 0; i < q->columns.length; i++)
            l.query[h * l.pitch + i] = from[i * q->columns.stride];
    }
    pass_over(a, ATTENTION_KEY, heads, l, keys);
    for (int64_t h = 0; h < heads && keys.begin < keys.end; h++)
        weigh_keys(c, a->problem + h, query, keys, l.scores + h * l.pitch + keys.begin);
    pass_over(a, ATTENTION_VALUE, heads, l, keys);
    for (int64_t h = 0; h < heads; h++)
        memcpy((float *)c->out[0].data + stack_offset(&p->result, a->problem + h, query),
               l.result + h * l.pitch, (size_t)p->result.columns.length * sizeof(float));
}
