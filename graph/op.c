#include "graph/op.h"

#include "op_tables.h"

#include <string.h>

#define DECLARE(table) extern const op_def table[];
#define LIST(table) table,
OP_TABLES(DECLARE)
static const op_def *const tables[] = {OP_TABLES(LIST)};

int newest_opset(const char *domain) {
    static const struct {
        const char *domain;
        int opset;
    } known[] = {{"", NEWEST_OPSET},
                 {"ai.onnx.ml", 5},
                 {"ai.onnx.preview", 1},
                 {"ai.onnx.preview.training", 1},
                 {"com.microsoft", 1}};
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        if (!strcmp(known[i].domain, domain))
            return known[i].opset;
    }
    return 0;
}

const op_def *op_find_first(const char *domain, const char *name) {
    const op_def *first = NULL;
    for (size_t t = 0; t < COUNT_OF(tables); t++) {
        for (const op_def *op = tables[t]; op->name; op++) {
            if (!strcmp(op->name, name) && !strcmp(op_domain(op), domain) &&
                (!first || op->since < first->since))
                first = op;
        }
    }
    return first;
}

const op_def *op_find(const char *domain, const char *name, int64_t opset) {
    for (size_t t = 0; t < COUNT_OF(tables); t++) {
        for (const op_def *op = tables[t]; op->name; op++) {
            if (!strcmp(op->name, name) && !strcmp(op_domain(op), domain) && opset >= op->since &&
                opset <= (op->until ? op->until : newest_opset(domain)))
                return op;
        }
    }
    return NULL;
}

const op_def *op_at(size_t index) {
    for (size_t t = 0; t < COUNT_OF(tables); t++) {
        for (const op_def *op = tables[t]; op->name; op++) {
            if (index-- == 0)
                return op;
        }
    }
    return NULL;
}

bool op_has_engine(const op_def *op, const char *engine) {
    const char *own = op_engine(op);
    return own[0] == engine[0] && !strcmp(own, engine);
}

static const tensor left_out;

const tensor *call_input(const call *c, int index) {
    return index < c->inputs ? &c->in[index] : &left_out;
}

const tensor *call_output(const call *c, int index) {
    return index < c->outputs ? &c->out[index] : &left_out;
}

const tensor *call_bias(const call *c) {
    int index = c->fused.bias ? c->fused.bias : c->op->bias_input;
    return index ? &c->in[index] : &left_out;
}

const tensor *call_residual(const call *c) {
    return c->fused.residual ? &c->in[c->fused.residual] : &left_out;
}

bool call_writes_nothing(const call *c) {
    for (int i = 0; i < c->outputs; i++) {
        if (tensor_present(&c->out[i]) && tensor_count(&c->out[i]))
            return false;
    }
    return true;
}
