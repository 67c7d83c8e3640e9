#include "backends/cpu/passes/quantised.h"

static tarn_dtype byte_type(const node *n) {
    const quantize_params *p = n->params;
    if (n->in[2])
        return n->in[2]->tensor.type;
    if (node_is(n, "QuantizeLinear"))
        return p->output_type ? p->output_type : TARN_UINT8;
    const edge *x = n->in[0];
    return !x->tensor.type && node_is(x->producer, "QuantizeLinear") ? byte_type(x->producer)
                                                                     : x->tensor.type;
}

bool read_byte_scale(const node *n, byte_scale *result) {
    if (!n || !is_scalar(n->in[1]) || (n->in[2] && !is_scalar(n->in[2])))
        return false;
    const quantize_params *p = n->params;
    const tensor *scale = &n->in[1]->tensor;
    tarn_dtype real = node_is(n, "QuantizeLinear") ? p->precision : p->output_type;
    if (scale->type != TARN_FLOAT32 || scale->shape.rank > 1 || (real && real != TARN_FLOAT32) ||
        !dtype_in(byte_type(n), TYPES_BYTE))
        return false;
    *result = (byte_scale){byte_type(n), n->in[2] ? (int32_t)assume_scalar(n->in[2]) : 0,
                           (float)assume_scalar(n->in[1])};
    /* Products and quotients of a few such scales stay finite. */
    return result->scale >= 0x1p-36f && result->scale <= 0x1p36f;
}
