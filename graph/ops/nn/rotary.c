#include "graph/ops/nn/rotary.h"

#include "graph/parser.h"

static tarn_status *parse_rotary(parser *p, void *params) {
    *(rotary_params *)params =
        (rotary_params){attr_flag(p, "interleaved", false), attr_int(p, "num_heads", 0),
                        attr_int(p, "rotary_embedding_dim", 0)};
    return NULL;
}

static tarn_status *infer_rotary(call *c) {
    rotary_params *p = c->params;
    const tensor *cosines = &c->in[ROTARY_COS], *positions = &c->in[ROTARY_POSITIONS];
    TRY(read_heads(&c->in[0], "the input", "num_heads",
                   c->in[0].shape.rank == 4 ? 0 : p->head_count, &p->x));
    int64_t turned = p->turned ? p->turned : p->x.size;
    REQUIRE(turned >= 0 && turned <= p->x.size && turned % 2 == 0,
            "cannot rotate %" PRId64 " of a head's %" PRId64 " elements in pairs", turned,
            p->x.size);
    p->pairs = turned / 2;

    int rank = tensor_present(positions) ? 2 : 3;
    TRY(expect_same_type(cosines, "cos_cache", &c->in[0]));
    TRY(expect_rank(cosines, "cos_cache", rank, rank));
    shape cache = cosines->shape;
    cache.dims[rank - 1] = p->pairs;
    TRY(expect_shape(cosines, "cos_cache", &cache));
    TRY(expect_same_type(&c->in[ROTARY_SIN], "sin_cache", &c->in[0]));
    TRY(expect_shape(&c->in[ROTARY_SIN], "sin_cache", &cache));
    TRY(expect_type(positions, "position_ids", TYPE(INT64)));

    shape tokens = {2, {p->x.batch, p->x.length}};
    shape given = rank == 2 ? positions->shape : (shape){2, {cache.dims[0], cache.dims[1]}};
    REQUIRE(shape_broadcasts_to(&given, &tokens), "%s covers %s tokens; the input has %s",
            rank == 2 ? "position_ids" : "cos_cache", shape_format(&given).text,
            shape_format(&tokens).text);
    tensor_broadcast_strides(&(tensor){.shape = given}, &tokens, p->token_strides);
    return NULL;
}

static tarn_status *infer_rotate_halves(call *c) {
    rotate_params *p = c->params;
    const shape *x = &c->in[0].shape;
    for (int i = 0; i <= ROTARY_SIN; i++) {
        if (!stack_broadcast(&c->in[i].shape, x, &p->stacks[i]) || p->stacks[i].columns.stride != 1)
            return declined();
    }
    bool fits =
        x->dims[x->rank - 1] == 2 * p->half && shape_equal(x, &c->in[ROTATE_EXCHANGED].shape);
    return fits ? NULL : declined();
}

static matrix_stack *stack_of(void *params, int input) {
    return input == 0 ? ((rotate_params *)params)->stacks : NULL;
}

const op_def rotate_halves_op = {"RotaryEmbedding",
                                 .infer = infer_rotate_halves,
                                 .params_size = sizeof(rotate_params),
                                 .engine = "rotate_halves",
                                 .shape_only_inputs = INPUT(ROTATE_EXCHANGED),
                                 .stack_of = stack_of};

const op_def rotary_ops[] = {
    {"RotaryEmbedding", 23, 3, 4, TYPES_FLOAT, infer_rotary, PARAMS(parse_rotary, rotary_params),
     .flags = OP_WIDENS},
    {0},
};
