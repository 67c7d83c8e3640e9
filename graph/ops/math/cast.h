/* Engine "cast": Cast and CastLike. */
#ifndef TARN_GRAPH_OPS_MATH_CAST_H
#define TARN_GRAPH_OPS_MATH_CAST_H

#include "graph/op.h"

typedef struct cast_params {
    cast_rules rules;
    tarn_dtype to; /* the attribute; kernels read the output's type */
} cast_params;

#endif
