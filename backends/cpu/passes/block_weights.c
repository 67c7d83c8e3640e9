/* Rewrites the weights that a DequantizeLinear takes as those of a MatMulNBits. */
#include "backends/cpu/passes/quantised.h"
#include "backends/cpu/support/quantization.h"
#include "base/parallel.h"

typedef struct conversion {
    const dequantised_weights *from;
    const block_edges *to;
    bool is_blocked, is_per_column;
} conversion;

static tarn_status *add_weights(graph *g, const edge *like, tarn_dtype type, int64_t columns,
                                int64_t length, edge **result) {
    TRY(graph_add_edge(g, like->name, result));
    tensor *t = &(*result)->tensor;
    *t = (tensor){type, .constancy = MODEL_CONSTANT, .shape = {2, {columns, length}}};
    TRY(constants_allocate(g->constants, tensor_bytes(t), &t->data));
    constants_hold(g->constants, t);
    memset(t->data, 0, tensor_bytes(t));
    return NULL;
}

static void put_code(uint8_t *line, int64_t index, int bits, int64_t code) {
    line[index * bits >> 3] |= (uint8_t)((code & ((1 << bits) - 1)) << (index * bits & 7));
}

static uint8_t *line_of(const edge *e, int64_t column) {
    return (uint8_t *)tensor_at(&e->tensor, column * e->tensor.shape.dims[1]);
}

static void convert_columns(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const conversion *c = context;
    edge *const *in = c->from->source->in;
    const block_format f = c->to->params.format;
    const tensor *data = &in[0]->tensor, *scales = &in[1]->tensor;
    int64_t columns = c->to->params.columns, blocks = blocks_in_row(&f);
    int lowest = quantized_lowest(data->type);
    bool transposed = c->from->transposed;
    for (int64_t column = begin; column < end; column++) {
        const uint8_t *from =
            (const uint8_t *)data->data + (transposed ? column * f.depth : column);
        uint8_t *codes = line_of(c->to->codes, column);
        for (int64_t k = 0; k < f.depth; k++)
            put_code(codes, k, f.bits, from[transposed ? k : k * columns] - lowest);
        for (int64_t block = 0; block < blocks; block++) {
            int64_t at = !c->is_blocked ? c->is_per_column * column
                         : transposed   ? column * blocks + block
                                        : block * columns + column;
            store_real(scales->type, line_of(c->to->scales, column), block,
                       tensor_real(scales, at));
            if (c->to->zeros)
                put_code(line_of(c->to->zeros, column), block, f.bits,
                         (in[2] ? tensor_integer(&in[2]->tensor, at) : 0) - lowest);
        }
    }
}

static bool has_middle_zeros(const node *n) {
    tarn_dtype type = n->in[0]->tensor.type;
    int middle = (quantized_lowest(type) + quantized_highest(type) + 1) / 2;
    for (int64_t i = 0; n->in[2] && i < tensor_count(&n->in[2]->tensor); i++) {
        if (tensor_integer(&n->in[2]->tensor, i) != middle)
            return false;
    }
    return n->in[2] || !middle;
}

/* For weights with one scale in a column, which is then repeated. */
static int64_t block_size_for(int64_t depth) {
    enum { SHORTEST = 32, LONGEST = 256 };
    int64_t size = LONGEST;
    while (size > SHORTEST && depth % size)
        size /= 2;
    return size;
}

tarn_status *convert_to_blocks(graph *g, const dequantised_weights *w, block_edges *result) {
    edge *const *in = w->source->in;
    const tensor *data = &in[0]->tensor, *scales = &in[1]->tensor;
    int64_t depth = data->shape.dims[w->transposed], columns = data->shape.dims[!w->transposed];
    conversion c = {w, result};
    bool is_one = tensor_count(scales) == 1, runs_down = w->params.axis == w->transposed;
    c.is_blocked = !is_one && w->params.block_size;
    c.is_per_column = !is_one && !c.is_blocked;
    int64_t size = c.is_blocked ? w->params.block_size : block_size_for(depth);
    if ((!is_one && runs_down != c.is_blocked) || size < 16 || size & (size - 1) ||
        size > max_i64(2 * depth, 256) || !dtype_in(scales->type, TYPES_HALF | TYPE(FLOAT32)) ||
        (w->params.output_type && w->params.output_type != scales->type))
        return NULL;
    result->params =
        (block_matmul_params){{CODING_LINEAR, dtype_bits(data->type), size, depth}, columns};
    const block_format *f = &result->params.format;
    int64_t blocks = blocks_in_row(f);
    TRY(add_weights(g, in[0], TARN_UINT8, columns, bytes_of_codes(blocks * size, f->bits),
                    &result->codes));
    TRY(add_weights(g, in[1], scales->type, columns, blocks, &result->scales));
    if (!has_middle_zeros(w->source))
        TRY(add_weights(g, in[1], TARN_UINT8, columns, bytes_of_codes(blocks, f->bits),
                        &result->zeros));
    parallel_for(columns, 4 * depth, convert_columns, &c);
    return NULL;
}
