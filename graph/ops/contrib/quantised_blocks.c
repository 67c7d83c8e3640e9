#include "graph/ops/contrib/quantised_blocks.h"

#include "graph/expand.h"

#define TYPES_WIDE (TYPES_FLOAT & ~TYPE(FLOAT64))
#define TYPES_FLOAT_CODE (TYPES_SMALL_FLOAT & ~TYPE(FLOAT8E8M0))

tarn_status *check_block_size(int64_t size) {
    REQUIRE(size >= 16 && size <= INT32_MAX && !(size & (size - 1)),
            "block_size is %" PRId64 "; it must be a power of 2, from 16 to 2^30", size);
    return NULL;
}

tarn_status *parse_code_bits(parser *p, const char *name, int fallback, int *bits) {
    int64_t given = attr_int(p, name, fallback);
    REQUIRE(given == 2 || given == 4 || given == 8, "%s is %" PRId64 "; expected 2, 4 or 8", name,
            given);
    *bits = (int)given;
    return NULL;
}

/* Tools write these flat or in rows, so only the count is checked. */
static tarn_status *expect_count(const tensor *t, const char *what, int64_t count) {
    REQUIRE(!tensor_present(t) || tensor_count(t) == count,
            "%s has shape %s; K, N, bits and block_size call for %" PRId64 " elements", what,
            shape_format(&t->shape).text, count);
    return NULL;
}

static tarn_status *check_weights(const block_matmul_params *p, const tensor *codes,
                                  const tensor *scales, const tensor *zeros) {
    const block_format *f = &p->format;
    if (f->coding != CODING_LINEAR) {
        TRY(expect_count(codes, "B", bytes_of_codes(p->columns * f->depth, f->bits)));
        return expect_count(scales, "absmax", ceil_div(p->columns * f->depth, f->block_size));
    }
    int64_t blocks = blocks_in_row(f);
    TRY(expect_count(codes, "B", p->columns * bytes_of_codes(blocks * f->block_size, f->bits)));
    TRY(expect_count(scales, "scales", p->columns * blocks));
    return expect_count(zeros, "zero_points",
                        p->columns *
                            (zeros->type == TARN_UINT8 ? bytes_of_codes(blocks, f->bits) : blocks));
}

static const tensor *constant_input(const parser *p, int index) {
    static const tensor unknown;
    const edge *e = node_input(p, index);
    return edge_is_constant(e) ? &e->tensor : &unknown;
}

static tarn_status *parse_sizes(parser *p, block_matmul_params *m) {
    attr_require(p, "K");
    attr_require(p, "N");
    attr_require(p, "block_size");
    int64_t depth = m->format.depth = attr_int(p, "K", 1);
    m->columns = attr_int(p, "N", 1);
    m->format.block_size = attr_int(p, "block_size", 16);
    TRY(check_block_size(m->format.block_size));
    REQUIRE(depth > 0 && depth <= MAX_ELEMENTS && m->columns > 0 &&
                m->columns <= MAX_ELEMENTS / round_up(depth, m->format.block_size),
            "K is %" PRId64 " and N is %" PRId64
            "; they must be positive, for at most 2^40 weights",
            depth, m->columns);
    /* Weights are nearly always constants, so a misfit need not wait for the first run. */
    const tensor *codes = constant_input(p, BLOCK_CODES);
    if (!tensor_present(codes) || !tensor_count(codes))
        return NULL;
    return check_weights(m, codes, constant_input(p, BLOCK_SCALES), constant_input(p, BLOCK_ZEROS));
}

static tarn_status *parse_n_bits(parser *p, void *params) {
    block_matmul_params *m = params;
    m->allows_bytes = attr_int(p, "accuracy_level", 0) == 4;
    if (attr_int(p, "weight_prepacked", 0))
        return fail(TARN_UNSUPPORTED, "its weights are laid out for one GPU (weight_prepacked)");
    TRY(parse_code_bits(p, "bits", 4, &m->format.bits));
    return parse_sizes(p, m);
}

static tarn_status *parse_bnb4(parser *p, void *params) {
    block_matmul_params *m = params;
    attr_require(p, "quant_type");
    m->format.coding = attr_flag(p, "quant_type", false) ? CODING_NF4 : CODING_FP4;
    m->format.bits = 4;
    attr_int(p, "training_mode", 0);
    if (!attr_int(p, "transB", 1))
        return fail(TARN_UNSUPPORTED, "transB=0, which is for gradients, is not supported");
    return parse_sizes(p, m);
}

static tarn_status *infer_block_matmul(call *c) {
    block_matmul_params *p = c->params;
    const tensor *a = &c->in[0], *codes = &c->in[BLOCK_CODES], *scales = &c->in[BLOCK_SCALES];
    const tensor *zeros = call_input(c, BLOCK_ZEROS), *groups = call_input(c, BLOCK_GROUPS);
    TRY(expect_rank(a, "A", 1, MAX_RANK));
    int last = a->shape.rank - 1;
    int64_t depth = p->format.depth;
    REQUIRE(a->shape.dims[last] == depth, "A has shape %s, but K is %" PRId64,
            shape_format(&a->shape).text, depth);
    p->rows = shape_span(&a->shape, 0, last);
    c->out[0].shape.dims[last] = p->columns;
    TRY(expect_type(codes, "B", TYPE(UINT8)));
    TRY(expect_type(scales, "the scales", TYPES_WIDE));
    TRY(expect_type(zeros, "zero_points", TYPE(UINT8) | TYPES_WIDE));
    TRY(expect_type(groups, "g_idx", TYPE(INT32)));
    TRY(expect_same_type(call_bias(c), "the bias", a));
    TRY(expect_vector(call_bias(c), "the bias", p->columns));
    p->no_weights = p->format.coding == CODING_LINEAR && !tensor_count(codes);
    if (p->no_weights)
        return NULL;
    if (tensor_count(groups) != round_up(depth, p->format.block_size))
        TRY(expect_vector(groups, "g_idx", depth));
    return check_weights(p, codes, scales, zeros);
}

static tarn_status *parse_gather(parser *p, void *params) {
    block_gather_params *g = params;
    g->gather_axis = attr_int(p, "gather_axis", 0);
    g->block_axis = attr_int(p, "quantize_axis", 1);
    g->block_size = attr_int(p, "block_size", 128);
    TRY(parse_code_bits(p, "bits", 4, &g->bits));
    return g->block_size ? check_block_size(g->block_size) : NULL;
}

static tarn_status *check_gather_scales(const call *c) {
    const block_gather_params *p = c->params;
    const tensor *scales = &c->in[BLOCK_GATHER_SCALES], *zeros = &c->in[BLOCK_GATHER_ZEROS];
    bool float_codes = dtype_is_float(c->in[0].type);
    shape blocks = p->table;
    blocks.dims[p->block_axis] = ceil_div(blocks.dims[p->block_axis], p->block_size);
    for (int a = 0; float_codes && a < blocks.rank; a++) {
        if (a != p->block_axis && scales->shape.dims[a] == 1)
            blocks.dims[a] = 1;
    }
    TRY(expect_type(scales, "scales", TYPES_WIDE));
    TRY(expect_shape(scales, "scales", &blocks));
    REQUIRE(!float_codes || !tensor_present(zeros), "%s data takes no zero points",
            tarn_dtype_name(c->in[0].type));
    TRY(expect_same_type(zeros, "zero_points", &c->in[0]));
    if (p->bits)
        blocks.dims[blocks.rank - 1] = bytes_of_codes(blocks.dims[blocks.rank - 1], p->bits);
    return expect_shape(zeros, "zero_points", &blocks);
}

static tarn_status *infer_gather(call *c) {
    block_gather_params *p = c->params;
    const tensor *data = &c->in[0], *indices = &c->in[BLOCK_GATHER_INDICES];
    int rank = data->shape.rank;
    TRY(status_prefix(resolve_axis(&p->gather_axis, rank), "gather_axis"));
    TRY(status_prefix(resolve_axis(&p->block_axis, rank), "quantize_axis"));
    TRY(expect_type(indices, "indices", TYPES_INDEX));
    p->table = data->shape;
    if (data->type == TARN_UINT8)
        p->table.dims[rank - 1] *= 8 / p->bits;
    else
        p->bits = 0;
    TRY(shape_check(&p->table));
    REQUIRE(p->block_size || dtype_is_float(data->type), "block_size is 0, but the data is %s",
            tarn_dtype_name(data->type));
    if (!p->block_size)
        p->block_size = MAX_ELEMENTS;
    TRY(check_gather_scales(c));
    TRY(check_rank(rank - 1 + indices->shape.rank));
    c->out[0] = (tensor){.type = c->in[BLOCK_GATHER_SCALES].type};
    shape *out = &c->out[0].shape;
    for (int a = 0; a < rank; a++) {
        if (a != p->gather_axis)
            out->dims[out->rank++] = p->table.dims[a];
        for (int i = 0; a == p->gather_axis && i < indices->shape.rank; i++)
            out->dims[out->rank++] = indices->shape.dims[i];
    }
    return NULL;
}

#define BLOCK_MATMUL(parse)                                                                        \
    TYPES_WIDE, infer_block_matmul, PARAMS(parse, block_matmul_params),                            \
        .engine = "block_matmul", .domain = "com.microsoft",                                       \
        .flags = OP_FUSES | OP_WIDENS | OP_HAS_COLUMNS,                                            \
        .weight_inputs = INPUT(BLOCK_CODES) | INPUT(BLOCK_SCALES) | INPUT(BLOCK_ZEROS)

const op_def quantised_block_ops[] = {
    {"MatMulNBits", 1, 3, 6, BLOCK_MATMUL(parse_n_bits), .bias_input = BLOCK_BIAS},
    {"MatMulBnb4", 1, 3, 3, BLOCK_MATMUL(parse_bnb4)},
    {"GatherBlockQuantized", 1, 3, 4, TYPE(UINT8) | TYPE(INT4) | TYPE(UINT4) | TYPES_FLOAT_CODE,
     infer_gather, PARAMS(parse_gather, block_gather_params), .domain = "com.microsoft"},
    {0},
};
