/* float32 Gemm and MatMul, whose weights may be of 16 bits. */
#include "graph/ops/math/matmul.h"

#include "backends/cpu/simd/product/costs.h"
#include "backends/cpu/simd/product/panel.h"
#include "backends/cpu/simd/routines.h"
#include "base/parallel.h"

typedef struct multiplication {
    const step *step;
    matmul_params sizes; /* with the batch folded into the rows, where one B serves it all */
    int64_t panels;
    int64_t block;
    int64_t blocks;
    int64_t most_depth;
    size_t thread_bytes;
    bool is_narrow;      /* B is of 16 bits */
    const float *packed; /* a constant B; otherwise each panel is packed when it is needed */
} multiplication;

static bool has_own_panel(const multiplication *m) {
    return !m->packed || m->is_narrow;
}

/* Without a constant B, each panel is packed and used in turn. */
static void pack_and_multiply(const multiplication *m, const product *p, int64_t matrix,
                              int64_t first_column, int64_t columns, float *panel) {
    const matmul_params *sizes = &m->sizes;
    int64_t offset = matrix_offset(sizes, &sizes->b, matrix) + first_column * sizes->b.column;
    for (int64_t column = 0; column < columns; column += PANEL_WIDTH) {
        product part = product_from(p, column, columns);
        SIMD(pack_panel)
        (tensor_at(&m->step->call.in[1], offset + column * sizes->b.column), sizes->k, sizes->b.row,
         part.width, sizes->b.column, panel);
        SIMD(multiply_panel)(&part);
    }
}

/* An item is one panel of one block of rows of one matrix. */
static void multiply(void *context, int64_t begin, int64_t end, int thread) {
    const multiplication *m = context;
    const matmul_params *sizes = &m->sizes;
    const call *c = &m->step->call;
    float *own_panel = (float *)((char *)m->step->scratch + (size_t)thread * m->thread_bytes);
    const float **rows =
        (const float **)(own_panel + (has_own_panel(m) ? sizes->k * PANEL_WIDTH : 0));
    product p = {.rows = rows,
                 .runs = 1,
                 .run_length = sizes->k,
                 .is_alone = has_own_panel(m),
                 .most_depth = m->most_depth,
                 .scale = sizes->alpha,
                 .out_stride = sizes->n};
    for (int64_t item = begin, panels; item < end; item += panels) {
        int64_t column = item % m->panels * PANEL_WIDTH, matrix = item / m->panels / m->blocks;
        int64_t first = item / m->panels % m->blocks * m->block;
        const float *a = (const float *)c->in[0].data + matrix_offset(sizes, &sizes->a, matrix);
        panels = min_i64(end - item, m->panels - item % m->panels);
        p.height = min_i64(m->block, sizes->m - first);
        p.width = min_i64(panels * PANEL_WIDTH, sizes->n - column);
        SIMD(list_matrix_rows)
        (a + first * sizes->a.row, p.height, sizes->a.row, sizes->k, sizes->a.column, rows,
         (float *)(rows + m->block));
        product_aim(&p, c, matrix * sizes->m + first, column);
        if (m->is_narrow) {
            p.panel = own_panel;
            SIMD(multiply_narrow_panels)
            (&p, c->in[1].type, (const uint16_t *)m->packed + column * sizes->k, p.width,
             own_panel);
        } else if (m->packed) {
            p.panel = m->packed + column * sizes->k;
            SIMD(multiply_panels)(&p, p.width);
        } else {
            p.panel = own_panel;
            pack_and_multiply(m, &p, matrix, column, p.width, own_panel);
        }
        SIMD(product_activate)(&p, 0);
    }
}

static tarn_status *run_matmul(step *s) {
    multiplication *m = s->state;
    m->step = s;
    parallel_for_groups(shape_count(&m->sizes.batch) * m->blocks * m->panels, m->panels,
                        m->block * m->sizes.k * PANEL_WIDTH / 4, multiply, m);
    return NULL;
}

static bool has_one_b(const matmul_params *p) {
    for (int a = 0; a < p->batch.rank; a++) {
        if (p->batch.dims[a] > 1 && p->b.batch[a])
            return false;
    }
    return true;
}

static void fold_batch_into_rows(matmul_params *p) {
    for (int a = p->batch.rank - 1; a >= 0; a--) {
        if (p->batch.dims[a] > 1 && (p->b.batch[a] || p->a.batch[a] != p->m * p->a.row))
            return;
        p->m *= p->batch.dims[a];
        p->batch.rank--;
    }
}

static tarn_status *prepare_matmul(prepare_context *context, step *s) {
    const matmul_params *p = s->call.params;
    const tensor *b = &s->call.in[1], *bias = call_bias(&s->call);
    if (s->call.in[0].type != TARN_FLOAT32 || !p->k ||
        (tensor_present(bias) && !matmul_bias_is_a_row(&s->call)))
        return declined();
    multiplication *m;
    NEW(context->memory, m, 1);
    *m = (multiplication){.step = s, .sizes = *p, .panels = ceil_div(p->n, PANEL_WIDTH)};
    m->is_narrow = b->type != TARN_FLOAT32;
    fold_batch_into_rows(&m->sizes);
    m->block = SIMD(block_height)(context->cpu, m->sizes.m, p->k, 1);
    m->most_depth = SIMD(panel_depth)(context->cpu);
    m->blocks = ceil_div(m->sizes.m, m->block);
    int64_t panel_bytes = p->k * PANEL_WIDTH * (int64_t)sizeof(float);
    if (b->constancy != VARIABLE && has_one_b(p)) {
        TRY(SIMD(pack_weights)(context, b, &(weight_matrices){1, p->k, p->n, p->b.row, p->b.column},
                               &m->packed));
        s->packed_inputs = INPUT(1);
    }
    int64_t row_bytes =
        (int64_t)sizeof(float *) + (p->a.column == 1 ? 0 : p->k * (int64_t)sizeof(float));
    m->thread_bytes = (size_t)round_up((has_own_panel(m) ? panel_bytes : 0) + m->block * row_bytes,
                                       MEMORY_ALIGNMENT);
    s->scratch_bytes = (size_t)parallel_threads() * m->thread_bytes;
    s->unaligned_inputs = INPUT(1);
    s->in_place_inputs = call_residual_input(&s->call);
    s->state = m;
    s->run = run_matmul;
    return NULL;
}

const kernel SIMD(matmul_kernels)[] = {
    {"matmul", prepare_matmul, .cost = SIMD(matmul_cost)},
    {"narrow_matmul", prepare_matmul},
    {0},
};
