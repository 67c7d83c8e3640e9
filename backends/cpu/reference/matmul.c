/* Matrix products in double precision, or in integers that wrap, a tile of the output at a time. */
#include "graph/ops/math/matmul.h"

#include "backends/backend.h"
#include "backends/cpu/reference/epilogue.h"
#include "base/parallel.h"

#include <string.h>

/* The rows of a tile share the cost of widening B. */
enum { TILE_ROWS = 8 };

typedef union numbers {
    double reals[NUMBER_BLOCK];
    int64_t integers[NUMBER_BLOCK];
} numbers;

typedef struct tile {
    int64_t matrix, row, column;
    int64_t rows, columns;
    numbers sums[TILE_ROWS];
} tile;

static void load(strip from, numbers *to, int64_t count) {
    if (dtype_is_float(from.type))
        load_reals(from, to->reals, count);
    else
        load_integers(from, to->integers, count);
}

static int64_t wrapping_multiply_add(int64_t a, int64_t b, int64_t c) {
    return (int64_t)((uint64_t)a * (uint64_t)b + (uint64_t)c);
}

static void multiply(const call *c, tile *t) {
    const matmul_params *p = c->params;
    int64_t a_at = matrix_offset(p, &p->a, t->matrix) + t->row * p->a.row;
    int64_t b_at = matrix_offset(p, &p->b, t->matrix) + t->column * p->b.column;
    int64_t columns = t->columns;
    for (int64_t k = 0; k < p->k; k++) {
        numbers a, b;
        load(tensor_strip(&c->in[0], a_at + k * p->a.column, p->a.row), &a, t->rows);
        load(tensor_strip(&c->in[1], b_at + k * p->b.row, p->b.column), &b, columns);
        for (int64_t i = 0; i < t->rows; i++) {
            numbers *sum = &t->sums[i];
            if (dtype_is_float(c->in[0].type)) {
#pragma omp simd
                for (int64_t j = 0; j < columns; j++)
                    sum->reals[j] += a.reals[i] * b.reals[j];
            } else {
                for (int64_t j = 0; j < columns; j++)
                    sum->integers[j] =
                        wrapping_multiply_add(a.integers[i], b.integers[j], sum->integers[j]);
            }
        }
    }
}

static strip bias_row(const call *c, int64_t matrix, int64_t row, int64_t column) {
    const matmul_params *p = c->params;
    int64_t strides[MAX_RANK];
    int rank = p->batch.rank;
    tensor_broadcast_strides(call_bias(c), &(shape){.rank = rank + 2}, strides);
    matrix_strides bias = {.row = strides[rank], .column = strides[rank + 1]};
    memcpy(bias.batch, strides, (size_t)rank * sizeof *strides);
    int64_t offset = matrix_offset(p, &bias, matrix) + row * bias.row + column * bias.column;
    return tensor_strip(call_bias(c), offset, bias.column);
}

static bool is_whole(float x) {
    return x > -0x1p63f && x < 0x1p63f && x == (float)(int64_t)x;
}

static void store_row(const call *c, tile *t, int64_t i) {
    const matmul_params *p = c->params;
    const tensor *y = &c->out[0], *bias = call_bias(c);
    int64_t offset = (t->matrix * p->m + t->row + i) * p->n + t->column;
    bool integer = !dtype_is_float(y->type);
    bool exact = integer && is_whole(p->alpha) && is_whole(p->beta);
    numbers *sum = &t->sums[i], added = {0};
    if (tensor_present(bias) && p->beta != 0) {
        strip from = bias_row(c, t->matrix, t->row + i, t->column);
        if (exact)
            load_integers(from, added.integers, t->columns);
        else
            load_reals(from, added.reals, t->columns);
    }
    for (int64_t j = 0; exact && j < t->columns; j++) {
        int64_t scaled = wrapping_multiply_add((int64_t)p->beta, added.integers[j], 0);
        sum->integers[j] = wrapping_multiply_add((int64_t)p->alpha, sum->integers[j], scaled);
    }
    if (integer) {
        store_integers(tensor_strip(y, offset, 1), sum->integers, t->columns);
        if (exact)
            return;
        load_reals(tensor_strip(y, offset, 1), sum->reals, t->columns);
    }
    for (int64_t j = 0; j < t->columns; j++)
        sum->reals[j] = p->alpha * sum->reals[j] + p->beta * added.reals[j];
    reference_epilogue(c, offset, sum->reals, t->columns);
}

static shape tile_grid(const matmul_params *p) {
    return (shape){
        3, {shape_count(&p->batch), ceil_div(p->m, TILE_ROWS), ceil_div(p->n, NUMBER_BLOCK)}};
}

static void compute_tiles(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const call *c = context;
    const matmul_params *p = c->params;
    shape grid = tile_grid(p);
    for (int64_t position = begin; position < end; position++) {
        int64_t index[3];
        unravel_index(position, grid.dims, 3, index);
        tile t = {index[0], index[1] * TILE_ROWS, index[2] * NUMBER_BLOCK};
        t.rows = min_i64(TILE_ROWS, p->m - t.row);
        t.columns = min_i64(NUMBER_BLOCK, p->n - t.column);
        multiply(c, &t);
        for (int64_t i = 0; i < t.rows; i++)
            store_row(c, &t, i);
    }
}

static tarn_status *run_matmul(step *s) {
    const matmul_params *p = s->call.params;
    shape grid = tile_grid(p);
    int64_t cost = min_i64(p->m, TILE_ROWS) * min_i64(p->n, NUMBER_BLOCK) * p->k;
    parallel_for(shape_count(&grid), cost, compute_tiles, &s->call);
    return NULL;
}

static tarn_status *prepare_matmul(prepare_context *context, step *s) {
    (void)context;
    s->unaligned_inputs = UINT32_MAX;
    s->run = run_matmul;
    return NULL;
}

const kernel reference_matmul_kernels[] = {
    {"matmul", prepare_matmul},
    {0},
};
