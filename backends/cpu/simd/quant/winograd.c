/* 8-bit 3x3 convolution by Winograd's F(4x4, 3x3), which does a quarter of the multiplications. It
 * is for CPUs with no dot product of bytes, on which int16 costs little more.
 *
 * It is exact. The transforms are scaled to whole numbers, with which inputs and weights fit in
 * int16. The result is 576 times the sum, modulo 2^32. Dividing by 9 in that ring, and then by 64,
 * gives back any sum below 2^25 in size, and the weights show whether a larger one can occur.
 *
 * Weights are transformed as they are used, so they stay 8-bit. */
#include "backends/cpu/simd/product/clamp.h"
#include "backends/cpu/simd/quant/product.h"
#include "backends/cpu/simd/routines.h"
#include "backends/cpu/simd/spans.h"
#include "base/parallel.h"

#include <stdlib.h>

enum {
    OUTPUTS = 4,
    POINTS = 6,
    POSITIONS = POINTS * POINTS,
    CHUNK_STEPS = 16, /* of four channels, whose transformed weights exist at once */
    LARGEST_SUM = (1 << 25) - 1,
    LARGEST_WEIGHT = INT16_MAX / (12 * 12),
    FINISHED_TILES = 8,
};

#define INVERSE_OF_NINE 0x38E38E39u
#define EACH_POINT(i) UNROLLED for (int i = 0; i < POINTS; i++)

typedef struct byte_winograd {
    byte_product product;
    int64_t steps;        /* of one tap */
    int64_t down, across; /* the tiles of an image */
    int64_t tiles, block; /* in all, and at once */
    int64_t input_items;  /* for each position: [tile][2 * steps] */
    int64_t input_bytes;  /* for all of them */
} byte_winograd;

/* One more line for each position keeps them from sharing the cache's sets. */
enum { WEIGHT_ROWS = 2 * CHUNK_STEPS + 1 };

INLINE void transform_input_line(const vshort *d, vshort *t, const int stride) {
    vshort outer = d[4] - 4 * d[2], inner = d[3] - 4 * d[1];
    vshort near = d[4] - d[2], far = 2 * (d[3] - d[1]);
    t[0] = 4 * (d[0] - d[2]) + near;
    t[stride] = outer + inner;
    t[2 * stride] = outer - inner;
    t[3 * stride] = near + far;
    t[4 * stride] = near - far;
    t[5 * stride] = d[5] - d[3] - 2 * far;
}

INLINE void transform_weight_line(const vshort *g, vshort *t) {
    vshort ends = -4 * (g[0] + g[2]), middle = 4 * g[1], wide = g[0] + 4 * g[2];
    t[0] = 6 * g[0];
    t[1] = ends - middle;
    t[2] = ends + middle;
    t[3] = wide + 2 * g[1];
    t[4] = wide - 2 * g[1];
    t[5] = 12 * g[2];
}

INLINE void transform_output_line(const vuint *m, vuint *y, const int stride) {
    vuint sum = m[1] + m[2], difference = m[1] - m[2];
    vuint far_sum = m[3] + m[4], far_difference = m[3] - m[4];
    y[0] = m[0] + sum + far_sum;
    y[stride] = difference + 2 * far_difference;
    y[2 * stride] = sum + 4 * far_sum;
    y[3 * stride] = difference + 8 * far_difference + 2 * m[5];
}

typedef struct tile_place {
    int64_t image, top, left; /* of its outputs */
} tile_place;

static tile_place place_of(const byte_winograd *w, int64_t tile) {
    int64_t line = tile / w->across;
    return (tile_place){line / w->down, line % w->down * OUTPUTS, tile % w->across * OUTPUTS};
}

/* In a chunk's items, the even channels come first and then the odd ones. */
static int64_t chunk_steps(const byte_winograd *w, int64_t first) {
    return min_i64(CHUNK_STEPS, w->steps - first);
}

/* `n` steps of the pixels, from `step` on. A pixel in the padding is NULL. */
INLINE void transform_steps(const byte_winograd *w, const uint8_t *const *pixels, int64_t step,
                            int64_t n, uint8_t flip, int16_t zero, float *to) {
    vint bytes[POSITIONS];
    for (int i = 0; i < POSITIONS; i++) {
        const uint8_t *from = pixels[i] ? pixels[i] + 4 * step : NULL;
        bytes[i] = (vint)(!from        ? (vbytes){0} + (uint8_t)zero
                          : n == LANES ? (vbytes)vload(from) ^ flip
                                       : (vbytes)vload_part(from, n) ^ flip);
    }
    int64_t chunk = step / CHUNK_STEPS * CHUNK_STEPS, stride = w->input_items;
    for (int odd = 0; odd < 2; odd++) {
        vshort half[POSITIONS], d[POINTS], t[POINTS];
        for (int y = 0; y < POINTS; y++) {
            EACH_POINT(x) d[x] = (vshort)((vushort)bytes[y * POINTS + x] >> 8 * odd & 0xFF) - zero;
            transform_input_line(d, half + y, POINTS);
        }
        float *items = to + chunk + step + odd * chunk_steps(w, chunk);
        for (int x = 0; x < POINTS; x++, items += stride) {
            transform_input_line(half + x * POINTS, t, 1);
            EACH_POINT(y) vstore_lanes(items + y * POINTS * stride, (vfloat)t[y], n);
        }
    }
}

static void transform_inputs(const byte_winograd *w, int64_t first, int64_t count, float *to) {
    const quantized *a = &w->product.rule.operands.a;
    const window_axis *axes = w->product.conv->window.axes;
    uint8_t flip = (uint8_t)sign_flip(a->data->type);
    int16_t zero = (int16_t)(per_filter(a->zero, 0) + flip);
    for (int64_t tile = first; tile < first + count; tile++, to += 2 * w->steps) {
        tile_place at = place_of(w, tile);
        const uint8_t *pixels[POSITIONS], *input = a->data->data;
        for (int64_t i = 0, y = at.top - axes[0].pad_begin; i < POSITIONS; y++) {
            for (int64_t j = 0, x = at.left - axes[1].pad_begin; j < POINTS; j++, x++) {
                bool inside =
                    (uint64_t)y < (uint64_t)axes[0].in && (uint64_t)x < (uint64_t)axes[1].in;
                pixels[i++] =
                    inside ? input + ((at.image * axes[0].in + y) * axes[1].in + x) * 4 * w->steps
                           : NULL;
            }
        }
        FOR_VECTORS(w->steps, transform_steps(w, pixels, i, n, flip, zero, to));
    }
}

INLINE void transform_filters(const vint *taps, int64_t tap_stride, const bool odd, vshort zero,
                              vint *to) {
    vshort half[3][POINTS], g[3], t[POINTS];
    UNROLLED for (int y = 0; y < 3; y++) {
        UNROLLED for (int x = 0; x < 3; x++) g[x] =
            (odd ? odd_signed : even_signed)(taps[(3 * y + x) * tap_stride]) - zero;
        transform_weight_line(g, half[y]);
    }
    EACH_POINT(x) {
        transform_weight_line((vshort[]){half[0][x], half[1][x], half[2][x]}, t);
        EACH_POINT(y) to[(y * POINTS + x) * WEIGHT_ROWS * PANEL_VECTORS] = (vint)t[y];
    }
}

static void transform_weights(const byte_winograd *w, const panel_row *chunk, int64_t steps,
                              const vint *zeros, panel_row *to) {
    for (int64_t i = 0; i < steps * PANEL_VECTORS; i++) {
        const vint *taps = (const vint *)chunk + i;
        vuint zero = (vuint)zeros[i % PANEL_VECTORS];
        vshort both = (vshort)(zero << 16 | (zero & 0xFFFF));
        transform_filters(taps, w->steps * PANEL_VECTORS, false, both, (vint *)to + i);
        transform_filters(taps, w->steps * PANEL_VECTORS, true, both, (vint *)(to + steps) + i);
    }
}

/* Writes a tile's four lines, FINISHED_TILES tiles apart. */
static void transform_output(const panel_row *sums, int64_t stride, const column_rule *columns,
                             panel_row *lines) {
    for (int v = 0; v * LANES < columns->width; v++) {
        vuint half[OUTPUTS * POINTS], m[POINTS], y[OUTPUTS];
        for (int row = 0; row < POINTS; row++) {
            EACH_POINT(x) m[x] = (vuint)sums[(row * POINTS + x) * stride].v[v];
            transform_output_line(m, half + row, POINTS);
        }
        for (int x = 0; x < OUTPUTS; x++) {
            transform_output_line(half + x * POINTS, y, 1);
            UNROLLED for (int row = 0; row < OUTPUTS;
                          row++) lines[row * FINISHED_TILES * OUTPUTS + x]
                .v[v] = vadd_wrapping((vint)(y[row] * INVERSE_OF_NINE) >> 6, columns->start.v[v]);
        }
    }
}

static int64_t sum_stride(const byte_winograd *w) {
    return w->block | 1;
}

static void finish_tiles(const byte_winograd *w, const column_rule *columns, panel_row *sums,
                         int64_t first, int64_t count, int64_t column) {
    const window_axis *axes = w->product.conv->window.axes;
    panel_row *lines = sums + POSITIONS * sum_stride(w);
    for (int64_t done = 0, together; done < count; done += together) {
        tile_place at = place_of(w, first + done);
        together = min_i64(min_i64(count - done, FINISHED_TILES), w->across - at.left / OUTPUTS);
        for (int64_t t = 0; t < together; t++)
            transform_output(sums + done + t, sum_stride(w), columns, lines + t * OUTPUTS);
        int64_t pixels = min_i64(together * OUTPUTS, axes[1].out - at.left);
        for (int64_t y = 0; y < OUTPUTS && at.top + y < axes[0].out; y++) {
            int64_t pixel = (at.image * axes[0].out + at.top + y) * axes[1].out + at.left;
            SIMD(finish_rows)
            (columns, lines + y * FINISHED_TILES * OUTPUTS, pixels,
             pixel * columns->rule->pitch + column);
        }
    }
}

static void multiply_panel(const byte_winograd *w, const float *inputs, int64_t first,
                           int64_t count, int64_t panel, panel_row *room) {
    const byte_product *product = &w->product;
    const panel_row *weights =
        packed_matrix(&product->form, product->weights, 0).panels + panel * 9 * w->steps;
    panel_row *sums = room + POSITIONS * WEIGHT_ROWS;
    column_rule columns;
    SIMD(rule_for_panel)(product, panel, 0, &columns);
    /* The next panel is fetched meanwhile. It has an eighth of these steps. */
    int64_t line = min_i64(sizeof(panel_row), MEMORY_ALIGNMENT);
    int64_t after = form_panels(&product->form) - panel - 1;
    panel_product p = {DOT_WORDS,
                       .pitch = 8 * w->steps,
                       count,
                       .vectors = (int)ceil_div(columns.width, LANES),
                       .ahead = (uintptr_t)(weights + (after ? 9 * w->steps : 0)),
                       fetch_pace(line, 8 * ceil_div(count, TILE_ROWS), after)};
    for (int64_t step = 0; step < w->steps; step += CHUNK_STEPS) {
        transform_weights(w, weights + step, chunk_steps(w, step), columns.b_zero, room);
        p.steps = 2 * chunk_steps(w, step);
        p.accumulates = step;
        for (int position = 0; position < POSITIONS; position++) {
            p.rows = (const char *)(inputs + position * w->input_items + 2 * step);
            p.panel = room + position * WEIGHT_ROWS;
            p.sums = sums + position * sum_stride(w);
            SIMD(sum_panel)(&p);
        }
    }
    finish_tiles(w, &columns, sums, first, count, panel * PANEL_WIDTH);
}

/* An item is one panel of one block of tiles. */
static void convolve(void *context, int64_t begin, int64_t end, int thread) {
    const byte_winograd *w = context;
    char *scratch = w->product.scratch + (size_t)thread * w->product.thread_bytes;
    int64_t panels = form_panels(&w->product.form);
    for (int64_t item = begin; item < end; item++) {
        int64_t first = item / panels * w->block, count = min_i64(w->block, w->tiles - first);
        if (item == begin || item % panels == 0)
            transform_inputs(w, first, count, (float *)scratch);
        multiply_panel(w, (float *)scratch, first, count, item % panels,
                       (panel_row *)(scratch + w->input_bytes));
    }
}

static tarn_status *run_winograd(step *s) {
    byte_winograd *w = s->state;
    SIMD(bind_product)(s, &w->product);
    int64_t panels = form_panels(&w->product.form);
    parallel_for_groups(ceil_div(w->tiles, w->block) * panels, panels,
                        w->block * POSITIONS * w->steps * PANEL_WIDTH / 2, convolve, w);
    const tensor *y = &s->call.out[0];
    if (!is_clamp(&s->call.fused.activation))
        SIMD(unary_parallel)(&s->call.fused.activation, y->data, y->data, tensor_count(y));
    return NULL;
}

static bool has_suitable_shape(const step *s, const product_operands *o) {
    enum { FEWEST_CHANNELS = 16 };
    const conv_params *p = s->call.params;
    const shape *filter = &o->b.data->shape;
    for (int a = 0; a < p->window.rank; a++) {
        const window_axis *axis = &p->window.axes[a];
        if (axis->kernel != 3 || axis->stride != 1 || axis->dilation != 1)
            return false;
    }
    return p->window.rank == 2 && p->groups == 1 && filter->dims[1] % 4 == 0 &&
           min_i64(filter->dims[0], filter->dims[1]) >= FEWEST_CHANNELS &&
           o->b.data->constancy != VARIABLE &&
           (!tensor_present(o->b.zero) || o->b.zero->constancy != VARIABLE);
}

static bool is_exact(const byte_form *form, const byte_facts *facts, const tensor *zero) {
    int64_t offset = 0; /* the most that is still to come off a weight */
    for (int64_t i = 0; i < tensor_count(zero); i++)
        offset = max_i64(offset, llabs((int64_t)per_filter(zero, i) - facts->centre));
    return offset + 128 <= LARGEST_WEIGHT &&
           facts->heaviest + offset * form->taps * form->channels <= LARGEST_SUM / UINT8_MAX;
}

/* In products of int16, for each weight of one tap, as measured on AVX2. */
static bool is_faster(const byte_winograd *w) {
    enum { WEIGHT_TRANSFORM = 130 };
    const byte_product *p = &w->product;
    double transforms = 350. / (double)p->form.channels + 200. / (double)p->form.columns;
    double own = (double)w->tiles * POSITIONS * (1.1 + transforms / 16) +
                 (double)ceil_div(w->tiles, w->block) * WEIGHT_TRANSFORM;
    return own < (double)p->rows * 9 * (HAS_PAIRS ? 0.65 : 1);
}

tarn_status *SIMD(prepare_byte_winograd)(prepare_context *context, step *s) {
    enum { MOST_TILES = 9 * TILE_ROWS };
    product_operands o = product_operands_of(&s->call);
    if (context->no_winograd || best_byte_dot(context->cpu) == DOT_QUADS ||
        !has_suitable_shape(s, &o))
        return declined();
    byte_winograd *w;
    NEW(context->memory, w, 1);
    byte_product *p = &w->product;
    TRY(SIMD(describe_product)(context, s, p));
    const int64_t *dims = o.y.data->shape.dims;
    w->steps = p->form.channels / 4;
    w->down = ceil_div(dims[2], OUTPUTS);
    w->across = ceil_div(dims[3], OUTPUTS);
    w->tiles = dims[0] * w->down * w->across;
    int64_t blocks = ceil_div(w->tiles, MOST_TILES);
    w->block = blocks > 1 ? round_up(ceil_div(w->tiles, round_up(blocks, parallel_threads())), 2)
                          : w->tiles;
    w->block = max_i64(w->block, min_i64(w->tiles, MOST_TILES / 2));
    const byte_facts *facts = packed_matrix(&p->form, p->weights, 0).facts;
    if (!is_exact(&p->form, facts, o.b.zero) || !is_faster(w))
        return declined();
    w->input_items = (ceil_div(w->block * 2 * w->steps, 16) | 1) * 16;
    w->input_bytes = POSITIONS * w->input_items * 4;
    int64_t rows = POSITIONS * (WEIGHT_ROWS + sum_stride(w)) + OUTPUTS * OUTPUTS * FINISHED_TILES;
    p->thread_bytes =
        (size_t)round_up(w->input_bytes + rows * (int64_t)sizeof(panel_row), MEMORY_ALIGNMENT);
    s->scratch_bytes = (size_t)parallel_threads() * p->thread_bytes;
    s->detail = "bytes:winograd";
    s->state = w;
    s->run = run_winograd;
    return NULL;
}
