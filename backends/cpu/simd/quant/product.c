/* Quantized convolution and matrix products, as one product of int16 matrices.
 *
 * Both operands are widened as their zero points come off, and are multiplied in pairs. That is
 * exact on every CPU, whereas x86's byte products saturate without VNNI. A convolution's rows are
 * the patches of a channels-last input, and its columns are the filters. */
#include "graph/ops/quant/quantized_product.h"

#include "backends/backend.h"
#include "backends/cpu/simd/quant/bytes.h"
#include "base/parallel.h"

enum {
    PANEL = 2 * LANES, /* columns whose weights lie together */
    BLOCK_ROWS = 4,    /* rows whose sums stay in registers */
    TILE_ROWS = 24,    /* rows that a thread widens at a time */
};

typedef uint32_t vsums __attribute__((vector_size(VECTOR_BYTES))); /* unsigned, as they may wrap */

/* Several products of a matrix of `rows` by `depth` with one of `depth` by `columns`. */
typedef struct product {
    const conv_params *conv; /* one of these two is NULL */
    const matmul_params *matmul;
    product_operands o;
    int64_t units; /* the groups, or the batch */
    int64_t rows, depth, columns;
    /* One filter for each channel. This is one unit whose columns each read their own channel. */
    bool depthwise;
    int64_t pairs;      /* of weights in a column */
    int64_t row_length; /* of a widened row */
    int64_t panels, tiles;

    /* [units][panels][pairs][PANEL][2]. Made at each run, unless the weights are constant. */
    int16_t *weights;
    size_t weight_scratch;
    int16_t *widened; /* a tile for each thread */
    /* For each filter or column, and a panel more. */
    float *scales;
    int32_t *biases;
    int a_zero;
    byte_range y_range;
} product;

/* Each lane is two int16, and becomes the sum of their products. */
INLINE vsums multiply_pairs(vint a, vint b) {
#ifdef X86
    typedef long long raw __attribute__((vector_size(VECTOR_BYTES)));
    return (vsums)X86(madd_epi16)((raw)a, (raw)b);
#else
    vint a_low = (vint)((vsums)a << 16) >> 16, b_low = (vint)((vsums)b << 16) >> 16;
    return (vsums)(a_low * b_low + (a >> 16) * (b >> 16));
#endif
}

static size_t weight_bytes(const product *q) {
    return (size_t)(q->units * q->panels * q->pairs * PANEL) * 2 * sizeof(int16_t);
}

static void pack_weights(const product *q, int16_t *packed) {
    const tensor *b = q->o.b.data;
    int flip = sign_flip(b->type);
    /* A column is [taps][channels] here, and [channels][taps] in a filter. */
    int64_t channels = q->conv ? b->shape.dims[1] : q->depth, taps = q->depth / channels;
    int64_t step = q->conv ? taps : q->matmul->b.row;
    memset(packed, 0, weight_bytes(q));
    for (int64_t line = 0; line < q->units * q->columns; line++) {
        int64_t matrix = line / q->columns, column = line % q->columns;
        int64_t start = q->conv ? line * q->depth
                                : matrix_offset(q->matmul, &q->matmul->b, matrix) +
                                      column * q->matmul->b.column;
        const uint8_t *from = (const uint8_t *)b->data + start;
        int zero = (int)per_filter(q->o.b.zero, q->conv ? line : column) + flip;
        int16_t *to =
            packed +
            ((matrix * q->panels + column / PANEL) * q->pairs * PANEL + column % PANEL) * 2;
        for (int64_t tap = 0, k = 0; tap < taps; tap++) {
            for (int64_t c = 0; c < channels; c++, k += 1 + q->depthwise)
                to[(k >> 1) * PANEL * 2 + (k & 1)] =
                    (int16_t)((from[c * step + tap] ^ flip) - zero);
        }
    }
}

static void widen(const product *q, int64_t offset, int16_t *to, int64_t count) {
    const uint8_t *from = (const uint8_t *)q->o.a.data->data + offset;
    int flip = sign_flip(q->o.a.data->type), zero = q->a_zero + flip;
#pragma omp simd
    for (int64_t i = 0; i < count; i++)
        to[i] = (int16_t)((from[i] ^ flip) - zero);
}

static void widen_patch(const product *q, int64_t group, int64_t row, int16_t *to) {
    const window *w = &q->conv->window;
    const shape *x = &q->o.a.data->shape, *filter = &q->o.b.data->shape;
    int64_t channels = x->dims[1] / q->units, corner[MAX_RANK], tap[MAX_RANK] = {0};
    for (int a = w->rank - 1; a >= 0; a--) {
        corner[a] = row % w->axes[a].out * w->axes[a].stride - w->axes[a].pad_begin;
        row /= w->axes[a].out;
    }
    /* Where the taps of the last axis are neighbours in memory and all inside, they are one run. */
    const window_axis *last = &w->axes[w->rank - 1];
    bool joined = q->units == 1 && last->dilation == 1 && corner[w->rank - 1] >= 0 &&
                  corner[w->rank - 1] + last->kernel <= last->in;
    int64_t run = joined ? channels * last->kernel : channels;
    do {
        int64_t pixel = row;
        for (int a = 0; a < w->rank && pixel >= 0; a++) {
            int64_t position = corner[a] + tap[a] * w->axes[a].dilation;
            pixel =
                position >= 0 && position < w->axes[a].in ? pixel * w->axes[a].in + position : -1;
        }
        if (pixel >= 0)
            widen(q, pixel * x->dims[1] + group * channels, to, run);
        else
            memset(to, 0, (size_t)run * sizeof *to);
        to += run;
    } while (next_index(tap, filter->dims + 2, w->rank - joined));
}

static void widen_row(const product *q, int64_t unit, int64_t row, int16_t *to) {
    /* What follows the row is read, though it has no effect. */
    memset(to + q->row_length - PANEL, 0, PANEL * sizeof *to);
    if (q->conv)
        widen_patch(q, unit, row, to);
    else
        widen(q, matrix_offset(q->matmul, &q->matmul->a, unit) + row * q->depth, to, q->depth);
}

typedef vsums panel_sums[PANEL / LANES];

INLINE void multiply_rows(const product *q, const int16_t *a, const int16_t *weights, int rows,
                          panel_sums *result) {
    panel_sums sums[BLOCK_ROWS] = {0};
    for (int64_t pair = 0; pair < q->pairs; pair++, weights += PANEL * 2) {
        vint left = (vint)vload(weights), right = (vint)vload(weights + LANES * 2);
#pragma GCC unroll 4
        for (int r = 0; r < rows; r++) {
            int32_t both;
            memcpy(&both, a + r * q->row_length + pair * 2, sizeof both);
            sums[r][0] += multiply_pairs((vint){0} + both, left);
            sums[r][1] += multiply_pairs((vint){0} + both, right);
        }
    }
#pragma GCC unroll 4
    for (int r = 0; r < rows; r++) {
        result[r][0] = sums[r][0];
        result[r][1] = sums[r][1];
    }
}

/* Here the second weight of each pair is 0. */
static void multiply_channels(const product *q, const int16_t *a, const int16_t *weights,
                              panel_sums *result) {
    for (int half = 0; half < 2; half++) {
        vsums sum = {0};
        for (int64_t tap = 0; tap < q->pairs; tap++) {
            lane_shorts x;
            memcpy(&x, a + tap * q->columns + half * LANES, sizeof x);
            sum += multiply_pairs(__builtin_convertvector(x, vint),
                                  (vint)vload(weights + (tap * PANEL + half * LANES) * 2));
        }
        (*result)[half] = sum;
    }
}

static void store_row(const product *q, int64_t unit, int64_t row, int64_t column,
                      const vsums *sums) {
    const tensor *y = q->o.y.data;
    int64_t at = (q->conv ? row * q->units + unit : unit * q->rows + row) * q->columns;
    int64_t first_line = q->conv ? unit * q->columns : 0;
    for (int64_t end = min_i64(column + PANEL, q->columns); column < end; column += LANES) {
        int64_t count = min_i64(LANES, end - column), line = first_line + column;
        vint sum = (vint)(*sums++ + (vsums)vload(q->biases + line));
        if (y->type == TARN_INT32)
            vstore_part((int32_t *)y->data + at + column, (vfloat)sum, count);
        else
            store_quantized((uint8_t *)y->data + at + column,
                            __builtin_convertvector(sum, vfloat) * vload(q->scales + line),
                            q->y_range, count);
    }
}

/* An item is one panel of one tile. */
static void multiply_range(void *context, int64_t begin, int64_t end, int thread) {
    const product *q = context;
    int16_t *tile = q->widened + thread * TILE_ROWS * q->row_length;
    for (int64_t item = begin; item < end; item++) {
        int64_t panel = item % q->panels, unit = item / q->panels / q->tiles;
        int64_t first = item / q->panels % q->tiles * TILE_ROWS;
        int64_t rows = min_i64(TILE_ROWS, q->rows - first);
        for (int64_t r = 0; (item == begin || panel == 0) && r < rows; r++)
            widen_row(q, unit, first + r, tile + r * q->row_length);

        const int16_t *weights = q->weights + (unit * q->panels + panel) * q->pairs * PANEL * 2;
        panel_sums sums[TILE_ROWS];
        int64_t r = 0;
        for (; q->depthwise && r < rows; r++)
            multiply_channels(q, tile + r * q->row_length + panel * PANEL, weights, sums + r);
        for (; r + BLOCK_ROWS <= rows; r += BLOCK_ROWS)
            multiply_rows(q, tile + r * q->row_length, weights, BLOCK_ROWS, sums + r);
        for (; r < rows; r++)
            multiply_rows(q, tile + r * q->row_length, weights, 1, sums + r);
        for (r = 0; r < rows; r++)
            store_row(q, unit, first + r, panel * PANEL, sums[r]);
    }
}

static int64_t line_count(const product *q) {
    return q->conv ? q->units * q->columns : q->columns;
}

static tarn_status *run_product(step *s) {
    product *q = s->state;
    const product_operands *o = &q->o;
    q->o = product_operands_of(&s->call);
    q->widened = (int16_t *)((char *)s->scratch + q->weight_scratch);
    if (q->weight_scratch) {
        q->weights = s->scratch;
        pack_weights(q, q->weights);
    }
    q->a_zero = (int)per_filter(o->a.zero, 0);
    q->y_range = byte_range_of(o->y.data->type, (int)per_filter(o->y.zero, 0));
    double a_scale = per_filter(o->a.scale, 0), y_scale = per_filter(o->y.scale, 0);
    for (int64_t line = 0; tensor_present(o->y.scale) && line < line_count(q); line++) {
        q->scales[line] = product_scale(a_scale, per_filter(o->b.scale, line), y_scale);
        q->biases[line] = (int32_t)per_filter(o->bias, line);
    }
    parallel_for(q->units * q->tiles * q->panels, min_i64(TILE_ROWS, q->rows) * q->pairs * 4,
                 multiply_range, q);
    return NULL;
}

static tarn_status *pack_constant(const packing *p, void *target) {
    pack_weights(p->context, target);
    return NULL;
}

static tarn_status *prepare_weights(prepare_context *context, product *q) {
    const tensor *b = q->o.b.data, *zero = q->o.b.zero;
    constancy of_zero = tensor_present(zero) ? zero->constancy : MODEL_CONSTANT;
    if (b->constancy == VARIABLE || of_zero == VARIABLE || (q->matmul && q->units > 1)) {
        q->weight_scratch = (size_t)round_up((int64_t)weight_bytes(q), MEMORY_ALIGNMENT);
        return NULL;
    }
    int64_t format[] = {(intptr_t)pack_constant,
                        (intptr_t)zero->data,
                        tensor_count(zero),
                        b->type,
                        q->units,
                        q->depth,
                        q->columns,
                        q->conv ? b->shape.dims[1] : 0,
                        q->depthwise};
    packing p = {b, format, sizeof format, weight_bytes(q), pack_constant, q};
    void *packed;
    TRY(weights_pack(of_zero == MODEL_CONSTANT ? context->weights : NULL, context->memory, &p,
                     &packed));
    q->weights = packed;
    return NULL;
}

static tarn_status *prepare_product(prepare_context *context, step *s, const product *outline) {
    product *q;
    NEW(context->memory, q, 1);
    *q = *outline;
    q->pairs = q->depthwise ? q->depth : ceil_div(q->depth, 2);
    q->row_length = round_up(q->depth * (q->depthwise ? q->columns : 1), PANEL) + PANEL;
    q->panels = ceil_div(q->columns, PANEL);
    q->tiles = ceil_div(q->rows, TILE_ROWS);
    if ((double)q->units * (double)q->depth * (double)q->columns > MAX_ELEMENTS)
        return declined();
    NEW(context->memory, q->scales, (size_t)line_count(q) + PANEL);
    NEW(context->memory, q->biases, (size_t)line_count(q) + PANEL);
    TRY(prepare_weights(context, q));
    s->scratch_bytes = q->weight_scratch +
                       (size_t)(parallel_threads() * TILE_ROWS * q->row_length) * sizeof(int16_t);
    s->unaligned_inputs = UINT32_MAX;
    s->state = q;
    s->run = run_product;
    return NULL;
}

static tarn_status *prepare_conv(prepare_context *context, step *s) {
    if (step_has_empty_input(s))
        return declined();
    product q = {.conv = s->call.params, .o = product_operands_of(&s->call)};
    const shape *filter = &q.o.b.data->shape;
    q.depthwise = q.conv->groups == filter->dims[0] && filter->dims[1] == 1;
    q.units = q.depthwise ? 1 : q.conv->groups;
    q.rows = tensor_count(q.o.y.data) / filter->dims[0];
    q.depth = shape_span(filter, 1, filter->rank);
    q.columns = filter->dims[0] / q.units;
    step_use_layout(s, LAYOUT_PLAIN);
    q.o.a.data->layout = q.o.y.data->layout = LAYOUT_CHANNELS_LAST;
    return prepare_product(context, s, &q);
}

static bool same_for_all_matrices(const tensor *t) {
    return t->shape.rank < 2 || tensor_count(t) == t->shape.dims[t->shape.rank - 1];
}

static tarn_status *prepare_matmul(prepare_context *context, step *s) {
    const matmul_params *p = s->call.params;
    product q = {.matmul = p,
                 .o = product_operands_of(&s->call),
                 .rows = p->m,
                 .depth = p->k,
                 .columns = p->n};
    if (step_has_empty_input(s) || dtype_is_float(q.o.a.data->type) ||
        dtype_is_float(q.o.b.data->type) || dtype_is_float(q.o.y.data->type) ||
        tensor_count(q.o.a.scale) > 1 || tensor_count(q.o.a.zero) > 1 ||
        !same_for_all_matrices(q.o.b.scale) || !same_for_all_matrices(q.o.b.zero))
        return declined();
    q.units = shape_count(&p->batch);
    if (tensor_count(q.o.b.data) == p->k * p->n) {
        q.rows *= q.units;
        q.units = 1;
    }
    return prepare_product(context, s, &q);
}

const kernel SIMD(quantized_product_kernels)[] = {
    {"quantized_conv", prepare_conv, KERNEL_PICKS_LAYOUTS},
    {"quantized_matmul", prepare_matmul},
    {0},
};
