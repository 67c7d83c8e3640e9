/* What the parts of the importer share. */
#ifndef TARN_GRAPH_IMPORT_IMPORTER_H
#define TARN_GRAPH_IMPORT_IMPORTER_H

#include "graph/import/tensors.h"
#include "graph/parser.h"

typedef struct importer {
    model *model;
    region scratch; /* the decoded protos and the maps: freed when the import ends */
    tensor_reader tensors;
    map opsets;    /* domain to tarn_opset */
    map operators; /* "domain name" to operator_entry */
    list uses;     /* of tarn_operator_use */
    map functions; /* "domain name overload" to function */
    bool warns;    /* not in a second import */
    map warned;    /* by message */
    size_t node_count;
    size_t node_states; /* those of the source that have been handed out */
    int64_t inlined_bytes;
    int nesting; /* subgraphs and function calls that are open */
} importer;

/* One call of a model-local function. */
typedef struct function_call {
    const char *name; /* goes in front of its nodes' names */
    const map *opsets;
    map attributes; /* name to AttributeProto, defaults included */
} function_call;

/* The names of one graph, or of a function's body that is being added to its caller's graph. */
typedef struct scope {
    importer *importer;
    struct scope *outer;
    graph *graph;
    map edges;
    list *captured;            /* gains the outer edge behind each captured input */
    const function_call *call; /* NULL outside functions */
} scope;

struct parser {
    scope *scope;
    const Onnx__NodeProto *proto;
    node *node;
    int opset;
    bool *asked; /* for each attribute */
    tarn_status *error;
    list captured;
    bool expanded; /* other nodes have taken its place */
};

/* A copy that lives as long as the model. */
TARN_MUST_USE tarn_status *import_text(importer *im, const char *text, const char **copy);

/* Gives each message once. It lies in the scratch, and is NULL if it could not be made. */
TARN_MUST_USE tarn_status *import_warn(importer *im, const char *message);

TARN_MUST_USE tarn_status *import_description(importer *im, const Onnx__ModelProto *proto);

/* ONNX's default domain has two names; this gives "". */
const char *import_domain(const char *domain);

/* Adds to a map from domain to tarn_opset. For a domain that is there already, the higher version
 * holds, and `*added` is NULL. */
TARN_MUST_USE tarn_status *import_opset(importer *im, map *opsets,
                                        const Onnx__OperatorSetIdProto *proto, tarn_opset **added);

TARN_MUST_USE tarn_status *import_port(importer *im, const Onnx__ValueInfoProto *proto,
                                       tarn_port **port);

/* Describes a type. `type` may be NULL. */
TARN_MUST_USE tarn_status *import_type(importer *im, const Onnx__TypeProto *type, tarn_port *port);

/* Fills a scope's new graph. `inputs` are the declared inputs that stay inputs; where one is also
 * an initializer, that goes to `defaults`, if given. */
TARN_MUST_USE tarn_status *import_graph(scope *s, const Onnx__GraphProto *proto,
                                        Onnx__ValueInfoProto *const *inputs, size_t input_count,
                                        tensor *defaults);

TARN_MUST_USE tarn_status *import_subgraph(scope *outer, const Onnx__GraphProto *proto,
                                           list *captured, graph **result);

/* Adds those that the source names to the main graph, and to the model's ports. */
TARN_MUST_USE tarn_status *add_extra_outputs(scope *s, const Onnx__GraphProto *proto);

/* Bounds the importer's recursion. The caller lowers `nesting` again. */
TARN_MUST_USE tarn_status *import_descend(importer *im);

/* Gives each output of these nodes an edge. */
TARN_MUST_USE tarn_status *define_outputs(scope *s, Onnx__NodeProto *const *nodes, size_t count);

/* Gives a new name an existing edge, or NULL for a function's input that the call leaves out. */
TARN_MUST_USE tarn_status *scope_bind(scope *s, const char *name, edge *e);

/* The edge that a name means here, captured from an outer graph if need be. NULL for a function's
 * input that the call leaves out. */
TARN_MUST_USE tarn_status *scope_find(scope *s, const char *name, edge **result);

/* Adds the nodes, whose outputs are already in the scope. */
TARN_MUST_USE tarn_status *import_nodes(scope *s, Onnx__NodeProto *const *nodes, size_t count);

/* Makes the model's functions known. Their bodies are read at each call. */
TARN_MUST_USE tarn_status *import_functions(importer *im, const Onnx__ModelProto *proto);

/* If the node calls one of those functions, adds its body to the graph and sets `inlined`. */
TARN_MUST_USE tarn_status *inline_function(scope *s, const Onnx__NodeProto *proto, const char *name,
                                           bool *inlined);

/* A node of a function's body, with the call's attributes in place of references to them. */
TARN_MUST_USE tarn_status *resolve_references(scope *s, const Onnx__NodeProto *proto,
                                              const Onnx__NodeProto **resolved);

/* The next two are the halves of adding a node, whose edges are connected in between. This one sets
 * `p->node`, with room for at least so many inputs and outputs. */
TARN_MUST_USE tarn_status *begin_node(parser *p, const op_def *op, const char *name, int inputs,
                                      int outputs);
TARN_MUST_USE tarn_status *finish_node(parser *p);

/* Marks the attribute as known. NULL if it is absent. */
const Onnx__AttributeProto *attribute_find(parser *p, const char *name);

/* Runs the operator's `parse`, and refuses attributes that it did not ask for. */
TARN_MUST_USE tarn_status *parse_attributes(parser *p);

TARN_MUST_USE tarn_status *attribute_as_tensor(importer *im, const Onnx__AttributeProto *a,
                                               tensor *t);

#endif
