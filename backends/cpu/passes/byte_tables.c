/* A float32 tensor that depends on one tensor of bytes, element by element, has only 256 values. */
#include "backends/cpu/passes/quantised.h"
#include "backends/cpu/reference/unary.h"
#include "backends/cpu/support/quantization.h"

enum { VALUES = UINT8_MAX + 1, MOST_STEPS = 5 };

static bool tabulate(edge *e, int steps, edge **source, float *values);

/* Its bytes may themselves come from a table. */
static bool tabulate_dequantised(const node *n, edge **source, float *values) {
    byte_scale s;
    if (!read_byte_scale(n, &s))
        return false;
    edge *bytes = n->in[0];
    const node *maker =
        bytes != *source && node_has_engine(bytes->producer, "byte_table") ? bytes->producer : NULL;
    const uint8_t *table = maker ? ((const byte_table_params *)maker->params)->table : NULL;
    bytes = maker ? maker->in[0] : bytes;
    if (*source && *source != bytes)
        return false;
    *source = bytes;
    for (int i = 0; i < VALUES; i++) {
        uint8_t byte = table ? table[i] : (uint8_t)i;
        values[i] = (float)((s.type == TARN_INT8 ? (int8_t)byte : byte) - s.zero) * s.scale;
    }
    return true;
}

static bool tabulate_arithmetic(const node *n, int steps, edge **source, float *values) {
    bool is_gated = node_has_engine(n, "gated");
    binary_function f = is_gated ? BINARY_Mul : ((const broadcast_params *)n->params)->function;
    float right[VALUES];
    if (!tabulate(n->in[0], steps, source, values) || !tabulate(n->in[1], steps, source, right))
        return false;
    for (int i = 0; i < VALUES; i++) {
        float x = is_gated ? (float)reference_unary(n->params, values[i]) : values[i], y = right[i];
        values[i] = f == BINARY_Add   ? x + y
                    : f == BINARY_Sub ? x - y
                    : f == BINARY_Mul ? x * y
                                      : x / y;
    }
    return true;
}

static bool tabulate(edge *e, int steps, edge **source, float *values) {
    const node *n = e->producer;
    if (e->tensor.type != TARN_FLOAT32)
        return false;
    if (is_scalar(e)) {
        for (int i = 0; i < VALUES; i++)
            values[i] = (float)assume_scalar(e);
        return true;
    }
    if (!n)
        return false;
    if (dequantiser_of(e))
        return tabulate_dequantised(n, source, values);
    if (steps && (is_plain_arithmetic(n) || node_has_engine(n, "gated") ||
                  (node_is(n, "Div") && broadcasts_plainly(n))))
        return tabulate_arithmetic(n, steps - 1, source, values);
    if (!steps || !node_has_engine(n, "unary") || !tabulate(n->in[0], steps - 1, source, values))
        return false;
    for (int i = 0; i < VALUES; i++)
        values[i] = (float)reference_unary(n->params, values[i]);
    return true;
}

edge *find_byte_table(edge *real, byte_scale out, byte_table_params *p) {
    float values[VALUES];
    edge *source = NULL;
    if (!tabulate(real, MOST_STEPS, &source, values) || !source ||
        source->tensor.shape.rank != real->tensor.shape.rank)
        return NULL;
    p->type = out.type;
    for (int i = 0; i < VALUES; i++)
        p->table[i] = (uint8_t)(int)quantized_value(out.type, values[i] / out.scale, out.zero);
    return source;
}
