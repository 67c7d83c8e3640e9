/* Every limit on a model. docs/limits.md lists them for users. */
#ifndef TARN_BASE_LIMITS_H
#define TARN_BASE_LIMITS_H

#include <stdint.h>

enum {
    MAX_RANK = 12,
    /* Protobuf messages inside one another. A subgraph takes three levels. */
    MAX_MESSAGE_DEPTH = 100,
    /* Subgraphs and calls of model-local functions inside one another. */
    MAX_NESTING = 48,
    MAX_NODES = 2000000,
    /* Plans that one run context keeps for each segment of the graph. */
    MAX_CACHED_PLANS = 8,
    MAX_CACHED_BLUEPRINTS = 4,
    /* How many times over the tensors in a file of external data may cover it. */
    MAX_EXTERNAL_OVERLAP = 4,
    MAX_THREADS = 1024,
};

/* Protobuf's own limit. Larger models keep their weights in external data. */
#define MAX_MODEL_BYTES ((int64_t)INT32_MAX)

/* Also bounds the product of a tensor's non-zero dimensions, so strides never overflow. */
#define MAX_ELEMENTS ((int64_t)1 << 40)

/* Heap for a model's decoded structure: this much, plus a multiple of its encoded size. */
#define DECODE_BASE_BYTES ((int64_t)64 << 20)
#define DECODE_BYTES_PER_BYTE 24
#define DECODE_MAX_BYTES ((int64_t)4 << 30)

/* What inlining functions may add to a model: their encoded size at each call, and this much more
 * for each of their nodes. */
#define MAX_INLINED_BYTES ((int64_t)128 << 20)
#define INLINED_NODE_BYTES 256

/* What constant folding may add to a model's weights. Nodes past it run with the model instead. */
#define MAX_FOLDED_BYTES ((int64_t)1 << 30)

#endif
