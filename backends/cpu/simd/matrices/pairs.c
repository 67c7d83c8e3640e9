/* Sums over each pair of a row of one matrix and a column of another: the products that are not
 * float32, and CDist. That sums squared differences, which unlike a product keeps near neighbours
 * apart. */
#include "backends/cpu/simd/matrices/pairs.h"

#include "backends/cpu/simd/doubles.h"
#include "backends/cpu/simd/elementwise/loops.h"
#include "backends/cpu/simd/spans.h"
#include "backends/cpu/support/copy.h"
#include "base/parallel.h"
#include "graph/ops/contrib/classical.h"

enum {
    TILE_HEIGHT = 5,
    TILE_BYTES = 2 * VECTOR_BYTES,
    BLOCK_DEPTH = 16384 / TILE_BYTES,
    BLOCK_ROWS = 24 * TILE_HEIGHT
};

typedef uint64_t vulong __attribute__((vector_size(VECTOR_BYTES)));

/* Adds to `sums`, which are TILE_HEIGHT rows of TILE_BYTES. The panel has `depth` such rows. */
typedef void tile_kernel(const char *const *rows, int64_t step, const char *panel, int64_t depth,
                         char *sums);

#define DEFINE_TILE(name, T, Vector, next)                                                         \
    static void name(const char *const *rows, int64_t step, const char *panel, int64_t depth,      \
                     char *sums) {                                                                 \
        Vector held[2 * TILE_HEIGHT];                                                              \
        UNROLLED for (int i = 0; i < 2 * TILE_HEIGHT; i++) held[i] =                               \
            (Vector)vload(sums + i * VECTOR_BYTES);                                                \
        for (int64_t k = 0; k < depth; k++, panel += TILE_BYTES) {                                 \
            UNROLLED for (int i = 0; i < 2 * TILE_HEIGHT; i++) {                                   \
                Vector a = ((const T *)rows[i / 2])[k * step] - (Vector){0}, sum = held[i];        \
                Vector b = (Vector)vload(panel + i % 2 * VECTOR_BYTES);                            \
                held[i] = next;                                                                    \
            }                                                                                      \
        }                                                                                          \
        UNROLLED for (int i = 0; i < 2 * TILE_HEIGHT; i++)                                         \
            vstore(sums + i * VECTOR_BYTES, (vfloat)held[i]);                                      \
    }

DEFINE_TILE(multiply_doubles, double, vdouble, vfma_doubles(a, b, sum))
DEFINE_TILE(multiply_32, uint32_t, vuint, sum + a * b)
DEFINE_TILE(multiply_64, uint64_t, vulong, sum + a * b)
DEFINE_TILE(measure_floats, float, vfloat, vfma(a - b, a - b, sum))
DEFINE_TILE(measure_doubles, double, vdouble, vfma_doubles(a - b, a - b, sum))

typedef struct job {
    const gemm *g;
    tile_kernel *tile;
    int64_t size, width; /* of an element, and of a tile in elements */
} job;

static char *element(const job *j, const gemm_matrix *m, int64_t row, int64_t column) {
    return (char *)m->data + (row * m->row_stride + column * m->column_stride) * j->size;
}

/* How many floats of a row of `count` elements lie in its vector number `v`. */
static int64_t floats_in_vector(const job *j, int64_t count, int v) {
    return clamp_i64(count * j->size / 4 - v * LANES, 0, LANES);
}

static void load_row(const job *j, const gemm_matrix *m, int64_t row, int64_t column, int64_t count,
                     char *to) {
    const char *from = element(j, m, row, column);
    if (m->column_stride != 1) {
        gather_elements(to, from, (size_t)j->size, m->column_stride, count);
        return;
    }
    for (int v = 0; v < 2; v++)
        vstore(to + v * VECTOR_BYTES,
               vload_lanes((const float *)from + v * LANES, floats_in_vector(j, count, v)));
}

static void store_row(const job *j, int64_t row, int64_t column, int64_t count, const char *from) {
    const gemm_matrix *c = &j->g->c;
    for (int v = 0; v < 2 && c->column_stride == 1; v++)
        vstore_lanes((float *)element(j, c, row, column) + v * LANES,
                     vload(from + v * VECTOR_BYTES), floats_in_vector(j, count, v));
    for (int64_t i = 0; i < count && c->column_stride != 1; i++)
        copy_bytes(element(j, c, row, column + i), from + i * j->size, (size_t)j->size);
}

/* An item is one tile's columns of one block of rows. */
static void sum_items(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const job *j = context;
    const gemm *g = j->g;
    _Alignas(VECTOR_BYTES) char panel[BLOCK_DEPTH * TILE_BYTES], sums[BLOCK_ROWS * TILE_BYTES];
    int64_t panels = ceil_div(g->columns, j->width);
    for (int64_t item = begin; item < end; item++) {
        int64_t column = item % panels * j->width, count = min_i64(j->width, g->columns - column);
        int64_t first = item / panels * BLOCK_ROWS, height = min_i64(BLOCK_ROWS, g->rows - first);
        memset(sums, 0, (size_t)round_up(height, TILE_HEIGHT) * TILE_BYTES);
        for (int64_t r = 0; r < height && g->accumulate; r++)
            load_row(j, &g->c, first + r, column, count, sums + r * TILE_BYTES);
        for (int64_t k = 0; k < g->depth; k += BLOCK_DEPTH) {
            int64_t depth = min_i64(BLOCK_DEPTH, g->depth - k);
            bool is_packed = item > begin && panels == 1 && depth == g->depth;
            if (count < j->width && !is_packed)
                memset(panel, 0, (size_t)depth * TILE_BYTES);
            for (int64_t i = 0; i < depth && !is_packed; i++)
                load_row(j, &g->b, k + i, column, count, panel + i * TILE_BYTES);
            for (int64_t r = 0; r < height; r += TILE_HEIGHT) {
                const char *rows[TILE_HEIGHT];
                for (int i = 0; i < TILE_HEIGHT; i++)
                    rows[i] = element(j, &g->a, first + min_i64(r + i, height - 1), k);
                j->tile(rows, g->a.column_stride, panel, depth, sums + r * TILE_BYTES);
            }
        }
        for (int64_t r = 0; r < height; r++)
            store_row(j, first + r, column, count, sums + r * TILE_BYTES);
    }
}

static void sum_pairs(const gemm *g, tile_kernel *tile) {
    int64_t size = (int64_t)tarn_dtype_size(g->c.type);
    job j = {g, tile, size, TILE_BYTES / size};
    parallel_for(ceil_div(g->rows, BLOCK_ROWS) * ceil_div(g->columns, j.width),
                 min_i64(g->rows + TILE_HEIGHT, BLOCK_ROWS) * g->depth * 4, sum_items, &j);
}

void SIMD(typed_gemm)(const gemm *g) {
    sum_pairs(g, g->c.type == TARN_FLOAT64     ? multiply_doubles
                 : dtype_bits(g->c.type) == 32 ? multiply_32
                                               : multiply_64);
}

static void take_roots(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const unary root = {UNARY_Sqrt};
    void *y = tensor_at(context, begin);
    SIMD(unary_loop)
    (&root, ((const tensor *)context)->type)(&(operands){y, y, .function = &root}, end - begin);
}

static tarn_status *run_distances(step *s) {
    const tensor *a = &s->call.in[0], *b = &s->call.in[1], *y = s->call.out;
    int64_t depth = a->shape.dims[1], others = b->shape.dims[0];
    sum_pairs(&(gemm){a->shape.dims[0],
                      others,
                      depth,
                      {a->type, a->data, depth, 1},
                      {b->type, b->data, 1, depth},
                      {y->type, y->data, others, 1}},
              a->type == TARN_FLOAT32 ? measure_floats : measure_doubles);
    if (((const distance_params *)s->call.params)->takes_root)
        parallel_for(tensor_count(y), 2, take_roots, (void *)y);
    return NULL;
}

static tarn_status *prepare_distances(prepare_context *context, step *s) {
    (void)context;
    s->run = run_distances;
    return s->call.in[0].shape.dims[0] < TILE_HEIGHT ? declined() : NULL;
}

const kernel SIMD(distance_kernels)[] = {{"CDist", prepare_distances}, {0}};
