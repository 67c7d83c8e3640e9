#include "graph/passes/passes.h"
#include "graph/passes/patterns.h"

static tarn_status *try_gate(graph *g, node *mul) {
    const tensor *y = &mul->out[0]->tensor;
    for (int k = 0; k < 2 && has_fusing_type(g, mul->out[0]); k++) {
        const node *gate = mul->in[k]->uses == 1 ? mul->in[k]->producer : NULL;
        edge *value = mul->in[1 - k];
        if (gate && node_has_engine(gate, "unary") && unary_fuses(gate->params) &&
            shape_equal(&gate->in[0]->tensor.shape, &y->shape) &&
            shape_equal(&value->tensor.shape, &y->shape)) {
            TRY(become(g, mul, op_find("", "SwiGLU", NEWEST_OPSET), gate->params,
                       (edge *[]){gate->in[0], value}, 2));
            mul->label = region_printf(g->memory, "%s+Mul", gate->label);
            return mul->label ? NULL : out_of_memory();
        }
    }
    return NULL;
}

tarn_status *recognise_gated_units(graph *g) {
    for (size_t i = 0; i < g->nodes.count; i++) {
        node *n = graph_node(g, i);
        if (node_is(n, "Mul") && broadcasts_plainly(n))
            TRY(try_gate(g, n));
    }
    graph_tidy(g);
    return NULL;
}
