#include "backends/cpu/support/byte_projection.h"

#include "backends/cpu/support/quantization.h"
#include "graph/ops/quant/quantized_product.h"

void project_plainly(const byte_projection *p) {
    int64_t depth = p->weights->shape.dims[1], columns = p->weights->shape.dims[2];
    uint8_t *bytes = p->scratch;
    byte_quantization q = quantize_plainly(p->x, p->rows * depth, (tensor[3]){{.data = bytes}});
    tensor scales = own_direction(p, p->scales), zeros = own_direction(p, p->zeros);
    for (int64_t i = 0; i < p->rows * columns; i++) {
        int64_t row = i / columns, column = i % columns, sum = 0;
        int64_t zero = (int64_t)per_filter(&zeros, column);
        for (int64_t k = 0; k < depth; k++)
            sum += (bytes[row * depth + k] - (int)q.zero) *
                   (tensor_integer(p->weights, (p->way * depth + k) * columns + column) - zero);
        p->y[i] =
            (float)(int32_t)(uint32_t)sum * product_scale(q.scale, per_filter(&scales, column), 1);
    }
}
