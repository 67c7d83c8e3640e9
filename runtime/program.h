/* A graph made ready to run: simplified, and cut into segments.
 *
 * Within a segment, every shape follows from the shapes of its inputs and the values of its keyed
 * inputs, so it can be planned. A node with OP_DYNAMIC is a segment of its own, and has no plan. */
#ifndef TARN_RUNTIME_PROGRAM_H
#define TARN_RUNTIME_PROGRAM_H

#include "runtime/environment.h"

typedef struct program program;

typedef struct segment {
    const program *program;
    size_t id; /* among all the segments of the model */
    size_t first_node;
    size_t end_node;
    list inputs; /* of edge, like the next two */
    list outputs;
    list released; /* what nothing needs afterwards */
    bool *keyed;   /* for each input */
    bool has_fixed_sizes;
    /* For a dynamic node only. */
    const kernel *evaluator;
    const char *family;
    program **subprograms;
} segment;

/* Its inputs and its outputs. */
static inline size_t segment_ends(const segment *s) {
    return s->inputs.count + s->outputs.count;
}

struct program {
    size_t id; /* among all the programs of the model */
    const graph *graph;
    list segments;
    bool *decides_shapes; /* for each node: it must be folded while planning */
    /* By edge id: the constants that dynamic nodes read, on_node shows or the graph returns. */
    tarn_value **constants;
    /* For each output: an input whose memory it may share, or NULL. Only the node that makes the
     * output reads that input, and no later segment reads the output. */
    const edge **updated;
};

typedef struct program_totals {
    size_t programs;
    size_t segments;
    int64_t folding_budget;
} program_totals;

/* Rewrites `g` and its subgraphs. The result lives in the graph's memory. */
TARN_MUST_USE tarn_status *program_build(const environment *env, graph *g, program_totals *totals,
                                         program **result);

#endif
