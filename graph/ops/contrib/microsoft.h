/* What the rows of ONNX Runtime's own operators share. */
#ifndef TARN_GRAPH_OPS_CONTRIB_MICROSOFT_H
#define TARN_GRAPH_OPS_CONTRIB_MICROSOFT_H

#include "graph/expand.h"

/* The row of an operator that is always written as others. */
#define MICROSOFT_EXPANDS(name, least, most, outputs, function)                                    \
    {                                                                                              \
        name, 1, least, most, .parse = (function), .max_outputs = (outputs),                       \
                              .domain = "com.microsoft"                                            \
    }

/* An attribute that is known, but only at its default. */
static inline tarn_status *refuse_unless(parser *p, const char *name, int64_t usual) {
    int64_t value = attr_int(p, name, usual);
    return value == usual
               ? NULL
               : fail(TARN_UNSUPPORTED, "%s is %" PRId64 "; only %" PRId64 " is supported", name,
                      value, usual);
}

static inline tarn_status *refuse_input(const parser *p, int index, const char *name) {
    return parser_has_input(p, index) ? fail(TARN_UNSUPPORTED, "input %s is not supported", name)
                                      : NULL;
}

/* An attribute that must be there, and that fits an int32 as it does in ONNX Runtime. */
static inline tarn_status *read_count(parser *p, const char *name, int64_t *count) {
    attr_require(p, name);
    *count = attr_int(p, name, 1);
    REQUIRE(*count > 0 && *count <= INT32_MAX, "%s is %" PRId64 "; expected 1 to %d", name, *count,
            INT32_MAX);
    return NULL;
}

/* a + b, or `a` if `b` is left out. */
static inline edge *emit_optional_sum(parser *p, edge *a, edge *b) {
    return b ? EMIT(p, "Add", a, b) : a;
}

static inline edge *emit_cast(parser *p, edge *x, tarn_dtype to) {
    return emit(p, "Cast", EDGES(x), ATTRS(ATTR_INT("to", to)));
}

static inline edge *emit_index(parser *p, int64_t value) {
    return EMIT(p, "Squeeze", EMIT_INTS(p, value));
}

#endif
