/* Which inputs each output of a resized axis reads, and with what weights. */
#ifndef TARN_GRAPH_OPS_NN_RESIZE_FILTER_H
#define TARN_GRAPH_OPS_NN_RESIZE_FILTER_H

#include "base/memory.h"
#include "graph/ops/nn/resize.h"

/* Neighbouring inputs, all in range. None for an output that lies outside a crop. */
typedef struct resize_span {
    int64_t first;
    int64_t count;
} resize_span;

typedef struct resize_filter {
    resize_span *spans; /* one for each output */
    double *weights;    /* those of output o start at o * width */
    int64_t width;
} resize_filter;

/* For an axis that is not empty. */
TARN_MUST_USE tarn_status *resize_filter_make(region *r, const resize_params *p, int axis,
                                              resize_filter *f);

/* Keys' cubic convolution kernel with parameter `a`. */
double cubic_weight(double distance, double a);

#endif
