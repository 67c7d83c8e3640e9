/* Products and convolutions into which ONNX Runtime's optimiser has moved their neighbours. */
#include "graph/ops/contrib/microsoft.h"
#include "graph/ops/math/matmul.h"

#include <string.h>

static tarn_status *parse_transposed(parser *p, void *params) {
    *(matmul_params *)params = (matmul_params){attr_float(p, "alpha", 1), 1,
                                               attr_int(p, "transA", 0), attr_int(p, "transB", 0)};
    return NULL;
}

static tarn_status *parse_fused_matmul(parser *p, void *params) {
    matmul_params *product = params;
    TRY(parse_transposed(p, params));
    product->rows_first[0] = attr_int(p, "transBatchA", 0);
    product->rows_first[1] = attr_int(p, "transBatchB", 0);
    return NULL;
}

/* `s` is for dense matrices of `rows`, whose first axis in fact comes before the batch's. */
static void spread_rows(const shape *stored, bool transposed, matrix_strides *s) {
    *(transposed ? &s->column : &s->row) = shape_span(stored, 1, stored->rank);
    for (int a = 0; a < stored->rank - 2; a++)
        s->batch[a] /= max_i64(stored->dims[0], 1);
}

static tarn_status *infer_fused_matmul(call *c) {
    matmul_params *p = c->params;
    tensor operands[] = {c->in[0], c->in[1]};
    TRY(expect_same_type(&c->in[1], "B", &c->in[0]));
    for (int k = 0; k < 2; k++) {
        shape *s = &operands[k].shape;
        if (!p->rows_first[k])
            continue;
        REQUIRE(s->rank >= 3 && s->rank == operands[1 - k].shape.rank,
                "transBatch%c needs operands of one rank, of 3 or more", 'A' + k);
        memmove(s->dims, s->dims + 1, (size_t)(s->rank - 2) * sizeof s->dims[0]);
        s->dims[s->rank - 2] = c->in[k].shape.dims[0];
    }
    p->transpose_a &= c->in[0].shape.rank > 1;
    p->transpose_b &= c->in[1].shape.rank > 1;
    TRY(resolve_matmul(p, &operands[0], &operands[1], &c->out[0].shape));
    if (p->rows_first[0])
        spread_rows(&c->in[0].shape, p->transpose_a, &p->a);
    if (p->rows_first[1])
        spread_rows(&c->in[1].shape, p->transpose_b, &p->b);
    return NULL;
}

/* The activations that a layer may name, and the attributes that their numbers stand for. */
typedef struct named_activation {
    const char *name, *first, *second;
} named_activation;

static tarn_status *read_activation(parser *p, const named_activation **found) {
    static const named_activation known[] = {
        {""},
        {"Relu"},
        {"Tanh"},
        {"Sigmoid"},
        {"Softplus"},
        {"Softsign"},
        {"HardSwish"},
        {"Elu", "alpha"},
        {"LeakyRelu", "alpha"},
        {"ThresholdedRelu", "alpha"},
        {"Selu", "alpha", "gamma"},
        {"HardSigmoid", "alpha", "beta"},
        {"ScaledTanh", "alpha", "beta"},
        {"ParametricSoftplus", "alpha", "beta"},
        {"Clip", "min", "max"},
    };
    const char *name = attr_string(p, "activation", "");
    for (*found = known; *found < known + COUNT_OF(known); ++*found) {
        if (!strcmp((*found)->name, name))
            return NULL;
    }
    return fail(TARN_INVALID_MODEL, "activation \"%s\" is unknown", name);
}

static tarn_status *expand_fused_gemm(parser *p, void *params) {
    (void)params;
    static const char *const names[] = {"activation_alpha", "activation_beta", "activation_gamma"};
    const named_activation *activation;
    TRY(read_activation(p, &activation));
    attribute given[COUNT_OF(names) + 1] = {0};
    for (size_t i = 0, count = 0; i < COUNT_OF(names); i++) {
        const char *own = strchr(names[i], '_') + 1;
        bool used = (activation->first && !strcmp(own, activation->first)) ||
                    (activation->second && !strcmp(own, activation->second));
        if (attr_present(p, names[i]) && used)
            given[count++] = ATTR_FLOAT(own, attr_float(p, names[i], 0));
    }
    edge *y = emit(p, "Gemm", EDGES(node_input(p, 0), node_input(p, 1), node_input(p, 2)),
                   ATTRS(ATTR_FORWARD("alpha"), ATTR_FORWARD("beta"), ATTR_FORWARD("transA"),
                         ATTR_FORWARD("transB")));
    emit_output(p, 0, *activation->name ? emit(p, activation->name, EDGES(y), given) : y);
    return NULL;
}

static tarn_status *expand_fused_conv(parser *p, void *params) {
    (void)params;
    const named_activation *activation;
    TRY(read_activation(p, &activation));
    tensor numbers = attr_tensor(p, "activation_params", TYPE(FLOAT32));
    int needed = !!activation->first + !!activation->second;
    REQUIRE(!needed || (tensor_present(&numbers) && tensor_count(&numbers) == needed),
            "%s needs %d activation_params", activation->name, needed);
    float a = needed > 0 ? (float)tensor_real(&numbers, 0) : 0;
    float b = needed > 1 ? (float)tensor_real(&numbers, 1) : 0;
    edge *w = node_input(p, 1);
    edge *y =
        emit(p, "Conv", EDGES(node_input(p, 0), w, node_input(p, 2)),
             ATTRS(ATTR_FORWARD("auto_pad"), ATTR_FORWARD("dilations"), ATTR_FORWARD("group"),
                   ATTR_FORWARD("kernel_shape"), ATTR_FORWARD("pads"), ATTR_FORWARD("strides")));
    y = emit_optional_sum(p, y, node_input(p, 3));
    if (!strcmp(activation->name, "Clip"))
        y = EMIT(p, "Clip", y, EMIT(p, "CastLike", emit_float(p, a), w),
                 EMIT(p, "CastLike", emit_float(p, b), w));
    else if (*activation->name)
        y = emit(p, activation->name, EDGES(y),
                 ATTRS(ATTR_FLOAT(activation->first, a), ATTR_FLOAT(activation->second, b)));
    emit_output(p, 0, y);
    return NULL;
}

#define USING(parse)                                                                               \
    TYPES_FLOAT, infer_fused_matmul, PARAMS(parse, matmul_params),                                 \
        .engine = "matmul", .weight_inputs = INPUT(1), .flags = OP_FUSES,                          \
        .domain = "com.microsoft"

const op_def microsoft_product_ops[] = {
    {"FusedMatMul", 1, 2, 2, USING(parse_fused_matmul)},
    {"TransposeMatMul", 1, 2, 2, USING(parse_transposed)},
    MICROSOFT_EXPANDS("FusedGemm", 2, 3, 1, expand_fused_gemm),
    MICROSOFT_EXPANDS("FusedConv", 2, 4, 1, expand_fused_conv),
    {0},
};
