/* Engine "pool": MaxPool, AveragePool, LpPool and the global pools. And MaxUnpool. */
#ifndef TARN_GRAPH_OPS_NN_POOL_H
#define TARN_GRAPH_OPS_NN_POOL_H

#include "graph/ops/nn/window_attributes.h"

typedef enum pool_kind { POOL_MAX, POOL_AVERAGE, POOL_LP } pool_kind;

/* A pool over every axis of a tensor. Those that are not pooled have window_identity. */
typedef struct pool {
    pool_kind kind;
    bool count_padding;
    double p;
    int rank;
    window_axis axes[MAX_RANK];
    /* An index is the sum of the winner's coordinates times these. */
    int64_t index_strides[MAX_RANK];
} pool;

typedef struct pool_params {
    pool pool; /* all that kernels read */
    window window;
    bool ceil_mode;
    bool column_major;
} pool_params;

/* Starts a pool of shape `s` in which no axis is pooled yet, with row-major indices. */
void pool_start(pool *p, const shape *s);

shape pool_output_shape(const pool *p);

/* The same pool with its axes in the order of memory, outermost first. */
pool pool_in_layout(const pool *p, layout l);

#endif
