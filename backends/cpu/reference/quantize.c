#include "graph/ops/quant/quantize.h"

#include "backends/backend.h"
#include "backends/cpu/support/quantization.h"

static double rounded_to(tarn_dtype type, double x) {
    uint64_t storage;
    store_real(type, &storage, 0, x);
    return load_real(type, &storage, 0);
}

static double quantize_one(const call *c, double x, double scale, double zero) {
    tarn_dtype precision = ((const quantize_params *)c->params)->precision;
    double scaled = rounded_to(precision, rounded_to(precision, x) / rounded_to(precision, scale));
    return quantized_value(c->out[0].type, scaled, zero);
}

static double dequantize_one(const call *c, double x, double scale, double zero) {
    (void)c;
    return (float)(x - zero) * (float)scale;
}

static tarn_status *rescale(const call *c, double (*one)(const call *, double, double, double)) {
    const quantize_params *p = c->params;
    const int64_t *strides = p->scale_strides;
    for (int64_t row = 0; row < p->outer * p->length; row++) {
        int64_t first = row / p->length * strides[0] + row % p->length / p->block * strides[1];
        for (int64_t done = 0; done < p->inner; done += NUMBER_BLOCK) {
            double x[NUMBER_BLOCK], scale[NUMBER_BLOCK], zero[NUMBER_BLOCK];
            int64_t n = min_i64(NUMBER_BLOCK, p->inner - done), at = row * p->inner + done;
            bool has_zero = tensor_present(&c->in[2]);
            load_reals(tensor_strip(&c->in[0], at, 1), x, n);
            load_reals(tensor_strip(&c->in[1], first + done * strides[2], strides[2]), scale, n);
            if (has_zero)
                load_reals(tensor_strip(&c->in[2], first + done * strides[2], strides[2]), zero, n);
            for (int64_t i = 0; i < n; i++)
                x[i] = one(c, x[i], scale[i], has_zero ? zero[i] : 0);
            convert_numbers((strip){TARN_FLOAT64, x, 0, 1}, tensor_strip(&c->out[0], at, 1), n,
                            p->rules);
        }
    }
    return NULL;
}

static tarn_status *run_quantize(step *s) {
    return rescale(&s->call, quantize_one);
}

static tarn_status *run_dequantize(step *s) {
    return rescale(&s->call, dequantize_one);
}

static tarn_status *run_dynamic(step *s) {
    quantize_plainly(s->call.in[0].data, tensor_count(&s->call.in[0]), s->call.out);
    return NULL;
}

const kernel reference_quantize_kernels[] = {
    {"QuantizeLinear", .run = run_quantize},
    {"DequantizeLinear", .run = run_dequantize},
    {"DynamicQuantizeLinear", .run = run_dynamic},
    {0},
};
