/* What the planner's files share while a plan is being made. */
#ifndef TARN_RUNTIME_PLANNER_H
#define TARN_RUNTIME_PLANNER_H

#include "backends/cpu/passes/passes.h"
#include "runtime/plan.h"

/* An edge's data in one layout, on one device. */
typedef struct placed {
    tensor tensor;
    buffer *buffer; /* NULL for a constant or an empty tensor */
    bool on_gpu;
} placed;

typedef struct placements {
    placed *original;
    placed *copies[2][2]; /* by whether it is on the GPU, and by layout; once one has been needed */

} placements;

typedef struct planner {
    const environment *env;
    plan *plan;
    region scratch;
    placements *edges; /* by id */
} planner;

TARN_MUST_USE tarn_status *place(planner *pl, const tensor *t, buffer *b, placed **result);

/* `*b` is NULL if `bytes` is 0. */
TARN_MUST_USE tarn_status *new_buffer(planner *pl, size_t bytes, bool gpu, buffer **b);

/* With room for the buffers of `tensors` operands. It is not yet in the plan. */
TARN_MUST_USE tarn_status *new_step(planner *pl, const node *n, int tensors, planned_step **s);

/* Adds a step that copies `from`, into a new buffer on the same device. */
TARN_MUST_USE tarn_status *add_copy(planner *pl, const edge *e, const placed *from, layout l,
                                    placed **to);

TARN_MUST_USE tarn_status *find_original(planner *pl, const edge *e, placed **result);

/* Adds whatever transfer and reorder it takes. */
TARN_MUST_USE tarn_status *find_placed(planner *pl, const edge *e, bool on_gpu, layout l,
                                       placed **result);

typedef struct assignment {
    step *on_gpu;       /* prepared; NULL for a view, which stays with its input, or for the CPU */
    const char *reason; /* for the CPU; else NULL */
} assignment;

/* Decides where each node runs, in a plan with a lane. The result is in the order of the nodes. */
TARN_MUST_USE tarn_status *assign_devices(planner *pl, const graph *g, assignment **result);

/* Rewrites `g` for the request's caches. For each of its outputs, `*grown_from` gets 1 + the input
 * that it has grown in place, or 0. Such an edge is the whole memory, `sized_as` the rows in use.
 */
TARN_MUST_USE tarn_status *plan_caches(planner *pl, const plan_request *r, graph *g,
                                       size_t **grown_from);

/* Once all the steps are there. */
TARN_MUST_USE tarn_status *join_chains(planner *pl);

/* These two go round the steps of a section. */
TARN_MUST_USE tarn_status *open_batch_loop(planner *pl, const batch_section *section,
                                           batch_loop **result);
TARN_MUST_USE tarn_status *close_batch_loop(planner *pl, const batch_section *section,
                                            batch_loop *loop);

#endif
