#include "graph/ops/quant/quantize.h"

#include "graph/parser.h"

#define TYPES_WIDE (TYPE(FLOAT32) | TYPE(FLOAT16) | TYPE(BFLOAT16))
#define TYPES_QUANTIZED                                                                            \
    (TYPES_BYTE | TYPE(INT16) | TYPE(UINT16) | TYPES_SMALL_INTEGER |                               \
     (TYPES_SMALL_FLOAT & ~TYPE(FLOAT8E8M0)))

static tarn_status *parse_dequantize(parser *p, void *params) {
    quantize_params *q = params;
    q->axis = attr_int(p, "axis", 1);
    q->block_size = attr_int(p, "block_size", 0);
    q->output_type = attr_dtype(p, "output_dtype", TARN_UNDEFINED);
    REQUIRE(q->block_size >= 0, "block_size is %" PRId64 "; it must not be negative",
            q->block_size);
    return NULL;
}

static tarn_status *parse_quantize(parser *p, void *params) {
    quantize_params *q = params;
    q->rules.overflow = !attr_flag(p, "saturate", true);
    q->precision = attr_dtype(p, "precision", TARN_UNDEFINED);
    TRY(expect_type(&(tensor){.type = q->precision}, "precision", TYPES_FLOAT));
    return parse_dequantize(p, params);
}

static tarn_status *resolve_scales(call *c) {
    quantize_params *p = c->params;
    const shape *x = &c->in[0].shape;
    const tensor *scale = &c->in[1], *zero = &c->in[2];
    if (tensor_count(scale) == 1 && scale->shape.rank <= 1) {
        p->outer = p->length = p->block = 1;
        p->inner = shape_count(x);
        return expect_scalar(zero, "the zero point");
    }
    TRY(expect_shape(zero, "the zero point", &scale->shape));
    TRY(resolve_axis(&p->axis, x->rank));
    p->outer = shape_span(x, 0, (int)p->axis);
    p->length = x->dims[p->axis];
    p->inner = shape_span(x, (int)p->axis + 1, x->rank);
    if (!p->block_size) {
        p->block = p->scale_strides[1] = 1;
        return expect_vector(scale, "the scale", p->length);
    }
    shape blocks = *x;
    blocks.dims[p->axis] = ceil_div(p->length, p->block_size);
    p->block = p->block_size;
    p->scale_strides[0] = blocks.dims[p->axis] * p->inner;
    p->scale_strides[1] = p->inner;
    p->scale_strides[2] = 1;
    return expect_shape(scale, "the scale", &blocks);
}

static tarn_status *infer_quantize(call *c) {
    quantize_params *p = c->params;
    const tensor *scale = &c->in[1], *zero = &c->in[2];
    c->out[0].type = p->output_type         ? p->output_type
                     : tensor_present(zero) ? zero->type
                                            : TARN_UINT8;
    TRY(expect_type(&c->out[0], "the output", TYPES_QUANTIZED));
    TRY(expect_same_type(zero, "the zero point", &c->out[0]));
    TRY(expect_type(scale, "the scale", TYPES_WIDE | TYPE(INT32) | TYPE(FLOAT8E8M0)));
    if (!p->precision)
        p->precision = scale->type == TARN_INT32        ? TARN_FLOAT64
                       : scale->type == TARN_FLOAT8E8M0 ? TARN_FLOAT32
                                                        : scale->type;
    return resolve_scales(c);
}

static tarn_status *infer_dequantize(call *c) {
    const quantize_params *p = c->params;
    c->out[0].type = p->output_type ? p->output_type : c->in[1].type;
    TRY(expect_type(&c->in[1], "the scale", TYPES_WIDE | TYPE(FLOAT8E8M0)));
    TRY(expect_type(&c->out[0], "the output", TYPES_WIDE));
    TRY(expect_same_type(&c->in[2], "the zero point", &c->in[0]));
    return resolve_scales(c);
}

static tarn_status *infer_dynamic(call *c) {
    c->out[0].type = TARN_UINT8;
    c->out[1] = (tensor){.type = TARN_FLOAT32};
    c->out[2] = (tensor){.type = TARN_UINT8};
    return NULL;
}

const op_def quantize_ops[] = {
    {"QuantizeLinear", 10, 2, 3, TYPES_WIDE | TYPE(INT32), infer_quantize,
     PARAMS(parse_quantize, quantize_params)},
    {"DequantizeLinear", 10, 2, 3, TYPES_QUANTIZED | TYPE(INT32), infer_dequantize,
     PARAMS(parse_dequantize, quantize_params)},
    {"DynamicQuantizeLinear", 11, 1, 1, TYPE(FLOAT32), infer_dynamic, .max_outputs = 3},
    {0},
};
