/* An 8-bit product whose sums a byte_multiplier makes, for a block of rows at a time. */
#include "backends/cpu/simd/quant/product.h"
#include "backends/cpu/simd/routines.h"
#include "backends/cpu/support/byte_multiplier.h"
#include "backends/cpu/support/scratch.h"
#include "base/parallel.h"

typedef struct outside_product {
    byte_product product;
    byte_multiplier multiplier;
    size_t rows_at, sums_at, rooms_at, own_at;
    /* The block at hand. */
    int64_t first;
    byte_rows rows;
} outside_product;

enum { ROWS_TOGETHER = 16 };

/* A thread's room: for rows, whose copying runs past their end, and then for a panel's sums. */
static char *room_of(const outside_product *o, int thread) {
    return o->product.scratch + o->rooms_at + (size_t)thread * o->product.thread_bytes;
}

static void gather(void *context, int64_t begin, int64_t end, int thread) {
    const outside_product *o = context;
    for (int64_t row = begin; row < end; row += ROWS_TOGETHER) {
        byte_rows some =
            SIMD(find_rows)(&o->product, 0, o->first + row, min_i64(ROWS_TOGETHER, end - row), true,
                            room_of(o, thread));
        memcpy((char *)o->rows.data + row * o->rows.pitch, some.data,
               (size_t)(some.height * some.pitch));
    }
}

static void collect_panel(const outside_product *o, const column_rule *columns, int64_t panel,
                          int64_t row, int64_t height, panel_row *sums) {
    const byte_product *p = &o->product;
    int64_t panels = form_panels(&p->form);
    const panel_row *from = (const panel_row *)(p->scratch + o->sums_at) + row * panels + panel;
    for (int64_t r = 0; r < height; r++) {
        UNROLLED for (int v = 0; v < PANEL_VECTORS; v++) sums[r].v[v] =
            vadd_wrapping(from[r * panels].v[v], columns->start.v[v]);
    }
}

static void finish(void *context, int64_t begin, int64_t end, int thread) {
    const outside_product *o = context;
    const byte_product *p = &o->product;
    panel_row *sums = (panel_row *)room_of(o, thread);
    for (int64_t row = begin; row < end; row += SUMMED_ROWS) {
        int64_t height = min_i64(SUMMED_ROWS, end - row), at = (o->first + row) * p->rule.pitch;
        int32_t row_sums[SUMMED_ROWS];
        bool has_sums = false;
        for (int64_t panel = 0; panel < form_panels(&p->form); panel++) {
            column_rule columns;
            SIMD(rule_for_panel)(p, panel, o->rows.zero, &columns);
            collect_panel(o, &columns, panel, row, height, sums);
            if (columns.needs_row_sums && !has_sums)
                SIMD(sum_each_row)
            (p, &(byte_rows){o->rows.data + row * o->rows.pitch, o->rows.pitch, height}, row_sums);
            has_sums |= columns.needs_row_sums;
            if (columns.needs_row_sums)
                SIMD(take_off_b_zeros)(&columns, row_sums, height, sums);
            SIMD(finish_rows)(&columns, sums, height, at + panel * PANEL_WIDTH);
        }
        SIMD(activate_rows)(&p->rule, height, p->form.columns, at);
    }
}

static tarn_status *run_product(step *s) {
    outside_product *o = s->state;
    const byte_multiplier *m = &o->multiplier;
    byte_product *p = &o->product;
    SIMD(bind_product)(s, p);
    const quantized *a = &p->rule.operands.a;
    for (o->first = 0; o->first < p->rows; o->first += m->rows) {
        o->rows =
            (byte_rows){scratch_at(s, o->rows_at), m->depth, min_i64(m->rows, p->rows - o->first),
                        (int32_t)per_filter(a->zero, 0) + sign_flip(a->data->type)};
        if (o->rows.height == m->rows && !p->patches.window && a->data->type == TARN_UINT8)
            o->rows.data = tensor_at(a->data, o->first * m->depth);
        else
            parallel_for(o->rows.height, m->depth / 4, gather, o);
        TRY(m->run(m, o->rows.data, p->weights, scratch_at(s, o->sums_at),
                   scratch_at(s, o->own_at)));
        parallel_for_groups(o->rows.height, SUMMED_ROWS, m->columns, finish, o);
    }
    return NULL;
}

/* Blocks of about the same height, whose sums stay in the caches. */
static int64_t block_rows(const cpu_description *cpu, int64_t rows, int64_t columns) {
    enum { FEWEST = 4 * MULTIPLIER_ROWS, MOST = 32 * MULTIPLIER_ROWS };
    int64_t fitting = clamp_i64(parallel_threads() * cpu->l2 / 2 / (4 * columns), FEWEST, MOST);
    return round_up(ceil_div(rows, ceil_div(rows, fitting)), MULTIPLIER_ROWS);
}

tarn_status *SIMD(prepare_with_multiplier)(prepare_context *context, step *s,
                                           const byte_multiplier *outline) {
    outside_product *o;
    NEW(context->memory, o, 1);
    byte_product *p = &o->product;
    byte_multiplier *m = &o->multiplier;
    TRY(SIMD(describe_product)(context, s, p));
    *m = *outline;
    m->depth = p->form.taps * p->form.channels;
    m->panel_width = PANEL_WIDTH;
    m->columns = form_panels(&p->form) * PANEL_WIDTH;
    m->rows = block_rows(context->cpu, p->rows, m->columns);
    if (!p->weights || p->matrices > 1 || m->depth % MULTIPLIER_DEPTH || p->rows < MULTIPLIER_ROWS)
        return declined();
    TRY(m->prepare(context, m));
    p->dot = DOT_SPLIT;
    p->thread_bytes = (size_t)round_up(
        max_i64(rows_room(&p->form, ROWS_TOGETHER), SUMMED_ROWS * sizeof(panel_row)),
        MEMORY_ALIGNMENT);
    TRY(scratch_reserve(s, m->rows, m->depth, 1, &o->rows_at));
    TRY(scratch_reserve(s, m->rows, m->columns, sizeof(int32_t), &o->sums_at));
    TRY(scratch_reserve(s, parallel_threads(), (int64_t)p->thread_bytes, 1, &o->rooms_at));
    TRY(scratch_reserve(s, 1, (int64_t)m->scratch_bytes, 1, &o->own_at));
    s->detail = m->name;
    s->state = o;
    s->run = run_product;
    return NULL;
}
