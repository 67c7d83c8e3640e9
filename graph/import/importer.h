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
    size_t node_count;
} importer;

/* The names of one graph. */
typedef struct scope {
    importer *importer;
    struct scope *outer;
    graph *graph;
    map edges;
    list *captured; /* gains the outer edge behind each captured input */
} scope;

struct parser {
    scope *scope;
    const Onnx__NodeProto *proto;
    node *node;
    int opset;
    bool *asked; /* for each attribute */
    tarn_status *error;
    list captured;
};

/* A copy that lives as long as the model. */
TARN_MUST_USE tarn_status *import_text(importer *im, const char *text, const char **copy);

/* ONNX's default domain has two names; this gives "". */
const char *import_domain(const char *domain);

TARN_MUST_USE tarn_status *import_port(importer *im, const Onnx__ValueInfoProto *proto,
                                       tarn_port **port);

/* Fills a scope's new graph. `inputs` are the declared inputs that stay inputs; where one is also
 * an initializer, that goes to `defaults`, if given. */
TARN_MUST_USE tarn_status *import_graph(scope *s, const Onnx__GraphProto *proto,
                                        Onnx__ValueInfoProto *const *inputs, size_t input_count,
                                        tensor *defaults);

TARN_MUST_USE tarn_status *import_subgraph(scope *outer, const Onnx__GraphProto *proto,
                                           list *captured, graph **result);

/* The edge that a name means here, captured from an outer graph if need be. */
TARN_MUST_USE tarn_status *scope_find(scope *s, const char *name, edge **result);

/* Adds the nodes, whose outputs are already in the scope. */
TARN_MUST_USE tarn_status *import_nodes(scope *s, Onnx__NodeProto *const *nodes, size_t count);

/* Runs the operator's `parse`, and refuses attributes that it did not ask for. */
TARN_MUST_USE tarn_status *parse_attributes(parser *p);

TARN_MUST_USE tarn_status *attribute_as_tensor(importer *im, const Onnx__AttributeProto *a,
                                               tensor *t);

#endif
