/* For operators whose only attribute is an axis. */
#ifndef TARN_GRAPH_OPS_AXIS_H
#define TARN_GRAPH_OPS_AXIS_H

#include "graph/parser.h"

typedef struct axis_params {
    int64_t axis;
} axis_params;

static inline tarn_status *parse_axis(parser *p, void *params) {
    ((axis_params *)params)->axis = attr_int(p, "axis", parser_op(p)->variant);
    return NULL;
}

/* For a row. */
#define DEFAULT_AXIS(fallback) PARAMS(parse_axis, axis_params), .variant = (fallback)

/* For params that start with the axis, once `infer` has resolved it. */
static inline int call_axis(const call *c) {
    return (int)((const axis_params *)c->params)->axis;
}

#endif
