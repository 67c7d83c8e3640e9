/* How a `parse` writes its node as other nodes, so that an operator that is another spelling of
 * standard ones needs no kernel. Such a row has no `infer`. As an example, y = Softmax(x + bias):
 *
 *     edge *sum = EMIT(p, "Add", node_input(p, 0), node_input(p, 1));
 *     emit_output(p, 0, emit(p, "Softmax", EDGES(sum), ATTRS(ATTR_INT("axis", 1))));
 *
 * Operators have their newest opset. Types and shapes are not known yet: CastLike gives a constant
 * an input's type. After an error, which the importer reports, every function returns NULL. */
#ifndef TARN_GRAPH_EXPAND_H
#define TARN_GRAPH_EXPAND_H

#include "graph/parser.h"

/* NULL stands for an input that is left out. */
typedef struct edge_list {
    edge *const *items;
    int count;
} edge_list;

#define EDGES(...)                                                                                 \
    (edge_list) {                                                                                  \
        (edge *const[]){__VA_ARGS__}, sizeof((edge *const[]){__VA_ARGS__}) / sizeof(edge *)        \
    }

typedef struct attribute {
    const char *name; /* NULL ends a list */
    enum { IS_INT, IS_FLOAT, IS_STRING, IS_INTS, IS_FORWARDED } kind;
    int64_t integer;
    float real;
    const char *text;
    const int64_t *integers;
    size_t count;
} attribute;

#define ATTRS(...) ((const attribute[]){__VA_ARGS__, {0}})
#define ATTR_INT(name, value) ((attribute){name, IS_INT, .integer = (value)})
#define ATTR_FLOAT(name, value) ((attribute){name, IS_FLOAT, .real = (value)})
#define ATTR_STRING(name, value) ((attribute){name, IS_STRING, .text = (value)})
#define ATTR_INTS(name, values, n) ((attribute){name, IS_INTS, .integers = (values), .count = (n)})
/* The node's own attribute of that name, if it has one. */
#define ATTR_FORWARD(name) ((attribute){name, IS_FORWARDED})

/* NULL if it is left out. */
edge *node_input(const parser *p, int index);

/* Adds a node, and gives its `count` outputs. `op` is a name in the default domain, or
 * "domain:Name". `attributes` may be NULL. */
void emit_several(parser *p, const char *op, edge_list inputs, const attribute *attributes,
                  int count, edge **outputs);

/* The same for one output. */
edge *emit(parser *p, const char *op, edge_list inputs, const attribute *attributes);
#define EMIT(p, op, ...) emit(p, op, EDGES(__VA_ARGS__), NULL)

/* Adds a node with these params, if any. The row need not be in the table, where a file could name
 * it: that is how an operator gets a step of its own. */
void emit_row(parser *p, const op_def *op, const void *params, edge_list inputs, int count,
              edge **outputs);

/* A constant whose data lives as long as the model, as from attr_tensor. */
edge *emit_constant(parser *p, const tensor *t);

/* Constants that copy their values: an int64 vector, and a float32 scalar. */
edge *emit_ints(parser *p, const int64_t *values, size_t count);
edge *emit_float(parser *p, float value);
#define EMIT_INTS(p, ...)                                                                          \
    emit_ints(p, (const int64_t[]){__VA_ARGS__},                                                   \
              sizeof((const int64_t[]){__VA_ARGS__}) / sizeof(int64_t))

/* Makes `e` the node's output `index`, unless that is left out. Once this has been called, the node
 * itself goes, and an output that was not given is unsupported. */
void emit_output(parser *p, int index, edge *e);

#endif
