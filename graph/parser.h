/* How an operator's `parse` reads its node.
 *
 * A getter that meets the wrong type returns its default and records an error, which the importer
 * reports in place of whatever `parse` returns. So does an attribute that no getter asked for.
 * What a getter returns lives as long as the model. */
#ifndef TARN_GRAPH_PARSER_H
#define TARN_GRAPH_PARSER_H

#include "graph/graph.h"

const op_def *parser_op(const parser *p);
int parser_opset(const parser *p);
region *parser_region(const parser *p);

/* Memory, at first zeroed, that the node keeps if its model is imported a second time. */
TARN_MUST_USE tarn_status *parser_state(parser *p, size_t size, void **state, bool *is_new);

/* What the user asked for random nodes without a seed: a different one at each call. Else 0. */
uint64_t parser_default_seed(const parser *p);

/* Warns, once for the model, of something that is not quite valid but has one plain meaning.
 * `fault` says what, and how it is read. */
void parser_tolerate(parser *p, const char *fault);

bool parser_has_input(const parser *p, int index);
bool parser_has_output(const parser *p, int index);

/* For a variadic operator. Those left out are counted, except trailing inputs. */
int parser_input_count(const parser *p);
int parser_output_count(const parser *p);

/* Also marks the attribute as known. */
bool attr_present(parser *p, const char *name);
void attr_require(parser *p, const char *name);

int64_t attr_int(parser *p, const char *name, int64_t fallback);
bool attr_flag(parser *p, const char *name, bool fallback);
float attr_float(parser *p, const char *name, float fallback);
const char *attr_string(parser *p, const char *name, const char *fallback);
tarn_dtype attr_dtype(parser *p, const char *name, tarn_dtype fallback);

/* The position of a string among `choices`, written "first|second"; 0 if it is absent. */
int attr_choice(parser *p, const char *name, const char *choices);

/* Any number, string, list or tensor as a tensor, which is not present if the attribute is absent.
 * ints are int64, and floats float32. Only a tensor attribute may be misaligned. */
tensor attr_tensor(parser *p, const char *name, type_set types);

/* A short list of ints; none if it is absent. */
small_list attr_list(parser *p, const char *name);

/* Makes an old opset's attribute, if present, the constant input that replaced it. */
void attr_as_input(parser *p, const char *name, int index, type_set types);

/* A type attribute. Its element type is undefined if it is absent. */
tarn_port attr_type(parser *p, const char *name);

/* Appends a required graph attribute to the node's subgraphs. NULL after an error. */
const struct graph *attr_graph(parser *p, const char *name);

#endif
