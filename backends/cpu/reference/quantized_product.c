/* Sums are kept in doubles, which hold every sum of byte products exactly. */
#include "graph/ops/quant/quantized_product.h"

#include "backends/backend.h"
#include "backends/cpu/reference/unary.h"
#include "backends/cpu/support/quantization.h"

static void store_sum(const product_operands *o, int64_t at, int64_t filter, double sum,
                      double a_scale, double b_scale) {
    const tensor *y = o->y.data;
    sum += per_filter(o->bias, filter);
    if (!dtype_is_float(o->a.data->type) && !dtype_is_float(o->b.data->type))
        sum = (int32_t)(uint32_t)(int64_t)sum;
    if (y->type == TARN_INT32) {
        store_real(y->type, y->data, at, sum);
        return;
    }
    float y_scale = (float)scale_at(o->y.scale, 0);
    float scaled = (float)sum * product_scale(a_scale, b_scale, y_scale);
    if (tensor_present(o->real_bias))
        scaled += (float)per_filter(o->real_bias, filter) / y_scale;
    if (tensor_present(o->residual))
        scaled += (float)tensor_real(o->residual, at);
    unary activation = *o->activation;
    activation.a /= y_scale;
    activation.b /= y_scale;
    double result = reference_unary(&activation, scaled);
    if (tensor_present(o->y.scale))
        result = quantized_value(y->type, result, tensor_real(o->y.zero, 0));
    store_real(y->type, y->data, at, result);
}

static double dot(strip a, double a_zero, strip b, double b_zero, int64_t count) {
    double sum = 0;
    for (int64_t done = 0; done < count; done += NUMBER_BLOCK) {
        double x[NUMBER_BLOCK], w[NUMBER_BLOCK];
        int64_t n = min_i64(NUMBER_BLOCK, count - done);
        load_reals(a, x, n);
        load_reals(b, w, n);
        for (int64_t i = 0; i < n; i++)
            sum += (x[i] - a_zero) * (w[i] - b_zero);
        a.offset += n * a.stride;
        b.offset += n * b.stride;
    }
    return sum;
}

/* The sum for the output at `index`: image, filter, then the spatial axes. */
static double convolve_at(const conv_params *p, const product_operands *o, const int64_t *index) {
    const tensor *x = o->a.data, *w = o->b.data;
    int rank = p->window.rank;
    int64_t filter = index[1], depth = w->shape.dims[1];
    int64_t first_channel = filter / (w->shape.dims[0] / p->groups) * depth;
    int64_t plane = shape_span(&x->shape, 2, rank + 2), area = shape_span(&w->shape, 2, rank + 2);
    int64_t tap[MAX_RANK] = {0};
    double sum = 0;
    for (int64_t t = 0; depth && t < area; t++, next_index(tap, w->shape.dims + 2, rank)) {
        int64_t at = index[0] * x->shape.dims[1] + first_channel;
        bool inside = true;
        for (int a = 0; a < rank && inside; a++) {
            const window_axis *axis = &p->window.axes[a];
            int64_t position =
                index[a + 2] * axis->stride - axis->pad_begin + tap[a] * axis->dilation;
            inside = position >= 0 && position < axis->in;
            at = inside ? at * axis->in + position : 0;
        }
        if (inside)
            sum += dot(tensor_strip(x, at, plane), per_filter(o->a.zero, 0),
                       tensor_strip(w, filter * depth * area + t, area),
                       per_filter(o->b.zero, filter), depth);
    }
    return sum;
}

static tarn_status *run_conv(step *s) {
    product_operands o = product_operands_of(&s->call);
    const shape *out = &o.y.data->shape;
    int64_t index[MAX_RANK] = {0}, at = 0;
    do {
        store_sum(&o, at++, index[1], convolve_at(s->call.params, &o, index),
                  scale_at(o.a.scale, 0), scale_at(o.b.scale, index[1]));
    } while (next_index(index, out->dims, out->rank));
    return NULL;
}

/* A scale or a zero point, which may differ between matrices, and between rows or columns. */
typedef struct lines {
    const tensor *values;
    matrix_strides strides;
    double fallback;
} lines;

static lines lines_of(const matmul_params *p, const tensor *t, bool of_a, double fallback) {
    return (lines){t, quantization_strides(p, t, of_a), fallback};
}

static double line_value(const matmul_params *p, const lines *l, const int64_t index[3]) {
    int64_t at = matrix_offset(p, &l->strides, index[0]) + index[1] * l->strides.row +
                 index[2] * l->strides.column;
    return tensor_present(l->values) ? tensor_real(l->values, at) : l->fallback;
}

static tarn_status *run_matmul(step *s) {
    const matmul_params *p = s->call.params;
    product_operands o = product_operands_of(&s->call);
    lines a_scale = lines_of(p, o.a.scale, true, 1), a_zero = lines_of(p, o.a.zero, true, 0);
    lines b_scale = lines_of(p, o.b.scale, false, 1), b_zero = lines_of(p, o.b.zero, false, 0);
    int64_t dims[3] = {shape_count(&p->batch), p->m, p->n}, index[3] = {0}, at = 0;
    do {
        int64_t row = matrix_offset(p, &p->a, index[0]) + index[1] * p->a.row;
        int64_t column = matrix_offset(p, &p->b, index[0]) + index[2] * p->b.column;
        double sum =
            dot(tensor_strip(o.a.data, row, p->a.column), line_value(p, &a_zero, index),
                tensor_strip(o.b.data, column, p->b.row), line_value(p, &b_zero, index), p->k);
        store_sum(&o, at++, index[2], sum, line_value(p, &a_scale, index),
                  line_value(p, &b_scale, index));
    } while (next_index(index, dims, 3));
    return NULL;
}

const kernel reference_quantized_product_kernels[] = {
    {"quantized_conv", .run = run_conv},
    {"quantized_matmul", .run = run_matmul},
    {0},
};
