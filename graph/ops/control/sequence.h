/* Sequences and optionals. The params of SequenceEmpty and Optional are an element type. */
#ifndef TARN_GRAPH_OPS_CONTROL_SEQUENCE_H
#define TARN_GRAPH_OPS_CONTROL_SEQUENCE_H

#include "graph/op.h"

/* For SplitToSequence and ConcatFromSequence. */
typedef struct sequence_axis_params {
    int64_t axis;       /* may be negative */
    bool items_lack_it; /* the whole has one axis more than each item */
} sequence_axis_params;

#endif
