/* The first stage of planning: a segment with its patterns fused, which serves many sizes.
 *
 * It is made from one request. Passes may rely on that request's types and ranks, on which tensors
 * are empty, and on constants that they mark as assumed. Whatever else a fused node needs, its own
 * `infer` checks. So the second stage runs no pass of the first: it follows the new sizes through
 * the model's nodes, and then through the fused ones. */
#ifndef TARN_RUNTIME_BLUEPRINT_H
#define TARN_RUNTIME_BLUEPRINT_H

#include "runtime/demand.h"

/* What a plan is made for. */
typedef struct plan_request {
    const segment *segment;
    /* They need data only where they are keyed. One that was not demanded may be not present. */
    const tensor *const *inputs;
    const demand *demand;
    /* For the inputs and then the outputs: whether a plan for the GPU is to find it there. */
    const bool *on_gpu;
} plan_request;

/* One of the model's nodes, on the blueprint's edges as they were before any pass. */
typedef struct traced_node {
    const node *original;
    edge **operands; /* the inputs, then the outputs */
    bool decides_shapes;
    bool has_declared_shape;
    bool folded;
} traced_node;

typedef struct blueprint {
    region memory;
    graph graph;
    traced_node *trace;
    size_t traced;
    bool *outputs; /* whether each of the segment's is demanded */
} blueprint;

TARN_MUST_USE tarn_status *blueprint_create(const environment *env, bool for_gpu,
                                            const plan_request *r, blueprint **result);
void blueprint_free(blueprint *b);

/* The second stage. Fills `result`, which has only its memory, with the fused nodes at the sizes of
 * `inputs`. It may point into both the blueprint and the inputs. `*fits` becomes false if they need
 * another blueprint. */
TARN_MUST_USE tarn_status *blueprint_resize(const environment *env, const blueprint *b,
                                            const tensor *inputs, graph *result, bool *fits);

/* Describes the request's inputs, with a copy of those that are keyed. */
TARN_MUST_USE tarn_status *copy_request_inputs(const plan_request *r, region *memory,
                                               tensor **inputs);

/* ---- For both stages ---- */

/* What shapes alone determine is worth folding only while it is small: plans are many. */
bool is_worth_folding(const traced_node *t, const call *c);

/* Infers a call of the model's node, and gives the warnings that its shapes deserve. */
TARN_MUST_USE tarn_status *infer_original(const environment *env, const traced_node *t,
                                          region *memory, call *c);

/* A pass of the first stage, for the CPU. */
TARN_MUST_USE tarn_status *widen_floats(weight_cache *weights, graph *g, region *scratch);

#endif
