/* If, Loop, Scan and SequenceMap. `parse` has matched each body's ports with the node's. */
#ifndef TARN_GRAPH_OPS_CONTROL_CONTROL_H
#define TARN_GRAPH_OPS_CONTROL_CONTROL_H

#include "graph/op.h"

enum { THEN_BRANCH, ELSE_BRANCH };

/* Where a Loop's carried values start, among the node's inputs and the body's. */
enum { LOOP_CARRIED = 2 };

/* One sequence that is read from, or written to, an axis. */
typedef struct scan_axis {
    int64_t axis; /* may be negative */
    bool reversed;
} scan_axis;

/* The node's outputs are `carried` values, then `collected` ones that gain an item at each turn. */
typedef struct body_params {
    int carried;
    int collected;
    /* The declared type and shape of each collected item, for a body that never runs. */
    tensor *items;
} body_params;

typedef struct scan_params {
    body_params body;
    /* Opset 8: input 0 holds the sequences' lengths, and the others start with a batch axis. */
    bool batched;
    int scanned;
    scan_axis *inputs;
    scan_axis *outputs;
} scan_params;

#endif
