/* float32 Gemm and MatMul. */
#include "graph/ops/math/matmul.h"

#include "backends/cpu/simd/product/costs.h"
#include "backends/cpu/simd/product/panel.h"
#include "backends/cpu/support/blocked.h"
#include "base/parallel.h"

typedef struct multiplication {
    const step *step;
    matmul_params sizes; /* with the batch folded into the rows, where one B serves it all */
    int64_t panels;
    int64_t block;
    int64_t blocks;
    size_t thread_bytes;
    float *packed; /* a constant B; otherwise each panel is packed when it is needed */
} multiplication;

static int64_t panel_width(const multiplication *m, int64_t panel) {
    return min_i64(PANEL_WIDTH, m->sizes.n - panel * PANEL_WIDTH);
}

static void pack_one(const multiplication *m, int64_t matrix, int64_t panel, float *to) {
    const matmul_params *p = &m->sizes;
    int64_t offset = matrix_offset(p, &p->b, matrix) + panel * PANEL_WIDTH * p->b.column;
    SIMD(pack_panel)
    (tensor_at(&m->step->call.in[1], offset), p->k, p->b.row, panel_width(m, panel), p->b.column,
     to);
}

/* An item is one panel of one block of rows of one matrix. */
static void multiply(void *context, int64_t begin, int64_t end, int thread) {
    const multiplication *m = context;
    const matmul_params *sizes = &m->sizes;
    const call *c = &m->step->call;
    float *own_panel = (float *)((char *)m->step->scratch + (size_t)thread * m->thread_bytes);
    const float **rows = (const float **)(own_panel + (m->packed ? 0 : sizes->k * PANEL_WIDTH));
    product p = {.rows = rows,
                 .runs = 1,
                 .run_length = sizes->k,
                 .scale = sizes->alpha,
                 .out_stride = sizes->n};
    for (int64_t item = begin; item < end; item++) {
        int64_t panel = item % m->panels, matrix = item / m->panels / m->blocks;
        int64_t first = item / m->panels % m->blocks * m->block;
        p.height = min_i64(m->block, sizes->m - first);
        if (item == begin || panel == 0) {
            const float *a = (const float *)c->in[0].data + matrix_offset(sizes, &sizes->a, matrix);
            SIMD(list_matrix_rows)
            (a + first * sizes->a.row, p.height, sizes->a.row, sizes->k, sizes->a.column, rows,
             (float *)(rows + m->block));
        }
        if (!m->packed)
            pack_one(m, matrix, panel, own_panel);
        p.panel = m->packed ? m->packed + panel * sizes->k * PANEL_WIDTH : own_panel;
        p.width = panel_width(m, panel);
        product_aim(&p, c, matrix * sizes->m + first, panel * PANEL_WIDTH);
        SIMD(multiply_panel)(&p);
        if (item + 1 == end || panel + 1 == m->panels)
            SIMD(product_activate)(&p, min_i64(panel, item - begin) * PANEL_WIDTH);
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
    if (b->type != TARN_FLOAT32 || !p->k ||
        (tensor_present(bias) && !matmul_bias_is_a_row(&s->call)))
        return declined();
    multiplication *m;
    NEW(context->memory, m, 1);
    *m = (multiplication){.step = s, .sizes = *p, .panels = ceil_div(p->n, PANEL_WIDTH)};
    fold_batch_into_rows(&m->sizes);
    m->block = SIMD(block_height)(context->cpu, m->sizes.m, p->k, 1);
    m->blocks = ceil_div(m->sizes.m, m->block);
    int64_t panel_bytes = p->k * PANEL_WIDTH * (int64_t)sizeof(float);
    if (b->constancy != VARIABLE && has_one_b(p)) {
        blocked_form form = {sizeof(float),
                             m->panels * panel_bytes,
                             2,
                             {{p->k, p->b.row, {{1, PANEL_WIDTH}}},
                              {p->n, p->b.column, {{PANEL_WIDTH, p->k * PANEL_WIDTH}, {1, 1}}}}};
        void *packed;
        TRY(blocked_pack_constant(context, b, &form, &packed));
        s->packed_inputs = INPUT(1);
        m->packed = packed;
    }
    int64_t row_bytes =
        (int64_t)sizeof(float *) + (p->a.column == 1 ? 0 : p->k * (int64_t)sizeof(float));
    m->thread_bytes =
        (size_t)round_up((m->packed ? 0 : panel_bytes) + m->block * row_bytes, MEMORY_ALIGNMENT);
    s->scratch_bytes = (size_t)parallel_threads() * m->thread_bytes;
    s->unaligned_inputs = INPUT(1);
    s->in_place_inputs = call_residual_input(&s->call);
    s->state = m;
    s->run = run_matmul;
    return NULL;
}

const kernel SIMD(matmul_kernels)[] = {{"matmul", prepare_matmul, .cost = SIMD(matmul_cost)}, {0}};
