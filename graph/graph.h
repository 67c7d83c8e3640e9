/* The one IR. The model's graph has operators and constants; the graph of a plan is a copy of one
 * segment, in which every edge also has its type and shape. */
#ifndef TARN_GRAPH_GRAPH_H
#define TARN_GRAPH_GRAPH_H

#include "graph/constants.h"
#include "graph/op.h"

typedef struct graph graph;

typedef struct edge {
    const char *name;
    int id; /* below its graph's edge_count */
    tensor tensor;
    node *producer;            /* NULL for an input or a constant */
    const tarn_port *declared; /* a hint from the file, or NULL */
    struct edge *replacement;  /* set by a pass; graph_tidy redirects the readers */
    bool is_inner; /* of an expanded operator or a function, so its name means nothing outside */
    /* For a blueprint. An edge that a pass adds may have the shape of one of the model's, or get it
     * from its producer's `infer`. */
    bool assumed; /* a pass relied on this constant's values */
    bool sized_by_producer;
    const struct edge *sized_as;
    /* Kept by graph_tidy. Being a graph output counts as a use. */
    int uses;
    node *last_reader;
} edge;

struct node {
    const char *name;
    const char *label; /* its operator, with those fused into it */
    const op_def *op;  /* a pass sets NULL to remove the node */
    void *params;
    edge **in; /* NULL where left out */
    edge **out;
    int inputs;
    int outputs;
    /* The outer values that its subgraphs read are its last inputs: those of subgraph 0 first. */
    int captures;
    list subgraphs;
    fusion fused;
    size_t position; /* in the graph's nodes; kept by graph_tidy */
    /* Outside the model's graph, `params` are what `infer` made of these. */
    const void *attributes;
};

struct graph {
    region *memory;
    constant_store *constants; /* NULL in the graph of a plan */
    list nodes;                /* in an order that can run */
    list inputs;               /* the declared inputs, then the captured outer values */
    list outputs;
    int captures;
    int edge_count;
    bool fuses_halves; /* its kernels take fused nodes of 16-bit floats, as well as of float32 */
};

static inline node *graph_node(const graph *g, size_t index) {
    return g->nodes.items[index];
}

static inline bool edge_is_constant(const edge *e) {
    return e && e->tensor.constancy != VARIABLE;
}

static inline bool edge_varies(const edge *e) {
    return e && !edge_is_constant(e);
}

/* The node that reads `e`, if nothing else uses it; else NULL. */
static inline node *edge_only_reader(const edge *e) {
    return e->uses == 1 ? e->last_reader : NULL;
}

/* These take NULL, and nodes that a pass has removed. node_is means the default domain. */
bool node_is_of(const node *n, const char *domain, const char *op_name);
bool node_has_engine(const node *n, const char *engine);

static inline bool node_is(const node *n, const char *op_name) {
    return node_is_of(n, "", op_name);
}

/* As call_bias and call_residual, with NULL for none. */
edge *node_bias(const node *n);
edge *node_residual(const node *n);

/* The input that an output may take the place of, by its operator's `updates`; else -1. */
int node_updated_input(const node *n, int output);

/* Whether input 0 varies from run to run, and beside it only a fused residual. */
bool node_has_one_operand(const node *n);

/* Gives a node one more input, and says which it is. */
TARN_MUST_USE tarn_status *node_add_input(graph *g, node *n, edge *e, int *index);

TARN_MUST_USE tarn_status *graph_add_edge(graph *g, const char *name, edge **result);

/* Appends a node with NULL edges and zeroed params. */
TARN_MUST_USE tarn_status *graph_add_node(graph *g, const char *name, const op_def *op, int inputs,
                                          int outputs, node **result);

/* For a pass over the model's graph: one reader of a constant has gone. Takes NULL. */
void graph_drop_constant(graph *g, edge *e);

/* Orders the nodes so that each follows its producers, or names one on a cycle. */
TARN_MUST_USE tarn_status *graph_sort(graph *g);

/* Applies replacements, drops what no output needs, and recounts uses. Ends every pass. */
void graph_tidy(graph *g);

/* Puts the node's name and operator in front of an error. Passes NULL through. */
TARN_MUST_USE tarn_status *node_error(const node *n, tarn_status *status);

/* The node's params and copies of its edges' tensors, allocated in `r`. */
TARN_MUST_USE tarn_status *node_call(const node *n, region *r, call *c);

/* Runs the operator's checks and `infer` on a call from node_call, giving it its own params. */
TARN_MUST_USE tarn_status *node_infer(const node *n, region *r, call *c);

#endif
