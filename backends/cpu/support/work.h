/* The usual cost of a product, in multiply-adds. It is oneDNN's, and others measure against it. */
#ifndef TARN_BACKENDS_CPU_SUPPORT_WORK_H
#define TARN_BACKENDS_CPU_SUPPORT_WORK_H

#include "backends/backend.h"
#include "graph/ops/math/matmul.h"

/* Reading one weight from memory, which decides on small images. */
enum { WEIGHT_COST = 8 };

static inline double conv_work(const prepare_context *context, const call *c) {
    (void)context;
    double pixels = (double)tensor_count(&c->out[0]) / (double)c->out[0].shape.dims[1];
    return (pixels + WEIGHT_COST) * (double)tensor_count(&c->in[1]);
}

static inline double matmul_work(const prepare_context *context, const call *c) {
    (void)context;
    return (double)tensor_count(&c->out[0]) * (double)((const matmul_params *)c->params)->k;
}

#endif
