/* Multiplies blocks of codes by float32 rows. */
#include "backends/cpu/simd/blocks/blocks.h"
#include "backends/cpu/simd/blocks/stored.h"
#include "base/parallel.h"

enum { FEW_ROWS = 2 };

/* Code `position` of each lane's word. */
INLINE vfloat codes_at(const uint32_t *words, int position, const int bits) {
    return vto_float((vint)((vuint)vload(words) >> (position * bits) & ((1u << bits) - 1)));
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
            __builtin_prefetch((const void *)((uintptr_t)words + READ_AHEAD));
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
    const block_format *f = &m->sizes.format;
    for (int64_t item = begin; item < end; item++) {
        interleaved panel = panel_of(m, item);
        product p = aim_at_panel(m, 0, item);
        output_stage stage = output_stage_of(&p);
        for (int64_t row = 0; row < p.height; row++) {
            const float *a = (const float *)m->step->call.in[0].data + row * f->depth;
            vfloat totals[PANEL_VECTORS] = {0};
            if (f->bits == 4)
                sum_row(m, &panel, a, 4, totals);
            else if (f->bits == 8)
                sum_row(m, &panel, a, 8, totals);
            else
                sum_row(m, &panel, a, 2, totals);
            store_totals(&p, &stage, row, totals);
        }
        activate_if_last(m, &p, item, begin, end);
    }
}

/* It writes whole words, which may pass the depth. */
INLINE void widen_words(const block_product *m, interleaved panel, const int bits, float *to) {
    const int in_word = WORD_BITS / bits;
    const block_format f = m->sizes.format;
    for (int64_t k = 0, block = 0; k < f.depth; block++) {
        vfloat scales[PANEL_VECTORS], zeros[PANEL_VECTORS];
        EACH_VECTOR {
            scales[v] = vload(panel.scales + block * PANEL_WIDTH + v * LANES);
            zeros[v] = zeros_at(&panel, block * PANEL_WIDTH + v * LANES, bits);
        }
        for (int64_t end = min_i64(k + f.block_size, f.depth); k < end;
             k += in_word, panel.words += PANEL_WIDTH) {
            uint32_t words[PANEL_WIDTH];
            memcpy(words, panel.words, sizeof words);
            UNROLLED for (int i = 0; i < in_word; i++)
                EACH_VECTOR vstore(to + (k + i) * PANEL_WIDTH + v * LANES,
                                   (codes_at(words + v * LANES, i, bits) - zeros[v]) * scales[v]);
        }
    }
}

static void widen_interleaved(const block_product *m, int64_t panel, float *to) {
    if (m->sizes.format.bits == 4)
        widen_words(m, panel_of(m, panel), 4, to);
    else if (m->sizes.format.bits == 8)
        widen_words(m, panel_of(m, panel), 8, to);
    else
        widen_words(m, panel_of(m, panel), 2, to);
}

/* `room` is as large as the panel. */
static void widen_stored(const block_product *m, int64_t column, int64_t width, float *room,
                         float *to) {
    block_weights w = block_weights_of(&m->step->call);
    for (int64_t c = 0; c < width; c++)
        SIMD(stored_row)(&w, column + c, room + c * w.format.depth);
    SIMD(pack_panel)(room, w.format.depth, 1, width, w.format.depth, to);
}

static int64_t panel_depth(const block_product *m) {
    return round_up(m->sizes.format.depth, WORD_BITS / 2);
}

static int64_t thread_floats(const block_product *m) {
    return panel_depth(m) * PANEL_WIDTH * (m->packed.words ? 1 : 2);
}

/* A few rows, by weights as they are stored. */
static void multiply_stored(void *context, int64_t begin, int64_t end, int thread) {
    const block_product *m = context;
    block_weights w = block_weights_of(&m->step->call);
    const float *a = m->step->call.in[0].data;
    float *room = (float *)scratch_at(m->step, m->panels_at) + thread * thread_floats(m);
    for (int64_t item = begin; item < end; item++) {
        product p = aim_at_panel(m, 0, item);
        output_stage stage = output_stage_of(&p);
        vfloat totals[FEW_ROWS][PANEL_VECTORS] = {0};
        for (int64_t c = 0; c < p.width; c++) {
            const float *weights = SIMD(stored_row)(&w, item * PANEL_WIDTH + c, room);
            for (int64_t row = 0; row < p.height; row++)
                totals[row][c / LANES][c % LANES] =
                    SIMD(dot_product)(a + row * w.format.depth, weights, w.format.depth);
        }
        for (int64_t row = 0; row < p.height; row++)
            store_totals(&p, &stage, row, totals[row]);
        activate_if_last(m, &p, item, begin, end);
    }
}

static void multiply_widened(void *context, int64_t begin, int64_t end, int thread) {
    const block_product *m = context;
    const float *a = m->step->call.in[0].data, *rows[MANY_ROWS];
    int64_t depth = m->sizes.format.depth;
    float *widened = (float *)scratch_at(m->step, m->panels_at) + thread * thread_floats(m);
    for (int64_t item = begin; item < end; item++) {
        int64_t panel = item % m->panels, first = item / m->panels * MANY_ROWS;
        product p = aim_at_panel(m, first, panel);
        if (item == begin || !panel)
            SIMD(list_matrix_rows)(a + first * depth, p.height, depth, depth, 1, rows, NULL);
        p.rows = rows;
        p.runs = 1;
        p.run_length = depth;
        p.panel = widened;
        p.is_alone = true;
        if (m->packed.words) {
            widen_interleaved(m, panel, widened);
            p.narrow_next = panel_of(m, panel + 1).words;
            p.panels_after = m->panels - panel - 1;
            p.narrow_bits = m->sizes.format.bits;
        } else {
            widen_stored(m, panel * PANEL_WIDTH, p.width, widened + thread_floats(m) / 2, widened);
        }
        SIMD(multiply_panel)(&p);
        activate_if_last(m, &p, item, begin, end);
    }
}

static bool stays_in_registers(const block_product *m) {
    const block_format *f = &m->sizes.format;
    return m->packed.words && m->sizes.rows <= FEW_ROWS && f->depth % f->block_size == 0;
}

static tarn_status *run(step *s) {
    block_product *m = s->state;
    block_weights w = block_weights_of(&s->call);
    TRY(check_block_groups(&w));
    m->step = s;
    parallel_for(ceil_div(m->sizes.rows, MANY_ROWS) * m->panels,
                 min_i64(m->sizes.rows + 3, MANY_ROWS) * w.format.depth * PANEL_WIDTH / 4,
                 stays_in_registers(m)                           ? multiply_in_registers
                 : !m->packed.words && m->sizes.rows <= FEW_ROWS ? multiply_stored
                                                                 : multiply_widened,
                 m);
    return NULL;
}

tarn_status *SIMD(prepare_blocks_by_floats)(step *s) {
    block_product *m = s->state;
    s->detail = stays_in_registers(m) ? "blocks_in_registers" : "blocks_in_panels";
    s->run = run;
    return stays_in_registers(m) ? NULL
                                 : scratch_reserve(s, parallel_threads(), thread_floats(m),
                                                   sizeof(float), &m->panels_at);
}
