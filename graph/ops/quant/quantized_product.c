#include "graph/ops/quant/quantized_product.h"

#include "graph/graph.h"

enum variant { INTEGER, QLINEAR, SCALED };

#define TYPES_EIGHT_BITS (TYPES_BYTE | TYPES_FLOAT8)

product_operands product_operands_of(const call *c) {
    static const tensor none;
    tensor *in = c->in;
    if (c->op->variant == INTEGER)
        return (product_operands){{in, &none, in + 2},
                                  {in + 1, &none, in + 3},
                                  {c->out, &none, &none},
                                  &none,
                                  &none,
                                  &none,
                                  &c->fused.activation};
    return (product_operands){{in, in + 1, in + 2},
                              {in + SCALED_B, in + SCALED_B + 1, in + SCALED_B + 2},
                              {c->out, in + SCALED_Y_SCALE, in + SCALED_Y_ZERO},
                              call_input(c, SCALED_BIAS),
                              call_bias(c),
                              call_residual(c),
                              &c->fused.activation};
}

static tarn_status *infer_types(const call *c, const product_operands *o, type_set scales) {
    TRY(expect_type(o->b.data, "the second operand", c->op->types));
    TRY(expect_same_type(o->a.zero, "the first zero point", o->a.data));
    TRY(expect_same_type(o->b.zero, "the second zero point", o->b.data));
    TRY(expect_type(o->y.zero, "the output's zero point", c->op->types));
    TRY(expect_type(o->a.scale, "the first scale", scales));
    TRY(expect_type(o->b.scale, "the second scale", scales));
    TRY(expect_type(o->y.scale, "the output's scale", scales));
    TRY(expect_scalar(o->y.scale, "the output's scale"));
    TRY(expect_scalar(o->y.zero, "the output's zero point"));
    o->y.data->type = tensor_present(o->y.zero)  ? o->y.zero->type
                      : c->op->variant == SCALED ? TARN_FLOAT32
                                                 : TARN_INT32;
    TRY(expect_type(o->bias, "the bias", TYPE(INT32)));
    TRY(expect_type(o->real_bias, "the bias", TYPE(FLOAT32)));
    return NULL;
}

static tarn_status *expect_per_filter(const tensor *t, const char *what, int64_t filters) {
    return tensor_count(t) == 1 ? NULL : expect_vector(t, what, filters);
}

bool runs_along_channels(const shape *s, const shape *out) {
    int axis = s->rank - (out->rank - 1);
    return axis >= 0 && axis <= 1 && s->dims[axis] == out->dims[1] &&
           shape_count(s) == out->dims[1];
}

/* A scaled Conv may have been given an operand of the Add or the Mul after it. */
static tensor as_vector(const call *c, const tensor *t) {
    bool flattens = c->op->variant == SCALED && runs_along_channels(&t->shape, &c->out[0].shape);
    return flattens ? (tensor){t->type, .shape = {1, {tensor_count(t)}}} : *t;
}

static tarn_status *infer_conv(call *c) {
    product_operands o = product_operands_of(c);
    TRY(infer_types(c, &o, TYPE(FLOAT32)));
    TRY(resolve_conv(c->params, o.a.data, o.b.data, &c->out[0].shape));
    int64_t filters = c->out[0].shape.dims[1];
    TRY(expect_scalar(o.a.scale, "the input's scale"));
    TRY(expect_scalar(o.a.zero, "the input's zero point"));
    tensor scale = as_vector(c, o.b.scale), bias = as_vector(c, o.bias);
    TRY(expect_per_filter(&scale, "the weight's scale", filters));
    TRY(expect_per_filter(o.b.zero, "the weight's zero point", filters));
    TRY(expect_vector(o.real_bias, "the bias", filters));
    return expect_vector(&bias, "the bias", filters);
}

/* The batch of matrices that has one value for each row of A, or for each column of B. */
static shape fullest_shape(const matmul_params *p, bool of_a) {
    shape s = p->batch;
    s.dims[s.rank++] = of_a ? p->m : 1;
    s.dims[s.rank++] = of_a ? 1 : p->n;
    return s;
}

/* A vector for A runs down its rows. */
static shape as_matrices(const tensor *t, bool of_a) {
    if (tensor_count(t) == 1)
        return (shape){0};
    return of_a && t->shape.rank == 1 ? (shape){2, {t->shape.dims[0], 1}} : t->shape;
}

matrix_strides quantization_strides(const matmul_params *p, const tensor *t, bool of_a) {
    shape fullest = fullest_shape(p, of_a);
    matrix_strides s = {0};
    tensor_broadcast_strides(&(tensor){.shape = as_matrices(t, of_a)}, &fullest, s.batch);
    s.row = of_a ? s.batch[p->batch.rank] : 0;
    s.column = of_a ? 0 : s.batch[p->batch.rank + 1];
    return s;
}

static tarn_status *expect_per_line(const matmul_params *p, const tensor *t, const char *what,
                                    bool of_a) {
    shape own = as_matrices(t, of_a), fullest = fullest_shape(p, of_a);
    REQUIRE(shape_broadcasts_to(&own, &fullest),
            "%s has shape %s; expected one value, or one for each %s", what,
            shape_format(&t->shape).text, of_a ? "row" : "column");
    return NULL;
}

static tarn_status *infer_matmul(call *c) {
    product_operands o = product_operands_of(c);
    TRY(infer_types(c, &o, TYPES_FLOAT & ~TYPE(FLOAT64)));
    TRY(resolve_matmul(c->params, o.a.data, o.b.data, &c->out[0].shape));
    int64_t columns = ((const matmul_params *)c->params)->n;
    TRY(expect_vector(o.bias, "the bias", columns));
    TRY(expect_vector(o.real_bias, "the bias", columns));
    TRY(expect_per_line(c->params, o.a.scale, "A's scale", true));
    TRY(expect_per_line(c->params, o.a.zero, "A's zero point", true));
    TRY(expect_per_line(c->params, o.b.scale, "B's scale", false));
    return expect_per_line(c->params, o.b.zero, "B's zero point", false);
}

static tarn_status *infer_shallow_matmul(call *c) {
    TRY(infer_matmul(c));
    return ((const matmul_params *)c->params)->k <= SAFE_DEPTH ? NULL : declined();
}

#define CONV                                                                                       \
    infer_conv, PARAMS(parse_conv, conv_params), .engine = "quantized_conv",                       \
                                                 .take_samples = samples_of_one_operand
#define MATMUL(infer) infer, PARAMS(NULL, matmul_params), .engine = "quantized_matmul"
#define OF_INTEGERS .variant = INTEGER, .weight_inputs = INPUT(1)
#define OF_QLINEAR .variant = QLINEAR, .weight_inputs = INPUT(SCALED_B)
#define OF_SCALED                                                                                  \
    .variant = SCALED, .weight_inputs = INPUT(SCALED_B), .bias_input = SCALED_REAL_BIAS

const op_def quantized_product_ops[] = {
    {"ConvInteger", 10, 2, 4, TYPES_BYTE, CONV, OF_INTEGERS},
    {"QLinearConv", 10, 8, 9, TYPES_BYTE, CONV, OF_QLINEAR},
    {"MatMulInteger", 10, 2, 4, TYPES_BYTE, MATMUL(infer_matmul), OF_INTEGERS},
    {"QLinearMatMul", 10, 8, 8, TYPES_EIGHT_BITS, MATMUL(infer_matmul), OF_QLINEAR},
    {0},
};

const op_def scaled_conv_op = {"QuantizedConv", .types = TYPES_BYTE, CONV, OF_SCALED,
                               .flags = OP_FUSES};
const op_def scaled_matmul_op = {"QuantizedMatMul", .types = TYPES_BYTE, MATMUL(infer_matmul),
                                 OF_SCALED, .flags = OP_FUSES | OP_HAS_COLUMNS};
const op_def shallow_matmul_op = {"QuantizedMatMul", .types = TYPES_BYTE,
                                  MATMUL(infer_shallow_matmul), OF_SCALED,
                                  .flags = OP_FUSES | OP_HAS_COLUMNS};
