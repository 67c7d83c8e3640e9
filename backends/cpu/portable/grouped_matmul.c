/* GroupedMatMul. The tokens that chose a group are gathered, so that one product serves them all.
 */
#include "graph/ops/math/grouped_matmul.h"

#include "backends/cpu/support/element.h"
#include "backends/cpu/support/gemm.h"
#include "backends/cpu/support/indices.h"
#include "backends/cpu/support/scratch.h"

#include <string.h>

enum { MOST_ROWS = 512, NO_CHOICE = -1 };

/* A choice is an offset in group_indices, and a row of the output. */
typedef struct grouping {
    gemm product; /* lacks the rows and the data */
    /* In scratch: each group's first choice, each choice's next, and the product's rows. */
    size_t first, next, gathered, results;
} grouping;

static tarn_status *link_choices(const call *c, int64_t *first, int64_t *next) {
    const tensor *indices = &c->in[GROUPED_INDICES];
    int64_t groups = c->in[GROUPED_WEIGHTS].shape.dims[0];
    for (int64_t group = 0; group < groups; group++)
        first[group] = NO_CHOICE;
    for (int64_t choice = tensor_count(indices) - 1; choice >= 0; choice--) {
        int64_t group = index_value(indices, choice);
        if (group < 0 || group >= groups)
            return fail(TARN_INVALID_ARGUMENT,
                        "group index %" PRId64 " is out of range for %" PRId64 " groups", group,
                        groups);
        next[choice] = first[group];
        first[group] = choice;
    }
    return NULL;
}

static void write_row(const call *c, const gemm *g, int64_t row, int64_t group, int64_t choice) {
    const tensor results = {g->c.type, .data = g->c.data};
    for (int64_t j = 0, n = g->columns; j < n; j++)
        element_put(c->out, choice * n + j,
                    element_get(&results, row * n + j) +
                        element_or_zero(&c->in[GROUPED_BIAS], group * n + j));
}

/* Serves up to MOST_ROWS of a group's choices, and returns the next one. */
static int64_t multiply_rows(const step *s, int64_t group, int64_t first) {
    const call *c = &s->call;
    const grouping *plan = s->state;
    const int64_t *next = scratch_at(s, plan->next);
    gemm g = plan->product;
    g.a.data = scratch_at(s, plan->gathered);
    g.b.data = tensor_at(&c->in[GROUPED_WEIGHTS], group * g.depth * g.columns);
    g.c.data = scratch_at(s, plan->results);
    size_t row_bytes = (size_t)g.depth * tarn_dtype_size(g.a.type);
    int64_t choice = first, per_token = c->out[0].shape.dims[1];
    for (; choice != NO_CHOICE && g.rows < MOST_ROWS; choice = next[choice], g.rows++)
        memcpy((char *)g.a.data + g.rows * row_bytes,
               tensor_at(c->in, choice / per_token * g.depth), row_bytes);
    gemm_run(&g);
    choice = first;
    for (int64_t row = 0; row < g.rows; row++, choice = next[choice])
        write_row(c, &g, row, group, choice);
    return choice;
}

static tarn_status *run_grouped(step *s) {
    const grouping *plan = s->state;
    int64_t *first = scratch_at(s, plan->first);
    TRY(link_choices(&s->call, first, scratch_at(s, plan->next)));
    for (int64_t group = 0; group < s->call.in[GROUPED_WEIGHTS].shape.dims[0]; group++) {
        for (int64_t choice = first[group]; choice != NO_CHOICE;)
            choice = multiply_rows(s, group, choice);
    }
    return NULL;
}

static tarn_status *prepare_grouped(prepare_context *context, step *s) {
    const call *c = &s->call;
    bool transposed = ((const grouped_matmul_params *)c->params)->transposed;
    tarn_dtype type = c->in[0].type, work = gemm_work_type(type);
    int64_t depth = c->in[0].shape.dims[1], columns = c->out[0].shape.dims[2];
    int64_t choices = tensor_count(&c->in[GROUPED_INDICES]), rows = min_i64(choices, MOST_ROWS);
    grouping *plan;
    NEW(context->memory, plan, 1);
    plan->product = (gemm){.columns = columns,
                           .depth = depth,
                           .a = {type, NULL, depth, 1},
                           .b = {type, NULL, transposed ? 1 : columns, transposed ? depth : 1},
                           .c = {work, NULL, columns, 1},
                           .kernels = gemm_kernels_for(context)};
    TRY(scratch_reserve(s, 1, c->in[GROUPED_WEIGHTS].shape.dims[0], sizeof(int64_t), &plan->first));
    TRY(scratch_reserve(s, 1, choices, sizeof(int64_t), &plan->next));
    TRY(scratch_reserve(s, rows, depth, tarn_dtype_size(type), &plan->gathered));
    TRY(scratch_reserve(s, rows, columns, tarn_dtype_size(work), &plan->results));
    s->state = plan;
    s->run = run_grouped;
    return NULL;
}

const kernel portable_grouped_matmul_kernels[] = {{"GroupedMatMul", prepare_grouped}, {0}};
