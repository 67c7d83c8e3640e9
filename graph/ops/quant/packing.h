/* Pack and Unpack. Along an axis, each group of codes is one number in base `radix`, first code
 * lowest. Those numbers follow one another in a stream of bits, lowest bit first. */
#ifndef TARN_GRAPH_OPS_QUANT_PACKING_H
#define TARN_GRAPH_OPS_QUANT_PACKING_H

#include "graph/ops/axis.h"

typedef struct packing_params {
    axis_params along;
    int64_t radix;
    int64_t group_size;
    int64_t group_values; /* radix to the power of group_size */
    int group_bits;
    tarn_dtype word_type; /* Pack's output */
} packing_params;

#endif
