/* What planning needs from a session: its choices of kernel, and its shared weights. */
#ifndef TARN_RUNTIME_ENVIRONMENT_H
#define TARN_RUNTIME_ENVIRONMENT_H

#include "backends/cpu/support/cpu.h"
#include "runtime/device.h"

/* Planning warns of each topic once. A topic is the address of a constant text. */
typedef struct given_warnings {
    const char *_Atomic topics[16];
} given_warnings;

typedef struct environment {
    tarn_kernels kernels;
    bool no_winograd;
    bool rounds_to_bfloat16;
    bool node_by_node; /* each is a segment */
    bool is_limited;   /* by memory_limit, so it holds no memory to spare */
    cpu_description cpu;
    device_choice *device;
    warner warner;
    weight_cache *weights;
    given_warnings *warnings;
    map engines; /* from a name to the list of its kernels */
    /* Set for a segment that may meet any number of sizes. oneDNN generates code for each size. */
    bool sizes_vary;
} environment;

/* Fills `engines` for the CPU that the environment describes. */
TARN_MUST_USE tarn_status *index_kernels(environment *env, region *memory);

/* Prepares `s`, whose call is set, with the first CPU kernel that accepts it. */
TARN_MUST_USE tarn_status *select_kernel(const environment *env, region *memory, step *s,
                                         const char **family);

/* The kernel for an operator with OP_DYNAMIC. */
TARN_MUST_USE tarn_status *select_evaluator(const environment *env, const op_def *op,
                                            const kernel **result, const char **family);

/* Runs an inferred call whose inputs are constants. Its outputs become constants of `g`. */
TARN_MUST_USE tarn_status *fold_call(const environment *env, call *c, graph *g, region *scratch);

/* Replaces the nodes that depend only on constants, within `*budget` more bytes. Quantised weights
 * stay as they are wherever a kernel takes them so. */
TARN_MUST_USE tarn_status *fold_constants(const environment *env, graph *g, int64_t *budget);

/* Whether the node could be folded once its inputs' shapes are known. */
bool can_fold(const node *n);

#endif
