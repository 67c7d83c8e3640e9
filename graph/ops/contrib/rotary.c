/* ONNX Runtime's rotary embeddings, on the engine of ONNX's. */
#include "graph/ops/nn/rotary.h"
#include "graph/ops/contrib/microsoft.h"

typedef struct twin_params {
    rotary_params rotary; /* first, as it is what kernels read */
    const op_def *twin;
} twin_params;

/* Without num_heads, a head is as long as the caches turn. */
static tarn_status *infer_rotary(call *c) {
    twin_params *p = c->params;
    const shape *x = &c->in[0].shape, *cache = &c->in[ROTARY_COS].shape;
    if (!p->rotary.head_count && x->rank == 3 && cache->rank)
        p->rotary.head_count = x->dims[2] / 2 / max_i64(cache->dims[cache->rank - 1], 1);
    return p->twin->infer(c);
}

static tarn_status *emit_rotary(parser *p, edge *cosines, edge *sines, edge *positions) {
    static const op_def row = {
        "RotaryEmbedding", 1, 3, 4, TYPES_FLOAT, infer_rotary, .params_size = sizeof(twin_params),
        .flags = OP_WIDENS};
    twin_params params = {{attr_flag(p, "interleaved", false), attr_int(p, "num_heads", 0),
                           attr_int(p, "rotary_embedding_dim", 0)},
                          op_find_first("", "RotaryEmbedding")};
    const rotary_params *r = &params.rotary;
    REQUIRE(r->head_count >= 0, "num_heads is %" PRId64 "; it must not be negative", r->head_count);
    REQUIRE(r->turned >= 0 && r->turned % 2 == 0,
            "rotary_embedding_dim is %" PRId64 "; expected an even count", r->turned);
    REQUIRE(r->head_count || !r->turned, "rotary_embedding_dim needs num_heads");
    attr_int(p, "is_packed_batching", 0); /* it only lifts a check that is not made here */
    edge *y;
    emit_row(p, &row, &params, EDGES(node_input(p, 0), cosines, sines, positions), 1, &y);
    emit_output(p, 0, y);
    return NULL;
}

/* Engine "TokenPositions": input 0 as it is or, if it is a lone number, one position for each token
 * of input 1, counted from there. */
static tarn_status *infer_positions(call *c) {
    const shape *x = &c->in[1].shape;
    TRY(expect_type(&c->in[0], "position_ids", TYPE(INT64)));
    TRY(expect_rank(&c->in[1], "the input", 3, 4));
    if (c->in[0].shape.rank > 1)
        return NULL;
    c->out[0].shape = (shape){2, {1, x->dims[x->rank - 2]}};
    return expect_scalar(&c->in[0], "position_ids, unless it is a matrix,");
}

static tarn_status *expand_rotary(parser *p, void *params) {
    (void)params;
    static const op_def row = {
        "TokenPositions", 1, 2, 2, 0, infer_positions, .shape_only_inputs = INPUT(1)};
    edge *positions;
    attr_float(p, "scale", 1); /* ONNX Runtime does not apply it either */
    emit_row(p, &row, NULL, EDGES(node_input(p, 1), node_input(p, 0)), 1, &positions);
    return emit_rotary(p, node_input(p, 2), node_input(p, 3), positions);
}

enum { STREAMS = 3, MOST_PAIRS = 4096 };

/* [3, 1, 1, pairs]: the scale where a pair takes its angle from that stream of positions, else 0.
 */
static tarn_status *read_sections(parser *p, tensor *shares) {
    attr_require(p, "mrope_section");
    small_list sections = attr_list(p, "mrope_section");
    const int64_t *n = sections.values;
    REQUIRE(sections.count == STREAMS, "mrope_section must be three counts");
    for (int i = 0; i < STREAMS; i++)
        REQUIRE(n[i] >= 0 && n[i] <= MOST_PAIRS,
                "mrope_section holds %" PRId64 "; expected 0 to %d", n[i], MOST_PAIRS);
    bool take_turns = attr_flag(p, "mrope_layout", false);
    float scale = attr_float(p, "scale", 1), *data;
    int64_t pairs = n[0] + n[1] + n[2];
    NEW(parser_region(p), data, (size_t)(STREAMS * pairs));
    for (int64_t i = 0; i < pairs; i++) {
        int64_t stream = (i >= n[0]) + (i >= n[0] + n[1]);
        if (take_turns)
            stream = i / STREAMS < n[i % STREAMS] ? i % STREAMS : 0;
        data[stream * pairs + i] = scale;
    }
    *shares = (tensor){TARN_FLOAT32, .shape = {4, {STREAMS, 1, 1, pairs}}, .data = data};
    return NULL;
}

static tarn_status *expand_multimodal(parser *p, void *params) {
    (void)params;
    tensor given;
    TRY(read_sections(p, &given));
    edge *shares = EMIT(p, "CastLike", emit_constant(p, &given), node_input(p, 2)), *angles[2];
    for (int i = 0; i < 2; i++) {
        edge *rows = EMIT(p, "Gather", node_input(p, 2 + i), node_input(p, 1));
        angles[i] = emit(p, "ReduceSum", EDGES(EMIT(p, "Mul", rows, shares), EMIT_INTS(p, 0)),
                         ATTRS(ATTR_INT("keepdims", 0)));
    }
    return emit_rotary(p, angles[0], angles[1], NULL);
}

const op_def microsoft_rotary_ops[] = {
    MICROSOFT_EXPANDS("RotaryEmbedding", 4, 4, 1, expand_rotary),
    MICROSOFT_EXPANDS("MRotaryEmbedding", 4, 4, 1, expand_multimodal),
    {0},
};
