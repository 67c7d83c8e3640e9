/* Takes each block of rows through its panels, by the fastest way that is exact for each. */
#include "backends/cpu/simd/quant/one_row.h"
#include "backends/cpu/simd/quant/ranges.h"
#include "backends/cpu/simd/spans.h"
#include "base/parallel.h"

/* With no more rows than these, it does not pay to widen a panel, or to bound it. */
enum { FEW_ROWS = 3, FEW_TO_BOUND = 12, FEW_TO_GROUP = 30, FEW_STEPS_TO_GROUP = 8 };

/* A block of rows. Its other forms are made when a panel first needs them. */
typedef struct row_block {
    const byte_product *product;
    char *scratch;
    int64_t matrix, at; /* and its first element in the output */
    byte_matrix weights;
    int64_t steps;
    byte_rows rows;
    row_ranges ranges;
    bool has_words, has_sums;
} row_block;

static void *part_of(const row_block *b, enum product_scratch part) {
    return b->scratch + b->product->parts[part];
}

static byte_matrix weights_of(const byte_product *p, int64_t matrix) {
    if (p->matmul)
        matrix =
            matrix_offset(p->matmul, &p->matmul->b, matrix) / (p->form.channels * p->form.columns);
    return packed_matrix(&p->form, p->weights, matrix);
}

INLINE void find_rule(const byte_product *p, const byte_matrix *m, int64_t matrix, int64_t panel,
                      int32_t a_zero, column_rule *c) {
    int64_t column = panel * PANEL_WIDTH;
    raw_terms raw = {m->column_sums + panel, a_zero, true, m->facts->centre,
                     p->form.taps * p->form.channels};
    SIMD(column_rule_of)
    (&p->rule, &raw, (p->conv ? matrix * p->form.columns : 0) + column,
     min_i64(PANEL_WIDTH, p->form.columns - column), c);
}

void SIMD(rule_for_panel)(const byte_product *p, int64_t panel, int32_t a_zero, column_rule *c) {
    byte_matrix m = weights_of(p, 0);
    find_rule(p, &m, 0, panel, a_zero, c);
}

/* Both operands become int16: all their even bytes, and then all their odd ones. */
static void widen_operands(row_block *b, panel_product *p) {
    int64_t steps = p->steps;
    float *words = part_of(b, ROW_WORDS);
    for (int64_t r = 0; !b->has_words && r < b->rows.height; r++) {
        const char *from = b->rows.data + r * b->rows.pitch;
        float *to = words + 2 * r * steps;
        FOR_VECTORS(steps, {
            vint bytes = (vint)(n == LANES ? vload(from + 4 * i) : vload_part(from + 4 * i, n));
            vstore_lanes(to + i, (vfloat)even_unsigned(bytes), n);
            vstore_lanes(to + steps + i, (vfloat)odd_unsigned(bytes), n);
        });
    }
    b->has_words = true;
    panel_row *copy = part_of(b, PANEL_COPY);
    const panel_row *panel = p->panel;
    for (int64_t k = 0; k < steps; k++) {
        UNROLLED for (int v = 0; v < PANEL_VECTORS; v++) {
            vint bytes = panel[k].v[v];
            copy[k].v[v] = (vint)even_signed(bytes);
            copy[steps + k].v[v] = (vint)odd_signed(bytes);
        }
    }
    p->kind = DOT_WORDS;
    p->rows = (const char *)words;
    p->steps = 2 * steps;
    p->pitch = 8 * steps;
    p->panel = copy;
    p->pace = (p->pace + 1) / 2;
}

static bool bound_operands(row_block *b, int typical_weight, panel_product *p,
                           bounded_panel *bounded) {
    if (!b->ranges.most)
        b->ranges = SIMD(measure_rows)(&b->rows, p->steps, part_of(b, ROW_RANGES));
    bounded->safe = part_of(b, PANEL_COPY);
    bounded->risky = part_of(b, RISKY_STEPS);
    if (!SIMD(bound_panel)(&b->ranges, p->panel, p->steps, typical_weight, bounded))
        return false;
    if (b->ranges.least) {
        panel_product least = {DOT_SPLIT,
                               .rows = b->ranges.least,
                               .height = 1,
                               .steps = p->steps,
                               .panel = p->panel,
                               .vectors = PANEL_VECTORS,
                               .sums = &bounded->start,
                               .start = p->start};
        SIMD(sum_panel)(&least);
        p->start = &bounded->start;
    }
    p->rows = b->ranges.rows.data;
    p->pitch = b->ranges.rows.pitch;
    p->panel = bounded->safe;
    p->group = bounded->group;
    p->steps += p->group ? p->steps % 2 : 0;
    return true;
}

static void choose_way(row_block *b, struct panel_facts facts, panel_product *p,
                       bounded_panel *bounded) {
    int64_t height = b->rows.height;
    if (HAS_PAIRS && p->kind == DOT_PAIRS) {
        bool pays = facts.pairs_fit ? height > FEW_TO_GROUP && p->steps > FEW_STEPS_TO_GROUP
                                    : height > FEW_TO_BOUND;
        if ((pays && bound_operands(b, facts.typical, p, bounded)) || facts.pairs_fit)
            return;
        p->kind = DOT_SPLIT;
    }
    if (p->kind == DOT_SPLIT)
        widen_operands(b, p);
}

static void multiply_few(const row_block *b, int64_t first, int64_t count) {
    const byte_product *product = b->product;
    panel_row *sums = part_of(b, PANEL_SUMS);
    one_row rows[FEW_ROWS];
    int32_t row_sums[FEW_ROWS];
    SIMD(sum_each_row)(product, &b->rows, row_sums);
    for (int64_t r = 0; r < b->rows.height; r++) {
        rows[r] = (one_row){product->dot, b->rows.data + r * b->rows.pitch, b->steps,
                            (uint32_t *)part_of(b, ROW_WORDS) +
                                (product->dot == DOT_QUADS ? 0 : 2 * r * b->steps)};
        SIMD(prepare_one_row)(&rows[r]);
    }
    for (int64_t panel = first; panel < first + count; panel++) {
        column_rule columns;
        find_rule(product, &b->weights, b->matrix, panel, b->rows.zero, &columns);
        for (int64_t r = 0; r < b->rows.height; r++) {
            SIMD(sum_one_row)(&rows[r], &b->weights, panel, 1, sums + r);
            UNROLLED for (int v = 0; v < PANEL_VECTORS; v++) sums[r].v[v] =
                vadd_wrapping(sums[r].v[v], columns.start.v[v]);
        }
        if (columns.needs_row_sums)
            SIMD(take_off_b_zeros)(&columns, row_sums, b->rows.height, sums);
        SIMD(finish_rows)(&columns, sums, b->rows.height, b->at + panel * PANEL_WIDTH);
    }
}

static void multiply_panel(row_block *b, int64_t panel) {
    const byte_product *product = b->product;
    const byte_matrix *weights = &b->weights;
    int64_t steps = b->steps;
    column_rule columns;
    find_rule(product, weights, b->matrix, panel, b->rows.zero, &columns);
    int32_t *row_sums = part_of(b, ROW_SUMS);
    if (columns.needs_row_sums && !b->has_sums)
        SIMD(sum_each_row)(product, &b->rows, row_sums);
    b->has_sums |= columns.needs_row_sums;
    /* The next panel is fetched at an even pace, over all the tiles of this one. */
    int64_t after = form_panels(&product->form) - panel - 1;
    uintptr_t pace = fetch_pace(min_i64(sizeof(panel_row), MEMORY_ALIGNMENT),
                                ceil_div(b->rows.height, TILE_ROWS), after);
    panel_product p = {product->dot,
                       product->has_octets,
                       b->rows.data,
                       b->rows.pitch,
                       .steps = steps,
                       .panel = weights->panels + panel * steps,
                       .vectors = (int)ceil_div(columns.width, LANES),
                       .sums = part_of(b, PANEL_SUMS),
                       .start = &columns.start,
                       .ahead = (uintptr_t)(weights->panels + (panel + (after > 0)) * steps),
                       .pace = pace};
    bounded_panel bounded;
    bounded.risky_count = 0;
    choose_way(b, weights->facts->panels[panel], &p, &bounded);
    for (int64_t r = 0; r < b->rows.height; r += p.height) {
        p.height = min_i64(SUMMED_ROWS, b->rows.height - r);
        SIMD(sum_panel)(&p);
        if (bounded.risky_count)
            SIMD(sum_listed_steps)
        (&p, weights->panels + panel * steps, bounded.risky, bounded.risky_count);
        if (columns.needs_row_sums)
            SIMD(take_off_b_zeros)(&columns, row_sums + r, p.height, p.sums);
        SIMD(finish_rows)
        (&columns, p.sums, p.height, b->at + r * product->rule.pitch + panel * PANEL_WIDTH);
        if (r + p.height < b->rows.height)
            p.rows += p.height * p.pitch;
    }
}

/* An item is one panel of one block of rows of one matrix. */
static void multiply_range(void *context, int64_t begin, int64_t end, int thread) {
    const byte_product *p = context;
    int64_t panels = form_panels(&p->form), columns = p->form.columns;
    for (int64_t item = begin, count; item < end; item += count) {
        int64_t panel = item % panels, first = item / panels % p->blocks * p->block;
        row_block b = {p, p->scratch + (size_t)thread * p->thread_bytes, item / panels / p->blocks};
        b.at = first * p->rule.pitch + b.matrix * columns * (p->conv ? 1 : p->rows);
        b.rows = SIMD(find_rows)(p, b.matrix, first, min_i64(p->block, p->rows - first), true,
                                 part_of(&b, ROW_BYTES));
        b.weights = weights_of(p, b.matrix);
        b.steps = form_steps(&p->form);
        count = min_i64(end - item, panels - panel);
        if (b.rows.height <= FEW_ROWS)
            multiply_few(&b, panel, count);
        for (int64_t i = 0; b.rows.height > FEW_ROWS && i < count; i++)
            multiply_panel(&b, panel + i);
        SIMD(activate_rows)
        (&p->rule, b.rows.height, min_i64(count * PANEL_WIDTH, columns - panel * PANEL_WIDTH),
         b.at + panel * PANEL_WIDTH);
    }
}

void SIMD(multiply_bytes)(const byte_product *p) {
    int64_t panels = form_panels(&p->form), height = min_i64(p->block, p->rows) + FEW_ROWS;
    parallel_for_groups(p->matrices * p->blocks * panels, panels,
                        height * (form_steps(&p->form) + 4) * PANEL_WIDTH / 2, multiply_range,
                        (void *)p);
}
