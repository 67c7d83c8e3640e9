/* MatMulNBits and MatMulBnb4, a panel of columns at a time.
 *
 * The codes keep their width, but their 32-bit words are interleaved so that each lane of a vector
 * has one column. A shift and a mask then give a row of the panel. A few rows of A multiply that in
 * registers; for more, the panel is widened once and goes to the register tile. */
#include "backends/cpu/simd/product/panel.h"
#include "backends/cpu/simd/spans.h"
#include "backends/cpu/support/blocked.h"
#include "backends/cpu/support/contrib_blocks.h"
#include "backends/cpu/support/scratch.h"
#include "base/parallel.h"

#define EACH_VECTOR UNROLLED for (int v = 0; v < PANEL_VECTORS; v++)

/* Each of FEW_ROWS widens the codes anew. MANY_ROWS share one widening. */
enum { FEW_ROWS = 2, MANY_ROWS = 32 * TILE_ROWS, WORD_BITS = 32 };

typedef uint32_t vwords __attribute__((vector_size(VECTOR_BYTES)));

/* Each is [panels][words or blocks][PANEL_WIDTH]. */
typedef struct interleaved {
    const uint32_t *words;
    const float *scales;
    const float *zeros; /* NULL for the middle code */
} interleaved;

typedef struct block_product {
    const step *step;
    block_matmul_params sizes;
    int64_t panels, blocks, words;
    interleaved packed; /* no words if the weights are read as they are stored */
    bool in_registers;
    /* Where in the scratch: each thread's panel, and float32 copies of 16-bit operands. */
    size_t panels_at, a_at, bias_at, y_at;
    const float *a, *bias;
    float *y;
} block_product;

/* Code `position` of each lane's word. */
INLINE vfloat codes_at(const uint32_t *words, int position, const int bits) {
    vwords codes = (vwords)vload(words) >> (position * bits) & ((1u << bits) - 1);
    return __builtin_convertvector((vint)codes, vfloat);
}

INLINE vfloat zeros_at(const interleaved *panel, int64_t offset, const int bits) {
    return panel->zeros ? vload(panel->zeros + offset) : vsplat((float)(1 << (bits - 1)));
}

static interleaved panel_of(const block_product *m, int64_t panel) {
    int64_t first_scale = panel * m->blocks * PANEL_WIDTH;
    return (interleaved){m->packed.words + panel * m->words * PANEL_WIDTH,
                         m->packed.scales + first_scale,
                         m->packed.zeros ? m->packed.zeros + first_scale : NULL};
}

INLINE void sum_row(const block_product *m, const interleaved *panel, const float *a,
                    const int bits, vfloat *totals) {
    const int in_word = WORD_BITS / bits;
    const uint32_t *words = panel->words;
    for (int64_t block = 0; block < m->blocks; block++) {
        /* Two sums for each vector hide the latency of adding. */
        vfloat zeros[PANEL_VECTORS], sums[2][PANEL_VECTORS] = {0};
        EACH_VECTOR zeros[v] = zeros_at(panel, block * PANEL_WIDTH + v * LANES, bits);
        for (const float *end = a + m->sizes.format.block_size; a < end;
             a += in_word, words += PANEL_WIDTH) {
            __builtin_prefetch((const void *)((uintptr_t)words + 2048));
            UNROLLED for (int i = 0; i < in_word; i += 2) EACH_VECTOR {
                UNROLLED for (int j = 0; j < 2; j++) sums[j][v] =
                    vfma(codes_at(words + v * LANES, i + j, bits) - zeros[v], vsplat(a[i + j]),
                         sums[j][v]);
            }
        }
        EACH_VECTOR totals[v] =
            vfma(sums[0][v] + sums[1][v], vload(panel->scales + block * PANEL_WIDTH + v * LANES),
                 totals[v]);
    }
}

static void multiply_in_registers(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const block_product *m = context;
    const block_matmul_params *p = &m->sizes;
    for (int64_t column = begin * PANEL_WIDTH; column < end * PANEL_WIDTH; column += PANEL_WIDTH) {
        interleaved panel = panel_of(m, column / PANEL_WIDTH);
        size_t bytes = (size_t)min_i64(PANEL_WIDTH, p->columns - column) * sizeof(float);
        for (int64_t row = 0; row < p->rows; row++) {
            const float *a = m->a + row * p->format.depth;
            vfloat totals[PANEL_VECTORS] = {0};
            if (m->bias)
                memcpy(totals, m->bias + column, bytes);
            if (p->format.bits == 4)
                sum_row(m, &panel, a, 4, totals);
            else if (p->format.bits == 8)
                sum_row(m, &panel, a, 8, totals);
            else
                sum_row(m, &panel, a, 2, totals);
            memcpy(m->y + row * p->columns + column, totals, bytes);
        }
    }
}

static void widen_interleaved(const block_product *m, int64_t which, float *to) {
    const block_format *f = &m->sizes.format;
    interleaved panel = panel_of(m, which);
    int bits = f->bits, in_word = WORD_BITS / bits;
    for (int64_t k = 0, block = 0; k < f->depth; block++) {
        vfloat scales[PANEL_VECTORS], zeros[PANEL_VECTORS];
        EACH_VECTOR {
            scales[v] = vload(panel.scales + block * PANEL_WIDTH + v * LANES);
            zeros[v] = zeros_at(&panel, block * PANEL_WIDTH + v * LANES, bits);
        }
        for (int64_t end = min_i64(k + f->block_size, f->depth); k < end;
             panel.words += PANEL_WIDTH) {
            for (int i = 0; i < in_word && k < end; i++, k++)
                EACH_VECTOR vstore(to + k * PANEL_WIDTH + v * LANES,
                                   (codes_at(panel.words + v * LANES, i, bits) - zeros[v]) *
                                       scales[v]);
        }
    }
}

static void widen_stored(const block_product *m, int64_t column, int64_t width, float *to) {
    block_weights w = block_weights_of(&m->step->call);
    if (width < PANEL_WIDTH)
        memset(to, 0, (size_t)w.format.depth * PANEL_WIDTH * sizeof(float));
    for (int64_t c = 0; c < width; c++)
        widen_block_row(&w, column + c, to + c, PANEL_WIDTH);
}

/* An item is one panel of MANY_ROWS rows. */
static void multiply_widened(void *context, int64_t begin, int64_t end, int thread) {
    const block_product *m = context;
    int64_t depth = m->sizes.format.depth;
    float *panel = (float *)scratch_at(m->step, m->panels_at) + thread * depth * PANEL_WIDTH;
    const float *rows[MANY_ROWS];
    product p = {rows,
                 .runs = 1,
                 .run_length = depth,
                 .panel = panel,
                 .scale = 1,
                 .activation = &(unary){UNARY_None},
                 .out_stride = m->sizes.columns};
    for (int64_t item = begin; item < end; item++) {
        int64_t column = item % m->panels * PANEL_WIDTH, first = item / m->panels * MANY_ROWS;
        p.height = min_i64(MANY_ROWS, m->sizes.rows - first);
        p.width = min_i64(PANEL_WIDTH, m->sizes.columns - column);
        if (m->packed.words)
            widen_interleaved(m, item % m->panels, panel);
        else
            widen_stored(m, column, p.width, panel);
        SIMD(list_matrix_rows)(m->a + first * depth, p.height, depth, depth, 1, rows, NULL);
        p.bias = m->bias ? m->bias + column : NULL;
        p.out = m->y + first * p.out_stride + column;
        SIMD(multiply_panel)(&p);
    }
}

/* NULL if it is not present. */
static const float *as_floats(const step *s, const tensor *t, size_t copy_at) {
    if (!tensor_present(t) || t->type == TARN_FLOAT32)
        return t->data;
    convert_numbers(tensor_strip(t, 0, 1), (strip){TARN_FLOAT32, scratch_at(s, copy_at), 0, 1},
                    tensor_count(t), (cast_rules){0});
    return scratch_at(s, copy_at);
}

static tarn_status *run_block_matmul(step *s) {
    block_product *m = s->state;
    const tensor *y = &s->call.out[0];
    block_weights w = block_weights_of(&s->call);
    TRY(check_block_groups(&w));
    m->step = s;
    m->a = as_floats(s, &s->call.in[0], m->a_at);
    m->bias = as_floats(s, call_bias(&s->call), m->bias_at);
    m->y = y->type == TARN_FLOAT32 ? y->data : scratch_at(s, m->y_at);
    parallel_for(ceil_div(m->sizes.rows, MANY_ROWS) * m->panels,
                 min_i64(m->sizes.rows + 3, MANY_ROWS) * w.format.depth * PANEL_WIDTH / 4,
                 m->in_registers ? multiply_in_registers : multiply_widened, m);
    if (y->type != TARN_FLOAT32)
        convert_numbers((strip){TARN_FLOAT32, m->y, 0, 1}, tensor_strip(y, 0, 1), tensor_count(y),
                        (cast_rules){0});
    return NULL;
}

/* For a constant with `length` 32-bit items for each column. Its own memory is given back. */
static tarn_status *interleave(prepare_context *context, const block_product *m, const tensor *t,
                               int64_t length, void **packed) {
    tensor items = {TARN_UINT32, .constancy = t->constancy,
                    .shape = {2, {m->sizes.columns, length}}, .data = t->data};
    blocked_form form = {
        sizeof(uint32_t),
        m->panels * length * PANEL_WIDTH * (int64_t)sizeof(uint32_t),
        2,
        {{length, 1, {{1, PANEL_WIDTH}}},
         {m->sizes.columns, length, {{PANEL_WIDTH, length * PANEL_WIDTH}, {1, 1}}}}};
    return blocked_pack_constant(context, &items, &form, packed);
}

/* Scales and zero points are read alike, as zero points of their type would be. */
static tarn_status *widen_per_block(const packing *p, void *target) {
    const block_product *m = p->context;
    block_weights w = {m->sizes.format, .zeros = p->source};
    float *to = memset(target, 0, p->bytes);
    for (int64_t column = 0; column < m->sizes.columns; column++) {
        for (int64_t block = 0; block < m->blocks; block++)
            to[(column / PANEL_WIDTH * m->blocks + block) * PANEL_WIDTH + column % PANEL_WIDTH] =
                block_zero(&w, column, block);
    }
    return NULL;
}

static tarn_status *interleave_per_block(prepare_context *context, block_product *m,
                                         const tensor *t, void **packed) {
    if (t->type == TARN_FLOAT32)
        return interleave(context, m, t, m->blocks, packed);
    int64_t format[] = {(intptr_t)widen_per_block, t->type, m->sizes.format.bits, m->sizes.columns,
                        m->blocks};
    size_t bytes = (size_t)(m->panels * m->blocks * PANEL_WIDTH) * sizeof(float);
    return weights_pack(context->weights, context->memory,
                        &(packing){t, format, sizeof format, bytes, widen_per_block, m}, packed);
}

static tarn_status *pack_weights(prepare_context *context, step *s, block_product *m) {
    block_weights w = block_weights_of(&s->call);
    if (w.format.coding != CODING_LINEAR || tensor_present(w.groups) ||
        w.codes->constancy == VARIABLE || w.scales->constancy == VARIABLE ||
        (tensor_present(w.zeros) && w.zeros->constancy == VARIABLE))
        return NULL;
    void *words, *scales, *zeros = NULL;
    TRY(interleave(context, m, w.codes, m->words, &words));
    TRY(interleave_per_block(context, m, w.scales, &scales));
    if (tensor_present(w.zeros))
        TRY(interleave_per_block(context, m, w.zeros, &zeros));
    m->packed = (interleaved){words, scales, zeros};
    s->packed_inputs = INPUT(BLOCK_CODES) | INPUT(BLOCK_SCALES) | INPUT(BLOCK_ZEROS);
    return NULL;
}

static tarn_status *prepare_block_matmul(prepare_context *context, step *s) {
    const block_matmul_params *p = s->call.params;
    const block_format *f = &p->format;
    if (p->no_weights)
        return declined();
    block_product *m;
    NEW(context->memory, m, 1);
    *m = (block_product){s, *p, ceil_div(p->columns, PANEL_WIDTH), blocks_in_row(f)};
    m->words = m->blocks * f->block_size * f->bits / WORD_BITS;
    TRY(pack_weights(context, s, m));
    m->in_registers = m->packed.words && p->rows <= FEW_ROWS && f->depth % f->block_size == 0;
    if (!m->in_registers)
        TRY(scratch_reserve(s, parallel_threads() * PANEL_WIDTH, f->depth, sizeof(float),
                            &m->panels_at));
    if (s->call.in[0].type != TARN_FLOAT32) {
        TRY(scratch_reserve(s, p->rows, f->depth, sizeof(float), &m->a_at));
        TRY(scratch_reserve(s, 1, p->columns, sizeof(float), &m->bias_at));
        TRY(scratch_reserve(s, p->rows, p->columns, sizeof(float), &m->y_at));
    }
    s->unaligned_inputs = ~(INPUT(0) | INPUT(BLOCK_BIAS));
    s->detail = m->in_registers ? "blocks_in_registers" : "blocks_in_panels";
    s->state = m;
    s->run = run_block_matmul;
    return NULL;
}

const kernel SIMD(block_matmul_kernels)[] = {{"block_matmul", prepare_block_matmul}, {0}};
